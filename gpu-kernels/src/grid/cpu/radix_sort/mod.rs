//! A stable sort by an unsigned rank, between the halves of a double buffer.
//!
//! Rows that do not fit the cache are first partitioned into buckets of about equal size, by a [`Classifier`] that a sample gives. A
//! bucket is then sorted by two passes over the leading bits of its own range of ranks: a few more bits than its length has. The rare rows
//! that those bits leave tied are sorted in the same way. So the number of passes follows the length, and not the keys' width.

mod classifier;
mod monotonic;
mod rank_sort;

use core::ops::Range;
use std::vec;
use std::vec::Vec;

use self::classifier::Classifier;
pub(super) use self::classifier::sample_indices;
use self::rank_sort::RankSort;
use super::merge_sort::insert_rows;
use super::moves::copy_range;
use super::threads::MIN_PARALLEL_ITEMS;
use super::{Rows, Work, copy_rows};
use crate::key::Bits;
use crate::simt::Native;

/// The most rows that are sorted by insertion.
const MAX_INSERTED: usize = 6;

/// The most rows that are sorted without a partition.
const MAX_BUCKET_LEN: usize = MIN_PARALLEL_ITEMS - 1;

/// The widest digit. Its counters, and a cache line for each of its values, stay in the cache.
const MAX_DIGIT_BITS: u32 = 11;

/// How many bits are sorted besides those of the length. One row in about 2 to this power is then left tied.
const SPARE_BITS: u32 = 5;

/// The order of a sort.
pub struct RadixSort<F> {
    /// Gives a row's rank, which is the same each time.
    pub rank: F,
    /// How many of the lowest bits of a rank can be set.
    pub bits: u32,
    /// Whether rows with the same rank are the same, and are held by value.
    pub are_ties_alike: bool,
}

/// Rows that are in `from`, with the same places of `other` as scratch.
#[derive(Clone, Copy)]
struct Job<'a, B> {
    from: &'a B,
    other: &'a B,
    start: usize,
    end: usize,
    /// Whether the sorted rows are to end in `from`.
    stays: bool,
}

impl<B: Rows> Job<'_, B> {
    fn rows(self) -> Range<usize> {
        self.start..self.end
    }

    /// The job that is left once the rows have moved to the other buffer.
    fn moved(self) -> Self {
        Self { from: self.other, other: self.from, stays: !self.stays, ..self }
    }

    /// Ends a job whose rows are in order.
    unsafe fn finish(self) {
        if !self.stays {
            copy_rows(self.from, self.other, self.rows());
        }
    }
}

impl<F> RadixSort<F> {
    /// Sorts these `rows` of `from`, and leaves them there if the sort `stays`, and otherwise in `other`.
    ///
    /// If it does not stay, and a rank has at most 8 bits, `from` is only read.
    ///
    /// # Safety
    /// Both buffers have those rows, and nothing else uses them.
    #[inline(never)]
    pub unsafe fn sort<B: Rows, R: Bits>(&self, from: &B, other: &B, rows: Range<usize>, stays: bool)
    where
        F: Fn(&B::Row) -> R,
    {
        Sorter(self, core::marker::PhantomData).sort_input(Job {
            from,
            other,
            start: rows.start,
            end: rows.end,
            stays,
        });
    }
}

struct Sorter<'a, B, F>(&'a RadixSort<F>, core::marker::PhantomData<B>);

impl<B: Rows, R: Bits, F: Fn(&B::Row) -> R> Sorter<'_, B, F> {
    unsafe fn sort_input(&self, job: Job<'_, B>) {
        let (bits, len) = (self.0.bits, job.rows().len());
        if len > RankSort::MAX_LEN && self.finish_if_monotonic(job) {
            return;
        }
        if len <= MAX_BUCKET_LEN {
            return self.sort(job);
        }
        // A sample gives the range of nearly all the ranks, which spares a pass to find the extremes.
        self.partition(job, (bits <= 8).then(|| (0, (1 << bits) - 1)));
    }

    unsafe fn sort(&self, job: Job<'_, B>) {
        let (rank, len) = (&self.0.rank, job.rows().len());
        if len <= MAX_INSERTED {
            insert_rows(job.from, job.other, job.rows(), |left, right| rank(left) < rank(right));
            return copy_range(job.other, job.from, if job.stays { job.rows() } else { 0..0 });
        }
        let (least, greatest) = if len <= MAX_BUCKET_LEN {
            Self::extremes(job.from, rank, job.rows())
        } else {
            let parts = Work::items(len)
                .collect(|part| Self::extremes(job.from, rank, job.start + part.start..job.start + part.end));
            parts.into_iter().fold((u64::MAX, 0), |all, part| (all.0.min(part.0), all.1.max(part.1)))
        };
        if least == greatest {
            job.finish();
        } else if len <= RankSort::MAX_LEN {
            self.sort_by_counting(job, least, (greatest - least).ilog2() + 1);
        } else if len <= MAX_BUCKET_LEN {
            self.sort_by_digits(job, least, (greatest - least).ilog2() + 1);
        } else {
            self.partition(job, Some((least, greatest)));
        }
    }

    #[inline(never)]
    unsafe fn extremes(from: &B, rank: &F, rows: Range<usize>) -> (u64, u64) {
        let ranks = rows.map(|index| rank(&from.read_in::<Native>(index)));
        let (least, greatest) = ranks.fold((R::ONES, R::wrapping_from(0)), |(least, greatest), rank| {
            (least.min(rank), greatest.max(rank))
        });
        (least.into(), greatest.into())
    }

    /// Sorts a few rows whose ranks are less than 2 to the power of `bits` above the `least`.
    unsafe fn sort_by_counting(&self, job: Job<'_, B>, least: u64, bits: u32) {
        let digits =
            Digits { least, shift: bits.saturating_sub(RankSort::KEY_BITS), bits: RankSort::KEY_BITS };
        let has_ties = Self::move_by_counting(job.from, job.other, &self.0.rank, job.rows(), digits);
        self.finish_ties(job.moved(), digits, has_ties);
    }

    /// Orders the rows by their leading bits, and returns whether any of those tie.
    #[inline(never)]
    unsafe fn move_by_counting(from: &B, to: &B, rank: &F, rows: Range<usize>, digits: Digits) -> bool {
        let sort = RankSort::new(rows.len(), |at| {
            digits.leading(rank(&from.read_in::<Native>(rows.start + at))) as u32
        });
        for (place, at) in rows.clone().zip(sort.order()) {
            to.write_in::<Native>(place, from.read_in::<Native>(rows.start + at));
        }
        digits.shift > 0 && sort.has_ties()
    }

    /// Ends a job whose rows are in order by their leading bits. Only if those `may_tie` are the other bits looked at.
    unsafe fn finish_ties(&self, job: Job<'_, B>, digits: Digits, may_tie: bool) {
        let mut next = if may_tie { job.start } else { job.end };
        while let Some(tied) = Self::next_disorder(job.from, &self.0.rank, next..job.end, digits) {
            self.sort(Job { start: tied.start, end: tied.end, stays: true, ..job });
            next = tied.end;
        }
        job.finish();
    }

    /// Sorts a bucket whose ranks are less than 2 to the power of `bits` above the `least`.
    unsafe fn sort_by_digits(&self, mut job: Job<'_, B>, least: u64, bits: u32) {
        let (rank, len_bits) = (&self.0.rank, job.rows().len().ilog2() + 1);
        let (passes, digit_bits) = if bits <= len_bits.clamp(8, MAX_DIGIT_BITS) {
            (1, bits)
        } else {
            // Slightly wider digits pay if they leave no ties.
            let wanted = (len_bits + SPARE_BITS).div_ceil(2).min(MAX_DIGIT_BITS);
            (2, if bits.div_ceil(2) <= (wanted + 2).min(MAX_DIGIT_BITS) { bits.div_ceil(2) } else { wanted })
        };
        let digits = Digits { least, shift: bits.saturating_sub(passes * digit_bits), bits: digit_bits };
        let mut places = vec![[0; 2]; 1 << digit_bits];
        Self::count_digits(job.from, rank, job.rows(), digits, &mut places);
        let mut sums = [0; 2];
        for places in &mut places {
            (*places, sums) = (sums, [sums[0] + places[0], sums[1] + places[1]]);
        }
        for pass in 0..passes {
            Self::move_by_digit(job.from, job.other, rank, job.rows(), (digits, pass), &mut places);
            job = job.moved();
        }
        self.finish_ties(job, digits, digits.shift > 0);
    }

    /// Counts the values of both digits. There is a pair of counts for each value.
    #[inline(never)]
    unsafe fn count_digits(from: &B, rank: &F, rows: Range<usize>, digits: Digits, counts: &mut [[u32; 2]]) {
        for index in rows {
            let leading = digits.leading(rank(&from.read_in::<Native>(index)));
            counts.get_unchecked_mut(leading & ((1 << digits.bits) - 1))[0] += 1;
            counts.get_unchecked_mut(leading >> digits.bits)[1] += 1;
        }
    }

    #[inline(never)]
    unsafe fn move_by_digit(
        from: &B,
        to: &B,
        rank: &F,
        rows: Range<usize>,
        (digits, pass): (Digits, u32),
        places: &mut [[u32; 2]],
    ) {
        let (own, first) = (Digits { shift: digits.shift + pass * digits.bits, ..digits }, rows.start);
        for index in rows {
            let row = from.read_in::<Native>(index);
            let place = &mut places.get_unchecked_mut(own.leading(rank(&row)) & ((1 << digits.bits) - 1))
                [pass as usize % 2];
            let at = core::mem::replace(place, *place + 1);
            to.write_in::<Native>(first + at as usize, row);
        }
    }

    /// The first run in `rows` that has the same leading bits, and is not in order.
    #[inline(never)]
    unsafe fn next_disorder(from: &B, rank: &F, rows: Range<usize>, digits: Digits) -> Option<Range<usize>> {
        let (rank_at, mut earlier) = (|index| rank(&from.read_in::<Native>(index)), R::wrapping_from(0));
        let descent =
            rows.clone().find(|&index| rank_at(index) < core::mem::replace(&mut earlier, rank_at(index)))?;
        let differs = |&index: &usize| digits.leading(rank_at(index)) != digits.leading(earlier);
        let start = (rows.start..descent).rfind(differs).map_or(rows.start, |index| index + 1);
        Some(start..(descent + 1..rows.end).find(differs).unwrap_or(rows.end))
    }

    /// Moves the rows to buckets in the other buffer, and sorts each. `extremes` has bounds on the ranks, if those are known.
    unsafe fn partition(&self, job: Job<'_, B>, extremes: Option<(u64, u64)>) {
        let (rank, len) = (&self.0.rank, job.rows().len());
        let classifier =
            Classifier::new(len, extremes, &|at| rank(&job.from.read_in::<Native>(job.start + at)).into());
        let rows_of = |part: Range<usize>| job.start + part.start..job.start + part.end;
        let work = Work::items(len)
            .in_tiles(len.div_ceil(4 * Work::items(len).threads()).max(MIN_PARALLEL_ITEMS / 4));

        let mut parts = work.collect(|part| {
            let mut counts = vec![0; classifier.buckets];
            Self::count_buckets(job.from, rank, rows_of(part.clone()), &classifier, &mut counts);
            (part, counts)
        });
        let starts = place_buckets(&mut parts, job.start);
        Work::parts(parts.len(), len).at_most(1).for_each(|one| {
            let (part, mut places) = parts[one.start].clone();
            Self::move_to_buckets(job.from, job.other, rank, rows_of(part), &classifier, &mut places);
        });

        if classifier.is_exact {
            return job.moved().finish();
        }
        Work::parts(classifier.buckets, len).at_most(1).for_each(|one| {
            self.sort(Job { start: starts[one.start], end: starts[one.end], ..job.moved() });
        });
    }

    #[inline(never)]
    unsafe fn count_buckets(
        from: &B,
        rank: &F,
        rows: Range<usize>,
        classifier: &Classifier,
        counts: &mut [usize],
    ) {
        rows.for_each(|index| {
            *counts.get_unchecked_mut(classifier.bucket_of(rank(&from.read_in::<Native>(index)))) += 1
        });
    }

    #[inline(never)]
    unsafe fn move_to_buckets(
        from: &B,
        to: &B,
        rank: &F,
        rows: Range<usize>,
        classifier: &Classifier,
        places: &mut [usize],
    ) {
        for index in rows {
            let row = from.read_in::<Native>(index);
            let place = places.get_unchecked_mut(classifier.bucket_of(rank(&row)));
            let at = core::mem::replace(place, *place + 1);
            to.write_in::<Native>(at, row);
            to.prefetch_after(at);
        }
    }
}

/// The bits by which a bucket is sorted: two digits of `bits`, which start at bit `shift` of a rank less the `least`.
#[derive(Clone, Copy)]
struct Digits {
    least: u64,
    shift: u32,
    bits: u32,
}

impl Digits {
    #[inline(always)]
    fn leading(self, rank: impl Bits) -> usize {
        rank.into().wrapping_sub(self.least).wrapping_shr(self.shift) as usize
    }
}

/// Replaces each part's count for each bucket by the place of its first row there. Returns each bucket's start, and the last one's end.
pub(super) fn place_buckets(parts: &mut [(Range<usize>, Vec<usize>)], mut place: usize) -> Vec<usize> {
    let mut starts = vec![place];
    for bucket in 0..parts[0].1.len() {
        for (_, counts) in &mut *parts {
            place += core::mem::replace(&mut counts[bucket], place);
        }
        starts.push(place);
    }
    starts
}
