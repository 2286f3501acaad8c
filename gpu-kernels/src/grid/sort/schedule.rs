//! The list of the passes, and the scheduler that hands their tiles to persistent blocks.
//!
//! Tickets number the tiles of all the passes, one pass after another. A pass is cut into *portions*, each with
//! few enough keys for the 30-bit counts of [`DigitStates`](super::DigitStates). A portion starts once all earlier
//! tickets are finished, which takes the place of a launch boundary. A block thus waits only for smaller tickets,
//! which running blocks hold, so the blocks need not all be resident.

use core::mem::offset_of;

use super::{DigitPlace, MAX_PLACES};
use crate::simt::{Global, back_off, fence};

/// Describes one pass over the items.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Pass {
    pub(super) place: DigitPlace,
    /// The index of `place`, which selects its table of offsets.
    pub place_index: u32,
    /// The flags below, plus `FIRST_BIT` times the lowest bit of the first digit place.
    pub flags: u32,
}

impl Pass {
    /// The pass sorts by no digit, and only copies the items to the other buffer.
    pub const COPIES: u32 = 1;
    /// The copy reverses the items.
    pub const REVERSES: u32 = 1 << 1;
    pub const FROM_ALTERNATE: u32 = 1 << 2;
    /// The pass reads its keys from [`DoubleBuffer::input`](super::DoubleBuffer::input), and encodes them. They stay
    /// encoded until the last pass by a digit `DECODES` them.
    pub const IS_FIRST: u32 = 1 << 3;
    pub const DECODES: u32 = 1 << 4;

    pub const FIRST_BIT: u32 = 1 << 8;

    #[inline(always)]
    pub fn has(self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    /// The bits by which the earlier passes have sorted the keys.
    #[inline(always)]
    pub fn sorted_bits(self) -> u64 {
        u64::MAX.wrapping_shl(self.flags / Self::FIRST_BIT) & !u64::MAX.wrapping_shl(self.place.shift)
    }
}

/// Gives a counter a cache line to itself, since many blocks use it at once.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct CacheLine<T>(T);

#[derive(Clone, Copy)]
#[repr(C)]
pub struct ScheduleLayout {
    /// A pass for each digit place, and one more that may copy the items to the buffer where they must end.
    passes: [Pass; MAX_PLACES as usize + 1],
    len: u32,
    tickets: CacheLine<u32>,
    finished: CacheLine<u64>,
}

/// The passes and their progress, in device memory. One thread calls each method on behalf of its block.
#[derive(Clone, Copy)]
pub struct Schedule(pub(super) Global<u8>);

impl Schedule {
    #[inline(always)]
    pub fn pass(self, index: u32) -> Global<Pass> {
        self.0.offset(offset_of!(ScheduleLayout, passes)).cast().offset(index as usize)
    }

    /// The number of passes to make.
    #[inline(always)]
    pub fn passes(self) -> Global<u32> {
        self.0.offset(offset_of!(ScheduleLayout, len)).cast()
    }

    /// The number of tickets that have been taken, over all the passes.
    #[inline(always)]
    pub fn tickets(self) -> Global<u32> {
        self.0.offset(offset_of!(ScheduleLayout, tickets)).cast()
    }

    /// The number of tickets whose tiles have been written and reported.
    #[inline(always)]
    pub fn finished(self) -> Global<u64> {
        self.0.offset(offset_of!(ScheduleLayout, finished)).cast()
    }

    /// Takes the ticket of the block's next tile.
    ///
    /// # Safety
    /// The block finishes this ticket before it waits for a later one.
    #[inline(always)]
    pub unsafe fn next_tile(self) -> u32 {
        // With a bound of `u32::MAX`, ptxas would make this a warp-aggregated addition, and wait for it at once.
        self.tickets().atomic_inc(u32::MAX - 1)
    }

    /// Reports that the block has written this many more `tiles`.
    ///
    /// # Safety
    /// A block barrier separates those writes from this call.
    #[inline(always)]
    pub unsafe fn report_finished(self, tiles: u32) {
        fence();
        self.finished().atomic_add(tiles.into());
    }

    /// Waits until the first `tickets` are finished. A block barrier must follow.
    ///
    /// # Safety
    /// Those of the tickets that this block has held are reported already, or will be by another of its warps.
    #[inline(always)]
    pub unsafe fn wait_for(self, tickets: u32) {
        while tickets > 0 && self.finished().acquire() < tickets.into() {
            back_off();
        }
    }
}
