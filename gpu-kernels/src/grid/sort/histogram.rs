//! The first launch of a large sort: where the keys with each digit start, for all the passes.

use super::buckets::Buckets;
use super::keys::for_each_in_grid;
use super::schedule::schedule_varying;
use super::{Keys, Radix};
use crate::block::{BlockScan, Broadcast, DIGIT_BITS, DIGITS};
use crate::grid::{Control, GridKernel};
use crate::key::Bits;
use crate::sequence::Source;
use crate::simt::{Chunk, Global, Kernel, Shared, SharedArena, block_count, fence, sync_block, thread_index};
use crate::tuning::HISTOGRAM;

const THREADS: u32 = HISTOGRAM.threads;

/// Zeroes the tiles' states for the first pass. Unless the sort goes by buckets, it fills [`Control::digit_starts`] and
/// [`Control::schedule`] too.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Histogram<K> {
    /// The keys.
    pub keys: Keys<K>,
    /// By which bits they are to be sorted.
    pub radix: Radix<K>,
    /// Where the counts are gathered and the result goes.
    pub control: Control,
    /// The states to zero.
    pub states: Global<Chunk>,
    /// Their size in chunks.
    pub state_chunks: usize,
    /// Say whether the sort goes by them.
    pub buckets: Buckets,
}

pub struct Storage {
    arrival: Broadcast<u32>,
    scan: BlockScan<u64>,
    /// A bit for each pass whose digit is the same in all the keys.
    constant: Shared<u32>,
    /// For each pass and digit, several counters, so that the lanes of a warp seldom share a bank.
    bins: Shared<u32>,
}

impl<K: Bits> Kernel for Histogram<K> {
    const THREADS: u32 = HISTOGRAM.threads;
    const RESIDENT_BLOCKS: u32 = HISTOGRAM.resident_blocks;
    type Storage = Storage;

    #[inline(always)]
    fn storage(&self, arena: &mut SharedArena) -> Storage {
        // The bins take all the shared memory that sm_75 has, so the later phases reuse them.
        let bins = arena.overlay(|arena| arena.take(Self::BINS * Self::COPIES));
        Storage {
            arrival: Broadcast::new(arena),
            scan: BlockScan::new(arena, Self::THREADS, 0),
            constant: arena.take(1),
            bins,
        }
    }

    #[inline(always)]
    unsafe fn run(&self, Storage { arrival, scan, constant, bins }: Storage) {
        for_each_in_grid(THREADS, self.state_chunks, |chunk| self.states.offset(chunk).write(Chunk::ZEROS));
        if self.buckets.are_chosen() {
            return;
        }
        self.clear(bins);
        sync_block();
        let own_bins = bins.offset(thread_index() % Self::COPIES);
        self.keys.visit_share::<THREADS>(
            #[inline(always)]
            |key| self.count_key(own_bins, key),
        );
        sync_block();
        self.add_to_counts(bins);
        sync_block();
        let arrival = arrival.share(|| {
            constant.write(0);
            fence();
            let arrival = self.control.counter().draw(block_count());
            fence();
            arrival
        });
        if arrival + 1 == block_count() {
            self.turn_counts_into_starts(&scan, constant);
            if thread_index() == 0 {
                schedule_varying(self.control.schedule(), &self.radix, constant.read());
            }
        }
    }
}

impl<K: Bits> Histogram<K> {
    const MOST_PASSES: u32 = size_of::<K>() as u32;
    const BINS: u32 = Self::MOST_PASSES * DIGITS;
    const COPIES: u32 = HISTOGRAM.copies(Self::BINS);

    #[inline(always)]
    unsafe fn clear(&self, bins: Shared<u32>) {
        unroll!(row in 0..Self::BINS * Self::COPIES / 4 / HISTOGRAM.threads => {
            bins.cast::<Chunk>().offset(row * Self::THREADS + thread_index()).write(Chunk::ZEROS);
        });
    }

    /// Counts every byte, since a test of whether its pass is wanted would cost as much.
    #[inline(always)]
    unsafe fn count_key(&self, own_bins: Shared<u32>, key: K) {
        let bits = self.radix.sorted_bits(key);
        unroll!(pass in 0..Self::MOST_PASSES => {
            let digit = bits.shifted_down(pass * DIGIT_BITS).into() as u32 % DIGITS;
            own_bins.offset(digit * Self::COPIES).offset(pass * DIGITS * Self::COPIES).increment();
        });
    }

    #[inline(always)]
    unsafe fn add_to_counts(&self, bins: Shared<u32>) {
        let mut bin = thread_index();
        while bin < self.radix.passes() * DIGITS {
            let mut count = 0;
            unroll!(step in 0..Self::COPIES => {
                // Each lane starts at a different copy, and so in a different bank.
                count += bins.offset(bin * Self::COPIES + (bin + step) % Self::COPIES).read();
            });
            if count > 0 {
                self.control.digit_counts().offset(bin as usize).increase(count.into());
            }
            bin += Self::THREADS;
        }
    }

    /// Scans several passes at once: each pass's counts add up to the length, which is taken off again.
    #[inline(always)]
    unsafe fn turn_counts_into_starts(&self, scan: &BlockScan<u64>, constant: Shared<u32>) {
        let len = self.keys.count() as u64;
        let bins = self.radix.passes() * DIGITS;
        let mut first = 0;
        while first < bins {
            let bin = first + thread_index();
            let counter = self.control.digit_counts().offset(bin as usize);
            let count = if bin < bins { counter.load() } else { 0 };
            let before = scan.exclusive_scan(count, |a, b| a + b, |_| 0);
            if bin < bins {
                let start = before - u64::from(thread_index() / DIGITS) * len;
                self.control.digit_starts(0).offset(bin as usize).write(start);
                counter.store(0);
                if count == len && len > 0 {
                    constant.fetch_add(1 << (bin / DIGITS));
                }
            }
            sync_block();
            first += Self::THREADS;
        }
    }
}

impl<K: Bits> GridKernel for Histogram<K> {
    fn blocks(&self) -> usize {
        // A block's counters have 32 bits.
        self.keys
            .batches::<THREADS>()
            .clamp(1, HISTOGRAM.most_blocks)
            .max(self.keys.span.capacity().div_ceil(1 << 31))
    }
}
