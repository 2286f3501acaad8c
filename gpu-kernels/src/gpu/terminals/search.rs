//! Searches: for the first item that passes a test, and for many needles in a sorted slice.

use crate::abi::{MultiPass, SizeInfo};
use crate::access::adaptors::check_finite;
use crate::access::{Destination, Source, ValidationError};
use crate::gpu::fused::Iter;
use crate::grid::{BoundsSearch, FirstMatch, Side, Sink, Stages};
use crate::key::Bits;
use crate::operator::Select;

/// The index of the first `true` that the iterator gives.
pub struct FindFirst<S, F>(pub Iter<S, F>);

impl<S: Source, F: Select<S::Item, Output = bool>> MultiPass for FindFirst<S, F> {
    type Item = Option<usize>;
    type Row = S::Item;

    fn check(&self) -> Result<(), ValidationError> {
        check_finite(&self.0.source)
    }

    #[inline(always)]
    unsafe fn sizes(&self) -> SizeInfo {
        SizeInfo::each_of(&self.0.source)
    }

    #[inline(always)]
    unsafe fn stages<M: Side>(
        &self,
        stages: &mut Stages<M>,
        sink: &Sink<impl Destination<Item = Self::Item>>,
    ) {
        FirstMatch::search(
            stages,
            &self.0.source,
            #[inline(always)]
            |item| self.0.select.select(item) == Some(true),
            #[inline(always)]
            |index| sink.places.write(0, index),
        );
    }
}

impl<B: Bits, T, S: Source<Item = B>, R: Fn(B) -> B, N: Fn(B) -> bool, F: Fn(B, usize) -> T> MultiPass
    for BoundsSearch<S, R, N, F>
{
    type Item = T;
    type Row = B;
    /// A search does little but wait for its loads.
    const MIN_BLOCKS_PER_SM: u32 = 8;

    fn check(&self) -> Result<(), ValidationError> {
        check_finite(&self.sorted).and(check_finite(&self.needles))
    }

    #[inline(always)]
    unsafe fn sizes(&self) -> SizeInfo {
        SizeInfo::each_of(&self.needles)
    }

    #[inline(always)]
    unsafe fn stages<M: Side>(&self, stages: &mut Stages<M>, sink: &Sink<impl Destination<Item = T>>) {
        self.launch(stages, sink);
    }
}
