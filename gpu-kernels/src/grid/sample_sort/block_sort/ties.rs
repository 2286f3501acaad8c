//! Orders the different keys whose words have the same leading bits.
//!
//! Such words are neighbours once the words are sorted, and form a *group*. Nearly every group of spread keys is one key, or is
//! in order. In each of the few others, a key counts the keys that it has to pass, as in a rank sort.

use super::{BlockSort, SLOT_BITS, SLOT_MASK};
use crate::key::{Bits, Ranking};
use crate::simt::{LANES, Shared, ballot, keep_rolled, lane, opaque, sync_block, thread_index};
use crate::tuning::CLUSTERED_SAMPLE_DIVISOR;

/// A group is sorted here only if it reaches less than this far to each side of a pair that is out of order.
const REACH: u32 = LANES / 2;

const HAS_DESCENT: u32 = 1;
const HAS_LONG_GROUP: u32 = 2;

impl<K: Bits, V: Copy, const SIZE: u8> BlockSort<K, V, SIZE> {
    /// Whether many different keys agree in their leading 16 bits, to judge by each thread's first `word`. It overwrites the words
    /// in shared memory.
    #[inline(always)]
    pub(super) unsafe fn has_clusters(&self, word: u32, count: u32, ranking: &Ranking<K>) -> bool {
        const ENTRIES_PER_THREAD: u32 = 8;
        unroll!(row in 0..ENTRIES_PER_THREAD => {
            self.words.offset(row * Self::THREADS + thread_index()).write(0);
        });
        sync_block();
        let mut differs = false;
        if super::ThreadSlots::<K, V, SIZE>::new(count).first < count {
            let hash = (word >> 16).wrapping_mul(0x9e37_79b9) >> 16;
            // The added bit lies between the slot and the leading bits, and tells an entry from an empty one.
            let earlier = self.words.offset((hash * ENTRIES_PER_THREAD * Self::THREADS) >> 16).claim(word | 1 << SLOT_BITS);
            differs = earlier != 0 && (earlier ^ word) >> 16 == 0 && self.rank_of(earlier, ranking) != self.rank_of(word, ranking);
        }
        self.scan.all_reduce(differs.into(), |a, b| a + b) * CLUSTERED_SAMPLE_DIVISOR > Self::THREADS.min(count / 4)
    }

    /// Finishes a sort whose words are in order. Returns false, and changes nothing, if a long group is out of order.
    #[inline(always)]
    pub(super) unsafe fn resolve_ties(&self, count: u32, ranking: &Ranking<K>) -> bool {
        const { assert!(!Self::KEEPS_KEYS || Self::LEN / 2 + Self::LEN / LANES <= Self::BINS) };
        let (moved, descents) = (self.counters.cast::<u16>(), self.counters.offset(Self::LEN / 2));

        // Phase 1: mark each key that is greater than the next.
        let (mut slot, mut flags) = (thread_index(), 0);
        while slot - lane() < count {
            keep_rolled();
            let word = self.words.offset(slot.min(count - 1)).read();
            let mut descends = false;
            if self.is_tied(word, slot + 1, count) {
                descends = self.rank_of(word, ranking) > self.rank_of(self.words.offset(slot + 1).read(), ranking);
                if descends {
                    flags |= HAS_DESCENT | if self.reaches(word, slot, REACH, count) { HAS_LONG_GROUP } else { 0 };
                }
            }
            let marks = ballot(descends);
            descents.offset(slot / LANES).write_if(lane() == 0, marks);
            slot = opaque(slot + Self::THREADS);
        }
        let flags = self.scan.all_reduce(flags, |a, b| a | b);
        if flags != HAS_DESCENT {
            return flags == 0;
        }

        // Phase 2: move the keys that are near a mark.
        Self::near_marks(descents, count, |slot| {
            let word = self.words.offset(slot).read();
            moved.offset(self.place_in_group(word, slot, count, ranking)).write((word & SLOT_MASK) as u16);
        });
        sync_block();
        Self::near_marks(descents, count, |slot| self.words.offset(slot).write(moved.offset(slot).read().into()));
        sync_block();
        true
    }

    /// Whether `slot` is filled, and its word is in the group of `word`.
    #[inline(always)]
    unsafe fn is_tied(&self, word: u32, slot: u32, count: u32) -> bool {
        slot < count && (self.words.offset(slot).read() ^ word) >> SLOT_BITS == 0
    }

    /// Whether the group of the `word` in `slot` has a word at this `distance` from it.
    #[inline(always)]
    unsafe fn reaches(&self, word: u32, slot: u32, distance: u32, count: u32) -> bool {
        self.is_tied(word, slot.wrapping_sub(distance), count) || self.is_tied(word, slot + distance, count)
    }

    /// Calls `visit` with this thread's slots in the rows that have a mark, and in the rows next to those.
    #[inline(always)]
    unsafe fn near_marks(marks: Shared<u32>, count: u32, visit: impl Fn(u32)) {
        let (mut slot, last_row) = (thread_index(), (count - 1) / LANES);
        while slot < count {
            keep_rolled();
            let (row, marks_of) = (slot / LANES, |row: u32| marks.offset(row).read());
            // Only the nearer half of a neighbouring row can share a group with this row.
            let nearby = marks_of(row.saturating_sub(1)) >> REACH | marks_of((row + 1).min(last_row)) << REACH;
            if marks_of(row) | nearby != 0 {
                visit(slot);
            }
            slot = opaque(slot + Self::THREADS);
        }
    }

    /// The slot that the `word` in `slot` takes when its group is sorted.
    #[inline(always)]
    unsafe fn place_in_group(&self, word: u32, slot: u32, count: u32, ranking: &Ranking<K>) -> u32 {
        // A group this long has no mark.
        if self.reaches(word, slot, 2 * REACH, count) {
            return slot;
        }
        let (rank, mut place) = (self.rank_of(word, ranking), slot);
        let rank_at = |other: u32| self.rank_of(self.words.offset(other).read(), ranking);
        let mut other = slot.wrapping_sub(1);
        while self.is_tied(word, other, count) {
            keep_rolled();
            (place, other) = (place - u32::from(rank_at(other) > rank), other.wrapping_sub(1));
        }
        other = slot + 1;
        while self.is_tied(word, other, count) {
            keep_rolled();
            (place, other) = (place + u32::from(rank_at(other) < rank), other + 1);
        }
        place
    }
}
