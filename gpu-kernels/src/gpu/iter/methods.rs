//! The adaptors and terminal operations of an iterator.

use core::cmp::Ordering;

use super::effects::{ForEach, Scatter};
use super::gather::Gathered;
use super::lazy::{
    Adapted, Placed, Placing, Rearranged, SelectOf, Selecting, SourceOf, adapted, produced, rearranged,
    selecting,
};
use super::zip::Zip;
use super::{IntoDeviceIterator, Results, zip};
use crate::abi::{Executor, Steps};
use crate::access::adaptors::{
    Chained, Dense, Filter, FilterMap, Identity, Map, Reversed, Shuffled, Stepped, Window, WithPrevious,
};
use crate::access::{Destination, ENDLESS, Source};
use crate::gpu::fused::{Counting, Iter, range};
use crate::gpu::number::{Integer, Number};
use crate::gpu::sealed::Sealed;
use crate::gpu::slice::{Slice, SliceMut};
use crate::gpu::sort_key::{SortKey, is_equal};
use crate::gpu::staging::{Filtered, Places, Producer, Staged, Then, ready, then};
use crate::gpu::terminals::{
    BinCounts, Combine, Effect, FindFirst, IsOption, MultiPassTerminal, PartitionInto, Product, Scalar, Sum,
    first_least, first_of_run, in_three, in_two, reduce, scan,
};
use crate::gpu::value::Count;
use crate::operator::Select;

type DenseOf<I> = Dense<SourceOf<I>, SelectOf<I>>;
type Plain<S> = Iter<S, Identity<'static>>;

/// The type of an adaptor that makes `$made` of the placed items of `Self`, and is `Copy` if `Self` is.
macro_rules! Rearranged {
    (source: $source:ty) => { Rearranged!(Iter<$source, SelectOf<Self>>) };
    ($made:ty) => { Rearranged<Self, impl FnOnce(Placed<Self>) -> $made + Copy + Sync> };
}

/// Gives a second iterator over the same items, for an adaptor that looks at neighbours.
///
/// A bound would not do: a function's `impl IndexedDeviceIterator + Copy` does not show that its source is `Copy`.
#[inline(always)]
fn duplicate<S: Source, F>(items: &Iter<S, F>) -> Iter<S, F> {
    const {
        assert!(
            !S::LOADS.borrows && !core::mem::needs_drop::<Iter<S, F>>(),
            "this has to read some items more than once, and cannot: put `.staged()` before it, which keeps the items in scratch"
        )
    };
    // SAFETY: an iterator is used only through shared references, and this one has no destructor and lends no `&mut`.
    unsafe { core::ptr::read(items) }
}

/// Items that are produced in parallel. Any method can follow any other.
///
/// The methods mean what those of `Iterator` do. A closure is called once for each item, in no particular order,
/// and only `position` stops early. An operator need only be associative: it sees
/// real neighbours, the earlier on the left, in a grouping that is the same on every run.
///
/// Adaptors fuse into the kernel that reads the items. A new *stage* begins where a method needs the place of each item after a
/// filter, and after a scan or another algorithm. The items before it wait in scratch, with their number on the device.
///
/// A pipeline may return the iterator itself, as an `impl Sequence<T>`.
#[doc = include_str!("../../../doc/iterator.md")]
#[must_use = "an iterator does nothing unless the pipeline returns it, or a terminal operation on it"]
#[expect(clippy::type_complexity)]
pub trait DeviceIterator:
    Sealed + Staged<Ready = Iter<<Self as DeviceIterator>::Source, <Self as DeviceIterator>::Select>>
{
    /// What the iterator gives.
    type Item;

    #[doc(hidden)]
    type Source: Source;

    #[doc(hidden)]
    type Select: Select<<Self::Source as Source>::Item, Output = Self::Item>;

    #[doc(hidden)]
    type Places: Places;

    /// Whether the items are what an algorithm writes, apart from any closures after it.
    #[doc(hidden)]
    const IS_WRITTEN: bool = false;

    /// Names the iterator's steps, of which the last writes the items to the front of `out`.
    ///
    /// # Safety
    /// The conditions of [`Executor::launch`] hold, and the launch may write `out`.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn write<V: Executor, D: Destination<Item = Self::Item>>(
        self,
        mut steps: Steps<'_, V>,
        out: D,
    ) -> V::Output {
        ready!(self, steps).produce::<V, D>(steps.last(), out)
    }

    /// Like [`write`](Self::write), for a destination that ignores the places, so that a filter need not close its gaps.
    ///
    /// # Safety
    /// The conditions of [`write`](Self::write) hold.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn visit<V: Executor, D: Destination<Item = Self::Item>>(
        self,
        mut steps: Steps<'_, V>,
        out: D,
    ) -> V::Output {
        ready!(self, steps).transfer::<V>(steps.last(), out)
    }

    /// What `change` makes of each item.
    #[inline(always)]
    fn map<U, F: Fn(Self::Item) -> U + Sync>(self, change: F) -> Selecting<Self, Map<F>, Self::Places> {
        selecting(self, Map(change))
    }

    /// The value in each `Option`, or else `default`.
    #[inline(always)]
    fn unwrap_or<T: Copy + Sync>(
        self,
        default: T,
    ) -> Selecting<Self, Map<impl Fn(Self::Item) -> T + Copy + Sync>, Self::Places>
    where
        Self::Item: IsOption<Inner = T>,
    {
        self.map(move |item| item.into_option().unwrap_or(default))
    }

    /// The items that `keeps` accepts, in order.
    #[inline(always)]
    fn filter<F: Fn(&Self::Item) -> bool + Sync>(self, keeps: F) -> Selecting<Self, Filter<F>, Filtered> {
        selecting(self, Filter(keeps))
    }

    /// The values that `choose` gives, in order.
    #[inline(always)]
    fn filter_map<U, F: Fn(Self::Item) -> Option<U> + Sync>(
        self,
        choose: F,
    ) -> Selecting<Self, FilterMap<F>, Filtered> {
        selecting(self, FilterMap(choose))
    }

    /// The items whose flag in `mask` is set. The flags must be equally many, and may be a validity bitmap's [`bits`](Slice::bits).
    #[inline(always)]
    fn filter_by_mask(
        self,
        mask: impl IntoDeviceIterator<Item = bool>,
    ) -> impl DeviceIterator<Item = Self::Item, Places = Filtered> {
        self.zip(mask).filter_map(|(item, is_kept)| is_kept.then_some(item))
    }

    /// Ends a stage here, so that the closures before this run once for each item, whatever reads the items afterwards.
    #[inline(always)]
    fn staged(self) -> impl Results<Self::Item>
    where
        Self::Item: Copy,
    {
        produced(self)
    }

    /// Each item with that of `other`. See [`zip`] for more than two.
    ///
    /// Unless one of them is endless, their lengths must be equal, or the call gives a `LengthMismatch` error.
    /// Where only the device knows a length, as after a filter, the bounds must be equal, and the shorter length counts.
    #[inline(always)]
    fn zip<Z: IntoDeviceIterator>(self, other: Z) -> Adapted<Zip<(Self, Z::Iter)>> {
        zip((self, other))
    }

    /// Each item after its index.
    #[inline(always)]
    fn enumerate(self) -> Adapted<Zip<(Plain<Counting<usize>>, Self)>> {
        zip((range(0..ENDLESS), self))
    }

    /// The items, last first.
    #[inline(always)]
    fn rev(self) -> Rearranged!(source: Reversed<SourceOf<Self>>) {
        rearranged(self, |items| items.with_source(Reversed))
    }

    /// The items in a random order, which depends only on `seed` and their number.
    #[inline(always)]
    fn shuffled(self, seed: u64) -> Rearranged!(source: Shuffled<SourceOf<Self>>) {
        rearranged(self, move |items| items.with_source(|source| Shuffled { source, seed }))
    }

    /// All but the first `count` items.
    #[inline(always)]
    fn skip(self, count: usize) -> Rearranged!(source: Window<SourceOf<Self>>) {
        rearranged(self, move |items| items.with_source(|source| Window::trim(source, count, 0)))
    }

    /// At most the first `count` items. The count is a `usize`, or a `Value<usize>` that is read on the device.
    ///
    /// After `flat_map` or a join, a `usize` is the bound that lets later stages be planned with no wait.
    #[inline(always)]
    fn take(self, count: impl Count) -> Rearranged!(source: Window<SourceOf<Self>>) {
        let bounds = count.bounds();
        rearranged(self, move |items| items.with_source(|source| Window::trim(source, 0, 0).cut(bounds)))
    }

    /// The first item, and every `step`th after it. A step of zero gives an error.
    #[inline(always)]
    fn step_by(self, step: usize) -> Rearranged!(source: Stepped<SourceOf<Self>>) {
        rearranged(self, move |items| items.with_source(|source| Stepped { source, step }))
    }

    /// The items, then those of `other`.
    #[inline(always)]
    fn chain<C: IntoDeviceIterator<Item = Self::Item>>(
        self,
        other: C,
    ) -> Adapted<
        Then<
            (Placing<Self>, Placing<C::Iter>),
            impl FnOnce((Placed<Self>, Placed<C::Iter>)) -> Plain<Chained<DenseOf<Self>, DenseOf<C::Iter>>>
            + Copy
            + Sync,
        >,
    > {
        let parts = (Placing(self), Placing(other.into_device_iter()));
        adapted(then(parts, |(first, second)| Iter::new(Chained(first.dense(), second.dense()))))
    }

    /// Each item but the last, with the one after it. Closures before this may be called twice for each item.
    #[inline(always)]
    fn pairs(
        self,
    ) -> Rearranged!(Iter<(Window<SourceOf<Self>>, Window<SourceOf<Self>>), (SelectOf<Self>, SelectOf<Self>)>)
    {
        rearranged(self, |later| {
            let earlier = duplicate(&later);
            Iter {
                source: (Window::trim(earlier.source, 0, 1), Window::trim(later.source, 1, 0)),
                select: (earlier.select, later.select),
            }
        })
    }

    /// Each item after the one before it, which the first lacks. Closures before this may be called twice for some items.
    #[inline(always)]
    fn with_previous(self) -> Rearranged!(Plain<WithPrevious<DenseOf<Self>>>)
    where
        Self::Item: Copy,
    {
        rearranged(self, |items| Iter::new(WithPrevious(duplicate(&items).dense())))
    }

    /// The first item of each run, where `is_same` says whether an item and the one after it are of one run.
    ///
    /// Closures before this are called twice for some items.
    #[inline(always)]
    fn dedup_by<F>(self, is_same: F) -> impl DeviceIterator<Item = Self::Item, Places = Filtered>
    where
        Self::Item: Copy,
        F: Fn(&Self::Item, &Self::Item) -> bool + Sync,
    {
        self.with_previous().filter_map(first_of_run(is_same))
    }

    /// The first item of each run with equal keys. It calls `key` for both sides of each comparison.
    ///
    /// The two zeros of a float are one key, and so are all its NaNs.
    #[inline(always)]
    fn dedup_by_key<K: SortKey, F: Fn(&Self::Item) -> K + Sync>(
        self,
        key: F,
    ) -> impl DeviceIterator<Item = Self::Item, Places = Filtered>
    where
        Self::Item: Copy,
    {
        self.dedup_by(move |earlier, later| is_equal(&key(earlier), &key(later)))
    }

    /// The first item of each run of equal ones, which compare as the keys of `dedup_by_key` do.
    #[inline(always)]
    fn dedup(self) -> impl DeviceIterator<Item = Self::Item, Places = Filtered>
    where
        Self::Item: SortKey,
    {
        self.dedup_by(is_equal)
    }

    /// Takes each item as an index, and gives the item of `table` there.
    ///
    /// If an index is out of range, whoever reads the results gets an `IndexOutOfRange` error.
    #[inline(always)]
    fn gather<'a, T: Copy>(self, table: Slice<'a, T>) -> Rearranged!(Plain<Gathered<'a, DenseOf<Self>, T>>)
    where
        Self::Item: Integer,
    {
        rearranged(self, move |indices| Iter::new(Gathered { indices: indices.dense(), table }))
    }

    /// All the items combined, or `None` if there are none.
    #[inline(always)]
    fn reduce<F>(self, combine: F) -> impl Scalar<Option<Self::Item>>
    where
        Self::Item: Copy,
        F: Fn(Self::Item, Self::Item) -> Self::Item + Sync,
    {
        then(self, |items| reduce(items, Combine::in_order(combine)))
    }

    /// The sum, or zero. Integers wrap, and half-precision items are added as `f32`.
    #[inline(always)]
    fn sum(self) -> impl Scalar<Self::Item>
    where
        Self::Item: Number,
    {
        then(self, |items| reduce(items, Sum::new())).unwrap_or(Number::ZERO)
    }

    /// The product, or one. Integers wrap, and half-precision items are multiplied as `f32`.
    #[inline(always)]
    fn product(self) -> impl Scalar<Self::Item>
    where
        Self::Item: Number,
    {
        then(self, |items| reduce(items, Product::new())).unwrap_or(Number::ONE)
    }

    /// How many items there are.
    #[inline(always)]
    fn count(self) -> impl Scalar<usize> {
        self.map(|_| 1).sum()
    }

    /// The first item with the least key.
    #[inline(always)]
    fn min_by_key<K: SortKey, F: Fn(&Self::Item) -> K + Sync>(self, key: F) -> impl Scalar<Option<Self::Item>>
    where
        Self::Item: Copy,
    {
        let keyed = self.map(move |item| (key(&item), item));
        then(keyed, |items| reduce(items, Combine::in_order(first_least).never_rounding()))
            .map(|least| least.map(|(_, item)| item))
    }

    /// The first item with the greatest key. `Iterator`'s method gives the last.
    #[inline(always)]
    fn max_by_key<K: SortKey, F: Fn(&Self::Item) -> K + Sync>(self, key: F) -> impl Scalar<Option<Self::Item>>
    where
        Self::Item: Copy,
    {
        self.min_by_key(move |item| core::cmp::Reverse(key(item)))
    }

    /// Whether `test` accepts some item.
    #[inline(always)]
    fn any<F: Fn(Self::Item) -> bool + Sync>(self, test: F) -> impl Scalar<bool> {
        then(self.map(test), |flags| {
            reduce(flags, Combine::in_any_order(|left, right| left | right).never_rounding())
        })
        .unwrap_or(false)
    }

    /// Whether `test` accepts every item.
    #[inline(always)]
    fn all<F: Fn(Self::Item) -> bool + Sync>(self, test: F) -> impl Scalar<bool> {
        self.any(move |item| !test(item)).map(|has_failure| !has_failure)
    }

    /// The index of the first item that `test` accepts. It stops soon after that.
    #[inline(always)]
    fn position<F: Fn(Self::Item) -> bool + Sync>(self, test: F) -> impl Scalar<Option<usize>> {
        then(Placing(self), |items| MultiPassTerminal(FindFirst(items.mapped(test))))
    }

    /// The first item that `test` accepts.
    #[inline(always)]
    fn find<F: Fn(&Self::Item) -> bool + Sync>(self, test: F) -> impl Scalar<Option<Self::Item>>
    where
        Self::Item: Copy,
    {
        self.filter(test).reduce(|first, _| first)
    }

    /// For each item, all those up to and including it, combined.
    ///
    /// Neighbouring results may be grouped differently, which shows if `combine` rounds: under `|a, b| a + b`, a zero can change
    /// a float's last bit. To add floats, use [`inclusive_sum`](Self::inclusive_sum) or [`exclusive_sum`](Self::exclusive_sum).
    #[inline(always)]
    fn inclusive_scan<F>(self, combine: F) -> impl Results<Self::Item>
    where
        Self::Item: Copy,
        F: Fn(Self::Item, Self::Item) -> Self::Item + Sync,
    {
        produced(then(Placing(self), move |items| scan(items, Combine::in_order(combine), None)))
    }

    /// For each item, `initial` and all those before it, combined.
    #[inline(always)]
    fn exclusive_scan<F>(self, initial: Self::Item, combine: F) -> impl Results<Self::Item>
    where
        Self::Item: Copy,
        F: Fn(Self::Item, Self::Item) -> Self::Item + Sync,
    {
        produced(then(Placing(self), move |items| scan(items, Combine::in_order(combine), Some(initial))))
    }

    /// For each item, the [`sum`](Self::sum) of those up to and including it.
    ///
    /// With floats, a non-negative item never lowers the sum, a zero never changes it, and the error does not grow with the length.
    #[inline(always)]
    fn inclusive_sum(self) -> impl Results<Self::Item>
    where
        Self::Item: Number,
    {
        produced(then(Placing(self), move |items| scan(items, Sum::new(), None)))
    }

    /// For each item, the [`sum`](Self::sum) of those before it.
    #[inline(always)]
    fn exclusive_sum(self) -> impl Results<Self::Item>
    where
        Self::Item: Number,
    {
        produced(then(Placing(self), move |items| scan(items, Sum::new(), Some(Number::ZERO))))
    }

    /// For each index below `bins`, how many of the items are that index. Other items are not counted.
    #[inline(always)]
    fn histogram(self, bins: usize) -> impl Results<usize>
    where
        Self::Item: Integer,
    {
        produced(then(self.map(Integer::as_index), move |items| MultiPassTerminal(BinCounts { items, bins })))
    }

    /// Writes the items that `test` accepts to the front of the first of `parts`, and the others to that of the second,
    /// all in order. It gives how many it wrote to each. One that is too short gets what fits, as with a filter.
    #[inline(always)]
    fn partition_into<F>(self, parts: [SliceMut<'_, Self::Item>; 2], test: F) -> impl Scalar<[usize; 2]>
    where
        Self::Item: Copy,
        F: Fn(&Self::Item) -> bool + Sync,
    {
        then(self.map(in_two(test)), |items| MultiPassTerminal(PartitionInto { items, parts }))
    }

    /// Like [`partition_into`](Self::partition_into), with a part each for the items that `compare` calls less, equal and greater.
    #[inline(always)]
    fn partition3_into<F>(self, parts: [SliceMut<'_, Self::Item>; 3], compare: F) -> impl Scalar<[usize; 3]>
    where
        Self::Item: Copy,
        F: Fn(&Self::Item) -> Ordering + Sync,
    {
        then(self.map(in_three(compare)), |items| MultiPassTerminal(PartitionInto { items, parts }))
    }

    /// Calls `visit` with each item.
    #[inline(always)]
    fn for_each<F: Fn(Self::Item) + Sync>(self, visit: F) -> impl Effect {
        ForEach(self.map(visit))
    }

    /// Takes each item as an index and a value, and writes the value to that index of `out`.
    ///
    /// A repeated index is left with one of its values, whole, and not always the same one. An index that is out of range
    /// is skipped, and whoever reads `out` gets an `IndexOutOfRange` error.
    ///
    /// Unless a value is one aligned word, each place is first claimed by an atomic. A long call then takes scratch: a bit for
    /// each place, or up to 32 bytes for each item if that is less.
    #[inline(always)]
    fn scatter<I: Integer, T: Copy + Sync>(self, out: SliceMut<'_, T>) -> impl Effect
    where
        Self: DeviceIterator<Item = (I, T)>,
    {
        Scatter(self, out)
    }
}
