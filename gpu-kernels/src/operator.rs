//! How items are combined and tested.

use core::marker::PhantomData;

use crate::key::Bits;
use crate::simt::Run;

/// An associative way to combine items. It needs no identity, and never sees anything but real items.
pub trait Operator: Copy {
    /// What goes in.
    type Item: Copy;
    /// What stands for a range of items, and may be wider than one.
    type Total: Copy;
    /// What comes out.
    type Output: Copy;

    /// Whether items may be combined out of order. That order is still the same on every run.
    const COMMUTATIVE: bool = false;

    /// Whether no order or grouping can change the result, so that timing may decide them.
    const EXACT: bool = false;

    /// The total of one item.
    fn lift(&self, item: Self::Item) -> Self::Total;

    /// The total of two neighbouring ranges.
    fn combine(&self, left: Self::Total, right: Self::Total) -> Self::Total;

    /// The result for a total.
    fn finish(&self, total: Self::Total) -> Self::Output;

    /// The total of two neighbouring ranges that may be empty.
    #[inline(always)]
    fn join(&self, left: Option<Self::Total>, right: Option<Self::Total>) -> Option<Self::Total> {
        match right {
            Some(right) => Some(self.extend(left, right)),
            None => left,
        }
    }

    /// The total of two neighbouring ranges, of which the first may be empty.
    #[inline(always)]
    fn extend(&self, left: Option<Self::Total>, right: Self::Total) -> Self::Total {
        match left {
            Some(left) => self.combine(left, right),
            None => right,
        }
    }

    /// The total of a run.
    ///
    /// # Safety
    /// All its items are set.
    #[inline(always)]
    unsafe fn fold_run(&self, run: &Run<Self::Item>) -> Self::Total {
        let mut total = self.lift(run.get(0));
        unroll!(index in 0..Run::<Self::Item>::LEN - 1 => {
            total = self.combine(total, self.lift(run.get(index + 1)));
        });
        total
    }
}

/// Decides which items a compaction keeps. It is asked once for each.
pub trait Predicate<T>: Copy {
    /// How many items it can judge.
    ///
    /// # Safety
    /// Whatever holds a device-side length is live.
    #[inline(always)]
    unsafe fn limit(&self) -> usize {
        usize::MAX
    }

    /// Whether to keep `item`, which stands at `index`.
    ///
    /// # Safety
    /// `index < limit()`.
    unsafe fn keeps(&self, index: usize, item: &T) -> bool;
}

/// Adds integers of either sign, modulo their width.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct WrappingSum<B>(PhantomData<B>);

impl<B: Bits> Operator for WrappingSum<B> {
    type Item = B;
    type Total = B;
    type Output = B;
    const COMMUTATIVE: bool = true;
    const EXACT: bool = true;

    #[inline(always)]
    fn lift(&self, item: B) -> B {
        item
    }

    #[inline(always)]
    fn combine(&self, left: B, right: B) -> B {
        left.wrapping_add(right)
    }

    #[inline(always)]
    fn finish(&self, total: B) -> B {
        total
    }
}
