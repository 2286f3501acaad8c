//! Writing a result for each group that ends in a warp's part of a tile.
//!
//! Each thread knows the ends among its own neighbouring items. Once those are listed, the lanes can take groups side by side.

use core::marker::PhantomData;
use core::ops::Range;

use crate::block::copy_in_batches;
use crate::grid::Sink;
use crate::sequence::{Destination, Pattern};
use crate::simt::{LANES, Shared, SharedArena, lane, opaque, shuffle, sync_warp, warp_index};
use crate::tuning::STEP_THREADS;

/// Room for each warp to list its ends, where a thread has a pattern's length of items.
pub struct EndList<P>(Shared<u16>, PhantomData<P>);

/// A thread's ends, once it knows what precedes them.
pub struct PlacedEnds {
    /// The index of its warp's first item.
    pub start: usize,
    /// How many items there are in all.
    pub len: usize,
    /// A bit for each of its own.
    pub ends: u32,
    /// How many groups end before those.
    pub groups_before: usize,
    /// In the first lane, where the last of those ends.
    pub last_end: usize,
}

impl<P: Pattern> EndList<P> {
    const WARP_LEN: u32 = P::LEN * LANES;

    #[inline(always)]
    pub fn new(arena: &mut SharedArena) -> Self {
        Self(arena.take(P::LEN * STEP_THREADS), PhantomData)
    }

    /// Gives `sink` what `result` makes of the items of each group that ends here.
    ///
    /// # Safety
    /// Collective over the warp. All the warps of the step call it, of which the first does so even if there are no items.
    #[inline(always)]
    pub unsafe fn write_groups<D: Destination>(
        &self,
        PlacedEnds { start, len, mut ends, groups_before, last_end }: PlacedEnds,
        sink: &Sink<D>,
        result: impl Fn(Range<usize>) -> D::Item,
    ) {
        let (list, first_group) = (self.0.offset(warp_index() * Self::WARP_LEN), shuffle(groups_before, 0));
        let mut rank = (groups_before - first_group) as u32;
        while ends != 0 {
            list.offset(rank).write((lane() * P::LEN + ends.trailing_zeros() + 1) as u16);
            (ends, rank) = (ends & (ends - 1), opaque(rank + 1));
        }
        sync_warp();

        let (count, last_end) = (shuffle(rank, LANES - 1), shuffle(last_end, 0));
        let end_of = |rank| start + usize::from(list.offset(rank).read());
        copy_in_batches(
            0..sink.places.room().saturating_sub(first_group).min(count as usize) as u32,
            #[inline(always)]
            |rank| result(if rank == 0 { last_end } else { end_of(rank - 1) }..end_of(rank)),
            #[inline(always)]
            |rank, result| sink.places.write(first_group + rank as usize, result),
        );
        let has_last_item = len.saturating_sub(1).wrapping_sub(start) < Self::WARP_LEN as usize;
        if has_last_item && lane() == 0 {
            sink.report(first_group + count as usize);
        }
    }
}
