//! The methods that change which rows a table has, and in what order.

use core::cmp::Ordering;

use super::groups::Groups;
use super::{DeviceIterator, Fused, IntoDeviceIterator};
use crate::access::adaptors::{Dense, Filter, FilterMap, Map, WithPrevious};
use crate::gpu::column_set::ColumnSet;
use crate::gpu::grouping::{ByKey, ByPosition, Grouping};
use crate::gpu::number::Integer;
use crate::gpu::slice::{Slice, SliceMut};
use crate::gpu::sort_key::{SortKey, compare, is_equal};
use crate::gpu::terminals::{
    Effect, MultiPassTerminal, PartitionInPlace, Retain, Scalar, Shuffle, SortByKey, first_of_run, in_three,
    in_two, sort_by,
};

/// Runs of equal items of the iterator `K`.
type ByItemsOf<K> = ByKey<Dense<<K as DeviceIterator>::Source, <K as DeviceIterator>::Select>>;

/// Groups of the rows of `C` that are sorted in place.
type InGroups<C, G> = Groups<InPlace<C, G>, G>;

pub struct InPlace<C, G>(C, G);

/// One [`SliceMut`], or a tuple of two to eight that are equally long: the columns of a table whose rows move together.
#[doc = include_str!("../../../doc/columns.md")]
pub trait Columns: Sized + ColumnSet<Item = <Self as Columns>::Row> {
    /// An item of the slice, or a tuple with one from each.
    type Row: Copy;

    /// Moves the rows that `keeps` accepts to the front, in order, and gives their number.
    ///
    /// The rows after them are valid but unspecified: on the host, `truncate` or `take` the vectors by the count.
    #[inline(always)]
    fn retain<F: Fn(&Self::Row) -> bool + Sync>(self, keeps: F) -> impl Scalar<usize> {
        Retain { source: self.rows(), select: Filter(keeps), table: self }
    }

    /// Moves the first row of each run with equal keys to the front, and gives their number, as `retain` does.
    #[inline(always)]
    fn dedup_by_key<K: SortKey, F: Fn(&Self::Row) -> K + Sync>(self, key: F) -> impl Scalar<usize> {
        let is_same = move |earlier: &Self::Row, later: &Self::Row| is_equal(&key(earlier), &key(later));
        let select = FilterMap(first_of_run(is_same));
        // A tile reads the last row of the tile before it. That tile can overwrite the row only with itself, so the race is harmless.
        Retain { source: WithPrevious(self.rows()), select, table: self }
    }

    /// Sorts the rows by `key`, which is called once for each, unless there is only one. It is stable.
    ///
    /// Scratch is a copy of the rows, and two copies of the keys with an index each.
    #[inline(always)]
    fn sort_by_key<K: SortKey, F: Fn(&Self::Row) -> K + Sync>(self, key: F) -> impl Effect {
        SortByKey { table: self, key }
    }

    /// Sorts the rows with a stable merge sort. Where a key will do, [`sort_by_key`](Self::sort_by_key) is quicker.
    ///
    /// Scratch is a copy of the rows. If `compare` is no total order, as `partial_cmp` is not where there are NaNs,
    /// every row is still there once, in an unspecified order.
    #[inline(always)]
    fn sort_by<F: Fn(&Self::Row, &Self::Row) -> Ordering + Sync>(self, compare: F) -> impl Effect {
        sort_by::<_, false>(self, ByPosition::every(1), compare)
    }

    /// Moves the rows that `test` accepts before the others, keeps both in order, and gives the number of the first.
    ///
    /// Scratch is a copy of the rows.
    #[inline(always)]
    fn partition<F: Fn(&Self::Row) -> bool + Sync>(self, test: F) -> impl Scalar<usize> {
        let parts = PartitionInPlace::<_, _, 2> { table: self, select: Map(in_two(test)) };
        Scalar::map(MultiPassTerminal(parts), |[accepted, _]| accepted)
    }

    /// Like [`partition`](Self::partition), with a part each for the rows that `compare` calls less, equal and greater. It gives
    /// the length of each part.
    #[inline(always)]
    fn partition3<F: Fn(&Self::Row) -> Ordering + Sync>(self, compare: F) -> impl Scalar<[usize; 3]> {
        let select = Map(in_three(compare));
        MultiPassTerminal(PartitionInPlace { table: self, select })
    }

    /// Puts the rows in the order that [`shuffled`](crate::gpu::DeviceIterator::shuffled) gives. Scratch is a copy of them.
    #[inline(always)]
    fn shuffle(self, seed: u64) -> impl Effect {
        MultiPassTerminal(Shuffle { table: self, seed })
    }

    /// Groups to sort, cut as by [`chunks`](crate::gpu::IndexedDeviceIterator::chunks).
    #[inline(always)]
    fn chunks(self, len: usize) -> InGroups<Self, ByPosition<'static>> {
        Groups::new(InPlace(self, ByPosition::every(len)))
    }

    /// Groups to sort, cut as by [`chunks_at`](crate::gpu::IndexedDeviceIterator::chunks_at).
    #[inline(always)]
    fn chunks_at<I: Integer>(self, offsets: Slice<'_, I>) -> InGroups<Self, ByPosition<'_>> {
        Groups::new(InPlace(self, ByPosition::at(offsets)))
    }

    /// Groups to sort, cut as by [`chunk_by_key`](crate::gpu::IndexedDeviceIterator::chunk_by_key).
    #[inline(always)]
    fn chunk_by_key<K>(self, keys: K) -> InGroups<Self, ByItemsOf<K::Iter>>
    where
        K: IntoDeviceIterator<Item: SortKey, Iter: Fused>,
    {
        Groups::new(InPlace(self, ByKey(keys.into_device_iter().into_source())))
    }
}

impl<T: Copy> Columns for SliceMut<'_, T> {
    type Row = T;
}

macro_rules! columns {
    ($($part:ident $_:ident $index:tt),*) => {
        impl<'a, $($part: Copy),*> Columns for ($(SliceMut<'a, $part>,)*) {
            type Row = ($($part,)*);
        }
    };
}

for_each_tuple!(columns);

impl<C: Columns, G: Grouping> InGroups<C, G> {
    /// Sorts the rows of each group, as [`Columns::sort_by`] does.
    #[inline(always)]
    pub fn sort_by(self, compare: impl Fn(&C::Row, &C::Row) -> Ordering + Sync) -> impl Effect {
        sort_by::<_, true>(self.staged.0, self.staged.1, compare)
    }

    /// Sorts the rows of each group by `key`, which is called for both sides of each comparison. It is stable.
    #[inline(always)]
    pub fn sort_by_key<K: SortKey>(self, key: impl Fn(&C::Row) -> K + Sync) -> impl Effect {
        self.sort_by(move |left, right| compare(&key(left), &key(right)))
    }
}
