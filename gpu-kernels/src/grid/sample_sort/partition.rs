//! The second launch of each level: a block groups one tile by bucket, and writes it out whole.
//!
//! The tile is ranked as in a radix sort's pass, with a key's bucket for its digit.

use core::mem::MaybeUninit;

use super::block_sort::Slot;
use super::classifier::{Classifier, SearchTree};
use super::runs::{RunMap, Totals};
use super::tables::{Level, Run, Runs, Tile};
use super::{Columns, InputOrder, MAX_BUCKETS, OrderCheck, Values};
use crate::access::Length;
use crate::block::{BlockRadixRank, DIGIT_BITS, DigitBin};
use crate::grid::GridKernel;
use crate::key::{Bits, Ranking};
use crate::simt::{
    Kernel, LANES, Registers, Shared, SharedArena, ballot, block_index, keep_rolled, lane, opaque, shuffle,
    sync_block, thread_index, warp_index,
};
use crate::tuning::{self, SKEW_DIVISOR, SortShape};

/// Partitions the tiles of a level, and fills its table of runs. Only the first level's input may be its output.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Partition<K, V, const SIZE: u8> {
    pub columns: Columns<K, V>,
    /// The sort takes the shorter of these two lengths.
    pub lengths: [Length; 2],
    pub ranking: Ranking<K>,
    pub previous: Level<K>,
    pub level: Level<K>,
    pub check: OrderCheck,
    /// How many tiles ahead a block prefetches, if any. It is zero in the first level.
    pub prefetch_distance: u32,
}

pub struct Storage<K, V> {
    tree: SearchTree<K>,
    rank: BlockRadixRank,
    /// The map's offsets overlay the keys.
    map: RunMap,
    keys: Shared<K>,
    values: Shared<V>,
}

/// A thread's items, in a warp-striped arrangement.
struct Items<K, V> {
    keys: Registers<K>,
    values: Registers<MaybeUninit<V>>,
    /// The buckets of four rows share a word.
    buckets: Registers<u32>,
}

impl<K, V> Items<K, V> {
    #[inline(always)]
    unsafe fn bucket(&self, row: u32) -> u32 {
        self.buckets.get(row / 4) >> (row % 4 * DIGIT_BITS) & (MAX_BUCKETS - 1)
    }
}

impl<K: Bits, V: Values, const SIZE: u8> Kernel for Partition<K, V, SIZE> {
    const THREADS: u32 = Self::SHAPE.threads;
    const MIN_BLOCKS_PER_SM: u32 = Self::SHAPE.min_blocks_per_sm;
    type Storage = Storage<K, V::Item>;

    #[inline(always)]
    fn storage(&self, arena: &mut SharedArena) -> Self::Storage {
        Self::lay_out(arena)
    }

    #[inline(always)]
    unsafe fn run(&self, storage: Self::Storage) {
        // Phase 1: find the tile and its classifier, and map its slots.
        let Some(tile) = self.tile() else { return };
        let classifier = self.level.classifiers.offset(tile.segment as usize).read();
        let later = self.later_runs(&tile);
        let later_slots = self.previous.runs.slots(later, thread_index());
        let is_gathered = !self.previous.is_none() || tile.len < Self::LEN || classifier.buckets == 1;
        // The local sort writes the keys of an equality bucket without reading them.
        let moves_keys = !(classifier.is_one_rank && self.ranking.only_encodes());
        if is_gathered && (moves_keys || self.columns.values.are_present()) {
            self.map_slots(&storage.map, &tile);
        }
        if classifier.buckets == 1 {
            return self.copy(&storage.map, &tile, moves_keys);
        }

        // Phase 2: load the items. The first barrier comes only after the loads have been issued.
        let first_slot = opaque(warp_index() * LANES * Self::ROWS + lane());
        let mut items = if !is_gathered {
            self.load(|_| true, |row| tile.start + first_slot + row * LANES)
        } else if tile.len == Self::LEN {
            self.load(|_| true, |row| storage.map.lane_index(Slot { own: first_slot, rows: row }))
        } else {
            self.load(
                |row| first_slot + row * LANES < tile.len,
                |row| storage.map.lane_index(Slot { own: first_slot, rows: row }),
            )
        };
        let later = self.previous.runs.run(later, thread_index(), &later_slots);
        self.columns.keys.prefetch_run(later);
        storage.rank.clear();
        if classifier.depth > 0 {
            storage.tree.load(&classifier, self.level.splitters);
            sync_block();
        }

        // Phase 3: classify and count the keys, and scan the counts.
        let has_items = first_slot - lane() < tile.len;
        if has_items {
            self.classify(&mut items, &classifier, &storage.tree, tile.len.saturating_sub(first_slot));
            unroll!(row in 0..Self::ROWS => {
                storage.rank.count(items.bucket(row));
            });
        }
        let bin = storage.rank.scan(storage.rank.bin_len(), Self::LEN / SKEW_DIVISOR);
        self.record_starts(classifier.buckets, bin.start, tile.len);

        // Phase 4: rank the items into shared memory, and write the tile.
        if has_items {
            let is_whole = first_slot - lane() + LANES * Self::ROWS <= tile.len;
            self.rank(&mut items, &storage, bin, is_whole);
        }
        sync_block();
        let (Columns { keys, values }, shape) = (&self.columns, (Self::THREADS, Self::ROWS));
        keys.store(shape, tile.start, tile.len, |slot| storage.keys.offset(slot).read());
        values.store(shape, tile.start, tile.len, |slot| storage.values.offset(slot).read());
    }
}

impl<K: Bits, V: Values, const SIZE: u8> Partition<K, V, SIZE> {
    const SHAPE: SortShape = tuning::partition_shape(SIZE, size_of::<K>(), size_of::<V::Item>());
    const ROWS: u32 = Self::SHAPE.items_per_thread;
    const LEN: u32 = Self::SHAPE.tile_len() as u32;

    /// The shared memory of a block.
    pub fn shared_bytes() -> u32 {
        SharedArena::measure(Self::lay_out)
    }

    #[inline(always)]
    fn lay_out(arena: &mut SharedArena) -> Storage<K, V::Item> {
        const { assert!(Self::THREADS >= MAX_BUCKETS && Self::ROWS.is_multiple_of(4) && Self::LEN < 1 << 16) };
        Storage {
            tree: SearchTree::new(arena),
            rank: BlockRadixRank::new(arena, Self::THREADS),
            map: RunMap::new(arena, (Self::THREADS, Self::LEN), |arena| {
                arena.overlay(|arena| arena.take(Self::LEN + 1))
            }),
            keys: arena.take(Self::LEN),
            values: arena.take(Self::LEN),
        }
    }

    /// Whether tied items are identical, so that their order cannot be seen.
    #[inline(always)]
    fn ties_may_swap(&self) -> bool {
        size_of::<V::Item>() == 0 && self.ranking.only_encodes()
    }

    /// The block's tile, unless it has nothing to do.
    #[inline(always)]
    unsafe fn tile(&self) -> Option<Tile> {
        let tile = if self.previous.is_none() {
            let order = self.check.conclude(V::CAN_REVERSE, self.ties_may_swap());
            if block_index() == 0 && thread_index() == 0 {
                self.check.order.write(order);
            }
            let (start, len) =
                (block_index() * Self::LEN, self.lengths[0].get().min(self.lengths[1].get()) as u32);
            let len =
                if order == InputOrder::Unsorted { len.saturating_sub(start).min(Self::LEN) } else { 0 };
            Tile { runs: Runs { entry: 0, count: 1, origin: start }, skipped: 0, start, len, segment: 0 }
        } else if self.check.order.read() == InputOrder::Unsorted {
            self.level.tiles.offset(block_index() as usize).read()
        } else {
            return None;
        };
        (tile.len > 0).then_some(tile)
    }

    /// The runs that the block of this `tile` prefetches. They end where the tile after theirs starts.
    #[inline(always)]
    unsafe fn later_runs(&self, tile: &Tile) -> Runs {
        // With values, the L2 cache is too busy for prefetches to pay.
        if size_of::<V::Item>() > 0 || self.prefetch_distance == 0 {
            return Runs { count: 0, ..tile.runs };
        }
        let ahead = |tiles: u32| {
            self.level.tiles.offset((block_index() + tiles).min(self.level.runs.tiles - 1) as usize)
        };
        ahead(2 * self.prefetch_distance).prefetch_line();
        let (Tile { runs, len, .. }, next) =
            (ahead(self.prefetch_distance).read(), ahead(self.prefetch_distance + 1).read().runs);
        Runs { count: if len > 0 { runs.count.min(next.entry.wrapping_sub(runs.entry)) } else { 0 }, ..runs }
    }

    /// Maps the tile's runs, a thread's worth at a time.
    #[inline(always)]
    unsafe fn map_slots(&self, map: &RunMap, tile: &Tile) {
        let (table, mut first, mut totals) = (&self.previous.runs, 0, Totals::ZERO);
        map.clear();
        while totals.items < tile.len {
            keep_rolled();
            let index = first + thread_index();
            let mut run = if self.previous.is_none() {
                Run { start: tile.start, len: if index == 0 { tile.len } else { 0 } }
            } else {
                table.run(tile.runs, index, &table.slots(tile.runs, index))
            };
            run.skip(if index == 0 { tile.skipped } else { 0 });
            totals = map.append(&mut run, 0, tile.runs.count - first, totals, tile.len);
            first = opaque(first + Self::THREADS);
        }
    }

    /// Writes a tile that is all one bucket.
    #[inline(always)]
    unsafe fn copy(&self, map: &RunMap, tile: &Tile, moves_keys: bool) {
        let (Columns { keys, values }, shape) = (&self.columns, (Self::THREADS, Self::ROWS));
        self.record_starts(1, 0, tile.len);
        // The first level may work in place, where a copy has nothing to do.
        if moves_keys && !keys.is_in_place() {
            keys.gather(shape, tile.start, tile.len, |slot| map.index(slot));
        }
        if !values.is_in_place() {
            values.gather(shape, tile.start, tile.len, |slot| map.index(slot));
        }
    }

    #[inline(always)]
    unsafe fn load(&self, has_row: impl Fn(u32) -> bool, index_of: impl Fn(u32) -> u32) -> Items<K, V::Item> {
        let mut items =
            Items { keys: Registers::blank(), values: Registers::blank(), buckets: Registers::blank() };
        unroll!(row in 0..Self::ROWS => {
            if has_row(row) {
                let index = index_of(row);
                items.keys.set(row, self.columns.keys.load(index));
                items.values.set(row, MaybeUninit::new(self.columns.values.load(index)));
            }
        });
        items
    }

    /// Finds the items' buckets. The tile has `left` slots from this thread's first on, and later slots get the last of all
    /// buckets, which keeps them at the end.
    #[inline(always)]
    unsafe fn classify(
        &self,
        items: &mut Items<K, V::Item>,
        classifier: &Classifier<K>,
        tree: &SearchTree<K>,
        left: u32,
    ) {
        unroll!(word in 0..Self::ROWS / 4 => {
            let key = |index: u32| items.keys.get(4 * word + index);
            let [a, b, c, d] = self.ranking.rank_four([key(0), key(1), key(2), key(3)]);
            let map = &classifier.map;
            let [a, b, c, d] = if classifier.depth > 0 {
                tree.buckets(classifier, [a, b, c, d])
            } else {
                [map.bucket(a), map.bucket(b), map.bucket(c), map.bucket(d)]
            };
            items.buckets.set(word, opaque(a + (b << 8) + (c << 16) + (d << 24)));
        });
        let rows = left.div_ceil(LANES);
        if rows < Self::ROWS {
            unroll!(word in 0..Self::ROWS / 4 => {
                let padding = u32::MAX.unbounded_shl(opaque(rows).saturating_sub(4 * word) * DIGIT_BITS);
                items.buckets.set(word, items.buckets.get(word) | padding);
            });
        }
    }

    /// Writes the tile's column of the table of runs. `start` is the first slot of this thread's bucket.
    #[inline(always)]
    unsafe fn record_starts(&self, buckets: u32, start: u32, len: u32) {
        let table = &self.level.runs;
        let entry = |bucket| table.starts.offset(table.entry(bucket, block_index()) as usize);
        if thread_index() < buckets {
            entry(thread_index()).write(start as u16);
        }
        if thread_index() == 0 {
            entry(buckets).write(len as u16);
        }
    }

    /// Writes the warp's items to their slots in shared memory. `is_whole` says that they include no padding.
    #[inline(always)]
    unsafe fn rank(
        &self,
        items: &mut Items<K, V::Item>,
        storage: &Storage<K, V::Item>,
        bin: DigitBin,
        is_whole: bool,
    ) {
        // This adds nothing. If ptxas saw the same buckets, it would keep each row's counter in a register from the counting on.
        unroll!(word in 0..Self::ROWS / 4 => {
            items.buckets.set(word, items.buckets.get(word) + (bin.count >> 31));
        });
        // Atomics are quicker than ballots, unless many lanes contend for one counter, as they do if the keys are nearly in order.
        let first_bucket = items.bucket(0);
        let neighbours = ballot(shuffle(first_bucket, lane() + 1) == first_bucket).count_ones();
        if self.ties_may_swap() && is_whole && !bin.is_skewed && neighbours < LANES / 4 {
            Self::write_ranked(items, storage, |bucket| storage.rank.unstable_rank(bucket));
        } else {
            Self::write_ranked(items, storage, |bucket| storage.rank.stable_rank_in_branch(bucket));
        }
    }

    #[inline(always)]
    unsafe fn write_ranked(
        items: &Items<K, V::Item>,
        storage: &Storage<K, V::Item>,
        rank_of: impl Fn(u32) -> u32,
    ) {
        unroll!(row in 0..Self::ROWS => {
            let slot = rank_of(items.bucket(row));
            storage.keys.offset(slot).write(items.keys.get(row));
            storage.values.offset(slot).cast().write(items.values.get(row));
        });
    }
}

impl<K: Bits, V: Values, const SIZE: u8> GridKernel for Partition<K, V, SIZE> {
    fn blocks(&self) -> usize {
        self.level.runs.tiles as usize
    }
}
