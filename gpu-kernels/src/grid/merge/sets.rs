//! Sorted multisets: a merge that keeps an item or not, by whether the other input has a *partner* for it.
//!
//! Among equal items, the nth on the left is the partner of the nth on the right.

use super::tile::{MergeTile, Share};
use super::{Merge, Pieces};
use crate::block::{BlockScan, Broadcast};
use crate::grid::{LookBack, Side, Sink, Steps};
use crate::operator::WrappingSum;
use crate::search::partition_point;
use crate::sequence::Pattern;
use crate::sequence::{Destination, Source};
use crate::simt::{Shared, block_count, lane, sync_block, thread_index};
use crate::tuning::STEP_THREADS;

/// Which items an operation keeps. Of two partners, that is at most the left.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Keeps {
    /// Those on the left that have a partner.
    pub shared: bool,
    /// Those on the left that have none.
    pub only_left: bool,
    /// Those on the right that have none.
    pub only_right: bool,
}

/// Where a tile starts.
#[derive(Clone, Copy)]
struct Cut {
    from_left: usize,
    /// For each input, how many items before its piece are equal to the first in it.
    ranks: [usize; 2],
}

/// One input, of which a piece is in shared memory.
struct Input<'a, S: Source> {
    source: &'a S,
    piece: Shared<S::Item>,
    start: usize,
    count: u32,
    /// The last item of this thread's, and how many before it are equal to it.
    last: Option<(S::Item, usize)>,
    first_rank: usize,
}

impl<S: Source<Item: Copy>> Input<'_, S> {
    /// How many items before the one `at` that place in the piece are equal to it. A thread asks in order.
    #[inline(always)]
    unsafe fn rank(
        &mut self,
        at: u32,
        item: S::Item,
        is_less: &impl Fn(&S::Item, &S::Item) -> bool,
    ) -> usize {
        let is_smaller = |earlier: u32| is_less(&self.piece.offset(earlier).read(), &item);
        let rank = match self.last {
            Some((last, rank)) => {
                if is_less(&last, &item) {
                    0
                } else {
                    rank + 1
                }
            }
            None if at > 0 && is_smaller(at - 1) => 0,
            None => match partition_point(0..at, is_smaller) {
                0 => at as usize + self.first_rank,
                first => (at - first) as usize,
            },
        };
        self.last = Some((item, rank));
        rank
    }

    /// The item `at` a place counted from the start of the piece, which wraps if it is before that.
    #[inline(always)]
    unsafe fn get(&self, at: usize) -> Option<S::Item> {
        if at < self.count as usize {
            return Some(self.piece.offset(at as u32).read());
        }
        let index = self.start.wrapping_add(at);
        if index < self.source.count() { Some(self.source.read(index)) } else { None }
    }
}

/// How many items before `index` are equal to the one there.
#[inline(always)]
unsafe fn rank_in<S: Source>(
    source: &S,
    index: usize,
    is_less: &impl Fn(&S::Item, &S::Item) -> bool,
) -> usize {
    if index == 0 || index >= source.count() {
        return 0;
    }
    let item = source.read(index);
    let is_smaller = |earlier: usize| is_less(&source.read(earlier), &item);
    // Most runs are short.
    let near = index.saturating_sub(16);
    index - partition_point(if is_smaller(near) { near + 1..index } else { 0..near }, is_smaller)
}

impl<T: Copy, L: Source<Item = T>, R: Source<Item = T>, F: Fn(&T, &T) -> bool> Merge<'_, L, R, F> {
    /// Gives `sink` the items that the operation `keeps`, in order.
    ///
    /// # Safety
    /// As for [`Steps::launch`].
    #[inline(always)]
    pub unsafe fn some<M: Side>(
        &self,
        steps: &mut Steps<M>,
        keeps: Keeps,
        sink: &Sink<impl Destination<Item = T>>,
    ) {
        let tiles = self.most_tiles();
        let (cuts, states) = (steps.scratch::<Cut>(tiles + 1), steps.states::<u64>(tiles));
        steps.for_each(
            tiles + 1,
            || tiles + 1,
            #[inline(always)]
            |tile| {
                let from_left = self.cut(tile);
                let from_right = self.items_of(tile).start - from_left;
                let ranks = [
                    rank_in(self.left, from_left, &self.is_less),
                    rank_in(self.right, from_right, &self.is_less),
                ];
                cuts.offset(tile).write(Cut { from_left, ranks });
            },
        );
        steps.launch(
            tiles,
            #[inline(always)]
            |arena| {
                let (ticket, scan) = (Broadcast::new(arena), BlockScan::new(arena, STEP_THREADS, 0u32));
                (
                    ticket,
                    scan,
                    LookBack::new(arena),
                    arena.take::<[usize; 2]>(1),
                    MergeTile::new(arena),
                    arena.take(Share::<T>::TILE_LEN),
                )
            },
            #[inline(always)]
            |(ticket, scan, look_back, place, stage, packed)| {
                let tile = ticket.share(|| states.counter.draw(block_count()));
                let items = self.items_of(tile as usize);
                if tile > 0 && items.is_empty() {
                    return;
                }
                let cut = cuts.offset(tile as usize).read();
                let pieces = Pieces::of(
                    items.clone(),
                    [cut.from_left, cuts.offset(tile as usize + 1).read().from_left],
                );
                stage.load(pieces, self.left, self.right, |item| item);
                let kept = self.choose(&stage, pieces, cut, keeps);

                let before = scan.exclusive_scan(
                    kept,
                    |a, b| a + b,
                    #[inline(always)]
                    |count| {
                        let start =
                            look_back.prefix(&states, &WrappingSum::default(), None, tile, count.into());
                        if lane() == 0 {
                            place.write([start.unwrap_or(0u64) as usize, count as usize]);
                        }
                        0
                    },
                );
                for rank in 0..kept {
                    packed
                        .offset(before + rank)
                        .write(stage.order.offset(thread_index() * Share::<T>::LEN + rank).read());
                }
                sync_block();

                let [start, count] = place.read();
                let fitting = sink.places.room().saturating_sub(start).min(count) as u32;
                MergeTile { order: packed, ..stage }
                    .drain(fitting, |at, item| sink.places.write(start + at as usize, item));
                if thread_index() == 0 && items.end == self.len() {
                    sink.report(start + count);
                }
            },
        );
    }

    /// Lists the slots that this thread keeps at the front of its places in the order, and says how many there are.
    #[inline(always)]
    unsafe fn choose(&self, stage: &MergeTile<T>, pieces: Pieces, cut: Cut, keeps: Keeps) -> u32 {
        let Some((places, mut merger)) = stage.own_part(pieces, &self.is_less) else { return 0 };
        let Pieces { left_start, right_start, left_count, count } = pieces;
        let (is_less, right_piece) = (&self.is_less, stage.items.offset(left_count));
        let mut left = Input {
            source: self.left,
            piece: stage.items,
            start: left_start,
            count: left_count,
            last: None,
            first_rank: cut.ranks[0],
        };
        let mut right = Input {
            source: self.right,
            piece: right_piece,
            start: right_start,
            count: count - left_count,
            last: None,
            first_rank: cut.ranks[1],
        };
        let mut kept = 0;
        for _ in places.clone() {
            let (slot, item) = merger.next(is_less);
            // The merge gives all the equal items on the left before those on the right.
            let is_kept = if slot < left_count {
                let partner =
                    right.get((merger.right.start - left_count) as usize + left.rank(slot, item, is_less));
                if partner.is_some_and(|partner| !is_less(&item, &partner)) {
                    keeps.shared
                } else {
                    keeps.only_left
                }
            } else {
                keeps.only_right && {
                    let rank = right.rank(slot - left_count, item, is_less);
                    left.get((merger.left.start as usize).wrapping_sub(rank + 1))
                        .is_none_or(|partner| is_less(&partner, &item))
                }
            };
            if is_kept {
                stage.order.offset(places.start + kept).write(slot as u16);
                kept += 1;
            }
        }
        kept
    }
}
