//! Deals the slots of a partly filled tile out to the threads, so that no warp works on rows that are empty.
//!
//! The warps take turns at *groups* of four rows, each of 32 consecutive slots. The slots after the last whole group go to the
//! first threads as one more row, so only that row needs a test in each lane.

use core::marker::PhantomData;

use super::BlockSort;
use crate::key::{Bits, Encoding, Ranking};
use crate::simt::{LANES, Registers, lane, opaque, thread_index, warp_index};

const GROUP_ROWS: u32 = 4;
const GROUP_LEN: u32 = GROUP_ROWS * LANES;

/// A slot, as a number of rows after one that the thread has computed. The rows are a constant, which an address can hold.
#[derive(Clone, Copy)]
pub struct Slot {
    pub own: u32,
    pub rows: u32,
}

impl Slot {
    #[inline(always)]
    pub fn index(self) -> u32 {
        self.own + self.rows * LANES
    }
}

/// The slots that one thread has among the first few of a [`BlockSort`]'s tile.
#[derive(Clone, Copy)]
pub struct ThreadSlots<K, V, const SIZE: u8> {
    count: u32,
    sort: PhantomData<(K, V)>,
}

impl<K: Bits, V: Copy, const SIZE: u8> ThreadSlots<K, V, SIZE> {
    const ROWS: u32 = BlockSort::<K, V, SIZE>::ROWS;

    /// The distance between two groups of a warp.
    const STRIDE: u32 = GROUP_ROWS * BlockSort::<K, V, SIZE>::THREADS;

    #[inline(always)]
    pub fn new(count: u32) -> Self {
        Self { count, sort: PhantomData }
    }

    /// Whether the thread's first row has a slot.
    #[inline(always)]
    pub fn has_first_row(&self) -> bool {
        (warp_index() + 1) * GROUP_LEN <= self.count
    }

    /// Calls `visit` with the number of each of the thread's rows that has a slot, and with that slot.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(u32, Slot)) {
        // Without `opaque`, LLVM would join the branches of one loop to those of the next.
        let count = opaque(self.count);
        let (own, left) =
            (opaque(warp_index() * GROUP_LEN + lane()), count as i32 - (warp_index() * GROUP_LEN) as i32);
        if thread_index() < count % GROUP_LEN {
            visit(Self::ROWS, Slot { own: count - count % GROUP_LEN + thread_index(), rows: 0 });
        }
        'groups: {
            unroll!(group in 0..Self::ROWS / GROUP_ROWS => {
                if left < (group * Self::STRIDE + GROUP_LEN) as i32 {
                    break 'groups;
                }
                Self::visit_group(group, own, &mut visit);
            });
        }
    }

    #[inline(always)]
    fn visit_group(group: u32, own: u32, visit: &mut impl FnMut(u32, Slot)) {
        unroll!(row in 0..GROUP_ROWS => {
            visit(group * GROUP_ROWS + row, Slot { own, rows: group * Self::STRIDE / LANES + row });
        });
    }

    /// Replaces each key by its encoding.
    ///
    /// # Safety
    /// The rows that have slots are set.
    #[inline(always)]
    pub unsafe fn encode(&self, keys: &mut Registers<K>, encoding: Encoding<K>) {
        if !encoding.is_identity() {
            self.for_each(
                #[inline(always)]
                |row, _| keys.set(row, encoding.encode(keys.get(row))),
            );
        }
    }

    /// Replaces each key by its rank.
    ///
    /// # Safety
    /// The rows that have slots are set.
    #[inline(always)]
    pub unsafe fn rank(&self, keys: &mut Registers<K>, ranking: &Ranking<K>) {
        if ranking.only_encodes() {
            return self.encode(keys, ranking.encoding);
        }
        self.for_each(
            #[inline(always)]
            |row, _| keys.set(row, ranking.rank(keys.get(row))),
        );
    }
}
