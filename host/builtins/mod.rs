//! The device code of the built-ins: pipelines that ship compiled, in `ptx/`.
//!
//! Each goes by the width of its items where it can, and takes their order as an argument. With the option `built_in`,
//! a pipeline's host function returns the job's own type, and finds its instance at run time. So generic code can call
//! it without naming the list of instances.

pub mod axis;
pub mod filters;
pub mod groups;
pub mod histograms;
pub mod masks;
pub mod merges;
pub mod moves;
pub mod nan_last;
pub mod nth;
pub mod partitions;
pub mod random;
pub mod reductions;
pub mod runs;
pub mod searches;

use upthrust::__private::{Bits, Encoding, at_top};
use upthrust::gpu::{Element, Float, Integer, Number, bf16, f16};

/// The bits of a number.
pub trait Word: Bits + Integer {}

impl<B: Bits + Integer> Word for B {}

/// A float, with the type that its arithmetic is done in.
pub trait Real: Number<Accumulator: Float + Into<f64>> {
    /// The nearest number to `value`.
    fn from_f64(value: f64) -> Self;
}

macro_rules! reals {
    ($($type:ty: $from_f64:expr),*) => {$(
        impl Real for $type {
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                $from_f64(value)
            }
        }
    )*};
}

reals!(f16: f16::from_f64, bf16: bf16::from_f64, f32: |value| value as f32, f64: Self::from);

/// Tells numbers apart as `==` does.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Equality<B> {
    /// The bits that give a float's magnitude. For an integer, these are all its bits.
    pub magnitude: B,
    /// The greatest magnitude that is not NaN.
    pub greatest: B,
}

impl<B: Bits> Equality<B> {
    #[inline(always)]
    fn is_nan(self, number: B) -> bool {
        number & self.magnitude > self.greatest
    }

    /// `number`, with a float's negative zero made positive.
    #[inline(always)]
    fn with_one_zero(self, number: B) -> B {
        if number & self.magnitude == B::truncate(0) { B::truncate(0) } else { number }
    }
}

/// Any order of numbers, including those in which different ones are equal.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Ranking<B> {
    pub encoding: Encoding<B>,
    /// The encoded bits that count.
    pub mask: B,
    /// The equality of integers, unless the zeros are to be equal. Whatever it takes for NaN comes last.
    pub equality: Equality<B>,
}

impl<B: Bits> Ranking<B> {
    /// This order for numbers that have been moved to the top of a `Wide`, which must be at least as wide as `B`.
    #[inline(always)]
    pub fn at_top_of<Wide: Bits>(self) -> Ranking<Wide> {
        let Equality { magnitude, greatest } = self.equality;
        let equality = Equality { magnitude: at_top(magnitude), greatest: at_top(greatest) };
        Ranking { encoding: self.encoding.at_top_of(), mask: at_top(self.mask), equality }
    }

    /// Whether a number's rank is just its encoding.
    #[inline(always)]
    fn only_encodes(self) -> bool {
        self.mask & self.equality.magnitude == B::ONES
    }

    /// A word that compares as the number should.
    #[inline(always)]
    fn rank(self, number: B) -> B {
        let word = self.encoding.encode(self.equality.with_one_zero(number)) & self.mask;
        if self.equality.is_nan(number) { B::ONES } else { word }
    }

    /// The number that has this rank, unless several may have it.
    #[inline(always)]
    fn number(self, rank: B) -> Option<B> {
        let number = self.encoding.decode(rank);
        let may_tie = (rank == B::ONES) | (number == B::truncate(0));
        ((self.mask == B::ONES) & !(may_tie & (self.equality.magnitude != B::ONES))).then_some(number)
    }
}
