//! Compacting the rows of a table in place.

use super::Scalar;
use crate::abi::{Executor, KernelParams, SizeInfo};
use crate::access::{Destination, Source};
use crate::gpu::column_set::ColumnSet;
use crate::gpu::sealed::Sealed;
use crate::grid::Compact;
use crate::operator::Select;

/// Keeps an item unless it is the same as the one before it.
#[inline(always)]
pub fn first_of_run<T>(is_same: impl Fn(&T, &T) -> bool) -> impl Fn((Option<T>, T)) -> Option<T> {
    move |(previous, item)| previous.is_none_or(|previous| !is_same(&previous, &item)).then_some(item)
}

/// Overwrites the front of `table` with what `select` keeps of `source`, which reads that table.
pub struct Retain<C, S, F> {
    pub table: C,
    pub source: S,
    pub select: F,
}

impl<C, S, F> Sealed for Retain<C, S, F> {}

impl<C: ColumnSet, S: Source, F: Select<S::Item, Output = C::Item>> Scalar<usize> for Retain<C, S, F> {
    #[inline(always)]
    unsafe fn execute<V: Executor>(
        self,
        params: &KernelParams,
        written: impl Destination<Item = usize>,
    ) -> V::Output {
        let (Self { table, source, select }, KernelParams { faults, states, tuning, .. }) = (self, *params);
        let sizes = SizeInfo::of::<V>(&source);
        let destination = C::places(table.columns().map(|column| column.span));
        V::compact(
            params,
            sizes,
            Compact { source, select, destination, written, faults, states, tuning, in_place: true },
        )
    }
}
