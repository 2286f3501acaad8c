//! Maps each slot of a tile to the index of its item, where the tile is made of runs that lie apart.
//!
//! A bitmap marks the slot at which each run starts. A population count of the marks up to a slot numbers the slot's run, and
//! adding that run's offset to the slot gives the index. Empty runs leave no mark, so they cost a slot nothing.

use super::block_sort::Slot;
use super::tables::Run;
use crate::simt::{
    LANES, Shared, SharedArena, ballot, earlier_lanes, keep_rolled, lane, opaque, shuffle, sync_block,
    thread_index, warp_index,
};
use crate::warp;

/// Describes 32 consecutive slots.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Row {
    /// A bit for each slot at which a run starts.
    heads: u32,
    /// The offset of the last run that starts in an earlier row.
    earlier: Shared<u32>,
}

/// Sums over runs.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Totals {
    pub items: u32,
    /// The number of runs that are not empty.
    runs: u32,
    /// The sum of the numbers that the threads pass along with their runs.
    pub extra: u32,
}

impl Totals {
    pub const ZERO: Self = Self { items: 0, runs: 0, extra: 0 };

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self {
            items: self.items + other.items,
            runs: self.runs + other.runs,
            extra: self.extra + other.extra,
        }
    }
}

/// Storage for the map of up to `len` slots.
#[derive(Clone, Copy)]
pub struct RunMap {
    rows: Shared<Row>,
    /// For each run, from entry 1 on, its first index less its first slot. The subtraction wraps.
    offsets: Shared<u32>,
    warp_totals: Shared<Totals>,
    totals: Shared<Totals>,
    len: u32,
    threads: u32,
}

impl RunMap {
    /// Takes the storage, except for the offsets: `take_offsets` gives room for one more than there are runs.
    #[inline(always)]
    pub fn new(
        arena: &mut SharedArena,
        (threads, len): (u32, u32),
        take_offsets: impl FnOnce(&mut SharedArena) -> Shared<u32>,
    ) -> Self {
        let (rows, warp_totals, totals) =
            (arena.take(len / LANES + 1), arena.take(threads / LANES), arena.take(1));
        Self { rows, warp_totals, totals, offsets: take_offsets(arena), len, threads }
    }

    /// Empties the map.
    ///
    /// # Safety
    /// Every thread calls it, and a block barrier has followed the map's last use.
    #[inline(always)]
    pub unsafe fn clear(&self) {
        let mut row = thread_index();
        while row <= self.len / LANES {
            self.rows.offset(row).write(Row { heads: 0, earlier: self.offsets });
            row += self.threads;
        }
    }

    /// Appends the runs of the first `run_count` threads to those that `before` sums up, as far as they fit `limit` slots. Takes
    /// from `run` the items that it has mapped, and returns the sums, which include the items that did not fit.
    ///
    /// # Safety
    /// Collective over the block, after [`clear`](Self::clear). `run_count` is not zero, and the other threads' runs are empty.
    /// `limit` is within the map's length.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub unsafe fn append(
        &self,
        run: &mut Run,
        extra: u32,
        run_count: u32,
        before: Totals,
        limit: u32,
    ) -> Totals {
        // Phase 1: scan within each warp that has runs.
        let last_warp = (run_count.min(self.threads) - 1) / LANES;
        let mut own = Totals::ZERO;
        if warp_index() <= last_warp {
            let [items, extra] = warp::inclusive_scan([run.len, extra], |a, b| [a[0] + b[0], a[1] + b[1]]);
            own = Totals { items, runs: (ballot(run.len > 0) & through_lane()).count_ones(), extra };
            if lane() == LANES - 1 {
                self.warp_totals.offset(warp_index()).write(own);
            }
        }
        sync_block();

        // Phase 2: add the earlier warps' sums, and mark the runs.
        if warp_index() <= last_warp {
            let posted =
                if lane() < warp_index() { self.warp_totals.offset(lane()).read() } else { Totals::ZERO };
            own = own.add(before).add(shuffle(warp::reduce(posted, Totals::add), 0));
            let first_slot = own.items - run.len;
            if run.len > 0 && first_slot < limit {
                self.mark(own.runs, run.start, first_slot, own.items.min(limit));
                run.skip(limit - first_slot);
            }
            if thread_index() == last_warp * LANES + LANES - 1 {
                self.totals.write(own);
            }
        }
        sync_block();
        self.totals.read()
    }

    /// Records that the run with this `number`, counting from 1, has the slots from `first` to `end`.
    #[inline(always)]
    unsafe fn mark(&self, number: u32, start: u32, first: u32, end: u32) {
        self.offsets.offset(number).write(start.wrapping_sub(first));
        self.rows.offset(first / LANES).cast::<u32>().fetch_add(1 << (first % LANES));
        let mut row = first / LANES + 1;
        while row <= end / LANES {
            keep_rolled();
            self.rows.offset(row).cast().offset(1).write(self.offsets.offset(number));
            row = opaque(row + 1);
        }
    }

    /// The index of the item in `slot`.
    ///
    /// # Safety
    /// The slot has been mapped.
    #[inline(always)]
    pub unsafe fn index(&self, slot: u32) -> u32 {
        self.index_in_row(self.rows.offset(slot / LANES).read(), !(!1 << (slot % LANES)), slot)
    }

    /// [`index`](Self::index), for a slot whose place in its row is this lane's.
    ///
    /// # Safety
    /// That slot has been mapped.
    #[inline(always)]
    pub unsafe fn lane_index(&self, Slot { own, rows }: Slot) -> u32 {
        self.index_in_row(
            self.rows.offset(own / LANES).offset(rows).read(),
            through_lane(),
            own + rows * LANES,
        )
    }

    #[inline(always)]
    unsafe fn index_in_row(&self, row: Row, through_slot: u32, slot: u32) -> u32 {
        row.earlier.offset((row.heads & through_slot).count_ones()).read().wrapping_add(slot)
    }
}

/// A mask of the lanes up to and including this one.
#[inline(always)]
fn through_lane() -> u32 {
    earlier_lanes() << 1 | 1
}
