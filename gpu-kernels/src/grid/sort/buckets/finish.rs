//! Sorting whole buckets in shared memory, in place.
//!
//! The range of a tile's buckets is cut into equal *bins*, at least one for each key. Once the keys are in their bins, each
//! finds its rank among the few that share its own. A tile in which some bin is crowded takes radix passes instead.

use super::bins::{Spread, Tag, is_before};
use super::{Buckets, Extent, MOST_KEYS, WINDOW_LEN};
use crate::block::BlockScan;
use crate::grid::GridKernel;
use crate::grid::sort::tile::{Stage, Tile};
use crate::grid::sort::{Radix, Route};
use crate::key::Bits;
use crate::sequence::{Destination, Source};
use crate::simt::{
    Chunk, Kernel, Registers, Run, Shared, SharedArena, block_index, keep_rolled, opaque, sync_block,
    thread_index,
};
use crate::tuning::{self, BUCKET_TILES, MOST_KEYS_IN_A_BIN, WINDOWS_FOR_A_BLOCK};

const THREADS: u32 = tuning::sort(BUCKET_TILES, 0, 0).threads;
const ROWS: u32 = MOST_KEYS / THREADS;

/// Sorts each bucket, if the buckets have been chosen.
///
/// Without values, it takes keys that tie to be the same, so all their bits must count.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Finish<K, S, D> {
    /// From where the passes have left the items, to the same place.
    pub route: Route<K, S, D>,
    /// By which bits.
    pub radix: Radix<K>,
    /// Where the buckets are.
    pub buckets: Buckets,
}

pub struct Storage<K, V> {
    scan: BlockScan<u32>,
    for_passes: Stage<K, V>,
    /// For each bin its count, and then its [`Tag`]. At last, the tag of the key in each place.
    tags: Shared<u32>,
    /// The encoded keys, bin after bin.
    keys: Shared<K>,
    /// The values, in the order in which they came.
    values: Shared<V>,
}

/// Most tiles are about a window long, and need only these.
const USUAL_ROWS: u32 = WINDOW_LEN / THREADS + 1;

/// The slots in the rows that a tile of `count` items takes. Those past the count are padding, with a bin each.
#[inline(always)]
fn slots_for(count: u32) -> u32 {
    if count > USUAL_ROWS * THREADS { MOST_KEYS } else { USUAL_ROWS * THREADS }
}

/// Evaluates `$body` for each of those rows. A test of each slot would cost more than the padding does.
macro_rules! for_each_row {
    ($row:ident in $count:expr => $body:block) => {
        unroll!($row in 0..USUAL_ROWS => $body);
        if opaque(slots_for($count)) == MOST_KEYS {
            unroll!(further in 0..ROWS - USUAL_ROWS => {
                let $row = USUAL_ROWS + further;
                $body
            });
        }
    };
}

impl<K: Bits, S: Source<Item: Copy>, D: Destination<Item = S::Item>> Kernel for Finish<K, S, D> {
    const THREADS: u32 = THREADS;
    const RESIDENT_BLOCKS: u32 = Tile::<K, S::Item, BUCKET_TILES>::SHAPE.resident_blocks;
    type Storage = Storage<K, S::Item>;

    #[inline(always)]
    fn storage(&self, arena: &mut SharedArena) -> Self::Storage {
        Storage {
            scan: BlockScan::new(arena, THREADS, 0),
            for_passes: arena.overlay(Tile::<K, S::Item, BUCKET_TILES>::take_stage),
            tags: arena.take(MOST_KEYS),
            keys: arena.take(MOST_KEYS),
            values: arena.take(MOST_KEYS),
        }
    }

    #[inline(always)]
    unsafe fn run(&self, storage: Self::Storage) {
        let (len, mut window) = (self.route.keys.count() as u32, block_index() * WINDOWS_FOR_A_BLOCK);
        if !self.buckets.are_chosen() || window * WINDOW_LEN >= len {
            return;
        }
        let last_bucket_of = |window: u32| {
            if window < len / WINDOW_LEN {
                self.buckets.edge(window).read()
            } else {
                Extent { start: len, len: 0 }
            }
        };
        let shift = self.buckets.choice().read().shift;
        let mut start = window.checked_sub(1).map(last_bucket_of).map_or(0, Extent::end);
        while window < (block_index() + 1) * WINDOWS_FOR_A_BLOCK {
            let last = last_bucket_of(window);
            // If they do not all fit, the last bucket goes by itself.
            let end = if last.end() - start > MOST_KEYS { last.start } else { last.end() };
            if start < end {
                self.prefetch(end, (len - end).min(WINDOW_LEN));
                self.sort_tile(&storage, shift, start, end - start);
            }
            (start, window) = (end, window + u32::from(end == last.end()));
        }
    }
}

impl<K: Bits, S: Source<Item: Copy>, D: Destination<Item = S::Item>> Finish<K, S, D> {
    const HAS_VALUES: bool = size_of::<S::Item>() > 0;

    #[inline(always)]
    unsafe fn prefetch(&self, start: u32, count: u32) {
        self.route.keys.span.prefetch(start as usize, count, THREADS);
        self.route.values.prefetch(start as usize, count, THREADS);
    }

    #[inline(always)]
    fn counted_bits(&self) -> K {
        if Self::HAS_VALUES { self.radix.counted_bits() } else { K::ONES }
    }

    #[inline(always)]
    unsafe fn sort_tile(&self, storage: &Storage<K, S::Item>, shift: u32, start: u32, count: u32) {
        let word_at = |index: u32| self.radix.word_of(self.route.keys.span.read(index as usize));
        let (first, last, mut keys) =
            (word_at(start), word_at(start + count - 1), self.load(storage, start, count));
        let (own, bins) = (opaque(thread_index()), MOST_KEYS - (slots_for(count) - count));
        let (spread, mut arrivals) = (Spread::between(first, last, shift, bins), Registers::uninit());
        sync_block();
        for_each_row!(row in count => {
            keys.set(row, self.radix.encoding.encode(keys.get(row)));
            let (slot, bin) = (row * THREADS + own, spread.bin_of(keys.get(row) & self.counted_bits()));
            let bin = if slot < count { bin } else { bins + slot - count };
            arrivals.set(row, opaque(Tag::new(bin, storage.tags.offset(bin).fetch_add(1), 0)));
        });
        sync_block();
        if Self::place_bins(storage) {
            sync_block();
            Self::fill_bins(storage, &keys, arrivals, count);
            self.rank_and_store(storage, start, count);
        } else {
            // The bits above those in which its buckets differ need no pass.
            let end_bit = shift.max(u64::BITS - (first ^ last).into().leading_zeros());
            let radix = Radix { end_bit, ..self.radix };
            Tile::<K, S::Item, BUCKET_TILES>::sort(
                &self.route,
                &radix,
                &storage.for_passes,
                start as usize,
                count,
            );
        }
        sync_block();
    }

    /// Gives the keys, stages the values, and empties the bins.
    #[inline(always)]
    unsafe fn load(&self, storage: &Storage<K, S::Item>, start: u32, count: u32) -> Registers<K> {
        let (first, mut keys, mut values) =
            (opaque(start + thread_index()), Registers::uninit(), Registers::uninit());
        for_each_row!(row in count => {
            let index = (first + row * THREADS).min(start + count - 1) as usize;
            keys.set(row, self.route.keys.span.read(index));
            values.set(row, self.route.values.read(index));
        });
        unroll!(row in 0..ROWS / 4 => {
            storage.tags.cast().offset(row * THREADS + thread_index()).write(Chunk::ZEROS);
        });
        if Self::HAS_VALUES {
            for_each_row!(row in count => {
                storage.values.offset(thread_index()).offset(row * THREADS).write(values.get(row));
            });
        }
        keys
    }

    /// Replaces each bin's count by the tag of its first key, and says whether none is crowded. If one is, it changes nothing.
    #[inline(always)]
    unsafe fn place_bins(storage: &Storage<K, S::Item>) -> bool {
        const CROWDED: u32 = 1 << 16;
        let own = storage.tags.offset(thread_index() * ROWS);
        let (mut total, mut longest) = (0, 0);
        unroll!(run in 0..ROWS / 4 => {
            let counts = Run::<u32>::read_shared(own.offset(4 * run));
            unroll!(index in 0..4 => {
                (total, longest) = (total + counts.get(index), longest.max(counts.get(index)));
            });
        });
        total += if longest > MOST_KEYS_IN_A_BIN { CROWDED } else { 0 };
        let mut next = storage.scan.exclusive_scan(total, |a, b| a + b, |all| all & !(CROWDED - 1));
        let are_roomy = next < CROWDED;
        if are_roomy {
            unroll!(run in 0..ROWS / 4 => {
                let mut tags = Run::<u32>::read_shared(own.offset(4 * run));
                unroll!(index in 0..4 => {
                    let count = tags.get(index);
                    next += count;
                    tags.set(index, Tag::new(next - count, 0, count).0);
                });
                tags.write_shared(own.offset(4 * run));
            });
        }
        are_roomy
    }

    /// Each of the `arrivals` has the key's bin for its slot. If there are values, the tags that it leaves have their slots.
    #[inline(always)]
    unsafe fn fill_bins(
        storage: &Storage<K, S::Item>,
        keys: &Registers<K>,
        mut arrivals: Registers<Tag>,
        count: u32,
    ) {
        for_each_row!(row in count => {
            let (arrival, bin) = (arrivals.get(row).arrival(), Tag(storage.tags.offset(arrivals.get(row).slot()).read()));
            arrivals.set(row, opaque(Tag(bin.0 + Tag::new(arrival, arrival, 0).0)));
            storage.keys.offset(arrivals.get(row).slot()).write(keys.get(row));
        });
        sync_block();
        let own = opaque(thread_index());
        for_each_row!(row in count => {
            let tag = arrivals.get(row);
            let slot = row * THREADS + own;
            storage.tags.offset(tag.slot()).write(if Self::HAS_VALUES { tag.0 - tag.slot() + slot } else { tag.0 });
        });
        sync_block();
    }

    /// A warp's keys are neighbours, so its reads of their bins meet in no bank, and its writes fill whole sectors.
    #[inline(always)]
    unsafe fn rank_and_store(&self, storage: &Storage<K, S::Item>, start: u32, count: u32) {
        let (mut place, counted) = (thread_index(), self.counted_bits());
        while place < count {
            keep_rolled();
            let (key, tag) = (storage.keys.offset(place).read(), Tag(storage.tags.offset(place).read()));
            let first = place - tag.arrival();
            let (mut rank, mut other, end) = (first, first, first + tag.bin_len());
            let own = (key & counted, if Self::HAS_VALUES { tag.slot() } else { place });
            loop {
                keep_rolled();
                let word = storage.keys.offset(other).read() & counted;
                let order =
                    if Self::HAS_VALUES { Tag(storage.tags.offset(other).read()).slot() } else { other };
                rank += u32::from(is_before((word, order), own));
                other = opaque(other + 1);
                if other == end {
                    break;
                }
            }
            let index = (start + rank) as usize;
            self.route.sorted_keys.offset(index).write(self.radix.encoding.decode(key));
            self.route.sorted_values.write(index, storage.values.offset(tag.slot()).read());
            place = opaque(place + THREADS);
        }
    }
}

impl<K: Bits, S: Source<Item: Copy>, D: Destination<Item = S::Item>> GridKernel for Finish<K, S, D> {
    fn blocks(&self) -> usize {
        self.route.keys.span.capacity().div_ceil((WINDOWS_FOR_A_BLOCK * WINDOW_LEN) as usize).max(1)
    }
}
