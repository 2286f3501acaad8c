//! Collectives over the 32 threads of a warp.
//!
//! An operator sees only neighbouring ranges, the earlier one on the left.

use crate::simt::{LANES, lane, shuffle};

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
