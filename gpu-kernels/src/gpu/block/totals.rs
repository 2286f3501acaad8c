//! Reducing and scanning a tile.

use super::array_from;
use crate::gpu::entry::SharedStorage;
use crate::simt::{LANES, Shared, lane, sync_block, warp_index};
use crate::warp;

/// One total for each warp.
#[derive(Clone, Copy)]
struct WarpTotals<T> {
    totals: Shared<T>,
    warps: u32,
}

impl<T: Copy> WarpTotals<T> {
    /// What comes before this thread, and the total of the tile.
    #[inline(always)]
    #[track_caller]
    unsafe fn scan<const N: usize>(self, items: &[T; N], combine: &impl Fn(T, T) -> T) -> (Option<T>, T) {
        let own = running_totals(*items, None, combine)[N - 1];
        let through_lane = warp::inclusive_scan(own, combine);
        if lane() == LANES - 1 {
            self.totals.offset(warp_index()).write(through_lane);
        }
        sync_block();
        let (mut before_warp, mut total) = (None, self.totals.read());
        for warp in 1..self.warps {
            if warp == warp_index() {
                before_warp = Some(total);
            }
            total = combine(total, self.totals.offset(warp).read());
        }
        sync_block();
        let before_lane = warp::from_earlier(through_lane, 1);
        (before_lane.map(|before_lane| extend(before_warp, before_lane, combine)).or(before_warp), total)
    }
}

#[inline(always)]
fn extend<T>(left: Option<T>, right: T, combine: &impl Fn(T, T) -> T) -> T {
    match left {
        Some(left) => combine(left, right),
        None => right,
    }
}

#[inline(always)]
fn running_totals<T: Copy, const N: usize>(
    items: [T; N],
    mut before: Option<T>,
    combine: &impl Fn(T, T) -> T,
) -> [T; N] {
    array_from(
        #[inline(always)]
        |index| *before.insert(extend(before, items[index], combine)),
    )
}

macro_rules! storage {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// The operator need only be associative: it sees neighbours, the earlier on the left. To leave out the end of
        /// a partial tile, [`load`](super::load) it with a `fill` that changes nothing.
        #[derive(Clone, Copy)]
        pub struct $name<T: Copy>(WarpTotals<T>);

        impl<T: Copy, const THREADS: u32> SharedStorage<THREADS> for $name<T> {
            const SCRATCH_BYTES: usize = (THREADS / LANES) as usize * size_of::<T>();

            #[inline(always)]
            fn at(_: Shared<u8>, scratch: Shared<u8>) -> Self {
                Self(WarpTotals { totals: scratch.cast(), warps: THREADS / LANES })
            }
        }
    };
}

storage! {
    /// Combines all the items of a tile.
    BlockReduce
}

storage! {
    /// Finds the running totals of a tile.
    BlockScan
}

impl<T: Copy> BlockReduce<T> {
    /// The total of the tile. Every thread gets it.
    ///
    /// # Safety
    /// Collective.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn reduce<const N: usize>(&self, items: [T; N], combine: impl Fn(T, T) -> T) -> T {
        self.0.scan(&items, &combine).1
    }
}

impl<T: Copy> BlockScan<T> {
    /// Replaces each item by the total up to and including it, and returns that of the tile.
    ///
    /// # Safety
    /// Collective.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn inclusive_scan<const N: usize>(
        &self,
        items: &mut [T; N],
        combine: impl Fn(T, T) -> T,
    ) -> T {
        let (before, total) = self.0.scan(items, &combine);
        *items = running_totals(*items, before, &combine);
        total
    }

    /// Replaces each item by the total of `initial` and the items before it. It returns that of `initial` and the
    /// tile, which is the `initial` for a next tile.
    ///
    /// # Safety
    /// Collective, with the same `initial`.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn exclusive_scan<const N: usize>(
        &self,
        items: &mut [T; N],
        initial: T,
        combine: impl Fn(T, T) -> T,
    ) -> T {
        let (before, total) = self.0.scan(items, &combine);
        let first = before.map_or(initial, |before| combine(initial, before));
        let through = running_totals(*items, Some(first), &combine);
        *items = array_from(
            #[inline(always)]
            |index| index.checked_sub(1).map_or(first, |previous| through[previous]),
        );
        combine(initial, total)
    }
}
