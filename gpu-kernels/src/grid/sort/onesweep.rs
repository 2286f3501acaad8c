//! One pass of the sort over many tiles: rank in shared memory, look back, scatter.

use super::tile::{Stage, Tile};
use super::{Digit, DigitStates, Pass, Radix, Route};
use crate::block::{Broadcast, DIGITS, DigitRun};
use crate::grid::{Control, GridKernel};
use crate::key::{Bits, Encoding};
use crate::sequence::{Destination, Source};
use crate::simt::{Global, Kernel, Shared, SharedArena, block_count, block_index, sync_block, thread_index};
use crate::tuning::SMALL_TILES;

/// Moves one portion of the items to where one digit says, with the tile shape that `SIZE` names.
///
/// Between the passes the keys stay encoded.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Onesweep<K, S, D, const SIZE: u8> {
    /// What to move, and where to. The two do not overlap.
    pub route: Route<K, S, D>,
    /// By which bits the whole sort goes.
    pub radix: Radix<K>,
    /// Which launch of the schedule this is.
    pub pass: u32,
    /// Tiles in the portion, with at most [`DigitStates::MOST_KEYS`] keys in all.
    pub tiles: u32,
    /// The portion's first tile.
    pub first_tile: usize,
    /// Where the portion's keys with each digit start. For the first portion it is null, and the schedule says.
    pub starts: Global<u64>,
    /// Gets the same for the next portion.
    pub next_starts: Global<u64>,
    /// The portion's states.
    pub states: DigitStates,
    /// Has the schedule, and numbers the tiles.
    pub control: Control,
}

pub struct Storage<K, V> {
    ticket: Broadcast<u32>,
    /// For each digit, what takes a key's slot in the stage to its index in the output.
    shifts: Shared<usize>,
    stage: Stage<K, V>,
}

impl<K: Bits, V: Copy> Storage<K, V> {
    #[inline(always)]
    fn new<const SIZE: u8>(arena: &mut SharedArena) -> Self {
        Self {
            ticket: Broadcast::new(arena),
            shifts: arena.take(DIGITS),
            stage: Tile::<K, V, SIZE>::take_stage(arena),
        }
    }
}

/// How much shared memory a pass needs for keys `K` and values `V`, with the shape that `SIZE` names.
pub fn tile_shared_bytes<K: Bits, V: Copy, const SIZE: u8>() -> u32 {
    SharedArena::measure(Storage::<K, V>::new::<SIZE>)
}

impl<K: Bits, S: Source<Item: Copy>, D: Destination<Item = S::Item>, const SIZE: u8> Kernel
    for Onesweep<K, S, D, SIZE>
{
    const THREADS: u32 = Tile::<K, S::Item, SIZE>::SHAPE.threads;
    const RESIDENT_BLOCKS: u32 = Tile::<K, S::Item, SIZE>::SHAPE.resident_blocks;
    type Storage = Storage<K, S::Item>;

    #[inline(always)]
    fn storage(&self, arena: &mut SharedArena) -> Self::Storage {
        Storage::new::<SIZE>(arena)
    }

    #[inline(always)]
    unsafe fn run(&self, Storage { ticket, shifts, stage }: Self::Storage) {
        let len = self.route.keys.count();
        let Pass { digit, table, is_idle } = self.control.schedule().offset(self.pass as usize).read();
        // Small tiles draw their tickets while they wait to be told. So few keys are in the cache already.
        if SIZE != SMALL_TILES {
            if is_idle != 0 {
                return;
            }
            self.prefetch_likely_tile(len);
        }
        let tile = ticket.share(|| self.control.counter().draw(block_count()));
        let start = (self.first_tile + tile as usize) * Self::TILE_LEN;
        if start >= len || is_idle != 0 {
            return;
        }
        let count = (len - start).min(Self::TILE_LEN) as u32;
        let owns_digit = thread_index() < DIGITS;

        let items =
            Tile::<K, S::Item, SIZE>::load(&self.route, self.encoding_if(self.pass == 0), start, count);
        let run = items.rank_into(&stage, digit, |keys| {
            if owns_digit {
                self.states.publish_count(tile, thread_index(), keys);
            }
        });
        if owns_digit {
            shifts.offset(thread_index()).write(self.find_shift(tile, table, run));
        }
        sync_block();
        self.scatter(&stage, shifts, digit, count);
    }
}

impl<K: Bits, S: Source<Item: Copy>, D: Destination<Item = S::Item>, const SIZE: u8> Onesweep<K, S, D, SIZE> {
    const TILE_LEN: usize = Tile::<K, S::Item, SIZE>::LEN as usize;

    /// Tickets come in about the order of the blocks, so this tile is about to be loaded by some block.
    #[inline(always)]
    unsafe fn prefetch_likely_tile(&self, len: usize) {
        let start = (self.first_tile + block_index() as usize) * Self::TILE_LEN;
        // With a tile so large that it has a multiprocessor to itself, this only crowds the cache.
        if Self::RESIDENT_BLOCKS > 1 && start + Self::TILE_LEN <= len {
            self.route.keys.span.prefetch(start, Self::TILE_LEN as u32, Self::THREADS);
            self.route.values.prefetch(start, Self::TILE_LEN as u32, Self::THREADS);
        }
    }

    #[inline(always)]
    fn encoding_if(&self, applies: bool) -> Encoding<K> {
        if applies { self.radix.encoding } else { Encoding::unsigned() }
    }

    /// Padding is counted too, but only in the last tile, where nothing comes after it.
    #[inline(always)]
    unsafe fn find_shift(&self, tile: u32, table: u32, run: DigitRun) -> usize {
        let digit = thread_index();
        let starts = if self.starts.is_null() { self.control.digit_starts(table) } else { self.starts };
        let portion_start = starts.offset(digit as usize).read();
        let before = self.states.look_back(tile, digit, run.count);
        let start = portion_start + u64::from(before);
        if tile + 1 == self.tiles {
            self.next_starts.offset(digit as usize).write(start + u64::from(run.count));
        }
        (start as usize).wrapping_sub(run.start as usize)
    }

    #[inline(always)]
    unsafe fn scatter(&self, stage: &Stage<K, S::Item>, shifts: Shared<usize>, digit: Digit, count: u32) {
        let encoding = self.encoding_if(self.pass + 1 == self.radix.passes());
        let full = count as usize == Self::TILE_LEN;
        // The usual case is spelt out, to spare each key the bound and the decoding.
        if full && encoding.is_identity() {
            unroll!(row in 0..Tile::<K, S::Item, SIZE>::ROWS => {
                self.put(stage, shifts, digit, Encoding::unsigned(), row * Self::THREADS);
            });
        } else {
            unroll!(row in 0..Tile::<K, S::Item, SIZE>::ROWS => {
                if row * Self::THREADS + thread_index() < count {
                    self.put(stage, shifts, digit, encoding, row * Self::THREADS);
                }
            });
        }
    }

    /// Writes out this thread's item of the row that starts at slot `row_start`.
    #[inline(always)]
    unsafe fn put(
        &self,
        stage: &Stage<K, S::Item>,
        shifts: Shared<usize>,
        digit: Digit,
        encoding: Encoding<K>,
        row_start: u32,
    ) {
        let slot = row_start + thread_index();
        let key = stage.keys.offset(slot).read();
        let shift = shifts.offset(digit.of(key)).read();
        let index = shift.wrapping_add(thread_index() as usize).wrapping_add(row_start as usize);
        self.route.sorted_keys.offset(index).write(encoding.decode(key));
        self.route.sorted_values.write(index, stage.values.offset(slot).read());
    }
}

impl<K: Bits, S: Source<Item: Copy>, D: Destination<Item = S::Item>, const SIZE: u8> GridKernel
    for Onesweep<K, S, D, SIZE>
{
    fn blocks(&self) -> usize {
        self.tiles as usize
    }
}
