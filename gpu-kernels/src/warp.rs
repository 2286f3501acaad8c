//! Collectives over the 32 threads of a warp.
//!
//! An operator sees only neighbouring ranges, the earlier one on the left.

use core::ops::Range;

use crate::simt::{LANES, ballot, lane, shuffle};

/// All the lanes' values combined. Only lane 0 gets it.
///
/// # Safety
/// Collective over the warp.
#[inline(always)]
pub unsafe fn reduce<T: Copy>(mut value: T, combine: impl Fn(T, T) -> T) -> T {
    unroll!(step in 0..LANES.ilog2() => {
        let distance = 1 << step;
        let later = shuffle(value, lane() + distance);
        if lane().trailing_zeros() > step {
            value = combine(value, later);
        }
    });
    value
}

/// The values of the lanes up to this one, combined.
///
/// # Safety
/// Collective over the warp.
#[inline(always)]
pub unsafe fn inclusive_scan<T: Copy>(mut value: T, combine: impl Fn(T, T) -> T) -> T {
    unroll!(step in 0..LANES.ilog2() => {
        if let Some(earlier) = from_earlier(value, 1 << step) {
            value = combine(earlier, value);
        }
    });
    value
}

/// The value of the lane `distance` before this one, if there is such a lane.
///
/// # Safety
/// Collective over the warp.
#[inline(always)]
pub unsafe fn from_earlier<T: Copy>(value: T, distance: u32) -> Option<T> {
    let earlier = shuffle(value, lane().wrapping_sub(distance));
    (lane() >= distance).then_some(earlier)
}

/// As [`search::partition_point`](crate::search::partition_point), with 32 questions at a time.
///
/// If `is_before` comes to accept more indices, the result does not fall, even if they are not in order.
///
/// # Safety
/// Collective over the warp.
#[inline(always)]
pub unsafe fn partition_point(
    Range { mut start, mut end }: Range<usize>,
    is_before: impl Fn(usize) -> bool,
) -> usize {
    while start < end {
        let step = (end - start).div_ceil(LANES as usize);
        let index = start + (lane() as usize + 1) * step - 1;
        start += ballot(index < end && is_before(index)).trailing_ones() as usize * step;
        end = end.min(start + step - 1);
    }
    start
}

/// How many of the first 31 lanes have a `value` of at most this lane's `bound`. The values must not fall from lane to lane.
///
/// # Safety
/// Collective over the warp.
#[inline(always)]
pub unsafe fn count_at_most(value: u32, bound: u32) -> u32 {
    let mut count = 0;
    unroll!(round in 0..LANES.ilog2() => {
        let step = (LANES / 2) >> round;
        if shuffle(value, count + step - 1) <= bound {
            count += step;
        }
    });
    count
}
