//! The ends that give another number of results than they have items.

use super::{Procedure, check_finite};
use crate::gpu::entry::Survey;
use crate::gpu::iter::Iter;
use crate::grid::groups::expand;
use crate::grid::{CountBins, Side, Sink, Steps};
use crate::operator::Select;
use crate::sequence::{Destination, Length, Refusal, Source};

pub struct FlatMap<S, F> {
    pub source: S,
    pub results: F,
}

impl<S: Source<Item: Copy>, R: Source, F: Fn(S::Item) -> R> Procedure for FlatMap<S, F> {
    type Item = R::Item;
    type Row = S::Item;

    fn check(&self) -> Result<(), Refusal> {
        check_finite(&self.source)
    }

    #[inline(always)]
    unsafe fn survey(&self) -> Survey {
        Survey { is_unbounded: true, ..Survey::giving_at_most(0, self.source.capacity()) }
    }

    #[inline(always)]
    unsafe fn direct<M: Side>(&self, steps: &mut Steps<M>, sink: &Sink<impl Destination<Item = R::Item>>) {
        expand(steps, &self.source, Length::exactly(self.source.count()), &self.results, sink);
    }
}

pub struct Histogram<S, F> {
    pub items: Iter<S, F>,
    pub bins: usize,
}

impl<S: Source, F: Select<S::Item, Output = usize>> Procedure for Histogram<S, F> {
    type Item = usize;
    type Row = S::Item;

    fn check(&self) -> Result<(), Refusal> {
        check_finite(&self.items.source)
    }

    #[inline(always)]
    unsafe fn survey(&self) -> Survey {
        Survey::giving(self.bins, self.bins, self.items.source.capacity())
    }

    #[inline(always)]
    unsafe fn direct<M: Side>(&self, steps: &mut Steps<M>, sink: &Sink<impl Destination<Item = usize>>) {
        let counts = steps.zeroed(self.bins);
        CountBins { source: &self.items.source, bins: self.bins, counts }
            .launch(steps, || &self.items.select);
        steps.copy(
            self.bins,
            #[inline(always)]
            || 0..sink.fit(self.bins),
            #[inline(always)]
            |bin| counts.offset(bin).read() as usize,
            #[inline(always)]
            |bin, count| sink.places.write(bin, count),
        );
    }
}
