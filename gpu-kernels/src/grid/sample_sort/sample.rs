//! Finds the items of a segment that its sample takes, and those at which its tiles start.
//!
//! The sample is stratified: it takes one item at random from each of many equal strides. The seed differs from one process to
//! the next, so no input can be built to fool it.

use super::tables::{Level, Run, RunTable, Runs, Tile, quotient, quotient_up};
use crate::block::BlockScan;
use crate::key::Bits;
use crate::simt::{LANES, Registers, Shared, keep_rolled, lane, opaque, shuffle, sync_block, warp_index};
use crate::warp;

/// The positions of a sample within its segment.
#[derive(Clone, Copy)]
pub struct Sample {
    pub len: u32,
    stride: u32,
    seed: u32,
}

impl Sample {
    /// A sample of at most `wanted` of `items`, and of at least half as many if there are enough.
    #[inline(always)]
    pub fn new(items: u32, wanted: u32, seed: u32) -> Self {
        let stride = quotient_up(items, wanted).max(1);
        Self { len: quotient(items, stride).min(wanted), stride, seed }
    }

    /// The position of the item that the sample takes from stride `index`.
    #[inline(always)]
    pub fn position(&self, index: u32) -> u32 {
        const GOLDEN: u32 = 0x9e37_79b9;
        let mut hash = index.wrapping_add(self.seed);
        unroll!(_round in 0..3 => {
            hash = (hash ^ hash >> 15).wrapping_mul(GOLDEN);
        });
        index * self.stride + ((u64::from(hash) * u64::from(self.stride)) >> 32) as u32
    }
}

/// A segment that is a bucket of the level before. Each warp takes an equal share of its runs.
#[derive(Clone, Copy)]
pub struct GatheredSegment {
    table: RunTable,
    runs: Runs,
    /// The warp's first run, and the end of its runs.
    share: (u32, u32),
    /// The position in the segment of the warp's first item.
    before_warp: u32,
    /// Where the segment lies once it has been gathered.
    pub items: Run,
}

/// The number of runs that a thread has in flight while it adds them up.
const BATCH_LEN: u32 = 8;

impl GatheredSegment {
    /// Adds up the runs. The items of lower buckets come before the segment, and the runs' starts count those.
    ///
    /// # Safety
    /// Collective over a block of that many `threads`.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub unsafe fn measure(table: RunTable, runs: Runs, (scan, threads): (&BlockScan<u32>, u32)) -> Self {
        let per_warp = runs.count.div_ceil(threads) * LANES;
        let first = (warp_index() * per_warp).min(runs.count);
        let share = Runs { count: (first + per_warp).min(runs.count), ..runs };
        let (mut index, mut lower, mut len) = (first + lane(), 0, 0);
        while index < share.count {
            keep_rolled();
            let mut slots = Registers::uninit();
            unroll!(row in 0..BATCH_LEN => {
                slots.set(row, table.slots(share, (index + row * LANES).min(share.count - 1)));
            });
            unroll!(row in 0..BATCH_LEN => {
                let slots = slots.take(row);
                if index + row * LANES < share.count {
                    (lower, len) = (lower + slots.start, len + slots.end - slots.start);
                }
            });
            index = opaque(index + BATCH_LEN * LANES);
        }
        let (before, len) = scan.sums(len);
        sync_block();
        let items = Run { start: runs.origin + scan.sums(lower).1, len };
        Self { table, runs, share: (first, share.count), before_warp: shuffle(before, 0), items }
    }

    /// Describes the tiles of this `segment` of `level`, and writes the index of each item of the `sample` to `indices`.
    ///
    /// # Safety
    /// Collective over the block. A block barrier must follow before the indices are read.
    #[inline(always)]
    pub unsafe fn locate<K: Bits>(
        &self,
        level: &Level<K>,
        segment: u32,
        sample: &Sample,
        indices: Shared<u32>,
    ) {
        let (Self { table, runs, items, .. }, (mut first, end)) = (*self, self.share);
        let (tile_len, first_tile) = (level.runs.tile_len, level.tiles_of(segment, items).start);
        let (mut position, mut next) = (self.before_warp, table.slots(runs, first + lane()));
        while first < end {
            keep_rolled();
            let index = first + lane();
            let run = table.run(runs, index, &next);
            next = table.slots(runs, index + LANES);
            let run_end = position + warp::inclusive_scan(run.len, |a, b| a + b);
            let run_start = run_end - run.len;

            // A run is no longer than a tile, so at most one tile starts in it.
            let tile = quotient_up(run_start, tile_len);
            if tile * tile_len < run_end {
                level.tiles.offset((first_tile + tile) as usize).write(Tile {
                    runs: table.slice(runs, index..runs.count),
                    skipped: tile * tile_len - run_start,
                    start: items.start + tile * tile_len,
                    len: (items.len - tile * tile_len).min(tile_len),
                    segment,
                });
            }
            let mut stride = quotient(run_start, sample.stride);
            while stride < sample.len && stride * sample.stride < run_end {
                keep_rolled();
                let within = sample.position(stride).wrapping_sub(run_start);
                if within < run.len {
                    indices.offset(stride).write(run.start + within);
                }
                stride = opaque(stride + 1);
            }
            (first, position) = (opaque(first + LANES), shuffle(run_end, LANES - 1));
        }
    }
}
