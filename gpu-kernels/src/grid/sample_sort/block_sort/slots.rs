//! Deals the slots of a partly filled tile out to the threads, so that no warp works on rows that are empty.
//!
//! The warps take turns at *groups* of four rows, each of 32 consecutive slots.

use core::marker::PhantomData;

use super::BlockSort;
use crate::key::{Bits, Encoding, Ranking};
use crate::simt::{LANES, Registers, lane, opaque, warp_index};

const GROUP_ROWS: u32 = 4;

/// The slots that one thread has among the first few of a [`BlockSort`]'s tile.
#[derive(Clone, Copy)]
pub struct ThreadSlots<K, V, const SIZE: u8> {
    /// The slot of the thread's first row.
    pub first: u32,
    /// The number of the tile's filled slots from the warp's first on.
    left: u32,
    sort: PhantomData<(K, V)>,
}

impl<K: Bits, V: Copy, const SIZE: u8> ThreadSlots<K, V, SIZE> {
    const GROUPS: u32 = BlockSort::<K, V, SIZE>::ROWS / GROUP_ROWS;

    /// The distance between two groups of a warp.
    const STRIDE: u32 = GROUP_ROWS * BlockSort::<K, V, SIZE>::THREADS;

    #[inline(always)]
    pub fn new(count: u32) -> Self {
        let warp_start = warp_index() * GROUP_ROWS * LANES;
        Self { first: opaque(warp_start + lane()), left: count.saturating_sub(warp_start), sort: PhantomData }
    }

    /// Calls `visit` with each of the thread's rows that has a filled slot, and with that slot.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(u32, u32)) {
        // Without `opaque`, LLVM would join the branches of one loop to those of the next.
        let left = opaque(self.left);
        unroll!(group in 0..Self::GROUPS => {
            if group * Self::STRIDE + GROUP_ROWS * LANES <= left {
                self.visit_group(group, |_| true, &mut visit);
            } else if group * Self::STRIDE < left {
                self.visit_group(group, |offset| offset + lane() < left, &mut visit);
            }
        });
    }

    /// Like [`for_each`](Self::for_each), but also visits the empty slots of a group that is partly filled.
    #[inline(always)]
    pub fn for_each_row(&self, mut visit: impl FnMut(u32, u32)) {
        let left = opaque(self.left);
        unroll!(group in 0..Self::GROUPS => {
            if group * Self::STRIDE < left {
                self.visit_group(group, |_| true, &mut visit);
            }
        });
    }

    #[inline(always)]
    fn visit_group(&self, group: u32, is_filled: impl Fn(u32) -> bool, visit: &mut impl FnMut(u32, u32)) {
        unroll!(row in 0..GROUP_ROWS => {
            let offset = group * Self::STRIDE + row * LANES;
            if is_filled(offset) {
                visit(group * GROUP_ROWS + row, self.first + offset);
            }
        });
    }

    /// Replaces each key by its encoding.
    ///
    /// # Safety
    /// All the rows of `keys` are set.
    #[inline(always)]
    pub unsafe fn encode(&self, keys: &mut Registers<K>, encoding: Encoding<K>) {
        if !encoding.is_identity() {
            self.for_each_row(
                #[inline(always)]
                |row, _| keys.set(row, encoding.encode(opaque(keys.get(row)))),
            );
        }
    }

    /// Replaces each key by its rank.
    ///
    /// # Safety
    /// All the rows of `keys` are set.
    #[inline(always)]
    pub unsafe fn rank(&self, keys: &mut Registers<K>, ranking: &Ranking<K>) {
        if ranking.only_encodes() {
            return self.encode(keys, ranking.encoding);
        }
        self.for_each_row(
            #[inline(always)]
            |row, _| keys.set(row, ranking.rank(opaque(keys.get(row)))),
        );
    }
}
