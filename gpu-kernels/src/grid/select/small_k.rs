//! Top-k for a `k` that a block can sort. The keys are read once, and scratch holds only `k` for each split.
//!
//! | Segment | Taken by |
//! |---|---|
//! | Up to 32 keys, among very many | One thread |
//! | Up to 1,024 keys among many, or more among very many chunks | A block of one warp |
//! | Longer | A block for each split, or several that share it in parts if the chunks are few |
//!
//! If a segment has several splits, later rounds select from their sorted results in the same way.

use super::block_select::BlockSelect;
use super::keys::{Entry, KeyList, KeyTile, Keys};
use super::parts::Part;
use super::placement::Placement;
use super::splits::{Splits, log2_at_least};
use super::thread_select::select_in_thread;
use super::{Found, WideKey};
use crate::access::{Destination, Source};
use crate::grid::segments::SegmentOffsets;
use crate::grid::{Side, Sink, Stages, TileStates, leads_grid};
use crate::simt::{
    EntryPoint, Global, LANES, ballot, block_count, block_index, lane, pick, shuffle, sync_block,
};
use crate::tuning::{
    MAX_MERGED_ENTRIES, MAX_THREAD_SELECT_LEN, MIN_KEYS_SPARED_BY_PARTS, MIN_SHARED_SPLIT_LEN,
    MIN_THREAD_SELECT_CHUNKS, STAGE_THREADS, Tuning, WARP_SELECT_BLOCKS_PER_SM, max_warp_select_len,
    select_block_bits,
};

/// A selection by a block of one warp.
pub type WarpSelect<K> = BlockSelect<K, LANES>;

/// The greatest `k` that is small.
#[inline(always)]
pub const fn max_small_k<K: WideKey>() -> usize {
    BlockSelect::<K, STAGE_THREADS>::MAX_K as usize
}

/// The length of the longest segment that is left to one warp.
#[inline(always)]
pub fn warp_len<K: WideKey>(offsets: &SegmentOffsets, k: usize) -> usize {
    let (max_k, chunks) =
        (WarpSelect::<K>::MAX_K as usize, if offsets.chunk_len > 0 { offsets.max_segments } else { 0 });
    max_warp_select_len(chunks, k).min(if k <= max_k { usize::MAX } else { max_k })
}

/// Whether one thread takes a segment of `len` keys.
#[inline(always)]
pub fn suits_a_thread<K: WideKey>(offsets: &SegmentOffsets, k: usize, len: usize) -> bool {
    let are_many = (offsets.chunk_len == 0) | (offsets.max_segments >= MIN_THREAD_SELECT_CHUNKS);
    are_many & (len <= MAX_THREAD_SELECT_LEN) & (len.min(k) <= WarpSelect::<K>::COLUMN_LEN as usize)
}

/// The lengths of a tile and of the shortest split. A split has at least `k` keys, and is worth its results.
#[inline(always)]
pub fn split_lens<S: Source>(offsets: &SegmentOffsets, k: usize) -> (usize, usize) {
    let tile_len = KeyTile::<S, STAGE_THREADS, false>::TILE_LEN as usize;
    (tile_len, if offsets.chunk_len > 0 { MIN_SHARED_SPLIT_LEN } else { tile_len.max(4 * k) })
}

/// Two to the power of this many blocks of `threads` share each of so many `ranges` of `len` keys.
#[inline(always)]
pub fn part_bits<S: Source>(ranges: usize, len: usize, threads: u32, tuning: Tuning) -> u32 {
    let tiles = len.div_ceil(KeyTile::<S, STAGE_THREADS, false>::TILE_LEN as usize);
    let bits = select_block_bits(ranges * len, threads, tuning)
        .saturating_sub(log2_at_least(ranges))
        .min(log2_at_least(tiles));
    if len - (len >> bits) >= MIN_KEYS_SPARED_BY_PARTS { bits } else { 0 }
}

/// The splits of the segments that one warp does not take.
#[inline(always)]
pub fn splits<M: Side, S: Source<Item: WideKey>>(
    stages: &mut Stages<M>,
    offsets: &SegmentOffsets,
    k: usize,
) -> Splits {
    Splits::new(stages, offsets, warp_len::<S::Item>(offsets, k), split_lens::<S>(offsets, k))
}

/// Names the stages that give `sink` the results.
///
/// # Safety
/// The conditions of [`Stages::launch`] hold. `k` is small, and `placement` was made with what [`splits`] gave.
#[inline(always)]
pub unsafe fn select<M: Side, K: WideKey, S: Source<Item = K>>(
    stages: &mut Stages<M>,
    keys: &S,
    placement: &Placement,
    splits: &Splits,
    sink: &Sink<impl Destination<Item = Found<K>>>,
) {
    if placement.offsets.chunk_len == 0 || splits.max_tasks == 0 {
        by_warps(stages, keys, placement, splits.max_tasks == 0, sink);
    }
    by_blocks::<BlockSelect<K, STAGE_THREADS>, M, K, S>(stages, keys, placement, splits, sink);
}

/// How many results fit in `sink`. The last stage also reports how many there are.
#[inline(always)]
unsafe fn room_for_results(
    placement: &Placement,
    sink: &Sink<impl Destination>,
    is_last_stage: bool,
) -> usize {
    if is_last_stage & leads_grid() {
        sink.report(placement.len());
    }
    sink.places.available()
}

/// The stage for short segments. A block of one warp takes up to 32 at a time, with a lane for each.
#[inline(always)]
unsafe fn by_warps<M: Side, K: WideKey, S: Source<Item = K>>(
    stages: &mut Stages<M>,
    keys: &S,
    placement: &Placement,
    is_last_stage: bool,
    sink: &Sink<impl Destination<Item = Found<K>>>,
) {
    let Placement { offsets, k, .. } = placement;
    let max_len = offsets.max_len().min(warp_len::<K>(offsets, *k));
    let suits_a_thread = |len: usize| suits_a_thread::<K>(offsets, *k, len);
    let at_a_time_bits =
        if suits_a_thread(offsets.chunk_len) && offsets.chunk_len > 0 { LANES.ilog2() } else { 0 };
    let at_a_time = 1 << at_a_time_bits;
    stages.launch_at::<WarpSelect<K>, _>(
        ((offsets.max_segments + at_a_time - 1) >> at_a_time_bits)
            .min(stages.tuning.grid(WARP_SELECT_BLOCKS_PER_SM)),
        #[inline(always)]
        |arena| WarpSelect::<K>::with_columns(arena, *k, max_len),
        #[inline(always)]
        |select| {
            let fitting = room_for_results(placement, sink, is_last_stage);
            let (segments, blocks) =
                (if placement.has_work { offsets.segments.get() } else { 0 }, block_count() as usize);
            // Listed segments are spread over all the blocks, since any of them may need a whole warp.
            let at_a_time =
                if offsets.chunk_len > 0 { at_a_time } else { segments.div_ceil(blocks).min(LANES as usize) };
            let emit = |start: usize, first: usize| {
                #[inline(always)]
                move |rank: u32, Entry { place, key }| {
                    if first + (rank as usize) < fitting {
                        sink.places.write(
                            first + rank as usize,
                            Found { start, index: start + place as usize, key },
                        );
                    }
                }
            };
            let mut first_segment = block_index() as usize * at_a_time;
            while first_segment < segments {
                // Each lane looks up one segment, and takes it alone if it is tiny.
                let (segment, mut own) = (first_segment + lane() as usize, (0, 0, 0));
                if (lane() as usize) < at_a_time && segment < segments {
                    let items = offsets.items(segment);
                    let len = items.end - items.start;
                    let len = if len <= warp_len::<K>(offsets, *k) { len as u32 } else { 0 };
                    own = (items.start, len, placement.first(segment));
                }
                let (start, len, first) = own;
                let is_tiny = (len == 0) | suits_a_thread(len as usize);
                if is_tiny {
                    select_in_thread(
                        select.buffer.items,
                        keys,
                        (start, len),
                        len.min(*k as u32),
                        emit(start, first),
                    );
                }

                // The warp takes the others in turn.
                let mut others = ballot(!is_tiny);
                loop {
                    sync_block();
                    if others == 0 {
                        break;
                    }
                    let (start, len, first) = shuffle(own, others.trailing_zeros());
                    select.select(
                        &Keys::of(keys),
                        (start, len),
                        len.min(*k as u32),
                        Part::WHOLE,
                        emit(start, first),
                    );
                    others &= others - 1;
                }
                first_segment += blocks * at_a_time;
            }
        },
    );
}

/// The stages for the segments in `splits`, if there can be any.
///
/// In the first round, each split gives a sorted list of `k`. In each later one, a block selects from several neighbouring lists.
/// Equal keys stay in the order of their indices throughout. The round that leaves a segment one list writes its results.
///
/// # Safety
/// The conditions of [`Stages::launch`] hold. `k` is small, and `placement` was made with `splits`, which suit [`split_lens`].
/// `E` has [`STAGE_THREADS`].
#[inline(always)]
pub unsafe fn by_blocks<E: EntryPoint, M: Side, K: WideKey, S: Source<Item = K>>(
    stages: &mut Stages<M>,
    source: &S,
    placement: &Placement,
    splits: &Splits,
    sink: &Sink<impl Destination<Item = Found<K>>>,
) {
    // The later rounds all have one fan-in, a power of two.
    let (k, split_bits) = (placement.k, log2_at_least(splits.max_splits));
    let (mut merge_rounds, mut fan_in_bits) = (0, 0);
    if split_bits > 0 {
        merge_rounds =
            split_bits.div_ceil(MAX_MERGED_ENTRIES.ilog2().saturating_sub(log2_at_least(k)).max(1));
        fan_in_bits = split_bits.div_ceil(merge_rounds.max(1));
    }
    let part_bits = part_bits::<S>(
        splits.max_tasks,
        placement.offsets.chunk_len >> split_bits,
        STAGE_THREADS,
        stages.tuning,
    );
    let spare = stages.tuning.policy.top_k_spare;
    let room = Part::<K>::room(k as u32) as usize;
    let (mut candidates, mut states) = (Global::NULL, TileStates::UNSET);
    if (part_bits > 0) & (splits.max_tasks > 0) {
        (candidates, states) =
            (stages.scratch((splits.max_tasks << part_bits) * room), stages.states::<()>(splits.max_tasks));
    }
    let even = KeyList::new(stages, splits.split_tasks * k);
    let odd = KeyList::new(stages, if merge_rounds > 1 { splits.split_tasks * k } else { 0 });
    stages.repeat(
        if splits.max_tasks > 0 { 1 + merge_rounds } else { 0 },
        1,
        #[inline(always)]
        |stages, round| {
            let (max_tasks, part_bits) =
                if round == 0 { (splits.max_tasks, part_bits) } else { (splits.split_tasks, 0) };
            stages.launch_at::<E, _>(
                Splits::blocks(max_tasks, stages.tuning) << part_bits,
                #[inline(always)]
                |arena| BlockSelect::<K, STAGE_THREADS>::new(arena, k, placement.offsets.max_len(), spare),
                #[inline(always)]
                |select| {
                    let fitting = room_for_results(placement, sink, round == merge_rounds);
                    let (input, output) = pick(round % 2 == 0, (odd, even), (even, odd));
                    let keys = Keys { source, list: pick(round == 0, KeyList::NONE, input) };
                    splits.for_each(
                        &placement.offsets,
                        (if placement.has_work { max_tasks } else { 0 }, part_bits),
                        #[inline(always)]
                        |split| {
                            let lists_after = |round: u32| ((split.count - 1) >> (round * fan_in_bits)) + 1;
                            let (start, len) = if round == 0 {
                                let range = splits.range(split);
                                (split.start + range.start, range.end - range.start)
                            } else {
                                let (lists, first) = (lists_after(round - 1), split.index << fan_in_bits);
                                let count = if lists > 1 {
                                    lists.saturating_sub(first).min(1 << fan_in_bits)
                                } else {
                                    0
                                };
                                ((split.first_task + first) * k, count * k)
                            };
                            if len == 0 {
                                return;
                            }
                            let is_final = lists_after(round) == 1;
                            let first =
                                if is_final { placement.first(split.segment) } else { split.task() * k };
                            let part = Part {
                                index: block_index() & ((1 << part_bits) - 1),
                                bits: part_bits,
                                list: candidates.offset((split.task() << part_bits) * room),
                                counter: states.counter_of(split.task() as u32),
                            };
                            select.select(
                                &keys,
                                (start, len as u32),
                                k.min(len) as u32,
                                part,
                                #[inline(always)]
                                |rank, Entry { place, key }| {
                                    let (at, index) =
                                        (first + rank as usize, keys.index(start + place as usize));
                                    if !is_final {
                                        output.write(at, (key, index));
                                    } else if at < fitting {
                                        sink.places.write(at, Found { start: split.start, index, key });
                                    }
                                },
                            );
                        },
                    );
                },
            );
        },
    );
}
