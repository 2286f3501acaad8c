//! The terminal operations that need the place of each item, and read some items more than once.

use core::cmp::{Ordering, Reverse};

use super::groups::Groups;
use super::kinds::{Fused, Reread, Rereading, ToReread};
use super::lazy::{Placing, expanding, produced};
use super::{DeviceIterator, IntoDeviceIterator, Results};
use crate::access::Source;
use crate::access::adaptors::Dense;
use crate::gpu::fused::Iter;
use crate::gpu::grouping::{ByKey, ByPosition};
use crate::gpu::number::Integer;
use crate::gpu::slice::Slice;
use crate::gpu::sort_key::SortKey;
use crate::gpu::staging::{Now, Staged, then};
use crate::gpu::terminals::{FlatMap, Merged, MultiPassTerminal, Scalar, SetOperation};
use crate::grid::merge::SetOp;
use crate::grid::select::RadixSelect;

/// Runs of equal items of the iterator `K`.
type ByItemsOf<K> = ByKey<Dense<<K as Reread>::RereadSource, <K as Reread>::RereadSelect>>;

/// The groups of `Self` by a grouping of this type.
macro_rules! GroupsBy {
    ($grouping:ty) => { Groups<impl Staged<Ready = (Rereading<Self>, $grouping)>, $grouping> };
}

macro_rules! set_operations {
    ($($(#[$doc:meta])* $name:ident: $in_both:literal, $only_left:literal, $only_right:literal;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        fn $name<O, F>(self, other: O, compare: F) -> impl Results<Self::Item>
        where
            Self: Reread,
            O: IntoDeviceIterator<Item = Self::Item, Iter: Reread>,
            F: Fn(&Self::Item, &Self::Item) -> Ordering + Sync,
        {
            self.set_operation(other, compare, SetOp { in_both: $in_both, only_left: $only_left, only_right: $only_right })
        }
    )*};
}

/// The algorithms that need the place of each item. Every [`DeviceIterator`] has them, and after a filter they begin a new stage.
///
/// Except for `flat_map`, the methods here may call the closures before them, and their own, more than once for an item.
#[doc = include_str!("../../../doc/indexed.md")]
pub trait IndexedDeviceIterator: DeviceIterator {
    /// Groups of `len` items, but for a shorter last one. A length of zero gives an error.
    #[inline(always)]
    fn chunks(self, len: usize) -> GroupsBy!(ByPosition<'static>)
    where
        Self: Reread,
    {
        Groups::new((ToReread(self), Now(ByPosition::every(len))))
    }

    /// The groups between neighbouring `offsets`, which have 32 or 64 bits.
    ///
    /// The offsets need not start at zero or end at the length. The items outside them are in no group: a sort leaves them alone,
    /// and a scan starts afresh at each. Offsets that fall or pass the length give a `BadOffset` error.
    #[inline(always)]
    fn chunks_at<'a, I: Integer>(self, offsets: Slice<'a, I>) -> GroupsBy!(ByPosition<'a>)
    where
        Self: Reread,
    {
        Groups::new((ToReread(self), Now(ByPosition::at(offsets))))
    }

    /// The groups of neighbours whose `keys`, which must be equally many, are equal.
    ///
    /// After a filter, make pairs of a key and a value, and use [`group_runs`](super::KeyedDeviceIterator::group_runs).
    #[inline(always)]
    fn chunk_by_key<K>(self, keys: K) -> GroupsBy!(ByItemsOf<K::Iter>)
    where
        Self: Reread,
        K: IntoDeviceIterator<Item: SortKey, Iter: Reread>,
    {
        Groups::new((ToReread(self), then(ToReread(keys.into_device_iter()), |keys| ByKey(keys.dense()))))
    }

    /// The items of the iterators that `expand` makes, one after another. Every result is equal work, whichever item
    /// it comes from.
    ///
    /// `expand` and the closures before it are called once for each item, and the iterators wait in scratch. The host cannot
    /// know how many results there are, so `collect` and `to_vec` wait for the count. More than `isize::MAX` give a
    /// `TooManyResults` error, and so do more than 2^44 that a later stage reads.
    ///
    /// A reduction, a histogram or an effect can follow with no wait. Before any other stage the call waits for the count, unless
    /// [`take`](DeviceIterator::take) gives a bound.
    #[inline(always)]
    fn flat_map<R, F>(self, expand: F) -> impl Results<R::Item>
    where
        Self::Item: Copy,
        R: IntoDeviceIterator<Iter: Fused>,
        F: Fn(Self::Item) -> R + Sync,
    {
        let results = move |item| expand(item).into_device_iter().into_source();
        expanding(then(Placing(self), |items| FlatMap::<_, _, false> { source: items.dense(), results }))
    }

    /// The items and those of `other`, which are both sorted by `compare`, in order. Of equal items, these come first.
    ///
    /// If an input is not sorted, the call gives a `NotSorted` error. So it does if `compare` is no total order, and
    /// contradicts itself in a way that would lose an item.
    #[inline(always)]
    fn merge_by<O, F>(self, other: O, compare: F) -> impl Results<Self::Item>
    where
        Self: Reread,
        O: IntoDeviceIterator<Item = Self::Item, Iter: Reread>,
        F: Fn(&Self::Item, &Self::Item) -> Ordering + Sync,
    {
        let inputs = (ToReread(self), ToReread(other.into_device_iter()));
        produced(then(inputs, move |(left, right)| {
            MultiPassTerminal(Merged { left: left.dense(), right: right.dense(), compare })
        }))
    }

    set_operations! {
        /// The union of two inputs that are sorted as for `merge_by`. Where `m` items here equal `n` of `other`, it keeps all
        /// `m`, then the last `n - m` of the `n`.
        union_by: true, true, true;
        /// The intersection of two inputs that are sorted as for `merge_by`. Where `m` items here equal `n` of `other`, it keeps
        /// the first `min(m, n)` of the `m`.
        intersection_by: true, false, false;
        /// The difference of two inputs that are sorted as for `merge_by`. Where `m` items here equal `n` of `other`, it keeps
        /// the last `m - n` of the `m`.
        difference_by: false, true, false;
        /// The symmetric difference of two inputs that are sorted as for `merge_by`. Where `m` items here equal `n` of `other`, it
        /// keeps the last `m - n` of the `m`, or the last `n - m` of the `n`.
        symmetric_difference_by: false, true, true;
    }

    #[doc(hidden)]
    #[inline(always)]
    fn set_operation<O, F>(self, other: O, compare: F, op: SetOp) -> impl Results<Self::Item>
    where
        Self: Reread,
        O: IntoDeviceIterator<Item = Self::Item, Iter: Reread>,
        F: Fn(&Self::Item, &Self::Item) -> Ordering + Sync,
    {
        let inputs = (ToReread(self), ToReread(other.into_device_iter()));
        produced(then(inputs, move |(left, right)| {
            MultiPassTerminal(SetOperation(Merged { left: left.dense(), right: right.dense(), compare }, op))
        }))
    }

    /// The `k` items with the least keys, or all if there are fewer, as a stable sort would have them. Each comes after its index.
    #[inline(always)]
    fn k_smallest_by_key<K: SortKey, F>(self, k: usize, key: F) -> impl Results<(usize, Self::Item)>
    where
        Self: Reread,
        F: Fn(&Self::Item) -> K + Sync + Copy,
    {
        self.chunks(usize::MAX).k_smallest_by_key(k, key)
    }

    /// Like [`k_smallest_by_key`](Self::k_smallest_by_key), for the greatest keys. Of equal keys, the earlier still comes first.
    #[inline(always)]
    fn k_largest_by_key<K: SortKey, F>(self, k: usize, key: F) -> impl Results<(usize, Self::Item)>
    where
        Self: Reread,
        F: Fn(&Self::Item) -> K + Sync + Copy,
    {
        self.k_smallest_by_key(k, move |item| Reverse(key(item)))
    }

    /// The item that a stable sort by `key` would put at `index`, after the index that it has now. Nothing moves.
    ///
    /// This radix select reads the items once for each 11 bits of a key and of an index.
    #[inline(always)]
    fn select_nth_by_key<K: SortKey, F>(
        self,
        index: usize,
        key: F,
    ) -> impl Scalar<Option<(usize, Self::Item)>>
    where
        Self: Reread,
        F: Fn(&Self::Item) -> K + Sync + Copy,
    {
        then(ToReread(self), move |items| {
            // SAFETY: in a pipeline every source holds its count, so asking for it reads no memory.
            let (len, low_bits) =
                (unsafe { items.source.count() }, usize::BITS - items.source.capacity().leading_zeros());
            // A `key` that gives different answers for one item can lead to any index, so the index is clamped.
            let find = move |found: Option<u64>| {
                found.map(|at| (at as usize).min(len - 1)).map(items.item_at_index())
            };
            let Iter { source, select } = items.keys_with_indices(key);
            Scalar::map(MultiPassTerminal(RadixSelect { source, select, index, low_bits }), find)
        })
    }
}

impl<I: DeviceIterator> IndexedDeviceIterator for I {}
