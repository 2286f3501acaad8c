//! What some iterators can do and others cannot.

use super::DeviceIterator;
use super::lazy::{Placing, SelectOf, SourceOf};
use crate::abi::{Executor, Flow, Steps};
use crate::access::Source;
use crate::access::adaptors::Dense;
use crate::gpu::fused::Iter;
use crate::gpu::staging::{Known, Staged};
use crate::operator::Select;

/// What a scan, a merge, `flat_map` or a reduction of groups gives. A function that several pipelines share can return it.
///
/// It is a [`DeviceIterator`] like any other. A `map`, `for_each` or `scatter` after it runs in the algorithm's own kernel.
#[doc = include_str!("../../../doc/results.md")]
pub trait Results<T>:
    DeviceIterator<Item = T, Places = Known, Source: Copy + Sync, Select: Copy + Sync>
{
}

impl<I: DeviceIterator<Places = Known, Source: Copy + Sync, Select: Copy + Sync>> Results<I::Item> for I {}

/// An iterator with no filter that is `Copy`, and so can be read more than once.
///
/// A function that several pipelines share can return one as `impl Rereadable<Item = T>`.
#[diagnostic::on_unimplemented(
    message = "this iterator cannot be read more than once",
    note = "start from `iter()` rather than `iter_mut()`, and capture only `Copy` values; with a filter, return `impl DeviceIterator`"
)]
pub trait Rereadable:
    DeviceIterator<Item: Copy, Places = Known, Source: Copy + Sync, Select: Copy + Sync> + Copy
{
}

#[diagnostic::do_not_recommend]
impl<I: DeviceIterator<Item: Copy, Places = Known, Source: Copy + Sync, Select: Copy + Sync> + Copy>
    Rereadable for I
{
}

/// An iterator of which some items can be read more than once, after any step that gives them places.
#[diagnostic::on_unimplemented(
    message = "this has to read some items more than once, and cannot",
    note = "put `.staged()` before it, which keeps the items in scratch; they must be `Copy`"
)]
pub trait Reread: DeviceIterator<Item: Copy> {
    type RereadSource: Source + Copy + Sync;
    type RereadSelect: Select<<Self::RereadSource as Source>::Item, Output = Self::Item> + Copy + Sync;

    /// # Safety
    /// The conditions of [`Executor::launch`] hold.
    unsafe fn prepare_to_reread<V: Executor>(self, steps: &mut Steps<'_, V>) -> Flow<V, Rereading<Self>>;
}

pub type Rereading<I> = Iter<<I as Reread>::RereadSource, <I as Reread>::RereadSelect>;

#[diagnostic::do_not_recommend]
impl<I: DeviceIterator<Item: Copy>> Reread for I
where
    SourceOf<I>: Copy + Sync,
    SelectOf<I>: Copy + Sync,
{
    type RereadSource = SourceOf<I>;
    type RereadSelect = SelectOf<I>;

    #[inline(always)]
    unsafe fn prepare_to_reread<V: Executor>(self, steps: &mut Steps<'_, V>) -> Flow<V, Rereading<Self>> {
        Placing(self).prepare(steps)
    }
}

/// [`Placing`], for an iterator that is then read more than once.
#[derive(Clone, Copy)]
pub struct ToReread<I>(pub I);

impl<I: Reread> Staged for ToReread<I> {
    type Ready = Rereading<I>;
    const HAS_STEPS: bool = Placing::<I>::HAS_STEPS;

    #[inline(always)]
    unsafe fn prepare<V: Executor>(self, steps: &mut Steps<'_, V>) -> Flow<V, Rereading<I>> {
        self.0.prepare_to_reread(steps)
    }
}

/// An iterator that a kernel can make and read by itself.
#[diagnostic::on_unimplemented(
    message = "this iterator is made inside a kernel, so it cannot have a filter or borrow items mutably",
    note = "after `flat_map(..)`, write the `filter` outside it"
)]
pub trait Fused: DeviceIterator<Places = Known, Source: Copy, Select: Copy> {
    #[inline(always)]
    fn into_source(self) -> Dense<Self::Source, Self::Select> {
        self.into_ready().dense()
    }
}

#[diagnostic::do_not_recommend]
impl<I: DeviceIterator<Places = Known, Source: Copy, Select: Copy>> Fused for I {}
