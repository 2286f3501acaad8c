//! A tile of one segment's rows in registers, and its ranking by one digit into shared memory.
//!
//! A segment seldom fills its last tile. So the warps share a partial tile evenly and skip the slots that they do not need,
//! which keeps a tile's cost in proportion to its length.

use core::marker::PhantomData;

use super::rows::{read_row, write_row};
use crate::access::{Arrangement, Source};
use crate::block::{BlockRadixRank, DIGITS};
use crate::simt::{
    EntryPoint, LANES, Registers, Shared, SharedArena, keep_rolled, lane, opaque, shuffle, thread_index,
    warp_index,
};

/// The block that holds a tile, and the warp-striped arrangement of each thread's rows.
pub trait TileShape: EntryPoint + Arrangement {
    /// A thread uses a multiple of this many slots. It divides `ROWS`.
    const STEP: u32;
}

/// Shared memory for ranking a tile, and for holding it in ranked order.
pub struct RankedRows<T, P> {
    rank: BlockRadixRank,
    rows: Shared<T>,
    shape: PhantomData<P>,
}

impl<T: Copy, P: TileShape> RankedRows<T, P> {
    #[inline(always)]
    pub fn new(arena: &mut SharedArena) -> Self {
        let rank = BlockRadixRank::new(arena, P::THREADS);
        Self { rank, rows: arena.take(P::THREADS * P::ROWS), shape: PhantomData }
    }

    /// Calls `write(place_of(slot, row), row)` for the first `count` slots. Neighbouring threads take neighbouring slots.
    ///
    /// # Safety
    /// A tile of `count` rows has been ranked, and a block barrier has followed.
    #[inline(always)]
    pub unsafe fn store(&self, count: u32, place_of: impl Fn(u32, T) -> usize, write: impl Fn(usize, T)) {
        let mut first = opaque(thread_index());
        while first < count {
            keep_rolled();
            // The reads are clamped, so that they need no branch and overlap.
            let mut placed = Registers::uninit();
            unroll!(step in 0..P::STEP => {
                let slot = (first + step * P::THREADS).min(count - 1);
                let row = read_row(self.rows.offset(slot));
                placed.set(step, (place_of(slot, row), row));
            });
            unroll!(step in 0..P::STEP => {
                if first + step * P::THREADS < count {
                    write(placed.get(step).0, placed.get(step).1);
                }
            });
            first = opaque(first + P::STEP * P::THREADS);
        }
    }
}

/// A thread's rows of a tile.
///
/// The slots that a warp uses beyond its rows are *padding*, which has the greatest digit. The ranking is stable, so the
/// padding stays last.
pub struct RadixTile<T, P> {
    rows: Registers<T>,
    /// The first slot of this thread's warp.
    warp_start: u32,
    /// How many rows the warp has.
    warp_len: u32,
    shape: PhantomData<P>,
}

impl<T: Copy, P: TileShape> RadixTile<T, P> {
    /// A tile of no rows.
    #[inline(always)]
    pub fn blank() -> Self {
        Self { rows: Registers::blank(), warp_start: 0, warp_len: 0, shape: PhantomData }
    }

    /// Loads the `count` rows from `start` on.
    ///
    /// # Safety
    /// Collective over the warp. The source has those rows, which are at least one and fit the shape.
    #[inline(always)]
    pub unsafe fn load(source: &impl Source<Item = T>, start: usize, count: u32) -> Self {
        let warp_slots = count.div_ceil(P::THREADS * P::STEP) * P::STEP * LANES;
        let warp_start = warp_index() * warp_slots;
        let warp_len = count.saturating_sub(warp_start).min(warp_slots);
        let rows =
            source.read_rows::<P>(start + warp_start.min(count - 1) as usize, warp_len.saturating_sub(1));
        Self { rows, warp_start, warp_len, shape: PhantomData }
    }

    /// Calls `visit` with the index of each register that the warp uses, and whether this lane has a row there.
    #[inline(always)]
    fn for_each_slot(warp_len: u32, mut visit: impl FnMut(u32, bool)) {
        let own_len = warp_len as i32 - lane() as i32;
        unroll!(batch in 0..P::ROWS / P::STEP => {
            if batch * P::STEP * LANES < warp_len {
                Self::visit_batch(batch * P::STEP, own_len, &mut visit);
            }
        });
    }

    #[inline(always)]
    fn visit_batch(first: u32, own_len: i32, visit: &mut impl FnMut(u32, bool)) {
        unroll!(step in 0..P::STEP => {
            visit(first + step, (((first + step) * LANES) as i32) < own_len);
        });
    }

    /// Calls `visit` with the slot of each of this thread's rows, and the row.
    #[inline(always)]
    pub unsafe fn for_each_row(&self, visit: impl Fn(u32, T)) {
        let own = opaque(self.warp_start + lane());
        Self::for_each_slot(
            self.warp_len,
            #[inline(always)]
            |index, is_row| {
                if is_row {
                    visit(own + index * LANES, self.rows.get(index));
                }
            },
        );
    }

    /// The row in this thread's first register.
    #[inline(always)]
    pub unsafe fn first(&self) -> T {
        self.rows.get(0)
    }

    /// Folds all of this thread's registers. In a tile that has just been loaded, those that it does not use repeat some row.
    #[inline(always)]
    pub unsafe fn fold<A: Copy>(&self, mut folded: A, add: impl Fn(A, T) -> A) -> A {
        P::for_each(
            #[inline(always)]
            |index| folded = add(folded, self.rows.get(index)),
        );
        folded
    }

    /// Calls `visit` with the index and the digit of each of this thread's rows, and of its padding.
    #[inline(always)]
    pub unsafe fn for_each_digit(&self, digit_of: impl Fn(T) -> u32, mut visit: impl FnMut(u32, u32)) {
        Self::for_each_slot(
            self.warp_len,
            #[inline(always)]
            |index, is_row| {
                let digit = digit_of(self.rows.get(index));
                visit(index, if is_row { digit } else { DIGITS - 1 });
            },
        );
    }

    /// Writes the tile to `ranked` in the order of its digits. `scan` must scan the counts of the digits. It returns this
    /// function's result, and whether all the rows are known to have one digit, in which case they keep their slots.
    ///
    /// # Safety
    /// Collective over the block. A block barrier must follow before `ranked` is read.
    #[inline(always)]
    pub unsafe fn rank_into<R>(
        &self,
        ranked: &RankedRows<T, P>,
        digit_of: impl Fn(T) -> u32,
        scan: impl FnOnce(&BlockRadixRank) -> (R, bool),
    ) -> R {
        // Phase 1: count each warp's digits, and scan the counts.
        let mut digits = Registers::blank();
        ranked.rank.clear();
        self.for_each_digit(
            digit_of,
            #[inline(always)]
            |index, digit| {
                digits.set(index, digit);
                ranked.rank.count(digit);
            },
        );
        let (scanned, has_one_digit) = scan(&ranked.rank);
        if has_one_digit {
            self.for_each_row(
                #[inline(always)]
                |slot, row| write_row(ranked.rows.offset(slot), row),
            );
            return scanned;
        }

        // Phase 2: rank each row and write it. The shuffle shows ptxas that the branches on the length do not split the warp.
        Self::for_each_slot(
            shuffle(self.warp_len, 0),
            #[inline(always)]
            |index, _| {
                let digit = digits.get(index);
                let slot = ranked.rank.stable_rank_in_branch(digit);
                write_row(ranked.rows.offset(slot), self.rows.get(index));
            },
        );
        scanned
    }

    /// Reads the tile back in ranked order.
    ///
    /// # Safety
    /// A block barrier has followed [`rank_into`](Self::rank_into).
    #[inline(always)]
    pub unsafe fn reload(&mut self, ranked: &RankedRows<T, P>) {
        let own = ranked.rows.offset(self.warp_start + lane());
        Self::for_each_slot(
            self.warp_len,
            #[inline(always)]
            |index, _| self.rows.set(index, read_row(own.offset(index * LANES))),
        );
    }
}
