//! Scans.

use core::marker::PhantomData;

use super::{Sequence, Then};
use crate::gpu::entry::{Frame, Survey, Visitor};
use crate::gpu::iter::{Dense, Iter, KeepsAll};
use crate::gpu::sealed::Sealed;
use crate::grid::{Scan, Start};
use crate::operator::{Operator, Select};
use crate::sequence::{Destination, Source};

/// The results of a scan. They can be mapped on their way out, in the same kernel.
#[must_use = "a plan does nothing unless the pipeline returns it"]
pub trait RunningTotals<T>: Sequence<T> {
    /// What `change` makes of each result.
    #[inline(always)]
    fn map<U, F: Fn(T) -> U + Sync>(self, change: F) -> impl RunningTotals<U> {
        Then { plan: self, change, value: PhantomData }
    }
}

impl<P: RunningTotals<T>, T, U, F: Fn(T) -> U> RunningTotals<U> for Then<P, T, F> {}

struct Scanned<S, Op: Operator> {
    source: S,
    operator: Op,
    start: Start<Op::Total>,
}

/// It is exclusive if there is an `initial` value.
#[inline(always)]
pub fn scan<S, F, T, Op>(items: Iter<S, F>, operator: Op, initial: Option<T>) -> impl RunningTotals<T>
where
    S: Source,
    F: Select<S::Item, Output = T> + KeepsAll,
    T: Copy,
    Op: Operator<Item = T, Output = T>,
{
    let start = initial.map_or(Start::INCLUSIVE, |initial| Start::exclusive(operator.lift(initial)));
    Scanned { source: Dense::new(items), operator, start }
}

impl<S, Op: Operator> Sealed for Scanned<S, Op> {}

impl<T: Copy, S: Source<Item = T>, Op: Operator<Item = T, Output = T>> RunningTotals<T> for Scanned<S, Op> {}

impl<T: Copy, S: Source<Item = T>, Op: Operator<Item = T, Output = T>> Sequence<T> for Scanned<S, Op> {
    #[inline(always)]
    unsafe fn drive<V: Visitor, D: Destination<Item = T>>(self, frame: &Frame, destination: D) -> V::Output {
        let (Self { source, operator, start }, Frame { faults, states, .. }) = (self, *frame);
        let survey = Survey::of::<V>(&source);
        frame.report_len::<V>(&survey, &destination);
        V::visit(frame, survey, Scan { source, operator, start, destination, faults, states })
    }
}
