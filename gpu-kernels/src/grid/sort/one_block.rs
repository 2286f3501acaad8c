//! The whole sort of an input that fits one tile, in one launch.

use super::tile::{Stage, Tile};
use super::{Radix, Route};
use crate::grid::GridKernel;
use crate::key::Bits;
use crate::sequence::{Destination, Source};
use crate::simt::{Kernel, SharedArena};
use crate::tuning::ONE_BLOCK;

/// Sorts one tile. It reads them all before it writes, so it can work in place.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct OneBlock<K, S, D> {
    /// What to sort, and where to.
    pub route: Route<K, S, D>,
    /// By which bits.
    pub radix: Radix<K>,
}

impl<K: Bits, S: Source<Item: Copy>, D: Destination<Item = S::Item>> Kernel for OneBlock<K, S, D> {
    const THREADS: u32 = Tile::<K, S::Item, ONE_BLOCK>::SHAPE.threads;
    const RESIDENT_BLOCKS: u32 = 1;
    type Storage = Stage<K, S::Item>;

    #[inline(always)]
    fn storage(&self, arena: &mut SharedArena) -> Self::Storage {
        Tile::<K, S::Item, ONE_BLOCK>::take_stage(arena)
    }

    #[inline(always)]
    unsafe fn run(&self, stage: Self::Storage) {
        Tile::<K, S::Item, ONE_BLOCK>::sort(
            &self.route,
            &self.radix,
            &stage,
            0,
            self.route.keys.count() as u32,
        );
    }
}

impl<K: Bits, S: Source<Item: Copy>, D: Destination<Item = S::Item>> GridKernel for OneBlock<K, S, D> {
    fn blocks(&self) -> usize {
        1
    }
}
