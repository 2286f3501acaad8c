//! How a scan or a compaction cuts its input into tiles.
//!
//! The cuts depend only on the length, so that float results do too.

use core::marker::PhantomData;

use crate::block::WarpStage;
use crate::sequence::Source;
use crate::simt::{LANES, Run, Shared, SharedArena, block_index, warp_index};
use crate::tuning::{self, StagedShape};

/// The tiles of one input.
pub struct Tiling<T> {
    len: usize,
    /// How many runs each thread takes. Odd, so that threads that read their own runs hit different banks.
    runs: u32,
    item: PhantomData<T>,
}

impl<T: Copy> Tiling<T> {
    pub const SHAPE: StagedShape = tuning::staged(size_of::<T>());

    /// Items in a tile of one run per thread.
    const ROW: usize = (Self::SHAPE.threads * Run::<T>::LEN) as usize;

    /// Tiles grow with the input, so that a short one still spreads over the GPU.
    #[inline(always)]
    pub fn of(len: usize) -> Self {
        let shape = Self::SHAPE;
        let runs = len.div_ceil(shape.tiles_before_growing * Self::ROW).min(shape.most_runs as usize) as u32;
        Self { len, runs: runs | 1, item: PhantomData }
    }

    /// The most tiles that an input of up to `capacity` items has. At least 1.
    pub fn most_tiles(capacity: usize) -> usize {
        let growing_tiles = capacity.div_ceil(Self::ROW).min(Self::SHAPE.tiles_before_growing);
        capacity.div_ceil(Self::of(capacity).tile_len()).max(growing_tiles).max(1)
    }

    /// Takes the shared memory for a tile of an input of up to `capacity` items.
    #[inline(always)]
    pub fn take_stage(arena: &mut SharedArena, capacity: usize) -> Shared<T> {
        arena.take(Self::of(capacity).tile_len() as u32)
    }

    #[inline(always)]
    pub fn items_per_thread(&self) -> u32 {
        self.runs * Run::<T>::LEN
    }

    #[inline(always)]
    fn tile_len(&self) -> usize {
        (self.items_per_thread() * Self::SHAPE.threads) as usize
    }

    /// How many items there are from the start of `tile` on.
    #[inline(always)]
    pub fn remaining(&self, tile: u32) -> usize {
        self.len.saturating_sub(tile as usize * self.tile_len())
    }

    /// Starts on its way from memory a tile that some block is about to draw.
    ///
    /// A tile waits for the slowest load among its predecessors, and loads from the cache vary far less.
    ///
    /// # Safety
    /// The source has the tiling's length.
    #[inline(always)]
    pub unsafe fn prefetch_ahead(&self, source: &impl Source) {
        let tile = block_index() + Self::SHAPE.prefetch_distance;
        if self.remaining(tile) >= self.tile_len() {
            source.prefetch(tile as usize * self.tile_len(), self.tile_len() as u32, Self::SHAPE.threads);
        }
    }

    /// This warp's part of `tile`: the index of its first item, and its place in `stage`.
    #[inline(always)]
    pub fn warp_part(&self, tile: u32, stage: Shared<T>) -> (usize, WarpStage<T>) {
        let warp_len = self.items_per_thread() * LANES;
        let start = tile as usize * self.tile_len() + (warp_index() * warp_len) as usize;
        let count = self.len.saturating_sub(start).min(warp_len as usize) as u32;
        (start, WarpStage { items: stage.offset(warp_index() * warp_len), count })
    }
}
