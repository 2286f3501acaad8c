//! Keys that are spread in many ways.

use fastrand::Rng;

use crate::support::oracles::*;
use crate::support::*;

pub fn spread<T: TestNumber>(len: usize, random: &mut Rng) -> Vec<T> {
    let from_bits = |bits: u64| bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<T>()]);
    let (base, shift, kind) = (random.u64(..), random.u32(..8 * size_of::<T>() as u32), random.u8(..10));
    let mut bits = |index: usize| match kind {
        0 => base,
        1 => base.wrapping_mul(random.u64(..16)),
        2 => random.u64(..) & random.u64(..) & random.u64(..) & random.u64(..),
        3 => base.wrapping_add(random.u64(..1 << shift)),
        4 => base ^ random.u64(..) << shift,
        // The `n`th key is about `n` times as rare as the first.
        5 => base.wrapping_mul(random.u64(..) >> random.u32(40..64)),
        _ => base.wrapping_add((index >> (shift % 14)) as u64),
    };
    let mut keys =
        if kind < 7 { (0..len).map(|index| from_bits(bits(index))).collect() } else { mixed(len, random) };
    if random.u8(..4) == 0 {
        sort_in_place(&mut keys);
        if random.bool() {
            keys.reverse();
        }
    }
    keys
}
