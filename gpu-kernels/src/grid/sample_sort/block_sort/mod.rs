//! Sorts up to one tile of keys in shared memory, in a time that grows with their number and not with the tile's length.
//!
//! The block sorts one 32-bit *word* for each key. A word has the leading bits of the key's distance from the least key, and
//! below them the key's slot in the input, which keeps the sort stable. The keys stay where they are until the words are sorted.
//! If tied keys are identical and the distances fit 32 bits, a word is just the distance.
//!
//! | Keys | Method |
//! |---|---|
//! | Spread over their range | A counting sort of the words into [bins], and a few phases of odd-even transposition |
//! | Many copies, or clusters | A radix sort by the [digits] that vary |
//!
//! If the words hold too few bits to tell all the keys apart, the [ties] are then resolved by the keys themselves.

mod bins;
mod digits;
mod slots;
mod ties;

use core::marker::PhantomData;

pub use slots::{Slot, ThreadSlots};

use self::bins::BinMap;
use super::tables::{Bounds, Run};
use super::{Values, Words};
use crate::block::{BlockRadixRank, BlockScan};
use crate::key::{Bits, Encoding, Ranking};
use crate::simt::{Registers, Shared, SharedArena, keep_rolled, opaque, sync_block, thread_index};
use crate::tuning::{self, MAX_BIN_LEN, SHORT_BIN_LEN, SortShape};

/// The number of a word's low bits that hold a slot.
const SLOT_BITS: u32 = 13;

const SLOT_MASK: u32 = (1 << SLOT_BITS) - 1;

/// Storage for the sort of keys `K`, whose values take `V` in shared memory, with the shape that `SIZE` names.
pub struct BlockSort<K, V, const SIZE: u8> {
    scan: BlockScan<u32>,
    bounds_scan: BlockScan<Bounds<K>>,
    bits_scan: BlockScan<[K; 2]>,
    longest_bin: Shared<u32>,
    words: Shared<u32>,
    /// The keys in input order, unless a word is always a whole distance. Later the values take their place.
    keys: Shared<K>,
    /// The radix sort's counters, which overlay those of the bins.
    rank: BlockRadixRank,
    counters: Shared<u32>,
    values: PhantomData<V>,
}

/// How the words of one sort stand for its keys.
#[derive(Clone, Copy)]
struct WordFormat<K> {
    /// The rank from which distances are measured.
    min: K,
    /// The number of low bits of a distance that a word leaves out.
    dropped_bits: u32,
    has_slot: bool,
    /// No word is greater.
    greatest: u32,
}

/// The result of a sort, which is valid until the storage is used again.
pub struct Sorted<K> {
    words: Shared<u32>,
    keys: Shared<K>,
    format: WordFormat<K>,
    encoding: Encoding<K>,
}

impl<K: Bits> Sorted<K> {
    /// The key that belongs in `slot`.
    ///
    /// # Safety
    /// The slot is below the number of keys.
    #[inline(always)]
    pub unsafe fn key(&self, slot: u32) -> K {
        if self.format.has_slot {
            self.keys.offset(self.input_slot(slot)).read()
        } else {
            self.decoded(slot, self.encoding)
        }
    }

    /// Writes the keys to `items` of the output. Each format of the words has a loop of its own.
    ///
    /// # Safety
    /// The conditions of [`Values::store`] hold, and `items` is as long as the keys.
    #[inline(always)]
    pub unsafe fn store_keys(&self, output: &Words<K>, shape: (u32, u32), Run { start, len }: Run) {
        if self.format.has_slot {
            output.store(shape, start, len, |slot| self.keys.offset(self.input_slot(slot)).read());
        } else if self.encoding.is_identity() {
            output.store(shape, start, len, |slot| self.decoded(slot, Encoding::unsigned()));
        } else {
            output.store(shape, start, len, |slot| self.decoded(slot, self.encoding));
        }
    }

    #[inline(always)]
    unsafe fn decoded(&self, slot: u32, encoding: Encoding<K>) -> K {
        encoding.decode(self.format.min.wrapping_add(K::wrapping_from(self.words.offset(slot).read().into())))
    }

    /// The slot in the input of the item that belongs in `slot`.
    ///
    /// # Safety
    /// The slot is below the number of keys, and the sort has values.
    #[inline(always)]
    pub unsafe fn input_slot(&self, slot: u32) -> u32 {
        self.words.offset(slot).read() & SLOT_MASK
    }
}

impl<K: Bits, V: Copy, const SIZE: u8> BlockSort<K, V, SIZE> {
    pub const SHAPE: SortShape = tuning::local_sort_shape(SIZE, size_of::<K>(), size_of::<V>());
    const THREADS: u32 = Self::SHAPE.threads;
    const ROWS: u32 = Self::SHAPE.items_per_thread;
    const LEN: u32 = Self::THREADS * Self::ROWS;
    const HAS_VALUES: bool = size_of::<V>() > 0;
    const KEEPS_KEYS: bool = Self::HAS_VALUES || size_of::<K>() > 4;

    #[inline(always)]
    pub fn new(arena: &mut SharedArena) -> Self {
        const { assert!(Self::LEN <= 1 << SLOT_BITS && Self::ROWS.is_multiple_of(4)) };
        let item_bytes = if Self::KEEPS_KEYS { size_of::<K>().max(size_of::<V>()) as u32 } else { 0 };
        Self {
            scan: BlockScan::new(arena, Self::THREADS, 0),
            bounds_scan: BlockScan::new(arena, Self::THREADS, Bounds::none()),
            bits_scan: BlockScan::new(arena, Self::THREADS, [K::wrapping_from(0); 2]),
            longest_bin: arena.take(1),
            words: arena.take(Self::LEN),
            keys: arena.take::<u8>(Self::LEN * item_bytes).cast(),
            rank: arena.overlay(|arena| BlockRadixRank::new(arena, Self::THREADS)),
            counters: arena.take(Self::BINS),
            values: PhantomData,
        }
    }

    /// A word of memory for each slot, which others may use between sorts.
    #[inline(always)]
    pub fn words(&self) -> Shared<u32> {
        self.words
    }

    /// Memory for a value in each slot, which is free once the sorted keys have been read.
    #[inline(always)]
    pub fn values(&self) -> Shared<V> {
        self.keys.cast()
    }

    /// The least and the greatest of `count` ranks, which the threads hold as [`ThreadSlots`] arranges them.
    ///
    /// # Safety
    /// Collective over the block.
    #[inline(always)]
    pub unsafe fn measure(&self, ranks: &Registers<K>, count: u32) -> Bounds<K> {
        let mut bounds = Bounds::none();
        ThreadSlots::<K, V, SIZE>::new(count).for_each(
            #[inline(always)]
            |row, _| bounds = bounds.join(Bounds::of(ranks.get(row))),
        );
        self.bounds_scan.all_reduce(bounds, Bounds::join)
    }

    /// Sorts `count` keys, which the threads hold as [`ThreadSlots`] arranges them. It measures their `bounds` if none are given.
    ///
    /// # Safety
    /// Collective over the block. `count` is from one to a tile, and the ranks are within any bounds that are given. Without
    /// values, tied keys are identical. A block barrier has followed the last use of the storage.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub unsafe fn sort(
        &self,
        mut keys: Registers<K>,
        count: u32,
        ranking: &Ranking<K>,
        bounds: Option<Bounds<K>>,
    ) -> Sorted<K> {
        // Phase 1: turn the keys into words.
        let slots = ThreadSlots::<K, V, SIZE>::new(count);
        self.clear_bins();
        if const { Self::KEEPS_KEYS } {
            slots.for_each(
                #[inline(always)]
                |row, slot| self.keys.offset(slot.index()).write(keys.get(row)),
            );
        }
        if const { Self::HAS_VALUES } {
            slots.rank(&mut keys, ranking)
        } else {
            slots.encode(&mut keys, ranking.encoding)
        }
        let bounds = match bounds {
            Some(bounds) => {
                sync_block();
                bounds
            }
            None => self.measure(&keys, count),
        };
        let (format, mut words) = (Self::format(bounds), Registers::uninit());
        let slot_factor = if format.has_slot { 1 << SLOT_BITS } else { 1 };
        slots.for_each(
            #[inline(always)]
            |row, slot| {
                let distance =
                    keys.get(row).wrapping_sub(format.min).shifted_down(format.dropped_bits).into() as u32;
                words.set(row, distance.wrapping_mul(slot_factor) | slot.index() & (slot_factor - 1));
            },
        );

        // Phase 2: sort the words by bins, unless those are too long.
        let bins = BinMap::new(format.greatest, Self::BINS);
        let longest = self.count_bins(&words, count, bins);
        let is_exact = !Self::KEEPS_KEYS || format.dropped_bits == 0;
        let is_clustered = !is_exact && longest > SHORT_BIN_LEN && self.has_clusters(&words, count, ranking);
        // Words without slots are in order within a bin if they are copies, however many those are.
        let mut words_are_sorted = false;
        if !is_clustered && (longest <= MAX_BIN_LEN || !format.has_slot) {
            words_are_sorted = self.sort_bins(&words, count, bins, longest);
        } else {
            slots.for_each(
                #[inline(always)]
                |row, slot| self.words.offset(slot.index()).write(words.get(row)),
            );
            self.pad_words(count);
        }
        sync_block();

        // Phase 3: finish by ties or by digits. Copies of keys that lie far apart need only their leading digits sorted.
        let mut tries_leading = !is_clustered && !words_are_sorted;
        while !(words_are_sorted && (is_exact || self.resolve_ties(count, ranking))) {
            keep_rolled();
            if !self.sort_digits::<true>(count, ranking, &format, bounds, tries_leading) {
                break;
            }
            (words_are_sorted, tries_leading) = (opaque(true), false);
        }
        Sorted { words: self.words, keys: self.keys, format, encoding: ranking.encoding }
    }

    /// Like [`sort`](Self::sort), for the keys that `key_at` gives. It is slower, but has little code and takes few registers.
    ///
    /// # Safety
    /// The conditions of [`sort`](Self::sort) hold, and the keys have at least 32 bits.
    #[inline(always)]
    pub unsafe fn sort_by_digits(
        &self,
        key_at: impl Fn(u32) -> K,
        count: u32,
        ranking: &Ranking<K>,
    ) -> Sorted<K> {
        let (bounds, mut slot) = (Bounds::all(), thread_index());
        while slot < count {
            keep_rolled();
            if const { Self::KEEPS_KEYS } {
                self.keys.offset(slot).write(key_at(slot));
                self.words.offset(slot).write(slot);
            } else {
                self.words.offset(slot).write(ranking.encoding.encode(key_at(slot)).into() as u32);
            }
            slot = opaque(slot + Self::THREADS);
        }
        sync_block();
        let format = Self::format(bounds);
        self.sort_digits::<false>(count, ranking, &format, bounds, false);
        Sorted { words: self.words, keys: self.keys, format, encoding: ranking.encoding }
    }

    /// Follows the `count` words with greatest words, so that each thread can read as many consecutive words as it has rows.
    #[inline(always)]
    unsafe fn pad_words(&self, count: u32) {
        if thread_index() < Self::ROWS && count + thread_index() < Self::LEN {
            self.words.offset(count + thread_index()).write(u32::MAX);
        }
    }

    #[inline(always)]
    fn format(bounds: Bounds<K>) -> WordFormat<K> {
        let width: u64 = bounds.max.wrapping_sub(bounds.min).into();
        let has_slot = Self::HAS_VALUES || width > u32::MAX.into();
        let bits = u64::BITS - width.leading_zeros();
        let dropped_bits = if has_slot { bits.saturating_sub(u32::BITS - SLOT_BITS) } else { 0 };
        let leading = width.wrapping_shr(dropped_bits) as u32;
        let greatest = if has_slot { leading << SLOT_BITS | SLOT_MASK } else { leading };
        WordFormat { min: bounds.min, dropped_bits, has_slot, greatest }
    }

    /// The rank of the key whose slot is in `word`.
    #[inline(always)]
    unsafe fn rank_of(&self, word: u32, ranking: &Ranking<K>) -> K {
        let key = self.keys.offset(word & SLOT_MASK).read();
        if const { Self::HAS_VALUES } { ranking.rank(key) } else { ranking.encoding.encode(key) }
    }
}
