//! Partitions, histograms, searches for a first match, and top-k.

use super::{STAGE_THREADS, Tuning, at_least_one, clamp, stage_min_blocks_per_sm};
use crate::simt::LANES;

/// How many items of this size a thread of a partition has in flight.
pub const fn partition_rows(item_bytes: usize) -> u32 {
    clamp(48 / at_least_one(item_bytes), 12) as u32
}

/// How many items a thread of a partition takes, in batches of `rows`, if each needs this much shared memory.
pub const fn partition_items(shared_bytes: usize, rows: u32) -> u32 {
    clamp(192 / (at_least_one(shared_bytes) * rows as usize), 8) as u32 * rows
}

/// The most bins of a histogram that all get a counter in shared memory.
pub const MAX_SHARED_BINS: u32 = 16383;

/// How many counters a histogram caches in shared memory if it has more bins than that: a power of two.
pub const CACHED_BINS: u32 = 2048;

/// How many items a thread counts before its block empties that cache, to make room for the bins that have become hot.
pub const ITEMS_BETWEEN_FLUSHES: u32 = 64;

/// The most bytes that a thread has in flight in a histogram or a search.
pub const WARP_LOAD_BATCH_BYTES: usize = 64;

/// The blocks for each multiprocessor in the largest grid of a search. All its blocks should be resident, or they would not move through the items together.
pub const FIND_BLOCKS_PER_SM: u32 = 4;

/// The most batches that a warp of a search reads before it asks whether another has found something.
pub const BATCHES_BETWEEN_POLLS: u32 = 8;

/// How many copies of a search's result there are. All the warps would contend for a single word.
pub const FIND_COPIES: u32 = 32;

/// How many keys a thread of a top-k has in flight: a power of two.
pub const fn select_batch_len(loaded_bytes: usize, key_bytes: usize) -> u32 {
    let bytes = if loaded_bytes > key_bytes { loaded_bytes } else { key_bytes };
    1 << clamp(64 / at_least_one(bytes), 16).ilog2()
}

/// How many entries a thread of a top-k has in flight where it loads them one by one. A warp has the shortest segments.
pub const fn select_entry_batch_len(entry_bytes: usize, threads: u32) -> u32 {
    clamp(64 / entry_bytes, if threads > LANES { 8 } else { 4 }) as u32
}

/// A top-k loads vectors if there are at least this many keys for each result. It then appends the candidates one by one.
pub const MIN_KEYS_FOR_A_CANDIDATE: u32 = 12;

/// The most shared memory for the buffer of a top-k. Four blocks, or 16 of one warp, then fit on a multiprocessor.
pub const fn select_shared_bytes(entry_bytes: usize, threads: u32) -> u32 {
    let (bytes, fewest) = (if threads > LANES { 57_000 } else { 13_000 }, 176 * entry_bytes as u32);
    if bytes > fewest { bytes } else { fewest }
}

/// How many entries the buffer of a top-k should hold. A smaller buffer leaves more of the L1 cache.
#[inline(always)]
pub const fn select_capacity(k: u32, spare: u8) -> u32 {
    3 * k + 256 * spare as u32
}

/// How many splitters sort the buffer of a top-k.
pub const fn select_splitters(entry_bytes: usize, threads: u32) -> u32 {
    if entry_bytes <= 48 && threads > LANES { STAGE_THREADS } else { LANES }
}

/// A thread samples at most two to the power of this of its `share` of the keys. A sampled key costs DRAM 64 bytes.
#[inline(always)]
pub const fn select_sample_bits(share: u32) -> u32 {
    2 + (share >= 2048) as u32
}

/// How many blocks of a top-k should fit on a multiprocessor. sm_75 holds no more than 16.
pub const fn select_min_blocks_per_sm(entry_bytes: usize, threads: u32) -> u32 {
    clamp((stage_min_blocks_per_sm(entry_bytes) * STAGE_THREADS / threads) as usize, 16) as u32
}

/// A block sorts up to this many entries by comparing each with all the others.
pub const MAX_COUNTING_SORT_LEN: u32 = 80;

/// From this many chunks on, a thread takes a tiny one alone. Fewer get a warp each.
pub const MIN_THREAD_SELECT_CHUNKS: usize = 8192;

/// The greatest `k` for one thread.
pub const MAX_THREAD_SELECT_K: u32 = 8;

/// The longest segment whose top k one thread finds.
pub const MAX_THREAD_SELECT_LEN: usize = 32;

/// The longest of so many `chunks` whose top k one warp finds, or of listed segments if there are none. Warps spend less on
/// samples and barriers than blocks, but it takes many to fill the GPU.
#[inline(always)]
pub const fn max_warp_select_len(chunks: usize, k: usize) -> usize {
    match chunks {
        1..=264 => 32,
        265..=1056 if k > 16 => 32,
        0..4096 => 1024,
        _ => 16_384,
    }
}

/// The blocks for each multiprocessor in the largest grid of a top-k by blocks of one warp. It is small, since each block first plans the call.
pub const WARP_SELECT_BLOCKS_PER_SM: u32 = 32;

/// The blocks for each multiprocessor in the largest grid of such blocks if the host has made the plan. With several waves, a last one that is half empty costs little.
pub const PLANNED_WARP_BLOCKS_PER_SM: u32 = 128;

/// A warp prefetches its next chunk if that is no longer than this. Longer ones would evict each other from the L2 cache.
pub const MAX_PREFETCHED_CHUNK_LEN: u32 = 1024;

/// The blocks for each multiprocessor in the largest grid of a top-k by larger blocks.
pub const SELECT_BLOCKS_PER_SM: u32 = 4;

/// Long segments are split among about this many blocks in all, which is one wave. It is a power of two.
pub const SELECT_BLOCKS: usize = 512;

/// Two to the power of this many blocks of `threads` share a few chunks that have `len` keys in all. Each block takes the sample
/// again, so there is only one for each multiprocessor unless the keys are many.
#[inline(always)]
pub const fn select_block_bits(len: usize, threads: u32, tuning: Tuning) -> u32 {
    // The floor lets the emulator, which claims few multiprocessors, test many parts.
    let least = (tuning.multiprocessors | 32).ilog2();
    least
        + ((len >= 1 << 22) as u32 + (len >= 1 << 25) as u32)
            .saturating_sub((threads / STAGE_THREADS).ilog2())
}

/// Blocks share a chunk only if that spares each this many keys. Combining the parts takes as long as reading those.
pub const MIN_KEYS_SPARED_BY_PARTS: usize = 20_000;

/// Threads in the wide blocks of a top-k.
pub const WIDE_SELECT_THREADS: u32 = 512;

/// Whether wide blocks take `len` keys in so many `chunks`. Those are slower to start, but quicker to read and to sort.
pub const fn suits_wide_select(len: usize, chunks: usize, k: usize) -> bool {
    chunks <= 256 && (k > 512 || len >= 3 << 19)
}

/// The longest chunk whose top k one launch finds. One block combines the candidates, and longer chunks have too many.
pub const MAX_PLANNED_CHUNK_LEN: usize = 1 << 26;

/// A chunk is cut into splits of at least this length, each with its own sample. Longer ones would have too many candidates.
pub const MIN_SHARED_SPLIT_LEN: usize = 1 << 20;

/// The most entries from which one block selects, in a round that combines the results of splits.
pub const MAX_MERGED_ENTRIES: usize = 1 << 15;

/// From this length on, a top-k with a large `k` first filters its candidates. Shorter input stays in the L2 cache.
pub const MIN_FILTERED_LEN: usize = 1 << 21;
