//! Adding a whole batch to a warp's table at once, for operators that commute.
//!
//! Row by row, each update waits for the one before it, and a multiprocessor holds too few tables to hide that. Here every item
//! raises its slot's *tag* to a value that no other item has, and that is above those of earlier batches. The items that then find
//! their own value have distinct slots, so their updates overlap. The few others are added afterwards, with their peers.

use core::mem::MaybeUninit;

use super::table::Slots;
use crate::access::Arrangement;
use crate::simt::{
    LANES, Registers, Shared, SharedArena, ballot, keep_rolled, lane, opaque, sync_warp, warp_index,
};
use crate::tuning::TABLE_TAGS;

/// Stands for the slot of a row that has no item.
pub const NO_SLOT: u32 = u32::MAX;

pub struct Tags {
    words: Shared<u32>,
    /// The last value that the first lane has used. It is alike in all lanes, so that ptxas sees no divergence.
    last: u32,
}

impl Tags {
    pub const BYTES: u32 = TABLE_TAGS * size_of::<u32>() as u32;

    /// Takes the tags of so many `warps`.
    #[inline(always)]
    pub fn new(arena: &mut SharedArena, warps: u32) -> Self {
        Self { words: arena.take(TABLE_TAGS * warps), last: u32::MAX }
    }

    /// This warp's tags, which are cleared when they are first used.
    #[inline(always)]
    pub fn of_this_warp(&self) -> Self {
        Self { words: self.words.offset(warp_index() * TABLE_TAGS), ..*self }
    }

    /// Combines each of this lane's `rows` into its slot.
    ///
    /// # Safety
    /// Collective over the warp. Unless a row has [`NO_SLOT`], its item is set and there is such a slot.
    #[inline(always)]
    pub unsafe fn add<P: Arrangement, T: Copy>(
        &mut self,
        slots: &Slots<T>,
        rows: &Registers<(u32, MaybeUninit<T>)>,
        combine: impl Fn(T, T) -> T,
    ) {
        if self.last >= u32::MAX - (P::LEN + 1) * LANES {
            let mut index = lane();
            while index < TABLE_TAGS {
                keep_rolled();
                self.words.offset(index).write(0);
                index = opaque(index + LANES);
            }
            self.last = 0;
            sync_warp();
        }
        let (first, mut pending) = (
            self.last + LANES + lane(),
            P::mask(
                #[inline(always)]
                |row| rows.get(row).0 != NO_SLOT,
            ),
        );
        self.last += P::LEN * LANES;
        let tag = |row| self.words.offset(rows.get(row).0 % TABLE_TAGS);
        P::for_each(
            #[inline(always)]
            |row| tag(row).atomic_max(if rows.get(row).0 == NO_SLOT { 0 } else { first + row * LANES }),
        );
        sync_warp();
        let found = P::collect(
            #[inline(always)]
            |row| {
                let slot = rows.get(row).0;
                (tag(row).read() == first + row * LANES, slots.read(if slot == NO_SLOT { 0 } else { slot }))
            },
        );
        sync_warp();
        P::for_each(
            #[inline(always)]
            |row| {
                if let ((true, (was_set, before)), (slot, item)) = (found.get(row), rows.get(row)) {
                    slots.update(slot, (was_set, before), item, &combine);
                    pending &= !(1 << row);
                }
            },
        );
        sync_warp();
        while ballot(pending != 0) != 0 {
            keep_rolled();
            let (mut slot, mut item) = rows.get(0);
            P::for_each(
                #[inline(always)]
                |row| {
                    if pending >> row & 1 == 1 {
                        (slot, item) = rows.get(row);
                    }
                },
            );
            slots.add(slot, slots.peers(pending != 0, slot), item, &combine);
            pending &= (u32::MAX >> 1).unbounded_shr(pending.leading_zeros());
        }
    }
}
