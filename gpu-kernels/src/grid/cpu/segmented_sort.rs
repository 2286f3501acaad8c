//! The sort of each segment by a key's bits. A thread takes whole segments, and the others help with a long one.

use core::ops::Range;
use std::vec;

use super::radix_sort::place_buckets;
use super::{HeapScratch, RadixSort, Work};
use crate::access::Source;
use crate::grid::merge::Table;
use crate::grid::segmented_sort::SegmentedSort;
use crate::grid::select::WideKey;
use crate::grid::{Side, Stages};
use crate::simt::Native;

/// The most rows of a segment that is sorted in a thread's own memory.
const MAX_SHORT_LEN: usize = 1 << 15;

impl<T: Copy, K: WideKey, S: Source<Item = T>, F: Fn(T) -> K + Copy, W: Fn(usize, usize, T)>
    SegmentedSort<'_, S, F, W>
{
    pub(in crate::grid) unsafe fn stages_on_cpu<M: Side, B: Table<Row = T>>(
        &self,
        stages: &mut Stages<M>,
        buffers: impl FnOnce(&mut Stages<M>, [usize; 2]) -> [B; 2],
    ) {
        let (offsets, faults, bits) = (self.offsets, stages.faults, self.bits.end - self.bits.start);
        let is_one_pass = bits <= u8::BITS && !self.is_in_place;
        let len = if offsets.max_len() > MAX_SHORT_LEN && !is_one_pass { offsets.capacity } else { 0 };
        let long_buffers = buffers(stages, [len; 2]);
        stages.on_cpu(|| {
            if !offsets.are_valid(faults) {
                return;
            }
            if !self.is_in_place {
                let covered = offsets.covered();
                (0..covered.start)
                    .chain(covered.end..offsets.len)
                    .for_each(|at| (self.write)(at, at, self.input.read(at)));
            }
            let (rank, shift, mask) = (self.rank, self.bits.start, !u64::MAX.unbounded_shl(bits));
            let sort = RadixSort {
                rank: move |row: &T| rank(*row).word(0).wrapping_shr(shift) & mask,
                bits,
                are_ties_alike: false,
            };
            offsets.share(&|segments| {
                let short_len = offsets.max_len().min(offsets.len).min(MAX_SHORT_LEN);
                let mut heap = HeapScratch::new(4, 2 * short_len, size_of::<T>());
                let short_buffers = [(); 2].map(|()| B::on_heap(&mut heap, short_len));
                for (_, rows) in segments {
                    if rows.len() <= MAX_SHORT_LEN {
                        self.sort_in(&sort, &short_buffers, 0, rows);
                    } else if is_one_pass {
                        self.write_by_digit(&sort.rank, rows);
                    } else {
                        self.sort_in(&sort, &long_buffers, rows.start, rows);
                    }
                }
            });
        });
    }

    /// Sorts one segment, in the places from `first` on of a double buffer.
    #[inline(never)]
    unsafe fn sort_in<B: Table<Row = T>>(
        &self,
        sort: &RadixSort<impl Fn(&T) -> u64>,
        [current, alternate]: &[B; 2],
        first: usize,
        rows: Range<usize>,
    ) {
        let in_parts = |visit: &dyn Fn(Range<usize>)| {
            if rows.len() <= MAX_SHORT_LEN {
                visit(0..rows.len())
            } else {
                Work::items(rows.len()).for_each(visit)
            }
        };
        in_parts(&|part| Self::load(self.input, rows.start, current, first, part));
        sort.sort(current, alternate, first..first + rows.len(), false);
        in_parts(&|part| Self::store(alternate, first, &self.write, rows.start, part));
    }

    /// Copies a `part` of the segment that begins at `start` to a buffer's places from `first` on.
    #[inline(never)]
    unsafe fn load(input: &S, start: usize, buffer: &impl Table<Row = T>, first: usize, part: Range<usize>) {
        part.for_each(|at| buffer.write_in::<Native>(first + at, input.read_in::<Native>(start + at)));
    }

    /// Undoes [`load`](Self::load), by calling `write`.
    #[inline(never)]
    unsafe fn store(buffer: &impl Table<Row = T>, first: usize, write: &W, start: usize, part: Range<usize>) {
        part.for_each(|at| write(start + at, start, buffer.read_in::<Native>(first + at)));
    }

    /// Sorts one segment whose ranks are one digit, straight from the input and with no buffer.
    unsafe fn write_by_digit(&self, rank: &impl Fn(&T) -> u64, rows: Range<usize>) {
        let digit_of = |row: &T| rank(row) as u8 as usize;
        let rows_of = |part: Range<usize>| part.map(|at| self.input.read_in::<Native>(rows.start + at));
        let mut parts = Work::items(rows.len()).collect(|part| {
            let mut counts = vec![0; 1 << u8::BITS];
            rows_of(part.clone()).for_each(|row| counts[digit_of(&row)] += 1);
            (part, counts)
        });
        place_buckets(&mut parts, rows.start);
        Work::parts(parts.len(), rows.len()).for_each(|range| {
            for (part, mut places) in parts[range].iter().cloned() {
                for row in rows_of(part) {
                    let place = &mut places[digit_of(&row)];
                    (self.write)(core::mem::replace(place, *place + 1), rows.start, row);
                }
            }
        });
    }
}
