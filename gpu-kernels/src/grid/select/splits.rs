//! Dividing segments among blocks. A long segment is cut into *splits* of about equal length, and a block takes one at a time.
//!
//! The splits are numbered as *tasks*. Those of one segment have consecutive numbers, which also say where in scratch their
//! results go. Chunks are numbered by arithmetic. For listed offsets, a stage fills two tables: the owner of each split of a
//! long segment, and a list of the segments that are left whole.

use core::ops::Range;

use crate::grid::segments::SegmentOffsets;
use crate::grid::{Side, Stages};
use crate::simt::{Global, block_count, block_index};
use crate::tuning::{SELECT_BLOCKS, SELECT_BLOCKS_PER_SM, Tuning};

/// Places within a split have 32 bits, and a split is under twice as long as this.
const MAX_SPLIT_LEN: usize = 1 << 30;

/// The division of the segments that are longer than some length.
#[derive(Clone, Copy)]
pub struct Splits {
    /// No split is shorter than two to this power, rounded down to whole tiles, unless its segment is.
    min_len_bits: u32,
    tile_len: usize,
    /// The most splits that a segment can have. For chunks it is a power of two.
    pub max_splits: usize,
    /// Chunks that are as short as this have no task. Nor have listed segments.
    skipped_len: usize,
    /// The tasks of segments with several splits have numbers below this.
    pub split_tasks: usize,
    /// The host's upper bound on the numbers of all the tasks.
    pub max_tasks: usize,
    /// For each of the split tasks, one more than its segment, or zero if it has none. Null for chunks.
    owners: Global<u64>,
    /// The segments that have one task, and their number.
    whole: Global<usize>,
    whole_count: Global<u64>,
}

/// One task.
#[derive(Clone, Copy)]
pub struct Split {
    pub segment: usize,
    /// The start and the length of the whole segment.
    pub start: usize,
    pub len: usize,
    /// Which of the segment's `count` splits this is.
    pub index: usize,
    pub count: usize,
    /// The task of the segment's first split.
    pub first_task: usize,
}

impl Split {
    #[inline(always)]
    pub fn task(self) -> usize {
        self.first_task + self.index
    }
}

impl Splits {
    /// Divides the segments of more than `skipped_len` items. `tile_len` is a power of two, and at most `min_len`.
    ///
    /// Each block repeats this work, so the lengths are rounded to powers of two, which spares it the divisions.
    #[inline(always)]
    pub fn new<M: Side>(
        stages: &mut Stages<M>,
        offsets: &SegmentOffsets,
        skipped_len: usize,
        (tile_len, min_len): (usize, usize),
    ) -> Self {
        let &SegmentOffsets { capacity, max_segments, chunk_len, .. } = offsets;
        if chunk_len > 0 {
            return Self::of_chunks(offsets, skipped_len, (tile_len, min_len));
        }
        // A segment of just under two splits is left whole, so these splits are shorter than a block's share.
        let min_len_bits = log2_at_least((capacity / (2 * SELECT_BLOCKS)).max(min_len).min(MAX_SPLIT_LEN));
        let (split_tasks, max_whole) = (
            capacity >> min_len_bits,
            if capacity > skipped_len { max_segments.min(capacity >> (skipped_len + 1).ilog2()) } else { 0 },
        );
        Self {
            min_len_bits,
            tile_len,
            max_splits: split_tasks.max(1),
            skipped_len,
            split_tasks,
            max_tasks: if max_whole > 0 { split_tasks + max_whole } else { 0 },
            owners: stages.zeroed(split_tasks),
            whole: stages.scratch(max_whole),
            whole_count: stages.zeroed(1),
        }
    }

    /// What [`new`](Self::new) gives for chunks, which need no tables.
    #[inline(always)]
    fn of_chunks(offsets: &SegmentOffsets, skipped_len: usize, (tile_len, min_len): (usize, usize)) -> Self {
        let &SegmentOffsets { max_segments, chunk_len, .. } = offsets;
        let min_len_bits = log2_at_least(min_len);
        let wanted = 1 << (chunk_len >> min_len_bits).max(1).ilog2();
        let max_splits = (SELECT_BLOCKS.unbounded_shr(log2_at_least(max_segments)).min(wanted))
            .max(1 << log2_at_least(chunk_len.div_ceil(MAX_SPLIT_LEN)));
        let max_tasks = if chunk_len > skipped_len { max_segments * max_splits } else { 0 };
        Self {
            min_len_bits,
            tile_len,
            max_splits,
            skipped_len,
            split_tasks: if max_splits > 1 { max_tasks } else { 0 },
            max_tasks,
            owners: Global::NULL,
            whole: Global::NULL,
            whole_count: Global::NULL,
        }
    }

    /// The splits of one chunk that will probably have no more than `len` items, whatever its capacity.
    #[inline(always)]
    pub fn fewer(&self, capacity: usize, len: usize) -> Self {
        let wanted = (len >> self.min_len_bits).max(capacity.div_ceil(MAX_SPLIT_LEN));
        let count = self.max_splits.min(1 << log2_at_least(wanted));
        Self { max_splits: count, max_tasks: count, split_tasks: count, ..*self }
    }

    /// The grid of a stage that goes through the tasks below `max_tasks`.
    #[inline(always)]
    pub fn blocks(max_tasks: usize, tuning: Tuning) -> usize {
        max_tasks.min(tuning.grid(SELECT_BLOCKS_PER_SM))
    }

    #[inline(always)]
    fn count_for(&self, len: usize) -> usize {
        (len >> self.min_len_bits).min(self.max_splits).max(1)
    }

    /// Enters a listed segment in the tables.
    ///
    /// # Safety
    /// One thread of one stage calls this for each segment. The range is within the items, but may overlap another.
    #[inline(always)]
    pub unsafe fn enter(&self, segment: usize, Range { start, end }: Range<usize>) {
        if end - start <= self.skipped_len {
            return;
        }
        let count = self.count_for(end - start);
        if count > 1 {
            // The next segment starts at least `count` shortest splits later, so it gets other tasks.
            let first = start >> self.min_len_bits;
            (first..first + count).for_each(|task| self.owners.offset(task).store(segment as u64 + 1));
        } else {
            let at = self.whole_count.fetch_add(1) as usize;
            if self.split_tasks + at < self.max_tasks {
                self.whole.offset(at).write(segment);
            }
        }
    }

    /// Calls `visit` with each of this block's splits, among the tasks below `max_tasks`. `2^part_bits` neighbouring blocks
    /// have the same splits.
    ///
    /// # Safety
    /// `offsets` are valid, and those that the splits were made for, or chunks with a lower length. If they are listed, an
    /// earlier stage has entered them all.
    #[inline(always)]
    pub unsafe fn for_each(
        &self,
        offsets: &SegmentOffsets,
        (max_tasks, part_bits): (usize, u32),
        visit: impl Fn(Split),
    ) {
        let is_listed = offsets.chunk_len == 0;
        let tasks = if is_listed {
            self.split_tasks + self.whole_count.read() as usize
        } else {
            offsets.segments.get() * self.max_splits
        };
        let mut task = (block_index() >> part_bits) as usize;
        while task < tasks.min(max_tasks) {
            let segment = match task.checked_sub(self.split_tasks) {
                _ if !is_listed => Some(task >> (self.max_splits.trailing_zeros() % usize::BITS)),
                Some(at) => Some(self.whole.offset(at).read()),
                None => (self.owners.offset(task).read() as usize).checked_sub(1),
            };
            if let Some(segment) = segment {
                let Range { start, end } = offsets.items(segment);
                let count = self.count_for(end - start);
                let first_task = match count {
                    _ if !is_listed => segment * self.max_splits,
                    1 => task,
                    _ => start >> self.min_len_bits,
                };
                if task - first_task < count {
                    visit(Split {
                        segment,
                        start,
                        len: end - start,
                        index: task - first_task,
                        count,
                        first_task,
                    });
                }
            }
            task += (block_count() >> part_bits) as usize;
        }
    }

    /// Where the split's items are in its segment. The edges are whole tiles apart, so that the loads stay aligned.
    #[inline(always)]
    pub fn range(&self, split: Split) -> Range<usize> {
        let even_len = if split.count.is_power_of_two() {
            split.len >> split.count.ilog2()
        } else {
            split.len / split.count
        };
        let edge =
            |index| if index == split.count { split.len } else { (index * even_len) & !(self.tile_len - 1) };
        edge(split.index)..edge(split.index + 1)
    }
}

/// The exponent of the least power of two that is at least `count`.
#[inline(always)]
pub fn log2_at_least(count: usize) -> u32 {
    usize::BITS - count.saturating_sub(1).leading_zeros()
}
