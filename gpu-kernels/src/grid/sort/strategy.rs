//! Chooses on the device which digit places get a pass.
//!
//! One warp decides, and lane `i` stands for digit place `i`. Keys that are in order take no pass, and reversed keys are only
//! copied. A place where all keys have the same digit is skipped.

use super::control::SortControl;
use super::keys::Sortedness;
use super::schedule::Pass;
use super::{MAX_PLACES, Radix};
use crate::key::Bits;
use crate::simt::{ballot, earlier_lanes, lane, shuffle};

/// The host's constraints on the passes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SortOptions {
    /// Whether tied items are indistinguishable: there are no values, and the sort goes by all the bits of a key.
    pub ties_may_swap: bool,
    /// Whether the sorted items must end in the alternate buffer.
    pub ends_in_alternate: bool,
}

/// Writes the schedule: a pass for each place that `varies`, and copying passes to end in the right buffer.
///
/// # Safety
/// Collective over one warp, after every block of the histogram has added its results to the control block.
#[inline(always)]
pub unsafe fn choose_passes<K: Bits>(
    radix: &Radix<K>,
    options: SortOptions,
    control: SortControl,
    varies: bool,
) {
    // Phase 1: read the sortedness, and zero it for the next sort.
    let mut order = 0;
    if lane() == 0 {
        order = control.sortedness().load();
        control.sortedness().store(0);
    }
    let order = Sortedness(shuffle(order, 0));
    let reverses = !order.is_in_order() && order.is_reversed(options.ties_may_swap);
    let places = ballot(varies && !order.is_in_order() && !reverses);

    // Phase 2: write the passes. The warp's last lanes, which stand for no digit place, write those that copy.
    let (schedule, count) = (control.schedule(), places.count_ones());
    let has_place = places >> lane() & 1 == 1;
    let index = if has_place { (places & earlier_lanes()).count_ones() } else { count + (31 - lane()) };
    let flag = |applies: bool, flag: u32| if applies { flag } else { 0 };
    let flags = flag(!has_place, Pass::COPIES)
        | flag(index == 0 && reverses, Pass::REVERSES)
        | flag(index % 2 == 1, Pass::FROM_ALTERNATE)
        | flag(index == 0, Pass::IS_FIRST)
        | flag(index + 1 == count, Pass::DECODES)
        | (radix.place(places.trailing_zeros() % MAX_PLACES).shift * Pass::FIRST_BIT);
    if index <= MAX_PLACES {
        let place_index = if has_place { lane() } else { 0 };
        schedule.pass(index).write(Pass { place: radix.place(place_index), place_index, flags });
    }
    if lane() == 0 {
        let passes = count + u32::from(reverses);
        schedule.passes().write(passes + u32::from((passes % 2 == 1) != options.ends_in_alternate));
        schedule.tickets().write(0);
        schedule.finished().write(0);
    }
}
