//! The four float formats, and conversions between those that are added in one another.

use crate::simt::{f16_to_f32, f32_to_f16};

/// The bits of an IEEE half-precision number.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct F16(u16);

/// The bits of a bfloat16: the top half of an `f32`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Bf16(u16);

/// Conversion to the nearest `T`, with ties to even.
pub trait Convert<T>: Copy {
    /// Converts.
    fn convert(self) -> T;
}

macro_rules! conversions {
    ($($from:ty => $to:ty: |$value:ident| $body:expr;)*) => {$(
        impl Convert<$to> for $from {
            #[inline(always)]
            fn convert(self) -> $to {
                let $value = self;
                $body
            }
        }
    )*};
}

conversions! {
    f32 => f32: |value| value;
    f64 => f64: |value| value;
    f32 => f64: |value| value.into();
    F16 => f32: |value| f16_to_f32(value.0);
    F16 => f64: |value| f16_to_f32(value.0).into();
    f32 => F16: |value| F16(f32_to_f16(value));
    Bf16 => f32: |value| bf16_to_f32(value.0);
    Bf16 => f64: |value| bf16_to_f32(value.0).into();
    f32 => Bf16: |value| Bf16(f32_to_bf16(value));
}

#[inline(always)]
fn bf16_to_f32(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

/// sm_75 has no instruction for this.
#[inline(always)]
fn f32_to_bf16(value: f32) -> u16 {
    const QUIET_NAN: u16 = 0x7fc0;
    let bits = value.to_bits();
    let odd = bits >> 16 & 1;
    if value.is_nan() { QUIET_NAN } else { ((bits + 0x7fff + odd) >> 16) as u16 }
}
