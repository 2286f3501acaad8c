//! The tiles of the long segments.
//!
//! Each long segment is cut into tiles from its own start, so a tile never holds rows of two. The tiles are numbered
//! segment after segment. Those of equal segments are computed from their numbers, and any others are listed by a stage.

use super::classify::Classes;
use crate::grid::merge::Segment;
use crate::grid::segments::SegmentOffsets;
use crate::grid::{Side, Stages};
use crate::search::partition_point;
use crate::simt::Global;
use crate::tuning::INTERLEAVED_SEGMENTS;

/// One tile of a long segment.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct LongTile {
    pub segment: Segment,
    /// The tile's first row.
    pub start: usize,
    /// The number of its rows.
    pub count: u32,
    /// How many tiles of the segment come before it.
    pub predecessors: u32,
}

impl LongTile {
    /// What a block gets once there is no tile left.
    pub const NONE: Self =
        Self { segment: Segment { start: 0, end: 0 }, start: 0, count: 0, predecessors: 0 };

    /// Whether the tile ends its segment. Any other tile is full.
    #[inline(always)]
    pub fn is_last(&self) -> bool {
        self.start + self.count as usize == self.segment.end
    }
}

pub struct LongSegments<'a> {
    offsets: &'a SegmentOffsets,
    classes: &'a Classes<'a>,
    pub tile_len: usize,
    /// How many tiles each of the equal segments has, but for the last.
    chunk_tiles: u32,
    listed: Global<LongTile>,
    /// The host's upper bound on the number of tiles.
    pub max_tiles: usize,
}

impl<'a> LongSegments<'a> {
    /// Cuts the long segments into tiles of `tile_len`. Equal segments must be long. Listed offsets take a stage.
    ///
    /// # Safety
    /// The conditions of [`Stages::launch`] hold, and `classes` were found for these offsets and this length.
    #[inline(always)]
    pub unsafe fn new<M: Side>(
        stages: &mut Stages<M>,
        offsets: &'a SegmentOffsets,
        classes: &'a Classes<'a>,
        tile_len: usize,
    ) -> Self {
        let max_tiles = offsets.capacity / tile_len + classes.max_long;
        let chunk_tiles = offsets.chunk_len.div_ceil(tile_len) as u32;
        let mut long = Self { offsets, classes, tile_len, chunk_tiles, listed: Global::NULL, max_tiles };
        if offsets.chunk_len == 0 {
            long.listed = stages.scratch(max_tiles);
            stages.for_each(
                max_tiles,
                || classes.long_counts().1 as usize,
                #[inline(always)]
                |number| {
                    let entry = |index: usize| classes.long.offset(index).read();
                    let has_started = |index| entry(index).first_tile as usize <= number;
                    let owner = entry(partition_point(0..classes.long_counts().0 as usize, has_started) - 1);
                    long.listed
                        .offset(number)
                        .write(long.tile_of(owner.rows, number as u32 - owner.first_tile));
                },
            );
        }
        long
    }

    #[inline(always)]
    fn tile_of(&self, segment: Segment, predecessors: u32) -> LongTile {
        let start = segment.start + predecessors as usize * self.tile_len;
        LongTile { segment, start, count: (segment.end - start).min(self.tile_len) as u32, predecessors }
    }

    #[inline(always)]
    fn tile_of_chunk(&self, chunk: u32, predecessors: u32) -> LongTile {
        let start = chunk as usize * self.offsets.chunk_len;
        self.tile_of(
            Segment { start, end: self.offsets.len.min(start + self.offsets.chunk_len) },
            predecessors,
        )
    }

    /// The number of tiles.
    ///
    /// # Safety
    /// The stages that list them are done.
    #[inline(always)]
    pub unsafe fn tiles(&self) -> u32 {
        let &SegmentOffsets { len, chunk_len, .. } = self.offsets;
        match len.checked_div(chunk_len) {
            Some(whole) => {
                whole as u32 * self.chunk_tiles + (len - whole * chunk_len).div_ceil(self.tile_len) as u32
            }
            None => self.classes.long_counts().1,
        }
    }

    /// The tile with this number.
    ///
    /// # Safety
    /// `number` is below [`tiles`](Self::tiles).
    #[inline(always)]
    pub unsafe fn tile(&self, number: u32) -> LongTile {
        match number.checked_div(self.chunk_tiles) {
            Some(chunk) => self.tile_of_chunk(chunk, number - chunk * self.chunk_tiles),
            None => self.listed.offset(number as usize).read(),
        }
    }

    /// The tile for a ticket, or [`LongTile::NONE`] if that is past all the `tiles`.
    ///
    /// Equal segments are taken in bands, within which they take turns. A look-back is then short, and still neighbouring
    /// tiles write to the same cache lines at about the same time. A tile's predecessors always have smaller tickets.
    ///
    /// # Safety
    /// `tiles` is what [`tiles`](Self::tiles) gives.
    #[inline(always)]
    pub unsafe fn tile_for_ticket(&self, ticket: u32, tiles: u32) -> LongTile {
        if ticket >= tiles {
            return LongTile::NONE;
        }
        let Some(chunk) = ticket.checked_div(self.chunk_tiles) else {
            return self.listed.offset(ticket as usize).read();
        };
        // A last segment with fewer tiles than the others is a band of its own.
        let whole = tiles.checked_div(self.chunk_tiles).unwrap_or(0);
        let first = if chunk < whole { chunk - chunk % INTERLEAVED_SEGMENTS } else { chunk };
        let (width, turn) =
            ((whole - first).clamp(1, INTERLEAVED_SEGMENTS), ticket - first * self.chunk_tiles);
        // LLVM does not always see that the width is positive, and would leave a panic.
        let tile = turn.checked_div(width).unwrap_or(0);
        self.tile_of_chunk(first + (turn - tile * width), tile)
    }
}
