//! Sorts the words by an LSD radix sort in shared memory, like CUB's `BlockRadixSort`. This works for any keys.
//!
//! Each digit starts at the lowest bit that varies and is not yet sorted, so constant fields of the keys take no pass. If the words
//! hold only the leading bits, they are filled with the next two digits of their keys before every second pass.

use core::mem::MaybeUninit;

use super::{BlockSort, SLOT_BITS, SLOT_MASK, WordFormat};
use crate::block::{DIGIT_BITS, DIGITS};
use crate::grid::sample_sort::tables::Bounds;
use crate::key::{Bits, Ranking};
use crate::simt::{LANES, Registers, keep_rolled, lane, opaque, pick, sync_block, thread_index, warp_index};

/// A set of bits by which to sort. As an iterator, it gives the lowest bit of each digit that is needed to cover them.
#[derive(Clone, Copy)]
struct Digits(u64);

impl Iterator for Digits {
    type Item = u32;

    #[inline(always)]
    fn next(&mut self) -> Option<u32> {
        let shift = (self.0 != 0).then(|| self.0.trailing_zeros())?;
        self.0 &= !(u64::from(DIGITS - 1) << shift);
        Some(shift)
    }
}

impl<K: Bits, V: Copy, const SIZE: u8> BlockSort<K, V, SIZE> {
    /// Sorts the words, and returns false. If `tries_leading` and that spares two passes, it sorts only by the two leading digits,
    /// which it leaves in the words, and returns true.
    ///
    /// A block barrier has followed the last write of the words, and one follows the last write here.
    #[inline(always)]
    pub(super) unsafe fn sort_digits<const IS_UNROLLED: bool>(
        &self,
        count: u32,
        ranking: &Ranking<K>,
        format: &WordFormat<K>,
        bounds: Bounds<K>,
        tries_leading: bool,
    ) -> bool {
        let refills = Self::KEEPS_KEYS && format.dropped_bits > 0;
        // The passes take whole rows of the block, and read this padding after the barrier in `varying_bits`.
        if count + thread_index() < count.next_multiple_of(Self::THREADS) {
            self.words.offset(count + thread_index()).write(u32::MAX);
        }
        let (origin, mut digits) = self.varying_bits(count, ranking, format, bounds);
        let is_partial = refills && tries_leading && digits.count() > 3;
        if is_partial {
            digits.0 &= !(u64::MAX >> digits.0.leading_zeros() >> (2 * DIGIT_BITS));
        }
        let mut is_second = false;
        while let Some(shift) = digits.next() {
            keep_rolled();
            let mut word_shift = shift + if format.has_slot { SLOT_BITS } else { 0 };
            if refills {
                if !is_second {
                    self.refill(count, ranking, origin, [shift, { digits }.next().unwrap_or(shift)]);
                }
                (word_shift, is_second) = (SLOT_BITS + if is_second { DIGIT_BITS } else { 0 }, !is_second);
            }
            if IS_UNROLLED {
                self.sort_by_digit(count, opaque(word_shift));
            } else {
                self.sort_by_digit_in_loops(count, opaque(word_shift));
            }
        }
        is_partial
    }

    /// A rank to measure the keys from, and the bits in which their distances from it differ.
    ///
    /// Distances from the least key have the fewest bits, but a subtraction's borrows disturb constant fields. So a round number
    /// is tried too, unless the words hold the whole distances.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    unsafe fn varying_bits(
        &self,
        count: u32,
        ranking: &Ranking<K>,
        format: &WordFormat<K>,
        bounds: Bounds<K>,
    ) -> (K, Digits) {
        let is_exact = !Self::KEEPS_KEYS || format.dropped_bits == 0;
        let width: u64 = bounds.max.wrapping_sub(bounds.min).into();
        let round = if is_exact {
            bounds.min
        } else {
            bounds.min & K::wrapping_from(!(u64::MAX >> (width | 1).leading_zeros()))
        };
        let distances = |slot: u32| {
            let word = self.words.offset(slot).read();
            if is_exact {
                return [K::wrapping_from((if format.has_slot { word >> SLOT_BITS } else { word }).into());
                    2];
            }
            let rank = self.rank_of(word, ranking);
            [rank.wrapping_sub(bounds.min), rank.wrapping_sub(round)]
        };
        let or = |a: [K; 2], b: [K; 2]| [a[0] | b[0], a[1] | b[1]];
        let (first, mut varying, mut slot) = (distances(0), [K::wrapping_from(0); 2], thread_index());
        while slot < count {
            keep_rolled();
            let own = distances(slot);
            (varying, slot) =
                (or(varying, [own[0] ^ first[0], own[1] ^ first[1]]), opaque(slot + Self::THREADS));
        }
        let [from_min, from_round] = self.bits_scan.all_reduce(varying, or);
        let (from_min, from_round) = (Digits(from_min.into()), Digits(from_round.into()));
        pick(!is_exact && from_round.count() < from_min.count(), (round, from_round), (bounds.min, from_min))
    }

    /// Replaces the leading bits of each word by the digits at two `shifts` of its key's distance from `origin`.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    unsafe fn refill(&self, count: u32, ranking: &Ranking<K>, origin: K, shifts: [u32; 2]) {
        let refilled = |word: u32, rank: K| {
            let digit = |shift: u32| rank.wrapping_sub(origin).shifted_down(shift).into() as u32 % DIGITS;
            (digit(shifts[1]) << DIGIT_BITS | digit(shifts[0])) << SLOT_BITS | word & SLOT_MASK
        };
        let mut slot = thread_index();
        while slot < count {
            keep_rolled();
            // A thread takes two words at a time. If there is no second, it takes the first twice.
            let slots = [slot, if slot + Self::THREADS < count { slot + Self::THREADS } else { slot }];
            let words = [self.words.offset(slots[0]).read(), self.words.offset(slots[1]).read()];
            let ranks = [self.rank_of(words[0], ranking), self.rank_of(words[1], ranking)];
            self.words.offset(slots[0]).write(refilled(words[0], ranks[0]));
            self.words.offset(slots[1]).write(refilled(words[1], ranks[1]));
            slot = opaque(slot + 2 * Self::THREADS);
        }
        sync_block();
    }

    /// Makes one stable pass. The warps take equal shares of the words, which are padded with the greatest.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    unsafe fn sort_by_digit(&self, count: u32, shift: u32) {
        let (rows, mut words) = (count.div_ceil(Self::THREADS), Registers::blank());
        let first = opaque(warp_index() * rows * LANES + lane());
        self.rank.clear();
        'load: {
            unroll!(pair in 0..Self::ROWS / 2 => {
                // The second row's load is needless if the rows are odd, but two loads in flight halve the waits and the branches.
                let (row, second) = (2 * pair, (2 * pair + 1).min(rows - 1));
                words.set(row, self.words.offset(first + row * LANES).read());
                words.set(row + 1, self.words.offset(first + second * LANES).read());
                self.rank.count(words.get(row).wrapping_shr(shift) % DIGITS);
                if row + 1 == rows {
                    break 'load;
                }
                self.rank.count(words.get(row + 1).wrapping_shr(shift) % DIGITS);
                if row + 2 == rows {
                    break 'load;
                }
            });
        }
        let bin = self.rank.scan(self.rank.bin_len(), u32::MAX);
        // This adds nothing to the shift. If ptxas saw the same digits, it would keep them all in registers.
        let (rows, shift) = (opaque(rows), shift + (bin.count >> 31));
        'rank: {
            unroll!(row in 0..Self::ROWS => {
                if row == rows {
                    break 'rank;
                }
                let slot = self.rank.stable_rank_in_branch(words.get(row).wrapping_shr(shift) % DIGITS);
                self.words.offset(slot).write(words.get(row));
            });
        }
        sync_block();
    }

    /// Like [`sort_by_digit`](Self::sort_by_digit), with the words in local memory. Unrolled, a second copy of the pass would be a third
    /// of the kernel, and so of the time that the driver takes to compile it.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    unsafe fn sort_by_digit_in_loops(&self, count: u32, shift: u32) {
        const MAX_ROWS: usize = 28;
        const { assert!(Self::ROWS as usize <= MAX_ROWS) };
        let (rows, mut words) = (count.div_ceil(Self::THREADS), [MaybeUninit::<u32>::uninit(); MAX_ROWS]);
        let (first, mut row) = (warp_index() * rows * LANES + lane(), 0);
        self.rank.clear();
        while row < rows {
            keep_rolled();
            let word =
                *words.get_unchecked_mut(row as usize).write(self.words.offset(first + row * LANES).read());
            self.rank.count(word.wrapping_shr(shift) % DIGITS);
            row += 1;
        }
        self.rank.scan(self.rank.bin_len(), u32::MAX);
        row = 0;
        while row < rows {
            keep_rolled();
            let word = words.get_unchecked(row as usize).assume_init();
            self.words.offset(self.rank.stable_rank_in_branch(word.wrapping_shr(shift) % DIGITS)).write(word);
            row += 1;
        }
        sync_block();
    }
}
