//! The sort of segments by a key. These values come from counts of instructions and from the radix sort's tuned tiles.

use super::{STAGE_THREADS, at_least_one};

/// The most bits in a key that is radix sorted. Wider keys would take more passes than a merge sort does.
pub const MAX_RADIX_KEY_BITS: u32 = 64;

/// The most bytes in a row that is radix sorted.
pub const MAX_RADIX_ROW_BYTES: usize = 32;

/// The length from which a block's radix sort of so many passes takes fewer instructions than its merge sort.
#[inline(always)]
pub const fn min_radix_len(passes: u32) -> usize {
    128 * if passes < 2 { 2 } else { passes as usize }
}

/// Whether counting the lesser keys of each row's chunk is done before a merge sort would be.
#[inline(always)]
pub const fn suits_counting_sort(rows: usize, chunk_len: usize) -> bool {
    const MAX_COMPARISONS: usize = 43 << 20;
    chunk_len <= STAGE_THREADS as usize
        && rows <= MAX_COMPARISONS
        && rows * (chunk_len + 80) <= MAX_COMPARISONS
}

/// A merge sort's tile keeps one slot in this many for the segment that runs past the end of its window.
pub const WINDOW_SLACK_DIVISOR: usize = 8;

/// Threads in a block that radix sorts a whole segment.
pub const SEGMENT_SORT_THREADS: u32 = 256;

/// Threads in such a block if the segments are chunks that it can hold, and at least [`MIN_NARROW_SORT_CHUNKS`]. Each warp has
/// counters to clear and to scan in each pass, however few its rows.
pub const NARROW_SORT_THREADS: u32 = 64;

/// From this many chunks on, wider blocks would take more than one wave.
pub const MIN_NARROW_SORT_CHUNKS: usize = 397;

/// The blocks for each multiprocessor in the largest grid of such blocks.
pub const SEGMENT_SORT_BLOCKS_PER_SM: u32 = 24;

/// The largest block of any stage.
pub const MAX_SEGMENTED_SORT_THREADS: u32 = 512;

/// Threads in a block of a pass over long segments, for rows of this size.
pub const fn segmented_pass_threads(row_bytes: usize) -> u32 {
    if row_bytes <= 4 { MAX_SEGMENTED_SORT_THREADS } else { 384 }
}

/// The blocks for each multiprocessor in the largest grid of a pass. Its blocks are persistent.
pub const SEGMENTED_PASS_BLOCKS_PER_SM: u32 = 2;

/// The blocks for each multiprocessor in the largest grid of the histogram of long segments.
pub const SEGMENTED_HISTOGRAM_BLOCKS_PER_SM: u32 = 3;

/// An input that fills no more than this many half tiles takes those, which spreads it over more multiprocessors.
pub const MAX_HALF_TILES: usize = 128;

/// The tiles of this many equal segments take turns, so that a tile's predecessor has usually finished its look-back.
pub const INTERLEAVED_SEGMENTS: u32 = 32;

/// How many rows of this size each of `threads` holds: a multiple of `step`, at most 16, and within 48 KiB in all.
pub const fn radix_rows_per_thread(row_bytes: usize, threads: u32, step: u32) -> u32 {
    let fitting = ((48 << 10) / at_least_one(row_bytes)) as u32 / threads / step * step;
    if fitting > 16 {
        16
    } else if fitting < step {
        step
    } else {
        fitting
    }
}
