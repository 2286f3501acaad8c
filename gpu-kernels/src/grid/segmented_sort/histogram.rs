//! Counts the digits of all the passes in one read of the long segments, as Onesweep's first kernel does for one.
//!
//! A block takes neighbouring tiles and counts them in shared memory. It adds those counts to a segment's only when it
//! leaves the segment. The greatest digit's count includes padding, which does no harm, since no digit starts after it.

use core::marker::PhantomData;

use super::SegmentedSort;
use super::digit_counts::{DigitCounts, SegmentCounts};
use super::long::LongSegments;
use super::medium::MediumShape;
use super::pass::PassShape;
use super::tile::RadixTile;
use crate::access::{Destination, Source};
use crate::block::{DIGIT_BITS, DIGITS};
use crate::grid::select::WideKey;
use crate::grid::{Side, Stages};
use crate::simt::{
    EntryPoint, Shared, block_count, block_index, keep_rolled, opaque, sync_block, thread_index,
};
use crate::tuning::SEGMENTED_HISTOGRAM_BLOCKS_PER_SM;

struct HistogramEntry<T>(PhantomData<T>);

impl<T> EntryPoint for HistogramEntry<T> {
    const TAG: u8 = 10;
    const THREADS: u32 = PassShape::<T>::THREADS;
    const MIN_BLOCKS_PER_SM: u32 = PassShape::<T>::MIN_BLOCKS_PER_SM;
}

impl<T: Copy, K: WideKey, S: Source<Item = T>, F: Fn(T) -> K + Copy, W: Fn(usize, usize, T)>
    SegmentedSort<'_, S, F, W>
{
    /// The stage that counts the digits. If the passes start in the `alternate` buffer, it copies the rows there.
    #[inline(always)]
    pub(super) unsafe fn count_digits<M: Side>(
        &self,
        stages: &mut Stages<M>,
        long: &LongSegments<'_>,
        alternate: &impl Destination<Item = T>,
    ) -> DigitCounts {
        let counts = DigitCounts::new(stages, self.offsets, MediumShape::<T>::CAPACITY, self.passes());
        stages.launch_at::<HistogramEntry<T>, _>(
            long.max_tiles.min(stages.tuning.grid(SEGMENTED_HISTOGRAM_BLOCKS_PER_SM)),
            |arena| arena.take::<u32>(K::BITS.div_ceil(DIGIT_BITS).max(1) * DIGITS),
            #[inline(always)]
            |counters| {
                // Phase 1: zero the counters.
                let tiles = long.tiles();
                let share = tiles.div_ceil(block_count().max(1));
                let (mut number, end) = (block_index() * share, tiles.min((block_index() + 1) * share));
                self.for_each_own_counter(counters, |_, counter| counter.write(0));
                sync_block();

                while number < end {
                    // Phase 2: count a tile.
                    let tile = long.tile(number);
                    let rows = RadixTile::<T, PassShape<T>>::load(self.input, tile.start, tile.count);
                    if self.starts_in_alternate() {
                        rows.for_each_row(
                            #[inline(always)]
                            |slot, row| alternate.write(tile.start + slot as usize, row),
                        );
                    }
                    self.count_tile(&rows, counters);

                    // Phase 3: hand over the counts, if that was the block's last tile of the segment.
                    number += 1;
                    if tile.is_last() | (number == end) {
                        sync_block();
                        self.flush(counters, counts.of(tile.segment));
                        sync_block();
                    }
                }
            },
        );
        counts
    }

    #[inline(always)]
    unsafe fn count_tile(&self, rows: &RadixTile<T, PassShape<T>>, counters: Shared<u32>) {
        let mut pass = 0;
        while pass < self.passes() {
            keep_rolled();
            rows.for_each_digit(
                self.digit_in(pass),
                #[inline(always)]
                |_, digit| counters.offset(pass * DIGITS).offset(digit).increment(),
            );
            pass = opaque(pass + 1);
        }
    }

    #[inline(always)]
    unsafe fn flush(&self, counters: Shared<u32>, counts: SegmentCounts) {
        self.for_each_own_counter(
            counters,
            #[inline(always)]
            |pass, counter| {
                let count = counter.read();
                if count > 0 {
                    counts.add(pass, thread_index(), count);
                    counter.write(0);
                }
            },
        );
    }

    /// Calls `visit` with each pass, and its counter of this thread's digit.
    #[inline(always)]
    unsafe fn for_each_own_counter(&self, counters: Shared<u32>, visit: impl Fn(u32, Shared<u32>)) {
        let mut pass = 0;
        while thread_index() < DIGITS && pass < self.passes() {
            keep_rolled();
            visit(pass, counters.offset(pass * DIGITS + thread_index()));
            pass = opaque(pass + 1);
        }
    }
}
