//! Sorts words that are spread over their range.
//!
//! A counting sort with shared-memory atomics puts each word into one of many *bins* of equal width, in no particular order. Every
//! word is then close to its final slot, so a few phases of odd-even transposition in registers finish the sort. A bin of `n` words
//! takes at most `n` phases: see Knuth, "The Art of Computer Programming", volume 3, section 5.3.4.

use core::mem::replace;

use super::{BlockSort, ThreadSlots};
use crate::grid::sample_sort::tables::quotient;
use crate::key::Bits;
use crate::simt::{
    Chunk, LANES, Registers, Shared, Vector, keep_rolled, opaque, sync_block, thread_index, warp_index,
};
use crate::tuning::{MAX_BIN_LEN, PHASES_BETWEEN_CHECKS};

/// The number of words in 16 bytes.
const VECTOR_WIDTH: u32 = 4;

/// Bins of up to this length are too common to be worth reporting one by one.
const COMMON_BIN_LEN: u32 = 4;

/// Maps a word to its bin with one multiplication. A greater word never gets a lower bin.
#[derive(Clone, Copy)]
pub struct BinMap {
    scale: u32,
}

impl BinMap {
    /// Cuts the words up to `greatest` into at most `bins` bins, which must be under 2^14. If there are enough bins, each word has its own.
    #[inline(always)]
    pub fn new(greatest: u32, bins: u32) -> Self {
        // The divisor is the leading 16 bits of the number of words, rounded up.
        let shift = (greatest | 1).leading_zeros();
        let leading = !(!greatest << shift) / (1 << 16) + 1;
        let scale = (u64::from(quotient(bins << 18, leading)) << shift >> 2).min(1 << 32);
        // An exact scale would put the greatest word at the end of the last bin, which is the start of the next.
        Self { scale: (scale - 1) as u32 }
    }

    #[inline(always)]
    fn bin(self, word: u32) -> u32 {
        // Without `opaque`, LLVM would fold the shift into the address, which takes two more instructions.
        opaque(((u64::from(word) * u64::from(self.scale) + u64::from(self.scale)) >> 32) as u32)
    }
}

impl<K: Bits, V: Copy, const SIZE: u8> BlockSort<K, V, SIZE> {
    /// The number of bins that a thread scans. There is about one bin for each key of a usual bucket.
    const THREAD_BINS: u32 = if Self::ROWS <= 12 { 8 } else { 12 };

    pub(super) const BINS: u32 = Self::THREADS * Self::THREAD_BINS;

    /// Zeroes the counters. A block barrier must follow.
    #[inline(always)]
    pub(super) unsafe fn clear_bins(&self) {
        unroll!(row in 0..Self::THREAD_BINS / VECTOR_WIDTH => {
            self.counters.cast().offset(row * Self::THREADS + thread_index()).write(Chunk::ZEROS);
        });
        if thread_index() == 0 {
            self.longest_bin.write(COMMON_BIN_LEN);
        }
    }

    /// Sets each bin's counter to the bin's first slot, and returns a bound on the length of a bin.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub(super) unsafe fn count_bins(&self, words: &Registers<u32>, count: u32, bins: BinMap) -> u32 {
        ThreadSlots::<K, V, SIZE>::new(count).for_each(
            #[inline(always)]
            |row, _| self.counters.offset(bins.bin(words.get(row))).increment(),
        );
        sync_block();

        let own = self.counters.offset(thread_index() * Self::THREAD_BINS);
        let (mut counts, mut sum, mut longest) = (read_blocked(own, Self::THREAD_BINS), 0, 0);
        unroll!(index in 0..Self::THREAD_BINS => {
            (sum, longest) = (sum + counts.get(index), longest.max(counts.get(index)));
        });
        if longest > COMMON_BIN_LEN {
            self.longest_bin.atomic_max(longest);
        }
        let (mut next, _) = self.scan.sums(sum);
        unroll!(index in 0..Self::THREAD_BINS => {
            let after = next + counts.get(index);
            counts.set(index, replace(&mut next, after));
        });
        write_blocked(own, &counts, Self::THREAD_BINS);
        sync_block();
        self.longest_bin.read()
    }

    /// Scatters the words to their bins, and sorts those. Returns false if it has given up, and left the words in some order.
    /// A block barrier must follow.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub(super) unsafe fn sort_bins(
        &self,
        words: &Registers<u32>,
        count: u32,
        bins: BinMap,
        longest: u32,
    ) -> bool {
        // `longest` is far below 2^31, so this adds nothing. If ptxas saw the same map, it would keep every bin in a register.
        let bins = BinMap { scale: bins.scale + (longest >> 31) };
        ThreadSlots::<K, V, SIZE>::new(count).for_each(
            #[inline(always)]
            |row, _| {
                let slot = self.counters.offset(bins.bin(words.get(row))).fetch_add(1);
                self.words.offset(slot).write(words.get(row));
            },
        );
        self.pad_words(count);
        sync_block();

        // A thread takes consecutive words. An odd number of vectors keeps the threads in different banks.
        let (first, mut own) = (thread_index() * Self::ROWS, Registers::blank());
        if first < count {
            own = read_blocked(self.words.offset(first), Self::ROWS);
        }
        let is_sorted = self.transpose(&mut own, count, longest);
        if first < count {
            write_blocked(self.words.offset(first), &own, Self::ROWS);
        }
        is_sorted
    }

    /// Makes phases of odd-even transposition until the words are in order, or for a short while if a bin is too long.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    unsafe fn transpose(&self, own: &mut Registers<u32>, count: u32, longest: u32) -> bool {
        let (first, has_words) = (thread_index() * Self::ROWS, warp_index() * LANES * Self::ROWS < count);
        let mut phases = 0;
        loop {
            keep_rolled();
            // Neighbours swap their outer words through two buffers in turn, so that one barrier is enough.
            let edges = self.counters.offset(phases % 4 * Self::THREADS + thread_index());
            let (firsts, lasts) = (edges, edges.offset(Self::THREADS));
            if has_words {
                Self::order_pairs(own, 0);
                firsts.write(own.get(0));
                lasts.write(own.get(Self::ROWS - 1));
                Self::order_pairs(own, 1);
            }
            sync_block();
            if thread_index() > 0 && first < count {
                own.set(0, own.get(0).max(lasts.offset(u32::MAX).read()));
            }
            if first + Self::ROWS < count {
                own.set(Self::ROWS - 1, own.get(Self::ROWS - 1).min(firsts.offset(1).read()));
            }

            phases = opaque(phases + 2);
            if phases >= longest {
                return true;
            }
            if phases.is_multiple_of(PHASES_BETWEEN_CHECKS) && phases + 2 < longest {
                // The odd phase has just ordered the odd pairs, so only the even pairs need a check.
                let mut descends = false;
                unroll!(pair in 0..Self::ROWS / 2 => {
                    descends |= own.get(2 * pair) > own.get(2 * pair + 1);
                });
                let is_sorted = self.scan.all_reduce(u32::from(descends && first < count), |a, b| a | b) == 0;
                if is_sorted || longest > MAX_BIN_LEN {
                    return is_sorted;
                }
            }
        }
    }

    /// Orders each pair of the thread's words that starts at an index of this `parity`.
    #[inline(always)]
    unsafe fn order_pairs(own: &mut Registers<u32>, parity: u32) {
        unroll!(pair in 0..Self::ROWS / 2 => {
            let index = 2 * pair + parity;
            if index + 1 < Self::ROWS {
                let (left, right) = (own.get(index), own.get(index + 1));
                own.set(index, left.min(right));
                own.set(index + 1, left.max(right));
            }
        });
    }
}

/// Reads a constant `count` of consecutive words, in vectors.
#[inline(always)]
pub(super) unsafe fn read_blocked(first: Shared<u32>, count: u32) -> Registers<u32> {
    let (mut words, mut vector) = (Registers::uninit(), Vector::uninit());
    unroll!(index in 0..32 => {
        if index < count {
            if index.is_multiple_of(VECTOR_WIDTH) {
                vector = Vector::read_shared(first.offset(index));
            }
            words.set(index, vector.get(index % VECTOR_WIDTH));
        }
    });
    words
}

/// Writes a constant `count` of consecutive words, in vectors.
#[inline(always)]
unsafe fn write_blocked(first: Shared<u32>, words: &Registers<u32>, count: u32) {
    let mut vector = Vector::uninit();
    unroll!(index in 0..32 => {
        if index < count {
            vector.set(index % VECTOR_WIDTH, words.get(index));
            if index % VECTOR_WIDTH == VECTOR_WIDTH - 1 {
                vector.write_shared(first.offset(index + 1 - VECTOR_WIDTH));
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_greatest_word_has_one_of_the_last_bins() {
        let large =
            (17..=32).flat_map(|bits| (1 << 15..1 << 16).map(move |leading: u32| !(!leading << (bits - 16))));
        for greatest in (0..1 << 16).chain(large) {
            for bins in [2048, 3456, 4608, 8192] {
                let last = BinMap::new(greatest, bins).bin(greatest);
                assert!(
                    (greatest.min(bins - 2)..bins).contains(&last),
                    "{greatest} has bin {last} of {bins}"
                );
            }
        }
    }
}
