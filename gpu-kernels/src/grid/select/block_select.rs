//! One block finds the `k` least keys of a range of any length, in order, in one read of the range.
//!
//! A [sample](super::sampling) gives a bound. The block streams the range a tile at a time, and appends the keys within the bound
//! to a buffer in shared memory, in any order. If the buffer fills, a [sample sort](super::sample_sort) drops all but about `k`
//! and tightens the bound, as WarpSelect does in Johnson, Douze and Jégou, "Billion-scale similarity search with GPUs" (2017). The
//! same sort orders those that are left at the end. If the sample's bound has admitted fewer than `k`, the block starts again
//! without one.

use super::keys::{Entry, Keys};
use super::parts::Part;
use super::prefix::Prefix;
use super::sample_sort::SampleSort;
use super::sampling::{Sample, sampled_index};
use super::{WideKey, is_less};
use crate::access::{Arrangement, Source};
use crate::simt::{
    EntryPoint, Global, Shared, SharedArena, keep_rolled, opaque, pick, sync_block, thread_index,
};
use crate::tuning::{select_capacity, select_min_blocks_per_sm};

/// The shared memory of a selection by a block of `THREADS`.
pub struct BlockSelect<K, const THREADS: u32> {
    /// How many entries have been appended, including those that did not fit.
    pub(super) count: Shared<u32>,
    /// Whether the buffer has filled. Tiles take turns with two flags, so that each tile needs only one barrier.
    pub(super) is_full: Shared<u32>,
    /// What the block's first thread has found in the counter of the parts.
    pub(super) found: Shared<u64>,
    pub buffer: SampleSort<Entry<K>, THREADS>,
}

impl<K, const THREADS: u32> EntryPoint for BlockSelect<K, THREADS> {
    const TAG: u8 = 2;
    const THREADS: u32 = THREADS;
    const MIN_BLOCKS_PER_SM: u32 = select_min_blocks_per_sm(size_of::<Entry<K>>(), THREADS);
}

/// One pass of a block over the keys, or over the list of the parts' candidates.
#[derive(Clone, Copy)]
pub(super) struct Pass<K> {
    /// The list, or null for the keys.
    pub list: Global<Entry<K>>,
    /// How many entries there are to sample from, or zero for no sample.
    pub sampled_len: u32,
    /// The entries to read.
    pub from: u32,
    pub to: u32,
    /// Whether these are the keys of a [`Part`], whose results may be in any order.
    is_part: bool,
}

impl<K: WideKey, const THREADS: u32> BlockSelect<K, THREADS> {
    /// The greatest `k`.
    pub const MAX_K: u32 = SampleSort::<Entry<K>, THREADS>::MAX_WANTED;

    const SAMPLERS: u32 = SampleSort::<Entry<K>, THREADS>::SPLITTERS;

    /// Takes the memory for `k` results, or for [`MAX_K`](Self::MAX_K) if that is less, from ranges of up to `max_len`.
    /// `spare` is as a [`Policy`](crate::tuning::Policy) gives it.
    #[inline(always)]
    pub fn new(arena: &mut SharedArena, k: usize, max_len: usize, spare: u8) -> Self {
        let k = k.min(Self::MAX_K as usize) as u32;
        let capacity = max_len.min(select_capacity(k, spare) as usize) as u32;
        let (count, is_full, found) = (arena.take(1), arena.take(2), arena.take(1));
        Self { count, is_full, found, buffer: SampleSort::new(arena, k, capacity) }
    }

    /// Calls `emit` with each rank below `k`, and the entry of that rank among the `len` keys from `start` on. Of the blocks that
    /// share those, only one does.
    ///
    /// # Safety
    /// Collective over the block, and a block calls it for each part. `keys` has the range. `k` is from 1 to `len`, and the
    /// memory was taken for both.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub unsafe fn select<S: Source<Item = K>>(
        &self,
        keys: &Keys<S>,
        (start, len): (usize, u32),
        k: u32,
        part: Part<K>,
        emit: impl Fn(u32, Entry<K>),
    ) {
        // The parts start a whole number of vectors apart.
        let part_len = (((len - 1) >> part.bits) + 1).next_multiple_of(THREADS);
        let edge = |index: u32| (index * part_len).min(len);
        let (from, to) = (edge(part.index), edge(part.index + 1));
        let mut pass = Pass { list: Global::NULL, sampled_len: len, from, to, is_part: part.bits > 0 };
        loop {
            keep_rolled();
            let count = self.make_pass(keys, start, k, pass);
            pass = if pass.is_part {
                let Some(listed) = self.list_candidates(count, part) else { return };
                Pass { list: part.list, sampled_len: listed, from: 0, to: listed, is_part: false }
            } else if count < k {
                Pass { list: Global::NULL, sampled_len: 0, from: 0, to: len, is_part: false }
            } else {
                break;
            };
        }
        let mut rank = thread_index();
        while rank < k {
            keep_rolled();
            emit(rank, self.buffer.items.offset(rank).read());
            rank = opaque(rank + THREADS);
        }
    }

    /// Leaves the `k` least entries within the sample's bound in the buffer, and returns how many there are. Unless they are too
    /// few, they are in order. A part's may instead be mixed with others.
    ///
    /// The sample, a full buffer and the results all take the same sort, which is why this is one loop.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    unsafe fn make_pass<S: Source<Item = K>>(
        &self,
        keys: &Keys<S>,
        start: usize,
        k: u32,
        pass: Pass<K>,
    ) -> u32 {
        let mut sample = Sample::new(Self::SAMPLERS, k, pass.sampled_len, self.buffer.capacity);
        let (mut bound, mut count, mut done, mut pending) = (Prefix::empty(), 0, pass.from, u32::MAX);
        loop {
            keep_rolled();
            sync_block();
            let is_sampling = sample.rank > 0;
            if is_sampling {
                self.take_sample(keys, start, &pass, sample.bits);
                count = Self::SAMPLERS;
            } else if thread_index() == 0 {
                self.count.write(count);
                self.is_full.cast().write([0u32; 2]);
            }
            sync_block();
            if !is_sampling {
                (done, pending) = self.filter_tiles(keys, start, k, &pass, &bound, (done, pending));
                count = self.count.read().min(self.buffer.capacity);
                if (done == pass.to) & (count < if pass.is_part { Part::<K>::room(k) + 1 } else { k }) {
                    return count;
                }
            }
            let is_last = !is_sampling & (done == pass.to);
            let wanted = if is_sampling { sample.rank } else { k };
            let (kept, greatest) = self.buffer.keep_least(count, wanted, is_sampling | is_last);
            if is_last {
                return k;
            }
            (bound, count, sample) =
                (Prefix::of(&greatest), if is_sampling { 0 } else { kept }, Sample::NONE);
        }
    }

    /// Puts each sampling thread's least entry of a sample of `2^bits` in the buffer.
    #[inline(always)]
    unsafe fn take_sample<S: Source<Item = K>>(
        &self,
        keys: &Keys<S>,
        start: usize,
        pass: &Pass<K>,
        bits: u32,
    ) {
        if thread_index() >= Self::SAMPLERS {
            return;
        }
        let (last, mut first) = ((1 << bits) - Self::SAMPLERS + thread_index(), thread_index());
        let own = self.buffer.items.offset(thread_index());
        while first <= last {
            keep_rolled();
            let entries = keys.read_entries::<SampleBatch>(
                pass.list,
                start,
                #[inline(always)]
                |slot| sampled_index((first + slot * Self::SAMPLERS).min(last), bits, pass.sampled_len, 0),
            );
            let mut least = if first < Self::SAMPLERS { entries.get(0) } else { own.read() };
            SampleBatch::for_each(
                #[inline(always)]
                |slot| least = pick(is_less(&entries.get(slot), &least), entries.get(slot), least),
            );
            own.write(least);
            first = opaque(first + SampleBatch::LEN * Self::SAMPLERS);
        }
    }
}

/// The keys of a sample that a thread has in flight.
struct SampleBatch;

impl Arrangement for SampleBatch {
    const VECTOR_WIDTH: u32 = 1;
    const ROWS: u32 = 4;
    const STRIDE: u32 = 1;
}
