//! Finding the runs of the same key, in one pass.

use core::ops::Range;

use super::listing::{EndList, Listed};
use super::stretch::KeyStage;
use super::{KeyEnds, Stretch};
use crate::block::{BlockScan, Broadcast, finish_loads};
use crate::grid::tiling::Tiling;
use crate::grid::{LookBack, Side, Sink, Steps};
use crate::operator::Exact;
use crate::sequence::Destination;
use crate::simt::{Run, shuffle};
use crate::tuning::{self, STEP_THREADS};

/// A thread takes keys of any width as it would these.
type Step = Run<u32>;

/// How many runs end in a range, and where the last does, or zero.
type Tally = [usize; 2];

#[inline(always)]
fn combine(left: Tally, right: Tally) -> Tally {
    [left[0] + right[0], left[1].max(right[1])]
}

/// Gives `sink` what `result` makes of the last key and the indices of each group of `len` items, which are at most `capacity`.
///
/// # Safety
/// As for [`Steps::launch`]. `keys` is for that many items.
#[inline(always)]
pub unsafe fn find_runs<M: Side, K: KeyEnds, D: Destination>(
    steps: &mut Steps<M>,
    keys: &K,
    (capacity, len): (usize, usize),
    sink: &Sink<D>,
    result: impl Fn(K::Key, Range<usize>) -> D::Item,
) {
    let shape =
        tuning::groups(keys.staged_bytes(), Step::LEN, tuning::step_resident_blocks(size_of::<K::Key>()));
    let (largest, tiles) = (Tiling::new(shape, capacity), Tiling::most_tiles(shape, capacity));
    let states = steps.states::<Tally>(tiles);
    steps.launch(
        tiles,
        #[inline(always)]
        |arena| {
            let (ticket, scan) = (Broadcast::new(arena), BlockScan::new(arena, STEP_THREADS, [0; 2]));
            let (look_back, list) = (LookBack::new(arena), EndList::new(arena));
            (ticket, scan, look_back, list, KeyStage::new(arena, &largest, keys.staged_bytes()))
        },
        #[inline(always)]
        |(ticket, scan, look_back, list, key_stage)| {
            let tiling = Tiling::new(shape, len);
            let tile = tiling.draw(
                ticket,
                &states,
                #[inline(always)]
                |start, count| keys.prefetch(start, count, STEP_THREADS),
            );
            if tile > 0 && tiling.remaining(tile) == 0 {
                return;
            }
            let stretch = Stretch::of(&tiling, tile, &key_stage);
            keys.start_load(&stretch);
            finish_loads();

            let ends = keys.of_thread::<Step>(&stretch);
            let past_last = stretch.own_start() + u32::BITS - ends.leading_zeros();
            let [groups_before, last_end] = scan.exclusive_scan(
                [ends.count_ones() as usize, if ends == 0 { 0 } else { stretch.start + past_last as usize }],
                combine,
                #[inline(always)]
                |total| look_back.prefix(&states, &Exact::new(combine), None, tile, total).unwrap_or([0; 2]),
            );

            let (first_start, after) = (shuffle(last_end, 0), |at: u32| stretch.start + at as usize + 1);
            let first_group = shuffle(groups_before, 0);
            list.begin(&stretch, ends, (groups_before - first_group) as u32).write_groups(
                &stretch,
                first_group,
                sink,
                #[inline(always)]
                |end: Listed| {
                    let start = end.previous().map_or(first_start, after);
                    let at = end.at();
                    result(keys.key(&stretch, at), start..after(at))
                },
            );
        },
    );
}
