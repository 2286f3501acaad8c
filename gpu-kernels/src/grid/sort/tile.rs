//! A tile of keys and values, and the steps that order it by one digit.

use core::mem::MaybeUninit;

use super::{Digit, Radix, Route};
use crate::block::{DIGITS, DigitRun, Rank};
use crate::key::{Bits, Encoding};
use crate::sequence::{Destination, Source};
use crate::simt::{LANES, Registers, Shared, SharedArena, lane, sync_block, thread_index, warp_index};
use crate::tuning::{self, SortShape};

/// Items in a tile of keys `K` and values `V`, with the shape that `SIZE` names.
pub const fn tile_len<K: Bits, V: Copy, const SIZE: u8>() -> usize {
    Tile::<K, V, SIZE>::LEN as usize
}

/// Shared memory for ranking a tile and holding it in ranked order.
pub struct Stage<K, V> {
    pub rank: Rank,
    pub keys: Shared<K>,
    pub values: Shared<V>,
}

/// A thread's share of a tile: one lane of each of its warp's rows.
///
/// A partial tile is padded with the greatest encoded key. The ranking is stable, so the padding stays last.
pub struct Tile<K, V, const SIZE: u8> {
    keys: Registers<K>,
    values: Registers<MaybeUninit<V>>,
}

impl<K: Bits, V: Copy, const SIZE: u8> Tile<K, V, SIZE> {
    pub const SHAPE: SortShape = tuning::sort(SIZE, size_of::<K>(), size_of::<V>());
    pub const ROWS: u32 = Self::SHAPE.items_per_thread;
    pub const LEN: u32 = Self::SHAPE.threads * Self::ROWS;

    #[inline(always)]
    pub fn take_stage(arena: &mut SharedArena) -> Stage<K, V> {
        const { assert!(Self::SHAPE.threads >= DIGITS) };
        Stage {
            rank: Rank::new(arena, Self::SHAPE.threads),
            keys: arena.take(Self::LEN),
            values: arena.take(Self::LEN),
        }
    }

    /// The place in the tile of this thread's first item. Its others follow a warp's width apart.
    #[inline(always)]
    fn first_slot() -> u32 {
        warp_index() * LANES * Self::ROWS + lane()
    }

    #[inline(always)]
    fn uninit() -> Self {
        Self { keys: Registers::uninit(), values: Registers::uninit() }
    }

    /// Loads the `count` items from `start` on, and encodes the keys.
    #[inline(always)]
    pub unsafe fn load<S: Source<Item = V>, D>(
        route: &Route<K, S, D>,
        encoding: Encoding<K>,
        start: usize,
        count: u32,
    ) -> Self {
        let first = start + Self::first_slot() as usize;
        let keys = route.keys.span.start.offset(first);
        let mut tile = Self::uninit();
        if count == Self::LEN {
            unroll!(row in 0..Self::ROWS => {
                tile.keys.set(row, keys.offset((row * LANES) as usize).read());
            });
            unroll!(row in 0..Self::ROWS => {
                tile.values.set(row, MaybeUninit::new(route.values.read(first + (row * LANES) as usize)));
            });
        } else {
            let padding = encoding.decode(K::ONES);
            unroll!(row in 0..Self::ROWS => {
                tile.keys.set(row, padding);
                if Self::first_slot() + row * LANES < count {
                    tile.keys.set(row, keys.offset((row * LANES) as usize).read());
                    tile.values.set(row, MaybeUninit::new(route.values.read(first + (row * LANES) as usize)));
                }
            });
        }
        if !encoding.is_identity() {
            unroll!(row in 0..Self::ROWS => {
                tile.keys.set(row, encoding.encode(tile.keys.get(row)));
            });
        }
        tile
    }

    /// Sorts the `count` items from `start` on by every digit. It reads them all before it writes, so it can work in place.
    #[inline(always)]
    pub unsafe fn sort<S: Source<Item = V>, D: Destination<Item = V>>(
        route: &Route<K, S, D>,
        radix: &Radix<K>,
        stage: &Stage<K, V>,
        start: usize,
        count: u32,
    ) {
        let mut tile = Self::load(route, radix.encoding, start, count);
        for pass in 0..radix.passes() {
            tile.rank_into(stage, radix.digit(pass), |_| ());
            sync_block();
            tile = Self::reload(stage);
        }

        let mut slot = thread_index();
        while slot < count {
            let (index, key) = (start + slot as usize, stage.keys.offset(slot).read());
            route.sorted_keys.offset(index).write(radix.encoding.decode(key));
            route.sorted_values.write(index, stage.values.offset(slot).read());
            slot += Self::SHAPE.threads;
        }
    }

    /// Takes back a tile that [`rank_into`](Self::rank_into) has staged.
    #[inline(always)]
    unsafe fn reload(stage: &Stage<K, V>) -> Self {
        let mut tile = Self::uninit();
        unroll!(row in 0..Self::ROWS => {
            let slot = Self::first_slot() + row * LANES;
            tile.keys.set(row, stage.keys.offset(slot).read());
            tile.values.set(row, stage.values.offset(slot).cast().read());
        });
        tile
    }

    /// Writes the tile to `stage` in the order of `digit`; a block barrier must follow before it is read.
    ///
    /// `counted` gets the number of keys with this thread's digit as soon as that is known.
    #[inline(always)]
    pub unsafe fn rank_into(&self, stage: &Stage<K, V>, digit: Digit, counted: impl FnOnce(u32)) -> DigitRun {
        stage.rank.clear();
        unroll!(row in 0..Self::ROWS => {
            stage.rank.count(digit.of(self.keys.get(row)));
        });
        let count = stage.rank.total();
        counted(count);
        let run = stage.rank.place(count);
        // This adds zero. If ptxas saw that the digits are those it counted, it would keep them all, and spill.
        let digit = Digit { shift: digit.shift + (count >> 31), ..digit };
        unroll!(row in 0..Self::ROWS => {
            let slot = stage.rank.rank(digit.of(self.keys.get(row)));
            stage.keys.offset(slot).write(self.keys.get(row));
            stage.values.offset(slot).cast().write(self.values.get(row));
        });
        run
    }
}
