//! The passes over the long segments.
//!
//! Each follows Adinets and Merrill, "Onesweep: A Faster Least Significant Digit Radix Sort for GPUs" (2022). A block loads
//! a tile, ranks it by one digit in shared memory, learns by [look-back](super::look_back) where each digit's rows go, and
//! scatters them. The blocks are persistent, and the loads of each tile are in flight while the tile before it is scattered.
//!
//! The first pass reads the input and the last writes the output. In between, the rows move between the halves of a double
//! buffer, so that the last pass reads the alternate half.

use core::marker::PhantomData;

use super::SegmentedSort;
use super::digit_counts::DigitCounts;
use super::long::{LongSegments, LongTile};
use super::look_back::{DigitState, SegmentStates};
use super::tile::{RadixTile, RankedRows, TileShape};
use crate::access::{Arrangement, Source};
use crate::block::{BlockScan, DIGITS};
use crate::grid::merge::Table;
use crate::grid::select::WideKey;
use crate::grid::{Side, Stages};
use crate::simt::{
    EntryPoint, Global, LANES, Shared, SharedArena, block_count, opaque, pick, shuffle, sync_block,
    thread_index,
};
use crate::tuning::{
    MAX_HALF_TILES, SEGMENTED_PASS_BLOCKS_PER_SM, radix_rows_per_thread, segmented_pass_threads,
};

pub struct PassShape<T>(PhantomData<T>);

impl<T> EntryPoint for PassShape<T> {
    const TAG: u8 = 11;
    const THREADS: u32 = segmented_pass_threads(size_of::<T>());
    const MIN_BLOCKS_PER_SM: u32 = 2;
}

impl<T> Arrangement for PassShape<T> {
    const VECTOR_WIDTH: u32 = 1;
    const ROWS: u32 = radix_rows_per_thread(size_of::<T>(), Self::THREADS, Self::STEP);
    const STRIDE: u32 = LANES;
}

impl<T> TileShape for PassShape<T> {
    const STEP: u32 = 4;
}

/// The block's state is kept here and read at each use, since the tile takes nearly all the registers.
struct Storage<T> {
    /// The block's last two tiles, which take the two slots in turn.
    tiles: Shared<LongTile>,
    /// The states of those tiles.
    states: Shared<Global<u64>>,
    /// The number of tiles in the pass.
    tile_count: Shared<u32>,
    /// For each digit, what to add to a slot of the ranked tile to get its place. The addition wraps.
    deltas: Shared<usize>,
    scan: BlockScan<usize>,
    ranked: RankedRows<T, PassShape<T>>,
}

impl<T: Copy> Storage<T> {
    #[inline(always)]
    fn new(arena: &mut SharedArena) -> Self {
        Self {
            tiles: arena.take(2),
            states: arena.take(2),
            tile_count: arena.take(1),
            deltas: arena.take(DIGITS),
            scan: BlockScan::new(arena, PassShape::<T>::THREADS, 0),
            ranked: RankedRows::new(arena),
        }
    }
}

/// What the blocks of one pass share.
struct Pass<'a, B> {
    number: u32,
    long: &'a LongSegments<'a>,
    counts: DigitCounts,
    states: SegmentStates,
    tickets: Global<u32>,
    from: B,
    to: B,
}

impl<T: Copy, K: WideKey, S: Source<Item = T>, F: Fn(T) -> K + Copy, W: Fn(usize, usize, T)>
    SegmentedSort<'_, S, F, W>
{
    /// The length of a full tile of the passes.
    #[inline(always)]
    pub(super) fn pass_tile_len(&self) -> usize {
        let full = const { (PassShape::<T>::THREADS * PassShape::<T>::ROWS) as usize };
        if self.offsets.capacity <= MAX_HALF_TILES * full / 2 { full / 2 } else { full }
    }

    /// A stage for each pass.
    #[inline(always)]
    pub(super) unsafe fn make_passes<M: Side, B: Table<Row = T>>(
        &self,
        stages: &mut Stages<M>,
        long: &LongSegments<'_>,
        counts: DigitCounts,
        [current, alternate]: [B; 2],
    ) {
        let states = SegmentStates::new(stages, self.offsets.capacity, long.tile_len);
        let tickets = stages.zeroed::<u32>(self.passes() as usize);
        stages.repeat(
            self.passes(),
            1,
            #[inline(always)]
            |stages, number| {
                stages.launch_at::<PassShape<T>, _>(
                    long.max_tiles.min(stages.tuning.grid(SEGMENTED_PASS_BLOCKS_PER_SM)),
                    Storage::new,
                    #[inline(always)]
                    |storage| {
                        let reads_alternate = (self.passes() - number) % 2 == 1;
                        let (from, to) = (
                            pick(reads_alternate, alternate, current),
                            pick(reads_alternate, current, alternate),
                        );
                        let tickets = tickets.offset(number as usize);
                        self.sort_tiles(&storage, &Pass { number, long, counts, states, tickets, from, to });
                    },
                );
            },
        );
    }

    #[inline(always)]
    unsafe fn sort_tiles<B: Table<Row = T>>(&self, storage: &Storage<T>, pass: &Pass<'_, B>) {
        // The last thread takes the tickets. It has no digit, so it can do that while the others look back.
        let takes_tickets = || thread_index() == PassShape::<T>::THREADS - 1;
        if takes_tickets() {
            storage.tile_count.write(pass.long.tiles());
            storage.tiles.offset(1).write(LongTile::NONE);
        }
        let mut turn = 0;
        loop {
            // Phase 1: take a tile.
            if takes_tickets() {
                // If there is a block for each tile, none need wait for a second ticket before it scatters its tile.
                let tiles = storage.tile_count.read();
                let is_done = (turn == 1) & (tiles <= block_count());
                let ticket = if is_done { tiles } else { pass.tickets.atomic_inc(u32::MAX) };
                let tile = pass.long.tile_for_ticket(ticket, tiles);
                storage.tiles.offset(turn).write(tile);
                storage.states.offset(turn).write(pass.states.of(&tile));
            }
            sync_block();

            // Phase 2: load that tile into registers.
            // A shuffle shows ptxas that a branch on a value from shared memory does not split the warp.
            let (tile, mut rows) = (storage.tiles.offset(turn).read(), RadixTile::blank());
            let (start, count) = (tile.start, shuffle(tile.count, 0));
            if count > 0 {
                rows = if pass.number == 0 && !self.starts_in_alternate() {
                    RadixTile::load(self.input, start, count)
                } else {
                    RadixTile::load(&pass.from, start, count)
                };
            }

            // Phase 3: scatter the previous tile from shared memory.
            self.scatter(storage, pass, storage.tiles.offset(turn ^ 1).read());
            if count == 0 {
                return;
            }

            // Phase 4: rank the new tile into shared memory, and find its places.
            self.rank_tile(storage, pass, &rows, turn);
            turn = opaque(turn ^ 1);
        }
    }

    #[inline(always)]
    unsafe fn scatter<B: Table<Row = T>>(&self, storage: &Storage<T>, pass: &Pass<'_, B>, tile: LongTile) {
        let digit_of = self.digit_in(pass.number);
        let place_of =
            |slot: u32, row| storage.deltas.offset(digit_of(row)).read().wrapping_add(slot as usize);
        if pass.number + 1 == self.passes() {
            storage.ranked.store(
                tile.count,
                place_of,
                #[inline(always)]
                |place, row| (self.write)(place, tile.segment.start, row),
            );
        } else {
            storage.ranked.store(
                tile.count,
                place_of,
                #[inline(always)]
                |place, row| pass.to.write(place, row),
            );
        }
    }

    /// Ranks the tile in slot `turn`, and sets the deltas. A block barrier must follow before they are read.
    #[inline(always)]
    unsafe fn rank_tile<B>(
        &self,
        storage: &Storage<T>,
        pass: &Pass<'_, B>,
        rows: &RadixTile<T, PassShape<T>>,
        turn: u32,
    ) {
        let (tile, has_digit) = (|| storage.tiles.offset(turn).read(), thread_index() < DIGITS);
        let state =
            || DigitState::new(storage.states.offset(turn).read(), opaque(thread_index()), pass.number);
        let delta = storage.deltas.offset(thread_index());

        // A segment's first tile scans the histogram, and keeps each digit's start among the deltas.
        if shuffle(tile().predecessors, 0) == 0 {
            let segment = tile().segment;
            let total = if has_digit { pass.counts.of(segment).get(pass.number, thread_index()) } else { 0 };
            let start = storage.scan.exclusive_scan(total, |left, right| left + right, |_| segment.start);
            if has_digit {
                delta.write(start);
            }
        }

        // The counts include padding. That is harmless, since only a last tile has any, and such a tile publishes nothing.
        let bin = rows.rank_into(
            &storage.ranked,
            self.digit_in(pass.number),
            #[inline(always)]
            |rank| {
                let (count, tile) = (rank.bin_len(), tile());
                if has_digit & !tile.is_last() {
                    let is_first = tile.predecessors == 0;
                    state().publish(count as usize + if is_first { delta.read() } else { 0 }, is_first);
                }
                // Only a bin that fills the tile is sure not to be part padding and part of the rows.
                let bin = rank.scan(count, pass.long.tile_len as u32 - 1);
                (bin, bin.is_skewed)
            },
        );

        if has_digit {
            let tile = tile();
            let start =
                if tile.predecessors == 0 { delta.read() } else { state().look_back(tile.predecessors) };
            if (tile.predecessors > 0) & !tile.is_last() {
                state().publish(start + bin.count as usize, true);
            }
            delta.write(start.wrapping_sub(bin.start as usize));
        }
    }
}
