//! The bins of a tile of buckets.

use super::MOST_KEYS;
use crate::key::Bits;
use crate::simt::opaque;
use crate::tuning::MOST_KEYS_IN_A_BIN;

/// The keys that a tile's buckets can hold.
#[derive(Clone, Copy)]
pub struct Spread<K> {
    least: K,
    /// How many bits it takes to count them.
    bits: u32,
    /// How many bins there would be, if there were keys for all those bits.
    scale: u32,
}

impl<K: Bits> Spread<K> {
    /// From the bucket of the word `first` to that of `last`, where the lowest bit of a bucket is at `shift`.
    #[inline(always)]
    pub fn between(first: K, last: K, shift: u32, bins: u32) -> Self {
        let further = last.shifted_down(shift).wrapping_sub(first.shifted_down(shift)).into() as u32;
        let bucket_bits = u32::BITS - further.leading_zeros();
        let scale = (bins << bucket_bits).checked_div(further + 1).unwrap_or(0);
        Self { least: first & K::truncate(u64::MAX << shift), bits: shift + bucket_bits, scale }
    }

    #[inline(always)]
    pub fn bin_of(&self, word: K) -> u32 {
        let offset: u64 = word.wrapping_sub(self.least).into();
        let share = if size_of::<K>() == 8 {
            (offset << (64 - self.bits) >> 32) as u32
        } else {
            (offset as u32) << (32 - self.bits)
        };
        ((u64::from(share) * u64::from(opaque(self.scale))) >> 32) as u32
    }
}

/// What is known of a key: a slot in the tile, how many keys came to its bin before it, and how many that has.
#[derive(Clone, Copy)]
pub struct Tag(pub u32);

impl Tag {
    #[inline(always)]
    pub fn new(slot: u32, arrival: u32, bin_len: u32) -> Self {
        const { assert!(MOST_KEYS < 1 << 16 && MOST_KEYS_IN_A_BIN < 1 << 8) };
        Self(slot + (arrival << 16) + (bin_len << 24))
    }

    #[inline(always)]
    pub fn slot(self) -> u32 {
        self.0 & 0xffff
    }

    #[inline(always)]
    pub fn arrival(self) -> u32 {
        self.0 >> 16 & 0xff
    }

    #[inline(always)]
    pub fn bin_len(self) -> u32 {
        self.0 >> 24
    }
}

/// Compares words, and then what settles their ties.
#[inline(always)]
pub fn is_before<K: Bits>(left: (K, u32), right: (K, u32)) -> bool {
    if size_of::<K>() == 8 {
        (left.0 < right.0) | ((left.0 == right.0) & (left.1 < right.1))
    } else {
        (left.0.into() << 32 | u64::from(left.1)) < (right.0.into() << 32 | u64::from(right.1))
    }
}
