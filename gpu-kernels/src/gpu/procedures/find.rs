//! The index of the first item that passes a test.

use super::{Procedure, check_finite};
use crate::gpu::entry::Survey;
use crate::gpu::iter::Iter;
use crate::grid::{Found, Side, Sink, Steps};
use crate::operator::Select;
use crate::sequence::{Destination, Refusal, Source};

/// The iterator gives the answers to the test.
pub struct Position<S, F>(pub Iter<S, F>);

impl<S: Source, F: Select<S::Item, Output = bool>> Procedure for Position<S, F> {
    type Item = Option<usize>;
    type Row = S::Item;

    fn check(&self) -> Result<(), Refusal> {
        check_finite(&self.0.source)
    }

    #[inline(always)]
    unsafe fn survey(&self) -> Survey {
        Survey::each_of(&self.0.source)
    }

    #[inline(always)]
    unsafe fn direct<M: Side>(&self, steps: &mut Steps<M>, sink: &Sink<impl Destination<Item = Self::Item>>) {
        Found::search(
            steps,
            &self.0.source,
            #[inline(always)]
            |item| self.0.select.select(item) == Some(true),
            #[inline(always)]
            |index| sink.places.write(0, index),
        );
    }
}
