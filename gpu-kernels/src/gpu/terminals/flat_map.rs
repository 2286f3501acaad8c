//! `flat_map`: any number of results for each item.

use core::ops::ControlFlow::Continue;

use super::MultiPassTerminal;
use crate::abi::{Executor, Flow, MultiPass, SizeInfo, Steps, Unbounded};
use crate::access::adaptors::check_finite;
use crate::access::{Destination, Length, Nothing, Source, ValidationError};
use crate::gpu::staging::Producer;
use crate::grid::segments::{Expanded, expand, expand_once};
use crate::grid::{Side, Sink, Stages};

/// `results` makes a source of each item. If `IS_PURE`, it is called again wherever that source is needed, which saves scratch.
pub struct FlatMap<S, F, const IS_PURE: bool> {
    pub source: S,
    pub results: F,
}

impl<S: Source<Item: Copy>, R: Source + Copy, F: Fn(S::Item) -> R, const IS_PURE: bool> MultiPass
    for FlatMap<S, F, IS_PURE>
{
    type Item = R::Item;
    type Row = S::Item;

    fn check(&self) -> Result<(), ValidationError> {
        check_finite(&self.source)
    }

    #[inline(always)]
    unsafe fn sizes(&self) -> SizeInfo {
        SizeInfo { is_unbounded: true, ..SizeInfo::giving_at_most(0, self.source.capacity()) }
    }

    #[inline(always)]
    unsafe fn stages<M: Side>(&self, stages: &mut Stages<M>, sink: &Sink<impl Destination<Item = R::Item>>) {
        if const { IS_PURE } {
            expand(stages, &self.source, Length::exactly(self.source.count()), &self.results, sink);
        } else {
            expand_once(stages, &self.source, &self.results, sink);
        }
    }
}

impl<S: Source, R: Source + Copy, F: Fn(S::Item) -> R, const IS_PURE: bool> FlatMap<S, F, IS_PURE> {
    /// Names a step that counts the results, and gives them as a source.
    ///
    /// # Safety
    /// The conditions of [`Executor::launch`] hold.
    #[inline(always)]
    pub unsafe fn into_source<V: Executor>(self, steps: &mut Steps<'_, V>) -> Flow<V, Expanded<R>> {
        let (items, owner_bits) =
            (self.source.capacity(), Expanded::<R>::owner_bits_for(self.source.capacity()));
        let (sources, ends, owners) =
            (steps.take(items), steps.take(items), steps.take((1 << owner_bits) + 1));
        let (tables, count) = (Expanded { sources, ends, owners, owner_bits, bounds: (0, 0) }, steps.take(1));
        let counting = MultiPassTerminal(CountResults { items: self.source, results: self.results, tables });
        let bounds = steps.launch_unbounded(
            count,
            #[inline(always)]
            |params| counting.produce::<V::Earlier, _>(params, Nothing::default()),
        )?;
        Continue(Expanded { bounds, ..tables })
    }
}

/// Fills the tables by which the results are found, and writes only their number.
struct CountResults<S, F, R> {
    items: S,
    results: F,
    tables: Expanded<R>,
}

impl<S: Source, R: Source + Copy, F: Fn(S::Item) -> R> MultiPass for CountResults<S, F, R> {
    type Item = ();
    type Row = usize;

    fn check(&self) -> Result<(), ValidationError> {
        check_finite(&self.items)
    }

    #[inline(always)]
    unsafe fn sizes(&self) -> SizeInfo {
        SizeInfo::giving_at_most(0, self.items.capacity())
    }

    #[inline(always)]
    unsafe fn stages<M: Side>(&self, stages: &mut Stages<M>, sink: &Sink<impl Destination<Item = ()>>) {
        self.tables.prepare(stages, (&self.items, &self.results), Unbounded::MAX_LEN, sink);
    }
}
