//! Binary searches for many needles, with the GPU's check of the slice's order.

use core::hint::select_unpredictable;
use core::ops::Range;
use std::vec::Vec;

use super::{Work, find_first};
use crate::access::{Destination, Source};
use crate::grid::bounds::{WARP_TILE, max_checked};
use crate::grid::{BoundsSearch, Sink};
use crate::key::Bits;
use crate::search::find_descent;
use crate::simt::Native;

/// How many searches move in step, so that their cache misses overlap.
const BATCH_LEN: usize = 8;

/// The most items whose ranks are kept on the heap.
const MAX_RANKED: usize = 1 << 16;

impl<B: Bits, T, S: Source<Item = B>, R: Fn(B) -> B, N: Fn(B) -> bool, F: Fn(B, usize) -> T>
    BoundsSearch<S, R, N, F>
{
    pub(in crate::grid) unsafe fn run_on_cpu(&self, sink: &Sink<impl Destination<Item = T>>) {
        let (len, checked) = (self.sorted.count(), max_checked(self.needles.count()));
        let descent =
            if len <= checked { self.first_descent(0..len) } else { self.sampled_descent(len, checked) };
        descent.inspect(|&index| sink.faults.note_unsorted(0, index));

        let needles = sink.fit(self.needles.count());
        // With many needles, it pays to rank each item of a short slice once.
        let ranked: Vec<_> = (0..if len <= needles.min(MAX_RANKED) { len } else { 0 })
            .map(|index| self.rank_of(index))
            .collect();
        Work::parts(needles, needles.saturating_mul(16)).in_multiples_of(BATCH_LEN).for_each(|range| {
            for first in range.clone().step_by(BATCH_LEN) {
                let ranks = core::array::from_fn(|at| {
                    (self.rank)(self.needles.read_in::<Native>((first + at).min(range.end - 1)))
                });
                let bounds = if ranked.is_empty() {
                    bounds_of(ranks, self.is_upper, len, &|index| self.rank_of(index))
                } else {
                    bounds_among(ranks, self.is_upper, &ranked)
                };
                for (index, (rank, bound)) in (first..range.end).zip(ranks.into_iter().zip(bounds)) {
                    sink.places.write_in::<Native>(index, (self.finish)(rank, bound));
                    if len > checked {
                        self.check_around(bound, sink.faults);
                    }
                }
            }
        });
    }

    #[inline(always)]
    unsafe fn rank_of(&self, index: usize) -> B {
        (self.rank)(self.sorted.read_in::<Native>(index))
    }

    /// The first item in `range` that is less than the one before it there.
    #[inline(never)]
    unsafe fn first_descent(&self, range: Range<usize>) -> Option<usize> {
        find_first(range.start + 1..range.end, |index| self.rank_of(index) < self.rank_of(index - 1))
    }

    /// Checks the start of each section, and the whole of one that starts or ends with a NaN.
    unsafe fn sampled_descent(&self, len: usize, checked: usize) -> Option<usize> {
        let section_len = WARP_TILE * len.div_ceil(checked / WARP_TILE * WARP_TILE);
        (0..len - 1).step_by(section_len).find_map(|start| {
            let end = (start + section_len).min(len - 1);
            let has_nan = [start, end].into_iter().any(|index| (self.is_nan)(self.sorted.read(index)));
            let last_checked = if has_nan { end } else { end.min(start + WARP_TILE) };
            let least = self.rank_of(last_checked);
            self.first_descent(start..last_checked + 1).or_else(|| {
                (self.rank_of(end) < least)
                    .then(|| find_descent(last_checked, end, |at| self.rank_of(at) < least))
            })
        })
    }
}

/// The bounds of some ranks among `len` items, whose ranks `rank_of` gives. It is called only with indices below `len`.
#[inline(never)]
fn bounds_of<B: Bits>(
    ranks: [B; BATCH_LEN],
    is_upper: bool,
    len: usize,
    rank_of: &impl Fn(usize) -> B,
) -> [usize; BATCH_LEN] {
    // A lower bound is the upper bound of the rank before, so each probe takes one comparison.
    let (below, mut starts, mut left) = (B::wrapping_from((!is_upper).into()), [0; BATCH_LEN], len);
    let limits = ranks.map(|rank| rank.wrapping_sub(below));
    while left > 0 {
        // Either the probe and all before it come before the needle, or the probe and all after it do not.
        let step = left.div_ceil(2);
        for (start, limit) in starts.iter_mut().zip(limits) {
            *start = select_unpredictable(rank_of(*start + step - 1) <= limit, *start + step, *start);
        }
        left -= step;
    }
    core::array::from_fn(|at| if ranks[at] < below { 0 } else { starts[at] })
}

/// [`bounds_of`] in a slice of ranks.
fn bounds_among<B: Bits>(ranks: [B; BATCH_LEN], is_upper: bool, sorted: &[B]) -> [usize; BATCH_LEN] {
    // SAFETY: the search stays below the length that it is given.
    bounds_of(ranks, is_upper, sorted.len(), &|index| unsafe { *sorted.get_unchecked(index) })
}
