//! One block finds the `k` least keys of a range of any length, in order, in one read of the range.
//!
//! A [sample](super::sampling) gives a bound. The block streams the range a tile at a time, and appends the keys within the bound
//! to a buffer in shared memory, in any order. If the buffer fills, a [sample sort](super::sample_sort) drops all but about `k`
//! and tightens the bound, as WarpSelect does in Johnson, Douze and Jégou, "Billion-scale similarity search with GPUs" (2017). The
//! same sort orders those that are left at the end. If the sample's bound has admitted fewer than `k`, the block starts again
//! without one.
//!
//! Several blocks can share a range in equal *parts*. All take the same sample, and each appends the candidates of its part to one
//! list in scratch. The last block to arrive selects from that list.

use super::keys::{Entry, EntryTile, KeyTile, Keys};
use super::prefix::Prefix;
use super::sample_sort::SampleSort;
use super::sampling::{Sample, sampled_index};
use super::{WideKey, is_less};
use crate::access::{Arrangement, Source};
use crate::grid::TileCounter;
use crate::simt::{
    EntryPoint, Global, Registers, Shared, SharedArena, fence, keep_rolled, opaque, pick, sync_block,
    thread_index,
};
use crate::tuning::{MIN_KEYS_FOR_A_CANDIDATE, select_capacity, select_min_blocks_per_sm};

/// The shared memory of a selection by a block of `THREADS`.
pub struct BlockSelect<K, const THREADS: u32> {
    /// How many entries have been appended, including those that did not fit.
    count: Shared<u32>,
    /// Whether the buffer has filled. Tiles take turns with two flags, so that each tile needs only one barrier.
    is_full: Shared<u32>,
    /// What the block's first thread has found in the counter of the parts.
    found: Shared<u64>,
    pub buffer: SampleSort<Entry<K>, THREADS>,
}

impl<K, const THREADS: u32> EntryPoint for BlockSelect<K, THREADS> {
    const TAG: u8 = 2;
    const THREADS: u32 = THREADS;
    const MIN_BLOCKS_PER_SM: u32 = select_min_blocks_per_sm(size_of::<Entry<K>>(), THREADS);
}

/// A block's part of a range that `2^bits` blocks share.
#[derive(Clone, Copy)]
pub struct Part<K> {
    pub index: u32,
    pub bits: u32,
    /// Room for `k` candidates from each part.
    pub list: Global<Entry<K>>,
    /// The length of the list in the low half, and above it the number of blocks that have arrived.
    pub counter: TileCounter,
}

impl<K: Copy> Part<K> {
    /// All of a range.
    pub const WHOLE: Self = Self { index: 0, bits: 0, list: Global::NULL, counter: TileCounter::UNSET };
}

/// One pass of a block over the keys, or over the list of the parts' candidates.
#[derive(Clone, Copy)]
struct Pass<K> {
    /// The list, or null for the keys.
    list: Global<Entry<K>>,
    /// How many entries there are to sample from, or zero for no sample.
    sampled_len: u32,
    /// The entries to read.
    from: u32,
    to: u32,
    /// Whether up to `k` results may be left in any order.
    is_part: bool,
}

impl<K: WideKey, const THREADS: u32> BlockSelect<K, THREADS> {
    /// The greatest `k`.
    pub const MAX_K: u32 = SampleSort::<Entry<K>, THREADS>::MAX_WANTED;

    const SAMPLERS: u32 = SampleSort::<Entry<K>, THREADS>::SPLITTERS;

    /// Takes the memory for `k` results, or for [`MAX_K`](Self::MAX_K) if that is less, from ranges of up to `max_len`.
    #[inline(always)]
    pub fn new(arena: &mut SharedArena, k: usize, max_len: usize) -> Self {
        let k = k.min(Self::MAX_K as usize) as u32;
        let capacity = max_len.min(select_capacity(k, THREADS) as usize) as u32;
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
    /// few or those of a part, they are in order.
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
        let lens = [pass.sampled_len, pass.to - pass.from];
        let mut sample = Sample::new(Self::SAMPLERS, k, lens, self.buffer.capacity);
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
                if (done == pass.to) & (count < k + u32::from(pass.is_part)) {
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

    /// Appends the entries from `done` on that are within `bound`, until the buffer is full. Returns where the tile starts that
    /// has filled it, and this thread's slots of that tile that are still `pending`. A barrier ends it.
    #[inline(always)]
    unsafe fn filter_tiles<S: Source<Item = K>>(
        &self,
        keys: &Keys<S>,
        start: usize,
        k: u32,
        pass: &Pass<K>,
        bound: &Prefix<Entry<K>>,
        (mut done, mut pending): (u32, u32),
    ) -> (u32, u32) {
        let is_sparse = (pass.sampled_len.max(pass.to) / MIN_KEYS_FOR_A_CANDIDATE >= k)
            & (pass.to - pass.from > EntryTile::<K, THREADS>::TILE_LEN);
        let (may_take_vectors, mut turn) = (is_sparse & pass.list.is_null() & keys.is_input(), 0);
        while done < pass.to {
            keep_rolled();
            let (first, left) = (start + done as usize, pass.to - done);
            let singles = if may_take_vectors {
                KeyTile::<S, THREADS, false>::unaligned_len(keys, first, left)
            } else {
                left
            };
            let len;
            if singles == 0 {
                let (batch, valid);
                (batch, valid, len) = KeyTile::<S, THREADS, false>::load_vectors(keys, first, left);
                keys.source.prefetch(first + len as usize, (left - len).min(len), THREADS);
                pending = self.append_keys::<KeyTile<S, THREADS, false>>(
                    &batch,
                    [done, done + KeyTile::<S, THREADS, false>::place(0), done + len],
                    valid & pending,
                    bound,
                );
            } else {
                len = singles.min(EntryTile::<K, THREADS>::TILE_LEN);
                let (entries, valid) =
                    EntryTile::<K, THREADS>::load(keys, pass.list, start, done..done + len);
                pending = self.append_entries(&entries, valid & pending, bound);
            }
            if pending != 0 {
                self.is_full.offset(turn).fetch_add(1);
            }
            sync_block();
            if self.is_full.offset(turn).read() != 0 {
                break;
            }
            (done, pending, turn) = (opaque(done + len), u32::MAX, turn ^ 1);
        }
        (done, pending)
    }

    /// Appends the keys of a batch in the slots of `pending` that are within `bound`, and returns those that do not fit. The three
    /// places are those of the tile's start, of the batch's first key, and of the tile's end.
    ///
    /// Few keys pass, so a loop over those costs less than a step for each slot.
    #[inline(always)]
    unsafe fn append_keys<P: Arrangement>(
        &self,
        batch: &Registers<K>,
        [tile_start, own, tile_end]: [u32; 3],
        pending: u32,
        bound: &Prefix<Entry<K>>,
    ) -> u32 {
        // Outside the bound's own tile, one place settles the ties of all the slots.
        let admitted = if (tile_start..tile_end).contains(&bound.low_word()) {
            P::mask(
                #[inline(always)]
                |slot| bound.admits(&Entry { place: own + P::offset(slot) as u32, key: batch.get(slot) }),
            )
        } else {
            P::mask(
                #[inline(always)]
                |slot| bound.admits(&Entry { place: tile_start, key: batch.get(slot) }),
            )
        } & pending;
        let (mut at, mut fitting) = self.reserve(admitted);
        let left = admitted ^ fitting;
        while fitting != 0 {
            keep_rolled();
            let slot = fitting.ilog2();
            let entry = Entry { place: own + P::offset(slot) as u32, key: P::choose(batch, slot) };
            self.buffer.items.offset(at).write(entry);
            (at, fitting) = (at + 1, opaque(fitting ^ 1 << slot));
        }
        left
    }

    /// Like [`append_keys`](Self::append_keys), for entries of which many may pass.
    #[inline(always)]
    unsafe fn append_entries(
        &self,
        entries: &Registers<Entry<K>>,
        pending: u32,
        bound: &Prefix<Entry<K>>,
    ) -> u32 {
        let admitted = pending
            & EntryTile::<K, THREADS>::mask(
                #[inline(always)]
                |slot| bound.admits(&entries.get(slot)),
            );
        let (mut at, fitting) = self.reserve(admitted);
        EntryTile::<K, THREADS>::for_each(
            #[inline(always)]
            |slot| {
                if fitting & 1 << slot != 0 {
                    self.buffer.items.offset(at).write(entries.get(slot));
                    at += 1;
                }
            },
        );
        admitted ^ fitting
    }

    /// Takes a place in the buffer for each of the `slots`. Returns the first place, and the slots that have one.
    #[inline(always)]
    unsafe fn reserve(&self, mut slots: u32) -> (u32, u32) {
        let at = if slots != 0 { self.count.fetch_add(slots.count_ones()) } else { 0 };
        while slots.count_ones() > self.buffer.capacity.saturating_sub(at) {
            keep_rolled();
            slots = opaque(slots & (slots - 1));
        }
        (at, slots)
    }

    /// Appends the buffer's `count` entries to the list of the parts. The last block to arrive gets the length of that list.
    #[inline(always)]
    unsafe fn list_candidates(&self, count: u32, part: Part<K>) -> Option<u32> {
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

/// The keys of a sample that a thread has in flight.
struct SampleBatch;

impl Arrangement for SampleBatch {
    const VECTOR_WIDTH: u32 = 1;
    const ROWS: u32 = 4;
    const STRIDE: u32 = 1;
}
