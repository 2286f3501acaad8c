//! The two stages that list the [candidates](super::candidates) of a top-k with a large `k`, in the order of their indices.

use super::keys::{Entry, KeyList, KeyTile, Keys};
use super::segmented_select::SelectEntry;
use super::splits::log2_at_least;
use super::{Found, WideKey, is_less};
use crate::access::{Arrangement, Destination, Source};
use crate::block::{BlockScan, Broadcast, batch_len, copy_batch};
use crate::grid::{STAGE_WARPS, Side, Stages, grid_warp};
use crate::simt::{
    Global, LANES, block_count, block_index, keep_rolled, lane, opaque, sync_block, thread_index,
};
use crate::tuning::{SELECT_BLOCKS, STAGE_THREADS};

/// A tile of the filter.
pub type Tile<S> = KeyTile<S, STAGE_THREADS, true>;

/// Where the candidates of one tile are.
#[derive(Clone, Copy)]
struct TileList {
    first: usize,
    len: u32,
    /// How many candidates the earlier tiles of the same block have.
    before: usize,
}

/// The candidates of each tile, in order, wherever an atomic has found room for them.
pub struct TileLists<K> {
    unordered: KeyList<K>,
    /// How many candidates there are. The lists are whole only if that is within the `room`.
    pub count: Global<u64>,
    room: usize,
    tiles: usize,
    /// A block takes two to the power of this many neighbouring tiles.
    share_bits: u32,
    tile_lists: Global<TileList>,
    /// How many candidates each block has found.
    totals: Global<usize>,
}

impl<K: WideKey> TileLists<K> {
    /// Takes the scratch for `room` candidates from so many `tiles`, which the host knows to be at most `max_tiles`.
    #[inline(always)]
    pub fn new<M: Side>(stages: &mut Stages<M>, room: usize, tiles: usize, max_tiles: usize) -> Self {
        Self {
            unordered: KeyList::new(stages, room),
            count: stages.zeroed(1),
            room,
            tiles,
            share_bits: log2_at_least(max_tiles.div_ceil(SELECT_BLOCKS)),
            tile_lists: stages.scratch(max_tiles),
            totals: stages.scratch(SELECT_BLOCKS),
        }
    }

    /// The stage that lists the keys within `bound`, which is from a sample with that `stride`.
    #[inline(always)]
    pub unsafe fn fill<M: Side, S: Source<Item = K>>(
        &self,
        stages: &mut Stages<M>,
        (source, len): (&S, usize),
        bound: Global<Found<K>>,
        stride: usize,
    ) {
        let tile_len = Tile::<S>::TILE_LEN as usize;
        stages.launch_at::<SelectEntry, _>(
            SELECT_BLOCKS,
            #[inline(always)]
            |arena| (BlockScan::new(arena, STAGE_THREADS, 0), Broadcast::new(arena)),
            #[inline(always)]
            |(scan, broadcast)| {
                let edge = |block: u32| self.tiles.min((block as usize) << self.share_bits);
                let (mut tile, end, mut listed) = (edge(block_index()), edge(block_index() + 1), 0);
                while tile < end {
                    keep_rolled();
                    let (start, Found { key, index, .. }) = (tile * tile_len, bound.read());
                    let (batch, valid) =
                        Tile::<S>::load(&Keys::of(source), start, (len - start).min(tile_len) as u32);
                    if (tile + 1 < end) & (start + 2 * tile_len <= len) {
                        source.prefetch(start + tile_len, tile_len as u32, STAGE_THREADS);
                    }
                    // Keys that equal the bound count only as far as its own tile, or equal keys would all be candidates.
                    let bound = Entry { place: u32::from(start <= index * stride + stride), key };
                    let admitted = valid
                        & Tile::<S>::mask(
                            #[inline(always)]
                            |slot| is_less(&Entry { place: 0, key: batch.get(slot) }, &bound),
                        );
                    let (before, total) = scan.sums(admitted.count_ones());
                    let first = broadcast
                        .share(|| if total > 0 { self.count.fetch_add(total.into()) as usize } else { 0 });
                    if thread_index() == 0 {
                        self.tile_lists.offset(tile).write(TileList { first, len: total, before: listed });
                    }
                    let (mut at, mut left) = (
                        first + before as usize,
                        if first + total as usize <= self.room { admitted } else { 0 },
                    );
                    while left != 0 {
                        keep_rolled();
                        let slot = left.trailing_zeros();
                        self.unordered.write(
                            at,
                            (Tile::<S>::choose(&batch, slot), start + Tile::<S>::place(slot) as usize),
                        );
                        (at, left) = (at + 1, opaque(left & (left - 1)));
                    }
                    (tile, listed) = (tile + 1, listed + total as usize);
                }
                if thread_index() == 0 {
                    self.totals.offset(block_index() as usize).write(listed);
                }
            },
        );
    }

    /// The stage that copies the lists in the order of their tiles, since ties go by index. A warp takes a tile at a time.
    #[inline(always)]
    pub unsafe fn put_in_order<M: Side>(&self, stages: &mut Stages<M>, ordered: KeyList<K>) {
        const _: () = assert!(SELECT_BLOCKS == 2 * STAGE_THREADS as usize);
        stages.launch_at::<SelectEntry, _>(
            SELECT_BLOCKS / 2,
            #[inline(always)]
            |arena| (BlockScan::new(arena, STAGE_THREADS, 0), arena.take::<usize>(SELECT_BLOCKS as u32)),
            #[inline(always)]
            |(scan, starts)| {
                if self.count.read() as usize > self.room {
                    return;
                }
                // Every block scans the totals, two for each thread.
                let [first, second] =
                    self.totals.offset(2 * thread_index() as usize).cast::<[usize; 2]>().read();
                let before = scan.exclusive_scan(first + second, |a, b| a + b, |_| 0);
                starts.offset(2 * thread_index()).cast().write([before, before + first]);
                sync_block();

                let mut tile = grid_warp();
                while tile < self.tiles {
                    keep_rolled();
                    let TileList { first, len, before } = self.tile_lists.offset(tile).read();
                    let (start, mut done) =
                        (starts.offset((tile >> self.share_bits) as u32).read() + before, 0);
                    while done < len {
                        keep_rolled();
                        copy_batch(
                            lane(),
                            (len - done).min(batch_len::<(K, usize)>() * LANES),
                            #[inline(always)]
                            |at| self.unordered.read(first + (done + at) as usize),
                            #[inline(always)]
                            |at, candidate| ordered.write(start + (done + at) as usize, candidate),
                        );
                        done = opaque(done + batch_len::<(K, usize)>() * LANES);
                    }
                    tile += block_count() as usize * STAGE_WARPS;
                }
            },
        );
    }
}
