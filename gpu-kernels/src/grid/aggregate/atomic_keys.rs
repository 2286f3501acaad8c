//! Pre-aggregation by atomics, for keys of up to 64 bits and operators whose result no order can change.
//!
//! An item tries its block's table in shared memory, which takes the common keys, and then one table in global memory that is
//! small enough for the L2 cache. If it finds a slot in neither, it spills as a row of its own. The rows come in any order.

use core::marker::PhantomData;
use core::mem::transmute_copy;

use super::atomic_table::{AtomicTable, Batch, TableFormat};
use crate::access::{Arrangement, Destination, Source};
use crate::grid::{Side, Sink, Stages};
use crate::operator::{Atomic, Operator, Select};
use crate::simt::{
    Chunk, EntryPoint, Global, LANES, Registers, Shared, SharedArena, ballot, block_count, block_index,
    earlier_lanes, keep_rolled, lane, opaque, sync_block, thread_index, warp_index,
};
use crate::tuning::{
    ATOMIC_PROBES, ATOMIC_TABLE_BLOCKS_PER_SM, ATOMIC_TABLE_BYTES, ATOMIC_TABLE_THREADS, SKIPPED_BATCHES,
    global_table_slots, table_rows,
};
use crate::warp;

/// A key that is the same as a word of up to 64 bits.
pub trait WordKey: Copy {
    const BITS: u32;

    fn to_word(self) -> u64;

    fn from_word(word: u64) -> Self;
}

/// Combines items that have the same key, as far as the tables can hold them. `select` gives an item after its key.
pub struct CombineAtomically<'a, K, S, F, Op> {
    pub source: &'a S,
    pub select: &'a F,
    pub operator: &'a Op,
    pub key: PhantomData<K>,
}

impl<K: WordKey, S: Source, F, Op: Operator> TableFormat for CombineAtomically<'_, K, S, F, Op> {
    const KEY_BYTES: u32 = if K::BITS > u32::BITS { 8 } else { 4 };
    const TOTAL_BYTES: u32 = size_of::<Op::Accumulator>().next_multiple_of(4) as u32;
    const ATOMIC: Option<Atomic> = Op::ATOMIC;
}

impl<K: WordKey, S: Source, F, Op: Operator> Arrangement for CombineAtomically<'_, K, S, F, Op> {
    const VECTOR_WIDTH: u32 = 1;
    const ROWS: u32 = {
        // A probe keeps each slot's key in registers too, beside the row's own key and total.
        let row_bytes = (Self::KEY_BYTES + Self::TOTAL_BYTES) as usize + Self::KEY_BYTES as usize;
        table_rows(if S::ITEM_BYTES > row_bytes { S::ITEM_BYTES } else { row_bytes })
    };
    const STRIDE: u32 = LANES;
}

impl<K: WordKey, S: Source, F, Op: Operator> EntryPoint for CombineAtomically<'_, K, S, F, Op> {
    const TAG: u8 = 0;
    const THREADS: u32 = ATOMIC_TABLE_THREADS;
    const MIN_BLOCKS_PER_SM: u32 = ATOMIC_TABLE_BLOCKS_PER_SM;
}

impl<K: WordKey, S: Source, F: Select<S::Item, Output = (K, Op::Item)>, Op: Operator>
    CombineAtomically<'_, K, S, F, Op>
{
    /// Whether atomics can do the work.
    pub const APPLIES: bool =
        K::BITS <= u64::BITS && Self::TOTAL_BYTES <= 8 && (Op::ATOMIC.is_some() || Self::TOTAL_BYTES == 0);

    /// Keys are XORed with this, so that the one key that no table can hold is an unlikely one.
    const SALT: u64 = 0x6a09_e667_f3bc_c909 >> (64 - 8 * Self::KEY_BYTES);

    /// Totals are XORed with this, so that their identity is zero.
    const COMPLEMENT: u64 = match Op::ATOMIC {
        Some(Atomic::Min) if Self::APPLIES => u64::MAX >> (64 - 8 * Self::TOTAL_BYTES),
        _ => 0,
    };

    const WARP_LEN: u32 = Self::LEN * LANES;
    const BLOCK_LEN: u32 = Self::LEN * ATOMIC_TABLE_THREADS;

    /// Adds the stages that write the rows that are left.
    ///
    /// # Safety
    /// The conditions of [`Stages::launch`] hold, atomics [apply](Self::APPLIES), and the sink has a place for each item.
    #[inline(always)]
    pub unsafe fn launch<M: Side>(
        &self,
        stages: &mut Stages<M>,
        sink: &Sink<impl Destination<Item = (K, Op::Accumulator)>>,
    ) {
        let (capacity, len) = (self.source.capacity(), self.source.count());
        let global = AtomicTable::<_, Self>::new(global_table_slots(capacity), |bytes| {
            stages.zeroed::<u8>(bytes as usize)
        });
        let (count, own_first) = (stages.zeroed::<u64>(1), || warp_index() * Self::WARP_LEN + lane());
        let resident = stages.tuning.grid(ATOMIC_TABLE_BLOCKS_PER_SM);
        let slots = ATOMIC_TABLE_BYTES as u32 / (Self::KEY_BYTES + Self::TOTAL_BYTES);
        stages.launch_at::<Self, _>(
            capacity.div_ceil(2 * Self::BLOCK_LEN as usize).min(resident),
            |arena| {
                (arena.take::<Chunk>((ATOMIC_TABLE_BYTES / size_of::<Chunk>()) as u32), Shares::new(arena))
            },
            #[inline(always)]
            |(memory, mut shares)| {
                let (mut chunk, mut taken) = (thread_index(), 0);
                while (chunk as usize) < ATOMIC_TABLE_BYTES / size_of::<Chunk>() {
                    memory.offset(chunk).write(Chunk::ZEROS);
                    chunk += ATOMIC_TABLE_THREADS;
                }
                let shared = AtomicTable::<_, Self>::new(slots, |bytes| {
                    taken += bytes;
                    memory.cast::<u8>().offset(taken - bytes)
                });
                sync_block();
                let (mut start, mut skips) = (block_index() as usize * Self::BLOCK_LEN as usize, 0);
                while start < len {
                    keep_rolled();
                    let mut batch = self.load(len.min(start + (warp_index() * Self::WARP_LEN) as usize), len);
                    shared.absorb(&mut batch, ATOMIC_PROBES.0);
                    global.absorb(&mut batch, if skips == 0 { ATOMIC_PROBES.1 } else { 0 });
                    // If most items spill, the keys are too many for the global table, whose probes are then wasted.
                    let spills_most = Self::spill(&batch, (count, &mut shares), sink) > Self::BLOCK_LEN / 2;
                    skips = if !spills_most {
                        0
                    } else if skips == 0 {
                        SKIPPED_BATCHES
                    } else {
                        skips - 1
                    };
                    start += (block_count() * Self::BLOCK_LEN) as usize;
                }
                sync_block();
                let mut first = 0;
                while first < slots {
                    keep_rolled();
                    let mut batch = shared.rows_from(first + own_first());
                    global.absorb(&mut batch, ATOMIC_PROBES.1);
                    Self::spill(&batch, (count, &mut shares), sink);
                    first = opaque(first + Self::BLOCK_LEN);
                }
            },
        );
        stages.launch_at::<Self, _>(
            global.slots.div_ceil(Self::BLOCK_LEN) as usize,
            Shares::new,
            #[inline(always)]
            |mut shares| {
                Self::spill(
                    &global.rows_from(block_index() * Self::BLOCK_LEN + own_first()),
                    (count, &mut shares),
                    sink,
                );
            },
        );
        stages.once(|| sink.report(count.read() as usize));
    }

    /// This thread's share of a warp's items from `start` on, out of `len`.
    #[inline(always)]
    unsafe fn load(&self, start: usize, len: usize) -> Batch {
        let (first, mut batch) = (start + lane() as usize, Batch { rows: Registers::uninit(), pending: 0 });
        let mut set = core::convert::identity(
            #[inline(always)]
            |row: u32, item: Option<S::Item>| {
                let mut words = (0, 0u64);
                if let Some((key, item)) = item.and_then(
                    #[inline(always)]
                    |item| self.select.select(item),
                ) {
                    (&raw mut words.1).cast::<Op::Accumulator>().write_unaligned(self.operator.lift(item));
                    words = (key.to_word() ^ Self::SALT, words.1 ^ Self::COMPLEMENT);
                    batch.pending |= 1 << row;
                }
                batch.rows.set(row, words);
            },
        );
        if len - start >= Self::WARP_LEN as usize {
            let items = self.source.read_batch::<Self>(first);
            Self::for_each(
                #[inline(always)]
                |row| set(row, Some(items.take(row))),
            );
        } else {
            Self::for_each(
                #[inline(always)]
                |row| {
                    let index = first + Self::offset(row);
                    set(row, if index < len { Some(self.source.read(index)) } else { None });
                },
            );
        }
        batch
    }

    /// Writes the block's pending rows to places that it takes from `count`, and returns their number. An atomic for each warp
    /// would take longer than all else, since all have one address.
    #[inline(always)]
    unsafe fn spill(
        batch: &Batch,
        (count, shares): (Global<u64>, &mut Shares),
        sink: &Sink<impl Destination<Item = (K, Op::Accumulator)>>,
    ) -> u32 {
        let own = if ballot(batch.pending != 0) == 0 {
            0
        } else {
            warp::reduce(batch.pending.count_ones(), |a, b| a + b)
        };
        let (before, total) = shares.exchange(own);
        if total == 0 {
            return 0;
        } else if thread_index() == 0 {
            shares.start.write(count.fetch_add(total.into()));
        }
        let mut spilled = 0;
        let ranks = Self::collect(
            #[inline(always)]
            |row| {
                let lanes = ballot(batch.pending >> row & 1 == 1);
                let rank = spilled + (lanes & earlier_lanes()).count_ones();
                spilled += lanes.count_ones();
                rank
            },
        );
        sync_block();
        let start = shares.start.read() as usize + before as usize;
        Self::for_each(
            #[inline(always)]
            |row| {
                let (key, total) = batch.rows.get(row);
                if batch.pending >> row & 1 == 1 {
                    let found = (K::from_word(key ^ Self::SALT), transmute_copy(&(total ^ Self::COMPLEMENT)));
                    sink.places.write(start + ranks.get(row) as usize, found);
                }
            },
        );
        total
    }
}

/// Where a block's warps tell each other how many rows they spill.
struct Shares {
    /// Two rows of counts take turns, so that one barrier is enough.
    counts: Shared<u32>,
    turn: u32,
    start: Shared<u64>,
}

impl Shares {
    const WARPS: u32 = ATOMIC_TABLE_THREADS / LANES;

    #[inline(always)]
    fn new(arena: &mut SharedArena) -> Self {
        Self { counts: arena.take(2 * Self::WARPS), turn: 0, start: arena.take(1) }
    }

    /// The sum of the earlier warps' `count`s, as their first lanes have them, and that of all. This is collective over the block.
    #[inline(always)]
    unsafe fn exchange(&mut self, count: u32) -> (u32, u32) {
        self.turn ^= Self::WARPS;
        if lane() == 0 {
            self.counts.offset(self.turn + warp_index()).write(count);
        }
        sync_block();
        let (mut before, mut total) = (0, 0);
        unroll!(warp in 0..Self::WARPS => {
            before = if warp == warp_index() { total } else { before };
            total += self.counts.offset(self.turn + warp).read();
        });
        (before, total)
    }
}
