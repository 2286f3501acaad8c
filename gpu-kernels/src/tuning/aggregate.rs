//! Aggregation by unsorted keys. None of these follows the card, so that float totals are the same on every card.

/// Warps in a block, each of which has a table of its own.
pub const TABLE_WARPS: u32 = 2;

/// The largest table. Totals that need more are sorted by their bin instead.
pub const MAX_TABLE_BYTES: usize = 60 << 10;

/// A table over this size leaves a block with one warp at work, so that every card can hold the block.
pub const MAX_PAIRED_TABLE_BYTES: u32 = 24 << 10;

/// Each lane has a table to itself if the operator commutes, and those of a warp fit in this size.
pub const MAX_LANE_TABLES_BYTES: usize = 8 << 10;

/// The size of a warp's hash table of keys and totals.
pub const KEY_TABLE_BYTES: usize = 16 << 10;

/// The most slots of that table that a key tries.
pub const KEY_PROBES: u32 = 4;

/// The fewest items that a warp takes.
pub const MIN_TABLE_RANGE: usize = 512;

/// The multiprocessors, and the shared memory of each, that the grid is to fill once.
pub const TABLE_GRID: (u32, u32) = (132, 228 << 10);

/// How many rows of 32 items a warp loads at a time, for items of this size.
pub const fn table_rows(item_bytes: usize) -> u32 {
    match item_bytes {
        0..=12 => 8,
        13..=24 => 4,
        25..=48 => 2,
        _ => 1,
    }
}

/// How many blocks should fit on a multiprocessor, for items of this size.
pub const fn table_min_blocks_per_sm(item_bytes: usize) -> u32 {
    if item_bytes <= 8 { 12 } else { 8 }
}
