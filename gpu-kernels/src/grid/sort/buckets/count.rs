//! How many keys each bucket has.

use super::{BUCKETS, Buckets, Verdict};
use crate::grid::GridKernel;
use crate::grid::sort::{Keys, Radix};
use crate::key::Bits;
use crate::simt::{Chunk, Kernel, Shared, SharedArena, sync_block, thread_index};
use crate::tuning::BUCKET_COUNT_BLOCKS;

const THREADS: u32 = 1024;

/// The counters have 16 bits.
const CHUNKS: u32 = BUCKETS * 2 / size_of::<Chunk>() as u32;

/// Adds up the keys of each bucket, if that is likely to be of use. Those that are in none are left out.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Count<K> {
    /// The keys.
    pub keys: Keys<K>,
    /// By which bits they are to be sorted.
    pub radix: Radix<K>,
    /// Has the guess, and gets the counts.
    pub buckets: Buckets,
}

impl<K: Bits> Kernel for Count<K> {
    const THREADS: u32 = THREADS;
    const RESIDENT_BLOCKS: u32 = 1;
    type Storage = Shared<Chunk>;

    /// One more chunk takes the keys that are in no bucket, which spares a branch.
    #[inline(always)]
    fn storage(&self, arena: &mut SharedArena) -> Shared<Chunk> {
        arena.take(CHUNKS + 1)
    }

    #[inline(always)]
    unsafe fn run(&self, counters: Shared<Chunk>) {
        let choice = self.buckets.choice().read();
        if choice.verdict != Verdict::Likely {
            return;
        }
        unroll!(row in 0..CHUNKS / THREADS => {
            counters.offset(row * THREADS + thread_index()).write(Chunk::ZEROS);
        });
        if thread_index() == 0 {
            counters.offset(CHUNKS).write(Chunk::ZEROS);
        }
        sync_block();
        self.keys.visit_share::<THREADS>(
            #[inline(always)]
            |key| {
                let bucket =
                    choice.bucket_of(self.radix.word_of(key)).min(K::truncate(BUCKETS.into())).into() as u32;
                counters.cast::<u32>().offset(bucket / 2).fetch_add(1 << (bucket % 2 * 16));
            },
        );
        sync_block();
        unroll!(row in 0..2 * CHUNKS / THREADS => {
            let word = row * THREADS + thread_index();
            self.buckets.counts().cast::<u64>().offset(word as usize).increase(counters.cast().offset(word).read());
        });
    }
}

impl<K: Bits> GridKernel for Count<K> {
    fn blocks(&self) -> usize {
        self.keys.batches::<THREADS>().clamp(1, BUCKET_COUNT_BLOCKS)
    }
}
