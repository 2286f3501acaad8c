//! Two sorted inputs, merged or taken as sets.

use core::cmp::Ordering;

use super::{Procedure, check_finite};
use crate::gpu::entry::Survey;
use crate::grid::merge::{Keeps, Merge};
use crate::grid::{Side, Sink, Steps};
use crate::sequence::{Destination, Refusal, Source};
use crate::tuning::merge_resident_blocks;

pub struct Merged<L, R, F> {
    pub left: L,
    pub right: R,
    pub compare: F,
}

impl<T: Copy, L: Source<Item = T>, R: Source<Item = T>, F: Fn(&T, &T) -> Ordering> Merged<L, R, F> {
    #[inline(always)]
    fn merge(&self) -> Merge<'_, L, R, impl Fn(&T, &T) -> bool> {
        Merge { left: &self.left, right: &self.right, is_less: is_less_by(&self.compare) }
    }
}

#[inline(always)]
pub fn is_less_by<T>(compare: &impl Fn(&T, &T) -> Ordering) -> impl Fn(&T, &T) -> bool {
    #[inline(always)]
    |left, right| compare(left, right).is_lt()
}

impl<T: Copy, L: Source<Item = T>, R: Source<Item = T>, F: Fn(&T, &T) -> Ordering> Procedure
    for Merged<L, R, F>
{
    type Item = T;
    type Row = T;
    const RESIDENT_BLOCKS: u32 = merge_resident_blocks(size_of::<T>());

    fn check(&self) -> Result<(), Refusal> {
        let is_finite = self.left.capacity().checked_add(self.right.capacity()).is_some();
        check_finite(&self.left)
            .and(check_finite(&self.right))
            .and(is_finite.then_some(()).ok_or(Refusal::Endless))
    }

    #[inline(always)]
    unsafe fn survey(&self) -> Survey {
        let capacity = self.left.capacity() + self.right.capacity();
        Survey::giving(capacity, self.left.count() + self.right.count(), capacity)
    }

    #[inline(always)]
    unsafe fn direct<M: Side>(&self, steps: &mut Steps<M>, sink: &Sink<impl Destination<Item = T>>) {
        self.merge().all(steps, sink);
    }
}

pub struct SetOperation<L, R, F>(pub Merged<L, R, F>, pub Keeps);

impl<T: Copy, L: Source<Item = T>, R: Source<Item = T>, F: Fn(&T, &T) -> Ordering> Procedure
    for SetOperation<L, R, F>
{
    type Item = T;
    type Row = T;
    const RESIDENT_BLOCKS: u32 = merge_resident_blocks(size_of::<T>());

    fn check(&self) -> Result<(), Refusal> {
        self.0.check()
    }

    #[inline(always)]
    unsafe fn survey(&self) -> Survey {
        let (left, right) = (self.0.left.capacity(), self.0.right.capacity());
        let from_left = if self.1.only_left { left } else { left.min(right) };
        Survey::giving_at_most(from_left + if self.1.only_right { right } else { 0 }, left + right)
    }

    #[inline(always)]
    unsafe fn direct<M: Side>(&self, steps: &mut Steps<M>, sink: &Sink<impl Destination<Item = T>>) {
        self.0.merge().some(steps, self.1, sink);
    }
}
