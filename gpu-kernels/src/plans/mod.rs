//! The built-ins: the combinations of source, operator and destination that ship compiled.

mod catalog;
pub mod float;
mod predicates;
mod sums;
mod units;

pub use crate::extremes::{FloatExtreme, IntegerExtreme};
pub use predicates::{Count, Flagged, Masked};
pub use sums::{FloatSum, WideningSum};
pub use units::{Cycle, Permuted, Repeat, Shorter, Units};

use crate::grid::GridKernel;

/// A kernel with an entry point in the shipped PTX.
pub trait BuiltIn: GridKernel + Copy + Send + Sync + 'static {
    /// The name of the entry point.
    const NAME: &'static str;

    /// The same entry point, compiled for the emulator.
    ///
    /// # Safety
    /// As for [`run_kernel`](crate::simt::run_kernel).
    #[cfg(not(target_arch = "nvptx64"))]
    unsafe fn emulate(&self);
}
