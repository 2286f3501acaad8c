//! The small block of device memory that each stream keeps between launches.

use core::mem::offset_of;

use super::sort::Pass;
use crate::block::DIGITS;
use crate::simt::Global;

const MOST_PASSES: usize = 8;

type DigitTable = [u64; DIGITS as usize];

#[repr(C)]
struct Layout {
    tile_words: [u64; Control::TILE_WORDS],
    digit_states: [u8; Control::DIGIT_STATE_BYTES],
    digit_counts: [DigitTable; MOST_PASSES],
    digit_starts: [DigitTable; MOST_PASSES],
    digit_carries: [DigitTable; 2],
    schedule: [Pass; MOST_PASSES],
    counter: u32,
}

/// A stream's control block. It is zeroed once, and every kernel leaves it fit for the next.
///
/// That is what lets a call start with no launch to clear its state.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Control(pub Global<u8>);

impl Control {
    /// Its size.
    pub const BYTES: usize = size_of::<Layout>();

    /// How many 8-byte words of tile state it holds.
    pub const TILE_WORDS: usize = 8192;

    /// How much room it has for the states of a sort's tiles.
    pub const DIGIT_STATE_BYTES: usize = 32 << 10;

    /// Tile states, which are told from stale ones by their epoch.
    pub fn tile_words(self) -> Global<u64> {
        self.0.offset(offset_of!(Layout, tile_words)).cast()
    }

    /// The counter for tickets or arrivals.
    #[inline(always)]
    pub fn counter(self) -> Counter {
        Counter(self.0.offset(offset_of!(Layout, counter)).cast())
    }

    /// The states of a short sort's tiles. The sort clears them itself.
    pub fn digit_states(self) -> Global<u8> {
        self.0.offset(offset_of!(Layout, digit_states))
    }

    /// For each pass of a sort, how many keys have each digit. Zero between launches.
    #[inline(always)]
    pub fn digit_counts(self) -> Global<u64> {
        self.0.offset(offset_of!(Layout, digit_counts)).cast()
    }

    /// What each launch of a sort is to do.
    #[inline(always)]
    pub fn schedule(self) -> Global<Pass> {
        self.0.offset(offset_of!(Layout, schedule)).cast()
    }

    /// Where the keys with each digit start, in the output of one pass.
    #[inline(always)]
    pub fn digit_starts(self, pass: u32) -> Global<u64> {
        self.0.offset(offset_of!(Layout, digit_starts) + pass as usize * size_of::<DigitTable>()).cast()
    }

    /// Where the keys with each digit go on, after one portion of a pass.
    pub fn digit_carries(self, portion: usize) -> Global<u64> {
        self.0.offset(offset_of!(Layout, digit_carries) + portion % 2 * size_of::<DigitTable>()).cast()
    }
}

/// Numbers the blocks of a launch in the order in which they ask. Zero between launches.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Counter(pub Global<u32>);

impl Counter {
    /// A counter for arguments that are not complete yet.
    pub const UNSET: Self = Self(Global::NULL);

    /// The next number, from 0. The last caller puts the counter back to zero.
    ///
    /// # Safety
    /// Exactly `callers` threads of the launch call this, once each.
    #[inline(always)]
    pub unsafe fn draw(self, callers: u32) -> u32 {
        self.0.count_up_to(callers - 1)
    }
}
