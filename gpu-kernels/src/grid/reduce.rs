//! Reduction in one launch: each block publishes a partial total, and the last to arrive folds them.
//!
//! What is combined with what depends only on the length, so float results repeat.

use core::ops::Range;

use super::tile_states::Covers;
use super::{Cooperative, Faults, GridKernel, TileStates};
use crate::block::{BlockScan, Broadcast, batch_len};
use crate::operator::Operator;
use crate::sequence::{Destination, Pattern, Source, fit_rows, fit_run, read_one_by_one};
use crate::simt::{
    Kernel, LANES, Registers, SharedArena, back_off, block_index, lane, thread_index, warp_index,
};
use crate::tuning::REDUCE;
use crate::warp;

/// Writes the total of `source`, or `None` if it is empty, to the first place of `destination`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reduce<S, Op, D> {
    /// The items.
    pub source: S,
    /// How they combine.
    pub operator: Op,
    /// Where the result goes.
    pub destination: D,
    /// Told if it does not fit.
    pub faults: Faults,
    /// One for each block.
    pub states: TileStates,
}

pub struct Storage<T> {
    reduce: BlockScan<Option<T>>,
    arrival: Broadcast<u32>,
}

impl<S, Op, D> Kernel for Reduce<S, Op, D>
where
    S: Source,
    Op: Operator<Item = S::Item>,
    D: Destination<Item = Option<Op::Output>>,
{
    const THREADS: u32 = REDUCE.threads;
    const RESIDENT_BLOCKS: u32 = if size_of::<Op::Total>() <= 8 { REDUCE.resident_blocks } else { 1 };
    type Storage = Storage<Op::Total>;

    #[inline(always)]
    fn storage(&self, arena: &mut SharedArena) -> Self::Storage {
        Storage { reduce: BlockScan::new(arena, Self::THREADS, None), arrival: Broadcast::new(arena) }
    }

    #[inline(always)]
    unsafe fn run(&self, storage: Self::Storage) {
        let join = |a, b| self.operator.join(a, b);
        let len = self.source.count();
        let blocks = Self::blocks_for(len);
        if block_index() >= blocks {
            return;
        }

        let mut total = storage.reduce.reduce(self.fold_share(len, blocks), join);
        if blocks > 1 {
            let arrival = storage.arrival.share(|| {
                self.states.publish(block_index(), Covers::Tile, total);
                self.states.counter.draw(blocks)
            });
            if arrival < blocks - 1 {
                return;
            }
            total = storage.reduce.reduce(self.fold_partials(blocks), join);
        }

        if thread_index() == 0 {
            let room = self.destination.room();
            self.faults.check_room(1, room);
            if room > 0 {
                self.destination.write(0, total.map(|total| self.operator.finish(total)));
            }
        }
    }
}

/// A thread's batch. If order matters, all its items are neighbours, so that it needs one warp reduction.
impl<S: Source, Op: Operator, D> Pattern for Reduce<S, Op, D> {
    const RUN: u32 = fit_run(S::RUN, S::ITEM_BYTES);
    const ROWS: u32 = fit_rows(Self::RUN, S::ITEM_BYTES, REDUCE.batch_bytes);
    const STRIDE: u32 = if Op::COMMUTATIVE { LANES * Self::RUN } else { Self::RUN };
}

impl<S: Source, Op: Operator<Item = S::Item>, D> Reduce<S, Op, D> {
    const WARPS: usize = (REDUCE.threads / LANES) as usize;

    /// Items that a warp takes at a time.
    const BATCH: usize = (LANES * Self::LEN) as usize;

    #[inline(always)]
    fn blocks_for(len: usize) -> u32 {
        len.div_ceil(Self::WARPS * Self::BATCH).clamp(1, REDUCE.most_blocks) as u32
    }

    /// This thread's part of the total. The parts are in thread order, unless the operator does not mind.
    #[inline(always)]
    unsafe fn fold_share(&self, len: usize, blocks: u32) -> Option<Op::Total> {
        let warps = blocks as usize * Self::WARPS;
        let warp = block_index() as usize * Self::WARPS + warp_index() as usize;
        let batches = len / Self::BATCH;
        let (mut batch, end, step) = if Op::COMMUTATIVE {
            (warp, batches, warps)
        } else {
            let share = batches.div_ceil(warps);
            (warp * share, batches.min((warp + 1) * share), 1)
        };

        let mut total = None;
        while batch < end {
            total = self.fold_batch(total, batch * Self::BATCH);
            batch += step;
        }
        if warp == warps - 1 {
            let share = (len % Self::BATCH).div_ceil(LANES as usize);
            let start = batches * Self::BATCH + lane() as usize * share;
            total = self.fold_items(total, start..len.min(start + share));
        }
        total
    }

    /// Adds the batch at `start` to `total`: spread over the lanes if it may be, and otherwise in lane 0.
    #[inline(always)]
    unsafe fn fold_batch(&self, total: Option<Op::Total>, start: usize) -> Option<Op::Total> {
        let first = start + (lane() * if Op::COMMUTATIVE { Self::RUN } else { Self::LEN }) as usize;
        let items = if self.source.is_aligned(0, Self::RUN) {
            self.source.read_batch::<Self>(first)
        } else {
            read_one_by_one::<Self, S>(&self.source, first)
        };

        let mut own = self.operator.lift(items.take(0));
        unroll!(slot in 0..Self::LEN - 1 => {
            own = self.operator.combine(own, self.operator.lift(items.take(slot + 1)));
        });
        if const { !Op::COMMUTATIVE } {
            own = warp::reduce(own, |a, b| self.operator.combine(a, b));
        }
        if Op::COMMUTATIVE || lane() == 0 { Some(self.operator.extend(total, own)) } else { total }
    }

    #[inline(always)]
    unsafe fn fold_items(&self, mut total: Option<Op::Total>, range: Range<usize>) -> Option<Op::Total> {
        let mut first = range.start;
        while first < range.end {
            let mut items = Registers::uninit();
            unroll!(index in 0..batch_len::<S::Item>() => {
                if first + (index as usize) < range.end {
                    items.set(index, self.source.read(first + index as usize));
                }
            });
            unroll!(index in 0..batch_len::<S::Item>() => {
                if first + (index as usize) < range.end {
                    total = Some(self.operator.extend(total, self.operator.lift(items.take(index))));
                }
            });
            first += batch_len::<S::Item>() as usize;
        }
        total
    }

    /// This thread's share of the blocks' partial totals, which are all published or about to land.
    #[inline(always)]
    unsafe fn fold_partials(&self, blocks: u32) -> Option<Op::Total> {
        let share = blocks.div_ceil(REDUCE.threads);
        let mut block = thread_index() * share;
        let end = blocks.min(block + share);
        let mut total = None;
        while block < end {
            if let Some((_, partial)) = self.states.poll(block) {
                total = self.operator.join(total, partial);
                block += 1;
            } else {
                back_off();
            }
        }
        total
    }
}

impl<S: Source, Op: Operator<Item = S::Item>, D> GridKernel for Reduce<S, Op, D>
where
    Self: Kernel,
{
    fn blocks(&self) -> usize {
        Self::blocks_for(self.source.capacity()) as usize
    }
}

impl<S, Op: Operator, D> Cooperative for Reduce<S, Op, D>
where
    Self: GridKernel,
{
    const STATE_WORDS: usize = TileStates::words_for::<Option<Op::Total>>();

    fn set_states(&mut self, states: TileStates) {
        self.states = states;
    }
}
