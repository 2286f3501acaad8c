//! One tile of a merge, in shared memory.

use core::marker::PhantomData;
use core::ops::Range;

use super::Pieces;
use crate::block::Merger;
use crate::sequence::{Pattern, Source};
use crate::simt::{LANES, Shared, SharedArena, sync_block, thread_index, warp_index};
use crate::tuning::{self, STEP_THREADS};

/// A thread's share of a tile of `T`.
pub struct Share<T>(PhantomData<T>);

impl<T> Pattern for Share<T> {
    const RUN: u32 = 1;
    const ROWS: u32 = tuning::merge_items(size_of::<T>());
    const STRIDE: u32 = LANES;
}

impl<T: Copy> Share<T> {
    pub const TILE_LEN: u32 = Self::LEN * STEP_THREADS;

    /// Fills this warp's part of the `slots` of `tile` with what `view` makes of the items from `first` on.
    #[inline(always)]
    pub unsafe fn load<S: Source>(
        tile: Shared<T>,
        slots: Range<u32>,
        source: &S,
        first: usize,
        view: impl Fn(S::Item) -> T,
    ) {
        let own = warp_index() * LANES * Self::LEN;
        let (start, end) = (slots.start.max(own), slots.end.min(own + LANES * Self::LEN));
        if start < end {
            source.visit_stripes::<Self>(
                first + (start - slots.start) as usize,
                end - start,
                #[inline(always)]
                |at, item| tile.offset(start + at).write(view(item)),
            );
        }
    }
}

/// The items stay where they were loaded, and only their slots are put in order. So none waits in a register.
pub struct MergeTile<T> {
    /// The left piece, then the right.
    pub items: Shared<T>,
    pub order: Shared<u16>,
}

impl<T: Copy> MergeTile<T> {
    #[inline(always)]
    pub fn new(arena: &mut SharedArena) -> Self {
        Self { items: arena.take(Share::<T>::TILE_LEN), order: arena.take(Share::<T>::TILE_LEN) }
    }

    /// # Safety
    /// Collective over the block. The sources have the pieces.
    #[inline(always)]
    pub unsafe fn load<L: Source, R: Source<Item = L::Item>>(
        &self,
        pieces: Pieces,
        left: &L,
        right: &R,
        view: impl Fn(L::Item) -> T + Copy,
    ) {
        Share::load(self.items, 0..pieces.left_count, left, pieces.left_start, view);
        Share::load(self.items, pieces.left_count..pieces.count, right, pieces.right_start, view);
        sync_block();
    }

    /// This thread's places in the merged tile, and unless there are none, the merge from there on.
    #[inline(always)]
    pub unsafe fn own_part(
        &self,
        pieces: Pieces,
        is_less: &impl Fn(&T, &T) -> bool,
    ) -> Option<(Range<u32>, Merger<T>)> {
        let (first, Pieces { left_count, count, .. }) = (thread_index() * Share::<T>::LEN, pieces);
        if first >= count {
            return None;
        }
        let merger = Merger::after(first, self.items, 0..left_count, left_count..count, is_less);
        Some((first..count.min(first + Share::<T>::LEN), merger))
    }

    /// # Safety
    /// Collective over the block, with the pieces that were loaded.
    #[inline(always)]
    pub unsafe fn merge(&self, pieces: Pieces, is_less: &impl Fn(&T, &T) -> bool) {
        if let Some((places, mut merger)) = self.own_part(pieces, is_less) {
            Share::<T>::for_each(
                #[inline(always)]
                |step| {
                    if places.start + step < places.end {
                        self.order.offset(places.start + step).write(merger.next(is_less).0 as u16);
                    }
                },
            );
        }
        sync_block();
    }

    /// Shows `write` the first `count` items in order, with their places.
    #[inline(always)]
    pub unsafe fn drain(&self, count: u32, write: impl Fn(u32, T)) {
        const ROWS: u32 = 4;
        let item = |place| self.items.offset(self.order.offset(place).read().into()).read();
        let mut place = thread_index();
        while place + (ROWS - 1) * STEP_THREADS < count {
            let mut items = crate::simt::Registers::uninit();
            unroll!(row in 0..ROWS => {
                items.set(row, item(place + row * STEP_THREADS));
            });
            unroll!(row in 0..ROWS => {
                write(place + row * STEP_THREADS, items.get(row));
            });
            place += ROWS * STEP_THREADS;
        }
        while place < count {
            write(place, item(place));
            place += STEP_THREADS;
        }
    }
}
