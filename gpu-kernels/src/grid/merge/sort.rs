//! A stable merge sort, of all the rows or of each group.
//!
//! One step sorts the groups of each tile. Only groups that lie in several tiles go through the passes after it.

use core::ops::Range;

use super::quads::{QuadPass, QuadStage};
use super::spans::{Group, Pair, passes_for};
use super::tile::{MergeTile, Share, load_part};
use super::{Pieces, Table, choices};
use crate::block::{BlockScan, TileSort};
use crate::grid::groups::{Cuts, Ends, Marks};
use crate::grid::{STEP_WARPS, Side, Steps, grid_warp};
use crate::search::{partition_point, partition_point_by_strides};
use crate::sequence::{Pattern, Source};
use crate::simt::{
    Global, Shared, SharedArena, block_count, block_index, lane, opaque, sync_block, sync_warp, thread_index,
    warp_index,
};
use crate::tuning::{
    MERGE_PREFETCH_DISTANCE, MOST_GROUP_PASS_BLOCKS, MOST_ITEMS_TO_INSERT, MOST_TILES_THAT_SEARCH,
    STEP_THREADS, least_tiles_for_quads,
};
use crate::warp;

/// What the steps of a sort know of its groups.
#[derive(Clone, Copy)]
pub struct SortedGroups {
    /// Where they end.
    pub marks: Marks,
    /// For each tile, the group of its first item.
    first_groups: Global<Group>,
    /// For each pass, whether any group needs it.
    needed: Global<u32>,
    /// The most items in one.
    longest: usize,
}

/// A sort into `table`, whose rows are compared as what `view` makes of them.
pub struct MergeSort<B, V, R, F> {
    /// Gets the result.
    pub table: B,
    /// As long as the table, and its own memory.
    pub spare: B,
    /// The most rows that there can be.
    pub capacity: usize,
    /// How many there are.
    pub len: usize,
    /// About how many there are likely to be, which only affects speed.
    pub likely_len: usize,
    /// Only this many at the front of each group are wanted. The places of the others are unspecified, or unwritten.
    pub limit: usize,
    /// Makes an item of a row.
    pub view: V,
    /// Makes the row again.
    pub restore: R,
    /// The order of the items.
    pub is_less: F,
}

/// What the first step keeps in shared memory.
struct Storage<T> {
    tile: Shared<T>,
    scan: BlockScan<u32>,
    /// For each thread, where the group of its first item starts.
    starts: Shared<u32>,
    /// Where each such group ends, at the first thread that starts in it.
    ends: Shared<u32>,
    /// How many groups are too long to sort by insertion.
    long_groups: Shared<u32>,
}

impl<T: Copy> Storage<T> {
    #[inline(always)]
    fn new(arena: &mut SharedArena) -> Self {
        let (tile, scan) = (arena.take(Share::<T>::TILE_LEN), BlockScan::new(arena, STEP_THREADS, 0));
        Self {
            tile,
            scan,
            starts: arena.take(STEP_THREADS),
            ends: arena.take(STEP_THREADS),
            long_groups: arena.take(1),
        }
    }

    /// Fills the starts and the ends, and counts the long groups, from this thread's `own_ends`. A barrier must follow.
    #[inline(always)]
    unsafe fn list_groups(&self, own_ends: u32) {
        let first = thread_index() * Share::<T>::LEN;
        let last_end = if own_ends == 0 { 0 } else { first + u32::BITS - own_ends.leading_zeros() };
        if first == 0 {
            self.long_groups.write(0);
        }
        let start = self.scan.exclusive_scan(last_end, u32::max, |_| 0);
        self.starts.offset(thread_index()).write(start);
        if own_ends != 0 {
            let end = first + own_ends.trailing_zeros() + 1;
            self.ends.offset(start.div_ceil(Share::<T>::LEN)).write(end);
            if end - start > MOST_ITEMS_TO_INSERT {
                self.long_groups.increment();
            }
        }
    }

    #[inline(always)]
    unsafe fn group_at(&self, thread: u32) -> Range<u32> {
        let start = self.starts.offset(thread).read();
        start..self.ends.offset(start.div_ceil(Share::<T>::LEN)).read()
    }
}

impl<T: Copy, B: Table, V: Fn(B::Row) -> T, R: Fn(T) -> B::Row, F: Fn(&T, &T) -> bool> MergeSort<B, V, R, F> {
    const TILE_LEN: usize = Share::<T>::TILE_LEN as usize;

    /// Sorts all the rows of `input`, which may be the table. It has no limit.
    ///
    /// # Safety
    /// As for [`Steps::launch`]. The input and the two buffers have the sort's length.
    #[inline(always)]
    pub unsafe fn all<M: Side>(&self, steps: &mut Steps<M>, input: &impl Source<Item = B::Row>) {
        let by_quads =
            const { least_tiles_for_quads(size_of::<T>()) }.is_some_and(|least| self.most_tiles() >= least);
        self.sort_tiles::<M, false>(steps, input, None, by_quads);
        if by_quads { self.merge_quads(steps) } else { self.merge_pairs::<M, false>(steps, None) }
    }

    /// The same, as far as the limit.
    ///
    /// # Safety
    /// As for [`all`](Self::all).
    #[inline(always)]
    pub unsafe fn front<M: Side>(&self, steps: &mut Steps<M>, input: &impl Source<Item = B::Row>) {
        self.sort_tiles::<M, false>(steps, input, None, false);
        self.merge_pairs::<M, false>(steps, None);
    }

    /// Sorts each group. If the user's offsets are wrong, it writes nothing.
    ///
    /// # Safety
    /// As for [`all`](Self::all), and `cuts` is for that length.
    #[inline(always)]
    pub unsafe fn groups<M: Side>(
        &self,
        steps: &mut Steps<M>,
        input: &impl Source<Item = B::Row>,
        cuts: &Cuts,
    ) -> SortedGroups {
        let groups = SortedGroups {
            marks: cuts.mark(steps),
            first_groups: steps.scratch(self.most_tiles()),
            needed: steps.zeroed(usize::BITS as usize),
            longest: if cuts.chunk_len > 0 { cuts.chunk_len } else { self.capacity },
        };
        steps.for_each(
            self.most_tiles(),
            || if groups.marks.are_right() { self.tiles() } else { 0 },
            #[inline(always)]
            |tile| {
                let Range { start, end } = cuts.around(tile * Self::TILE_LEN);
                groups.first_groups.offset(tile).write(Group { start, end });
                if start / Self::TILE_LEN + 1 == tile {
                    let mut passes = Group { start, end }.passes(Self::TILE_LEN);
                    while passes > 0 {
                        passes = opaque(passes - 1);
                        groups.needed.offset(passes as usize).store(1);
                    }
                }
            },
        );
        self.sort_tiles::<M, true>(steps, input, Some(groups), false);
        steps.launch(
            self.most_tiles().div_ceil(STEP_WARPS),
            |_| (),
            #[inline(always)]
            |()| {
                if grid_warp() < self.tiles() && groups.marks.are_right() {
                    self.mend_seam(groups, grid_warp());
                }
            },
        );
        self.merge_pairs::<M, true>(steps, Some(groups));
        groups
    }

    #[inline(always)]
    fn most_tiles(&self) -> usize {
        self.capacity.div_ceil(Self::TILE_LEN)
    }

    #[inline(always)]
    fn tiles(&self) -> usize {
        self.len.div_ceil(Self::TILE_LEN)
    }

    #[inline(always)]
    fn items_of(&self, tile: usize) -> Range<usize> {
        tile * Self::TILE_LEN..self.len.min((tile + 1) * Self::TILE_LEN)
    }

    #[inline(always)]
    fn buffer(&self, is_spare: bool) -> B {
        self.spare.or(is_spare, self.table)
    }

    /// The group of the first item of `tile`, if there is such an item.
    #[inline(always)]
    unsafe fn first_group(&self, groups: Option<SortedGroups>, tile: usize) -> Group {
        match groups {
            _ if tile >= self.tiles() => Group::NONE,
            Some(groups) => groups.first_groups.offset(tile).read(),
            None => Group { start: 0, end: self.len },
        }
    }

    #[inline(always)]
    unsafe fn sort_tiles<M: Side, const GROUPED: bool>(
        &self,
        steps: &mut Steps<M>,
        input: &impl Source<Item = B::Row>,
        groups: Option<SortedGroups>,
        by_quads: bool,
    ) {
        steps.launch(
            self.most_tiles(),
            Storage::new,
            #[inline(always)]
            |storage| {
                if (block_index() as usize) < self.tiles()
                    && groups.is_none_or(|groups| groups.marks.are_right())
                {
                    self.sort_tile::<GROUPED>(&storage, input, groups, by_quads);
                }
            },
        );
    }

    #[inline(always)]
    unsafe fn merge_quads<M: Side>(&self, steps: &mut Steps<M>) {
        let cuts = steps.scratch(self.most_tiles());
        steps.repeat(
            passes_for(self.most_tiles()).div_ceil(2),
            2,
            #[inline(always)]
            |steps, pass| {
                let passes_left = passes_for(self.tiles()).div_ceil(2).saturating_sub(pass);
                let (is_spare, tiles) =
                    (passes_left % 2 == 1, if passes_left > 0 { self.tiles() } else { 0 });
                let (from, to, Self { len, view, restore, is_less, .. }) =
                    (self.buffer(is_spare), self.buffer(!is_spare), self);
                let pass = QuadPass { from, to, len: *len, level: 2 * pass, view, restore, is_less, cuts };
                steps.for_each(
                    self.most_tiles(),
                    || tiles,
                    #[inline(always)]
                    |tile| pass.find_cuts(tile),
                );
                steps.launch(
                    self.most_tiles(),
                    QuadStage::new,
                    #[inline(always)]
                    |stage| {
                        if (block_index() as usize) < tiles {
                            pass.merge_tile(stage);
                        }
                    },
                );
            },
        );
    }

    #[inline(always)]
    unsafe fn merge_pairs<M: Side, const GROUPED: bool>(
        &self,
        steps: &mut Steps<M>,
        groups: Option<SortedGroups>,
    ) {
        // For a few tiles, a step that finds the cuts takes longer than it saves.
        let (tiles, finds_cuts) =
            (self.most_tiles(), self.likely_len > MOST_TILES_THAT_SEARCH * Self::TILE_LEN);
        let cuts = if finds_cuts { steps.scratch::<usize>(tiles) } else { Global::NULL };
        let most_runs = groups.map_or(tiles, |groups| tiles.min(groups.longest / Self::TILE_LEN + 2));
        steps.repeat(
            passes_for(most_runs),
            1 + u32::from(finds_cuts),
            #[inline(always)]
            |steps, pass| {
                let busy_tiles = || match groups {
                    Some(groups) if groups.needed.offset(pass as usize).read() == 0 => 0,
                    _ => self.tiles(),
                };
                if finds_cuts {
                    steps.for_each(
                        tiles,
                        busy_tiles,
                        #[inline(always)]
                        |tile| self.find_cut(groups, tile, pass, cuts),
                    );
                }
                steps.launch(
                    // Most passes over groups have nothing to do, and a small grid learns that sooner.
                    if GROUPED { tiles.min(MOST_GROUP_PASS_BLOCKS) } else { tiles },
                    MergeTile::new,
                    #[inline(always)]
                    |stage| self.merge_tiles::<GROUPED>(&stage, groups, busy_tiles(), pass, cuts),
                );
            },
        );
    }

    #[inline(always)]
    unsafe fn sort_tile<const GROUPED: bool>(
        &self,
        storage: &Storage<T>,
        input: &impl Source<Item = B::Row>,
        groups: Option<SortedGroups>,
        by_quads: bool,
    ) {
        let items = self.items_of(block_index() as usize);
        let (count, first) = ((items.end - items.start) as u32, thread_index() * Share::<T>::LEN);
        load_part::<Share<T>, _, T>(warp_index(), storage.tile, (input, items.start, count), &self.view);
        let mut ends = 0;
        if const { GROUPED } {
            let marks = groups.unwrap_unchecked().marks;
            let last = (count - 1).wrapping_sub(first);
            ends = marks.among::<Share<T>>(items.start + first as usize, self.len)
                | if last < Share::<T>::LEN { 1 << last } else { 0 };
            storage.list_groups(ends);
        }
        sync_block();

        let mut own = Share::<T>::collect(
            #[inline(always)]
            |slot| storage.tile.offset((first + slot).min(count - 1)).read(),
        );
        // Threads past the end have read the last item, which its owner is about to replace.
        sync_block();
        let group_at = |thread| if GROUPED { storage.group_at(thread) } else { 0..count };
        let sort = TileSort::<_, _, GROUPED> {
            tile: storage.tile,
            count,
            ends,
            group_at,
            limit: self.limit.min(Self::TILE_LEN) as u32,
        };
        sort.sort_shares::<Share<T>>(&mut own, &self.is_less);
        let inserts = GROUPED && storage.long_groups.read() == 0;
        if !inserts {
            sort.merge_shares::<Share<T>>(&mut own, &self.is_less);
        }
        sort.stage::<Share<T>>(&own);
        sync_block();
        if GROUPED {
            if opaque(inserts) {
                sort.insert_shares::<Share<T>>(&self.is_less);
            }
            sync_block();
        }
        self.store_tile(storage.tile, groups, items, by_quads);
    }

    /// Puts the tile's first and last groups in the buffers where their passes start, and the rest in the table.
    #[inline(always)]
    unsafe fn store_tile(
        &self,
        tile: Shared<T>,
        groups: Option<SortedGroups>,
        items: Range<usize>,
        by_quads: bool,
    ) {
        let (number, count) = (block_index() as usize, (items.end - items.start) as u32);
        let in_spare = |group: Group| {
            let slots = group.within(&items);
            let passes = group.passes(Self::TILE_LEN);
            if (if by_quads { passes.div_ceil(2) } else { passes }) % 2 == 1 {
                slots.end.saturating_sub(slots.start) as u32
            } else {
                0
            }
        };
        let front = in_spare(self.first_group(groups, number));
        let back = (count - in_spare(self.first_group(groups, number + 1))).max(front);
        let (mut slot, mut part) = (thread_index(), 0);
        while part < 3 {
            let (buffer, end) = (
                self.buffer(part != 1),
                match part {
                    0 => front,
                    1 => back,
                    _ => count,
                },
            );
            while slot < end {
                buffer.write(items.start + slot as usize, (self.restore)(tile.offset(slot).read()));
                slot = opaque(slot + STEP_THREADS);
            }
            part = opaque(part + 1);
        }
    }

    /// Merges the two runs of a short group that the start of `tile` cuts. Each lane finds one item.
    #[inline(always)]
    unsafe fn mend_seam(&self, groups: SortedGroups, tile: usize) {
        let Some(pair) = self.first_group(Some(groups), tile).seam(tile, Self::TILE_LEN, self.limit) else {
            return;
        };
        let done = lane() as usize;
        let (choices, is_wanted) =
            (choices(done, pair.left_len, pair.right_len), done < pair.left_len + pair.right_len);
        let row = is_wanted.then(
            #[inline(always)]
            || {
                let taken = partition_point(
                    choices,
                    #[inline(always)]
                    |taken| self.is_taken(&pair, done, taken),
                );
                let is_left = taken < pair.left_len
                    && (done - taken == pair.right_len || self.is_taken(&pair, done + 1, taken));
                self.table.read(if is_left { pair.start + taken } else { pair.middle + done - taken })
            },
        );
        sync_warp();
        if let Some(row) = row {
            self.table.write(pair.start + done, row);
        }
    }

    /// Whether the merge of `pair` gives the left item at `taken` within its first `done`.
    #[inline(always)]
    unsafe fn is_taken(&self, pair: &Pair, done: usize, taken: usize) -> bool {
        let buffer = self.buffer(pair.is_spare);
        let (left, right) = (buffer.read(pair.start + taken), buffer.read(pair.middle + done - taken - 1));
        !(self.is_less)(&(self.view)(right), &(self.view)(left))
    }

    /// Notes how many of the merged items before `tile` come from the left, if it starts within a merge.
    #[inline(always)]
    unsafe fn find_cut(&self, groups: Option<SortedGroups>, tile: usize, pass: u32, cuts: Global<usize>) {
        let Some(pair) = self.first_group(groups, tile).pair(tile, Self::TILE_LEN, pass, self.limit) else {
            return;
        };
        let done = tile * Self::TILE_LEN - pair.start;
        if done < pair.left_len + pair.right_len {
            let choices = choices(done, pair.left_len, pair.right_len);
            cuts.offset(tile).write(partition_point_by_strides(
                choices,
                Self::TILE_LEN,
                #[inline(always)]
                |taken| self.is_taken(&pair, done, taken),
            ));
        }
    }

    /// The cuts at both ends of the `merged` items of `tile`, as the step before has noted them.
    #[inline(always)]
    unsafe fn noted_cuts(pair: &Pair, merged: &Range<usize>, tile: usize, cuts: Global<usize>) -> [usize; 2] {
        let cut = |done: usize, tile: usize| {
            let choices = choices(done, pair.left_len, pair.right_len);
            if choices.is_empty() { choices.start } else { cuts.offset(tile).read() }
        };
        [cut(merged.start, tile), cut(merged.end, tile + 1)]
    }

    /// The same, by a search. One warp finds each for the whole block, since a comparison need not answer alike twice.
    #[inline(always)]
    unsafe fn search_for_cuts(&self, pair: &Pair, merged: &Range<usize>, found: Shared<usize>) -> [usize; 2] {
        if warp_index() < 2 {
            let done = if warp_index() == 0 { merged.start } else { merged.end };
            let cut = warp::partition_point(
                choices(done, pair.left_len, pair.right_len),
                #[inline(always)]
                |taken| self.is_taken(pair, done, taken),
            );
            if lane() == 0 {
                found.offset(warp_index()).write(cut);
            }
        }
        sync_block();
        [found.read(), found.offset(1).read()]
    }

    /// A tile can have a part in two merges: that of its first group, and that of the next tile's first.
    #[inline(always)]
    unsafe fn merge_tiles<const GROUPED: bool>(
        &self,
        stage: &MergeTile<T>,
        groups: Option<SortedGroups>,
        tiles: usize,
        pass: u32,
        cuts: Global<usize>,
    ) {
        let (mut tile, mut is_last_group) = (block_index() as usize, false);
        if !GROUPED && !cuts.is_null() && tile + MERGE_PREFETCH_DISTANCE < tiles {
            let ahead = tile + MERGE_PREFETCH_DISTANCE;
            if let Some(pair) = self.first_group(groups, ahead).pair(ahead, Self::TILE_LEN, pass, self.limit)
                && let Some(pieces) = self.pieces(&pair, self.items_of(ahead), |merged| {
                    Self::noted_cuts(&pair, merged, ahead, cuts)
                })
            {
                pieces.prefetch(&self.buffer(pair.is_spare), &self.buffer(pair.is_spare));
            }
        }
        while tile < tiles {
            let (group, items) =
                (self.first_group(groups, tile + usize::from(is_last_group)), self.items_of(tile));
            let has_part = !is_last_group || (items.start < group.start && group.start < items.end);
            if has_part && let Some(pair) = group.pair(tile, Self::TILE_LEN, pass, self.limit) {
                self.merge_part(stage, &pair, tile, group.within(&items), cuts);
            }
            if const { !GROUPED } {
                break;
            }
            tile += if is_last_group { block_count() as usize } else { 0 };
            is_last_group = !is_last_group;
        }
    }

    /// What is merged into `places`, which are in one tile, if any of those are wanted.
    #[inline(always)]
    unsafe fn pieces(
        &self,
        pair: &Pair,
        places: Range<usize>,
        cuts_of: impl FnOnce(&Range<usize>) -> [usize; 2],
    ) -> Option<Pieces> {
        let merged = places.start - pair.start..(places.end - pair.start).min(pair.left_len + pair.right_len);
        if merged.start >= merged.end.min(self.limit) {
            return None;
        }
        let from_left = cuts_of(&merged);
        let pieces = Pieces::of(merged, from_left);
        Some(Pieces {
            left_start: pair.start + pieces.left_start,
            right_start: pair.middle + pieces.right_start,
            ..pieces
        })
    }

    #[inline(always)]
    unsafe fn merge_part(
        &self,
        stage: &MergeTile<T>,
        pair: &Pair,
        tile: usize,
        places: Range<usize>,
        cuts: Global<usize>,
    ) {
        let pieces = self.pieces(
            pair,
            places.clone(),
            #[inline(always)]
            |merged| {
                if cuts.is_null() {
                    self.search_for_cuts(pair, merged, stage.cuts)
                } else {
                    Self::noted_cuts(pair, merged, tile, cuts)
                }
            },
        );
        let Some(pieces) = pieces else { return };
        let (from, to) = (self.buffer(pair.is_spare), self.buffer(!pair.is_spare));
        stage.load(pieces, &from, &from, &self.view);
        stage.merge(pieces, &self.is_less);
        stage.drain(pieces.count, |at, item| to.write(places.start + at as usize, (self.restore)(item)));
        sync_block();
    }
}
