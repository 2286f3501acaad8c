//! Groups of neighbouring items, each with a result of its own.

use core::cmp::Reverse;
use core::marker::PhantomData;
use core::ops::Range;

use super::lazy::produced;
use super::{DeviceIterator, Results};
use crate::access::Source;
use crate::gpu::fused::Iter;
use crate::gpu::grouping::{ByKey, ByPosition, Grouping, Keys};
use crate::gpu::number::Number;
use crate::gpu::sort_key::SortKey;
use crate::gpu::staging::{Producer, Staged, then};
use crate::gpu::terminals::{
    Combine, GroupLen, GroupRange, GroupReduce, GroupScan, GroupTopK, MultiPassTerminal, Sum, each_group,
    first_least, map_results, mapping,
};
use crate::grid::select::TopK;
use crate::operator::{Operator, Select};

/// Items that have been cut into groups: of neighbours by `chunks`, `chunks_at`, `chunk_by_key` or `group_runs`, or from anywhere by
/// `group_by_key` or `group_by_bin`.
///
/// All can be reduced. Groups of neighbours can also be scanned and searched for their least items, and those of
/// [`Columns`](super::Columns) can be sorted.
/// The work is spread over the GPU whatever the sizes of the groups, and nothing waits for the host.
///
/// A reduction gives one result for each group, in order. If the groups are by key, that comes with the group's key. Otherwise
/// it is an `Option` where an empty group has no result.
///
/// The two zeros of a float are one key, and so are all its NaNs. Of a run's keys, `count` and `first` give the first,
/// and the other reductions the last.
#[doc = include_str!("../../../doc/groups.md")]
#[must_use = "groups do nothing unless the pipeline returns a terminal operation on them"]
pub struct Groups<P, G> {
    /// What makes the items ready, and their grouping.
    pub(super) staged: P,
    grouping: PhantomData<G>,
}

impl<P, G> Groups<P, G> {
    #[inline(always)]
    pub(in crate::gpu) fn new(staged: P) -> Self {
        Self { staged, grouping: PhantomData }
    }
}

impl<'a, T: Copy, S, F, P> Groups<P, ByPosition<'a>>
where
    S: Source + Copy + Sync,
    F: Select<S::Item, Output = T> + Copy + Sync,
    P: Staged<Ready = (Iter<S, F>, ByPosition<'a>)>,
{
    /// Reduces each group by an operator, for the built-in pipelines.
    #[doc(hidden)]
    #[inline(always)]
    pub fn fold<Op: Operator<Item = T, Output = T>>(self, operator: Op) -> impl Results<Option<T>> {
        self.each(|Iter { source, select }, grouping| {
            each_group(source, grouping, GroupReduce(mapping(select, operator)))
        })
    }

    /// The items of each group, combined.
    #[inline(always)]
    pub fn reduce(self, combine: impl Fn(T, T) -> T + Sync) -> impl Results<Option<T>> {
        self.fold(Combine::in_order(combine))
    }

    /// The sum of each group, as [`DeviceIterator::sum`] adds.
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
        self.each(|items, grouping| each_group(items.source, grouping, GroupLen))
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

impl<T: Copy, S, F, P, Labels: Keys> Groups<P, ByKey<Labels>>
where
    S: Source + Copy + Sync,
    F: Select<S::Item, Output = T> + Copy + Sync,
    P: Staged<Ready = (Iter<S, F>, ByKey<Labels>)>,
{
    /// Reduces each group by an operator, for the built-in pipelines.
    #[doc(hidden)]
    #[inline(always)]
    pub fn fold<Op: Operator<Item = T, Output = T>>(self, operator: Op) -> impl Results<(Labels::Item, T)> {
        self.each(|items, grouping| each_group(items.dense(), grouping, GroupReduce(operator)))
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
        self.each(|items, grouping| each_group(items.source, grouping, work))
    }

    /// The key and the first item of each group. No other item is read.
    #[inline(always)]
    pub fn first(self) -> impl Results<(Labels::Item, T)> {
        self.each(|items, grouping| {
            let source = items.dense();
            // SAFETY: a group by key is never empty, and its range lies within the source.
            let work = GroupRange(move |items: Range<usize>| unsafe { source.read(items.start) });
            each_group(source, grouping, work)
        })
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

impl<T: Copy, S, F, P, G: Grouping> Groups<P, G>
where
    S: Source + Copy + Sync,
    F: Select<S::Item, Output = T> + Copy + Sync,
    P: Staged<Ready = (Iter<S, F>, G)>,
{
    /// The results of the algorithm that `build` makes of the items and their grouping.
    #[inline(always)]
    fn each<U: Copy, A: Producer<Item = U>>(self, build: impl FnOnce(Iter<S, F>, G) -> A) -> impl Results<U> {
        produced(then(self.staged, |(items, grouping)| build(items, grouping)))
    }

    #[inline(always)]
    #[expect(clippy::type_complexity)]
    fn keyed_by<K>(
        self,
        key: impl Fn(&T) -> K + Sync + Copy,
    ) -> Groups<impl Staged<Ready = (Iter<S, impl Select<S::Item, Output = (K, T)> + Copy + Sync>, G)>, G>
    {
        Groups::new(then(self.staged, move |(items, grouping)| {
            (items.mapped(move |item| (key(&item), item)), grouping)
        }))
    }

    /// The scan is exclusive if there is an `initial` value.
    #[inline(always)]
    pub(in crate::gpu) fn scan<Op: Operator<Item = T, Output = T>>(
        self,
        operator: Op,
        initial: Option<T>,
    ) -> impl Results<T> {
        let initial = initial.map(|initial| operator.lift(initial));
        self.each(move |items, grouping| each_group(items.dense(), grouping, GroupScan(operator, initial)))
    }

    /// For each item, all those of its group up to and including it, combined.
    ///
    /// To add floats, use [`inclusive_sum`](Self::inclusive_sum): see [`DeviceIterator::inclusive_scan`].
    #[inline(always)]
    pub fn inclusive_scan(self, combine: impl Fn(T, T) -> T + Sync) -> impl Results<T> {
        self.scan(Combine::in_order(combine), None)
    }

    /// For each item, `initial` and all those of its group before it, combined.
    #[inline(always)]
    pub fn exclusive_scan(self, initial: T, combine: impl Fn(T, T) -> T + Sync) -> impl Results<T> {
        self.scan(Combine::in_order(combine), Some(initial))
    }

    /// For each item, the sum of those of its group up to and including it, as [`DeviceIterator::inclusive_sum`] adds.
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
    ) -> impl Results<(usize, T)> {
        self.each(move |items, grouping| {
            let (keys, item_at_index) = (items.mapped(move |item| key(&item)).dense(), items.item_at_index());
            map_results(MultiPassTerminal(GroupTopK(TopK { keys, k }, grouping)), move |found| {
                item_at_index(found.index)
            })
        })
    }

    /// Like [`k_smallest_by_key`](Self::k_smallest_by_key), for the greatest keys. Of equal keys, the earlier still comes first.
    #[inline(always)]
    pub fn k_largest_by_key<K: SortKey>(
        self,
        k: usize,
        key: impl Fn(&T) -> K + Sync + Copy,
    ) -> impl Results<(usize, T)> {
        self.k_smallest_by_key(k, move |item| Reverse(key(item)))
    }
}
