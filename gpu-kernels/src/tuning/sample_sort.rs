//! The sample sort and the counting sort.

use super::radix_sort::{SortShape, tile};

pub const SAMPLE_SIZES: u8 = 5;

pub const fn partition_shape(size: u8, key_bytes: usize, value_bytes: usize) -> SortShape {
    let shapes = match key_bytes + value_bytes {
        0..=4 => [tile(256, 16, 4), tile(256, 32, 4), tile(512, 32, 2)],
        5..=8 => [tile(256, 16, 4), tile(256, 24, 3), tile(384, 24, 2)],
        9..=12 => [tile(256, 8, 4), tile(256, 16, 3), tile(256, 28, 2)],
        _ => [tile(256, 8, 4), tile(256, 12, 3), tile(384, 12, 2)],
    };
    shapes[size as usize]
}

pub const fn local_sort_shape(size: u8, key_bytes: usize, value_bytes: usize) -> SortShape {
    let shapes = match (key_bytes, value_bytes) {
        (0..=4, 0) => [tile(256, 12, 6), tile(288, 28, 4), tile(512, 8, 2)],
        _ => [tile(256, 12, 4), tile(384, 20, 2), tile(512, 8, 2)],
    };
    shapes[size as usize]
}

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
pub const MAX_BIN_LEN: u32 = 48;

/// How many phases of odd-even transposition a block makes before it checks whether it is done.
pub const PHASES_BETWEEN_CHECKS: u32 = 8;

/// A block sort's keys are clustered if one in this many of its sample agrees with a different key in the leading bits.
pub const CLUSTERED_SAMPLE_DIVISOR: u32 = 16;

/// The shape of a block that counts keys.
pub const COUNTING_SORT: SortShape = tile(512, 1, 3);

/// The size of the tile that a block fills with counted keys.
pub const FILL_TILE_BYTES: u32 = 32 << 10;

/// The shape of a block of the rank sort.
pub const RANK_SORT: SortShape = tile(512, 1, 2);

/// The most items that the rank sort takes. Its quadratic work then takes as long as a sample sort.
pub const MAX_RANK_SORT_LEN: usize = 8192;

/// The largest value that the rank sort takes. It moves a value with only 16 threads.
pub const MAX_RANK_SORT_VALUE_BYTES: usize = 256;
