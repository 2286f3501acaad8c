//! The groups of a merge sort that lie in several tiles.
//!
//! Such a group starts as one sorted *run* for each of its tiles. Each pass merges its runs in pairs, from one buffer to
//! the other, so it has its own number of passes, and starts in whichever buffer makes it end in the right one.

use core::ops::Range;

/// The items of a group.
#[derive(Clone, Copy)]
pub struct Group {
    pub start: usize,
    pub end: usize,
}

/// Two runs that a pass merges.
#[derive(Clone, Copy)]
pub struct Pair {
    /// Where the first starts, and so does their merge.
    pub start: usize,
    /// Where the second starts.
    pub middle: usize,
    /// How much of each is wanted.
    pub left_len: usize,
    pub right_len: usize,
    /// Whether they are in the spare buffer.
    pub is_spare: bool,
}

impl Group {
    pub const NONE: Self = Self { start: 0, end: 0 };

    /// Its items within `tile`.
    #[inline(always)]
    pub fn within(self, tile: &Range<usize>) -> Range<usize> {
        self.start.max(tile.start)..self.end.min(tile.end)
    }

    #[inline(always)]
    pub fn passes(self, tile_len: usize) -> u32 {
        passes_for(self.end.div_ceil(tile_len).saturating_sub(self.start / tile_len))
    }

    /// The pair that has its items in `tile`, unless it is done before `pass`. Only the first `limit` of a run count.
    #[inline(always)]
    pub fn pair(self, tile: usize, tile_len: usize, pass: u32, limit: usize) -> Option<Pair> {
        let passes_left = self.passes(tile_len).checked_sub(pass).filter(|&left| left > 0)?;
        let (first_tile, run_tiles) = (self.start / tile_len, 1usize.wrapping_shl(pass));
        let pair_tile = first_tile + ((tile - first_tile) & !(2 * run_tiles - 1));
        let edge = |tile: usize| (tile * tile_len).max(self.start).min(self.end);
        let (start, middle, end) =
            (edge(pair_tile), edge(pair_tile + run_tiles), edge(pair_tile + 2 * run_tiles));
        let (left_len, right_len) = ((middle - start).min(limit), (end - middle).min(limit));
        Some(Pair { start, middle, left_len, right_len, is_spare: passes_left % 2 == 1 })
    }
}

/// How many passes make one run of so many.
#[inline(always)]
pub fn passes_for(runs: usize) -> u32 {
    usize::BITS - runs.saturating_sub(1).leading_zeros()
}
