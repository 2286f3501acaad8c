//! The sort's part of the stream's control block, through which its launches communicate.

use core::mem::offset_of;

use super::MAX_PLACES;
use super::schedule::{Schedule, ScheduleLayout};
use crate::block::DIGITS;
use crate::simt::Global;

/// One number for each digit.
type DigitTable = [u64; DIGITS as usize];

/// The accessors of [`SortControl`] describe the fields.
#[repr(C)]
struct SortLayout {
    states: [u8; SortControl::STATE_BYTES],
    counts: [DigitTable; MAX_PLACES as usize],
    offsets: [DigitTable; MAX_PLACES as usize],
    carries: [DigitTable; 2],
    schedule: ScheduleLayout,
    sortedness: u32,
}

/// The sort's part of a [`Control`](crate::grid::Control).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SortControl(pub Global<u8>);

impl SortControl {
    pub const BYTES: usize = size_of::<SortLayout>();

    /// The size of [`states`](Self::states). A sort with more tiles than fit there keeps its states in scratch.
    pub const STATE_BYTES: usize = 32 << 10;

    #[inline(always)]
    fn field<T: Copy>(self, offset: usize) -> Global<T> {
        self.0.offset(offset).cast()
    }

    /// Memory for the [`DigitStates`](super::DigitStates) of a short sort. The histogram kernel zeroes it.
    pub fn states(self) -> Global<u8> {
        self.field(offset_of!(SortLayout, states))
    }

    /// The global histograms, one digit place after another. The counts are zero between sorts.
    #[inline(always)]
    pub(super) fn counts(self) -> Global<u64> {
        self.field(offset_of!(SortLayout, counts))
    }

    /// The exclusive sum of the histogram of `place`: where each digit's keys start in the output of its pass.
    #[inline(always)]
    pub(super) fn offsets(self, place: u32) -> Global<u64> {
        self.field::<DigitTable>(offset_of!(SortLayout, offsets)).offset(place as usize).cast()
    }

    /// Where each digit's keys continue in a `portion` after the first. The portions use two tables in turn.
    #[inline(always)]
    pub(super) fn carries(self, portion: u32) -> Global<u64> {
        self.field::<DigitTable>(offset_of!(SortLayout, carries)).offset(portion as usize % 2).cast()
    }

    #[inline(always)]
    pub fn schedule(self) -> Schedule {
        Schedule(self.field(offset_of!(SortLayout, schedule)))
    }

    /// The [`Sortedness`](super::keys::Sortedness) of all the keys. It is zero between sorts.
    #[inline(always)]
    pub fn sortedness(self) -> Global<u32> {
        self.field(offset_of!(SortLayout, sortedness))
    }
}
