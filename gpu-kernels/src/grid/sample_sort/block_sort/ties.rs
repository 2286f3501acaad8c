//! Orders the different keys whose words have the same leading bits.
//!
//! Such words are neighbours once the words are sorted, and form a *group*. Nearly every group of spread keys is one key, or is
//! in order. One thread sorts each of the few others by insertion.

use super::bins::read_blocked;
use super::{BlockSort, SLOT_BITS, ThreadSlots};
use crate::key::{Bits, Ranking};
use crate::simt::{Registers, keep_rolled, opaque, sync_block, thread_index};
use crate::tuning::CLUSTERED_SAMPLE_DIVISOR;

/// A group is sorted here only if it reaches less than this far to each side of a pair that is out of order.
const REACH: u32 = 16;

const HAS_DESCENT: u32 = 1;
const HAS_LONG_GROUP: u32 = 2;

impl<K: Bits, V: Copy, const SIZE: u8> BlockSort<K, V, SIZE> {
    /// Whether many different keys agree in their leading 16 bits, to judge by each thread's first word. It overwrites the words
    /// in shared memory.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub(super) unsafe fn has_clusters(
        &self,
        words: &Registers<u32>,
        count: u32,
        ranking: &Ranking<K>,
    ) -> bool {
        const ENTRIES_PER_THREAD: u32 = 8;
        unroll!(row in 0..ENTRIES_PER_THREAD => {
            self.words.offset(row * Self::THREADS + thread_index()).write(0);
        });
        sync_block();
        let mut differs = false;
        if ThreadSlots::<K, V, SIZE>::new(count).has_first_row() {
            let word = words.get(0);
            let hash = (word >> 16).wrapping_mul(0x9e37_79b9) >> 16;
            // The added bit lies between the slot and the leading bits, and tells an entry from an empty one.
            let earlier = self
                .words
                .offset((hash * ENTRIES_PER_THREAD * Self::THREADS) >> 16)
                .claim(word | 1 << SLOT_BITS);
            differs = earlier != 0
                && (earlier ^ word) >> 16 == 0
                && self.rank_of(earlier, ranking) != self.rank_of(word, ranking);
        }
        self.scan.all_reduce(differs.into(), |a, b| a + b) * CLUSTERED_SAMPLE_DIVISOR
            > Self::THREADS.min(count / 4)
    }

    /// Finishes a sort whose words are in order. Returns false, and changes nothing, if a long group is out of order.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub(super) unsafe fn resolve_ties(&self, count: u32, ranking: &Ranking<K>) -> bool {
        const { assert!(!Self::KEEPS_KEYS || Self::LEN / 2 <= Self::BINS) };
        let (extents, first) = (self.counters.cast::<[u8; 2]>(), thread_index() * Self::ROWS);

        // Phase 1: find the first descent of each group, and how far the group extends from there.
        let (mut tied, mut descents, mut flags) = (self.tied_pairs(first, count), 0u32, 0);
        while tied != 0 {
            keep_rolled();
            let slot = first + tied.trailing_zeros();
            if self.descends(slot, ranking) {
                let word = self.words.offset(slot).read();
                if self.is_tied(word, slot.wrapping_sub(REACH), count)
                    || self.is_tied(word, slot + REACH, count)
                {
                    flags |= HAS_LONG_GROUP;
                    break;
                }
                if let Some(extent) = self.extent_around_first_descent(slot, count, ranking) {
                    extents.offset(slot).write(extent);
                    (descents, flags) = (descents | 1 << (slot - first), HAS_DESCENT);
                }
            }
            tied = opaque(tied & (tied - 1));
        }
        let flags = self.scan.all_reduce(flags, |a, b| a | b);
        if flags != HAS_DESCENT {
            return flags == 0;
        }

        // Phase 2: sort those groups.
        while descents != 0 {
            keep_rolled();
            let slot = first + descents.trailing_zeros();
            let [before, after] = extents.offset(slot).read();
            self.insert(slot - u32::from(before), slot + 1, slot + u32::from(after), ranking);
            descents = opaque(descents & (descents - 1));
        }
        sync_block();
        true
    }

    /// A bit for each of the thread's consecutive words, from slot `first` on, that is in the same group as the next word.
    #[inline(always)]
    unsafe fn tied_pairs(&self, first: u32, count: u32) -> u32 {
        if first >= count {
            return 0;
        }
        let (mut own, mut tied) = (read_blocked(self.words.offset(first), Self::ROWS), 0);
        own.set(Self::ROWS, self.words.offset((first + Self::ROWS).min(count - 1)).read());
        unroll!(row in 0..Self::ROWS => {
            tied |= u32::from(own.get(row) ^ own.get(row + 1) < 1 << SLOT_BITS) << row;
        });
        tied & !u32::MAX.unbounded_shl(count - 1 - first)
    }

    /// Whether `slot` is filled, and its word is in the group of `word`.
    #[inline(always)]
    unsafe fn is_tied(&self, word: u32, slot: u32, count: u32) -> bool {
        slot < count && (self.words.offset(slot).read() ^ word) >> SLOT_BITS == 0
    }

    /// Whether the key that the word in `slot` stands for is greater than the next.
    #[inline(always)]
    unsafe fn descends(&self, slot: u32, ranking: &Ranking<K>) -> bool {
        let words = self.words.offset(slot);
        self.rank_of(words.read(), ranking) > self.rank_of(words.offset(1).read(), ranking)
    }

    /// How many words the group has before and after the descent at `slot`, unless it has an earlier descent.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    unsafe fn extent_around_first_descent(
        &self,
        slot: u32,
        count: u32,
        ranking: &Ranking<K>,
    ) -> Option<[u8; 2]> {
        let (word, mut first, mut last) = (self.words.offset(slot).read(), slot, slot + 1);
        while self.is_tied(word, first.wrapping_sub(1), count) {
            keep_rolled();
            first = opaque(first - 1);
            if self.descends(first, ranking) {
                return None;
            }
        }
        while self.is_tied(word, last + 1, count) {
            keep_rolled();
            last = opaque(last + 1);
        }
        Some([(slot - first) as u8, (last - slot) as u8])
    }

    /// Inserts the words from slot `next` to slot `last` among those from `first` on, which are in order.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    unsafe fn insert(&self, first: u32, mut next: u32, last: u32, ranking: &Ranking<K>) {
        while next <= last {
            keep_rolled();
            let (word, mut place) = (self.words.offset(next).read(), next);
            let rank = self.rank_of(word, ranking);
            while place > first {
                keep_rolled();
                let earlier = self.words.offset(place - 1).read();
                if self.rank_of(earlier, ranking) <= rank {
                    break;
                }
                self.words.offset(place).write(earlier);
                place = opaque(place - 1);
            }
            self.words.offset(place).write(word);
            next = opaque(next + 1);
        }
    }
}
