//! A few short chunks: a thread takes each row, and counts the lesser keys of its chunk.
//!
//! That takes quadratic time, but has none of a merge sort's long chains of dependent loads.

use super::SegmentedSort;
use crate::access::Source;
use crate::grid::select::{Entry, WideKey, count_less};
use crate::grid::{Side, StageEntry, Stages};
use crate::simt::{block_index, sync_block, thread_index};
use crate::tuning::STAGE_THREADS;

impl<T: Copy, K: WideKey, S: Source<Item = T>, F: Fn(T) -> K + Copy, W: Fn(usize, usize, T)>
    SegmentedSort<'_, S, F, W>
{
    /// The stage that sorts chunks of no more rows than a block has threads. A block takes as many whole chunks as it can.
    #[inline(always)]
    pub(super) unsafe fn sort_tiny<M: Side>(&self, stages: &mut Stages<M>) {
        let chunk_len = (self.offsets.chunk_len as u32).max(1);
        let window_len = (STAGE_THREADS / chunk_len * chunk_len).max(1);
        stages.launch_at::<StageEntry<12>, _>(
            (self.offsets.capacity as u32).div_ceil(window_len) as usize,
            #[inline(always)]
            |arena| arena.take(STAGE_THREADS),
            #[inline(always)]
            |entries| {
                let (start, place) = ((block_index() * window_len) as usize, thread_index());
                let count = self.offsets.len.saturating_sub(start).min(window_len as usize) as u32;
                if count == 0 {
                    return;
                }
                let row = self.input.read(start + place.min(count - 1) as usize);
                let (entry, first) = (Entry { place, key: (self.rank)(row) }, place / chunk_len * chunk_len);
                entries.offset(place).write(entry);
                // The barrier also keeps a sort in place from writing a row that has yet to be read.
                sync_block();
                if place < count {
                    let rank = count_less(entries.offset(first), chunk_len.min(count - first), &entry);
                    (self.write)(start + (first + rank) as usize, start + first as usize, row);
                }
            },
        );
    }
}
