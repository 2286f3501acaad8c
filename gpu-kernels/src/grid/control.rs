//! The small block of device memory that each stream keeps between launches.

use core::mem::offset_of;

use super::sort::SortControl;
use crate::simt::Global;

#[repr(C)]
struct Layout {
    tile_words: [u64; Control::TILE_WORDS],
    sort: [u8; SortControl::BYTES],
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
    pub const TILE_WORDS: usize = 1 << 15;

    /// Tile states, which are told from stale ones by their epoch.
    pub fn tile_words(self) -> Global<u64> {
        self.0.offset(offset_of!(Layout, tile_words)).cast()
    }

    /// The counter for tickets or arrivals.
    #[inline(always)]
    pub fn counter(self) -> Counter {
        Counter(self.0.offset(offset_of!(Layout, counter)).cast())
    }

    /// The part that is the radix sort's.
    #[inline(always)]
    pub fn sort(self) -> SortControl {
        SortControl(self.0.offset(offset_of!(Layout, sort)))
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
        if callers == 1 { 0 } else { self.0.count_up_to(callers - 1) }
    }
}
