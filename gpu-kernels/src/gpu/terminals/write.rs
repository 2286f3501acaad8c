//! Writing an iterator's items out, or only visiting them.

use super::{Effect, Sequence};
use crate::abi::{Executor, KernelParams, SizeInfo};
use crate::access::adaptors::{Selected, Window};
use crate::access::{Destination, Length, Source, Span, is_awkward_to_store};
use crate::gpu::fused::Iter;
use crate::gpu::sealed::Sealed;
use crate::gpu::slice::SliceMut;
use crate::gpu::staging::Producer;
use crate::grid::{Compact, Transfer};
use crate::operator::Select;

impl<S: Source, F: Select<S::Item>> Producer for Iter<S, F> {
    type Item = F::Output;

    #[inline(always)]
    unsafe fn sizes<V: Executor>(&self) -> SizeInfo {
        SizeInfo { selects: !F::KEEPS_ALL, ..SizeInfo::of::<V>(&self.source) }
    }

    /// Writes the items that are kept to the front of `destination`.
    #[inline(always)]
    unsafe fn produce<V: Executor, D: Destination<Item = F::Output>>(
        self,
        params: &KernelParams,
        destination: D,
    ) -> V::Output {
        // A compaction writes through shared memory, so it is also the quicker way to write awkward items.
        if const { F::KEEPS_ALL && !(D::IS_PLAIN && is_awkward_to_store(D::ITEM_BYTES)) } {
            return self.transfer::<V>(params, destination);
        }
        let sizes = self.sizes::<V>();
        let (Self { source, select }, KernelParams { faults, states, tuning, count: written, .. }) =
            (self, *params);
        let source = Window::trim(source, params.piece_start, 0).cut((params.piece_len, params.piece_len));
        V::compact(
            params,
            sizes,
            Compact { source, select, destination, written, faults, states, tuning, in_place: false },
        )
    }
}

impl<S: Source, F: Select<S::Item>> Iter<S, F> {
    /// Writes each item that is kept to its own index.
    #[inline(always)]
    pub(in crate::gpu) unsafe fn transfer<V: Executor>(
        self,
        params: &KernelParams,
        destination: impl Destination<Item = F::Output>,
    ) -> V::Output {
        let Self { source, select } = self;
        let sizes = SizeInfo::of::<V>(&source);
        let destination = Selected::new(select, destination);
        V::transfer(params, sizes, Transfer { source, destination, faults: params.faults })
    }
}

pub struct WriteTo<'a, P, T> {
    pub items: P,
    pub out: SliceMut<'a, T>,
}

impl<P, T> Sealed for WriteTo<'_, P, T> {}

impl<P: Sequence<T>, T: Copy> Effect for WriteTo<'_, P, T> {
    #[inline(always)]
    unsafe fn execute<V: Executor>(self, params: &KernelParams) -> V::Output {
        let out = Span { start: self.out.0.start, length: Length::exactly(self.out.0.len) };
        let params = KernelParams { out_capacity: self.out.0.capacity, ..params.without_count() };
        V::writing_to(self.items.execute::<V, _>(&params, out), out.start.address())
    }
}
