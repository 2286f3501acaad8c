//! Binary search.

use core::ops::{Add, Range, Shr, Sub};

/// The first index in `range` that `is_before` rejects, where all that it accepts come first.
///
/// Whatever it answers, it is asked only about indices in the range, and the result is at most its end.
#[inline(always)]
pub fn partition_point<I>(Range { mut start, mut end }: Range<I>, is_before: impl Fn(I) -> bool) -> I
where
    I: Copy + Ord + From<u8> + Add<Output = I> + Sub<Output = I> + Shr<u32, Output = I>,
{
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
