//! The range of a tile's keys, cut into equal *bins*.

use crate::key::Bits;
use crate::simt::opaque;

/// Two different words, between which all of a tile's lie.
#[derive(Clone, Copy)]
pub struct Bounds<K> {
    least: K,
    greatest: K,
}

impl<K: Bits> Bounds<K> {
    /// From the first word that agrees with `first` from bit `shift` up, to the last that agrees with `last`. `shift` is not zero.
    #[inline(always)]
    pub fn around(first: K, last: K, shift: u32) -> Self {
        let low_bits = K::truncate(u64::MAX >> (u64::BITS - shift));
        Self { least: first & (low_bits ^ K::ONES), greatest: last & (low_bits ^ K::ONES) ^ low_bits }
    }

    /// The bits in which words within them can differ.
    #[inline(always)]
    pub fn varying(self) -> K {
        K::truncate(u64::MAX >> (self.least ^ self.greatest).into().leading_zeros())
    }
}

#[derive(Clone, Copy)]
pub struct Bins<K> {
    least: K,
    /// What moves a word's distance from the least to the top of the word.
    spare_bits: u32,
    /// How many bins there would be, if there were words for all of the top 32 bits.
    scale: u32,
}

impl<K: Bits> Bins<K> {
    /// There are fewer than 2^16.
    #[inline(always)]
    pub fn new(Bounds { least, greatest }: Bounds<K>, count: u32) -> Self {
        let width: u64 = greatest.wrapping_sub(least).into();
        let spare_bits =
            if size_of::<K>() == 8 { width.leading_zeros() } else { (width as u32).leading_zeros() };
        let unscaled = Self { least, spare_bits, scale: 0 };
        let scale = (count << 16).checked_div((unscaled.share_of(greatest) >> 16) + 1).unwrap_or(0);
        Self { scale, ..unscaled }
    }

    #[inline(always)]
    fn share_of(&self, word: K) -> u32 {
        let distance: u64 = word.wrapping_sub(self.least).into();
        if size_of::<K>() == 8 {
            (distance.wrapping_shl(self.spare_bits) >> 32) as u32
        } else {
            (distance as u32).wrapping_shl(self.spare_bits)
        }
    }

    #[inline(always)]
    pub fn of(&self, word: K) -> u32 {
        ((u64::from(self.share_of(word)) * u64::from(opaque(self.scale))) >> 32) as u32
    }
}
