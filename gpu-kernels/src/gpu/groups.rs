//! Groups of neighbouring items, each with a result of its own.

use core::cmp::Reverse;
use core::ops::Range;

use super::fused::Iter;
use super::grouping::{ByKey, ByPosition, Grouping, Keys};
use super::number::Number;
use super::sort_key::SortKey;
use super::terminals::{
    Combine, GroupLen, GroupRange, GroupReduce, GroupScan, GroupTopK, MultiPassTerminal, Results, Sum,
    each_group, first_least, mapping,
};
use crate::access::Source;
use crate::access::adaptors::{KeepsAll, Map};
use crate::grid::select::{Found, TopK};
use crate::operator::{Operator, Select};

/// Items that have been cut into groups of neighbours, by `chunks`, `chunks_at` or `chunk_by_key`.
///
/// Those of an iterator can be reduced, scanned and searched for their least items. Those of [`Columns`](super::Columns) can be sorted.
/// The work is spread over the GPU whatever the sizes of the groups, and nothing waits for the host.
///
/// A reduction gives one result for each group, in order. After `chunk_by_key` that comes with the group's key. Otherwise
/// it is an `Option` where an empty group has no result.
///
/// The two zeros of a float are one key, and so are all its NaNs. Of a group's keys, `count` and `first` give the first,
/// and the other reductions the last.
#[doc = include_str!("../../doc/groups.md")]
#[must_use = "groups do nothing unless the pipeline returns a terminal operation on them"]
pub struct Groups<I, G> {
    pub(super) items: I,
    pub(super) grouping: G,
}

/// Marks groups that are sorted in place.
pub struct InPlace<C>(pub(super) C);

impl<'a, T: Copy, S: Source + Copy, F: Select<S::Item, Output = T> + KeepsAll + Copy>
    Groups<Iter<S, F>, ByPosition<'a>>
{
    /// Reduces each group by an operator, for the built-in pipelines.
    #[doc(hidden)]
    #[inline(always)]
    pub fn fold<Op: Operator<Item = T, Output = T>>(self, operator: Op) -> impl Results<Option<T>> {
        let Iter { source, select } = self.items;
        each_group(source, self.grouping, GroupReduce(mapping(select, operator)))
    }

    /// The items of each group, combined.
    #[inline(always)]
    pub fn reduce(self, combine: impl Fn(T, T) -> T + Sync) -> impl Results<Option<T>> {
        self.fold(Combine::in_order(combine))
    }

    /// The sum of each group, as [`DeviceIterator::sum`](super::DeviceIterator::sum) adds.
    #[inline(always)]
    pub fn sum(self) -> impl Results<T>
    where
        T: Number,
    {
        self.fold(Sum::new()).unwrap_or(T::ZERO)
    }

    /// The length of each group.
    #[inline(always)]
    pub fn count(self) -> impl Results<usize> {
        each_group(self.items.source, self.grouping, GroupLen)
    }

    /// The first item with the least key in each group.
    #[inline(always)]
    pub fn min_by_key<K: SortKey>(self, key: impl Fn(&T) -> K + Sync + Copy) -> impl Results<Option<T>> {
        self.keyed_by(key).reduce(first_least).map(|least| least.map(|(_, item)| item))
    }

    /// The first item with the greatest key in each group.
    #[inline(always)]
    pub fn max_by_key<K: SortKey>(self, key: impl Fn(&T) -> K + Sync + Copy) -> impl Results<Option<T>> {
        self.min_by_key(move |item| Reverse(key(item)))
    }
}

impl<T: Copy, S, F, Labels> Groups<Iter<S, F>, ByKey<Labels>>
where
    S: Source + Copy,
    F: Select<S::Item, Output = T> + KeepsAll + Copy,
    Labels: Keys,
{
    /// Reduces each group by an operator, for the built-in pipelines.
    #[doc(hidden)]
    #[inline(always)]
    pub fn fold<Op: Operator<Item = T, Output = T>>(self, operator: Op) -> impl Results<(Labels::Item, T)> {
        each_group(self.items.dense(), self.grouping, GroupReduce(operator))
    }

    /// The key of each group, and its items combined.
    #[inline(always)]
    pub fn reduce(self, combine: impl Fn(T, T) -> T + Sync) -> impl Results<(Labels::Item, T)> {
        self.fold(Combine::in_order(combine))
    }

    /// The key and the sum of each group.
    #[inline(always)]
    pub fn sum(self) -> impl Results<(Labels::Item, T)>
    where
        T: Number,
    {
        self.fold(Sum::new())
    }

    /// The key and the length of each group.
    #[inline(always)]
    pub fn count(self) -> impl Results<(Labels::Item, usize)> {
        let work = GroupRange(|items: Range<usize>| items.end - items.start);
        each_group(self.items.source, self.grouping, work)
    }

    /// The key and the first item of each group. No other item is read.
    #[inline(always)]
    pub fn first(self) -> impl Results<(Labels::Item, T)> {
        let source = self.items.dense();
        // SAFETY: a group by key is never empty, and its range lies within the source.
        let work = GroupRange(move |items: Range<usize>| unsafe { source.read(items.start) });
        each_group(source, self.grouping, work)
    }

    /// The key of each group, and its first item with the least `key`.
    #[inline(always)]
    pub fn min_by_key<K: SortKey>(
        self,
        key: impl Fn(&T) -> K + Sync + Copy,
    ) -> impl Results<(Labels::Item, T)> {
        self.keyed_by(key).reduce(first_least).map(|(group, (_, item))| (group, item))
    }

    /// The key of each group, and its first item with the greatest `key`.
    #[inline(always)]
    pub fn max_by_key<K: SortKey>(
        self,
        key: impl Fn(&T) -> K + Sync + Copy,
    ) -> impl Results<(Labels::Item, T)> {
        self.min_by_key(move |item| Reverse(key(item)))
    }
}

impl<T: Copy, S: Source + Copy, F: Select<S::Item, Output = T> + KeepsAll + Copy, G: Grouping>
    Groups<Iter<S, F>, G>
{
    #[inline(always)]
    #[expect(clippy::type_complexity)]
    fn keyed_by<K>(
        self,
        key: impl Fn(&T) -> K + Sync + Copy,
    ) -> Groups<Iter<S, impl Select<S::Item, Output = (K, T)> + KeepsAll + Copy>, G> {
        Groups {
            items: self.items.with_select(|before| Map(before, move |item| (key(&item), item))),
            grouping: self.grouping,
        }
    }

    /// The scan is exclusive if there is an `initial` value.
    #[inline(always)]
    pub(super) fn scan<Op: Operator<Item = T, Output = T>>(
        self,
        operator: Op,
        initial: Option<T>,
    ) -> impl Results<T> {
        let initial = initial.map(|initial| operator.lift(initial));
        each_group(self.items.dense(), self.grouping, GroupScan(operator, initial))
    }

    /// For each item, all those of its group up to and including it, combined.
    ///
    /// To add floats, use [`inclusive_sum`](Self::inclusive_sum): see [`DeviceIterator::inclusive_scan`](super::DeviceIterator::inclusive_scan).
    #[inline(always)]
    pub fn inclusive_scan(self, combine: impl Fn(T, T) -> T + Sync) -> impl Results<T> {
        self.scan(Combine::in_order(combine), None)
    }

    /// For each item, `initial` and all those of its group before it, combined.
    #[inline(always)]
    pub fn exclusive_scan(self, initial: T, combine: impl Fn(T, T) -> T + Sync) -> impl Results<T> {
        self.scan(Combine::in_order(combine), Some(initial))
    }

    /// For each item, the sum of those of its group up to and including it, as [`DeviceIterator::inclusive_sum`](super::DeviceIterator::inclusive_sum) adds.
    #[inline(always)]
    pub fn inclusive_sum(self) -> impl Results<T>
    where
        T: Number,
    {
        self.scan(Sum::new(), None)
    }

    /// For each item, the sum of those of its group before it.
    #[inline(always)]
    pub fn exclusive_sum(self) -> impl Results<T>
    where
        T: Number,
    {
        self.scan(Sum::new(), Some(T::ZERO))
    }

    /// Group after group, the `k` items with the least keys, or all if it has fewer. They come as a stable sort would
    /// have them, each after its index among all the items.
    #[inline(always)]
    pub fn k_smallest_by_key<K: SortKey>(
        self,
        k: usize,
        key: impl Fn(&T) -> K + Sync + Copy,
    ) -> impl Results<(usize, T)>
    where
        Iter<S, F>: Sync,
    {
        let item_at_index = self.items.item_at_index();
        self.least_keys(k, key).map(move |found| item_at_index(found.index))
    }

    /// The `k` least keys of each group.
    #[inline(always)]
    pub(super) fn least_keys<K: SortKey>(
        self,
        k: usize,
        key: impl Fn(&T) -> K + Sync + Copy,
    ) -> impl Results<Found<K>> {
        let keys = self.items.with_select(|before| Map(before, move |item| key(&item))).dense();
        MultiPassTerminal(GroupTopK(TopK { keys, k }, self.grouping))
    }

    /// Like [`k_smallest_by_key`](Self::k_smallest_by_key), for the greatest keys. Of equal keys, the earlier still comes first.
    #[inline(always)]
    pub fn k_largest_by_key<K: SortKey>(
        self,
        k: usize,
        key: impl Fn(&T) -> K + Sync + Copy,
    ) -> impl Results<(usize, T)>
    where
        Iter<S, F>: Sync,
    {
        self.k_smallest_by_key(k, move |item| Reverse(key(item)))
    }
}
