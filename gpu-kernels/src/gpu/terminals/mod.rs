//! Terminal operations: what a pipeline returns. Each has its inputs, and lacks only the place for its result.
//!
//! A terminal operation validates its inputs, works out its sizes, and hands a kernel of `grid` to an executor.

mod aggregate;
mod chunks_mut;
mod each_group;
mod flat_map;
mod histogram;
mod join;
mod merge;
mod multi_pass;
mod operators;
mod partition;
mod reduce;
mod retain;
mod scan;
mod scatter;
mod search;
mod select;
mod sort_by;
mod sort_by_key;
mod sort_groups;
mod sorted_pairs;
mod write;

pub use aggregate::{IntoBins, by_key};
pub use chunks_mut::{CheckedChunks, MutChunks};
pub use each_group::{GroupLen, GroupRange, GroupReduce, GroupScan, each_group};
pub use flat_map::FlatMap;
pub use histogram::{BinCounts, BinCountsBetween};
pub use join::{Indexing, Lookup};
pub use merge::{Merged, SetOperation};
pub use multi_pass::MultiPassTerminal;
pub use operators::{Combine, Product, Sum};
pub use partition::{PartitionInPlace, PartitionInto, in_three, in_two};
pub use reduce::{first_least, mapping, reduce};
pub use retain::{Retain, first_of_run};
pub use scan::scan;
pub use scatter::target as scatter_target;
pub use search::FindFirst;
pub use select::GroupTopK;
pub use sort_by::{Shuffle, sort_by};
pub use sort_by_key::SortByKey;
pub use sort_groups::{GroupArgsort, RankWord, SortGroups};
pub use sorted_pairs::SortedPairs;

use core::marker::PhantomData;

use super::sealed::Sealed;
use super::slice::SliceMut;
use super::staging::{Producer, Staged, Then, ready};
use crate::abi::{Executor, KernelParams, SizeInfo, Steps};
use crate::access::Destination;
use crate::access::adaptors::mapped;

/// A terminal operation that gives one value. On the host, the pipeline returns an `upthrust::Scalar`.
///
/// The value is an [`Element`](super::Element), or an `Option` or a tuple that is spelt out in the signature.
/// Only an element can stay on the device.
#[doc = include_str!("../../../doc/scalar.md")]
#[must_use = "a terminal operation does nothing unless the pipeline returns it"]
#[diagnostic::on_unimplemented(
    message = "this does not give one `{T}`",
    note = "end the iterator with `sum`, `count`, `reduce` or the like; `reduce` and `find` give an `Option`"
)]
pub trait Scalar<T>: Sized + Sealed {
    /// # Safety
    /// The conditions of [`Executor::launch`] hold, and `out` has a place.
    #[doc(hidden)]
    unsafe fn execute<V: Executor>(self, params: &KernelParams, out: impl Destination<Item = T>)
    -> V::Output;

    /// What `change` makes of the value, on the device.
    #[inline(always)]
    fn map<U, F: Fn(T) -> U + Sync>(self, change: F) -> impl Scalar<U> {
        Mapped { terminal: self, change, value: PhantomData }
    }

    /// The value in the `Option`, or else `default`.
    #[inline(always)]
    fn unwrap_or(self, default: T::Inner) -> impl Scalar<T::Inner>
    where
        T: IsOption<Inner: Copy + Sync>,
    {
        self.map(move |value| value.into_option().unwrap_or(default))
    }
}

/// A terminal operation that gives many items: any [`DeviceIterator`](super::DeviceIterator).
///
/// On the host the pipeline returns an `upthrust::Sequence`, or if the items are tuples, a `TupleSequence`.
#[doc = include_str!("../../../doc/sequence.md")]
#[must_use = "a terminal operation does nothing unless the pipeline returns it"]
#[diagnostic::on_unimplemented(
    message = "this does not give a sequence of `{T}`",
    note = "return an iterator, such as `slice.iter().map(..)`; `sum`, `count` and `reduce` give an `impl Scalar`"
)]
pub trait Sequence<T>: Sized + Sealed {
    /// # Safety
    /// The conditions of [`Executor::launch`] hold, and the launch may write `out`.
    #[doc(hidden)]
    unsafe fn execute<V: Executor, D: Destination<Item = T>>(
        self,
        params: &KernelParams,
        out: D,
    ) -> V::Output;

    /// Writes the items to the front of `out`, one of the pipeline's own arguments.
    ///
    /// If the host can tell that they do not fit, the call gives an `OutputTooShort` error. If only the kernel can,
    /// it writes as many as fit, and whoever reads `out` gets `OutputOverflowed`.
    #[inline(always)]
    fn write_to(self, out: SliceMut<'_, T>) -> impl Effect
    where
        T: Copy,
    {
        write::WriteTo { items: self, out }
    }
}

/// A terminal operation that only changes the pipeline's arguments. On the host, the pipeline returns an `upthrust::Effect`.
#[must_use = "a terminal operation does nothing unless the pipeline returns it"]
#[diagnostic::on_unimplemented(
    message = "this is not an effect",
    note = "end with `for_each`, `scatter`, `write_to` or `sort_by_key`, and no semicolon"
)]
pub trait Effect: Sized + Sealed {
    /// # Safety
    /// The conditions of [`Executor::launch`] hold.
    #[doc(hidden)]
    unsafe fn execute<V: Executor>(self, params: &KernelParams) -> V::Output;
}

#[diagnostic::on_unimplemented(message = "`{Self}` is not an `Option`, so there is nothing to unwrap")]
pub trait IsOption {
    type Inner;

    fn into_option(self) -> Option<Self::Inner>;
}

impl<T> IsOption for Option<T> {
    type Inner = T;

    #[inline(always)]
    fn into_option(self) -> Self {
        self
    }
}

/// A terminal operation that gives `T`, with a function that maps each `T` on its way out.
pub struct Mapped<P, T, F> {
    terminal: P,
    change: F,
    value: PhantomData<fn(T)>,
}

impl<P, T, F> Sealed for Mapped<P, T, F> {}

impl<P: Scalar<T>, T, U, F: Fn(T) -> U> Scalar<U> for Mapped<P, T, F> {
    #[inline(always)]
    unsafe fn execute<V: Executor>(
        self,
        params: &KernelParams,
        out: impl Destination<Item = U>,
    ) -> V::Output {
        self.terminal.execute::<V>(params, mapped(self.change, out))
    }
}

/// What `change` makes of each result of `producer`, in the same kernel.
#[inline(always)]
pub fn map_results<P: Producer, U, F: Fn(P::Item) -> U>(producer: P, change: F) -> Mapped<P, P::Item, F> {
    Mapped { terminal: producer, change, value: PhantomData }
}

impl<P: Producer<Item = T>, T, U, F: Fn(T) -> U> Producer for Mapped<P, T, F> {
    type Item = U;

    #[inline(always)]
    unsafe fn sizes<V: Executor>(&self) -> SizeInfo {
        self.terminal.sizes::<V>()
    }

    #[inline(always)]
    unsafe fn produce<V: Executor, D: Destination<Item = U>>(
        self,
        params: &KernelParams,
        out: D,
    ) -> V::Output {
        self.terminal.produce::<V, _>(params, mapped(self.change, out))
    }
}

impl<I, F> Sealed for Then<I, F> {}

#[diagnostic::do_not_recommend]
impl<T, I: Staged, P: Scalar<T>, F: FnOnce(I::Ready) -> P> Scalar<T> for Then<I, F> {
    #[inline(always)]
    unsafe fn execute<V: Executor>(
        self,
        params: &KernelParams,
        out: impl Destination<Item = T>,
    ) -> V::Output {
        let mut steps = Steps::<V>::new(params);
        ready!(self, steps).execute::<V>(steps.last(), out)
    }
}
