//! Aggregation by unsorted keys. No shape that groups float totals follows the card, so that they are the same on every card.

/// Warps in a block, each of which has a table of its own.
pub const TABLE_WARPS: u32 = 2;

/// The largest table. Totals that need more are sorted by their bin instead.
pub const MAX_TABLE_BYTES: usize = 60 << 10;

/// A table over this size leaves a block with one warp at work, so that every card can hold the block.
pub const MAX_PAIRED_TABLE_BYTES: u32 = 24 << 10;

/// If the operator commutes, a table has copies of its bins so that fewer lanes meet: one for each lane if those fit in this size, and
/// otherwise as many as fit in half of it.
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
    match item_bytes {
        0..=8 => 12,
        9..=24 => 8,
        _ => 6,
    }
}

/// Tables of more bins than this find the lanes that share a slot by tags, since a ballot for each bit of a slot costs more.
pub const MAX_UNTAGGED_BINS: u32 = 64;

/// The most tags that a table has. Slots that share one only take another round.
pub const MAX_TAGS: u32 = 1024;

/// If more lanes than this lose a round of tags, a bin is hot, and its lanes combine by shuffles.
pub const MAX_LOSERS: u32 = 6;

/// How many items are combined before all the others, to learn whether that pays.
pub const TRIAL_LEN: usize = 1024;

/// If the trial leaves more rows than this, the keys are too many for a warp's table.
pub const MAX_TRIAL_ROWS: usize = TRIAL_LEN * 15 / 16;

/// Threads in a block that shares one table by atomics.
pub const ATOMIC_TABLE_THREADS: u32 = 256;

/// The size of that table.
pub const ATOMIC_TABLE_BYTES: usize = 60 << 10;

/// How many such blocks should fit on a multiprocessor.
pub const ATOMIC_TABLE_BLOCKS_PER_SM: u32 = 3;

/// The most slots that a key tries in a block's table, and in the global one.
pub const ATOMIC_PROBES: (u32, u32) = (2, 4);

/// For how many batches a block leaves out the global table, once that has refused most of one.
pub const SKIPPED_BATCHES: u32 = 31;

/// The slots of the global table, for up to so many items. The largest stays in the L2 cache of an H100.
#[inline(always)]
pub fn global_table_slots(items: usize) -> u32 {
    (items / 8).clamp(256, 1 << 21) as u32
}
