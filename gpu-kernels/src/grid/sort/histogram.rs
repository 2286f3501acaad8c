//! The first launch of a large sort: where the keys with each digit start, for all the passes.

use super::{Keys, Radix};
use crate::block::{BlockScan, Broadcast, DIGIT_BITS, DIGITS};
use crate::grid::{Control, GridKernel};
use crate::key::Bits;
use crate::sequence::Source;
use crate::simt::{
    Chunk, Global, Kernel, Registers, Run, Shared, SharedArena, Word, block_count, block_index, fence,
    sync_block, thread_index,
};
use crate::tuning::HISTOGRAM;

const ZEROS: Chunk = Chunk([Word::new(0); 4]);

/// Chunks that a thread has in flight.
const ROWS: u32 = 4;

/// Fills [`Control::digit_starts`], and zeroes the tiles' states for the first pass.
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
}

pub struct Storage {
    arrival: Broadcast<u32>,
    scan: BlockScan<u64>,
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
        Storage { arrival: Broadcast::new(arena), scan: BlockScan::new(arena, Self::THREADS, 0), bins }
    }

    #[inline(always)]
    unsafe fn run(&self, Storage { arrival, scan, bins }: Storage) {
        self.clear(bins);
        sync_block();
        self.count_share(bins);
        sync_block();
        self.add_to_counts(bins);
        sync_block();
        let arrival = arrival.share(|| {
            fence();
            let arrival = self.control.counter().draw(block_count());
            fence();
            arrival
        });
        if arrival + 1 == block_count() {
            self.turn_counts_into_starts(&scan);
        }
    }
}

impl<K: Bits> Histogram<K> {
    const MOST_PASSES: u32 = size_of::<K>() as u32;
    const BINS: u32 = Self::MOST_PASSES * DIGITS;
    const COPIES: u32 = HISTOGRAM.copies(Self::BINS);
    const BATCH: usize = (HISTOGRAM.threads * ROWS * Run::<K>::LEN) as usize;

    #[inline(always)]
    unsafe fn clear(&self, bins: Shared<u32>) {
        unroll!(row in 0..Self::BINS * Self::COPIES / 4 / HISTOGRAM.threads => {
            bins.cast::<Chunk>().offset(row * Self::THREADS + thread_index()).write(ZEROS);
        });
        for_each_in_grid(self.state_chunks, |chunk| self.states.offset(chunk).write(ZEROS));
    }

    /// The order of the keys does not matter here, so even a misaligned slice is read in chunks.
    #[inline(always)]
    unsafe fn count_share(&self, bins: Shared<u32>) {
        let (keys, len) = (self.keys.span, self.keys.count());
        let own_bins = bins.offset(thread_index() % Self::COPIES);
        let head = (keys.start.address().wrapping_neg() as usize % 16 / size_of::<K>()).min(len);
        let batches = (len - head) / Self::BATCH;

        let mut batch = block_index() as usize;
        while batch < batches {
            let first = head + batch * Self::BATCH + (thread_index() * Run::<K>::LEN) as usize;
            let mut runs = Registers::uninit();
            unroll!(row in 0..ROWS => {
                let start = first + (row * Self::THREADS * Run::<K>::LEN) as usize;
                runs.set(row, Run::read_global(keys.start.offset(start)));
            });
            unroll!(row in 0..ROWS => {
                self.count_run(own_bins, &runs.get(row));
            });
            batch += block_count() as usize;
        }

        let body = batches * Self::BATCH;
        for_each_in_grid(
            len - body,
            #[inline(always)]
            |at| self.count_key(own_bins, keys.read(if at < head { at } else { at + body })),
        );
    }

    #[inline(always)]
    unsafe fn count_run(&self, own_bins: Shared<u32>, run: &Run<K>) {
        unroll!(index in 0..Run::<K>::LEN => {
            self.count_key(own_bins, run.get(index));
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
    unsafe fn turn_counts_into_starts(&self, scan: &BlockScan<u64>) {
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
            }
            sync_block();
            first += Self::THREADS;
        }
    }
}

impl<K: Bits> GridKernel for Histogram<K> {
    fn blocks(&self) -> usize {
        let capacity = self.keys.span.capacity();
        // A block's counters have 32 bits.
        capacity.div_ceil(Self::BATCH).clamp(1, HISTOGRAM.most_blocks).max(capacity.div_ceil(1 << 31))
    }
}

/// Shares `0..count` out among the threads of the grid.
#[inline(always)]
fn for_each_in_grid(count: usize, visit: impl Fn(usize)) {
    let mut index = block_index() as usize * HISTOGRAM.threads as usize + thread_index() as usize;
    while index < count {
        visit(index);
        index += block_count() as usize * HISTOGRAM.threads as usize;
    }
}
