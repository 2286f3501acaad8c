//! Finding the runs of the same key, in one pass.

use super::ends::PlacedRows;
use super::{Ends, Keyed};
use crate::block::{BlockScan, Broadcast};
use crate::grid::tiling::Tiling;
use crate::grid::{LookBack, Side, Sink, Steps};
use crate::operator::Exact;
use crate::sequence::{Destination, Pattern, Source};
use crate::simt::{LANES, block_count, lane};
use crate::tuning::STEP_THREADS;
use crate::warp;

/// A thread's share of a tile.
struct Share;

impl Pattern for Share {
    const RUN: u32 = 1;
    const ROWS: u32 = LANES;
    const STRIDE: u32 = LANES;
}

/// How many runs end in a range, and where the last does, or zero.
type Tally = [usize; 2];

#[inline(always)]
fn combine(left: Tally, right: Tally) -> Tally {
    [left[0] + right[0], left[1].max(right[1])]
}

/// Gives `sink` what `result` makes of the key and the indices of each run among the first `len` keys.
///
/// # Safety
/// As for [`Steps::launch`]. There are that many keys.
#[inline(always)]
pub unsafe fn find_runs<M: Side, S: Source<Item: Copy>, F: Fn(&S::Item, &S::Item) -> bool, D: Destination>(
    steps: &mut Steps<M>,
    keyed: &Keyed<S, F>,
    len: usize,
    sink: &Sink<D>,
    result: impl Fn(S::Item, core::ops::Range<usize>) -> D::Item,
) {
    let tiles = Tiling::fixed(Share::LEN, keyed.keys.capacity()).tiles();
    let states = steps.states::<Tally>(tiles);
    steps.launch(
        tiles,
        #[inline(always)]
        |arena| (Broadcast::new(arena), BlockScan::new(arena, STEP_THREADS, [0; 2]), LookBack::new(arena)),
        #[inline(always)]
        |(ticket, scan, look_back)| {
            let tiling = Tiling::fixed(Share::LEN, len);
            tiling.prefetch_ahead(&keyed.keys);
            let tile = ticket.share(|| states.counter.draw(block_count()));
            if tile > 0 && tiling.remaining(tile) == 0 {
                return;
            }
            let start = tiling.warp_start(tile);
            let masks = keyed.masks::<Share>(start, len);
            let end = start + ((lane() + 1) * LANES - masks.leading_zeros()) as usize;
            let own = [masks.count_ones() as usize, if masks == 0 { 0 } else { end }];
            let [groups_before, last_end] = scan.scan_warps(
                warp::inclusive_scan(own, combine),
                combine,
                #[inline(always)]
                |total| look_back.prefix(&states, &Exact::new(combine), None, tile, total).unwrap_or([0; 2]),
            );
            PlacedRows { start, len, masks, groups_before, last_end }.write_groups::<Share, S, D>(
                &keyed.keys,
                sink,
                result,
            );
        },
    );
}
