//! Reductions of a whole source and of a range, and the search for a first match.

use core::mem::MaybeUninit;
use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering};
use std::vec::Vec;

use super::Work;
use super::prefetch::{prefetch_items, strips};
use crate::access::{Arrangement, Destination, Source};
use crate::block::Fold;
use crate::grid::Reduce;
use crate::operator::Operator;
use crate::simt::Native;
use crate::tuning::REDUCE;

pub(super) const LANES: usize = crate::simt::LANES as usize;

/// What each lane of a warp has reduced.
type Lanes<Op> = [Option<<Op as Operator>::Accumulator>; LANES];

/// Combines `values` in pairs, then pairs of pairs and so on, as a warp or a block does. There must be at least one.
#[inline(always)]
pub(super) fn combine_as_tree<T: Copy>(values: &mut [T], combine: impl Fn(T, T) -> T) -> T {
    let mut len = values.len();
    while len > 1 {
        for pair in 0..len / 2 {
            values[pair] = combine(values[2 * pair], values[2 * pair + 1]);
        }
        values[len / 2] = values[len - 1];
        len = len.div_ceil(2);
    }
    values[0]
}

#[inline(never)]
pub(super) fn join_as_tree<Op: Operator>(
    operator: &Op,
    values: &mut [Option<Op::Accumulator>],
) -> Option<Op::Accumulator> {
    if values.is_empty() { None } else { combine_as_tree(values, |left, right| operator.join(left, right)) }
}

/// Reduces equal parts of `values` from left to right, one for each of so many `threads`, and then those as a tree.
pub(super) fn join_in_parts<Op: Operator>(
    operator: &Op,
    values: &[Option<Op::Accumulator>],
    threads: usize,
) -> Option<Op::Accumulator> {
    let join_part = |part: &[_]| part.iter().fold(None, |sum, &value| operator.join(sum, value));
    let mut parts: Vec<_> = values.chunks(values.len().div_ceil(threads).max(1)).map(join_part).collect();
    join_as_tree(operator, &mut parts)
}

/// Reduces `range` from left to right.
#[inline(never)]
pub(super) unsafe fn fold_in_order<S: Source, Op: Operator<Item = S::Item>>(
    source: &S,
    operator: &Op,
    range: Range<usize>,
) -> Option<Op::Accumulator> {
    strips(range, S::ITEM_BYTES).fold(None, |before, strip| {
        prefetch_items(source, strip.start, strip.len());
        operator.fold_all(before, strip.map(|index| source.read_in::<Native>(index)))
    })
}

/// What each lane folds of the batch at `start`, as in [`Fold::batch`]. If the order matters, lane 0 then has the whole batch's aggregate.
#[inline(always)]
unsafe fn fold_batch<S: Source, Op: Operator<Item = S::Item>>(
    source: &S,
    operator: &Op,
    start: usize,
) -> [Op::Accumulator; LANES] {
    let (rows, width) = if Op::COMMUTATIVE {
        (Fold::<S, Op>::ROWS, Fold::<S, Op>::VECTOR_WIDTH)
    } else {
        (1, Fold::<S, Op>::LEN)
    };
    let item = |row: u32, lane: usize, at: u32| {
        operator.lift(
            source.read_in::<Native>(start + (row as usize * LANES + lane) * width as usize + at as usize),
        )
    };
    let (mut lanes, row_len) = ([MaybeUninit::uninit(); LANES], LANES * width as usize);
    prefetch_items(source, start, row_len);
    for (lane, folded) in lanes.iter_mut().enumerate() {
        folded.write((1..width).fold(item(0, lane, 0), |own, at| operator.combine(own, item(0, lane, at))));
    }
    let mut lanes = lanes.as_ptr().cast::<[_; LANES]>().read();
    // Row by row, the reads are in the order of their addresses, which the CPU's prefetcher can follow.
    for row in 1..rows {
        prefetch_items(source, start + row as usize * row_len, row_len);
        for (lane, folded) in lanes.iter_mut().enumerate() {
            *folded = (0..width).fold(*folded, |own, at| operator.combine(own, item(row, lane, at)));
        }
    }
    if const { !Op::COMMUTATIVE } {
        combine_as_tree(&mut lanes, |left, right| operator.combine(left, right));
    }
    lanes
}

/// What a warp's lanes hold once they have added so many batches, which start `stride` apart, to lane 0's `first` accumulator.
#[inline(never)]
unsafe fn fold_batches<S: Source, Op: Operator<Item = S::Item>>(
    source: &S,
    operator: &Op,
    first: Option<Op::Accumulator>,
    [start, count, stride]: [usize; 3],
) -> [Op::Accumulator; LANES] {
    let mut lanes = fold_batch(source, operator, start);
    lanes[0] = operator.extend(first, lanes[0]);
    for nth in 1..count {
        let own = fold_batch(source, operator, start + nth * stride);
        (0..holders::<Op>()).for_each(|lane| lanes[lane] = operator.combine(lanes[lane], own[lane]));
    }
    lanes
}

/// How many lanes keep what a warp has folded of its batches.
const fn holders<Op: Operator>() -> usize {
    if Op::COMMUTATIVE { LANES } else { 1 }
}

/// The aggregate of a warp that adds some batches to lane 0's `first` accumulator, and then the `rest`: in a part for each lane, or else
/// `in_turn`. Without batches, there is no such accumulator.
#[inline(always)]
unsafe fn fold_warp<S: Source, Op: Operator<Item = S::Item>>(
    (source, operator): (&S, &Op),
    first: Option<Op::Accumulator>,
    batches @ [_, count, _]: [usize; 3],
    (rest, in_turn): (Range<usize>, bool),
) -> Option<Op::Accumulator> {
    if rest.is_empty() {
        let combine = |left, right| operator.combine(left, right);
        return (count > 0).then(|| {
            combine_as_tree(&mut fold_batches(source, operator, first, batches)[..holders::<Op>()], combine)
        });
    }
    let mut lanes = [None; LANES];
    if count > 0 {
        let folded = fold_batches(source, operator, first, batches);
        (0..holders::<Op>()).for_each(|lane| lanes[lane] = Some(folded[lane]));
    }
    add_rest(source, operator, &mut lanes, rest, in_turn);
    join_as_tree(operator, &mut lanes)
}

/// Adds each item of `range` to a lane: in a part for each lane, or else `in_turn`.
#[inline(never)]
unsafe fn add_rest<S: Source, Op: Operator<Item = S::Item>>(
    source: &S,
    operator: &Op,
    lanes: &mut Lanes<Op>,
    range: Range<usize>,
    in_turn: bool,
) {
    let per_lane = range.len().div_ceil(LANES);
    let (spacing, stride) = if in_turn { (1, LANES) } else { (per_lane, 1) };
    for (lane, folded) in lanes.iter_mut().enumerate() {
        let first = range.start + lane * spacing;
        let mut own = *folded;
        for index in (0..per_lane).map(|nth| first + nth * stride).take_while(|&index| index < range.end) {
            own = Some(operator.extend(own, operator.lift(source.read_in::<Native>(index))));
        }
        *folded = own;
    }
}

/// What [`Fold::range`] gives.
pub(super) unsafe fn fold_as_warp<S: Source, Op: Operator<Item = S::Item>>(
    source: &S,
    operator: &Op,
    Range { start, end }: Range<usize>,
) -> Option<Op::Accumulator> {
    let (batch, head) = (Fold::<S, Op>::BATCH, start.wrapping_neg() % Fold::<S, Op>::VECTOR_WIDTH as usize);
    let count = (end - start).saturating_sub(head) / batch;
    let first = if count > 0 { start + head } else { start };
    let rest = (first + count * batch..end, Op::COMMUTATIVE);
    fold_warp((source, operator), fold_in_order(source, operator, start..first), [first, count, batch], rest)
}

impl<S: Source, Op: Operator<Item = S::Item>, D: Destination<Item = Option<Op::Output>>> Reduce<S, Op, D> {
    /// # Safety
    /// The source and the destination describe live memory that nothing else uses.
    pub unsafe fn run_on_cpu(&self) {
        let (source, operator, len) = (&self.source, &self.operator, self.source.count());
        let reduced = if const { Op::MAY_ROUND } {
            let blocks = self.blocks_for(len) as usize;
            let reduce_blocks = |range: Range<usize>| {
                range.map(|block| self.fold_block(block, blocks, len)).collect::<Vec<_>>()
            };
            if blocks == 1 {
                self.fold_block(0, 1, len)
            } else {
                join_in_parts(
                    operator,
                    &Work::parts(blocks, len).collect(reduce_blocks).concat(),
                    REDUCE.threads as usize,
                )
            }
        } else {
            let partials = Work::items(len).collect(|range| fold_in_order(source, operator, range));
            partials.into_iter().fold(None, |sum, partial| operator.join(sum, partial))
        };
        if self.faults.fit(1, self.destination.available()) > 0 {
            self.destination.write(0, reduced.map(|reduced| operator.finish(reduced)));
        }
    }

    /// The partial result of one of the GPU's blocks.
    #[inline(never)]
    unsafe fn fold_block(&self, block: usize, blocks: usize, len: usize) -> Option<Op::Accumulator> {
        let (source, operator) = (&self.source, &self.operator);
        let (warps, batches) = (blocks * Self::WARPS, len / Self::BATCH);
        let (mut of_warps, per_warp, longer) =
            ([None; REDUCE.threads as usize / LANES], batches.div_ceil(warps), batches % warps);
        for (warp, reduced) in (block * Self::WARPS..).zip(&mut of_warps) {
            let own = if Op::COMMUTATIVE {
                [
                    warp * Self::BATCH,
                    per_warp - usize::from(longer > 0 && warp >= longer),
                    warps * Self::BATCH,
                ]
            } else {
                [
                    warp * per_warp * Self::BATCH,
                    batches.saturating_sub(warp * per_warp).min(per_warp),
                    Self::BATCH,
                ]
            };
            let rest = if warp + 1 == warps { batches * Self::BATCH..len } else { 0..0 };
            *reduced = fold_warp((source, operator), None, own, (rest, false));
        }
        join_as_tree(operator, &mut of_warps)
    }
}

/// The least index in `range` that `passes`, which may be called for some later indices too.
///
/// # Safety
/// Several threads may call `passes` at once.
pub unsafe fn find_first(range: Range<usize>, passes: impl Fn(usize) -> bool) -> Option<usize> {
    let first = AtomicUsize::new(usize::MAX);
    Work::items(range.len()).at_most(1 << 16).for_each(|part| {
        if range.start + part.start < first.load(Ordering::Relaxed)
            && let Some(index) = find_in_batches(range.start + part.start..range.start + part.end, &passes)
        {
            first.fetch_min(index, Ordering::Relaxed);
        }
    });
    Some(first.into_inner()).filter(|&index| index != usize::MAX)
}

/// A loop with an early exit is not vectorised, so each batch is tested whole.
#[inline(never)]
fn find_in_batches(range: Range<usize>, passes: &impl Fn(usize) -> bool) -> Option<usize> {
    let mut flags = [false; 256];
    range.clone().step_by(flags.len()).find_map(|start| {
        let len = flags.len().min(range.end - start);
        let mut has_match = false;
        for (at, flag) in flags[..len].iter_mut().enumerate() {
            *flag = passes(start + at);
            has_match |= *flag;
        }
        if has_match { flags.iter().position(|&flag| flag).map(|at| start + at) } else { None }
    })
}
