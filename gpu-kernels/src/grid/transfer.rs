//! Item by item from a source to a destination: copies, fills and sequences.

use super::{Faults, GridKernel};
use crate::block::{batch_len, copy_in_batches};
use crate::sequence::{Destination, Source};
use crate::simt::{Kernel, LANES, SharedArena, block_index, warp_index};
use crate::tuning::TRANSFER_THREADS;

/// Writes each item of `source` to the same index of `destination`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Transfer<S, D> {
    /// The items.
    pub source: S,
    /// Where they go.
    pub destination: D,
    /// Told if they do not fit.
    pub faults: Faults,
}

impl<S: Source, D> Transfer<S, D> {
    const WARP_LEN: usize = (batch_len::<S::Item>() * LANES) as usize;
    const WARPS: usize = (TRANSFER_THREADS / LANES) as usize;
}

impl<S: Source, D: Destination<Item = S::Item>> Kernel for Transfer<S, D> {
    const THREADS: u32 = TRANSFER_THREADS;
    const RESIDENT_BLOCKS: u32 = 1;
    type Storage = ();

    #[inline(always)]
    fn storage(&self, _: &mut SharedArena) {}

    #[inline(always)]
    unsafe fn run(&self, (): ()) {
        let len = self.faults.fit(self.source.count(), self.destination.room());
        let start = (block_index() as usize * Self::WARPS + warp_index() as usize) * Self::WARP_LEN;
        copy_in_batches(
            0..len.saturating_sub(start).min(Self::WARP_LEN) as u32,
            #[inline(always)]
            |at| self.source.read(start + at as usize),
            #[inline(always)]
            |at, item| self.destination.write(start + at as usize, item),
        );
    }
}

impl<S: Source, D: Destination<Item = S::Item>> GridKernel for Transfer<S, D> {
    fn blocks(&self) -> usize {
        self.source.capacity().div_ceil(Self::WARPS * Self::WARP_LEN).max(1)
    }
}
