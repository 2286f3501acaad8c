//! How the blocks of one launch work through all the passes of a round.
//!
//! Tickets number the tiles, pass after pass. A *leg* is one portion of one pass, and starts once all earlier tickets are
//! finished. So a block waits only for smaller tickets, and the blocks need not all be resident.

use super::schedule::Schedule;
use crate::simt::{back_off, fence};

/// Tickets that can be worked on together.
#[derive(Clone, Copy)]
pub struct Leg {
    pub pass: u32,
    pub portion: u32,
    /// Its first tile within the pass.
    pub first_tile: u32,
    pub tiles: u32,
    pub first_ticket: u32,
}

impl Leg {
    /// The leg of `ticket`, where a pass has that many `tiles`: at least one.
    #[inline(always)]
    pub fn of(ticket: u32, tiles: u32, portion_tiles: u32) -> Self {
        let pass = ticket.checked_div(tiles).unwrap_or(0);
        let tile = ticket - pass * tiles;
        let portion = if tile < portion_tiles { 0 } else { tile.checked_div(portion_tiles).unwrap_or(0) };
        let first_tile = portion * portion_tiles;
        let first_ticket = pass * tiles + first_tile;
        Self { pass, portion, first_tile, tiles: (tiles - first_tile).min(portion_tiles), first_ticket }
    }
}

/// One thread of each block calls these.
impl Schedule {
    /// # Safety
    /// The block finishes the ticket before it waits for a later one.
    #[inline(always)]
    pub unsafe fn draw(self) -> u32 {
        // With the greatest bound, ptxas would share the addition out over the warp, and wait for it at once.
        self.tickets().count_up_to(u32::MAX - 1)
    }

    /// Says that the block has `written` so many more tiles.
    ///
    /// # Safety
    /// A block barrier has come since it did.
    #[inline(always)]
    pub unsafe fn report(self, written: u32) {
        fence();
        self.finished().increase(written.into());
    }

    /// Waits until that many `tickets` are finished. A block barrier must follow.
    ///
    /// # Safety
    /// Another warp reports all that the block has held of those, or has done so.
    #[inline(always)]
    pub unsafe fn wait_for(self, tickets: u32) {
        while tickets > 0 && self.finished().acquire() < tickets.into() {
            back_off();
        }
    }
}
