//! How a single-pass kernel divides its input into tiles, and each tile among its warps.
//!
//! The tiles' edges depend only on the shape and the length, never on the address, so float results are
//! reproducible.

use super::TileStates;
use crate::access::Source;
use crate::block::Broadcast;
use crate::simt::{LANES, Shared, SharedArena, warp_index};
use crate::tuning::{STAGE_THREADS, SharedTileShape, TILES_BEFORE_GROWING};

/// The tiles of one input.
pub struct Tiling {
    len: usize,
    threads: u32,
    /// Unless the tiling is fixed, this is an odd number of vectors, so that threads that read their own
    /// items from shared memory hit different banks.
    pub items_per_thread: u32,
}

/// One warp's part of a tile.
pub struct WarpTile {
    /// The index of the first item.
    pub start: usize,
    pub count: u32,
    /// Whether the input goes on after these items.
    pub is_followed: bool,
}

impl Tiling {
    /// Divides `len` items. Tiles grow with the input, so that a short input still spreads over the GPU.
    #[inline(always)]
    pub fn new(shape: SharedTileShape, len: usize) -> Self {
        let wanted_vectors = len.div_ceil(TILES_BEFORE_GROWING * (shape.threads * shape.batch_len) as usize);
        let vectors = wanted_vectors.min(shape.max_batches as usize) as u32 | 1;
        Self { len, threads: shape.threads, items_per_thread: vectors * shape.batch_len }
    }

    /// Divides `len` items into tiles whose size does not depend on `len`, for blocks of [`STAGE_THREADS`].
    #[inline(always)]
    pub fn fixed(items_per_thread: u32, len: usize) -> Self {
        Self { len, threads: STAGE_THREADS, items_per_thread }
    }

    /// The number of tiles. An empty input has one.
    #[inline(always)]
    pub fn tiles(&self) -> usize {
        self.len.div_ceil(self.tile_len()).max(1)
    }

    /// The most tiles that an input of up to `capacity` items can have. A shorter input may have more tiles
    /// than a longer one, since its tiles are smaller.
    #[inline(always)]
    pub fn max_tiles(shape: SharedTileShape, capacity: usize) -> usize {
        let growing_tiles =
            capacity.div_ceil((shape.threads * shape.batch_len) as usize).min(TILES_BEFORE_GROWING);
        Self::new(shape, capacity).tiles().max(growing_tiles)
    }

    /// Takes the shared memory for a tile of an input of up to this length.
    #[inline(always)]
    pub fn take_shared_tile<T>(&self, arena: &mut SharedArena) -> Shared<T> {
        arena.take_lines(self.tile_len() as u32)
    }

    #[inline(always)]
    fn tile_len(&self) -> usize {
        (self.items_per_thread * self.threads) as usize
    }

    /// How many items there are from the start of `tile` on.
    #[inline(always)]
    pub fn remaining(&self, tile: u32) -> usize {
        self.len.saturating_sub(tile as usize * self.tile_len())
    }

    /// Takes the block's ticket, which is the index of its tile. While the atomic is in flight, `prefetch` is
    /// called with the start and the length of a tile that some block will soon take.
    ///
    /// Prefetching pays because a tile waits for the slowest load among its predecessors, and loads from the
    /// L2 cache vary far less than those from DRAM.
    ///
    /// # Safety
    /// Collective over the block, and every block calls this once.
    #[inline(always)]
    pub unsafe fn take_ticket(
        &self,
        ticket: Broadcast<u32>,
        states: &TileStates,
        prefetch: impl FnOnce(usize, u32),
    ) -> u32 {
        states.take_ticket(
            ticket,
            #[inline(always)]
            |tile| {
                if self.remaining(tile) >= self.tile_len() {
                    prefetch(tile as usize * self.tile_len(), self.tile_len() as u32);
                }
            },
        )
    }

    /// Takes the block's ticket, and prefetches a later tile of `source`.
    ///
    /// # Safety
    /// The conditions of [`take_ticket`](Self::take_ticket) hold, and the source has the tiling's length.
    #[inline(always)]
    pub unsafe fn take_ticket_for(
        &self,
        source: &impl Source,
        ticket: Broadcast<u32>,
        states: &TileStates,
    ) -> u32 {
        self.take_ticket(
            ticket,
            states,
            #[inline(always)]
            |start, count| source.prefetch(start, count, self.threads),
        )
    }

    /// This warp's part of `tile`.
    #[inline(always)]
    pub fn warp_tile(&self, tile: u32) -> WarpTile {
        let start = tile as usize * self.tile_len() + self.warp_offset() as usize;
        let (remaining, full) = (self.len.saturating_sub(start), (self.items_per_thread * LANES) as usize);
        WarpTile { start, count: remaining.min(full) as u32, is_followed: remaining > full }
    }

    /// Where this warp's part starts within any tile.
    #[inline(always)]
    pub fn warp_offset(&self) -> u32 {
        warp_index() * self.items_per_thread * LANES
    }
}
