//! Stable radix sort, least significant digit first.
//!
//! An input that fits one tile is sorted by [`OneBlock`]. Otherwise [`Histogram`] counts all the digits
//! in one read, and [`Onesweep`] makes one read and one write for each digit that varies. Many keys that are
//! spread widely go by [`buckets`] instead.

pub mod buckets;
mod digit_states;
mod histogram;
mod keys;
mod one_block;
mod onesweep;
mod schedule;
mod tile;

pub use digit_states::DigitStates;
pub use histogram::Histogram;
pub use keys::Keys;
pub use one_block::OneBlock;
pub use onesweep::{Onesweep, tile_shared_bytes};
pub use schedule::Pass;
pub use tile::tile_len;

use crate::block::DIGIT_BITS;
use crate::key::{Bits, Encoding};
use crate::simt::Global;

/// Which bits of the keys to sort by, and in what order.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Radix<K> {
    /// Makes the keys compare as unsigned words.
    pub encoding: Encoding<K>,
    /// The lowest bit of the encoded key that counts.
    pub first_bit: u32,
    /// One past the highest. More than `first_bit`, and at most the width of a key.
    pub end_bit: u32,
}

impl<K: Bits> Radix<K> {
    /// How many digits there are.
    #[inline(always)]
    pub fn passes(&self) -> u32 {
        (self.end_bit - self.first_bit).div_ceil(DIGIT_BITS)
    }

    /// The same under another name for the keys' type, which must be as wide.
    pub fn cast<Other: Bits>(self) -> Radix<Other> {
        Radix { encoding: self.encoding.cast(), first_bit: self.first_bit, end_bit: self.end_bit }
    }

    #[inline(always)]
    fn counted_bits(&self) -> K {
        K::truncate(u64::MAX >> (u64::BITS - self.end_bit) & u64::MAX << self.first_bit)
    }

    /// `key`, encoded, with zeros for the bits that do not count.
    #[inline(always)]
    fn word_of(&self, key: K) -> K {
        self.encoding.encode(key) & self.counted_bits()
    }

    /// The bits of `key` that count, encoded and moved to the bottom.
    #[inline(always)]
    fn sorted_bits(&self, key: K) -> K {
        self.word_of(key).shifted_down(self.first_bit)
    }

    #[inline(always)]
    fn digit(&self, pass: u32) -> Digit {
        let shift = self.first_bit + pass * DIGIT_BITS;
        Digit { shift, mask: (1 << (self.end_bit - shift).min(DIGIT_BITS)) - 1 }
    }
}

/// Picks one digit out of an encoded key.
#[derive(Clone, Copy)]
#[repr(C)]
struct Digit {
    shift: u32,
    mask: u32,
}

impl Digit {
    /// It is zero for every key.
    const NONE: Self = Self { shift: 0, mask: 0 };

    #[inline(always)]
    fn of(self, key: impl Bits) -> u32 {
        key.shifted_down(self.shift).into() as u32 & self.mask
    }
}

/// Where one launch takes keys and values from, and where it puts them.
///
/// All of them have room for as many items as [`Keys`] says there are.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Route<K, S, D> {
    /// The keys to read.
    pub keys: Keys<K>,
    /// Where they go.
    pub sorted_keys: Global<K>,
    /// The values to read.
    pub values: S,
    /// Where they go.
    pub sorted_values: D,
}
