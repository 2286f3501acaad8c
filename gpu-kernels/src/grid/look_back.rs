//! Decoupled look-back: how a tile learns the total of all the tiles before it, in a single pass.
//!
//! A tile publishes its own total at once. One warp then reads its predecessors' states, a window of 32 at
//! a time, until it meets a prefix with only published totals after it. Last, it publishes its own prefix.
//!
//! Which prefix it meets depends on timing. So that rounding does not, the totals are folded onto that
//! prefix strictly left to right, which gives the very bits that any nearer prefix will have.

use super::TileStates;
use super::tile_states::Covers;
use crate::operator::Operator;
use crate::simt::{LANES, Shared, SharedArena, back_off, ballot, lane, shuffle, sync_warp};
use crate::warp;

/// Storage for one look-back.
pub struct LookBack<Op: Operator> {
    /// The windows that wait to be folded, in tile order, filled from the end.
    stash: Shared<Op::Total>,
}

/// The states of 32 neighbouring tiles, one in each lane.
struct Window<T> {
    /// This lane's, unless it lies before the last prefix.
    value: Option<T>,
    /// The lane with the last prefix.
    prefix: Option<u32>,
}

impl<Op: Operator> LookBack<Op> {
    /// How many windows the stash holds. A tile waits at the last for a prefix to appear there.
    const WINDOWS: u32 = match size_of::<Op::Total>() {
        _ if Op::EXACT => 0,
        0..=8 => 8,
        9..=16 => 4,
        17..=32 => 2,
        _ => 1,
    };

    /// Takes the storage.
    #[inline(always)]
    pub fn new(arena: &mut SharedArena) -> Self {
        Self { stash: arena.take(Self::WINDOWS * LANES) }
    }

    /// `initial` and the totals of all the tiles before `tile`, combined.
    ///
    /// # Safety
    /// Collective over one warp, and every earlier tile does the same with the same states.
    #[inline(always)]
    pub unsafe fn prefix(
        self,
        states: &TileStates,
        operator: &Op,
        initial: Option<Op::Total>,
        tile: u32,
        total: Op::Total,
    ) -> Option<Op::Total> {
        let mut before = initial;
        if tile > 0 {
            if lane() == 0 {
                states.publish(tile, Covers::Tile, total);
            }
            before = if const { Op::EXACT } {
                Self::fold_as_found(states, operator, tile)
            } else {
                Some(self.fold_in_order(states, operator, tile))
            };
        }
        if lane() == 0 {
            states.publish(tile, Covers::Prefix, operator.extend(before, total));
        }
        before
    }

    #[inline(always)]
    unsafe fn fold_as_found(states: &TileStates, operator: &Op, tile: u32) -> Option<Op::Total> {
        let mut found = None;
        let mut end = tile;
        loop {
            let window = Self::await_window(states, end, false);
            found = operator.join(warp::reduce(window.value, |a, b| operator.join(a, b)), found);
            if window.prefix.is_some() {
                return shuffle(found, 0);
            }
            end -= LANES;
        }
    }

    #[inline(always)]
    unsafe fn fold_in_order(self, states: &TileStates, operator: &Op, tile: u32) -> Op::Total {
        let stash_len = Self::WINDOWS * LANES;
        let mut passed = 0;
        let first = loop {
            let window = Self::await_window(states, tile - passed, passed + LANES == stash_len);
            passed += LANES;
            if let Some(value) = window.value {
                self.stash.offset(stash_len - passed + lane()).write(value);
            }
            if let Some(prefix) = window.prefix {
                break stash_len - passed + prefix;
            }
        };
        sync_warp();
        let mut total = self.stash.offset(first).read();
        for next in first + 1..stash_len {
            total = operator.combine(total, self.stash.offset(next).read());
        }
        total
    }

    /// Waits until the 32 tiles before `end` have all published, from their last prefix on.
    #[inline(always)]
    unsafe fn await_window(states: &TileStates, end: u32, needs_prefix: bool) -> Window<Op::Total> {
        // Tile 0 publishes only a prefix, so no wait ends on account of the lanes before it.
        let watched = (end + lane()).checked_sub(LANES);
        loop {
            let state = match watched {
                Some(tile) => states.poll::<Op::Total>(tile),
                None => None,
            };
            let prefix = ballot(matches!(state, Some((Covers::Prefix, _)))).checked_ilog2();
            let wanted = lane() >= prefix.unwrap_or(0);
            if ballot(wanted && state.is_none()) == 0 && (prefix.is_some() || !needs_prefix) {
                return Window { value: state.filter(|_| wanted).map(|(_, value)| value), prefix };
            }
            back_off();
        }
    }
}
