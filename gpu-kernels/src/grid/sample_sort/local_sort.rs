//! The last launch: a block gathers one bucket, sorts it in shared memory, and writes it to its final place.
//!
//! An equality bucket is only copied, by all the blocks that share it. A bucket that chance has made too long is copied too, and
//! then sorted in place by a bubble sort of half tiles. The sample makes even a few times the intended length very unlikely.

use core::mem::MaybeUninit;

use super::block_sort::{BlockSort, ThreadSlots};
use super::runs::{RunMap, Totals};
use super::tables::{Bounds, Bucket, Level, Run, Runs, quotient};
use super::{Columns, InputOrder, OrderCheck, Values};
use crate::access::Length;
use crate::grid::GridKernel;
use crate::key::{Bits, Ranking};
use crate::simt::{
    Kernel, LANES, Registers, SharedArena, block_index, keep_rolled, opaque, pick, sync_block, thread_index,
};
use crate::tuning::SortShape;

/// Sorts the buckets of `level`. If there is no level, one block sorts the whole input, which may then be the output.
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
}

pub struct Storage<K, V, const SIZE: u8> {
    map: RunMap,
    sort: BlockSort<K, V, SIZE>,
}

/// The progress of a bubble sort of half tiles. Each step sorts two neighbouring half tiles together.
#[derive(Clone, Copy)]
struct BubbleSort {
    items: Run,
    /// The offset of the next step.
    next: u32,
    /// The offset from which the items are in their final places.
    end: u32,
}

impl BubbleSort {
    const DONE: Self = Self { items: Run::EMPTY, next: 0, end: 0 };

    /// The items of the next step, which are none after the last.
    #[inline(always)]
    fn step(&mut self, tile_len: u32) -> Run {
        let step = Run { start: self.items.start + self.next, len: (self.end - self.next).min(tile_len) };
        if self.next + step.len < self.end {
            self.next += tile_len / 2;
        } else {
            (self.next, self.end) = (0, if self.next == 0 { 0 } else { self.next + tile_len / 2 });
        }
        step
    }
}

impl<K: Bits, V: Values, const SIZE: u8> Kernel for LocalSort<K, V, SIZE> {
    const THREADS: u32 = Self::SHAPE.threads;
    const MIN_BLOCKS_PER_SM: u32 = Self::SHAPE.min_blocks_per_sm;
    type Storage = Storage<K, V::Item, SIZE>;

    #[inline(always)]
    fn storage(&self, arena: &mut SharedArena) -> Self::Storage {
        let map = RunMap::new(arena, (Self::THREADS, Self::LEN), |arena| arena.take(Self::THREADS + 1));
        Storage { map, sort: BlockSort::new(arena) }
    }

    #[inline(always)]
    unsafe fn run(&self, storage: Self::Storage) {
        let (map, mut bubble) = (&storage.map, BubbleSort::DONE);
        let (mut items, mut bounds, mut is_gathered) = (Run::EMPTY, None, false);
        if self.level.is_none() {
            bubble = BubbleSort { items: Run { start: 0, len: self.len() }, next: 0, end: self.len() };
        } else {
            // Phase 1: map the bucket's runs, and copy a bucket that needs no sort or does not fit.
            let Some(bucket) = self.bucket() else { return };
            if bucket.runs.count <= Self::THREADS && !bucket.bounds.is_one_rank() {
                items = self.map_bucket(map, bucket.runs);
                (is_gathered, bounds) = (items.len <= Self::LEN, bucket.is_tight.then_some(bucket.bounds));
            }
            if !is_gathered {
                let items = self.copy(map, &bucket);
                let end = if bucket.bounds.is_one_rank() { 0 } else { items.len };
                (bubble, bounds) = (BubbleSort { items, next: 0, end }, None);
            }
        }

        // Phase 2: sort the gathered bucket, or else each step of the bubble sort. They share the code of the sort.
        loop {
            keep_rolled();
            if !is_gathered {
                items = bubble.step(Self::LEN);
                let mut run = if thread_index() == 0 { items } else { Run::EMPTY };
                sync_block();
                map.clear();
                map.append(&mut run, 0, 1, Totals::ZERO, Self::LEN);
            }
            if items.len == 0 {
                return;
            }
            let in_place = Columns { keys: self.columns.keys.in_place(), values: self.columns.values.in_place() };
            let reads_output = !is_gathered && !self.level.is_none();
            self.sort(&storage, &pick(reads_output, in_place, self.columns), items, bounds, self.writes_keys || reads_output);
            if is_gathered || bubble.end == 0 {
                return;
            }
        }
    }
}

impl<K: Bits, V: Values, const SIZE: u8> LocalSort<K, V, SIZE> {
    pub const SHAPE: SortShape = BlockSort::<K, V::Item, SIZE>::SHAPE;
    const LEN: u32 = Self::SHAPE.tile_len() as u32;
    const THREADS_AND_ROWS: (u32, u32) = (Self::SHAPE.threads, Self::SHAPE.items_per_thread);

    #[inline(always)]
    unsafe fn len(&self) -> u32 {
        self.lengths[0].get().min(self.lengths[1].get()) as u32
    }

    /// The block's bucket, if it has one. If the input is in reverse order, the block reverses its share instead.
    #[inline(always)]
    unsafe fn bucket(&self) -> Option<Bucket<K>> {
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
        (bucket.runs.count > 0).then_some(bucket)
    }

    /// Maps at most a run for each thread, and returns where all their items go. The runs' starts count the items of lower buckets.
    #[inline(always)]
    unsafe fn map_bucket(&self, map: &RunMap, runs: Runs) -> Run {
        let (table, index) = (&self.level.runs, thread_index());
        let slots = table.slots(runs, index);
        map.clear();
        let totals = map.append(&mut table.run(runs, index, &slots), slots.start, runs.count, Totals::ZERO, Self::LEN);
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
            (lower, index) = (lower + if index < first { slots.end } else { slots.start }, index + Self::THREADS);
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
            if self.writes_keys || !bucket.bounds.is_one_rank() {
                keys.store(Self::THREADS_AND_ROWS, start, count, |slot| keys.load(map.index(slot)));
            }
            if values.are_present() {
                values.store(Self::THREADS_AND_ROWS, start, count, |slot| values.load(map.index(slot)));
            }
            (items.len, is_drained) = (items.len + count, totals.items <= Self::LEN);
            first = opaque(first + if is_drained { Self::THREADS } else { 0 });
        }
        items
    }

    /// Sorts the items that the map lists, and writes them to `items`.
    #[inline(always)]
    unsafe fn sort(
        &self,
        Storage { map, sort }: &Storage<K, V::Item, SIZE>,
        Columns { keys, values }: &Columns<K, V>,
        items: Run,
        bounds: Option<Bounds<K>>,
        writes_keys: bool,
    ) {
        // Phase 1: load and sort the keys. The values wait in the L2 cache, since the sort needs the registers.
        let (slots, mut own_keys) = (ThreadSlots::<K, V::Item, SIZE>::new(items.len), Registers::blank());
        let has_values = values.are_present();
        slots.for_each(
            #[inline(always)]
            |row, slot| {
                let index = map.lane_index(slots.first, (slot - slots.first) / LANES);
                own_keys.set(row, keys.load(index));
                if has_values {
                    values.prefetch(index);
                }
            },
        );
        let sorted = sort.sort(own_keys, items.len, &self.ranking, bounds);

        // Phase 2: write the keys while the values are loaded.
        let (slots, mut own_values) = (ThreadSlots::<K, V::Item, SIZE>::new(opaque(items.len)), Registers::blank());
        if has_values {
            slots.for_each(
                #[inline(always)]
                |row, slot| {
                    let index = map.lane_index(slots.first, (slot - slots.first) / LANES);
                    own_values.set(row, MaybeUninit::new(values.load(index)));
                },
            );
        }
        if writes_keys {
            keys.store(Self::THREADS_AND_ROWS, items.start, items.len, |slot| sorted.key(slot));
        }

        // Phase 3: permute the values through the memory that held the keys.
        if has_values {
            sync_block();
            slots.for_each(
                #[inline(always)]
                |row, slot| sort.values().offset(slot).cast().write(own_values.get(row)),
            );
            sync_block();
            let value_at = |slot| sort.values().offset(sorted.input_slot(slot)).read();
            values.store(Self::THREADS_AND_ROWS, items.start, items.len, value_at);
        }
    }
}

impl<K: Bits, V: Values, const SIZE: u8> GridKernel for LocalSort<K, V, SIZE> {
    fn blocks(&self) -> usize {
        self.level.bucket_count as usize
    }
}
