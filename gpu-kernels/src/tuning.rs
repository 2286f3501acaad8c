//! Tile shapes. They affect speed and the rounding of float sums, and nothing else.
//!
//! They were chosen on an H100 80GB HBM3. All but the [`LARGE_TILES`] of the sort fit the 64 KiB of shared
//! memory that sm_75 gives a block.

/// The shape of a reduction.
pub struct ReduceShape {
    /// Threads in a block.
    pub threads: u32,
    /// Blocks that should fit on a multiprocessor.
    pub resident_blocks: u32,
    /// The largest grid. It does not follow the card, so that float sums are the same on all.
    pub most_blocks: usize,
}

/// For all reductions.
pub const REDUCE: ReduceShape = ReduceShape { threads: 512, resident_blocks: 2, most_blocks: 1056 };

/// Threads in a block of a copy or fill.
pub const TRANSFER_THREADS: u32 = 256;

/// The shape of a scan or a compaction, whose tile is staged in shared memory.
pub struct StagedShape {
    /// Threads in a block.
    pub threads: u32,
    /// Blocks that should fit on a multiprocessor.
    pub resident_blocks: u32,
    /// Runs per thread in the smallest tile. Odd.
    pub least_runs: u32,
    /// Runs per thread in the largest tile. Odd.
    pub most_runs: u32,
    /// Tiles grow, up to the largest, so that there are no more than this many.
    pub tiles_before_growing: usize,
}

/// For items whose run takes `run_bytes`.
pub const fn staged(run_bytes: usize) -> StagedShape {
    const STAGE_BYTES: usize = 60 << 10;
    let run_bytes = if run_bytes < 16 { 16 } else { run_bytes };
    // Wide items leave a third of the memory to their totals.
    let fitting_warps = STAGE_BYTES * 2 / 3 / run_bytes / 32;
    assert!(fitting_warps > 0, "the items are too large to stage in shared memory");
    let threads = 32 * if fitting_warps < 8 { fitting_warps } else { 8 };
    let most_runs = (STAGE_BYTES / threads / run_bytes - 1) as u32 | 1;
    StagedShape {
        threads: threads as u32,
        resident_blocks: if run_bytes == 16 { 3 } else { 1 },
        least_runs: if most_runs < 3 { 1 } else { 3 },
        most_runs,
        tiles_before_growing: 256,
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
pub const HISTOGRAM: HistogramShape = HistogramShape { threads: 512, resident_blocks: 2, most_blocks: 396 };

/// The shape of a sort's tile.
pub struct SortShape {
    /// Threads in a block: at least 256.
    pub threads: u32,
    /// At most 32.
    pub items_per_thread: u32,
    /// Blocks that should fit on a multiprocessor.
    pub resident_blocks: u32,
    /// Lab.
    pub mode: u32,
}

/// Names the shapes for an input that is one tile.
pub const ONE_BLOCK: u8 = 0;

/// Names the shapes for middling inputs, and for cards with too little shared memory for the large ones.
pub const SMALL_TILES: u8 = 1;

/// Names the shapes for large inputs.
pub const LARGE_TILES: u8 = 2;

/// How many large tiles an input must fill for them to be quicker.
pub const LEAST_LARGE_TILES: usize = 128;

/// For keys and values of these sizes.
pub const fn sort(size: u8, key_bytes: usize, value_bytes: usize) -> SortShape {
    let (threads, items_per_thread, resident_blocks) = match (size, key_bytes + value_bytes) {
        (ONE_BLOCK, 0..=10) => (512, 8, 1),
        (ONE_BLOCK, _) => (512, 4, 1),
        // With fewer bytes in a tile, its states would pass the 15% that scratch may add.
        (SMALL_TILES, 1) => (512, 16, 2),
        (SMALL_TILES, 2..=8) => (256, 16, 3),
        (SMALL_TILES, 9..=12) => (256, 16, 2),
        (SMALL_TILES, _) => (256, 12, 2),
        (_, 0..=4) => (512, 24, 2),
        (_, 5..=8) => (512, 16, 2),
        (_, 9..=12) => (384, 16, 2),
        (_, _) => (384, 12, 2),
    };
    SortShape { threads, items_per_thread, resident_blocks, mode: 1 }
}
