//! Scans.

use super::{Results, Sequence};
use crate::abi::{Executor, KernelParams, SizeInfo};
use crate::access::adaptors::KeepsAll;
use crate::access::{Destination, Source};
use crate::gpu::fused::Iter;
use crate::gpu::sealed::Sealed;
use crate::grid::{Scan, ScanStart};
use crate::operator::{Operator, Select};

struct Scanned<S, Op: Operator> {
    source: S,
    operator: Op,
    start: ScanStart<Op::Accumulator>,
}

/// The scan is exclusive if there is an `initial` value.
#[inline(always)]
pub fn scan<S, F, T, Op>(items: Iter<S, F>, operator: Op, initial: Option<T>) -> impl Results<T>
where
    S: Source,
    F: Select<S::Item, Output = T> + KeepsAll,
    T: Copy,
    Op: Operator<Item = T, Output = T>,
{
    let start = initial.map_or(ScanStart::INCLUSIVE, |initial| ScanStart::exclusive(operator.lift(initial)));
    Scanned { source: items.dense(), operator, start }
}

impl<S, Op: Operator> Sealed for Scanned<S, Op> {}

impl<T: Copy, S: Source<Item = T>, Op: Operator<Item = T, Output = T>> Results<T> for Scanned<S, Op> {}

impl<T: Copy, S: Source<Item = T>, Op: Operator<Item = T, Output = T>> Sequence<T> for Scanned<S, Op> {
    #[inline(always)]
    unsafe fn execute<V: Executor, D: Destination<Item = T>>(
        self,
        params: &KernelParams,
        destination: D,
    ) -> V::Output {
        let (Self { source, operator, start }, KernelParams { faults, states, tuning, .. }) = (self, *params);
        let sizes = SizeInfo::of::<V>(&source);
        V::scan(params, sizes, Scan { source, operator, start, destination, faults, states, tuning })
    }
}
