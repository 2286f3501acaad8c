//! A stable merge sort between the halves of a double buffer.
//!
//! rayon's and std's sorts do not serve here: they take one column, allocate a buffer of their own, and may panic if the comparison is
//! no total order. Each merge here takes each row of two fixed ranges once, so no comparison can make it lose one.

use core::ops::Range;
use std::vec::Vec;

use super::merge::{merge_ranges, search_path};
use super::moves::copy_range;
use super::{Rows, Work};
use crate::grid::Faults;
use crate::grid::merge::MergeSort;
use crate::grid::segments::SegmentOffsets;
use crate::simt::Native;

/// The most rows that are sorted by insertion.
const MAX_INSERTED: usize = 8;

/// Sorts the rows in `range` into the same places of `to`, by insertion.
#[inline(always)]
pub(super) unsafe fn insert_rows<B: Rows>(
    from: &B,
    to: &B,
    range: Range<usize>,
    is_less: impl Fn(&B::Row, &B::Row) -> bool,
) {
    for index in range.clone() {
        let (row, mut place) = (from.read_in::<Native>(index), index);
        while place > range.start
            && let earlier = to.read_in::<Native>(place - 1)
            && is_less(&row, &earlier)
        {
            to.write_in::<Native>(place, earlier);
            place -= 1;
        }
        to.write_in::<Native>(place, row);
    }
}

impl<B: Rows, F: Fn(&B::Row, &B::Row) -> bool, const ROLLED: bool> MergeSort<B, F, ROLLED> {
    /// Sorts each segment of the current buffer, unless the offsets are invalid.
    pub(in crate::grid) unsafe fn sort_segments_on_cpu(&self, offsets: &SegmentOffsets, faults: Faults) {
        if offsets.are_valid(faults) {
            offsets.share(&|segments| segments.for_each(|(_, rows)| self.sort_on_cpu(rows)));
        }
    }

    /// Sorts these rows of the current buffer. Threads first sort a run each, and then share each pass.
    #[inline(never)]
    pub(in crate::grid) unsafe fn sort_on_cpu(&self, rows: Range<usize>) {
        let weight = rows.len().saturating_mul(16);
        let threads = Work::items(weight).threads();
        if threads == 1 {
            return self.sort_alone(rows, false);
        }
        let passes = (2 * threads).next_power_of_two().ilog2();
        let (runs, run_len) = (1 << passes, rows.len().div_ceil(1 << passes));
        let start_of = |run: usize| rows.end.min(rows.start + run * run_len);
        Work::parts(runs, weight).for_each(|runs| {
            runs.for_each(|run| self.sort_alone(start_of(run)..start_of(run + 1), passes % 2 == 1));
        });
        for pass in 0..passes {
            let [to, from] = self.buffers((passes - pass).is_multiple_of(2));
            let cut = |first: usize| {
                let [start, middle, end] = [0, 1, 2].map(|half| start_of(first + (half << pass)));
                self.cut_merge(from, start..middle, middle..end, run_len)
            };
            let pieces: Vec<_> = (0..runs).step_by(2 << pass).flat_map(cut).collect();
            Work::parts(pieces.len(), weight).for_each(|range| {
                for [lefts, rights, places] in pieces[range].iter().cloned() {
                    merge_ranges((from, lefts), (from, rights), &self.is_less, (to, places));
                }
            });
        }
    }

    /// The buffer that is named, and then the other.
    fn buffers(&self, is_alternate: bool) -> [&B; 2] {
        if is_alternate { [&self.alternate, &self.current] } else { [&self.current, &self.alternate] }
    }

    /// Cuts the merge of two neighbouring runs into pieces of `piece_len`: the rows from each run, and their places.
    unsafe fn cut_merge(
        &self,
        from: &B,
        mut lefts: Range<usize>,
        mut rights: Range<usize>,
        piece_len: usize,
    ) -> Vec<[Range<usize>; 3]> {
        let (mut pieces, mut place) = (Vec::new(), lefts.start);
        while let len @ 1.. = piece_len.min(lefts.len() + rights.len()) {
            let [left_end, right_end] =
                search_path((from, lefts.clone()), (from, rights.clone()), &self.is_less, len);
            pieces.push([lefts.start..left_end, rights.start..right_end, place..place + len]);
            (lefts.start, rights.start, place) = (left_end, right_end, place + len);
        }
        pieces
    }

    /// Sorts these rows of the current buffer, on this thread.
    unsafe fn sort_alone(&self, rows: Range<usize>, ends_in_alternate: bool) {
        let [to, other] = self.buffers(ends_in_alternate);
        if rows.len() <= MAX_INSERTED {
            // A comparison may panic, so the current buffer is written only once the rows are in order.
            insert_rows(&self.current, &self.alternate, rows.clone(), &self.is_less);
            return copy_range(other, to, if ends_in_alternate { 0..0 } else { rows });
        }
        let middle = rows.start + rows.len() / 2;
        self.sort_alone(rows.start..middle, !ends_in_alternate);
        self.sort_alone(middle..rows.end, !ends_in_alternate);
        if (self.is_less)(&other.read_in::<Native>(middle), &other.read_in::<Native>(middle - 1)) {
            merge_ranges((other, rows.start..middle), (other, middle..rows.end), &self.is_less, (to, rows));
        } else {
            copy_range(other, to, rows);
        }
    }
}
