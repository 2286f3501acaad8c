//! The terminal operations and checks that only the built-in pipelines use.

use crate::abi::{Executor, KernelParams};
use crate::access::{AnyWidth, Destination, Source};
use crate::gpu::fused::Iter;
use crate::gpu::grouping::Grouping;
use crate::gpu::iter::{
    DeviceIterator, Fused, Groups, IntoDeviceIterator, Rereadable, Results, expanding, produced,
};
use crate::gpu::number::{Integer, Number};
use crate::gpu::sealed::Sealed;
use crate::gpu::slice::{Slice, SliceMut};
use crate::gpu::staging::{Now, Staged, then};
use crate::gpu::terminals::{
    BinCounts, BinCountsBetween, Combine, FlatMap, MultiPassTerminal, Scalar, Sequence, Sum, reduce, scan,
};
use crate::grid::BoundsSearch;
use crate::grid::select::RadixSelect;
use crate::key::Bits;
use crate::operator::{Operator, Select};

/// The reduction of `items` by `operator`, unless there are none.
#[inline(always)]
pub fn fold<Op: Operator<Item: Copy>>(
    items: Slice<'_, Op::Item>,
    operator: Op,
) -> impl Scalar<Option<Op::Output>> {
    reduce(items.iter(), operator)
}

/// [`DeviceIterator::reduce`] for a closure that gives the same result in every grouping.
#[inline(always)]
pub fn reduce_exactly<I: DeviceIterator<Item: Copy>>(
    items: I,
    combine: impl Fn(I::Item, I::Item) -> I::Item,
) -> impl Scalar<Option<I::Item>> {
    then(items, |items| reduce(items, Combine::in_order(combine).never_rounding()))
}

/// Running sums, which are exclusive or not as the host says.
#[inline(always)]
pub fn running_sum<T: Number>(items: Slice<'_, T>, is_exclusive: bool) -> impl Results<T> {
    produced(Now(scan(items.iter(), Sum::new(), is_exclusive.then_some(T::ZERO))))
}

/// Running sums of groups, which are exclusive or not as the host says.
#[inline(always)]
pub fn running_sums<
    T: Number,
    S: Source + Copy + Sync,
    F: Select<S::Item, Output = T> + Copy + Sync,
    G: Grouping,
>(
    groups: Groups<impl Staged<Ready = (Iter<S, F>, G)>, G>,
    is_exclusive: bool,
) -> impl Results<T> {
    groups.scan(Sum::new(), is_exclusive.then_some(T::ZERO))
}

/// Results whose keys are written with only `bytes` each.
///
/// # Safety
/// `results` are the pipeline's result, and the host gives the pipeline a first column of that width.
#[inline(always)]
pub unsafe fn with_narrow_keys<T: Copy>(
    results: impl Sequence<(u64, T)>,
    bytes: u32,
) -> impl Sequence<(u64, T)> {
    NarrowKeys(results, bytes)
}

struct NarrowKeys<P>(P, u32);

impl<P> Sealed for NarrowKeys<P> {}

impl<T: Copy, P: Sequence<(u64, T)>> Sequence<(u64, T)> for NarrowKeys<P> {
    #[inline(always)]
    unsafe fn execute<V: Executor, D: Destination<Item = (u64, T)>>(
        self,
        params: &KernelParams,
        _: D,
    ) -> V::Output {
        self.0.execute::<V, _>(
            params,
            (AnyWidth { span: params.outputs[0], bytes: self.1, infinity: 0 }, params.outputs[1].cast::<T>()),
        )
    }
}

/// Results that are written with only so many bytes each.
pub(super) struct Narrowed<P>(pub P, pub u32);

impl<P> Sealed for Narrowed<P> {}

impl<P: Sequence<u64>> Sequence<u64> for Narrowed<P> {
    #[inline(always)]
    unsafe fn execute<V: Executor, D: Destination<Item = u64>>(
        self,
        params: &KernelParams,
        _: D,
    ) -> V::Output {
        self.0.execute::<V, _>(params, AnyWidth { span: params.outputs[0], bytes: self.1, infinity: 0 })
    }
}

/// The word that sorting what `encode` makes of the items would put at `index`. An index out of range gives zero and a fault.
#[inline(always)]
pub fn radix_select<B: Integer>(
    items: Slice<'_, B>,
    index: usize,
    encode: impl Fn(B) -> B + Sync + Copy,
) -> impl Scalar<B> {
    let Iter { source, select } = items.iter().mapped(encode);
    let word = MultiPassTerminal(RadixSelect { source, select, index, low_bits: B::KEY_BITS });
    Scalar::map(word, move |word| {
        B::from_index(if items.admits(index) { word.unwrap_or(0) as usize } else { 0 })
    })
}

/// What `finish` makes of the rank and the lower or upper bound of each of `needles`. The call has a fault if `sorted` is not in the
/// order of `rank`.
#[inline(always)]
pub fn search_each<'a, B: Integer + Bits, T>(
    (sorted, needles): (Slice<'a, B>, Slice<'a, B>),
    rank: impl Fn(B) -> B,
    is_nan: impl Fn(B) -> bool,
    is_upper: bool,
    finish: impl Fn(B, usize) -> T,
) -> impl Sequence<T> {
    MultiPassTerminal(BoundsSearch {
        sorted: sorted.iter().source,
        needles: needles.iter().source,
        rank,
        is_nan,
        is_upper,
        finish,
    })
}

/// A slice with the length and the scope of `items`, and nothing to read.
#[inline(always)]
pub fn without_items<'a, T: Copy>(items: &SliceMut<'a, T>) -> Slice<'a, [T; 0]> {
    let Slice { start, capacity, len, scope } = items.0;
    Slice { start: start.cast(), capacity, len, scope }
}

/// `flat_map` for the built-ins. It calls `expand` again where it needs an iterator, rather than keep those in scratch.
///
/// # Safety
/// `expand` and the closures of `items` give the same each time.
#[inline(always)]
pub unsafe fn pure_flat_map<I: Rereadable, R: IntoDeviceIterator<Iter: Fused>>(
    items: I,
    expand: impl Fn(I::Item) -> R + Sync,
) -> impl Results<R::Item> {
    let results = move |item| expand(item).into_device_iter().into_source();
    expanding(Now(FlatMap::<_, _, true> { source: items.into_source(), results }))
}

impl<T: Copy> Slice<'_, T> {
    /// For the built-ins: how often `bins` names each of the bins between these edges.
    ///
    /// The call has a fault unless `is_in_order` accepts each edge and the next, and each edge and itself.
    #[doc(hidden)]
    #[inline(always)]
    pub fn histogram_between(
        self,
        bins: impl DeviceIterator<Item = usize>,
        is_in_order: impl Fn(T, T) -> bool + Sync,
    ) -> impl Results<usize> {
        produced(then(bins, move |items| {
            let histogram = BinCounts { items, bins: self.capacity.saturating_sub(1) };
            MultiPassTerminal(BinCountsBetween { histogram, edges: self, is_in_order })
        }))
    }
}
