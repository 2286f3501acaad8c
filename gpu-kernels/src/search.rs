//! Binary searches by one thread.
//!
//! A predicate may come from a user's comparison, or read unsorted input. Whatever it answers, a search calls it only
//! with indices in the range, and returns an index in `start..=end`.

use core::ops::{Add, Range, Shr, Sub};

use crate::simt::opaque;

/// The type of an index: `u32` within a tile, and `usize` in global memory.
pub trait Index:
    Copy + Ord + From<u8> + Add<Output = Self> + Sub<Output = Self> + Shr<u32, Output = Self>
{
}

impl Index for u32 {}
impl Index for usize {}

/// Returns the first index in `range` that `is_before` rejects, given that the accepted indices all come first.
#[inline(always)]
pub fn partition_point<I: Index>(Range { mut start, mut end }: Range<I>, is_before: impl Fn(I) -> bool) -> I {
    while start < end {
        let middle = start + ((end - start) >> 1);
        if is_before(middle) {
            start = middle + I::from(1);
        } else {
            end = middle;
        }
    }
    start
}

/// A [`partition_point`] that has three probes in flight, and so waits for memory half as often.
#[inline(always)]
fn quaternary_partition_point(
    Range { mut start, mut end }: Range<usize>,
    is_before: impl Fn(usize) -> bool,
) -> usize {
    while start < end {
        let len = end - start;
        let [first, second, third] = [start + len / 4, start + len / 2, start + len / 2 + (len - 1) / 4];
        // The answers are joined without branches, which would put off the later loads.
        let answers = opaque(
            u32::from(is_before(first))
                | u32::from(is_before(second)) << 1
                | u32::from(is_before(third)) << 2,
        );
        (start, end) = match answers.trailing_ones() {
            0 => (start, first),
            1 => (second.min(first + 1), second),
            2 => (third.min(second + 1), third),
            _ => (third + 1, end),
        };
    }
    start
}

/// Finds the [`partition_point`] in two levels: among the multiples of `stride`, and then within one stride.
///
/// Searches over different ranges thus probe the same items in the first level, and find them in the cache.
#[inline(always)]
pub fn partition_point_strided(
    Range { start, end }: Range<usize>,
    stride: usize,
    is_before: impl Fn(usize) -> bool,
) -> usize {
    let strides = quaternary_partition_point(
        start.div_ceil(stride)..end.div_ceil(stride),
        #[inline(always)]
        |count| is_before(count * stride),
    );
    let within = start.max((strides * stride).saturating_sub(stride - 1))..end.min(strides * stride);
    quaternary_partition_point(within, is_before)
}

/// Finds a [`partition_point`] that is likely to be near the end, by an exponential search backwards from there.
#[inline(always)]
pub fn gallop_back<I: Index>(Range { start, mut end }: Range<I>, is_before: impl Fn(I) -> bool) -> I {
    let mut step = I::from(1);
    while step <= end - start && !is_before(end - step) {
        (end, step) = (end - step, step + step);
    }
    partition_point(if step <= end - start { end - step + I::from(1) } else { start }..end, is_before)
}

/// Returns the index of a *descent*: an item that is less than its predecessor.
///
/// The item at `later` must be less than the item at `earlier`, so that a descent lies between them. `is_less(index)`
/// says whether the item at `index` is less than the item at `earlier`.
#[inline(always)]
pub fn find_descent(earlier: usize, later: usize, is_less: impl Fn(usize) -> bool) -> usize {
    partition_point(
        earlier + 1..later,
        #[inline(always)]
        |index| !is_less(index),
    )
}
