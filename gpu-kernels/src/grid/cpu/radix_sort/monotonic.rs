//! The shortcut for input that is in order or reversed. Other input costs it only a few comparisons.

use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering};

use super::{Job, RadixSort, Sorter};
use crate::grid::cpu::prefetch::prefetch_items;
use crate::grid::cpu::{Rows, Work};
use crate::key::Bits;
use crate::simt::Native;

/// How many rows must be monotonic before the threads look at the rest.
const TRIAL_LEN: usize = 20;

/// How many rows are compared between two looks at whether any are out of order.
const BATCH_LEN: usize = 256;

/// How many rows at each end are reversed and checked at a time. They stay in the cache, and each boundary between batches costs two misses.
const REVERSED_BATCH_LEN: usize = 8192;

/// Whether `holds` accepts each batch of the indices below `len`. The threads stop soon after it has refused one.
unsafe fn holds_for_batches(len: usize, batch_len: usize, holds: &dyn Fn(Range<usize>) -> bool) -> bool {
    let has_failed = AtomicBool::new(false);
    Work::items(len).in_multiples_of(batch_len).for_each(|part| {
        let mut batches = part.clone().step_by(batch_len).map(|start| start..part.end.min(start + batch_len));
        if !batches.all(|batch| !has_failed.load(Ordering::Relaxed) && holds(batch)) {
            has_failed.store(true, Ordering::Relaxed);
        }
    });
    !has_failed.into_inner()
}

impl<B: Rows, R: Bits, F: Fn(&B::Row) -> R> Sorter<'_, B, F> {
    /// Ends the job and returns true, if its rows are in order or reversed. Otherwise it may have exchanged rows whose ties are alike.
    pub(super) unsafe fn finish_if_monotonic(&self, job: Job<'_, B>) -> bool {
        let (RadixSort { rank, are_ties_alike, .. }, Job { from, start, end, .. }) = (self.0, job);
        let is_falling = rank(&from.read_in::<Native>(end - 1)) < rank(&from.read_in::<Native>(start));
        let is_monotonic = |rows| match (is_falling, are_ties_alike) {
            (false, _) => Self::are_all(from, rank, rows, R::le),
            (true, true) => Self::are_all(from, rank, rows, R::ge),
            // Reversing would change the order of ties.
            (true, false) => Self::are_all(from, rank, rows, R::gt),
        };
        if !is_monotonic(start..start + TRIAL_LEN) {
            return false;
        } else if is_falling && *are_ties_alike && job.stays {
            return self.reverse_in_place(job);
        }
        let is_batch_monotonic = |batch: Range<usize>| {
            prefetch_items(from, start + batch.start, batch.len());
            is_monotonic(start + batch.start..end.min(start + batch.end + 1))
        };
        if !holds_for_batches(end - start, BATCH_LEN, &is_batch_monotonic) {
            return false;
        }
        if is_falling {
            Work::items((end - start).div_ceil(2))
                .for_each(|part| Self::swap_ends(from, job.other, job.rows(), part));
        }
        if is_falling { job.moved() } else { job }.finish();
        true
    }

    /// Checks each batch as it is reversed, so that the rows are read once. Returns whether they are then in order.
    unsafe fn reverse_in_place(&self, job @ Job { from, start, end, .. }: Job<'_, B>) -> bool {
        let (rises, half) =
            (|rows| Self::are_all(from, &self.0.rank, rows, R::le), (end - start).div_ceil(2));
        let rises_at_both_ends = |part: Range<usize>| {
            rises(start + part.start..start + part.end) && rises(end - part.end..end - part.start)
        };
        let reverse = |batch: Range<usize>| {
            Self::swap_ends(from, from, job.rows(), batch.clone());
            rises_at_both_ends(batch)
        };
        // Neighbouring batches may belong to different threads, so the boundaries between them are checked afterwards.
        let mut joints = (REVERSED_BATCH_LEN..half).step_by(REVERSED_BATCH_LEN).chain([half]);
        holds_for_batches(half, REVERSED_BATCH_LEN, &reverse)
            && joints.all(|joint| rises_at_both_ends(joint - 1..joint + 1))
    }

    /// Whether `holds` accepts the ranks of each row and the next. There is at least one row.
    #[inline(never)]
    unsafe fn are_all(from: &B, rank: &F, rows: Range<usize>, holds: impl Fn(&R, &R) -> bool) -> bool {
        let rank_at = |index| rank(&from.read_in::<Native>(index));
        let mut earlier = rank_at(rows.start);
        (rows.start + 1..rows.end)
            .map(rank_at)
            .fold(true, |all, own| all & holds(&core::mem::replace(&mut earlier, own), &own))
    }

    /// Exchanges the rows that lie at the distances in `part` from the two ends of `rows`.
    #[inline(never)]
    unsafe fn swap_ends(from: &B, to: &B, rows: Range<usize>, part: Range<usize>) {
        for (front, back) in part.map(|distance| (rows.start + distance, rows.end - 1 - distance)) {
            let (first, last) = (from.read_in::<Native>(front), from.read_in::<Native>(back));
            to.write_in::<Native>(front, last);
            to.write_in::<Native>(back, first);
        }
    }
}
