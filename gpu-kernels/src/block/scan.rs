//! Reduction and scan of one value per thread.

use crate::simt::{LANES, Shared, SharedArena, lane, shuffle, sync_block, warp_index};
use crate::warp;

/// Storage for reducing or scanning across a block. Put a block barrier between two uses.
///
/// An operator that has no identity takes part through `Option`, with `None` as the identity.
pub struct BlockScan<T> {
    warp_totals: Shared<T>,
    warps: u32,
    identity: T,
}

impl<T: Copy> BlockScan<T> {
    /// Takes the storage for a block of `threads`.
    #[inline(always)]
    pub fn new(arena: &mut SharedArena, threads: u32, identity: T) -> Self {
        let warps = threads / LANES;
        Self { warp_totals: arena.take(warps), warps, identity }
    }

    /// All the threads' values combined. Only thread 0 gets it.
    ///
    /// # Safety
    /// Collective over the block.
    #[inline(always)]
    pub unsafe fn reduce(&self, value: T, combine: impl Fn(T, T) -> T + Copy) -> T {
        let warp_total = warp::reduce(value, combine);
        self.post(0, warp_total);
        if warp_index() == 0 { warp::reduce(self.posted_for_lane(), combine) } else { self.identity }
    }

    /// The same, and every thread gets it.
    ///
    /// # Safety
    /// Collective over the block.
    #[inline(always)]
    pub unsafe fn total(&self, value: T, combine: impl Fn(T, T) -> T + Copy) -> T {
        self.post(0, warp::reduce(value, combine));
        shuffle(warp::reduce(self.posted_for_lane(), combine), 0)
    }

    /// All that comes before this thread, combined.
    ///
    /// The first warp calls `before_block`, together, with the block's total. It gives what precedes the block.
    ///
    /// # Safety
    /// Collective over the block.
    #[inline(always)]
    pub unsafe fn exclusive_scan(
        &self,
        value: T,
        combine: impl Fn(T, T) -> T + Copy,
        before_block: impl FnOnce(T) -> T,
    ) -> T {
        let through_lane = warp::inclusive_scan(value, combine);
        let before_lane = warp::from_earlier(through_lane, 1).unwrap_or(self.identity);
        combine(self.scan_warps(through_lane, combine, before_block), before_lane)
    }

    /// Like [`exclusive_scan`](Self::exclusive_scan), for one value per warp, which its last lane holds.
    ///
    /// # Safety
    /// Collective over the block.
    #[inline(always)]
    pub unsafe fn scan_warps(
        &self,
        warp_total: T,
        combine: impl Fn(T, T) -> T + Copy,
        before_block: impl FnOnce(T) -> T,
    ) -> T {
        self.post(LANES - 1, warp_total);
        if warp_index() == 0 {
            let through_warp = warp::inclusive_scan(self.posted_for_lane(), combine);
            let before_warp = warp::from_earlier(through_warp, 1).unwrap_or(self.identity);
            let before_block = before_block(shuffle(through_warp, self.warps - 1));
            if lane() < self.warps {
                self.warp_totals.offset(lane()).write(combine(before_block, before_warp));
            }
        }
        sync_block();
        self.warp_totals.offset(warp_index()).read()
    }

    #[inline(always)]
    unsafe fn post(&self, holder: u32, warp_total: T) {
        if lane() == holder {
            self.warp_totals.offset(warp_index()).write(warp_total);
        }
        sync_block();
    }

    #[inline(always)]
    unsafe fn posted_for_lane(&self) -> T {
        if lane() < self.warps { self.warp_totals.offset(lane()).read() } else { self.identity }
    }
}

impl BlockScan<u32> {
    /// The sum of all that comes before this thread, and that of the whole block. Every warp adds up the warps' totals,
    /// which spares a barrier.
    ///
    /// # Safety
    /// Collective over the block. The identity is zero.
    #[inline(always)]
    pub unsafe fn sums(&self, value: u32) -> (u32, u32) {
        let through_lane = warp::inclusive_scan(value, |a, b| a + b);
        self.post(LANES - 1, through_lane);
        let posted = self.posted_for_lane();
        let through_warp = warp::inclusive_scan(posted, |a, b| a + b);
        (
            shuffle(through_warp - posted, warp_index()) + through_lane - value,
            shuffle(through_warp, LANES - 1),
        )
    }
}
