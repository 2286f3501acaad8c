//! Reduction of a range of a source, by one thread or by a warp.
//!
//! Each lane loads a batch and folds it in registers. If the operator commutes, the batch is warp-striped, and each lane keeps
//! an accumulator of its own until the end. Otherwise it is blocked, and a warp reduction follows each batch.
//!
//! The grouping depends only on the indices, never on addresses or timing, so float results repeat.

use core::ops::Range;

use super::batch_len;
use crate::access::{Arrangement, Source, fit_rows, fit_vector_width, read_at_any_alignment};
use crate::operator::Operator;
use crate::simt::{LANES, Registers, lane};
use crate::tuning::REDUCE;
use crate::warp;

/// A source, and how its items combine.
pub struct Fold<'a, S, Op> {
    pub source: &'a S,
    pub operator: &'a Op,
}

/// A thread's batch. If order matters, all its items are neighbours, so that it needs one warp reduction.
impl<S: Source, Op: Operator> Arrangement for Fold<'_, S, Op> {
    const VECTOR_WIDTH: u32 =
        fit_vector_width(if Op::EXACT { S::VECTOR_WIDTH } else { S::LOADS.rounding_width }, S::ITEM_BYTES);
    const ROWS: u32 = fit_rows(Self::VECTOR_WIDTH, S::ITEM_BYTES, REDUCE.batch_bytes);
    const STRIDE: u32 = if Op::COMMUTATIVE { LANES * Self::VECTOR_WIDTH } else { Self::VECTOR_WIDTH };
}

impl<S: Source, Op: Operator<Item = S::Item>> Fold<'_, S, Op> {
    /// Items that a warp takes at a time.
    pub const BATCH: usize = (LANES * Self::LEN) as usize;

    /// Adds the batch at `start` to `folded`: each lane's own if the operator commutes, and otherwise lane 0's.
    ///
    /// # Safety
    /// Collective over the warp. The source has those items, and `start` is a whole number of vectors.
    #[inline(always)]
    pub unsafe fn batch(&self, folded: Option<Op::Accumulator>, start: usize) -> Option<Op::Accumulator> {
        let first = start + (lane() * if Op::COMMUTATIVE { Self::VECTOR_WIDTH } else { Self::LEN }) as usize;
        let items = read_at_any_alignment::<Self, S>(self.source, first);
        let mut own = self.operator.lift(items.take(0));
        unroll!(slot in 0..Self::LEN - 1 => {
            own = self.operator.combine(own, self.operator.lift(items.take(slot + 1)));
        });
        if const { !Op::COMMUTATIVE } {
            own = warp::reduce(own, |a, b| self.operator.combine(a, b));
        }
        if Op::COMMUTATIVE || lane() == 0 { Some(self.operator.extend(folded, own)) } else { folded }
    }

    /// Adds `count` items to `folded`, `stride` apart from `first` on.
    ///
    /// # Safety
    /// The source has those items.
    #[inline(always)]
    pub unsafe fn items(
        &self,
        mut folded: Option<Op::Accumulator>,
        mut first: usize,
        stride: usize,
        mut count: u32,
    ) -> Option<Op::Accumulator> {
        while count > 0 {
            let mut items = Registers::uninit();
            unroll!(index in 0..batch_len::<S::Item>() => {
                if index < count {
                    items.set(index, self.source.read(first + index as usize * stride));
                }
            });
            unroll!(index in 0..batch_len::<S::Item>() => {
                if index < count {
                    folded = Some(self.operator.extend(folded, self.operator.lift(items.take(index))));
                }
            });
            first += batch_len::<S::Item>() as usize * stride;
            count = count.saturating_sub(batch_len::<S::Item>());
        }
        folded
    }

    /// Cuts a range of under 2^32 items into a part for each lane, in lane order, and adds this lane's part to `folded`.
    ///
    /// # Safety
    /// The source has those items.
    #[inline(always)]
    pub unsafe fn lane_part(
        &self,
        folded: Option<Op::Accumulator>,
        range: Range<usize>,
    ) -> Option<Op::Accumulator> {
        let len = (range.end - range.start) as u32;
        let (per_lane, skipped) = (len.div_ceil(LANES), lane() * len.div_ceil(LANES));
        self.items(folded, range.start + skipped as usize, 1, len.saturating_sub(skipped).min(per_lane))
    }

    /// The aggregate of `range`. Only lane 0 gets the result.
    ///
    /// # Safety
    /// Collective over the warp. The source has those items.
    #[inline(always)]
    pub unsafe fn range(&self, Range { mut start, end }: Range<usize>) -> Option<Op::Accumulator> {
        let mut folded = None;
        // Lane 0 takes the items before the first whole vector, and the warp takes whole batches.
        let head = start.wrapping_neg() % Self::VECTOR_WIDTH as usize;
        if end - start >= head + Self::BATCH {
            folded = self.items(None, start, 1, if lane() == 0 { head as u32 } else { 0 });
            start += head;
            while end - start >= Self::BATCH {
                folded = self.batch(folded, start);
                start += Self::BATCH;
            }
        }
        // Less than a batch is left.
        folded = if const { Op::COMMUTATIVE } {
            let rows = ((end - start) as u32 + LANES - 1 - lane()) / LANES;
            self.items(folded, start + lane() as usize, LANES as usize, rows)
        } else {
            self.lane_part(folded, start..end)
        };
        warp::reduce(folded, |a, b| self.operator.join(a, b))
    }
}
