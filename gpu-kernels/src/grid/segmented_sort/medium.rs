//! Medium segments: a block sorts one at a time in shared memory, by an LSD radix sort like CUB's `BlockRadixSort`.
//!
//! After the first pass, it skips each digit in which all the segment's keys agree.

use core::marker::PhantomData;

use super::SegmentedSort;
use super::classify::Classes;
use super::tile::{RadixTile, RankedRows, TileShape};
use crate::access::{Arrangement, Source};
use crate::block::{DIGIT_BITS, DIGITS};
use crate::grid::merge::Segment;
use crate::grid::select::WideKey;
use crate::grid::{Side, Stages};
use crate::simt::{
    EntryPoint, LANES, Shared, ballot, block_count, block_index, keep_rolled, lane, opaque, shuffle,
    sync_block, warp_index,
};
use crate::tuning::{
    MIN_NARROW_SORT_CHUNKS, NARROW_SORT_THREADS, SEGMENT_SORT_BLOCKS_PER_SM, SEGMENT_SORT_THREADS,
    radix_rows_per_thread,
};
use crate::warp;

pub struct MediumShape<T, const THREADS: u32 = SEGMENT_SORT_THREADS>(PhantomData<T>);

impl<T, const THREADS: u32> MediumShape<T, THREADS> {
    /// The length of the longest segment that the block holds.
    pub const CAPACITY: usize = (THREADS * Self::ROWS) as usize;
}

impl<T, const THREADS: u32> EntryPoint for MediumShape<T, THREADS> {
    const TAG: u8 = 9;
    const THREADS: u32 = THREADS;
    const MIN_BLOCKS_PER_SM: u32 = SEGMENT_SORT_THREADS / THREADS * if size_of::<T>() <= 8 { 3 } else { 2 };
}

impl<T, const THREADS: u32> Arrangement for MediumShape<T, THREADS> {
    const VECTOR_WIDTH: u32 = 1;
    const ROWS: u32 = radix_rows_per_thread(size_of::<T>(), SEGMENT_SORT_THREADS, Self::STEP);
    const STRIDE: u32 = LANES;
}

impl<T, const THREADS: u32> TileShape for MediumShape<T, THREADS> {
    const STEP: u32 = 2;
}

impl<T: Copy, K: WideKey, S: Source<Item = T>, F: Fn(T) -> K + Copy, W: Fn(usize, usize, T)>
    SegmentedSort<'_, S, F, W>
{
    /// The stage that sorts the medium segments.
    #[inline(always)]
    pub(super) unsafe fn sort_medium<M: Side>(&self, stages: &mut Stages<M>, classes: &Classes<'_>) {
        let is_narrow =
            (1..=MediumShape::<T, NARROW_SORT_THREADS>::CAPACITY).contains(&self.offsets.chunk_len);
        if is_narrow & (self.offsets.max_segments >= MIN_NARROW_SORT_CHUNKS) {
            self.sort_in_blocks::<NARROW_SORT_THREADS, M>(stages, classes);
        } else {
            self.sort_in_blocks::<SEGMENT_SORT_THREADS, M>(stages, classes);
        }
    }

    #[inline(always)]
    unsafe fn sort_in_blocks<const THREADS: u32, M: Side>(
        &self,
        stages: &mut Stages<M>,
        classes: &Classes<'_>,
    ) {
        stages.launch_at::<MediumShape<T, THREADS>, _>(
            classes.max_medium().min(stages.tuning.grid(SEGMENT_SORT_BLOCKS_PER_SM)),
            #[inline(always)]
            |arena| (RankedRows::new(arena), arena.take(THREADS / LANES)),
            #[inline(always)]
            |(ranked, differences)| {
                let mut index = block_index() as usize;
                while let Some(segment) = classes.medium_rows(index) {
                    self.sort_in_block::<THREADS>(&ranked, differences, segment);
                    index += block_count() as usize;
                }
            },
        );
    }

    /// The block reads all the rows before it writes any, so it can sort in place. `differences` has a pair for each warp.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    unsafe fn sort_in_block<const THREADS: u32>(
        &self,
        ranked: &RankedRows<T, MediumShape<T, THREADS>>,
        differences: Shared<[u64; 2]>,
        Segment { start, end }: Segment,
    ) {
        // Phase 1: load, and post the warp's first key and the bits in which its others differ from that.
        let count = (end - start) as u32;
        let (mut tile, word) = (RadixTile::load(self.input, start, count), |row| (self.rank)(row).word(0));
        let first = shuffle(word(tile.first()), 0);
        let own = tile.fold(0, |bits, row| bits | (word(row) ^ first));
        let in_warp = if const { K::BITS <= u32::BITS } {
            warp::reduce(own as u32, |a, b| a | b).into()
        } else {
            warp::reduce(own, |a, b| a | b)
        };
        if lane() == 0 {
            differences.offset(warp_index()).write([first, in_warp]);
        }

        // Phase 2: for each digit, rank into shared memory and read the tile back.
        let mut pass = 0;
        loop {
            keep_rolled();
            tile.rank_into(
                ranked,
                self.digit_in(pass),
                #[inline(always)]
                |rank| {
                    if const { THREADS < DIGITS } {
                        rank.scan_in_fours();
                    } else {
                        rank.scan(rank.bin_len(), u32::MAX);
                    }
                    ((), false)
                },
            );
            let ([other_first, in_other], [first, _]) =
                (differences.offset(lane() % (THREADS / LANES)).read(), differences.read());
            sync_block();
            let differing = (in_other | (other_first ^ first)).wrapping_shr(self.bits.start);
            pass = opaque(pass + 1);
            while pass < self.passes() && ballot(differing.wrapping_shr(pass * DIGIT_BITS) as u8 != 0) == 0 {
                keep_rolled();
                pass = opaque(pass + 1);
            }
            if pass >= self.passes() {
                break;
            }
            tile.reload(ranked);
        }

        // Phase 3: store.
        ranked.store(
            count,
            |slot, _| start + slot as usize,
            #[inline(always)]
            |place, row| (self.write)(place, start, row),
        );
    }
}
