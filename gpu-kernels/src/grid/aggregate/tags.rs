//! Words by which the lanes that have one slot take turns, the earliest first. That costs less than finding peers, if few lanes meet.
//!
//! In each round, every lane that has an item raises its slot's *tag* to a value that falls with the lane, and is above those of all
//! earlier rounds. The lane that then finds its own value has the slot to itself.

use core::mem::MaybeUninit;

use super::table::Slots;
use crate::simt::{LANES, Shared, SharedArena, ballot, keep_rolled, lane, opaque, sync_warp, warp_index};
use crate::tuning::MAX_LOSERS;

pub struct Tags {
    words: Shared<u32>,
    len: u32,
    own: u32,
}

impl Tags {
    /// The most rows that can be added before a tag would overflow.
    pub const MAX_ROWS: usize = (u32::MAX / LANES / (MAX_LOSERS + 2)) as usize;

    /// Takes `len` tags for each of `warps`, and gives the first warp's. The length is a power of two, or zero.
    #[inline(always)]
    pub fn new(arena: &mut SharedArena, len: u32, warps: u32) -> Self {
        Self { words: arena.take(len * warps), len, own: 0 }
    }

    /// This warp's tags, cleared.
    ///
    /// # Safety
    /// Collective over the warp, which has tags.
    #[inline(always)]
    pub unsafe fn of_this_warp(&self) -> Self {
        let (words, mut index) = (self.words.offset(warp_index() * self.len), lane());
        while index < self.len {
            keep_rolled();
            words.offset(index).write(0);
            index = opaque(index + LANES);
        }
        sync_warp();
        Self { words, len: self.len, own: LANES - 1 - lane() }
    }

    /// Combines items into their slots for as long as few lanes have to wait. Says whether this lane's item is still pending.
    ///
    /// # Safety
    /// Collective over the warp. If this lane's item `is_pending`, it is set and there is such a slot. There is a slot for each lane.
    #[inline(always)]
    pub unsafe fn add<T: Copy>(
        &mut self,
        slots: &Slots<T>,
        slot: u32,
        mut is_pending: bool,
        item: MaybeUninit<T>,
        combine: impl Fn(T, T) -> T,
    ) -> bool {
        // A lane with no item takes a tag of its own, so that such lanes do not queue for one.
        let slot = if is_pending { slot } else { lane() };
        let tag = self.words.offset(slot & (self.len - 1));
        loop {
            keep_rolled();
            self.own += LANES;
            tag.atomic_max(if is_pending { self.own } else { 0 });
            sync_warp();
            let (has_won, before) = (is_pending & (tag.read() == self.own), slots.read(slot));
            sync_warp();
            if has_won {
                slots.update(slot, before, item, &combine);
            }
            is_pending &= !has_won;
            let losers = ballot(is_pending).count_ones();
            sync_warp();
            if losers.wrapping_sub(1) >= MAX_LOSERS {
                return is_pending;
            }
        }
    }
}
