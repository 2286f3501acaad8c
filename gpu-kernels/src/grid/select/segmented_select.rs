//! A radix select of the `k`th key of each segment, in which the blocks share a long segment by its splits.
//!
//! In each round, a block counts the next digit of its split's keys, and adds its counts to the segment's. The next launch
//! picks the digit from those. Each split picks for itself, and so also learns how many of its own keys are less than the
//! `k`th, and how many equal it. A compaction needs no other counts.

use core::marker::PhantomData;

use super::WideKey;
use super::keys::{KeyTile, Keys};
use super::prefix::Prefix;
use super::splits::{Split, Splits};
use crate::access::{Arrangement, Source};
use crate::block::{BlockScan, DIGITS};
use crate::grid::segments::SegmentOffsets;
use crate::grid::{Side, StageEntry, Stages};
use crate::simt::{Global, Shared, opaque, sync_block, thread_index};
use crate::tuning::STAGE_THREADS;

/// Only a large `k` takes these stages, so other calls need not compile them.
pub type SelectEntry = StageEntry<3>;

// Thread `d` does the work for digit `d`.
const _: () = assert!(STAGE_THREADS == DIGITS);

/// What a split knows, given the digits so far.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SplitState {
    /// How many keys of the segment are less than those with the digits.
    pub smaller: u64,
    /// How many keys of the split are less, and how many have the digits. Together they are at most its length.
    pub less: u32,
    pub equal: u32,
}

/// The scratch of the select.
pub struct SegmentedSelect<K> {
    states: Global<SplitState>,
    /// For each task, the digits that it has picked.
    digits: Global<u8>,
    /// For each task, its counts in the last round.
    own_counts: Global<u32>,
    /// For each segment and round, the counts of all its splits. Listed segments go by their first task.
    counts: Global<u64>,
    key: PhantomData<K>,
}

impl<K: WideKey> SegmentedSelect<K> {
    const ROUNDS: u32 = Prefix::<K>::MAX_DIGITS;

    /// Names the stages that find the `k`th key of each segment with a task below `max_tasks`.
    ///
    /// # Safety
    /// The conditions of [`Stages::launch`] and of [`Splits::for_each`] hold. `keys` has the segments, and `k` is not zero.
    #[inline(always)]
    pub unsafe fn find<M: Side, S: Source<Item = K>>(
        stages: &mut Stages<M>,
        keys: &Keys<S>,
        (offsets, splits, max_tasks): (&SegmentOffsets, &Splits, usize),
        k: usize,
    ) -> Self {
        let (tasks, is_listed, digits) = (splits.max_tasks, offsets.chunk_len == 0, DIGITS as usize);
        let per_segment = Self::ROUNDS as usize * digits;
        let select = Self {
            states: stages.scratch(tasks),
            digits: stages.scratch(tasks * Self::ROUNDS as usize),
            own_counts: stages.scratch(tasks * digits),
            counts: stages.zeroed(if is_listed { tasks } else { offsets.max_segments } * per_segment),
            key: PhantomData,
        };
        stages.repeat(
            Self::ROUNDS + 1,
            1,
            #[inline(always)]
            |stages, round| {
                stages.launch_at::<SelectEntry, _>(
                    Splits::blocks(tasks, stages.tuning),
                    #[inline(always)]
                    |arena| (arena.take(DIGITS), BlockScan::new(arena, STAGE_THREADS, [0; 2])),
                    #[inline(always)]
                    |(bins, scan)| {
                        splits.for_each(
                            offsets,
                            (max_tasks, 0),
                            #[inline(always)]
                            |split: Split| {
                                let (task, range) = (split.task(), splits.range(split));
                                let len = (range.end - range.start) as u32;
                                let slot = if is_listed { split.first_task } else { split.segment };
                                let counts = |round: u32| {
                                    select.counts.offset(
                                        slot * per_segment + (round * DIGITS + thread_index()) as usize,
                                    )
                                };
                                bins.offset(thread_index()).write(0);
                                if round > 0 {
                                    select.pick_digit(
                                        &scan,
                                        (task, len),
                                        round - 1,
                                        counts(round - 1).read(),
                                        k,
                                    );
                                } else if thread_index() == 0 {
                                    select.states.offset(task).write(SplitState {
                                        smaller: 0,
                                        less: 0,
                                        equal: len,
                                    });
                                }
                                sync_block();
                                if round < Self::ROUNDS {
                                    let prefix = select.prefix(task, round);
                                    let count =
                                        count_digits(bins, keys, (split.start + range.start, len), &prefix);
                                    select.own_count(task).write(count);
                                    if count > 0 {
                                        counts(round).atomic_add(count.into());
                                    }
                                }
                            },
                        );
                    },
                );
            },
        );
        select
    }

    #[inline(always)]
    fn own_count(&self, task: usize) -> Global<u32> {
        self.own_counts.offset(task * DIGITS as usize + thread_index() as usize)
    }

    /// Picks the digit of `round` for a task of `len` keys. `count` is the segment's count of this thread's digit.
    ///
    /// # Safety
    /// Collective over the block. A barrier must follow before the task's state and digits are read.
    #[inline(always)]
    unsafe fn pick_digit(
        &self,
        scan: &BlockScan<[u64; 2]>,
        (task, len): (usize, u32),
        round: u32,
        count: u64,
        k: usize,
    ) {
        let (state, own) = (self.state(task), self.own_count(task).read());
        let [before, own_before] =
            scan.exclusive_scan([count, own.into()], |a, b| [a[0] + b[0], a[1] + b[1]], |_| [0; 2]);
        // No bin holds the `k`th key if the segment is shorter, or if a closure has changed its keys. The last then stands in.
        let (smaller, rank) = (state.smaller + before, k as u64 - 1);
        if smaller <= rank && (rank < smaller + count || thread_index() == DIGITS - 1) {
            let less = (state.less + own_before as u32).min(len);
            self.states.offset(task).write(SplitState { smaller, less, equal: own.min(len - less) });
            self.digits.offset(task * Self::ROUNDS as usize + round as usize).write(thread_index() as u8);
        }
    }

    /// The state of a task.
    ///
    /// # Safety
    /// The task has been through the first round.
    #[inline(always)]
    pub unsafe fn state(&self, task: usize) -> SplitState {
        self.states.offset(task).read()
    }

    /// The digits that `task` has picked in the first `rounds`, or in all if there are fewer.
    ///
    /// # Safety
    /// Those digits have been picked.
    #[inline(always)]
    pub unsafe fn prefix(&self, task: usize, rounds: u32) -> Prefix<K> {
        let (mut prefix, mut round) = (Prefix::empty(), 0);
        while round < rounds.min(Self::ROUNDS) {
            prefix.push(self.digits.offset(task * Self::ROUNDS as usize + round as usize).read().into());
            round = opaque(round + 1);
        }
        prefix
    }
}

/// How many of the `len` keys from `start` on have `prefix`, and then this thread's digit.
///
/// # Safety
/// Collective over the block. `keys` has that range, and the bins were zeroed before a barrier.
#[inline(always)]
unsafe fn count_digits<K: WideKey, S: Source<Item = K>>(
    bins: Shared<u32>,
    keys: &Keys<S>,
    (start, len): (usize, u32),
    prefix: &Prefix<K>,
) -> u32 {
    let mut done = 0;
    while done < len {
        let (batch, valid) =
            KeyTile::<S, STAGE_THREADS, false>::load(keys, start + done as usize, len - done);
        KeyTile::<S, STAGE_THREADS, false>::for_each(
            #[inline(always)]
            |slot| {
                if (valid & 1 << slot != 0) & prefix.starts(&batch.get(slot)) {
                    bins.offset(prefix.next_digit(&batch.get(slot))).increment();
                }
            },
        );
        done += KeyTile::<S, STAGE_THREADS, false>::TILE_LEN;
    }
    sync_block();
    bins.offset(thread_index()).read()
}
