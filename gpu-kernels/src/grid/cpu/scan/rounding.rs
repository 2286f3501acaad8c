//! One tile of a scan whose operator may round, such as a product or a user's closure, grouped as a block of the GPU groups it.

use core::mem::MaybeUninit;
use std::boxed::Box;
use std::vec::Vec;

use super::{Carry, Results, Scanner, Step, Tile, for_each_step};
use crate::access::Source;
use crate::grid::cpu::prefetch::prefetch_items;
use crate::grid::cpu::reduce::LANES;
use crate::grid::thread_items::scan_item;
use crate::operator::Operator;
use crate::simt::{Native, Vector};

impl<A: Copy> Carry<A> {
    const EMPTY: Self = Self { tails: 0, out: None, high: None };

    #[inline(always)]
    fn then(self, right: Self, operator: &impl Operator<Accumulator = A>) -> Self {
        let out = if right.tails > 0 { right.out } else { operator.join(self.out, right.out) };
        Self { tails: self.tails + right.tails, out, high: None }
    }
}

/// The Kogge-Stone scan of each warp of `lanes`.
#[inline(never)]
fn scan_warps<T: Copy>(lanes: &mut [T], combine: impl Fn(T, T) -> T) {
    for warp in lanes.chunks_mut(LANES) {
        for distance in (0..LANES.ilog2()).map(|round| 1 << round) {
            // A whole warp's round has constant bounds and reads a copy, so that LLVM can vectorise it.
            if let Ok(warp) = <&mut [T; LANES]>::try_from(&mut *warp) {
                let before = *warp;
                (distance..LANES)
                    .for_each(|lane| warp[lane] = combine(before[lane - distance], before[lane]));
            } else {
                (distance..warp.len())
                    .rev()
                    .for_each(|lane| warp[lane] = combine(warp[lane - distance], warp[lane]));
            }
        }
    }
}

/// Scans the threads' carries within each warp, and returns the scan of the warps'.
#[inline(always)]
fn scan_block<T: Copy>(lanes: &mut [T], combine: impl Fn(T, T) -> T + Copy) -> Vec<T> {
    scan_warps(lanes, combine);
    let mut warps: Vec<_> = lanes.chunks(LANES).map(|warp| warp[warp.len() - 1]).collect();
    scan_warps(&mut warps, combine);
    warps
}

impl<T: Copy, S: Source<Item = T>, Op: Operator<Item = T, Output = T>, const IS_SEGMENTED: bool>
    Scanner<'_, S, Op, IS_SEGMENTED>
{
    #[inline(always)]
    pub(super) unsafe fn scan_as_block(
        &self,
        Tile { items: range, turn, .. }: Tile<'_, Op::Accumulator, IS_SEGMENTED>,
        mut results: impl Results<T>,
    ) {
        let (operator, per_thread) = (self.operator, self.items_per_thread);
        let (mut items, mut lanes) =
            (Box::new_uninit_slice(range.len()), Box::new_uninit_slice(range.len().div_ceil(per_thread)));
        // A warp's items are folded while they are in the L1 cache, and while later ones are prefetched.
        let warps = items.chunks_mut(LANES * per_thread).zip(lanes.chunks_mut(LANES));
        for (first, (items, lanes)) in range.clone().step_by(LANES * per_thread).zip(warps) {
            Self::fold_threads(
                self.source,
                operator,
                (first, per_thread),
                load(self.source, first, items),
                lanes,
            );
        }
        let lanes = lanes.assume_init_mut();
        let warps = scan_block(lanes, |left, right| operator.combine(left, right));
        let before_tile =
            turn.take(|carry| carry.out.replace(operator.extend(carry.out, warps[warps.len() - 1])));

        // Each thread's inclusive prefix within its warp becomes its exclusive prefix in the whole scan.
        for (warp, lanes) in lanes.chunks_mut(LANES).enumerate() {
            let before_warp = operator.join(before_tile, warp.checked_sub(1).map(|earlier| warps[earlier]));
            lanes.copy_within(..lanes.len() - 1, 1);
            if let Some(before_warp) = before_warp {
                lanes[0] = before_warp;
                lanes[1..].iter_mut().for_each(|lane| *lane = operator.combine(before_warp, *lane));
            }
        }
        let (mut items, mut prefixes, mut first) = (items.assume_init_ref(), &*lanes, range.start);
        if before_tile.is_none() {
            // The first thread of an inclusive scan has no prefix.
            let (own, mut running) =
                (items.split_off(..per_thread.min(items.len())).unwrap_or_default(), None);
            own.iter().enumerate().for_each(|(at, &item)| {
                results.put(first + at, scan_item(operator, &mut running, item, false))
            });
            (prefixes, first) = (&prefixes[1..], first + own.len());
        }
        Self::scan_threads(operator, (first, per_thread, self.initial.is_some()), items, prefixes, results);
    }

    /// Fills `lanes` with what each thread folds of `items`, a vector at a time. Those are the source's from `first` on.
    #[inline(never)]
    unsafe fn fold_threads(
        source: &S,
        operator: &Op,
        (first, per_thread): (usize, usize),
        items: &[T],
        lanes: &mut [MaybeUninit<Op::Accumulator>],
    ) {
        let mut sum = MaybeUninit::uninit();
        for_each_step::<T, IS_SEGMENTED>(
            items.len(),
            per_thread,
            #[inline(always)]
            |Step { start, count, thread, is_threads_first }| {
                prefetch_items(source, first + start, count);
                let load = |at: usize| *items.get_unchecked(at);
                let width = count.min(Vector::<T>::LEN as usize);
                let fold = |vector| {
                    operator
                        .fold_all(None, (0..width).map(|at| load(start + vector * width + at)))
                        .unwrap_unchecked()
                };
                let own = (0..count / width)
                    .map(fold)
                    .reduce(|left, right| operator.combine(left, right))
                    .unwrap_unchecked();
                sum.write(if is_threads_first { own } else { operator.combine(sum.assume_init(), own) });
                *lanes.get_unchecked_mut(thread) = sum;
            },
        );
    }

    /// Has each thread scan its `items` from its prefix. Their results go to the indices from `first` on.
    #[inline(never)]
    unsafe fn scan_threads(
        operator: &Op,
        (first, per_thread, is_exclusive): (usize, usize, bool),
        items: &[T],
        prefixes: &[Op::Accumulator],
        mut results: impl Results<T>,
    ) {
        let Some(mut sum) = prefixes.first().copied() else { return };
        for_each_step::<T, IS_SEGMENTED>(
            items.len(),
            per_thread,
            #[inline(always)]
            |Step { start, count, thread, is_threads_first }| {
                results.expect(first + start, count);
                if is_threads_first {
                    sum = *prefixes.get_unchecked(thread);
                }
                // An exclusive scan has the same results, a place later.
                if is_exclusive {
                    results.put(first + start, operator.finish(sum));
                }
                let mut add = |at: usize| {
                    sum = operator.combine(sum, operator.lift(*items.get_unchecked(at)));
                    operator.finish(sum)
                };
                for at in (0..count - 1).map(|nth| start + nth) {
                    results.put(first + at + usize::from(is_exclusive), add(at));
                }
                let last = add(start + count - 1);
                if !is_exclusive {
                    results.put(first + start + count - 1, last);
                }
            },
        );
    }

    #[inline(always)]
    pub(super) unsafe fn scan_segments_as_block(
        &self,
        Tile { items: range, tails, turn }: Tile<'_, Op::Accumulator, IS_SEGMENTED>,
        mut results: impl Results<T>,
    ) {
        let (operator, initial, per_thread) = (self.operator, self.initial, self.items_per_thread);
        let mut items = Box::new_uninit_slice(range.len());
        let items = load(self.source, range.start, &mut items);
        let threads = items.chunks(per_thread).zip(tails.chunks(per_thread));
        let add = |carry: Carry<_>, (&item, &is_tail)| {
            let out = Some(operator.extend(carry.out, operator.lift(item)));
            Carry {
                tails: carry.tails + usize::from(is_tail),
                out: if is_tail { initial } else { out },
                high: None,
            }
        };
        let mut lanes: Vec<_> =
            threads.clone().map(|(own, tails)| own.iter().zip(tails).fold(Carry::EMPTY, add)).collect();
        let warps = scan_block(&mut lanes, |left, right| left.then(right, operator));
        let before_tile =
            turn.take(|carry| core::mem::replace(carry, carry.then(warps[warps.len() - 1], operator)));
        results.begin(before_tile.tails);

        for (thread, (own, tails)) in threads.enumerate() {
            let before_warp = (thread / LANES).checked_sub(1).map_or(Carry::EMPTY, |earlier| warps[earlier]);
            let before_lane = if thread.is_multiple_of(LANES) { Carry::EMPTY } else { lanes[thread - 1] };
            let before_warp = before_tile.then(before_warp, operator);
            // A reduction by key scans within the warp, and adds what comes before that only to the warp's first segment.
            let (mut running, mut late) = if self.reduces {
                (before_lane.out, before_warp.out.filter(|_| before_lane.tails == 0))
            } else {
                (before_warp.then(before_lane, operator).out, None)
            };
            for (index, (&item, &is_tail)) in (range.start + thread * per_thread..).zip(own.iter().zip(tails))
            {
                let mut result = scan_item(operator, &mut running, item, initial.is_some());
                if is_tail {
                    if let (Some(late), Some(partial)) = (late.take(), running) {
                        result = operator.finish(operator.combine(late, partial));
                    }
                    running = initial;
                }
                results.put(index, result);
            }
        }
    }
}

/// Fills `items` from the source's from `first` on, so that each is read once.
#[inline(never)]
unsafe fn load<'a, S: Source>(
    source: &S,
    first: usize,
    items: &'a mut [MaybeUninit<S::Item>],
) -> &'a [S::Item] {
    for (at, item) in items.iter_mut().enumerate() {
        item.write(source.read_in::<Native>(first + at));
    }
    items.assume_init_ref()
}
