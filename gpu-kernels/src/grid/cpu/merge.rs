//! Merges and set operations. The inputs' order is checked first, and then each thread follows a stretch of the merge path.

use core::hint::select_unpredictable;
use core::mem::MaybeUninit;
use core::ops::Range;
use std::boxed::Box;

use super::compact::tile_len;
use super::moves::write_items;
use super::{Work, find_first};
use crate::access::{Destination, Source};
use crate::grid::merge::{Merge, SetOp, balanced_path, search_range};
use crate::grid::{Faults, Sink};
use crate::search::partition_point;
use crate::simt::Native;

/// An index in the left input, and one in the right.
type Position = [usize; 2];

/// Where the merge path of two ranges is after `diagonal` items.
#[inline(always)]
pub(super) unsafe fn search_path<T>(
    (left, lefts): (&impl Source<Item = T>, Range<usize>),
    (right, rights): (&impl Source<Item = T>, Range<usize>),
    is_less: &impl Fn(&T, &T) -> bool,
    diagonal: usize,
) -> Position {
    let from_left = partition_point(search_range(diagonal, lefts.len(), rights.len()), |at| {
        !is_less(
            &right.read_in::<Native>(rights.start + diagonal - at - 1),
            &left.read_in::<Native>(lefts.start + at),
        )
    });
    [lefts.start + from_left, rights.start + diagonal - from_left]
}

/// Writes the first `places.len()` items of the merge of two ranges, which have at least so many. Returns where it stopped.
#[inline(never)]
pub(super) unsafe fn merge_ranges<T: Copy>(
    (left, mut lefts): (&impl Source<Item = T>, Range<usize>),
    (right, mut rights): (&impl Source<Item = T>, Range<usize>),
    is_less: &impl Fn(&T, &T) -> bool,
    (to, mut places): (&impl Destination<Item = T>, Range<usize>),
) -> Position {
    while let steps @ 1.. = lefts.len().min(rights.len()).min(places.len()) {
        for place in places.start..places.start + steps {
            let (first, second) =
                (left.read_in::<Native>(lefts.start), right.read_in::<Native>(rights.start));
            let takes_right = is_less(&second, &first);
            to.write_in::<Native>(place, select_unpredictable(takes_right, second, first));
            (lefts.start, rights.start) =
                (lefts.start + usize::from(!takes_right), rights.start + usize::from(takes_right));
        }
        places.start += steps;
    }
    let (from_left, from_right) = if lefts.is_empty() { (0, places.len()) } else { (places.len(), 0) };
    (0..from_left)
        .for_each(|at| to.write_in::<Native>(places.start + at, left.read_in::<Native>(lefts.start + at)));
    (0..from_right)
        .for_each(|at| to.write_in::<Native>(places.start + at, right.read_in::<Native>(rights.start + at)));
    [lefts.start + from_left, rights.start + from_right]
}

impl<T: Copy, L: Source<Item = T>, R: Source<Item = T>, F: Fn(&T, &T) -> bool> Merge<'_, L, R, F> {
    unsafe fn check_order(&self, input: usize, source: &impl Source<Item = T>, faults: Faults) {
        let descends =
            |index| (self.is_less)(&source.read_in::<Native>(index), &source.read_in::<Native>(index - 1));
        find_first(1..source.count(), descends).inspect(|&index| faults.note_unsorted(input, index));
    }

    /// Reports a comparison that has contradicted itself, if a stretch does not start where the one before it has ended.
    unsafe fn check_joint(&self, [left, right]: Position, earlier_end: Position, faults: Faults) {
        if [left, right] != earlier_end {
            if left < self.left.count() {
                faults.note_unsorted(0, left)
            } else {
                faults.note_unsorted(1, right)
            }
        }
    }

    #[inline(never)]
    unsafe fn position_on(&self, diagonal: usize) -> Position {
        search_path(
            (self.left, 0..self.left.count()),
            (self.right, 0..self.right.count()),
            &self.is_less,
            diagonal,
        )
    }

    pub(in crate::grid) unsafe fn merge_on_cpu(&self, sink: &Sink<impl Destination<Item = T>>) {
        self.check_order(0, self.left, sink.faults);
        self.check_order(1, self.right, sink.faults);
        let stretches = Work::items(sink.fit(self.left.count() + self.right.count())).collect(|places| {
            let start @ [left, right] = self.position_on(places.start);
            let (left, right) =
                ((self.left, left..self.left.count()), (self.right, right..self.right.count()));
            [start, merge_ranges(left, right, &self.is_less, (&sink.places, places))]
        });
        stretches.windows(2).for_each(|pair| self.check_joint(pair[1][0], pair[0][1], sink.faults));
    }

    pub(in crate::grid) unsafe fn set_op_on_cpu(&self, op: SetOp, sink: &Sink<impl Destination<Item = T>>) {
        self.check_order(0, self.left, sink.faults);
        self.check_order(1, self.right, sink.faults);
        let (work, available) =
            (Work::items(self.left.count() + self.right.count()), sink.places.available());
        let (total, _) = work.at_most(tile_len::<T>()).in_order((0, [0; 2]), |diagonals, turn| {
            let inputs = (|at| self.left.read_in::<Native>(at), |at| self.right.read_in::<Native>(at));
            let [start, ..] =
                balanced_path(self.position_on(diagonals.start), self.right.count(), inputs, &self.is_less);
            let mut kept = Box::new_uninit_slice(diagonals.len());
            let (count, end) =
                Self::walk((self.left, self.right), &self.is_less, op, start, diagonals.end, &mut kept);
            let (first, earlier_end) =
                turn.take(|before| core::mem::replace(before, (before.0 + count, end)));
            self.check_joint(start, earlier_end, sink.faults);
            write_items(&kept[..count], &sink.places, first..available);
        });
        sink.report(total);
    }

    /// Follows the balanced path from a position to the diagonal `end`. Returns how many items it has `kept`, and where it stopped.
    #[inline(never)]
    unsafe fn walk(
        (lefts, rights): (&L, &R),
        is_less: &F,
        op: SetOp,
        [mut left, mut right]: Position,
        end: usize,
        kept: &mut [MaybeUninit<T>],
    ) -> (usize, Position) {
        let (mut count, left_len, right_len) = (0, lefts.count(), rights.count());
        while left + right < end && count < kept.len() {
            let (item, is_left_less, is_right_less) = if right >= right_len {
                (lefts.read_in::<Native>(left), true, false)
            } else if left >= left_len {
                (rights.read_in::<Native>(right), false, true)
            } else {
                let (first, second) = (lefts.read_in::<Native>(left), rights.read_in::<Native>(right));
                let is_right_less = is_less(&second, &first);
                (
                    select_unpredictable(is_right_less, second, first),
                    is_less(&first, &second) & !is_right_less,
                    is_right_less,
                )
            };
            kept[count].write(item);
            let is_match = !(is_left_less | is_right_less);
            count += usize::from(
                op.only_left & is_left_less | op.only_right & is_right_less | op.in_both & is_match,
            );
            (left, right) = (left + usize::from(!is_right_less), right + usize::from(!is_left_less));
        }
        (count, [left, right])
    }
}
