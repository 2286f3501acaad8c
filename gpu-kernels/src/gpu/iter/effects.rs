//! The ends of an iterator that only change the pipeline's arguments.

use super::DeviceIterator;
use crate::abi::{Executor, KernelParams, Steps};
use crate::access::Nothing;
use crate::gpu::number::Integer;
use crate::gpu::sealed::Sealed;
use crate::gpu::slice::SliceMut;
use crate::gpu::terminals::{Effect, scatter_target};

/// Runs an iterator for the effects of its closures, and stores nothing.
pub struct ForEach<I>(pub I);

impl<I> Sealed for ForEach<I> {}

impl<I: DeviceIterator<Item = ()>> Effect for ForEach<I> {
    #[inline(always)]
    unsafe fn execute<V: Executor>(self, params: &KernelParams) -> V::Output {
        self.0.visit(Steps::<V>::new(&params.without_count()), Nothing::default())
    }
}

pub struct Scatter<'a, I, T>(pub I, pub SliceMut<'a, T>);

impl<I, T> Sealed for Scatter<'_, I, T> {}

impl<N: Integer, T: Copy, I: DeviceIterator<Item = (N, T)>> Effect for Scatter<'_, I, T> {
    #[inline(always)]
    unsafe fn execute<V: Executor>(self, params: &KernelParams) -> V::Output {
        let (contested, target) = scatter_target::<V, N, T>(self.1, params);
        V::scattering(contested, self.0.visit(Steps::<V>::new(&params.without_count()), target))
    }
}
