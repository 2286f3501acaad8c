//! The last launch: a block gathers one bucket, sorts it in shared memory, and writes it to its final place.
//!
//! An equality bucket is only copied, by all the blocks that share it. Its keys are not even read if they must be identical.
//!
//! A bucket that is too long is copied too, and then sorted in place by a bubble sort of half tiles. The sample makes even a few
//! times the intended length very unlikely.

use super::block_sort::{BlockSort, ThreadSlots};
use super::runs::{RunMap, Totals};
use super::tables::{Bounds, Bucket, Level, Run, Runs, quotient};
use super::{Columns, InputOrder, OrderCheck, Values};
use crate::access::Length;
use crate::grid::GridKernel;
use crate::key::{Bits, Ranking};
use crate::simt::{
    Kernel, Registers, SharedArena, block_index, keep_rolled, opaque, sync_block, thread_index,
};
use crate::tuning::SortShape;

/// Sorts the buckets of `level`.
///
/// The kernel for no values needs an order in which tied keys are identical.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LocalSort<K, V, const SIZE: u8> {
    pub columns: Columns<K, V>,
    /// The sort takes the shorter of these two lengths.
    pub lengths: [Length; 2],
    pub ranking: Ranking<K>,
    pub level: Level<K>,
    pub check: OrderCheck,
    /// Whether the sorted keys are wanted. If they are not, their output is scratch that the input did not start in.
    pub writes_keys: bool,
    /// How many buckets ahead a block prefetches.
    pub prefetch_distance: u32,
}

pub struct Storage<K, V, const SIZE: u8> {
    map: RunMap,
    sort: BlockSort<K, V, SIZE>,
}

impl<K: Bits, V: Values, const SIZE: u8> Kernel for LocalSort<K, V, SIZE> {
    const THREADS: u32 = Self::SHAPE.threads;
    const MIN_BLOCKS_PER_SM: u32 = Self::SHAPE.min_blocks_per_sm;
    type Storage = Storage<K, V::Item, SIZE>;

    #[inline(always)]
    fn storage(&self, arena: &mut SharedArena) -> Self::Storage {
        Self::lay_out(arena)
    }

    #[inline(always)]
    unsafe fn run(&self, storage: Self::Storage) {
        let Some((bucket, later)) = self.bucket() else { return };
        // The last warps usually have no runs of their own, so they find the runs to prefetch.
        let (table, map, later_index) = (&self.level.runs, &storage.map, Self::THREADS - 1 - thread_index());
        let later_slots = table.slots(later, later_index);
        let may_fit = bucket.runs.count <= Self::THREADS && !bucket.bounds.is_one_rank();
        let items = if may_fit { self.map_bucket(map, bucket.runs) } else { Run::EMPTY };
        if !may_fit || items.len > Self::LEN {
            let items = self.copy(map, &bucket);
            if !bucket.bounds.is_one_rank() {
                self.sort_in_place(&storage.sort, items);
            }
        } else if items.len > 0 {
            let bounds = bucket.is_tight.then_some(bucket.bounds);
            self.sort(&storage, items, bounds, table.run(later, later_index, &later_slots));
        }
    }
}

impl<K: Bits, V: Values, const SIZE: u8> LocalSort<K, V, SIZE> {
    const SHAPE: SortShape = BlockSort::<K, V::Item, SIZE>::SHAPE;
    const LEN: u32 = Self::SHAPE.tile_len() as u32;
    const THREADS_AND_ROWS: (u32, u32) = (Self::SHAPE.threads, Self::SHAPE.items_per_thread);

    /// The shared memory of a block.
    pub fn shared_bytes() -> u32 {
        SharedArena::measure(Self::lay_out)
    }

    #[inline(always)]
    fn lay_out(arena: &mut SharedArena) -> Storage<K, V::Item, SIZE> {
        let map = RunMap::new(arena, (Self::THREADS, Self::LEN), |arena| arena.take(Self::THREADS + 1));
        Storage { map, sort: BlockSort::new(arena) }
    }

    #[inline(always)]
    unsafe fn len(&self) -> u32 {
        self.lengths[0].get().min(self.lengths[1].get()) as u32
    }

    /// The block's bucket if it has one, and the runs that it prefetches. If the input is in reverse order, the block reverses its share instead.
    #[inline(always)]
    unsafe fn bucket(&self) -> Option<(Bucket<K>, Runs)> {
        if block_index() == 0 && thread_index() == 0 {
            self.check.sortedness.write(0);
        }
        let order = self.check.order.read();
        if order == InputOrder::Reversed {
            let (len, share) = (self.len(), self.level.bucket_len.div_ceil(2));
            let items = block_index() * share..(block_index() * share + share).min(len / 2);
            if self.writes_keys {
                self.columns.keys.reverse(Self::THREADS, items.clone(), len);
            }
            if self.columns.values.are_present() {
                self.columns.values.reverse(Self::THREADS, items, len);
            }
        }
        if order != InputOrder::Unsorted {
            return None;
        }
        let bucket = self.level.buckets.offset(block_index() as usize).read();
        let ahead = |steps: u32| {
            self.level
                .buckets
                .offset((block_index() + steps * self.prefetch_distance).min(self.level.bucket_count - 1)
                    as usize)
        };
        ahead(2).prefetch_line();
        let later = ahead(1).read();
        let later =
            Runs { count: if later.bounds.is_one_rank() { 0 } else { later.runs.count }, ..later.runs };
        (bucket.runs.count > 0).then_some((bucket, later))
    }

    /// Maps at most a run for each thread, and returns where all their items go. The runs' starts count the items of lower buckets.
    #[inline(always)]
    unsafe fn map_bucket(&self, map: &RunMap, runs: Runs) -> Run {
        let (table, index) = (&self.level.runs, thread_index());
        let slots = table.slots(runs, index);
        map.clear();
        let totals =
            map.append(&mut table.run(runs, index, &slots), slots.start, runs.count, Totals::ZERO, Self::LEN);
        Run { start: runs.origin + totals.extra, len: totals.items }
    }

    /// Copies the block's part of the bucket's runs to the output, and returns where they went.
    #[inline(always)]
    unsafe fn copy(&self, map: &RunMap, bucket: &Bucket<K>) -> Run {
        let (Columns { keys, values }, table, all) = (&self.columns, &self.level.runs, bucket.runs);
        let boundary = |part: u32| quotient(all.count * part, bucket.parts.into());
        let (mut first, end) = (boundary(bucket.part.into()), boundary(u32::from(bucket.part) + 1));

        // Lower buckets and earlier parts come first in the output.
        let (mut index, mut lower, mut items) = (thread_index(), 0, Run { start: all.origin, len: 0 });
        while index < all.count {
            keep_rolled();
            let slots = table.slots(all, index);
            (lower, index) =
                (lower + if index < first { slots.end } else { slots.start }, index + Self::THREADS);
        }
        let mut run = Run::EMPTY;
        let mut is_drained = true;
        while first < end {
            keep_rolled();
            if is_drained {
                let index = first + thread_index();
                run = table.run(all, index, &table.slots(Runs { count: end, ..all }, index));
            }
            sync_block();
            map.clear();
            let totals = map.append(&mut run, lower, Self::THREADS, Totals::ZERO, Self::LEN);
            (items.start, lower) = (items.start + totals.extra, 0);
            let (start, count) = (items.start + items.len, totals.items.min(Self::LEN));
            if !bucket.bounds.is_one_rank() || self.writes_keys && !self.ranking.only_encodes() {
                keys.gather(Self::THREADS_AND_ROWS, start, count, |slot| map.index(slot));
            } else if self.writes_keys {
                let key = self.ranking.encoding.decode(bucket.bounds.min);
                keys.store(Self::THREADS_AND_ROWS, start, count, |_| key);
            }
            if values.are_present() {
                values.gather(Self::THREADS_AND_ROWS, start, count, |slot| map.index(slot));
            }
            (items.len, is_drained) = (items.len + count, totals.items <= Self::LEN);
            first = opaque(first + if is_drained { Self::THREADS } else { 0 });
        }
        items
    }

    /// Sorts the items that the map lists, and writes them to `items`. The keys of the `later` run are prefetched.
    #[inline(always)]
    unsafe fn sort(
        &self,
        Storage { map, sort }: &Storage<K, V::Item, SIZE>,
        items: Run,
        bounds: Option<Bounds<K>>,
        later: Run,
    ) {
        // Phase 1: load and sort the keys. The values wait in the L2 cache, since the sort needs the registers.
        let (Columns { keys, values }, slots) =
            (&self.columns, ThreadSlots::<K, V::Item, SIZE>::new(items.len));
        let (has_values, mut own_keys) = (values.are_present(), Registers::uninit());
        slots.for_each(
            #[inline(always)]
            |row, slot| {
                let index = map.lane_index(slot);
                own_keys.set(row, keys.load(index));
                if has_values {
                    values.prefetch(index);
                }
            },
        );
        keys.prefetch_run(later);
        let sorted = sort.sort(own_keys, items.len, &self.ranking, bounds);

        // Phase 2: write the keys while the values are loaded.
        let mut own_values = Registers::uninit();
        if has_values {
            slots.for_each(
                #[inline(always)]
                |row, slot| own_values.set(row, values.load(map.lane_index(slot))),
            );
        }
        if self.writes_keys {
            sorted.store_keys(keys, Self::THREADS_AND_ROWS, items);
        }

        // Phase 3: permute the values through the memory that held the keys.
        if has_values {
            sync_block();
            slots.for_each(
                #[inline(always)]
                |row, slot| sort.values().offset(slot.index()).write(own_values.get(row)),
            );
            sync_block();
            let value_at = |slot| sort.values().offset(sorted.input_slot(slot)).read();
            values.store(Self::THREADS_AND_ROWS, items.start, items.len, value_at);
        }
    }

    /// Sorts any number of `items` of the output. Each step of the bubble sort orders two neighbouring half tiles.
    #[inline(always)]
    unsafe fn sort_in_place(&self, sort: &BlockSort<K, V::Item, SIZE>, items: Run) {
        let (keys, values) = (self.columns.keys.in_place(), self.columns.values.in_place());
        // The items from `end` on are in their final places.
        let (mut first, mut end) = (0, items.len);
        while end > 0 {
            keep_rolled();
            let step = Run { start: items.start + first, len: (end - first).min(Self::LEN) };
            sync_block();
            let sorted = sort.sort_by_digits(|slot| keys.load(step.start + slot), step.len, &self.ranking);
            sorted.store_keys(&keys, Self::THREADS_AND_ROWS, step);
            if values.are_present() {
                sync_block();
                let mut slot = thread_index();
                while slot < step.len {
                    keep_rolled();
                    sort.values().offset(slot).write(values.load(step.start + sorted.input_slot(slot)));
                    slot = opaque(slot + Self::THREADS);
                }
                sync_block();
                values.store(Self::THREADS_AND_ROWS, step.start, step.len, |slot| {
                    sort.values().offset(slot).read()
                });
            }
            (first, end) = match first + step.len < end {
                true => (first + Self::LEN / 2, end),
                false => (0, if first == 0 { 0 } else { first + Self::LEN / 2 }),
            };
        }
    }
}

impl<K: Bits, V: Values, const SIZE: u8> GridKernel for LocalSort<K, V, SIZE> {
    fn blocks(&self) -> usize {
        self.level.bucket_count as usize
    }
}
