//! Selection of the `k` least keys, or of the key at one index.

use crate::abi::{MultiPass, SizeInfo};
use crate::access::adaptors::check_finite;
use crate::access::{Destination, Source, ValidationError};
use crate::gpu::grouping::Grouping;
use crate::gpu::sort_key::SortKey;
use crate::grid::segments::SegmentOffsets;
use crate::grid::select::{ChunkTopK, Found, RadixSelect, TopK, WideKey};
use crate::grid::{Side, Sink, Stages};
use crate::operator::Select;
use crate::tuning::{MAX_SEGMENTED_SORT_THREADS, WIDE_SELECT_THREADS};

/// Gives the least keys in each group, one group after another.
pub struct GroupTopK<S, G>(pub TopK<S>, pub G);

impl<K: WideKey, S: Source<Item = K> + Copy, G: Grouping> MultiPass for GroupTopK<S, G> {
    type Item = Found<K>;
    type Row = (K, usize);
    const MAX_THREADS: u32 = MAX_SEGMENTED_SORT_THREADS;

    fn check(&self) -> Result<(), ValidationError> {
        self.1.check(&self.0.keys)?;
        let chunk_len = self.1.by_position().and_then(|grouping| grouping.chunk_len);
        self.0.check(self.0.keys.capacity().min(chunk_len.unwrap_or(usize::MAX)))
    }

    #[inline(always)]
    unsafe fn sizes(&self) -> SizeInfo {
        let (capacity, k) = (self.0.keys.capacity(), self.0.k);
        match self.1.by_position().map(|grouping| grouping.of(&self.0.keys)) {
            Some(chunks @ SegmentOffsets { chunk_len: 1.., .. }) => {
                let (max_results, results) = self.0.len_for_chunks(&chunks);
                SizeInfo::giving(max_results, results, capacity)
            }
            Some(offsets) => {
                SizeInfo::giving_at_most(capacity.min(offsets.max_segments.saturating_mul(k)), capacity)
            }
            None => SizeInfo::giving_at_most(capacity, capacity),
        }
    }

    #[inline(always)]
    unsafe fn stages<M: Side>(&self, stages: &mut Stages<M>, sink: &Sink<impl Destination<Item = Found<K>>>) {
        let offsets = self.1.offsets(stages, &self.0.keys);
        self.0.launch(stages, offsets, sink);
    }
}

impl<K: WideKey, S: Source<Item = K>> MultiPass for ChunkTopK<S> {
    type Item = Found<K>;
    type Row = (K, usize);
    const MAX_THREADS: u32 = WIDE_SELECT_THREADS;

    fn check(&self) -> Result<(), ValidationError> {
        Ok(())
    }

    #[inline(always)]
    unsafe fn sizes(&self) -> SizeInfo {
        SizeInfo::giving(self.plan.results, self.plan.results, self.keys.capacity())
    }

    #[inline(always)]
    unsafe fn stages<M: Side>(&self, stages: &mut Stages<M>, sink: &Sink<impl Destination<Item = Found<K>>>) {
        self.launch(stages, sink);
    }
}

impl<K: SortKey, S: Source, F: Select<S::Item, Output = K> + Copy> MultiPass for RadixSelect<S, F> {
    type Item = Option<u64>;
    type Row = K;

    fn check(&self) -> Result<(), ValidationError> {
        check_finite(&self.source)
    }

    #[inline(always)]
    unsafe fn sizes(&self) -> SizeInfo {
        SizeInfo::each_of(&self.source)
    }

    #[inline(always)]
    unsafe fn stages<M: Side>(
        &self,
        stages: &mut Stages<M>,
        sink: &Sink<impl Destination<Item = Self::Item>>,
    ) {
        self.launch(stages, sink);
    }
}
