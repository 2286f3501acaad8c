//! Finding the runs of the same key, in one pass.

use core::ops::Range;

use super::Ends;
use super::listing::{EndList, PlacedEnds};
use crate::block::{BlockScan, Broadcast};
use crate::grid::tiling::Tiling;
use crate::grid::{LookBack, Side, Sink, Steps};
use crate::operator::Exact;
use crate::sequence::{Destination, Pattern};
use crate::simt::{block_count, lane};
use crate::tuning::{RUN_ITEMS, STEP_THREADS};

/// A thread's share of a tile.
struct Share;

impl Pattern for Share {
    const RUN: u32 = 1;
    const ROWS: u32 = RUN_ITEMS;
    const STRIDE: u32 = 1;
}

/// How many runs end in a range, and where the last does, or zero.
type Tally = [usize; 2];

#[inline(always)]
fn combine(left: Tally, right: Tally) -> Tally {
    [left[0] + right[0], left[1].max(right[1])]
}

/// Gives `sink` what `result` makes of the indices of each group of `len` items, which are at most `capacity`.
///
/// # Safety
/// As for [`Steps::launch`]. `ends` is for that many items, and has the last of them.
#[inline(always)]
pub unsafe fn find_runs<M: Side, D: Destination>(
    steps: &mut Steps<M>,
    ends: &impl Ends,
    (capacity, len): (usize, usize),
    sink: &Sink<D>,
    result: impl Fn(Range<usize>) -> D::Item,
) {
    let tiles = Tiling::fixed(Share::LEN, capacity).tiles();
    let states = steps.states::<Tally>(tiles);
    steps.launch(
        tiles,
        #[inline(always)]
        |arena| {
            let scan = BlockScan::new(arena, STEP_THREADS, [0; 2]);
            (Broadcast::new(arena), scan, LookBack::new(arena), EndList::<Share>::new(arena))
        },
        #[inline(always)]
        |(ticket, scan, look_back, list)| {
            let tiling = Tiling::fixed(Share::LEN, len);
            let tile = ticket.share_after(
                || states.counter.draw(block_count()),
                #[inline(always)]
                || {
                    if let Some((start, count)) = tiling.tile_ahead() {
                        ends.prefetch(start, count, STEP_THREADS);
                    }
                },
            );
            if tile > 0 && tiling.remaining(tile) == 0 {
                return;
            }
            let start = tiling.warp_start(tile);
            let first = start + (lane() * Share::LEN) as usize;
            let ends = ends.among::<Share>(first, len);
            let end = if ends == 0 { 0 } else { first + (u32::BITS - ends.leading_zeros()) as usize };
            let [groups_before, last_end] = scan.exclusive_scan(
                [ends.count_ones() as usize, end],
                combine,
                #[inline(always)]
                |total| look_back.prefix(&states, &Exact::new(combine), None, tile, total).unwrap_or([0; 2]),
            );
            list.write_groups(PlacedEnds { start, len, ends, groups_before, last_end }, sink, result);
        },
    );
}
