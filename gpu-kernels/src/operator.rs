//! How items are combined and selected.

use core::marker::PhantomData;
use core::ops::{Add, Sub};

use crate::key::Bits;
use crate::simt::Chunk;

/// What an atomic instruction does to unsigned integers.
#[derive(Clone, Copy)]
pub enum Atomic {
    Add,
    Min,
}

/// An associative way to combine items. An operator needs no identity, and never sees anything but real items.
pub trait Operator {
    type Item;
    /// The reduction of a range of items, which may be wider than an item.
    type Accumulator: Copy;
    type Output;

    /// Whether items may be combined out of order. That order is still the same on every run.
    const COMMUTATIVE: bool = false;

    /// Whether no grouping can change the result, so that timing may decide it.
    const EXACT: bool = false;
    /// Whether the grouping may show in the result, so that the CPU back end has to group as the GPU does. An operator can
    /// deny this and still not be [`EXACT`](Self::EXACT), which also changes the GPU's tiles.
    const MAY_ROUND: bool = !Self::EXACT;

    /// The instruction that does what [`combine`](Self::combine) does, if accumulators are integers and there is one.
    const ATOMIC: Option<Atomic> = None;

    /// Whether [`has_segment_boundary`](Self::has_segment_boundary) is ever true.
    const IS_SEGMENTED: bool = false;

    /// -0.0, if accumulators are floats and [`combine`](Self::combine) adds them. Scans then keep their rounding monotonic,
    /// and compensate with [`two_sum`](Self::two_sum). An exclusive scan by such an operator starts from zero.
    const FLOAT_ZERO: Option<Self::Accumulator> = None;

    /// The accumulator of one item.
    fn lift(&self, item: Self::Item) -> Self::Accumulator;

    /// The accumulator of two neighbouring ranges.
    fn combine(&self, left: Self::Accumulator, right: Self::Accumulator) -> Self::Accumulator;

    /// The result for an accumulator.
    fn finish(&self, accumulator: Self::Accumulator) -> Self::Output;

    /// Whether the range holds the start of a segment, so that the order of the ranges before it cannot change their joint result.
    ///
    /// The answer must then be true for any range that ends with this one too.
    #[inline(always)]
    fn has_segment_boundary(&self, _total: Self::Accumulator) -> bool {
        false
    }

    /// The part of `accumulator` that still matters before a segment boundary, such as a count. Such parts combine in any order.
    #[inline(always)]
    fn count_only(&self, accumulator: Self::Accumulator) -> Self::Accumulator {
        accumulator
    }

    /// Two accumulators with the same sum as `left` and `right`. For floats, those are the rounded sum and its error.
    #[inline(always)]
    fn two_sum(
        &self,
        left: Self::Accumulator,
        right: Self::Accumulator,
    ) -> (Self::Accumulator, Self::Accumulator) {
        (left, right)
    }

    /// The accumulator of the items in `chunk`, if the operator has a quicker way than one by one.
    ///
    /// # Safety
    /// If the items' size divides 16 bytes, `chunk` is full of items.
    #[inline(always)]
    unsafe fn fold_chunk(&self, _chunk: Chunk) -> Option<Self::Accumulator> {
        None
    }

    /// The scan of the items in `chunk` after the prefix `before`, and their inclusive prefix, if the operator has a quicker way than one by one.
    ///
    /// # Safety
    /// The conditions of [`fold_chunk`](Self::fold_chunk) hold.
    #[inline(always)]
    unsafe fn scan_chunk(
        &self,
        _chunk: Chunk,
        _before: Option<Self::Accumulator>,
        _exclusive: bool,
    ) -> Option<(Chunk, Self::Accumulator)> {
        None
    }

    /// The accumulator of any range `before` and then `items`, combined from left to right, in a loop that a CPU's compiler can vectorise.
    #[inline(always)]
    fn fold_all(
        &self,
        before: Option<Self::Accumulator>,
        mut items: impl Iterator<Item = Self::Item>,
    ) -> Option<Self::Accumulator> {
        let first = before.or_else(|| Some(self.lift(items.next()?)))?;
        Some(items.fold(first, |folded, item| self.combine(folded, self.lift(item))))
    }

    /// The accumulator of two neighbouring ranges that may be empty.
    #[inline(always)]
    fn join(
        &self,
        left: Option<Self::Accumulator>,
        right: Option<Self::Accumulator>,
    ) -> Option<Self::Accumulator> {
        match right {
            Some(right) => Some(self.extend(left, right)),
            None => left,
        }
    }

    /// The accumulator of two neighbouring ranges, of which the first may be empty.
    #[inline(always)]
    fn extend(&self, left: Option<Self::Accumulator>, right: Self::Accumulator) -> Self::Accumulator {
        match left {
            Some(left) => self.combine(left, right),
            None => right,
        }
    }
}

/// The methods of an [`Operator`] whose items are its accumulators and its results too.
macro_rules! accumulates_items {
    (|$operator:ident, $left:ident, $right:ident| $combined:expr) => {
        #[inline(always)]
        fn lift(&self, item: Self::Item) -> Self::Accumulator {
            item
        }

        #[inline(always)]
        fn combine(&self, $left: Self::Accumulator, $right: Self::Accumulator) -> Self::Accumulator {
            let $operator = self;
            $combined
        }

        #[inline(always)]
        fn finish(&self, accumulator: Self::Accumulator) -> Self::Output {
            accumulator
        }
    };
}

pub(crate) use accumulates_items;

/// A float in which sums are kept.
pub trait Addend: Copy + PartialOrd + Add<Output = Self> + Sub<Output = Self> {
    /// Adding this zero changes no float, not even the sign of a zero.
    const NEGATIVE_ZERO: Self;

    /// Knuth's TwoSum: the rounded sum, and exactly what the rounding lost. The loss is -0.0 if there is none, or if the sum is not finite.
    #[inline(always)]
    fn two_sum(self, other: Self) -> (Self, Self) {
        let sum = self + other;
        let of_other = sum - self;
        let error = (self - (sum - of_other)) + (other - of_other);
        // Unlike `!=`, this is false for the NaN that an infinite sum leaves.
        #[expect(clippy::double_comparisons)]
        let is_lost = error < Self::NEGATIVE_ZERO || error > Self::NEGATIVE_ZERO;
        (sum, if is_lost { error } else { Self::NEGATIVE_ZERO })
    }
}

impl Addend for f32 {
    const NEGATIVE_ZERO: Self = -0.0;
}

impl Addend for f64 {
    const NEGATIVE_ZERO: Self = -0.0;
}

/// Decides whether an item is kept, and what it becomes. A kernel asks once for each item.
pub trait Select<T> {
    /// What a kept item becomes.
    type Output;

    /// Whether [`select`](Self::select) always gives `Some`.
    const KEEPS_ALL: bool = false;

    /// Whether the selection gives each item back unchanged.
    const IS_IDENTITY: bool = false;

    /// What `item` becomes, if it is kept.
    fn select(&self, item: T) -> Option<Self::Output>;
}

/// Adds integers of either sign, modulo their width.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct WrappingSum<B>(PhantomData<B>);

impl<B: Bits> Operator for WrappingSum<B> {
    type Item = B;
    type Accumulator = B;
    type Output = B;
    const COMMUTATIVE: bool = true;
    const EXACT: bool = true;

    accumulates_items!(|_operator, left, right| left.wrapping_add(right));
}

/// Adds counts, and stays at the greatest if they overflow.
pub struct SaturatingSum;

impl Operator for SaturatingSum {
    type Item = usize;
    type Accumulator = usize;
    type Output = usize;
    const COMMUTATIVE: bool = true;
    const EXACT: bool = true;

    accumulates_items!(|_operator, left, right| left.saturating_add(right));
}

/// A function whose results no order or grouping can change.
pub struct Exact<T, F>(F, PhantomData<fn(T)>);

impl<T, F: Fn(T, T) -> T> Exact<T, F> {
    #[inline(always)]
    pub fn new(combine: F) -> Self {
        Self(combine, PhantomData)
    }
}

impl<T: Copy, F: Fn(T, T) -> T> Operator for Exact<T, F> {
    type Item = T;
    type Accumulator = T;
    type Output = T;
    const COMMUTATIVE: bool = true;
    const EXACT: bool = true;

    accumulates_items!(|operator, left, right| operator.0(left, right));
}

/// Combines another operator's accumulators of ranges that may be empty.
pub struct Joined<'a, Op>(pub &'a Op);

impl<Op: Operator> Operator for Joined<'_, Op> {
    type Item = Option<Op::Accumulator>;
    type Accumulator = Self::Item;
    type Output = Self::Item;

    accumulates_items!(|operator, left, right| operator.0.join(left, right));
}

impl<T, F: Select<T>> Select<T> for &F {
    type Output = F::Output;
    const KEEPS_ALL: bool = F::KEEPS_ALL;

    #[inline(always)]
    fn select(&self, item: T) -> Option<F::Output> {
        (*self).select(item)
    }
}
