//! Ranks a tile's keys by one digit: the counting sort inside a radix sort's pass.
//!
//! Each warp counts its digits, the block scans the counts, and each warp then ranks its keys a row at a time by
//! matching digits among its lanes. This is the warp-level multisplit of Ashkiani, Davidson, Meyer and Owens, "GPU
//! Multisplit" (2016), with the counts taken before the ranks as in CUB's `BlockRadixRankMatchEarlyCounts`.
//!
//! The keys are warp-striped: ordered by warp, then by row, then by lane. A pass calls `clear`, `count` for each
//! row, `bin_len`, `scan`, and then `stable_rank` or `unstable_rank` for each row.

use core::mem::replace;

use super::BlockScan;
use crate::simt::{
    Chunk, LANES, Shared, SharedArena, earlier_lanes, lane, match_byte, match_byte_in_branch, sync_block,
    sync_warp, thread_index, warp_index,
};

pub const DIGIT_BITS: u32 = 8;

/// The radix: the number of different digits. Thread `d` of a block does the work for digit `d`.
pub const DIGITS: u32 = 1 << DIGIT_BITS;

/// Where the keys with one digit lie in the ranked tile.
#[derive(Clone, Copy)]
pub struct DigitBin {
    /// The rank of the bin's first key.
    pub start: u32,
    pub count: u32,
    /// Whether any bin of the tile is longer than the limit that [`BlockRadixRank::scan`] was given.
    pub is_skewed: bool,
}

/// The counts of four digits, which one access moves.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct FourCounts([u32; 4]);

/// Storage for ranking, in a block of at least [`DIGITS`] threads, or of a quarter as many.
pub struct BlockRadixRank {
    /// For each warp and digit: a count until the scan, and the next free rank after it.
    counters: Shared<u32>,
    scan: BlockScan<u32>,
    warps: u32,
}

impl BlockRadixRank {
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

    /// Zeroes the warp's counters.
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

    /// Returns the number of the block's keys that have this thread's digit, or zero if the thread has no digit.
    ///
    /// # Safety
    /// Collective over the block.
    #[inline(always)]
    pub unsafe fn bin_len(&self) -> u32 {
        sync_block();
        let mut sum = 0;
        if thread_index() < DIGITS {
            for warp in 0..self.warps {
                sum += self.counter(warp, thread_index()).read();
            }
        }
        sum
    }

    /// Replaces each count by the first rank of its warp and digit, and returns the bin of this thread's digit. The
    /// tile counts as skewed if some bin has more than `skew_limit` keys.
    ///
    /// # Safety
    /// Collective over the block. `count` is the result of [`bin_len`](Self::bin_len), and there are fewer than
    /// 2^23 keys.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub unsafe fn scan(&self, count: u32, skew_limit: u32) -> DigitBin {
        // The bits above the counts carry the flag through the same scan.
        const SKEWED: u32 = 1 << 23;
        let (before, all) = self.scan.sums(count + if count > skew_limit { SKEWED } else { 0 });
        let start = before % SKEWED;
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
        DigitBin { start, count, is_skewed: all >= SKEWED }
    }

    /// What [`bin_len`](Self::bin_len) and [`scan`](Self::scan) do to the counts, in a block with a thread for four digits.
    ///
    /// # Safety
    /// Collective over the block, which has two warps.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub unsafe fn scan_in_fours(&self) {
        sync_block();
        let own = |warp| self.counter(warp, 4 * thread_index()).cast::<FourCounts>();
        let (FourCounts(mut first), FourCounts(mut second), mut sum) = (own(0).read(), own(1).read(), 0);
        unroll!(digit in 0..4 => {
            sum += first[digit as usize] + second[digit as usize];
        });
        let (mut next, _) = self.scan.sums(sum);
        unroll!(digit in 0..4 => {
            next += replace(&mut first[digit as usize], next);
            next += replace(&mut second[digit as usize], next);
        });
        own(0).write(FourCounts(first));
        own(1).write(FourCounts(second));
        sync_block();
    }

    /// Returns the rank of this lane's key in the next row. Keys with the same digit keep their order.
    ///
    /// # Safety
    /// Collective over the warp, with the digits that were counted.
    #[inline(always)]
    pub unsafe fn stable_rank(&self, digit: u32) -> u32 {
        self.rank_among(digit, match_byte(digit))
    }

    /// [`stable_rank`](Self::stable_rank), for code in which ptxas may be unable to prove that the warp is converged.
    ///
    /// # Safety
    /// Collective over the warp, with the digits that were counted.
    #[inline(always)]
    pub unsafe fn stable_rank_in_branch(&self, digit: u32) -> u32 {
        self.rank_among(digit, match_byte_in_branch(digit))
    }

    /// [`stable_rank`](Self::stable_rank), given the lanes whose keys have this `digit`.
    ///
    /// # Safety
    /// Collective over the warp, with the digits that were counted.
    #[inline(always)]
    pub unsafe fn rank_among(&self, digit: u32, peers: u32) -> u32 {
        // An atomic addition by each lane would be shorter, but PTX does not say in which order they take effect.
        let counter = self.counter(warp_index(), digit);
        let rank = counter.read() + (peers & earlier_lanes()).count_ones();
        sync_warp();
        let is_last_peer = peers & (!1 << lane()) == 0;
        counter.write_if(is_last_peer, rank + 1);
        sync_warp();
        rank
    }

    /// Returns a rank for this lane's key. The warp's keys with the same digit take their ranks in any order.
    ///
    /// # Safety
    /// The digits are those that were counted, and the warp does not also call
    /// [`stable_rank`](Self::stable_rank) in this pass.
    #[inline(always)]
    pub unsafe fn unstable_rank(&self, digit: u32) -> u32 {
        self.counter(warp_index(), digit).fetch_add(1)
    }
}
