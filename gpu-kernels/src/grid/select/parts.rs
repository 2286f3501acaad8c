//! Several blocks share a range in equal *parts*. All take the same sample, and each appends the candidates of its part to one
//! list in scratch. The last block to arrive selects from that list.

use super::WideKey;
use super::block_select::BlockSelect;
use super::keys::Entry;
use crate::grid::TileCounter;
use crate::simt::{Global, fence, keep_rolled, opaque, sync_block, thread_index};

/// A block's part of a range that `2^bits` blocks share.
#[derive(Clone, Copy)]
pub struct Part<K> {
    pub index: u32,
    pub bits: u32,
    /// Room for [`room`](Self::room) candidates from each part.
    pub list: Global<Entry<K>>,
    /// The length of the list in the low half, and above it the number of blocks that have arrived.
    pub counter: TileCounter,
}

impl<K: Copy> Part<K> {
    /// The most candidates that a part lists. Few parts have more, so few need a sort.
    #[inline(always)]
    pub fn room(k: u32) -> u32 {
        2 * k
    }

    /// All of a range.
    pub const WHOLE: Self = Self { index: 0, bits: 0, list: Global::NULL, counter: TileCounter::UNSET };
}

impl<K: WideKey, const THREADS: u32> BlockSelect<K, THREADS> {
    /// Appends the buffer's `count` entries to the list of the parts. The last block to arrive gets the length of that list.
    #[inline(always)]
    pub(super) unsafe fn list_candidates(&self, count: u32, part: Part<K>) -> Option<u32> {
        if thread_index() == 0 {
            self.found.write(part.counter.join(count.into()));
        }
        sync_block();
        let (list, mut at) = (part.list.offset(self.found.read() as u32 as usize), thread_index());
        while at < count {
            keep_rolled();
            list.offset(at as usize).write(self.buffer.items.offset(at).read());
            at = opaque(at + THREADS);
        }
        sync_block();
        if thread_index() == 0 {
            // The fences let the last block see the others' entries.
            fence();
            self.found.write(part.counter.fetch_add(1 << u32::BITS));
            fence();
        }
        sync_block();
        let found = self.found.read();
        (found >> u32::BITS == (1 << part.bits) - 1).then_some(found as u32)
    }
}
