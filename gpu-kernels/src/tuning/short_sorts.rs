//! The sorts of few items or of narrow keys.

use super::radix_sort::{SortShape, tile};

/// The shape of the one block that sorts narrow keys.
pub const TILE_SORT: SortShape = tile(512, 10, 1);

/// The shape of a block that counts keys.
pub const COUNTING_SORT: SortShape = tile(512, 1, 3);

/// The size of the largest tile that a block fills with counted keys.
pub const FILL_TILE_BYTES: u32 = 32 << 10;

/// The shape of a block of the rank sort.
pub const RANK_SORT: SortShape = tile(512, 1, 2);

/// The most items that the rank sort takes. Its quadratic work then takes as long as a sample sort.
pub const fn max_rank_sort_len(multiprocessors: u16) -> usize {
    let len = ((multiprocessors as usize) << 19).isqrt();
    if len < 8192 { len } else { 8192 }
}

/// The largest value that the rank sort takes. It moves a value with only 16 threads.
pub const MAX_RANK_SORT_VALUE_BYTES: usize = 256;
