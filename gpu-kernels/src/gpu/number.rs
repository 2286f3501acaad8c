//! The numbers that pipelines add, multiply and count with.

use core::ops::{Add, Div, Mul, Sub};

use half::{bf16, f16};

use super::element::Element;
use super::sealed::Sealed;
use super::sort_key::SortKey;
use crate::key::{Bits, Class};
use crate::operator::Addend;
use crate::simt::math::{double, f16_to_f32, f32_to_f16, single};

/// An integer or a float: `usize`, `isize`, an integer of 8 to 128 bits, [`f16`](struct@f16), [`bf16`], `f32` or `f64`.
///
/// Pipelines can [`sum`](super::DeviceIterator::sum) any. The built-in algorithms take those of up to 64 bits.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number",
    note = "for other types use `reduce(|a, b| a + b)`, `inclusive_scan` or `exclusive_scan`"
)]
pub trait Number:
    Element
    + SortKey
    + bytemuck::Pod
    + core::fmt::Debug
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Sealed
{
    /// Zero.
    const ZERO: Self;

    /// One.
    const ONE: Self;

    #[doc(hidden)]
    const CLASS: Class;

    /// The unsigned integer that stands for the number in the built-ins, which go by width.
    #[doc(hidden)]
    type DeviceBits: Integer + Bits;

    /// A float itself, and an integer's bits, since both signs wrap alike.
    #[doc(hidden)]
    type DeviceArithmetic: Number;

    /// The type in which many such numbers are added or multiplied.
    #[doc(hidden)]
    type Accumulator: Copy;

    /// -0.0 for floats. The arithmetic of other numbers does not round.
    #[doc(hidden)]
    const FLOAT_ZERO: Option<Self::Accumulator> = None;

    #[doc(hidden)]
    fn to_accumulator(self) -> Self::Accumulator;

    #[doc(hidden)]
    fn from_accumulator(accumulator: Self::Accumulator) -> Self;

    #[doc(hidden)]
    fn add_accumulators(left: Self::Accumulator, right: Self::Accumulator) -> Self::Accumulator;

    #[doc(hidden)]
    fn subtract_accumulators(left: Self::Accumulator, right: Self::Accumulator) -> Self::Accumulator;

    /// `start + index * step`, with one rounding.
    #[doc(hidden)]
    fn nth_accumulator(start: Self::Accumulator, step: Self::Accumulator, index: usize) -> Self::Accumulator;

    #[doc(hidden)]
    fn multiply_accumulators(left: Self::Accumulator, right: Self::Accumulator) -> Self::Accumulator;

    #[doc(hidden)]
    #[inline(always)]
    fn two_sum(left: Self::Accumulator, right: Self::Accumulator) -> (Self::Accumulator, Self::Accumulator) {
        (left, right)
    }
}

/// An integer, for [`range`](super::range) and as an index.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer of up to 64 bits")]
pub trait Integer: Number + Ord {
    /// Converts as `as` does, so a negative number is past the end of any slice.
    #[doc(hidden)]
    fn as_index(self) -> usize;

    /// Converts as `as` does.
    #[doc(hidden)]
    fn from_index(index: usize) -> Self;
}

macro_rules! number {
    ($type:ty as $accumulator:ty, $zero:expr, $one:expr, $widen:expr, $narrow:expr, $add:path, $multiply:path , { $($more:tt)* }) => {
        impl Sealed for $type {}

        impl Number for $type {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            type Accumulator = $accumulator;
            $($more)*

            #[inline(always)]
            fn to_accumulator(self) -> $accumulator {
                $widen(self)
            }

            #[inline(always)]
            fn from_accumulator(accumulator: $accumulator) -> Self {
                $narrow(accumulator)
            }

            #[inline(always)]
            fn add_accumulators(left: $accumulator, right: $accumulator) -> $accumulator {
                $add(left, right)
            }

            #[inline(always)]
            fn multiply_accumulators(left: $accumulator, right: $accumulator) -> $accumulator {
                $multiply(left, right)
            }
        }
    };
}

macro_rules! wrapping {
    ($($type:ty: $bits:ty),*) => {$(
        number!($type as $type, 0, 1, Self::from, Self::from, Self::wrapping_add, Self::wrapping_mul, {
            const CLASS: Class = if Self::MIN == 0 { Class::Unsigned } else { Class::Signed };
            type DeviceBits = $bits;
            type DeviceArithmetic = $bits;

            #[inline(always)]
            fn subtract_accumulators(left: Self, right: Self) -> Self {
                left.wrapping_sub(right)
            }

            #[inline(always)]
            fn nth_accumulator(start: Self, step: Self, index: usize) -> Self {
                start.wrapping_add(step.wrapping_mul(index as Self))
            }
        });
    )*};
}

macro_rules! integers {
    ($($type:ty: $bits:ty),*) => {$(
        wrapping!($type: $bits);

        impl Integer for $type {
            #[inline(always)]
            fn as_index(self) -> usize {
                self as usize
            }

            #[inline(always)]
            fn from_index(index: usize) -> Self {
                index as Self
            }
        }
    )*};
}

macro_rules! float {
    ($type:ty as $accumulator:ty, $math:ident, $class:ident: $bits:ty, $zero:expr, $one:expr, $widen:expr, $narrow:expr) => {
        number!($type as $accumulator, $zero, $one, $widen, $narrow, Add::add, Mul::mul, {
            const CLASS: Class = Class::$class;
            type DeviceBits = $bits;
            type DeviceArithmetic = Self;
            const FLOAT_ZERO: Option<$accumulator> = Some(Addend::NEGATIVE_ZERO);

            #[inline(always)]
            fn subtract_accumulators(left: $accumulator, right: $accumulator) -> $accumulator {
                left - right
            }

            #[inline(always)]
            fn nth_accumulator(start: $accumulator, step: $accumulator, index: usize) -> $accumulator {
                $math::fma(index as $accumulator, step, start)
            }

            #[inline(always)]
            fn two_sum(left: $accumulator, right: $accumulator) -> ($accumulator, $accumulator) {
                Addend::two_sum(left, right)
            }
        });
    };
}

integers!(u8: u8, u16: u16, u32: u32, u64: u64, usize: u64, i8: u8, i16: u16, i32: u32, i64: u64, isize: u64);
// The built-ins refuse these two, so their bits are never used.
wrapping!(u128: u64, i128: u64);
float!(f32 as f32, single, Float: u32, 0.0, 1.0, Self::from, Self::from);
float!(f64 as f64, double, Float: u64, 0.0, 1.0, Self::from, Self::from);
float!(bf16 as f32, single, BrainFloat: u16, bf16::ZERO, bf16::ONE, widen_bf16, narrow_bf16);
float!(f16 as f32, single, Float: u16, f16::ZERO, f16::ONE, widen_f16, narrow_f16);

// On the GPU, `half` converts in software what is one instruction.
#[inline(always)]
fn widen_f16(value: f16) -> f32 {
    if cfg!(target_arch = "nvptx64") { f16_to_f32(value.to_bits()) } else { value.to_f32() }
}

#[inline(always)]
fn narrow_f16(value: f32) -> f16 {
    if cfg!(target_arch = "nvptx64") { f16::from_bits(f32_to_f16(value)) } else { f16::from_f32(value) }
}

#[inline(always)]
fn widen_bf16(value: bf16) -> f32 {
    f32::from_bits(u32::from(value.to_bits()) << 16)
}

/// sm_75 has no instruction for this rounding. Every NaN gives the same bits, so that a GPU and the emulator agree.
#[inline(always)]
fn narrow_bf16(value: f32) -> bf16 {
    let bits = value.to_bits();
    if value.is_nan() {
        bf16::NAN
    } else {
        bf16::from_bits(((bits + 0x7fff + (bits >> 16 & 1)) >> 16) as u16)
    }
}
