//! Pre-aggregation by key. If the operator may round, this leaves the very rows that the GPU's warps do.

use core::ops::Range;
use std::vec;
use std::vec::Vec;

use super::Work;
use super::aggregate_bins::Peers;
use super::reduce::LANES;
use crate::access::{Destination, Source};
use crate::grid::Sink;
use crate::grid::aggregate::CombineKeys;
use crate::operator::{Operator, Select};
use crate::simt::Native;
use crate::tuning::{KEY_PROBES, MAX_TRIAL_ROWS, TRIAL_LEN};

/// The size of a thread's table, where any grouping will do. It stays in the L2 cache.
const TABLE_BYTES: usize = 512 << 10;

/// How many items share such a table, for each of its slots.
const ITEMS_PER_SLOT: usize = 8;

impl<K: Copy, S: Source, F, Op: Operator, H, E> CombineKeys<'_, S, F, Op, H, E>
where
    F: Select<S::Item, Output = (K, Op::Item)>,
    H: Fn(&K) -> u64,
    E: Fn(&K, &K) -> bool,
{
    pub(in crate::grid) unsafe fn run_on_cpu(
        &self,
        sink: &Sink<impl Destination<Item = (K, Op::Accumulator)>>,
    ) {
        let len = self.source.count();
        let write = |rows: Vec<_>, first: usize| {
            (first..).zip(rows).for_each(|(at, row)| sink.places.write_in::<Native>(at, row))
        };
        let combine_each = |work: Work, first, combine: &dyn Fn(Range<usize>) -> Vec<_>| {
            work.in_order(first, |range, turn| {
                let rows = combine(range);
                let first = turn.add(rows.len());
                write(rows, first);
            })
        };
        sink.report(if const { Op::MAY_ROUND && size_of::<Op::Accumulator>() > 0 } {
            let (trial, rest) = (self.combine_as_warp(0..len.min(TRIAL_LEN)), len.saturating_sub(TRIAL_LEN));
            let first = trial.len();
            write(trial, 0);
            combine_each(Work::items(rest).in_tiles(self.ranges().range_len(rest)), first, &|range| {
                let range = TRIAL_LEN + range.start..TRIAL_LEN + range.end;
                if first > MAX_TRIAL_ROWS {
                    self.rows_of(range).collect()
                } else {
                    self.combine_as_warp(range)
                }
            })
        } else {
            let slots = (TABLE_BYTES / size_of::<(K, Op::Accumulator, bool)>())
                .min(2 * len)
                .max(2)
                .next_power_of_two();
            combine_each(Work::items(len).in_tiles(slots * ITEMS_PER_SLOT), 0, &|range| {
                self.combine_in_order(range, slots)
            })
        });
    }

    #[inline(always)]
    unsafe fn rows_of(&self, range: Range<usize>) -> impl Iterator<Item = (K, Op::Accumulator)> {
        let kept = range.filter_map(|index| self.select.select(self.source.read_in::<Native>(index)));
        kept.map(|(key, item)| (key, self.operator.lift(item)))
    }

    /// The rows that are left of `range` by a table of so many `slots`: the items that spill, and then the totals.
    #[inline(never)]
    unsafe fn combine_in_order(&self, range: Range<usize>, slots: usize) -> Vec<(K, Op::Accumulator)> {
        let (mut table, mut rows, mut items) = (vec![None; slots], Vec::new(), self.rows_of(range));
        let (mut hits, mut filled) = (0, Vec::new());
        'items: for (key, item) in &mut items {
            let first = ((self.hash)(&key) >> (u64::BITS - slots.ilog2())) as usize;
            for probe in 0..KEY_PROBES as usize {
                let slot = (first + probe) & (slots - 1);
                match &mut table[slot] {
                    Some((owner, total)) if (self.is_same)(owner, &key) => {
                        (*total, hits) = (self.operator.combine(*total, item), hits + 1)
                    }
                    Some(_) => continue,
                    free => {
                        *free = Some((key, item));
                        filled.push(slot);
                    }
                }
                continue 'items;
            }
            rows.push((key, item));
            // The keys are too many for the table, so the rest are left to the sort.
            if rows.len() > slots / 2 + hits {
                break;
            }
        }
        rows.extend(filled.into_iter().filter_map(|slot| table[slot]));
        rows.extend(items);
        rows
    }

    /// The rows that one of the GPU's warps leaves of `range`.
    #[inline(never)]
    unsafe fn combine_as_warp(&self, range: Range<usize>) -> Vec<(K, Op::Accumulator)> {
        let slots = Self::SLOTS as usize;
        let (mut keys, mut totals, mut peers) = (vec![None; slots], vec![None; slots], Peers::new(slots));
        let (mut rows, mut row, mut placed) =
            (Vec::new(), Vec::with_capacity(LANES), Vec::with_capacity(LANES));
        for first in range.clone().step_by(LANES) {
            row.clear();
            let with_slot =
                |(key, item)| (key, item, ((self.hash)(&key) >> (u64::BITS - slots.ilog2())) as usize);
            row.extend(self.rows_of(first..range.end.min(first + LANES)).map(with_slot));

            // The lanes probe in step, and the first that finds a slot free claims it.
            let mut looking = !u32::MAX.unbounded_shl(row.len() as u32);
            for _ in 0..KEY_PROBES {
                let mut lanes = looking;
                while lanes != 0 {
                    let (key, _, slot) = &mut row[lanes.trailing_zeros() as usize];
                    if (self.is_same)(keys[*slot].get_or_insert(*key), key) {
                        looking ^= 1 << lanes.trailing_zeros();
                    } else {
                        *slot = (*slot + 1) % slots;
                    }
                    lanes &= lanes - 1;
                }
            }
            placed.clear();
            for (lane, &(key, item, slot)) in row.iter().enumerate() {
                if looking >> lane & 1 == 0 { placed.push((slot, item)) } else { rows.push((key, item)) }
            }
            peers.add(self.operator, &mut totals, &placed);
        }
        rows.extend(keys.into_iter().zip(totals).filter_map(|(key, total)| key.zip(total)));
        rows
    }
}
