//! The built-ins that are written as pipelines. They ship compiled, in `ptx/`.
//!
//! Each goes by the width of its items where it can, with their order as an argument. `erased` makes its host function
//! return the bare call, so that the caller can give the result the user's type.

pub mod moves;
pub mod runs;
pub mod searches;

use upthrust::__private::Bits;
use upthrust::gpu::{Element, Integer};

/// The bits of a number.
pub trait Word: Bits + Integer {}

impl<B: Bits + Integer> Word for B {}

/// Tells numbers apart as `==` does.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Equality<B> {
    /// The bits that give a float's magnitude. For an integer, all of them.
    pub magnitude: B,
    /// The greatest magnitude that is not NaN.
    pub greatest: B,
}

impl<B: Word> Equality<B> {
    #[inline(always)]
    fn is_nan(self, number: B) -> bool {
        number & self.magnitude > self.greatest
    }

    /// The same number, unless it is a float's negative zero.
    #[inline(always)]
    fn with_one_zero(self, number: B) -> B {
        if number & self.magnitude == B::ZERO { B::ZERO } else { number }
    }
}
