//! One tile of a scan whose operator never rounds, so that any grouping will do.

use core::mem::MaybeUninit;
use std::boxed::Box;

use super::{Carry, Results, Scanner, Tile, count_tails, is_tail};
use crate::access::Source;
use crate::grid::cpu::prefetch::{prefetch_items, strips};
use crate::operator::Operator;
use crate::simt::Native;

impl<T: Copy, S: Source<Item = T>, Op: Operator<Item = T, Output = T>, const IS_SEGMENTED: bool>
    Scanner<'_, S, Op, IS_SEGMENTED>
{
    #[inline(always)]
    pub(super) unsafe fn scan_exactly(
        &self,
        Tile { items, tails, turn }: Tile<'_, Op::Accumulator, IS_SEGMENTED>,
        mut results: impl Results<T>,
    ) {
        let (operator, initial, len) = (self.operator, self.initial, items.len());
        let (own_tails, open) =
            (count_tails(tails), tails.iter().rposition(|&is_tail| is_tail).map_or(0, |last| last + 1));
        let mut buffer = Box::new_uninit_slice(len);
        let (closed_part, open_part) = buffer.split_at_mut(open);
        if IS_SEGMENTED {
            Self::lift_items(self.source, operator, items.start, closed_part);
        }
        let out = Self::lift_items(self.source, operator, items.start + open, open_part);
        let lifted = buffer.assume_init_ref();
        let before = turn.take(|carry| {
            let out = operator.join(if own_tails > 0 { initial } else { carry.out }, out);
            core::mem::replace(carry, Carry { tails: carry.tails + own_tails, out, high: None })
        });
        results.begin(before.tails);

        // The one loop that cannot be vectorised makes the stores, whose cache misses it hides.
        let mut sum = operator.extend(before.out, lifted[0]);
        results.put(
            items.start,
            operator.finish(if initial.is_some() { before.out.unwrap_or(sum) } else { sum }),
        );
        for strip in strips(1..len, size_of::<T>()) {
            results.expect(items.start + strip.start, strip.len());
            let strip = strip.clone().zip(&lifted[strip]);
            if let Some(initial) = initial {
                for (at, &item) in strip {
                    let before = if is_tail::<IS_SEGMENTED>(tails, at - 1) { initial } else { sum };
                    results.put(items.start + at, operator.finish(before));
                    sum = operator.combine(before, item);
                }
            } else {
                for (at, &item) in strip {
                    sum = if is_tail::<IS_SEGMENTED>(tails, at - 1) {
                        item
                    } else {
                        operator.combine(sum, item)
                    };
                    results.put(items.start + at, operator.finish(sum));
                }
            }
        }
    }

    /// Fills `lifted` from the items from `first` on, so that each is read once, and returns their reduction.
    #[inline(never)]
    unsafe fn lift_items(
        source: &S,
        operator: &Op,
        first: usize,
        lifted: &mut [MaybeUninit<Op::Accumulator>],
    ) -> Option<Op::Accumulator> {
        let mut sum = *lifted.first_mut()?.write(operator.lift(source.read_in::<Native>(first)));
        for strip in strips(1..lifted.len(), S::ITEM_BYTES) {
            prefetch_items(source, first + strip.start, strip.len());
            for (at, place) in strip.clone().zip(&mut lifted[strip]) {
                sum =
                    operator.combine(sum, *place.write(operator.lift(source.read_in::<Native>(first + at))));
            }
        }
        Some(sum)
    }
}
