//! Finds whether the input is already in order, or in reverse order. A warp stops as soon as it knows that it is neither.

use crate::block::BlockScan;
use crate::grid::sort::Sortedness;
use crate::key::{Bits, Ranking};
use crate::simt::{Global, LANES, Registers, ballot, lane, shuffle, thread_index, warp_index};

/// The number of keys that a thread has in flight.
const ROWS: u32 = 8;

/// One more row holds the successor of the last key.
const LOADED_ROWS: u32 = ROWS + 1;

/// What the sort has to do.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u32)]
pub enum InputOrder {
    Sorted,
    /// Reversing the items sorts them.
    Reversed,
    Unsorted,
}

/// The words through which the launches learn the input's order.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct OrderCheck {
    /// The `Sortedness` that the first launch finds. The last launch zeroes it for the next sort.
    pub sortedness: Global<u32>,
    /// The second launch writes its conclusion here, for the launches after it.
    pub order: Global<InputOrder>,
}

impl OrderCheck {
    /// The number of keys that a block of `threads` checks at a time.
    pub(super) const fn tile_len(threads: u32) -> u32 {
        threads * ROWS
    }

    /// Checks the share of `len` keys that falls to one `block` of so many `blocks`.
    ///
    /// # Safety
    /// Collective over a block of that many `threads`.
    #[inline(always)]
    pub(super) unsafe fn check<K: Bits>(
        &self,
        (keys, len): (Global<K>, u32),
        ranking: &Ranking<K>,
        (block, blocks): (u32, u32),
        (scan, threads): (&BlockScan<u32>, u32),
    ) {
        // The warps start at the back, where a sorted input that has been appended to differs.
        let warps = threads / LANES;
        let mut left = len.saturating_sub(1).saturating_sub((block * warps + warp_index()) * LANES * ROWS);
        let mut found = Sortedness::NONE;
        while left > 0 && !found.is_unsorted() {
            let (first, mut ranks) = (left.saturating_sub(LANES * ROWS) + lane(), Registers::uninit());
            unroll!(row in 0..LOADED_ROWS => {
                ranks.set(row, keys.offset((first + row * LANES).min(left) as usize).read());
            });
            unroll!(row in 0..LOADED_ROWS => {
                ranks.set(row, ranking.rank(ranks.get(row)));
            });
            let mut own = Sortedness::NONE;
            unroll!(row in 0..ROWS => {
                let next = shuffle(if lane() == 0 { ranks.get(row + 1) } else { ranks.get(row) }, lane() + 1);
                if first + row * LANES < left {
                    own = own.or(Sortedness::of_pair(ranks.get(row), next));
                }
            });
            unroll!(flag in 0..3 => {
                found.0 |= u32::from(ballot(own.0 >> flag & 1 == 1) != 0) << flag;
            });
            left = left.saturating_sub(blocks * Self::tile_len(threads));
        }
        let found = scan.reduce(found.0, |a, b| a | b);
        if thread_index() == 0 {
            self.sortedness.atomic_or(found);
        }
    }

    /// What follows from the check. `ties_may_swap` says whether tied items are identical.
    ///
    /// # Safety
    /// The launch that checks is over, and the last launch has not begun.
    #[inline(always)]
    pub(super) unsafe fn conclude(&self, can_reverse: bool, ties_may_swap: bool) -> InputOrder {
        let sortedness = Sortedness(self.sortedness.read());
        if sortedness.is_in_order() {
            InputOrder::Sorted
        } else if can_reverse && sortedness.is_reversed(ties_may_swap) {
            InputOrder::Reversed
        } else {
            InputOrder::Unsorted
        }
    }
}
