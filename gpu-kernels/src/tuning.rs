//! Tile shapes. They affect speed and the rounding of float sums, and nothing else.
//!
//! They were chosen on an H100 80GB HBM3, with `cargo bench`. All but the sort's [`MEDIUM_TILES`] and
//! [`LARGE_TILES`] fit the 64 KiB of shared memory that sm_75 gives a block.

/// The shape of a reduction.
pub struct ReduceShape {
    /// Threads in a block.
    pub threads: u32,
    /// Blocks that should fit on a multiprocessor.
    pub resident_blocks: u32,
    /// The largest grid. It does not follow the card, so that float sums are the same on all.
    pub most_blocks: usize,
    /// The most bytes that a thread has in flight.
    pub batch_bytes: usize,
}

/// For all reductions.
pub const REDUCE: ReduceShape =
    ReduceShape { threads: 512, resident_blocks: 2, most_blocks: 1056, batch_bytes: 96 };

/// Threads in a block of a transfer.
pub const TRANSFER_THREADS: u32 = 256;

/// The most bytes that a thread of a transfer has in flight.
pub const TRANSFER_BATCH_BYTES: usize = 32;

/// The same for a compaction.
pub const COMPACT_BATCH_BYTES: usize = 64;

/// The shape of a scan or a compaction, whose tile is staged in shared memory.
#[derive(Clone, Copy)]
pub struct StagedShape {
    /// Threads in a block.
    pub threads: u32,
    /// Blocks that should fit on a multiprocessor.
    pub resident_blocks: u32,
    /// A thread takes a whole number of steps of this many items.
    pub step: u32,
    /// Steps per thread in the largest tile. Odd.
    pub most_steps: u32,
}

/// Staged tiles grow, up to the largest, so that there are no more than this many.
pub const TILES_BEFORE_GROWING: usize = 256;

/// How many staged tiles ahead a block prefetches. From about 8 MB ahead, they are evicted before their use.
pub const PREFETCH_DISTANCE: u32 = 24;

/// For a scan of items of this size, in runs of `step`.
pub const fn scan(item_bytes: usize, step: u32) -> StagedShape {
    match item_bytes {
        2 | 4 => StagedShape { threads: 512, resident_blocks: 3, step, most_steps: 7 },
        // These need more than the 40 registers that 512 threads would get.
        0..=16 => StagedShape { threads: 256, resident_blocks: 3, step, most_steps: 15 },
        17..=32 => filling_the_stage(item_bytes, step, 3),
        _ => filling_the_stage(item_bytes, step, 1),
    }
}

/// For a compaction of items of this size, in batches of `step`.
pub const fn compact(item_bytes: usize, step: u32) -> StagedShape {
    filling_the_stage(item_bytes, step, if item_bytes <= 16 { 4 } else { 1 })
}

const fn filling_the_stage(item_bytes: usize, step: u32, resident_blocks: u32) -> StagedShape {
    const STAGE_BYTES: usize = 56 << 10;
    let step_bytes = step as usize * at_least_one(item_bytes);
    // Wide items leave part of the memory to their totals.
    let threads = 32 * clamp(STAGE_BYTES * 2 / 3 / step_bytes / 32, 8);
    let most_steps = (clamp(STAGE_BYTES / threads / step_bytes, 15) - 1) as u32 | 1;
    StagedShape { threads: threads as u32, resident_blocks, step, most_steps }
}

/// `value`, brought into `1..=most`.
const fn clamp(value: usize, most: usize) -> usize {
    match value {
        0 => 1,
        _ if value > most => most,
        _ => value,
    }
}

/// The shape of the sort's histogram.
pub struct HistogramShape {
    /// Threads in a block: a multiple of 256.
    pub threads: u32,
    /// Blocks that should fit on a multiprocessor.
    pub resident_blocks: u32,
    /// The largest grid.
    pub most_blocks: usize,
}

impl HistogramShape {
    /// How many counters each of `bins` gets: one for each bank, as far as 64 KiB go.
    pub const fn copies(&self, bins: u32) -> u32 {
        let fitting = (64 << 10) / 4 / bins;
        if fitting < 32 { fitting } else { 32 }
    }
}

/// For all sorts.
pub const HISTOGRAM: HistogramShape = HistogramShape { threads: 512, resident_blocks: 2, most_blocks: 264 };

/// The shape of a sort's tile.
pub struct SortShape {
    /// Threads in a block: at least 256.
    pub threads: u32,
    /// At most 32.
    pub items_per_thread: u32,
    /// Blocks that should fit on a multiprocessor.
    pub resident_blocks: u32,
}

/// How many tiles' states a sort's look-back reads at a time.
pub const SORT_LOOK_BACK_WINDOW: u32 = 4;

/// Names the shapes for an input that is one tile.
pub const ONE_BLOCK: u8 = 0;

/// Names the shapes that spread a short input over the GPU.
pub const SMALL_TILES: u8 = 1;

/// Names the shapes that fit the 99 KiB of every GPU since Ampere.
pub const MEDIUM_TILES: u8 = 2;

/// Names the quickest shapes for long inputs. The longer a digit's run in a tile, the fewer requests its
/// scattered writes make of the L2 cache, which is what limits a pass.
pub const LARGE_TILES: u8 = 3;

/// Names the shapes in which whole buckets are finished. They all have one length.
pub const BUCKET_TILES: u8 = 4;

/// The fewest keys for which a sort of so many passes tries buckets.
pub const fn least_keys_for_buckets(passes: u32) -> usize {
    if passes > 5 { 1 << 21 } else { 1 << 24 }
}

/// The largest grid that counts the buckets. Each block adds all its counters to the total.
pub const BUCKET_COUNT_BLOCKS: usize = 132;

/// How many windows of buckets one block finishes.
pub const WINDOWS_FOR_A_BLOCK: u32 = 4;

/// A tile of buckets in which more keys than this fall close together takes radix passes.
pub const MOST_KEYS_IN_A_BIN: u32 = 40;

/// How many tiles of a size an input must fill for that size to beat the next smaller.
pub const LEAST_TILES: usize = 100;

/// For keys and values of these sizes.
pub const fn sort(size: u8, key_bytes: usize, value_bytes: usize) -> SortShape {
    let item_bytes = key_bytes + value_bytes;
    let (threads, items_per_thread, resident_blocks) = match size {
        ONE_BLOCK => match item_bytes {
            0..=10 => (512, 8, 1),
            _ => (512, 4, 1),
        },
        BUCKET_TILES => match item_bytes {
            0..=4 => (512, 12, 3),
            5..=12 => (512, 12, 2),
            _ => (512, 12, 1),
        },
        SMALL_TILES => match item_bytes {
            // With fewer bytes in a tile, its states would pass the 15% that scratch may add.
            1 => (512, 16, 2),
            2..=8 => (256, 16, 3),
            9..=12 => (256, 16, 2),
            _ => (256, 12, 2),
        },
        MEDIUM_TILES => match item_bytes {
            0..=4 => (384, 24, 3),
            5..=7 => (384, 20, 2),
            8 => (384, 24, 2),
            9..=12 => (384, 16, 2),
            _ => (384, 12, 2),
        },
        _ => match item_bytes {
            0..=2 => (512, 24, 2),
            4 => (512, 32, 2),
            8 if value_bytes == 0 => (512, 22, 2),
            8 => (640, 32, 1),
            13.. => (512, 20, 1),
            _ => (512, 24, 1),
        },
    };
    SortShape { threads, items_per_thread, resident_blocks }
}

/// Threads in a block of any algorithm that takes [`Steps`](crate::grid::Steps).
pub const STEP_THREADS: u32 = 256;

/// How many such blocks should fit on a multiprocessor, for rows of this size.
pub const fn step_resident_blocks(row_bytes: usize) -> u32 {
    match row_bytes {
        0..=8 => 4,
        9..=16 => 3,
        _ => 1,
    }
}

/// The same for a merge, whose blocks spend much of their time waiting for their loads.
pub const fn merge_resident_blocks(item_bytes: usize) -> u32 {
    match item_bytes {
        0..=4 => 5,
        _ => step_resident_blocks(item_bytes),
    }
}

/// How many tiles ahead a block of a merge prefetches.
pub const MERGE_PREFETCH_DISTANCE: usize = 128;

/// A tile whose groups are all this short sorts them by insertion.
pub const MOST_ITEMS_TO_INSERT: u32 = 48;

/// How many keys a thread takes in a search for runs.
pub const RUN_ITEMS: u32 = 28;

/// The most bytes of keys that a thread compares at a time.
pub const KEY_BATCH_BYTES: usize = 112;

/// The largest grid of warps that each find the least items of some chunks.
pub const MOST_PODIUM_BLOCKS: usize = 2112;

/// The longest chunk whose least items one warp finds.
pub const MOST_ITEMS_FOR_A_PODIUM: usize = 8192;

/// The largest grid of a step whose threads loop.
pub const MOST_STEP_BLOCKS: usize = 8448;

/// The largest grid of a step that checks offsets.
pub const MOST_CHECK_BLOCKS: usize = 1056;

/// The most warps that share groups out. It does not follow the card, so that float sums are the same on all.
pub const MOST_UNITS: usize = 8448;

/// The least work for one of those warps, in items and groups.
pub const LEAST_UNIT_LEN: usize = 1024;

/// A longer group is folded by a whole warp.
pub const MOST_ITEMS_FOR_A_LANE: usize = 32;

/// How many results of one item a thread has in flight, if each loads this much.
pub const fn expand_rows(item_bytes: usize) -> u32 {
    match item_bytes {
        0 => 4,
        _ => clamp(32 / item_bytes, 8) as u32,
    }
}

/// How many it has in flight where they come from several items.
pub const MIXED_ROWS: u32 = 5;

/// How many runs of this length a thread takes in a scan of groups: an odd number, with at most 32 items in all.
pub const fn group_scan_runs(item_bytes: usize, run: u32) -> u32 {
    let fitting = clamp(176 / (run as usize * at_least_one(item_bytes)), 32 / run as usize);
    (fitting as u32 - 1) | 1
}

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

/// In a merge sort of no more tiles than this, each block searches for its own cuts.
pub const MOST_TILES_THAT_SEARCH: usize = 528;

/// The largest grid of a pass over groups.
pub const MOST_GROUP_PASS_BLOCKS: usize = 1056;

/// How many items of this size a thread of a partition has in flight.
pub const fn split_rows(item_bytes: usize) -> u32 {
    clamp(48 / at_least_one(item_bytes), 12) as u32
}

/// How many items it takes in batches of `rows`, if each needs this much shared memory.
pub const fn split_items(staged_bytes: usize, rows: u32) -> u32 {
    clamp(192 / (at_least_one(staged_bytes) * rows as usize), 8) as u32 * rows
}

/// The shape of a histogram.
pub struct BinsShape {
    /// The largest grid.
    pub most_blocks: usize,
    /// A bin gets as many counters as keep them all under twice this many.
    pub with_copies: u32,
    /// The most bins that all get a counter in shared memory.
    pub most_in_shared: u32,
    /// How many of more bins do.
    pub cached: u32,
}

/// For all histograms.
pub const BINS: BinsShape =
    BinsShape { most_blocks: 528, with_copies: 4096, most_in_shared: 16383, cached: 4096 };

const fn at_least_one(bytes: usize) -> usize {
    if bytes == 0 { 1 } else { bytes }
}

/// The most bytes that a thread has in flight in a histogram or a search.
pub const SWEEP_BATCH_BYTES: usize = 64;

/// The largest grid of a search. All its blocks should be resident, or they would not move through the items together.
pub const MOST_FIND_BLOCKS: usize = 528;

/// The most batches that a warp of a search reads before it asks whether another has found something.
pub const BATCHES_BETWEEN_POLLS: u32 = 8;

/// How many words hold the answer, since one would keep the warps waiting.
pub const FIND_COPIES: u32 = 32;

/// Up to this many items are simply sorted to find the least of them.
pub const MOST_SORTED_FOR_TOP: usize = 8192;

/// Otherwise the items are cut into at least this many shares, if they can be, to keep the GPU busy.
pub const LEAST_SHARES_FOR_TOP: usize = 1 << 18;
