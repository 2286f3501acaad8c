//! Scans.

use crate::abi::{Executor, KernelParams, SizeInfo};
use crate::access::{Destination, Source};
use crate::gpu::fused::Iter;
use crate::gpu::staging::Producer;
use crate::grid::{Scan, ScanStart};
use crate::operator::{Operator, Select};

struct Scanned<S, Op: Operator> {
    source: S,
    operator: Op,
    start: ScanStart<Op::Accumulator>,
}

/// The scan is exclusive if there is an `initial` value.
#[inline(always)]
pub fn scan<S, F, T, Op>(items: Iter<S, F>, operator: Op, initial: Option<T>) -> impl Producer<Item = T>
where
    S: Source,
    F: Select<S::Item, Output = T>,
    T: Copy,
    Op: Operator<Item = T, Output = T>,
{
    let start = initial.map_or(ScanStart::INCLUSIVE, |initial| ScanStart::exclusive(operator.lift(initial)));
    Scanned { source: items.dense(), operator, start }
}

impl<T: Copy, S: Source<Item = T>, Op: Operator<Item = T, Output = T>> Producer for Scanned<S, Op> {
    type Item = T;

    #[inline(always)]
    unsafe fn sizes<V: Executor>(&self) -> SizeInfo {
        SizeInfo::of::<V>(&self.source)
    }

    #[inline(always)]
    unsafe fn produce<V: Executor, D: Destination<Item = T>>(
        self,
        params: &KernelParams,
        destination: D,
    ) -> V::Output {
        let (Self { source, operator, start }, KernelParams { faults, states, tuning, .. }) = (self, *params);
        let sizes = SizeInfo::of::<V>(&source);
        V::scan(params, sizes, Scan { source, operator, start, destination, faults, states, tuning })
    }
}
