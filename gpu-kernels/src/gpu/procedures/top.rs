//! The `k` least items, in order. A key is sorted together with its index, which settles ties and finds the item again.

use super::{Procedure, check_finite};
use crate::block::Fold;
use crate::gpu::SortKey;
use crate::gpu::ends::{Combine, mapped, mapping};
use crate::gpu::entry::Survey;
use crate::gpu::groups::Grouping;
use crate::gpu::iter::{Dense, Iter, KeepsAll};
use crate::gpu::sort_key::is_less;
use crate::grid::groups::{Cuts, expand, reduce_groups};
use crate::grid::merge::{MergeSort, Table};
use crate::grid::{Side, Sink, Steps};
use crate::operator::Select;
use crate::sequence::{Computed, Destination, Length, Refusal, Source, Span};
use crate::simt::opaque;
use crate::tuning::MOST_SORTED_FOR_TOP;

/// Gives the indices of the least keys.
///
/// The keys are cut into equal *shares*. Only the `k` shares with the least minima can hold any of the `k` least keys. So
/// it sorts the minima, and then the keys of those shares: about `sqrt(k * len)` each time.
pub struct Smallest<S, F> {
    pub keys: Iter<S, F>,
    pub k: usize,
}

/// A sort, in `table`, that is after the `limit` least of `len` keys.
#[inline(always)]
fn partial_sort<K: SortKey>(
    [table, spare]: [Span<K>; 2],
    (capacity, len): (usize, usize),
    limit: usize,
) -> MergeSort<Span<K>, impl Fn(K) -> K, impl Fn(K) -> K, impl Fn(&K, &K) -> bool> {
    MergeSort { table, spare, capacity, len, limit, view: |key| key, restore: |key| key, is_less }
}

impl<K: SortKey, S: Source + Copy, F: Select<S::Item, Output = (K, usize)> + KeepsAll + Copy> Smallest<S, F> {
    /// The logarithm of the length of a share, unless shares are of no use.
    #[inline(always)]
    fn share_bits(&self) -> Option<u32> {
        let capacity = self.keys.source.capacity();
        let bits = self.k.leading_zeros().saturating_sub(capacity.leading_zeros()).div_ceil(2);
        (capacity > MOST_SORTED_FOR_TOP && bits > 1).then_some(bits)
    }

    #[inline(always)]
    unsafe fn find_minima<M: Side>(&self, steps: &mut Steps<M>, cuts: &Cuts, minima: Span<(K, usize)>) {
        let least = Combine::in_any_order(|left, right| if is_less(&right, &left) { right } else { left });
        // No share is empty.
        let places = mapped(|least: Option<_>| least.unwrap_unchecked(), minima);
        let fold = Fold { source: &self.keys.source, operator: &mapping(self.keys.select, least) };
        reduce_groups(steps, fold, cuts, &Sink::fitting(places, steps.faults));
    }
}

impl<K: SortKey, S: Source + Copy, F: Select<S::Item, Output = (K, usize)> + KeepsAll + Copy> Procedure
    for Smallest<S, F>
{
    type Item = usize;
    type Row = (K, usize);

    fn check(&self) -> Result<(), Refusal> {
        check_finite(&self.keys.source)
    }

    #[inline(always)]
    unsafe fn survey(&self) -> Survey {
        let source = &self.keys.source;
        Survey::giving(source.capacity().min(self.k), source.count().min(self.k), source.capacity())
    }

    #[inline(always)]
    unsafe fn direct<M: Side>(&self, steps: &mut Steps<M>, sink: &Sink<impl Destination<Item = usize>>) {
        let (keys, k, share_bits) = (Dense::new(self.keys), self.k, self.share_bits());
        let (capacity, len, bits) = (keys.capacity(), keys.count(), share_bits.unwrap_or(0));
        let [most_shares, shares] =
            if share_bits.is_some() { [capacity >> bits, len >> bits] } else { [0; 2] };
        // The keys after the last whole share are always candidates.
        let (chosen, rest) = (shares.min(k) << bits, shares << bits);
        let most_candidates = if share_bits.is_some() { capacity.min((k + 1) << bits) } else { capacity };
        let first = Span::NONE.spare(steps, most_shares.max(most_candidates));
        let second = first.spare(steps, first.capacity());
        if share_bits.is_some() {
            self.find_minima(steps, &Cuts::even(most_shares << bits, rest, 1 << bits), first);
        }

        // A loop gives the two sorts one copy of the code.
        let mut is_last = opaque(share_bits.is_none());
        loop {
            let sort = if is_last {
                let candidate = |place: usize| match place.checked_sub(chosen) {
                    None => {
                        keys.read(first.read(place >> bits).1 >> bits << bits | place & ((1 << bits) - 1))
                    }
                    Some(place) => keys.read(rest + place),
                };
                let count = chosen + len - rest;
                let source =
                    Computed { capacity: most_candidates, length: Length::exactly(count), item: candidate };
                steps.transfer(most_candidates, count, &source, &second);
                partial_sort([second, first], (most_candidates, count), k)
            } else {
                partial_sort([first, second], (most_shares, shares), k)
            };
            sort.all(steps, &sort.table);
            if is_last {
                break;
            }
            is_last = opaque(true);
        }
        steps.for_each(
            capacity.min(k),
            #[inline(always)]
            || sink.fit(len.min(k)),
            #[inline(always)]
            |rank| sink.places.write(rank, second.read(rank).1),
        );
    }
}

/// Gives the indices of the least keys in each group, one group after another.
pub struct SmallestOfGroups<S, G> {
    pub keys: S,
    pub grouping: G,
    pub k: usize,
}

impl<K: SortKey, S: Source<Item = (K, usize)>, G: Grouping> Procedure for SmallestOfGroups<S, G> {
    type Item = usize;
    type Row = (K, usize);

    fn check(&self) -> Result<(), Refusal> {
        self.grouping.check(&self.keys)
    }

    #[inline(always)]
    unsafe fn survey(&self) -> Survey {
        let (capacity, k) = (self.keys.capacity(), self.k);
        match self.grouping.placed().map(|placed| placed.of(&self.keys)) {
            Some(Cuts { chunk_len: chunk_len @ 1.., len, .. }) => {
                let results = |len| len / chunk_len * k.min(chunk_len) + k.min(len % chunk_len);
                Survey::giving(results(capacity), results(len), capacity)
            }
            Some(cuts) => Survey::giving_at_most(capacity.min(cuts.most_groups.saturating_mul(k)), capacity),
            None => Survey::giving_at_most(capacity, capacity),
        }
    }

    #[inline(always)]
    unsafe fn direct<M: Side>(&self, steps: &mut Steps<M>, sink: &Sink<impl Destination<Item = usize>>) {
        let cuts = self.grouping.cuts(steps, &self.keys);
        let table = Span::NONE.spare(steps, cuts.capacity);
        let sort =
            partial_sort([table, table.spare(steps, cuts.capacity)], (cuts.capacity, cuts.len), self.k);
        let marks = sort.groups(steps, &self.keys, &cuts).marks;
        let fronts = Computed {
            capacity: cuts.most_groups,
            length: cuts.groups,
            item: |group| {
                let items = cuts.items(group);
                (items.start, if marks.are_right() { self.k.min(items.end - items.start) } else { 0 })
            },
        };
        let indices = |(start, count): (usize, usize)| Computed {
            capacity: count,
            length: Length::exactly(count),
            item: move |rank| table.read(start + rank).1,
        };
        expand(steps, &fronts, cuts.groups, &indices, sink);
    }
}
