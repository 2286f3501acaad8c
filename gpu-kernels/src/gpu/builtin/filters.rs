//! Compaction by a mask of flags.

use crate::abi::{Executor, KernelParams};
use crate::access::adaptors::Masked;
use crate::access::{Destination, Gather, Indices, Length, Source, Span};
use crate::gpu::fused::Iter;
use crate::gpu::iter::DeviceIterator;
use crate::gpu::sealed::Sealed;
use crate::gpu::slice::Slice;
use crate::gpu::terminals::Sequence;
use crate::simt::Global;

#[inline(always)]
fn flagged<S: Source<Item: Copy>>(items: S, mask: Slice<'_, u8>) -> impl Sequence<S::Item> {
    Iter::new(Masked((items, mask.iter().source))).filter_map(|(item, flag)| (flag != 0).then_some(item))
}

/// The items whose flag is not zero.
#[inline(always)]
pub fn flagged_items<T: Copy>(items: Slice<'_, T>, mask: Slice<'_, u8>) -> impl Sequence<T> {
    flagged(items.iter().source, mask)
}

/// The indices of the `rows` whose flag is not zero.
#[inline(always)]
pub fn flagged_indices(rows: Slice<'_, ()>, mask: Slice<'_, u8>) -> impl Sequence<u64> {
    flagged(rows.window(Indices(Length::exactly(rows.capacity))), mask)
}

/// Compacts the indices of `rows`, and copies each row of `row_bytes` once its place is known.
///
/// # Safety
/// The slice really holds such rows, the result is the pipeline's, and the host gives it a column of such rows.
#[inline(always)]
pub unsafe fn flagged_rows(rows: Slice<'_, ()>, row_bytes: usize, mask: Slice<'_, u8>) -> impl Sequence<u64> {
    GatherRows { indices: flagged_indices(rows, mask), from: rows.start.cast(), row_bytes }
}

struct GatherRows<P> {
    indices: P,
    from: Global<u8>,
    row_bytes: usize,
}

impl<P> Sealed for GatherRows<P> {}

impl<P: Sequence<u64>> Sequence<u64> for GatherRows<P> {
    #[inline(always)]
    unsafe fn execute<V: Executor, D: Destination<Item = u64>>(
        self,
        params: &KernelParams,
        _: D,
    ) -> V::Output {
        let Span { start: to, length } = params.outputs[0];
        self.indices.execute::<V, _>(
            params,
            Gather::<false> { from: self.from, to, length, record_bytes: self.row_bytes },
        )
    }
}
