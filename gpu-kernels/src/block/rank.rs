//! Stable ranking of a tile's keys by one digit.
//!
//! The keys are ordered by warp, then by row, then by lane. A pass calls `clear`, `count` for each row,
//! `total`, `place`, and `rank` or `any_rank` for each row.

use super::BlockScan;
use crate::simt::{
    Chunk, LANES, Shared, SharedArena, earlier_lanes, lane, match_byte, sync_block, sync_warp, thread_index,
    warp_index,
};

/// Bits in a digit.
pub const DIGIT_BITS: u32 = 8;

/// Values that a digit can take. The thread with a value's index does the work for that value.
pub const DIGITS: u32 = 1 << DIGIT_BITS;

/// Where the keys with one digit stand in the ranked tile.
#[derive(Clone, Copy)]
pub struct DigitRun {
    /// The rank of the first.
    pub start: u32,
    /// How many there are.
    pub count: u32,
    /// Whether any digit has many.
    pub is_skewed: bool,
}

/// Storage for ranking, in a block of at least [`DIGITS`] threads.
pub struct Rank {
    /// For each warp and digit: first a count, then the next free rank.
    counters: Shared<u32>,
    scan: BlockScan<u32>,
    warps: u32,
}

impl Rank {
    /// Takes the storage for a block of `threads`.
    #[inline(always)]
    pub fn new(arena: &mut SharedArena, threads: u32) -> Self {
        let warps = threads / LANES;
        Self { counters: arena.take(warps * DIGITS), scan: BlockScan::new(arena, threads, 0), warps }
    }

    #[inline(always)]
    fn counter(&self, warp: u32, digit: u32) -> Shared<u32> {
        self.counters.offset(warp * DIGITS).offset(digit)
    }

    /// Forgets the warp's counts.
    ///
    /// # Safety
    /// Collective over the warp.
    #[inline(always)]
    pub unsafe fn clear(&self) {
        let chunks = self.counter(warp_index(), 0).cast::<Chunk>();
        unroll!(row in 0..DIGITS / 4 / LANES => {
            chunks.offset(row * LANES + lane()).write(Chunk::ZEROS);
        });
        sync_warp();
    }

    /// Counts one key.
    ///
    /// # Safety
    /// `digit < DIGITS`.
    #[inline(always)]
    pub unsafe fn count(&self, digit: u32) {
        self.counter(warp_index(), digit).increment();
    }

    /// How many keys have this thread's digit.
    ///
    /// # Safety
    /// Collective over the block.
    #[inline(always)]
    pub unsafe fn total(&self) -> u32 {
        sync_block();
        let mut total = 0;
        if thread_index() < DIGITS {
            for warp in 0..self.warps {
                total += self.counter(warp, thread_index()).read();
            }
        }
        total
    }

    /// Turns the counts into first ranks, and says where this thread's digit stands. More keys than `many` are many.
    ///
    /// # Safety
    /// Collective over the block, with what [`total`](Self::total) gave. There are fewer than 2^23 keys.
    #[inline(always)]
    pub unsafe fn place(&self, count: u32, many: u32) -> DigitRun {
        const MANY: u32 = 1 << 23;
        let (before, all) = self.scan.sums(count + if count > many { MANY } else { 0 });
        let start = before % MANY;
        if thread_index() < DIGITS {
            let mut next = start;
            for warp in 0..self.warps {
                let counter = self.counter(warp, thread_index());
                let keys = counter.read();
                counter.write(next);
                next += keys;
            }
        }
        sync_block();
        DigitRun { start, count, is_skewed: all >= MANY }
    }

    /// The rank of this lane's key in the next row.
    ///
    /// # Safety
    /// Collective over the warp, with the digits that were counted.
    #[inline(always)]
    pub unsafe fn rank(&self, digit: u32) -> u32 {
        // An atomic add for each lane would be shorter, but PTX does not say in which order they take effect.
        let peers = match_byte(digit);
        let counter = self.counter(warp_index(), digit);
        let rank = counter.read() + (peers & earlier_lanes()).count_ones();
        sync_warp();
        let is_last_peer = peers & (!1 << lane()) == 0;
        counter.write_if(is_last_peer, rank + 1);
        sync_warp();
        rank
    }

    /// A rank for a key that may swap places with those of its warp that have the same digit.
    ///
    /// # Safety
    /// As for [`rank`](Self::rank), which the warp does not use in the same pass.
    #[inline(always)]
    pub unsafe fn any_rank(&self, digit: u32) -> u32 {
        self.counter(warp_index(), digit).fetch_add(1)
    }
}
