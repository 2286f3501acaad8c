//! Reductions.

use core::marker::PhantomData;

use super::Scalar;
use crate::abi::{Executor, KernelParams, SizeInfo};
use crate::access::adaptors::mapped;
use crate::access::{Destination, Source};
use crate::gpu::fused::Iter;
use crate::gpu::sealed::Sealed;
use crate::gpu::sort_key::SortKey;
use crate::grid::Reduce;
use crate::grid::select::is_less;
use crate::operator::{Operator, Select};

/// An operator behind a selection of items of type `T`. The accumulator is `None` for a range that keeps none.
struct Selecting<T, F, Op> {
    select: F,
    operator: Op,
    item: PhantomData<fn(T)>,
}

impl<T, F: Select<T>, Op: Operator<Item = F::Output>> Operator for Selecting<T, F, Op> {
    type Item = T;
    type Accumulator = Option<Op::Accumulator>;
    type Output = Option<Op::Output>;
    const COMMUTATIVE: bool = Op::COMMUTATIVE;
    const MAY_ROUND: bool = Op::MAY_ROUND;

    #[inline(always)]
    fn lift(&self, item: T) -> Self::Accumulator {
        Some(self.operator.lift(self.select.select(item)?))
    }

    #[inline(always)]
    fn combine(&self, left: Self::Accumulator, right: Self::Accumulator) -> Self::Accumulator {
        // On a CPU, adding -0.0 is quicker than a mispredicted branch, and gives the same bits.
        #[cfg(feature = "cpu")]
        if let Some(zero) = Op::FLOAT_ZERO {
            let or_zero = |term: Option<_>| {
                core::hint::select_unpredictable(term.is_some(), term.unwrap_or(zero), zero)
            };
            return (left.is_some() | right.is_some())
                .then_some(self.operator.combine(or_zero(left), or_zero(right)));
        }
        self.operator.join(left, right)
    }

    #[inline(always)]
    fn finish(&self, accumulator: Self::Accumulator) -> Self::Output {
        Some(self.operator.finish(accumulator?))
    }

    /// The loop carries no `Option`, which would take a branch for each item.
    #[inline(always)]
    fn fold_all(
        &self,
        before: Option<Self::Accumulator>,
        items: impl Iterator<Item = T>,
    ) -> Option<Self::Accumulator> {
        Some(self.operator.fold_all(before.flatten(), items.filter_map(|item| self.select.select(item))))
    }
}

/// [`Selecting`] for a selection that keeps every item, so that the accumulator needs no `Option`.
struct Mapping<T, F, Op>(Selecting<T, F, Op>);

impl<T, F: Select<T>, Op: Operator<Item = F::Output>> Operator for Mapping<T, F, Op> {
    type Item = T;
    type Accumulator = Op::Accumulator;
    type Output = Op::Output;
    const COMMUTATIVE: bool = Op::COMMUTATIVE;
    const MAY_ROUND: bool = Op::MAY_ROUND;

    #[inline(always)]
    fn lift(&self, item: T) -> Op::Accumulator {
        // SAFETY: a `Mapping` is made only for a selection that keeps every item.
        unsafe { self.0.lift(item).unwrap_unchecked() }
    }

    #[inline(always)]
    fn combine(&self, left: Op::Accumulator, right: Op::Accumulator) -> Op::Accumulator {
        self.0.operator.combine(left, right)
    }

    #[inline(always)]
    fn finish(&self, accumulator: Op::Accumulator) -> Op::Output {
        self.0.operator.finish(accumulator)
    }
}

/// `operator`, behind the closures in `select`.
#[inline(always)]
pub fn mapping<T, F: Select<T>, Op: Operator<Item = F::Output>>(
    select: F,
    operator: Op,
) -> impl Operator<Item = T, Accumulator = Op::Accumulator, Output = Op::Output> {
    const { assert!(F::KEEPS_ALL) };
    Mapping(Selecting { select, operator, item: PhantomData })
}

/// Of two items after their keys, the one with the lesser, or else the first.
#[inline(always)]
pub fn first_least<K: SortKey, T>(left: (K, T), right: (K, T)) -> (K, T) {
    if is_less(&right.0, &left.0) { right } else { left }
}

pub struct Reduction<S, F, Op> {
    items: Iter<S, F>,
    operator: Op,
}

#[inline(always)]
pub fn reduce<S, F, Op>(items: Iter<S, F>, operator: Op) -> Reduction<S, F, Op> {
    Reduction { items, operator }
}

impl<S, F, Op> Sealed for Reduction<S, F, Op> {}

impl<S: Source, F: Select<S::Item>, Op: Operator<Item = F::Output>> Scalar<Option<Op::Output>>
    for Reduction<S, F, Op>
{
    #[inline(always)]
    unsafe fn execute<V: Executor>(
        self,
        params: &KernelParams,
        out: impl Destination<Item = Option<Op::Output>>,
    ) -> V::Output {
        let (Iter { source, select }, KernelParams { faults, states, tuning, .. }) = (self.items, *params);
        let sizes = SizeInfo::of::<V>(&source);
        let operator = Selecting { select, operator: self.operator, item: PhantomData };
        if const { F::KEEPS_ALL } {
            V::reduce(
                params,
                sizes,
                Reduce { source, operator: Mapping(operator), destination: out, faults, states, tuning },
            )
        } else {
            let destination = mapped(Option::flatten, out);
            V::reduce(params, sizes, Reduce { source, operator, destination, faults, states, tuning })
        }
    }
}
