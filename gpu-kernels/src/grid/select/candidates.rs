//! The candidate filter of a top-k with a large `k`. One read of a single long segment lists a few times `k` keys that include
//! the `k` least, so that the radix select need read only those.
//!
//! The bound on the candidates comes from a sample, as in Floyd and Rivest, "Expected Time Bounds for Selection" (1975). The
//! sample has one key at random from each `k / 16`, so about 16 of it are among the `k` least, and its 48th admits about `3 * k`.
//! If a bound admits too few or too many, the select reads all the keys instead. That costs only time.

use super::keys::{Entry, KeyList, KeyTile, Keys};
use super::placement::Placement;
use super::segmented_select::SelectEntry;
use super::small_k::{by_blocks, split_lens};
use super::splits::Splits;
use super::{Found, WideKey, is_less};
use crate::access::{Arrangement, Computed, Destination, Length, Source, Span};
use crate::block::{BlockScan, Broadcast};
use crate::grid::segments::{SegmentOffsets, expand};
use crate::grid::{Side, Sink, Stages};
use crate::simt::{block_count, block_index, keep_rolled, opaque, pick, thread_index};
use crate::tuning::{MIN_FILTERED_LEN, SELECT_BLOCKS, STAGE_THREADS};

/// How many keys of the sample are expected among the `k` least.
const EXPECTED_RANK: usize = 16;

/// The rank in the sample of the bound. A Poisson count with a mean of 16 reaches this about once in 10^10.
const BOUND_RANK: usize = 48;

/// Room for candidates, as a multiple of `k`. That is seven standard deviations above their mean.
const ROOM: usize = 6;

type Tile<S> = KeyTile<S, STAGE_THREADS, true>;

/// Gives keys, segments and their splits that have the same `k` least as `source` and `offsets`. If a filter pays, this names its stages.
///
/// # Safety
/// The conditions of [`Stages::launch`] hold. `offsets` is for `source`, and `k` is large.
#[inline(always)]
pub unsafe fn filter_candidates<'a, M: Side, K: WideKey, S: Source<Item = K>>(
    stages: &mut Stages<M>,
    source: &'a S,
    (offsets, splits): (SegmentOffsets, Splits),
    k: usize,
) -> (Keys<'a, S>, SegmentOffsets, Splits) {
    let SegmentOffsets { capacity, len, chunk_len, .. } = offsets;
    if chunk_len < capacity || capacity < MIN_FILTERED_LEN || capacity / (2 * ROOM) < k {
        return (Keys::of(source), offsets, splits);
    }
    let (stride, tile_len) = (k / EXPECTED_RANK, Tile::<S>::TILE_LEN as usize);
    let bound = sample(stages, source, &offsets, stride);

    // Each tile lists its candidates, in order, wherever an atomic finds room.
    let (room, max_tiles) = (ROOM * k + tile_len, capacity.div_ceil(tile_len));
    let tiles = if len / stride >= BOUND_RANK { len.div_ceil(tile_len) } else { 0 };
    let (unordered, count) = (KeyList::new(stages, room), stages.zeroed::<u64>(1));
    let ranges = Span { start: stages.scratch(max_tiles), length: Length::exactly(max_tiles) };
    stages.launch_at::<SelectEntry, _>(
        max_tiles.min(SELECT_BLOCKS),
        #[inline(always)]
        |arena| (BlockScan::new(arena, STAGE_THREADS, 0), Broadcast::new(arena)),
        #[inline(always)]
        |(scan, broadcast)| {
            let mut tile = block_index() as usize;
            if tile >= tiles {
                return;
            }
            let Found { key: bound, index, .. } = bound.read(BOUND_RANK - 1);
            while tile < tiles {
                keep_rolled();
                let (start, next) = (tile * tile_len, tile + block_count() as usize);
                let (batch, valid) =
                    Tile::<S>::load(&Keys::of(source), start, (len - start).min(tile_len) as u32);
                if next + 1 < tiles {
                    source.prefetch(next * tile_len, tile_len as u32, STAGE_THREADS);
                }
                // Keys that equal the bound count only as far as its own tile, or equal keys would all be candidates.
                let limit = Entry { place: u32::from(start <= index * stride + stride), key: bound };
                let admitted = valid
                    & Tile::<S>::mask(
                        #[inline(always)]
                        |slot| is_less(&Entry { place: 0, key: batch.get(slot) }, &limit),
                    );
                let (before, total) = scan.sums(admitted.count_ones());
                let first =
                    broadcast.share(|| if total > 0 { count.fetch_add(total.into()) as usize } else { 0 });
                let fits = first + total as usize <= room;
                if thread_index() == 0 {
                    ranges.write(tile, (first, if fits { total as usize } else { 0 }));
                }
                let (mut at, mut left) = (first + before as usize, if fits { admitted } else { 0 });
                while left != 0 {
                    keep_rolled();
                    let slot = left.trailing_zeros();
                    unordered.write(
                        at,
                        (Tile::<S>::choose(&batch, slot), start + Tile::<S>::place(slot) as usize),
                    );
                    (at, left) = (at + 1, opaque(left & (left - 1)));
                }
                tile = next;
            }
        },
    );

    // Put the tiles' lists in the order of the tiles, since ties go by index.
    let ordered = KeyList::new(stages, room);
    let list_of_tile = |(first, count): (usize, usize)| Computed {
        capacity: count,
        length: Length::exactly(count),
        item: move |at| unordered.read(first + at),
    };
    let sink = Sink { capacity: room, ..Sink::fitting(ordered, stages.faults) };
    expand(stages, &ranges, Length::exactly(tiles), &list_of_tile, &sink);

    let count = stages.in_launch(|| count.read() as usize).unwrap_or(0);
    let is_useful = (k..=room).contains(&count);
    (
        Keys { source, list: pick(is_useful, ordered, KeyList::NONE) },
        SegmentOffsets::even(capacity, if is_useful { count } else { len }, capacity),
        splits.fewer(capacity, room),
    )
}

/// Names the stages that find the [`BOUND_RANK`] least of a sample, which has one key from each whole `stride`.
#[inline(always)]
unsafe fn sample<M: Side, K: WideKey, S: Source<Item = K>>(
    stages: &mut Stages<M>,
    source: &S,
    offsets: &SegmentOffsets,
    stride: usize,
) -> Span<Found<K>> {
    let (capacity, len) = (offsets.capacity / stride, offsets.len / stride);
    let item = |nth: usize| {
        // Fibonacci hashing keeps the sample out of step with any period of the keys.
        let fraction = (nth as u32).wrapping_mul(0x9e37_79b9) as usize;
        source.read(nth * stride + ((fraction * stride) >> u32::BITS))
    };
    let sample = Computed { capacity, length: Length::exactly(len), item };
    let offsets = SegmentOffsets::even(capacity, len, capacity);
    let splits = Splits::new(stages, &offsets, 0, split_lens::<Span<K>>(&offsets, BOUND_RANK));
    let placement = Placement::new(stages, offsets, BOUND_RANK, &splits);
    let least = Span { start: stages.scratch(BOUND_RANK), length: Length::exactly(BOUND_RANK) };
    by_blocks::<SelectEntry, M, K, _>(
        stages,
        &sample,
        &placement,
        &splits,
        &Sink::fitting(least, stages.faults),
    );
    least
}
