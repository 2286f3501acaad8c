//! The entry points that are not pipelines: the sorts by a key's bits, and copies, fills and permutations of items of any size.
//!
//! The host picks these kernels by sizes and addresses at run time, and passes each kernel's struct as its parameter.

mod entries;
mod literal;
mod words;

pub use literal::{LITERAL_WARPS, Literal};
pub use words::{Cycle, ItemWords, Permuted, Repeat, Shorter};

use crate::grid::GridKernel;

/// A kernel with an entry point in the shipped PTX.
pub trait RawKernel: GridKernel + Copy + Send + Sync + 'static {
    /// The name of the entry point.
    const NAME: &'static str;

    /// The entry point, compiled for the emulator.
    ///
    /// # Safety
    /// The conditions of [`run_kernel`](crate::simt::run_kernel) hold.
    #[cfg(not(target_arch = "nvptx64"))]
    unsafe fn emulate(&self);
}
