//! A warp's table of totals, to which it adds a row of 32 items at a time.
//!
//! The lanes that have the same slot are *peers*. They combine their items by a tree of shuffles, as in Westphal, "Voting and
//! Shuffling to Optimize Atomic Operations" (2015), and the first of them updates the slot.

use core::mem::MaybeUninit;

use crate::simt::{
    Chunk, LANES, Shared, SharedArena, ballot, earlier_lanes, keep_rolled, lane, match_byte_in_branch,
    opaque, shuffle, sync_warp,
};

/// Slots that each hold a `T` or nothing. There are at most 2^16.
pub struct Slots<T> {
    items: Shared<MaybeUninit<T>>,
    /// A bit for each slot that holds an item.
    flags: Shared<u32>,
    len: u32,
}

impl<T: Copy> Slots<T> {
    /// The shared memory for one warp's slots.
    #[inline(always)]
    pub fn bytes(len: u32) -> u32 {
        Self::item_bytes(len) + len.div_ceil(u8::BITS).next_multiple_of(16)
    }

    #[inline(always)]
    fn item_bytes(len: u32) -> u32 {
        (len * size_of::<T>() as u32).next_multiple_of(16)
    }

    /// Takes `len` slots for each of `warps`, and gives the first warp's.
    #[inline(always)]
    pub fn new(arena: &mut SharedArena, len: u32, warps: u32) -> Self {
        let start = arena.take::<u8>(warps * Self::bytes(len));
        Self { items: start.cast(), flags: start.offset(Self::item_bytes(len)).cast(), len }
    }

    /// The slots of a later warp.
    #[inline(always)]
    pub fn of_warp(&self, warp: u32) -> Self {
        let skip = |start: Shared<u8>| start.offset(warp * Self::bytes(self.len));
        Self { items: skip(self.items.cast()).cast(), flags: skip(self.flags.cast()).cast(), len: self.len }
    }

    /// Empties the slots. The items are zeroed too, so that the load of one need not wait for its flag.
    ///
    /// # Safety
    /// Collective over the warp.
    #[inline(always)]
    pub unsafe fn clear(&self) {
        let mut chunk = lane();
        while chunk < Self::bytes(self.len) / size_of::<Chunk>() as u32 {
            keep_rolled();
            self.items.cast().offset(chunk).write(Chunk::ZEROS);
            chunk = opaque(chunk + LANES);
        }
        sync_warp();
    }

    /// Whether the slot holds an item, and that item.
    ///
    /// # Safety
    /// There is such a slot, and a barrier has followed the last change to any.
    #[inline(always)]
    pub unsafe fn read(&self, slot: u32) -> (bool, MaybeUninit<T>) {
        (
            self.flags.offset(slot / u32::BITS).read() >> (slot % u32::BITS) & 1 == 1,
            self.items.offset(slot).read(),
        )
    }

    /// # Safety
    /// There is such a slot, no other lane writes it, and a barrier has followed the last read of any.
    #[inline(always)]
    pub unsafe fn write(&self, slot: u32, item: T, was_set: bool) {
        self.items.offset(slot).write(MaybeUninit::new(item));
        if !was_set {
            self.flags.offset(slot / u32::BITS).atomic_or(1 << (slot % u32::BITS));
        }
    }

    /// Combines `item` into a slot in which [`read`](Self::read) has found what is `before` it.
    ///
    /// # Safety
    /// The conditions of [`write`](Self::write) hold, and the item is set.
    #[inline(always)]
    pub unsafe fn update(
        &self,
        slot: u32,
        (was_set, before): (bool, MaybeUninit<T>),
        item: MaybeUninit<T>,
        combine: impl Fn(T, T) -> T,
    ) {
        let item = item.assume_init();
        self.write(slot, if was_set { combine(before.assume_init(), item) } else { item }, was_set);
    }

    /// A bit for each lane that has this lane's `slot`, or zero if this lane has none.
    ///
    /// # Safety
    /// Collective over the warp.
    #[inline(always)]
    pub unsafe fn peers(&self, has_slot: bool, slot: u32) -> u32 {
        let mut peers = ballot(has_slot) & match_byte_in_branch(slot);
        if self.len > 1 << u8::BITS {
            peers &= match_byte_in_branch(slot >> u8::BITS);
        }
        if has_slot { peers } else { 0 }
    }

    /// Combines this lane's item, if it has one, into a slot that no other lane has.
    ///
    /// # Safety
    /// Collective over the warp. If the lane `has_item`, that is set and there is such a slot.
    #[inline(always)]
    pub unsafe fn add_alone(
        &self,
        slot: u32,
        has_item: bool,
        item: MaybeUninit<T>,
        combine: impl Fn(T, T) -> T,
    ) {
        let before = self.read(if has_item { slot } else { 0 });
        sync_warp();
        if has_item {
            self.update(slot, before, item, combine);
        }
        sync_warp();
    }

    /// Combines each lane's `item` into its slot, in the order of the lanes.
    ///
    /// # Safety
    /// Collective over the warp. `peers` is what [`peers`](Self::peers) gives for the slot, and unless that is zero, the item is set.
    #[inline(always)]
    pub unsafe fn add(&self, slot: u32, peers: u32, mut item: MaybeUninit<T>, combine: impl Fn(T, T) -> T) {
        let (mut rank, mut later) = ((peers & earlier_lanes()).count_ones(), peers & !1 << lane());
        let is_first = peers != 0 && rank == 0;
        let before = self.read(if is_first { slot } else { 0 });
        // In each round, the peers of even rank take in the next, and the others drop out.
        while ballot(later != 0) != 0 {
            keep_rolled();
            let (next, drops_out) = (shuffle(item, later.trailing_zeros()), rank % 2 == 1);
            if later != 0 && !drops_out {
                item.write(combine(item.assume_init(), next.assume_init()));
            }
            let dropped = ballot(drops_out);
            (later, rank) = (if drops_out { 0 } else { later & !dropped }, rank / 2);
        }
        sync_warp();
        if is_first {
            self.update(slot, before, item, combine);
        }
        sync_warp();
    }
}
