//! The sample sort.

use super::radix_sort::{LARGE_TILES, MEDIUM_TILES, SMALL_TILES, SortShape, tile};

/// The shape of a partition's tiles. `size` is [`SMALL_TILES`], [`MEDIUM_TILES`] or [`LARGE_TILES`].
pub const fn partition_shape(size: u8, key_bytes: usize, value_bytes: usize) -> SortShape {
    let shapes = match key_bytes + value_bytes {
        0..=4 => [tile(256, 16, 4), tile(256, 32, 4), tile(512, 32, 2)],
        5..=8 => [tile(256, 16, 4), tile(256, 24, 3), tile(384, 24, 2)],
        9..=12 => [tile(256, 8, 4), tile(256, 16, 3), tile(256, 28, 2)],
        _ => [tile(256, 8, 4), tile(256, 12, 3), tile(384, 12, 2)],
    };
    shapes[size as usize]
}

/// The quickest size of a partition's tiles for `len` items. Larger tiles leave longer runs, but fewer blocks.
pub const fn partition_size(len: u32, multiprocessors: u32) -> u8 {
    match len / multiprocessors {
        0..16_000 => SMALL_TILES,
        16_000..500_000 => MEDIUM_TILES,
        _ => LARGE_TILES,
    }
}

/// Names the shape of a block that sorts a bucket of a short input. It fits every card, so it can sort a sample too.
pub const SMALL_BUCKETS: u8 = 0;

/// Names the shape with which two levels reach 2^28 items.
pub const LARGE_BUCKETS: u8 = 1;

/// Names the shape that sorts a sample soonest.
pub const SAMPLES: u8 = 2;

/// The shape of a block sort. `size` is [`SMALL_BUCKETS`], [`LARGE_BUCKETS`] or [`SAMPLES`].
pub const fn local_sort_shape(size: u8, key_bytes: usize, value_bytes: usize) -> SortShape {
    let shapes = match key_bytes + value_bytes {
        0..=4 => [tile(256, 12, 6), tile(288, 28, 4), tile(512, 8, 2)],
        _ => [tile(256, 12, 4), tile(384, 20, 2), tile(512, 8, 2)],
    };
    shapes[size as usize]
}

/// The quickest size of buckets for `len` items of this size.
pub const fn bucket_size(len: u32, item_bytes: usize) -> u8 {
    if len >= if item_bytes <= 4 { 1 << 22 } else { 1 << 25 } { LARGE_BUCKETS } else { SMALL_BUCKETS }
}

/// How many thousandths of a block a bucket should fill in a sort of `len` items, and how many it may fill to spare a level.
///
/// A key that is just too rare for an equality bucket can double a bucket's length. In a short sort, the others would all wait
/// for the one block that overflows.
pub const fn bucket_fill(len: u32) -> (u32, u32) {
    if len < 1 << 22 { (420, 420) } else { (533, 600) }
}

/// How many keys a sample takes for each bucket, as far as they fit a block.
pub const OVERSAMPLING: u32 = 32;

/// The earlier levels take this many times their share of the fan-out, so that the last can cut a long segment into more buckets.
pub const EARLY_FAN_OUT: f64 = 1.25;

/// How much it counts against a linear map that a bucket has `excess` more sampled keys than the `mean`.
///
/// The sum of the squares shows a wide unevenness. A single bucket that chance cannot explain is enough to rule the map out.
#[inline(always)]
pub const fn excess_penalty(excess: u32, mean: u32) -> u32 {
    if excess * excess > 28 * mean { 1 << 22 } else { excess * excess }
}

/// The greatest sum of those penalties that even keys have, to about four standard deviations.
#[inline(always)]
pub fn max_excess_penalty(buckets: u32, mean: u32) -> u32 {
    mean * (buckets * 3 / 4 + 24)
}

/// A block sort takes bins of up to this length as a sign of spread keys.
pub const SHORT_BIN_LEN: u32 = 12;

/// Odd-even transposition of a longer bin would take longer than a radix sort.
pub const MAX_BIN_LEN: u32 = 64;

/// How many phases of odd-even transposition a block makes before it checks whether it is done.
pub const PHASES_BETWEEN_CHECKS: u32 = 8;

/// A block sort's keys are clustered if one in this many of its sample agrees with a different key in the leading bits.
pub const CLUSTERED_SAMPLE_DIVISOR: u32 = 16;
