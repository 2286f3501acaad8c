//! Stream compaction.

use upthrust::__private::{InRange, flagged_indices, flagged_items, flagged_rows};
use upthrust::gpu::*;

use super::Word;

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn filter<B: Word>(items: Slice<B>, test: InRange<B>) -> impl Sequence<B> {
    items.iter().filter(move |&item| test.passes(item))
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn retain<B: Word>(items: SliceMut<B>, test: InRange<B>) -> impl Scalar<usize> {
    items.retain(move |&item| test.passes(item))
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn filter_by_mask<B: Word>(items: Slice<B>, mask: Slice<u8>) -> impl Sequence<B> {
    flagged_items(items, mask)
}

/// # Safety
/// `rows` really holds items of `row_bytes` each, and so does the call's output.
#[pipeline(built_in)]
pub unsafe fn filter_rows_by_mask(rows: Slice<()>, row_bytes: usize, mask: Slice<u8>) -> impl Sequence<u64> {
    // SAFETY: the result is the pipeline's, and the caller vouches for the rows and the output.
    unsafe { flagged_rows(rows, row_bytes, mask) }
}

#[pipeline(built_in)]
pub fn filter_indices_by_mask(rows: Slice<()>, mask: Slice<u8>) -> impl Sequence<u64> {
    flagged_indices(rows, mask)
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn filter_by_bitmap<B: Word>(
    items: Slice<B>,
    bitmap: Slice<u8>,
    first_bit: usize,
    capacity: usize,
) -> impl Sequence<B> {
    items.iter().filter_by_mask(bitmap.bits(first_bit..first_bit.wrapping_add(capacity)))
}
