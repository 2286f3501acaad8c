//! One tile of a running sum of floats, as the nest of sums that [`float_sums`](crate::grid::float_sums) describes.

use core::mem::MaybeUninit;
use std::boxed::Box;

use super::{Carry, Results, Scanner, Step, Tile, count_tails, for_each_step, is_tail};
use crate::access::Source;
use crate::grid::cpu::prefetch::prefetch_items;
use crate::grid::cpu::reduce::LANES;
use crate::grid::float_sums::{OCTET, PERIOD, zero};
use crate::operator::Operator;
use crate::simt::Native;

/// The sum of some items after their last tail, and whether they have any tail.
#[derive(Clone, Copy)]
struct Level<A> {
    sum: A,
    is_cut: bool,
}

/// What one of the GPU's threads adds to its running sums.
#[derive(Clone, Copy)]
struct Terms<A> {
    /// The terms `lanes`, `octets` and `warps`.
    in_tile: [A; 3],
    /// Whether a tail lies between the start of the tile and the thread.
    is_cut: bool,
}

impl<T: Copy, S: Source<Item = T>, Op: Operator<Item = T, Output = T>, const IS_SEGMENTED: bool>
    Scanner<'_, S, Op, IS_SEGMENTED>
{
    #[inline(always)]
    pub(super) unsafe fn scan_floats(
        &self,
        Tile { items, tails, turn }: Tile<'_, Op::Accumulator, IS_SEGMENTED>,
        mut results: impl Results<T>,
    ) {
        let (operator, per_thread, zero) = (self.operator, self.items_per_thread, zero::<Op>());
        let threads = items.len().div_ceil(per_thread);
        let (mut sums, mut levels, mut terms) = (
            Box::new_uninit_slice(items.len()),
            Box::new_uninit_slice(threads),
            Box::new_uninit_slice(threads),
        );
        Self::sum_threads(
            self.source,
            operator,
            self.initial,
            (items.start, per_thread),
            tails,
            &mut sums,
            &mut levels,
        );
        let tile = sum_levels::<_, IS_SEGMENTED>(operator, levels.assume_init_ref(), &mut terms);

        let (own_tails, number) = (count_tails(tails), items.start / (self.threads * per_thread));
        let before = turn.take(|carry| {
            let (mut high, mut low) = (zero, tile);
            if own_tails == 0 {
                (high, low) = (carry.high.unwrap_or(zero), operator.extend(carry.out, tile));
                if (number + 1).is_multiple_of(PERIOD as usize) {
                    (high, low) = operator.two_sum(high, low);
                }
            }
            core::mem::replace(
                carry,
                Carry { tails: carry.tails + own_tails, out: Some(low), high: Some(high) },
            )
        });
        results.begin(before.tails);

        let before = [before.out, before.high].map(|term| term.unwrap_or(zero));
        let (sums, terms) = (sums.assume_init_ref(), terms.assume_init_ref());
        Self::add_terms(operator, before, (items.start, per_thread), tails, sums, terms, results);
    }

    /// Fills `sums` with each thread's own running sums, and `levels` with each thread's sum after its last tail.
    #[inline(never)]
    unsafe fn sum_threads(
        source: &S,
        operator: &Op,
        initial: Option<Op::Accumulator>,
        (first, per_thread): (usize, usize),
        tails: &[bool],
        sums: &mut [MaybeUninit<Op::Accumulator>],
        levels: &mut [MaybeUninit<Level<Op::Accumulator>>],
    ) {
        let empty = Level { sum: zero::<Op>(), is_cut: false };
        let mut own = empty;
        for_each_step::<T, IS_SEGMENTED>(
            sums.len(),
            per_thread,
            #[inline(always)]
            |Step { start, count, thread, is_threads_first }| {
                prefetch_items(source, first + start, count);
                if is_threads_first {
                    own = empty;
                }
                for at in (0..count).map(|nth| start + nth) {
                    let inclusive =
                        operator.combine(own.sum, operator.lift(source.read_in::<Native>(first + at)));
                    sums.get_unchecked_mut(at)
                        .write(initial.map_or(inclusive, |initial| operator.combine(initial, own.sum)));
                    own = if is_tail::<IS_SEGMENTED>(tails, at) {
                        Level { is_cut: true, ..empty }
                    } else {
                        Level { sum: inclusive, ..own }
                    };
                }
                levels.get_unchecked_mut(thread).write(own);
            },
        );
    }

    /// Adds each thread's `terms`, and the compensated sum `before` the tile, to its `sums` up to its first tail.
    #[inline(never)]
    unsafe fn add_terms(
        operator: &Op,
        before: [Op::Accumulator; 2],
        (first, per_thread): (usize, usize),
        tails: &[bool],
        sums: &[Op::Accumulator],
        terms: &[Terms<Op::Accumulator>],
        mut results: impl Results<T>,
    ) {
        let mut is_open = true;
        for_each_step::<T, IS_SEGMENTED>(
            sums.len(),
            per_thread,
            #[inline(always)]
            |Step { start, count, thread, is_threads_first }| {
                results.expect(first + start, count);
                let Terms { in_tile: [lanes, octets, warps], is_cut } = *terms.get_unchecked(thread);
                let [low, high] = if IS_SEGMENTED && is_cut { [zero::<Op>(); 2] } else { before };
                let with_terms = |sum| {
                    [lanes, octets, warps, low, high]
                        .iter()
                        .fold(sum, |sum, &term| operator.combine(term, sum))
                };
                is_open |= is_threads_first;
                // The last item takes the terms even if it is a tail.
                let has_tail = (0..count - 1)
                    .map(|nth| start + nth)
                    .fold(false, |any, at| any | is_tail::<IS_SEGMENTED>(tails, at));
                if IS_SEGMENTED && (!is_open || has_tail) {
                    for at in (0..count).map(|nth| start + nth) {
                        let sum = *sums.get_unchecked(at);
                        results.put(first + at, operator.finish(if is_open { with_terms(sum) } else { sum }));
                        is_open &= !is_tail::<IS_SEGMENTED>(tails, at);
                    }
                } else {
                    is_open = !is_tail::<IS_SEGMENTED>(tails, start + count - 1);
                    for at in (0..count).map(|nth| start + nth) {
                        results.put(first + at, operator.finish(with_terms(*sums.get_unchecked(at))));
                    }
                }
            },
        );
    }
}

/// Fills each thread's `terms` from the threads' own `levels`, and returns the tile's aggregate.
#[inline(never)]
fn sum_levels<Op: Operator, const IS_SEGMENTED: bool>(
    operator: &Op,
    levels: &[Level<Op::Accumulator>],
    terms: &mut [MaybeUninit<Terms<Op::Accumulator>>],
) -> Op::Accumulator {
    let empty = Level { sum: zero::<Op>(), is_cut: false };
    let then = |left: Level<_>, right: Level<_>| {
        if right.is_cut { right } else { Level { sum: operator.combine(left.sum, right.sum), ..left } }
    };
    let mut warps = empty;
    for (levels, terms) in levels.chunks(LANES).zip(terms.chunks_mut(LANES)) {
        let mut octets = empty;
        for (levels, terms) in levels.chunks(OCTET as usize).zip(terms.chunks_mut(OCTET as usize)) {
            // A tail in an inner level cuts off the outer ones.
            let (mut lanes, mut outer) =
                (empty, [octets.sum, if octets.is_cut { empty.sum } else { warps.sum }]);
            for (&own, terms) in levels.iter().zip(terms) {
                let own = Level { is_cut: IS_SEGMENTED && own.is_cut, ..own };
                let is_cut = lanes.is_cut | octets.is_cut | warps.is_cut;
                terms.write(Terms { in_tile: [lanes.sum, outer[0], outer[1]], is_cut });
                (lanes, outer) = (then(lanes, own), if own.is_cut { [empty.sum; 2] } else { outer });
            }
            octets = then(octets, lanes);
        }
        warps = then(warps, octets);
    }
    warps.sum
}
