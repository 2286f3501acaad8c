//! Scans.

use super::{Results, Sequence};
use crate::gpu::entry::{Frame, Survey, Visitor};
use crate::gpu::iter::{Dense, Iter, KeepsAll};
use crate::gpu::sealed::Sealed;
use crate::grid::{Scan, Start};
use crate::operator::{Operator, Select};
use crate::sequence::{Destination, Source};

struct Scanned<S, Op: Operator> {
    source: S,
    operator: Op,
    start: Start<Op::Total>,
}

/// It is exclusive if there is an `initial` value.
#[inline(always)]
pub fn scan<S, F, T, Op>(items: Iter<S, F>, operator: Op, initial: Option<T>) -> impl Results<T>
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

impl<T: Copy, S: Source<Item = T>, Op: Operator<Item = T, Output = T>> Results<T> for Scanned<S, Op> {}

impl<T: Copy, S: Source<Item = T>, Op: Operator<Item = T, Output = T>> Sequence<T> for Scanned<S, Op> {
    #[inline(always)]
    unsafe fn drive<V: Visitor, D: Destination<Item = T>>(self, frame: &Frame, destination: D) -> V::Output {
        let (Self { source, operator, start }, Frame { faults, states, .. }) = (self, *frame);
        let survey = Survey::of::<V>(&source);
        frame.report_len::<V>(&survey, &destination);
        V::visit(frame, survey, Scan { source, operator, start, destination, faults, states })
    }
}
