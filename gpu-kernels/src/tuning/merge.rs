//! Merges, set operations, the merge sort and binary searches.

use super::stage_min_blocks_per_sm;

/// How many blocks of a merge should fit on a multiprocessor. They spend much of their time waiting for their loads.
pub const fn merge_min_blocks_per_sm(item_bytes: usize) -> u32 {
    match item_bytes {
        0..=4 => 5,
        _ => stage_min_blocks_per_sm(item_bytes),
    }
}

/// Up to this many searches for partitions on each multiprocessor get eight threads each, of which one works.
pub const SPREAD_SEARCHES_PER_SM: u32 = 128;

/// How many tiles ahead a block of a merge prefetches.
pub const MERGE_PREFETCH_DISTANCE: usize = 128;

/// A tile whose segments are all this short sorts them by insertion.
pub const MAX_ITEMS_TO_INSERT: u32 = 48;

/// How many items of this size a thread merges: an odd number, so that threads use different banks.
pub const fn merge_items(item_bytes: usize) -> u32 {
    match item_bytes {
        0..=4 => 19,
        5..=8 => 11,
        9..=16 => 7,
        17..=48 => 3,
        _ => 1,
    }
}

/// In a merge sort of no more tiles than this, each block searches for its own merge-path partitions.
pub const MAX_TILES_THAT_SEARCH: usize = 528;

/// From how many tiles a merge sort makes 4-way passes, for items of this size. A 4-way partition takes longer to find.
pub const fn min_tiles_for_four_way(item_bytes: usize) -> Option<usize> {
    if item_bytes <= 16 { Some(2112) } else { None }
}

/// The blocks for each multiprocessor in the largest grid of a merge pass over segments.
pub const SEGMENTED_MERGE_BLOCKS_PER_SM: u32 = 8;

/// A call of binary searches checks the order of this many items, or of all if there are fewer.
pub const MIN_CHECKED: usize = 1 << 22;

/// A call checks this many items for each needle, if that is more than [`MIN_CHECKED`].
pub const CHECKED_FOR_A_NEEDLE: usize = 8;

/// A call that does not check all the items also checks this many on each side of where each search ends.
pub const CHECKED_AROUND_A_BOUND: u32 = 4;

/// How many ranks a block of binary searches keeps in shared memory.
pub const BOUNDS_TABLE_LEN: u32 = 2048;

/// From this many needles on, each block has enough to pay for its table.
pub const MIN_NEEDLES_FOR_A_TABLE: usize = 1 << 19;

/// The blocks for each multiprocessor in the largest grid of blocks that have a table. More would thrash the L1 cache.
pub const TABLE_BLOCKS_PER_SM: u32 = 4;
