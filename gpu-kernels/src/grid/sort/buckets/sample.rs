//! A look at a few keys, which spares most sorts that cannot go by buckets from counting them.

use super::{BUCKET_BITS, BUCKETS, Buckets, Choice, MOST_KEYS, Verdict};
use crate::block::BlockScan;
use crate::grid::GridKernel;
use crate::grid::sort::{Keys, Radix};
use crate::key::Bits;
use crate::simt::{Chunk, Kernel, Registers, Shared, SharedArena, sync_block, thread_index};

const THREADS: u32 = 1024;
const ROWS: u32 = 4;
const SAMPLES: u32 = THREADS * ROWS;

/// The samples are counted in as many bins as there are of them, each of this many buckets.
const BUCKETS_IN_A_BIN: u32 = BUCKETS / SAMPLES;

/// Guesses which bits vary and whether the buckets will fit, and clears their counts. A wrong guess costs only time.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sample<K> {
    /// The keys.
    pub keys: Keys<K>,
    /// By which bits they are to be sorted.
    pub radix: Radix<K>,
    /// Gets the guess.
    pub buckets: Buckets,
}

impl<K: Bits> Kernel for Sample<K> {
    const THREADS: u32 = THREADS;
    const RESIDENT_BLOCKS: u32 = 1;
    type Storage = (BlockScan<u64>, Shared<u32>);

    #[inline(always)]
    fn storage(&self, arena: &mut SharedArena) -> Self::Storage {
        (BlockScan::new(arena, THREADS, 0), arena.take(SAMPLES))
    }

    #[inline(always)]
    unsafe fn run(&self, (scan, bins): Self::Storage) {
        let (len, mut words, mut differences) = (self.keys.count(), Registers::uninit(), 0);
        let first = if len == 0 { 0 } else { self.word_at(0).into() };
        unroll!(row in 0..ROWS => {
            let sample = row * THREADS + thread_index();
            words.set(row, if len == 0 { K::truncate(0) } else { self.word_at(place_of(sample, len)) });
            bins.offset(sample).write(0);
        });
        unroll!(row in 0..BUCKETS * 2 / size_of::<Chunk>() as u32 / THREADS => {
            self.buckets.counts().cast().offset((row * THREADS + thread_index()) as usize).write(Chunk::ZEROS);
        });
        unroll!(row in 0..ROWS => {
            differences |= words.get(row).into() ^ first;
        });
        let varying_end =
            u64::BITS - scan.exclusive_scan(differences, |a, b| a | b, |all| all).leading_zeros();

        let shift = varying_end.saturating_sub(BUCKET_BITS).max(self.radix.first_bit);
        let mut choice = Choice {
            prefix: first & u64::MAX.unbounded_shl(shift + BUCKET_BITS),
            shift,
            verdict: Verdict::Refused,
        };
        // It allows for chance, and for half as many again as would fit.
        let most = 10 + (3 * (BUCKETS_IN_A_BIN * MOST_KEYS * SAMPLES / 2) as usize / len.max(1)) as u32;
        let mut is_crowded = false;
        unroll!(row in 0..ROWS => {
            let bin = choice.bucket_of(words.get(row)).into() as u32 / BUCKETS_IN_A_BIN;
            is_crowded |= bins.offset(bin).fetch_add(1) >= most;
        });
        sync_block();
        let is_crowded = scan.reduce(is_crowded.into(), |a, b| a | b) != 0;

        if thread_index() == 0 {
            // With few bits left, there are few passes to save, or many equal keys for `Finish` to compare.
            let bits = varying_end.saturating_sub(self.radix.first_bit);
            if !is_crowded && bits > BUCKET_BITS && len.unbounded_shr(bits) < 4 {
                choice.verdict = Verdict::Likely;
            }
            self.buckets.choice().write(choice);
        }
    }
}

impl<K: Bits> Sample<K> {
    #[inline(always)]
    unsafe fn word_at(&self, index: usize) -> K {
        self.radix.word_of(self.keys.span.start.offset(index).read())
    }
}

/// Somewhere in its own share of the keys, so as not to fall in step with a pattern. The first sample is the last key.
#[inline(always)]
fn place_of(sample: u32, len: usize) -> usize {
    let within = sample.wrapping_mul(0x9e37_79b9) >> 16;
    len - 1 - (((sample << 16 | within) as usize * len) >> 16) / SAMPLES as usize
}

impl<K: Bits> GridKernel for Sample<K> {
    fn blocks(&self) -> usize {
        1
    }
}
