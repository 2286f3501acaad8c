//! A number's type as a value, for the code that picks a kernel's arguments at run time.

use std::any::TypeId;

use half::{bf16, f16};
pub use upthrust_kernels::key::Class;
use upthrust_kernels::key::{Bits, Encoding};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Kind {
    pub class: Class,
    pub bytes: usize,
}

impl Kind {
    pub const fn is_float(self) -> bool {
        matches!(self.class, Class::Float | Class::BrainFloat)
    }

    /// The sign bit if the numbers are signed integers, and otherwise zero.
    pub const fn sign_bit(self) -> u64 {
        if matches!(self.class, Class::Signed) { 1 << (8 * self.bytes - 1) } else { 0 }
    }

    /// The bits of positive infinity, if the numbers are floats.
    pub fn infinity(self) -> Option<u64> {
        match (self.class, self.bytes) {
            (Class::Unsigned | Class::Signed, _) => None,
            (Class::BrainFloat, _) => Some(bf16::INFINITY.to_bits().into()),
            (Class::Float, 2) => Some(f16::INFINITY.to_bits().into()),
            (Class::Float, 4) => Some(f32::INFINITY.to_bits().into()),
            (Class::Float, _) => Some(f64::INFINITY.to_bits()),
        }
    }

    /// Maps the numbers, whose bits are a `B`, to unsigned words in ascending or descending order.
    pub fn encoding<B: Bits>(self, descending: bool) -> Encoding<B> {
        let ascending = match self.class {
            Class::Unsigned => Encoding::unsigned(),
            Class::Signed => Encoding::signed(),
            Class::Float | Class::BrainFloat => Encoding::float(),
        };
        if descending { ascending.reversed() } else { ascending }
    }
}

/// Whether the type is a [`Number`](crate::Number), for which any bits are valid.
pub fn is_number(id: TypeId) -> bool {
    macro_rules! ids {
        ($($number:ty),*) => { [$(TypeId::of::<$number>()),*] };
    }
    ids![u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f16, bf16, f32, f64].contains(&id)
}
