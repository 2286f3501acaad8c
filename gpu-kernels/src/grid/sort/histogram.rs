//! The first launch of a sort of several tiles: one read that counts the digits of every digit place.
//!
//! This is the upfront histogram of Adinets and Merrill, "Onesweep: A Faster Least Significant Digit Radix Sort for
//! GPUs" (2022). Each block counts in shared memory, and adds its counts to the global histograms. The same read
//! tests whether the keys are in order. The last block to finish scans the histograms and [chooses](super::strategy)
//! the passes, so neither needs a launch of its own.

use super::keys::Sortedness;
use super::strategy::choose_passes;
use super::{InputKeys, MAX_PLACES, Radix, SortControl, SortOptions};
use crate::access::Source;
use crate::block::{Broadcast, DIGIT_BITS, DIGITS};
use crate::grid::{Control, GridKernel};
use crate::key::Bits;
use crate::simt::{
    Chunk, Global, Kernel, LANES, Registers, Shared, SharedArena, ballot, block_count, block_index, fence,
    lane, sync_block, thread_index, warp_index,
};
use crate::tuning::DIGIT_HISTOGRAM;
use crate::warp;

const THREADS: u32 = DIGIT_HISTOGRAM.threads;

/// Fills the stream's [`SortControl`] for the launches after it, and zeroes the tile states. `TIES` says whether the keys
/// [have ties](Radix::has_ties).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DigitHistogram<K, const TIES: bool> {
    pub keys: InputKeys<K>,
    pub radix: Radix<K>,
    pub control: Control,
    /// The memory of the [`DigitStates`](super::DigitStates), which is `state_chunks` long.
    pub states: Global<Chunk>,
    pub state_chunks: usize,
    pub options: SortOptions,
    /// The number of the GPU's multiprocessors, which affects only speed.
    pub multiprocessors: u32,
}

pub struct Storage {
    /// Several copies of the counter of each place and digit, so that the lanes of a warp seldom share a bank.
    counters: Shared<u32>,
    ticket: Broadcast<u32>,
    /// Whether the keys differ in each digit place.
    varies: Shared<bool>,
}

impl<K: Bits, const TIES: bool> Kernel for DigitHistogram<K, TIES> {
    const THREADS: u32 = DIGIT_HISTOGRAM.threads;
    const MIN_BLOCKS_PER_SM: u32 = DIGIT_HISTOGRAM.min_blocks_per_sm;
    type Storage = Storage;

    /// The counters take up to all the shared memory that sm_75 has, so everything else overlays them.
    #[inline(always)]
    fn storage(&self, arena: &mut SharedArena) -> Storage {
        Storage {
            counters: arena.overlay(|arena| arena.take(Self::BINS * Self::COPIES)),
            ticket: Broadcast::new(arena),
            varies: arena.take(MAX_PLACES),
        }
    }

    #[inline(always)]
    unsafe fn run(&self, Storage { counters, ticket, varies }: Storage) {
        // Phase 1: count the digits.
        let control = self.control.sort();
        self.count(counters, block_count(), control);
        sync_block();

        // Phase 2: take a ticket. Only the last block goes on, and the fences let it see the others' results.
        let ticket = ticket.share(|| {
            fence();
            let ticket = self.control.counter().take_ticket(block_count());
            fence();
            ticket
        });
        if ticket + 1 < block_count() {
            return;
        }

        // Phase 3: scan the histograms, with a warp for each digit place.
        let len = self.keys.count();
        if warp_index() < self.radix.passes() {
            scan_histogram(control, warp_index(), len, varies);
        }
        sync_block();

        // Phase 4: choose the passes, with a lane for each digit place.
        if warp_index() == 0 {
            let varies = lane() < self.radix.passes() && varies.offset(lane()).read();
            choose_passes(&self.radix, self.options, control, varies);
        }
    }
}

impl<K: Bits, const TIES: bool> DigitHistogram<K, TIES> {
    const PLACES: u32 = size_of::<K>() as u32;
    const BINS: u32 = Self::PLACES * DIGITS;
    const COPIES: u32 = DIGIT_HISTOGRAM.copies(Self::BINS);

    #[inline(always)]
    fn radix(&self) -> Radix<K> {
        Radix { has_ties: TIES, ..self.radix }
    }

    /// Does the work of one of the `blocks`, which divide the keys and the tile states among them.
    #[inline(always)]
    unsafe fn count(&self, counters: Shared<u32>, blocks: u32, control: SortControl) {
        // Zero the tile states for the first pass, and the block's counters.
        let mut chunk = (block_index() * THREADS + thread_index()) as usize;
        while chunk < self.state_chunks {
            self.states.offset(chunk).write(Chunk::ZEROS);
            chunk += (blocks * THREADS) as usize;
        }
        unroll!(row in 0..Self::BINS * Self::COPIES / 4 / THREADS => {
            counters.cast::<Chunk>().offset(row * THREADS + thread_index()).write(Chunk::ZEROS);
        });
        sync_block();

        // Count the block's keys in shared memory.
        let own_copy = counters.offset(thread_index() % Self::COPIES);
        let order = self.keys.visit::<THREADS>(
            blocks,
            &self.radix(),
            #[inline(always)]
            |key| self.count_key(own_copy, key),
        );
        let order = warp::reduce(order, Sortedness::or);
        if lane() == 0 {
            control.sortedness().atomic_or(order.0);
        }
        sync_block();

        // Sum the copies of each counter, and add the sum to the global histogram.
        let mut bin = thread_index();
        while bin < self.radix.passes() * DIGITS {
            let mut count = 0;
            unroll!(step in 0..Self::COPIES => {
                // Each lane starts at a different copy, and so in a different bank.
                count += counters.offset(bin * Self::COPIES + (bin + step) % Self::COPIES).read();
            });
            if count > 0 {
                control.counts().offset(bin as usize).atomic_add(count.into());
            }
            bin += THREADS;
        }
    }

    /// Counts a digit for every byte of the key, since a test of whether the place is in use would cost as much.
    #[inline(always)]
    unsafe fn count_key(&self, own_copy: Shared<u32>, key: K) {
        let digits = self.radix().digits(key);
        unroll!(place in 0..Self::PLACES => {
            let digit = digits.shifted_down(place * DIGIT_BITS).into() as u32 % DIGITS;
            own_copy.offset(digit * Self::COPIES).offset(place * DIGITS * Self::COPIES).increment();
        });
    }
}

/// Writes the exclusive sum of the histogram of `place` to [`SortControl::offsets`], and to `varies` whether it has
/// several digits. Also zeroes the histogram for the next sort. One warp calls it.
#[inline(always)]
unsafe fn scan_histogram(control: SortControl, place: u32, len: usize, varies: Shared<bool>) {
    const PER_LANE: u32 = DIGITS / LANES;
    let (first, mut counts) = ((lane() * PER_LANE) as usize, Registers::uninit());
    let counters = control.counts().offset((place * DIGITS) as usize + first);
    unroll!(index in 0..PER_LANE => {
        counts.set(index, counters.offset(index as usize).load());
    });
    let (mut sum, mut has_all) = (0, false);
    unroll!(index in 0..PER_LANE => {
        let count = counts.get(index);
        (sum, has_all) = (sum + count, has_all | (count == len as u64));
    });
    let mut end = warp::inclusive_scan(sum, |a, b| a + b) - sum;
    unroll!(index in 0..PER_LANE => {
        end += counts.get(index);
        control.offsets(place).offset(first + index as usize).write(end - counts.get(index));
        counters.offset(index as usize).store(0);
    });
    let is_constant = ballot(has_all) != 0;
    if lane() == 0 {
        varies.offset(place).write(!is_constant);
    }
}

impl<K: Bits, const TIES: bool> GridKernel for DigitHistogram<K, TIES> {
    fn blocks(&self) -> usize {
        let capacity = self.keys.span.capacity();
        let tiles = capacity.div_ceil(InputKeys::<K>::tile_len(THREADS));
        // A block's counters have 32 bits, so a block takes at most 2^31 keys.
        tiles
            .clamp(1, (self.multiprocessors * Self::MIN_BLOCKS_PER_SM) as usize)
            .max(capacity.div_ceil(1 << 31))
    }
}
