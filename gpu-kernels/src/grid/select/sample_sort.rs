//! A block's partial sort of distinct items in shared memory, by sample sort: see Leischner, Osipov and Sanders, "GPU Sample
//! Sort" (2010).
//!
//! A sorted sample of the items gives the splitters, and a binary search among those gives each item its bucket. Only the
//! buckets that hold the wanted items are kept. An item's rank within its bucket is the number of lesser items there. The
//! splitters are items, so the buckets are short however the keys are distributed.

use super::sampling::sampled_index;
use super::{WideKey, is_less};
use crate::block::BlockScan;
use crate::simt::{
    LANES, Registers, Shared, SharedArena, keep_rolled, opaque, sync_block, sync_warp, thread_index,
};
use crate::tuning::{MAX_COUNTING_SORT_LEN, select_shared_bytes, select_splitters};

/// How many items a thread has in flight.
const BATCH: u32 = 4;

/// The last bucket that is kept has room for this many times the mean length of a bucket. About one sample in 3,000 needs more,
/// and is drawn again.
const SPARE_BUCKETS: u32 = 8;

/// The shared memory of a sort by a block of `THREADS`.
pub struct SampleSort<T, const THREADS: u32> {
    pub items: Shared<T>,
    /// How many items fit.
    pub capacity: u32,
    buckets: Shared<u8>,
    /// The items that are kept, bucket after bucket, and the bucket of each.
    kept: Shared<T>,
    kept_buckets: Shared<u8>,
    kept_capacity: u32,
    /// Once sorted, the splitters are [`padded`].
    splitters: Shared<T>,
    /// For each bucket, first its length, and then the end of the part of it that has been filled.
    cursors: Shared<u32>,
    /// The last bucket that is kept, and its end.
    last_bucket: Shared<[u32; 2]>,
    scan: BlockScan<u32>,
}

/// The place of a sorted splitter. The padding spreads the probes of a binary search over the banks.
#[inline(always)]
const fn padded(index: u32) -> u32 {
    index + index / 16
}

impl<T: WideKey, const THREADS: u32> SampleSort<T, THREADS> {
    /// The size of the sample: a power of two, from one warp to the whole block.
    pub const SPLITTERS: u32 = select_splitters(size_of::<T>(), THREADS);

    /// How many items fit in the two arrays together.
    const ROOM: u32 = {
        let (bytes, item_bytes) = (select_shared_bytes(size_of::<T>(), THREADS), size_of::<T>() as u32);
        (bytes - padded(Self::SPLITTERS) * item_bytes - 4 * Self::SPLITTERS) / (item_bytes + 1)
    };

    /// The most items that can be wanted. They and their spare buckets take well under the capacity.
    pub const MAX_WANTED: u32 =
        1 << (if Self::SPLITTERS > LANES { Self::ROOM * 2 / 5 } else { Self::ROOM / 4 }).ilog2();

    /// Takes memory to keep up to `wanted` of `capacity` items, or of as many as fit.
    #[inline(always)]
    pub fn new(arena: &mut SharedArena, wanted: u32, capacity: u32) -> Self {
        let fitting = (Self::ROOM - wanted) * Self::SPLITTERS / (Self::SPLITTERS + SPARE_BUCKETS);
        let capacity = capacity.min(fitting).min(Self::ROOM - Self::SPLITTERS).max(Self::SPLITTERS);
        let kept_capacity =
            (wanted + capacity * SPARE_BUCKETS / Self::SPLITTERS).min(capacity).max(Self::SPLITTERS);
        // The parts of a fixed size come first, so that their addresses are constants.
        Self {
            scan: BlockScan::new(arena, THREADS, 0),
            last_bucket: arena.take(1),
            cursors: arena.take(Self::SPLITTERS),
            splitters: arena.take(padded(Self::SPLITTERS)),
            items: arena.take(capacity),
            kept: arena.take(kept_capacity),
            buckets: arena.take(capacity),
            kept_buckets: arena.take(kept_capacity),
            capacity,
            kept_capacity,
        }
    }

    /// Moves the `wanted` least of the first `count` items to the front, and returns how many it has kept, and the greatest.
    ///
    /// If it `sorts`, it keeps just those, in order. Otherwise it may keep a few more, in any order.
    ///
    /// # Safety
    /// Collective over the block, with a barrier before it and one before the items are next written. The items are distinct.
    /// `wanted` is from 1 to `count`, and no more than the memory was taken for. Unless it `sorts`, `count` is the capacity,
    /// and that is less than was asked for or over twice `wanted`.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub unsafe fn keep_least(&self, count: u32, wanted: u32, sorts: bool) -> (u32, T) {
        let (has_few, thread, mut draw) = (count <= Self::SPLITTERS, thread_index(), 0);
        let [last_bucket, kept] = loop {
            keep_rolled();
            // Sort a sample, or all the items if they are no more.
            if !has_few & (thread < Self::SPLITTERS) {
                let index = sampled_index(thread, Self::SPLITTERS.ilog2(), count, draw);
                self.splitters.offset(thread).write(self.items.offset(index).read());
                self.cursors.offset(thread).write(0);
            }
            sync_warp();
            let few = if has_few { self.items } else { self.splitters };
            let wanted_few = if has_few { wanted } else { Self::SPLITTERS };
            self.sort_few(few, count.min(Self::SPLITTERS), wanted_few, !has_few);
            if has_few {
                return (wanted, self.items.offset(wanted - 1).read());
            }

            // Find where each bucket starts, and which is the last to keep.
            self.count_buckets(count);
            sync_block();
            let len = if thread < Self::SPLITTERS { self.cursors.offset(thread).read() } else { 0 };
            let (start, _) = self.scan.sums(len);
            if thread < Self::SPLITTERS {
                self.cursors.offset(thread).write(start);
            }
            if (wanted - 1).wrapping_sub(start) < len {
                self.last_bucket.write([thread, start + len]);
            }
            sync_block();
            let [bucket, end] = self.last_bucket.read();
            if end <= self.kept_capacity {
                break [bucket, end];
            }
            draw += 1;
        };

        self.fill_buckets(count, last_bucket);
        sync_block();
        self.move_back(kept, sorts);
        sync_block();
        let greatest =
            if sorts { self.items.offset(wanted - 1) } else { self.splitters.offset(padded(last_bucket)) };
        (if sorts { wanted } else { kept }, greatest.read())
    }

    /// Sorts the `wanted` least of `count` items, with a thread for each. A warp ranks its items by counting, and each item then
    /// adds its ranks in the other warps' sorted lists.
    ///
    /// The items of a warp must be visible to it, and those of a short list to the whole block. A barrier ends it.
    #[inline(always)]
    unsafe fn sort_few(&self, items: Shared<T>, count: u32, wanted: u32, pads: bool) {
        let (thread, lists) = (thread_index(), Self::SPLITTERS / LANES);
        let is_one_list = lists == 1 || count <= MAX_COUNTING_SORT_LEN;
        if thread < count {
            let (item, first) =
                (items.offset(thread).read(), if is_one_list { 0 } else { thread & !(LANES - 1) });
            let len = if is_one_list { count } else { (count - first).min(LANES) };
            self.kept.offset(first + count_less(items.offset(first), len, &item)).write(item);
        }
        sync_block();

        // The least items of all the lists go to the first warps, so the others can skip this if few are wanted.
        let own_rank = if is_one_list { thread } else { thread / lists };
        let at = if is_one_list { thread } else { thread % lists * LANES + own_rank };
        if (thread < Self::SPLITTERS) & (at < count) & (own_rank < wanted) {
            let item = self.kept.offset(at).read();
            let rank = if is_one_list { own_rank } else { self.rank_in_lists(count, &item) };
            items.offset(if pads { padded(rank) } else { rank }).write(item);
        }
        sync_block();
    }

    /// How many of the `count` items in the warps' sorted lists are less than `item`. The searches advance side by side.
    #[inline(always)]
    unsafe fn rank_in_lists(&self, count: u32, item: &T) -> u32 {
        let (mut ends, mut rank) = (Registers::uninit(), 0);
        unroll!(list in 0..Self::SPLITTERS / LANES => {
            ends.set(list, list * LANES);
        });
        // A list of 32 has 33 outcomes, so the last step is taken twice.
        let mut open = LANES;
        while open > 0 {
            keep_rolled();
            let step = open.div_ceil(2);
            unroll!(list in 0..Self::SPLITTERS / LANES => {
                let probe = self.kept.offset((ends.get(list) + step - 1).min(count - 1)).read();
                ends.set(list, ends.get(list) + if is_less(&probe, item) { step } else { 0 });
            });
            open = opaque(open / 2);
        }
        unroll!(list in 0..Self::SPLITTERS / LANES => {
            rank += ends.get(list).min(count).saturating_sub(list * LANES);
        });
        rank
    }

    /// Notes the bucket of each item, and counts the items of each bucket. A bucket ends with its splitter, but for the last.
    #[inline(always)]
    unsafe fn count_buckets(&self, count: u32) {
        let mut first = thread_index();
        while first < count {
            keep_rolled();
            let (mut items, mut buckets) = (Registers::uninit(), Registers::uninit());
            unroll!(row in 0..BATCH => {
                items.set(row, self.items.offset((first + row * THREADS).min(count - 1)).read());
                buckets.set(row, 0);
            });
            unroll!(level in 0..Self::SPLITTERS.ilog2() => {
                self.search_step(&items, &mut buckets, Self::SPLITTERS.wrapping_shr(level + 1));
            });
            unroll!(row in 0..BATCH => {
                if first + row * THREADS < count {
                    let bucket = buckets.get(row) - buckets.get(row) / padded(16);
                    self.buckets.offset(first + row * THREADS).write(bucket as u8);
                    self.cursors.offset(bucket).increment();
                }
            });
            first = opaque(first + BATCH * THREADS);
        }
    }

    /// Moves each of the [`padded`] `places` on by `step` splitters, if those are all less than its item.
    #[inline(always)]
    unsafe fn search_step(&self, items: &Registers<T>, places: &mut Registers<u32>, step: u32) {
        unroll!(row in 0..BATCH => {
            let probe = self.splitters.offset(places.get(row)).offset(padded(step.saturating_sub(1))).read();
            places.set(row, places.get(row) + if is_less(&probe, &items.get(row)) { padded(step) } else { 0 });
        });
    }

    /// Copies the items of the buckets up to `last` to their buckets, in any order.
    #[inline(always)]
    unsafe fn fill_buckets(&self, count: u32, last: u32) {
        let mut at = thread_index();
        while at < count {
            keep_rolled();
            let (bucket, item) = (self.buckets.offset(at).read(), self.items.offset(at).read());
            if u32::from(bucket) <= last {
                let place = self.cursors.offset(bucket.into()).fetch_add(1);
                self.kept.offset(place).write(item);
                self.kept_buckets.offset(place).write(bucket);
            }
            at = opaque(at + THREADS);
        }
    }

    /// Copies the `count` items of the buckets to the front, each to its rank if it `sorts`.
    #[inline(always)]
    unsafe fn move_back(&self, count: u32, sorts: bool) {
        let mut at = thread_index();
        while at < count {
            keep_rolled();
            let (item, mut rank) = (self.kept.offset(at).read(), at);
            if sorts {
                let bucket = u32::from(self.kept_buckets.offset(at).read());
                let start = if bucket > 0 { self.cursors.offset(bucket - 1).read() } else { 0 };
                let len = self.cursors.offset(bucket).read() - start;
                rank = start + count_less(self.kept.offset(start), len, &item);
            }
            self.items.offset(rank).write(item);
            at = opaque(at + THREADS);
        }
    }
}

/// How many of the first `len` of `items` are less than `item`.
#[inline(always)]
pub unsafe fn count_less<T: WideKey>(items: Shared<T>, len: u32, item: &T) -> u32 {
    let (mut less, mut done) = (0, 0);
    while done + 8 <= len {
        keep_rolled();
        unroll!(index in 0..8 => {
            less += u32::from(is_less(&items.offset(done).offset(index).read(), item));
        });
        done = opaque(done + 8);
    }
    // The last reads are clamped, so that they too are in flight together.
    if done < len {
        unroll!(index in 0..7 => {
            less += u32::from(is_less(&items.offset((done + index).min(len - 1)).read(), item) & (done + index < len));
        });
    }
    less
}
