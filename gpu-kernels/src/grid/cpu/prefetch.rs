//! Software prefetching. A CPU's own prefetcher stops at the end of each page, so a loop that streams through memory goes in short
//! strips, and asks for the strip a page ahead.

use core::ops::Range;

use crate::access::{Destination, Source};
use crate::simt::{CPU_LINE_BYTES, NO_BLOCK};

const DISTANCE_BYTES: usize = 4096;

/// A longer strip would have more prefetches in flight than a core can hold.
const STRIP_BYTES: usize = 1024;

/// How many items of this size fill so many `bytes`. It is at least one.
const fn items_in(bytes: usize, item_bytes: usize) -> usize {
    if item_bytes == 0 { bytes } else { bytes.div_ceil(item_bytes) }
}

/// Cuts `range` into strips of items that have this size.
#[inline(always)]
pub fn strips(range: Range<usize>, item_bytes: usize) -> impl Iterator<Item = Range<usize>> {
    // Wide items get a longer strip, so that the set-up of a vectorised loop is still spread over many.
    let (len, mut start) = (items_in(STRIP_BYTES, item_bytes).max(64), range.start);
    core::iter::from_fn(move || {
        let end = start + range.end.checked_sub(start).filter(|&left| left > 0)?.min(len);
        Some(core::mem::replace(&mut start, end)..end)
    })
}

/// Prefetches the items that will be read a while after the `count` from `first` on.
///
/// # Safety
/// Whatever holds a device-side length of the source is live.
#[inline(always)]
pub unsafe fn prefetch_items<S: Source>(source: &S, first: usize, count: usize) {
    let start = first.wrapping_add(items_in(DISTANCE_BYTES, S::ITEM_BYTES));
    source.prefetch(start, count as u32, NO_BLOCK);
}

/// Prefetches the places that will be written a while after the `count` from `first` on.
#[inline(always)]
pub fn prefetch_places<D: Destination>(to: &D, first: usize, count: usize) {
    let (distance, step) = (items_in(DISTANCE_BYTES, D::ITEM_BYTES), items_in(CPU_LINE_BYTES, D::ITEM_BYTES));
    (0..count.div_ceil(step)).for_each(|line| to.prefetch_after(first + distance + line * step));
}
