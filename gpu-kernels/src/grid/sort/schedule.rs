//! Which digit each launch of a sort goes by. The device decides that, from the keys.
//!
//! The host has queued a launch for every digit, each from one buffer to the other. Those that are not needed do nothing.
//! They come in pairs, straight after the first, so the first still encodes, the last decodes, and each has its buffers.

use super::{Digit, Radix};
use crate::key::Bits;
use crate::simt::{Global, opaque};

/// What one launch is to do.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Pass {
    pub(super) digit: Digit,
    /// Which table of starts is that digit's.
    pub(super) table: u32,
    pub(super) is_idle: u32,
}

impl Pass {
    #[inline(always)]
    pub(super) fn by(digit: Digit, table: u32) -> Self {
        Self { digit, table, is_idle: 0 }
    }
}

/// How many of a sort's `launches` can be idle if it needs that many digits.
#[inline(always)]
fn idle_among(launches: u32, needed: u32) -> u32 {
    launches.saturating_sub(needed.max(2)) & !1
}

/// Fills `schedule` for `launches`, of which at least `needed` have work. `next` gives the pass for each that has, in turn.
///
/// # Safety
/// One thread calls this.
#[inline(always)]
pub unsafe fn write_schedule(
    schedule: Global<Pass>,
    launches: u32,
    needed: u32,
    mut next: impl FnMut() -> Pass,
) {
    let (idle, mut launch) = (1..=idle_among(launches, needed), 0);
    while launch < launches {
        let nothing = Pass { digit: Digit::NONE, table: 0, is_idle: 1 };
        schedule.offset(launch as usize).write(if idle.contains(&launch) { nothing } else { next() });
        launch = opaque(launch + 1);
    }
}

/// Schedules all the digits of `radix`, but for as many as it can of those that have a bit in `constant`.
///
/// # Safety
/// One thread calls this.
#[inline(always)]
pub unsafe fn schedule_varying(schedule: Global<Pass>, radix: &Radix<impl Bits>, constant: u32) {
    let needed = radix.passes() - constant.count_ones();
    let (mut to_skip, mut index) = (idle_among(radix.passes(), needed), 0);
    write_schedule(
        schedule,
        radix.passes(),
        needed,
        #[inline(always)]
        || {
            while to_skip > 0 && constant >> index & 1 == 1 {
                (to_skip, index) = (to_skip - 1, index + 1);
            }
            index += 1;
            Pass::by(radix.digit(index - 1), index - 1)
        },
    );
}
