//! Reductions, transfers, scans and compactions.

use super::{at_least_one, clamp};

/// The shape of a reduction.
pub struct ReduceShape {
    pub threads: u32,
    pub min_blocks_per_sm: u32,
    /// The largest grid, unless the operator is exact. It does not follow the card, so that float sums are the same on every card.
    pub max_blocks: usize,
    /// The most bytes that a thread has in flight.
    pub batch_bytes: usize,
    /// Up to this many batches, one block is quicker than several that must combine their aggregates.
    pub max_batches_for_one_block: usize,
}

pub const REDUCE: ReduceShape = ReduceShape {
    threads: 512,
    min_blocks_per_sm: 2,
    max_blocks: 1056,
    batch_bytes: 96,
    max_batches_for_one_block: 2,
};

/// Threads in a block of a transfer.
pub const TRANSFER_THREADS: u32 = 256;

/// The most bytes that a thread of a transfer has in flight.
pub const TRANSFER_BATCH_BYTES: usize = 32;

/// The most bytes that a thread of a compaction has in flight.
pub const COMPACT_BATCH_BYTES: usize = 64;

/// The shape of a scan or a compaction, whose tile is copied to shared memory.
#[derive(Clone, Copy)]
pub struct SharedTileShape {
    pub threads: u32,
    pub min_blocks_per_sm: u32,
    /// A thread takes a whole number of batches of this many items.
    pub batch_len: u32,
    /// Batches per thread in the largest tile. The number is odd, so that neighbouring threads use different banks.
    pub max_batches: u32,
}

impl SharedTileShape {
    /// This shape with tiles of at most `kib`, if each item takes `item_bytes`. A block that is alone on its multiprocessor keeps its tile.
    #[inline(always)]
    pub const fn within(self, kib: u8, item_bytes: usize) -> Self {
        let batch_bytes = self.threads * self.batch_len * at_least_one(item_bytes) as u32;
        let fitting = ((kib as u32) << 10) / batch_bytes;
        let fitting = fitting.saturating_sub(1) | 1;
        if self.min_blocks_per_sm > 1 && fitting < self.max_batches {
            Self { max_batches: fitting, ..self }
        } else {
            self
        }
    }
}

/// The largest tile of a scan whose operator may round. It is the same on every card, so that float sums are.
/// Two such blocks fit the 100 KiB of a GeForce's multiprocessor.
pub const ROUNDING_TILE_KIB: u8 = 45;

/// Shared tiles grow with the input, up to the largest shape, so that there are no more than this many.
pub const TILES_BEFORE_GROWING: usize = 128;

/// How many tiles ahead a block prefetches. From about 8 MB ahead, a tile is evicted before it is used.
pub const PREFETCH_DISTANCE: u32 = 40;

/// The shape of a scan of items of this size, in vectors of `batch_len` items.
pub const fn scan(item_bytes: usize, batch_len: u32) -> SharedTileShape {
    match item_bytes {
        2 | 4 => SharedTileShape { threads: 512, min_blocks_per_sm: 3, batch_len, max_batches: 7 },
        // Items of these sizes need more than the 40 registers that 512 threads would get.
        0..=16 => SharedTileShape { threads: 256, min_blocks_per_sm: 3, batch_len, max_batches: 15 },
        17..=32 => largest_that_fits(item_bytes, batch_len, 3),
        _ => largest_that_fits(item_bytes, batch_len, 1),
    }
}

/// The shape of a compaction of items of this size, in batches of `batch_len` items.
pub const fn compact(item_bytes: usize, batch_len: u32) -> SharedTileShape {
    largest_that_fits(item_bytes, batch_len, if item_bytes <= 16 { 4 } else { 1 })
}

/// The largest shape that fits 56 KiB of shared memory.
const fn largest_that_fits(item_bytes: usize, batch_len: u32, min_blocks_per_sm: u32) -> SharedTileShape {
    const TILE_BYTES: usize = 56 << 10;
    let batch_bytes = batch_len as usize * at_least_one(item_bytes);
    // Wide items leave part of the memory to their accumulators.
    let threads = 32 * clamp(TILE_BYTES * 2 / 3 / batch_bytes / 32, 8);
    let max_batches = (clamp(TILE_BYTES / threads / batch_bytes, 15) - 1) as u32 | 1;
    SharedTileShape { threads: threads as u32, min_blocks_per_sm, batch_len, max_batches }
}
