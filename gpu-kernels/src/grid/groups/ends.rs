//! Which items are the last of their groups.
//!
//! A warp takes up to 32 *rows* of 32 neighbouring items. Each lane holds the *mask* of one row, with a bit for each end.

use core::ops::Range;

use crate::grid::Sink;
use crate::sequence::{Destination, Pattern, Source, Stripes};
use crate::simt::{Global, LANES, ballot, earlier_lanes, lane, shuffle};

/// Says which items end a group.
pub trait Ends {
    /// This lane's mask, of the rows that start at `start`: a pattern's length of them. Rows past `len` have no ends.
    ///
    /// # Safety
    /// Collective over the warp. There are `len` items, and `start` is a multiple of 32.
    unsafe fn masks<P: Pattern>(&self, start: usize, len: usize) -> u32;

    /// As for [`Source::prefetch`].
    ///
    /// # Safety
    /// There are such items.
    #[inline(always)]
    unsafe fn prefetch(&self, _start: usize, _count: u32, _threads: u32) {}

    /// One bit for each end among this lane's own neighbouring items, a pattern's length of them, from the warp's `masks`.
    ///
    /// # Safety
    /// Collective over the warp.
    #[inline(always)]
    unsafe fn own_ends<P: Pattern>(masks: u32) -> u32 {
        let first = lane() * P::LEN;
        let [low, high] = [shuffle(masks, first / LANES), shuffle(masks, first / LANES + 1)];
        ((u64::from(high) << 32 | u64::from(low)) >> (first % LANES)) as u32 & u32::MAX >> (32 - P::LEN)
    }
}

/// The ends of [`Cuts`](super::Cuts).
#[derive(Clone, Copy)]
pub struct Marks {
    /// If it is not zero, the length of a group.
    pub(super) chunk_len: usize,
    /// Otherwise a bit for each item.
    pub(super) bits: Global<u32>,
    pub(super) is_wrong: Global<u32>,
}

impl Marks {
    /// Whether the user's offsets are right.
    ///
    /// # Safety
    /// The step that checks them is done.
    #[inline(always)]
    pub unsafe fn are_right(&self) -> bool {
        self.is_wrong.is_null() || self.is_wrong.read() == 0
    }

    /// The mask of the row at `start`, but for the last item of all.
    ///
    /// # Safety
    /// The row's first item is there, and its index is a multiple of 32.
    #[inline(always)]
    unsafe fn row(&self, start: usize) -> u32 {
        if self.chunk_len == 0 {
            return self.bits.offset(start / LANES as usize).read();
        }
        let (mut mask, mut end) = (0, self.chunk_len - 1 - start % self.chunk_len);
        while end < LANES as usize {
            mask |= 1 << end;
            end += self.chunk_len;
        }
        mask
    }
}

impl Ends for Marks {
    #[inline(always)]
    unsafe fn masks<P: Pattern>(&self, start: usize, len: usize) -> u32 {
        let row_start = start + (lane() * LANES) as usize;
        if lane() < P::LEN && row_start < len { self.row(row_start) } else { 0 }
    }
}

/// Groups that are runs of the same key.
#[derive(Clone, Copy)]
pub struct Keyed<S, F> {
    /// One for each item. Some are read three times.
    pub keys: S,
    /// Whether a key and the next are the same.
    pub is_same: F,
}

impl<S: Source<Item: Copy>, F: Fn(&S::Item, &S::Item) -> bool> Ends for Keyed<S, F> {
    #[inline(always)]
    unsafe fn masks<P: Pattern>(&self, start: usize, len: usize) -> u32 {
        if start >= len {
            return 0;
        }
        let last = (len - 1 - start).min(u32::MAX as usize) as u32;
        let (mut masks, mut row, mut carried) = (0, 0, self.keys.read(start));
        while row < P::LEN && row * LANES <= last {
            let first = (row * LANES + 1).min(last);
            let followers = self.keys.read_rows::<Stripes<P, S::Item>>(start + first as usize, last - first);
            Stripes::<P, S::Item>::for_each(
                #[inline(always)]
                |slot| {
                    let at = (row + slot) * LANES + lane();
                    let follower = followers.get(slot);
                    // The first lane's key is what followed the last lane's in the row before.
                    let key =
                        shuffle(if lane() == LANES - 1 { carried } else { follower }, lane() + LANES - 1);
                    let mask = ballot(at == last || (at < last && !(self.is_same)(&key, &follower)));
                    (masks, carried) = (if lane() == row + slot { mask } else { masks }, follower);
                },
            );
            row += Stripes::<P, S::Item>::ROWS;
        }
        masks
    }

    #[inline(always)]
    unsafe fn prefetch(&self, start: usize, count: u32, threads: u32) {
        self.keys.prefetch(start, count, threads);
    }
}

/// A warp's rows, once it knows what precedes them.
pub struct PlacedRows {
    /// The index of their first item.
    pub start: usize,
    /// How many items there are in all.
    pub len: usize,
    /// This lane's mask.
    pub masks: u32,
    /// How many groups end before the rows.
    pub groups_before: usize,
    /// Where the last of those ends.
    pub last_end: usize,
}

impl PlacedRows {
    /// Writes what `result` gives for the key and the items of each group that ends here.
    ///
    /// # Safety
    /// Collective over the warp. All the warps of the step call it, of which the first does so even if there are no items.
    #[inline(always)]
    pub unsafe fn write_groups<P: Pattern, S: Source<Item: Copy>, D: Destination>(
        self,
        keys: &S,
        sink: &Sink<D>,
        result: impl Fn(S::Item, Range<usize>) -> D::Item,
    ) {
        let Self { start, len, masks, groups_before: mut group, mut last_end } = self;
        let (room, mut rows_with_ends, mut row) = (sink.places.room(), ballot(masks != 0), 0);
        while rows_with_ends != 0 {
            if rows_with_ends.trailing_zeros() < Stripes::<P, S::Item>::ROWS {
                let first = start + (row * LANES) as usize;
                let keys =
                    keys.read_rows::<Stripes<P, S::Item>>(first, (len - 1 - first).min(1 << 30) as u32);
                Stripes::<P, S::Item>::for_each(
                    #[inline(always)]
                    |slot| {
                        let (mask, row_start) =
                            (shuffle(masks, row + slot), start + ((row + slot) * LANES) as usize);
                        let end_of = |ends: u32| {
                            if ends == 0 {
                                last_end
                            } else {
                                row_start + (LANES - ends.leading_zeros()) as usize
                            }
                        };
                        let place = group + (mask & earlier_lanes()).count_ones() as usize;
                        if mask >> lane() & 1 == 1 && place < room {
                            let items = end_of(mask & earlier_lanes())..row_start + lane() as usize + 1;
                            sink.places.write(place, result(keys.get(slot), items));
                        }
                        (group, last_end) = (group + mask.count_ones() as usize, end_of(mask));
                    },
                );
            }
            rows_with_ends >>= Stripes::<P, S::Item>::ROWS;
            row += Stripes::<P, S::Item>::ROWS;
        }
        let has_last_item = len.saturating_sub(1).wrapping_sub(start) < (P::LEN * LANES) as usize;
        if has_last_item && lane() == 0 {
            sink.report(group);
        }
    }
}
