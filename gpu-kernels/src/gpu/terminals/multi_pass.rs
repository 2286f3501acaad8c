//! Terminal operations that take several stages.

use super::{Effect, Scalar, Sequence};
use crate::abi::{Executor, KernelParams, MultiPass, SizeInfo};
use crate::access::{Destination, Nothing};
use crate::gpu::sealed::Sealed;
use crate::gpu::staging::Producer;
use crate::grid::Sink;

/// A [`MultiPass`] algorithm as a terminal operation. The method that returns one picks its kind by the return type.
pub struct MultiPassTerminal<P>(pub P);

impl<P: MultiPass> Producer for MultiPassTerminal<P> {
    type Item = P::Item;

    #[inline(always)]
    unsafe fn sizes<V: Executor>(&self) -> SizeInfo {
        let invalid = if const { V::IS_LAUNCH } { None } else { self.0.check().err() };
        if invalid.is_none() { self.0.sizes() } else { SizeInfo { invalid, ..SizeInfo::exactly(0) } }
    }

    #[inline(always)]
    unsafe fn produce<V: Executor, D: Destination<Item = P::Item>>(
        self,
        params: &KernelParams,
        places: D,
    ) -> V::Output {
        let KernelParams { out_capacity: capacity, count, only_counts, faults, .. } = *params;
        V::multi_pass(
            params,
            self.sizes::<V>(),
            &self.0,
            &Sink { places, capacity, count, only_counts, faults },
        )
    }
}

impl<P> Sealed for MultiPassTerminal<P> {}

impl<P: MultiPass> Sequence<P::Item> for MultiPassTerminal<P> {
    #[inline(always)]
    unsafe fn execute<V: Executor, D: Destination<Item = P::Item>>(
        self,
        params: &KernelParams,
        out: D,
    ) -> V::Output {
        self.produce::<V, _>(params, out)
    }
}

impl<P: MultiPass> Scalar<P::Item> for MultiPassTerminal<P> {
    #[inline(always)]
    unsafe fn execute<V: Executor>(
        self,
        params: &KernelParams,
        out: impl Destination<Item = P::Item>,
    ) -> V::Output {
        self.produce::<V, _>(params, out)
    }
}

impl<P: MultiPass<Item = ()>> Effect for MultiPassTerminal<P> {
    #[inline(always)]
    unsafe fn execute<V: Executor>(self, params: &KernelParams) -> V::Output {
        self.produce::<V, _>(params, Nothing::default())
    }
}
