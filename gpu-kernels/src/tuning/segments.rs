//! Segmented scans and reductions, runs of equal keys, and `flat_map`.

use super::{STAGE_THREADS, SharedTileShape, at_least_one, clamp, stage_min_blocks_per_sm};

/// The shape of a segmented scan or a search for runs, in vectors of `batch_len` items that each take this much shared memory.
/// `kib` is the largest tile if four blocks are to fit on a multiprocessor.
#[inline(always)]
pub const fn segments(shared_bytes: u32, batch_len: u32, min_blocks_per_sm: u32, kib: u8) -> SharedTileShape {
    let tile_bytes = kib as u32 * if min_blocks_per_sm > 4 { 800 } else { 1024 };
    let fitting = tile_bytes / (STAGE_THREADS * batch_len) / at_least_one(shared_bytes as usize) as u32;
    let max_batches = (clamp(fitting as usize, (32 / batch_len) as usize) as u32 - 1) | 1;
    SharedTileShape { threads: STAGE_THREADS, min_blocks_per_sm, batch_len, max_batches }
}

/// The largest tile of a segmented scan whose operator may round. It is the same on every card, so that float sums are.
pub const ROUNDING_SEGMENTS_TILE_KIB: u8 = 52;

/// How many blocks of a segmented scan should fit on a multiprocessor, for items and accumulators of these sizes.
#[inline(always)]
pub const fn segmented_scan_min_blocks_per_sm(item_bytes: usize, accumulator_bytes: usize) -> u32 {
    // With five blocks, any other sizes would spill.
    if item_bytes == 4 && accumulator_bytes == 4 {
        5
    } else {
        stage_min_blocks_per_sm(item_bytes + accumulator_bytes)
    }
}

/// How many tails of segments a warp lists at a time.
pub const LISTED_TAILS: u32 = 192;

/// Wider keys of segments are not copied to shared memory.
pub const MAX_SHARED_KEY_BYTES: usize = 8;

/// The most bytes of keys that a thread compares at a time.
pub const KEY_BATCH_BYTES: usize = 64;

/// The blocks for each multiprocessor in the largest grid of a stage that checks offsets.
pub const CHECK_BLOCKS_PER_SM: u32 = 8;

/// The most merge-path partitions of items and segments, one for each warp. The number does not follow the card, so that float
/// sums are the same on every card.
pub const MAX_WARP_PARTITIONS: usize = 8448;

/// The fewest items and segments in such a merge-path partition.
pub const MIN_WARP_PARTITION_LEN: usize = 1024;

/// A longer segment is folded by a whole warp.
pub const MAX_ITEMS_FOR_A_LANE: usize = 32;

/// How many results of one item a thread of `flat_map` has in flight, if each result loads this much.
pub const fn expand_rows(item_bytes: usize) -> u32 {
    match item_bytes {
        0 => 4,
        _ => clamp(32 / item_bytes, 8) as u32,
    }
}

/// How many results a thread of `flat_map` has in flight where they come from several items.
pub const MIXED_ROWS: u32 = 5;

/// A later step finds the results of `flat_map` by a table with an entry for about this many items.
pub const ITEMS_PER_LISTED_OWNER: usize = 8;
