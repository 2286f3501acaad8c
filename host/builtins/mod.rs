//! The device code of the built-ins: pipelines that ship compiled, in `ptx/`.
//!
//! Each goes by the width of its items where it can, and takes their order as an argument. With the option `built_in`,
//! a pipeline's host function returns the job's own type, and finds its instance at run time. So generic code can call
//! it without naming the list of instances.

pub mod axis;
pub mod filters;
pub mod groups;
pub mod histograms;
pub mod keyed;
pub mod masks;
pub mod merges;
pub mod moves;
pub mod nth;
pub mod partitions;
pub mod random;
pub mod reductions;
pub mod runs;
pub mod searches;

use upthrust::__private::Bits;
pub use upthrust::__private::{Equality, Ranking};
use upthrust::gpu::{Float, Integer, Number, bf16, f16};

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
