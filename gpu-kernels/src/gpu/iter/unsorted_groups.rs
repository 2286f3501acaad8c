//! Groups whose items lie anywhere, each with a result of its own.

use core::cmp::Reverse;

use super::groups::Groups;
use super::lazy::produced;
use super::{DeviceIterator, Results};
use crate::gpu::number::Number;
use crate::gpu::sort_key::SortKey;
use crate::gpu::terminals::{Combine, IntoBins, Sum, by_key, first_least};
use crate::operator::Operator;

/// Marks the groups of `group_by_key`.
pub struct ByAnyKey;

/// Marks the groups of `group_by_bin`.
pub struct ByBin;

impl<K: SortKey, T: Copy, I: DeviceIterator<Item = (K, T)>> Groups<I, ByAnyKey> {
    /// Reduces each group by an operator, for the built-in pipelines.
    #[doc(hidden)]
    #[inline(always)]
    pub fn fold<Op: Operator<Item = T, Output = T> + Copy>(self, operator: Op) -> impl Results<(K, T)> {
        produced(by_key(self.staged, operator))
    }

    #[inline(always)]
    fn map_values<U>(
        self,
        change: impl Fn(T) -> U + Sync,
    ) -> Groups<impl DeviceIterator<Item = (K, U)>, ByAnyKey> {
        Groups::new(self.staged.map(move |(key, value)| (key, change(value))))
    }

    /// Each key, and its values combined in the order in which they come.
    #[inline(always)]
    pub fn reduce(self, combine: impl Fn(T, T) -> T + Sync + Copy) -> impl Results<(K, T)> {
        self.fold(Combine::in_order(combine))
    }

    /// Each key, and the sum of its values.
    #[inline(always)]
    pub fn sum(self) -> impl Results<(K, T)>
    where
        T: Number,
    {
        self.fold(Sum::new())
    }

    /// Each key, and how often it comes.
    #[inline(always)]
    pub fn count(self) -> impl Results<(K, usize)> {
        self.map_values(|_| 1).sum()
    }

    /// Each key, and its first value.
    #[inline(always)]
    pub fn first(self) -> impl Results<(K, T)> {
        self.reduce(|first, _| first)
    }

    /// Each key, and its first value with the least `key`.
    #[inline(always)]
    pub fn min_by_key<L: SortKey>(self, key: impl Fn(&T) -> L + Sync + Copy) -> impl Results<(K, T)> {
        self.map_values(move |value| (key(&value), value))
            .reduce(first_least)
            .map(|(group, (_, value))| (group, value))
    }

    /// Each key, and its first value with the greatest `key`.
    #[inline(always)]
    pub fn max_by_key<L: SortKey>(self, key: impl Fn(&T) -> L + Sync + Copy) -> impl Results<(K, T)> {
        self.min_by_key(move |value| Reverse(key(value)))
    }
}

impl<T: Copy, I: DeviceIterator<Item = (usize, T)>> Groups<(I, usize), ByBin> {
    /// Reduces each group by an operator, for the built-in pipelines.
    #[doc(hidden)]
    #[inline(always)]
    pub fn fold<Op: Operator<Item = T, Output = T> + Copy>(self, operator: Op) -> impl Results<Option<T>> {
        let (items, bins) = self.staged;
        produced(IntoBins { items, bins, operator })
    }

    #[inline(always)]
    fn map_values<U>(
        self,
        change: impl Fn(T) -> U + Sync,
    ) -> Groups<(impl DeviceIterator<Item = (usize, U)>, usize), ByBin> {
        let (items, bins) = self.staged;
        Groups::new((items.map(move |(bin, value)| (bin, change(value))), bins))
    }

    /// The values of each bin, combined in the order in which they come.
    #[inline(always)]
    pub fn reduce(self, combine: impl Fn(T, T) -> T + Sync + Copy) -> impl Results<Option<T>> {
        self.fold(Combine::in_order(combine))
    }

    /// The sum of each bin.
    #[inline(always)]
    pub fn sum(self) -> impl Results<T>
    where
        T: Number,
    {
        self.fold(Sum::new()).unwrap_or(T::ZERO)
    }

    /// The number of values in each bin.
    #[inline(always)]
    pub fn count(self) -> impl Results<usize> {
        self.map_values(|_| 1).sum()
    }

    /// The first value with the least key in each bin.
    #[inline(always)]
    pub fn min_by_key<K: SortKey>(self, key: impl Fn(&T) -> K + Sync + Copy) -> impl Results<Option<T>> {
        self.map_values(move |value| (key(&value), value))
            .reduce(first_least)
            .map(|least| least.map(|(_, value)| value))
    }

    /// The first value with the greatest key in each bin.
    #[inline(always)]
    pub fn max_by_key<K: SortKey>(self, key: impl Fn(&T) -> K + Sync + Copy) -> impl Results<Option<T>> {
        self.min_by_key(move |value| Reverse(key(value)))
    }
}
