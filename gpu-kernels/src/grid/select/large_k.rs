//! Top-k for a `k` that is too large for a block to sort.
//!
//! A radix select finds each segment's `k`th key, with one read of the keys for each 8-bit digit. A stable compaction then copies
//! the lesser keys, and the first of those that equal it, to scratch. A segmented sort puts them in order.

use core::ops::Range;

use super::candidates::filter_candidates;
use super::keys::{Entry, KeyTile, Keys};
use super::placement::Placement;
use super::segmented_select::{SegmentedSelect, SelectEntry};
use super::splits::{Split, Splits};
use super::{Found, WideKey};
use crate::access::{Arrangement, Destination, Length, Source, Span};
use crate::block::BlockScan;
use crate::grid::segmented_sort::sort_segments;
use crate::grid::segments::SegmentOffsets;
use crate::grid::{Side, Sink, Stages};
use crate::simt::{Global, Shared, SharedArena, opaque, sync_block, thread_index};
use crate::tuning::STAGE_THREADS;

/// A segment can have no more results than this, since the sort moves a 32-bit place with each key.
pub const MAX_K: usize = 1 << u32::BITS;

/// The splits of the segments that have more than `k` keys.
#[inline(always)]
pub fn splits<M: Side, S: Source>(stages: &mut Stages<M>, offsets: &SegmentOffsets, k: usize) -> Splits {
    let tile_len = KeyTile::<S, STAGE_THREADS, false>::TILE_LEN as usize;
    Splits::new(stages, offsets, k, (tile_len, tile_len))
}

/// The selected keys, in the places of the results.
struct Selected<K> {
    /// The place in each entry is the key's index in its segment, unless there are `wide_indices`.
    entries: Span<Entry<K>>,
    /// Null unless an index in a segment can need over 32 bits. The place in an entry then says which of its segment's is its own.
    wide_indices: Global<usize>,
}

impl<K: Copy> Selected<K> {
    /// Writes the `nth` selected key of the segment whose results start at `first`.
    #[inline(always)]
    unsafe fn write(&self, first: usize, nth: usize, key: K, index_in_segment: usize) {
        let mut place = index_in_segment;
        if !self.wide_indices.is_null() {
            self.wide_indices.offset(first + nth).write(index_in_segment);
            place = nth;
        }
        self.entries.write(first + nth, Entry { place: place as u32, key });
    }

    /// The key at `at`, and its index in the segment whose results start at `first`.
    #[inline(always)]
    unsafe fn read(&self, first: usize, at: usize) -> (K, usize) {
        let Entry { place, key } = self.entries.read(at);
        let place = place as usize;
        (
            key,
            if self.wide_indices.is_null() { place } else { self.wide_indices.offset(first + place).read() },
        )
    }
}

/// Names the stages that give `sink` the results.
///
/// # Safety
/// The conditions of [`Stages::launch`] hold. `k` is from 1 to [`MAX_K`], and `placement` was made with what [`splits`] gave.
#[inline(always)]
pub unsafe fn select<M: Side, K: WideKey, S: Source<Item = K>>(
    stages: &mut Stages<M>,
    source: &S,
    placement: &Placement,
    splits: &Splits,
    sink: &Sink<impl Destination<Item = Found<K>>>,
) {
    let (offsets, k, capacity) = (placement.offsets, placement.k, placement.capacity());
    let results = placement.as_offsets(stages);
    let selected = Selected {
        entries: Span { start: stages.scratch(capacity), length: Length::exactly(capacity) },
        wide_indices: if offsets.max_len() > MAX_K { stages.scratch(capacity) } else { Global::NULL },
    };
    let locate = |at: usize| {
        let segment = placement.segment_at(at);
        (offsets.items(segment), placement.first(segment))
    };

    // Copy the segments that are wanted whole. A last chunk that is short has a split instead, if the others have.
    if offsets.chunk_len == 0 || splits.max_tasks == 0 {
        stages.copy(
            capacity,
            || 0..results.len,
            #[inline(always)]
            |at| {
                let (Range { start, end }, first) = locate(at);
                (source.read(start + (at - first)), first, end - start <= k)
            },
            #[inline(always)]
            |at, (key, first, is_whole)| {
                if is_whole {
                    selected.write(first, at - first, key, at - first);
                }
            },
        );
    }

    // Select from the others.
    if splits.max_tasks > 0 {
        let (keys, offsets, ref splits) = filter_candidates(stages, source, (offsets, *splits), k);
        let max_tasks = if placement.has_work { splits.max_tasks } else { 0 };
        let select = SegmentedSelect::find(stages, &keys, (&offsets, splits, max_tasks), k);
        stages.launch_at::<SelectEntry, _>(
            Splits::blocks(splits.max_tasks, stages.tuning),
            Compaction::new::<S>,
            #[inline(always)]
            |compaction| {
                splits.for_each(
                    &offsets,
                    (max_tasks, 0),
                    #[inline(always)]
                    |split| {
                        let first = placement.first(split.segment);
                        compaction.run(
                            &keys,
                            &select,
                            (split, splits.range(split)),
                            k.min(split.len),
                            #[inline(always)]
                            |nth, (key, index)| selected.write(first, nth, key, index - split.start),
                        );
                    },
                );
            },
        );
    }

    // Sort each segment's keys, and write the results.
    sort_segments(stages, &results, &selected.entries, |entry: Entry<K>| entry.key, selected.entries);
    stages.copy(
        capacity,
        #[inline(always)]
        || 0..sink.fit(results.len),
        #[inline(always)]
        |at| {
            let (Range { start, .. }, first) = locate(at);
            let (key, index) = selected.read(first, at);
            Found { start, index: start + index, key }
        },
        #[inline(always)]
        |at, found| sink.places.write(at, found),
    );
}

/// How many keys have been taken of a range that must give exactly `quota`, once `wanted` have been met and `remaining` are to come.
///
/// A closure may give other keys than it gave the select. So no more than the quota are taken, and the last keys make up any
/// shortfall. The result rises by at most one with each key, from zero to the quota.
#[inline(always)]
fn taken<T: Ord + Copy + core::ops::Sub<Output = T>>(quota: T, wanted: T, remaining: T) -> T {
    wanted.min(quota).max(quota - remaining.min(quota))
}

/// The shared memory of the compaction.
struct Compaction {
    earlier: BlockScan<[usize; 2]>,
    scan: BlockScan<u32>,
    /// The places in the tile of the keys that are taken, so that their stores can coalesce.
    places: Shared<u16>,
}

impl Compaction {
    #[inline(always)]
    fn new<S: Source>(arena: &mut SharedArena) -> Self {
        let (earlier, scan) =
            (BlockScan::new(arena, STAGE_THREADS, [0; 2]), BlockScan::new(arena, STAGE_THREADS, 0));
        Self { earlier, scan, places: arena.take(KeyTile::<S, STAGE_THREADS, true>::TILE_LEN) }
    }

    /// Calls `write` for each of the segment's `k` least keys that is in `range`, with how many of them come before it.
    ///
    /// # Safety
    /// Collective over the block. The select is done, `range` is that of `split`, and the segment has at least `k` keys.
    #[inline(always)]
    unsafe fn run<K: WideKey, S: Source<Item = K>>(
        &self,
        keys: &Keys<S>,
        select: &SegmentedSelect<K>,
        (split, range): (Split, Range<usize>),
        k: usize,
        write: impl Fn(usize, (K, usize)),
    ) {
        // The counts of the earlier splits say where this one's keys go, and how many ties are left for it.
        let (mut counts, mut task) = ([0; 2], split.first_task + thread_index() as usize);
        while task < split.task() {
            let state = select.state(task);
            counts = [counts[0] + state.less as usize, counts[1] + state.equal as usize];
            task += STAGE_THREADS as usize;
        }
        let [less, equal] = self.earlier.all_reduce(counts, |a, b| [a[0] + b[0], a[1] + b[1]]);
        sync_block();
        let (kth, own) = (select.prefix(split.task(), u32::MAX), select.state(split.task()));
        let ties = k.saturating_sub(own.smaller as usize);
        let first = taken(k, less + equal.min(ties), split.len - range.start);
        let wanted = less + own.less as usize + (equal + own.equal as usize).min(ties);
        let quota = (taken(k, wanted, split.len - range.end) - first) as u32;
        let (start, len) = (split.start + range.start, (range.end - range.start) as u32);
        let ties = ties.saturating_sub(equal).min(len as usize) as u32;
        let taken_before =
            |place: u32, less: u32, equal: u32| taken(quota, less + equal.min(ties), len - place.min(len));

        let (mut done, mut less, mut equal) = (0, 0, 0);
        while taken_before(done, less, equal) < quota {
            // Count the tile's lesser and equal keys in the two halves of one scan.
            let (batch, valid) =
                KeyTile::<S, STAGE_THREADS, true>::load(keys, start + done as usize, len - done);
            let is_equal = valid
                & KeyTile::<S, STAGE_THREADS, true>::mask(
                    #[inline(always)]
                    |slot| kth.starts(&batch.get(slot)),
                );
            let is_less = valid
                & !is_equal
                & KeyTile::<S, STAGE_THREADS, true>::mask(
                    #[inline(always)]
                    |slot| kth.admits(&batch.get(slot)),
                );
            let (before, all) = self.scan.sums(is_less.count_ones() | is_equal.count_ones() << 16);

            // List the places of the keys that are taken.
            let (tile_first, own) =
                (taken_before(done, less, equal), opaque(KeyTile::<S, STAGE_THREADS, true>::place(0)));
            let (mut own_less, mut own_equal) = (less + (before & 0xffff), equal + (before >> 16));
            let mut nth = taken_before(done + own, own_less, own_equal);
            KeyTile::<S, STAGE_THREADS, true>::for_each(
                #[inline(always)]
                |slot| {
                    (own_less, own_equal) =
                        (own_less + (is_less >> slot & 1), own_equal + (is_equal >> slot & 1));
                    let next = taken_before(done + own + slot + 1, own_less, own_equal);
                    if next > nth {
                        self.places.offset(nth - tile_first).write((own + slot) as u16);
                    }
                    nth = next;
                },
            );
            sync_block();

            // Copy those keys, which are still in the L1 cache.
            let tile_start = start + done as usize;
            (less, equal) = (less + (all & 0xffff), equal + (all >> 16));
            done += KeyTile::<S, STAGE_THREADS, true>::TILE_LEN;
            let mut nth = tile_first + thread_index();
            while nth < taken_before(done, less, equal) {
                let place = self.places.offset(nth - tile_first).read();
                write(first + nth as usize, keys.read(tile_start + usize::from(place)));
                nth += STAGE_THREADS;
            }
        }
    }
}
