//! The leading digits that a radix select has found so far.

use core::marker::PhantomData;

use super::WideKey;
use crate::block::{DIGIT_BITS, DIGITS};
use crate::simt::Registers;

/// The leading 8-bit digits of a key of type `K`.
pub struct Prefix<K> {
    /// The greatest key that has the prefix: its digits, and then ones.
    words: Registers<u64>,
    /// How many low bits come after the prefix.
    pub open_bits: u32,
    key: PhantomData<K>,
}

impl<K: WideKey> Prefix<K> {
    const WORDS: u32 = K::BITS.div_ceil(64);

    /// The digits in a whole key.
    pub const MAX_DIGITS: u32 = K::BITS.div_ceil(DIGIT_BITS);

    /// The prefix that every key has.
    #[inline(always)]
    pub fn empty() -> Self {
        let (mut words, open_bits) = (Registers::uninit(), Self::MAX_DIGITS * DIGIT_BITS);
        unroll!(word in 0..Self::WORDS => {
            words.set(word, low_bits(open_bits, word));
        });
        Self { words, open_bits, key: PhantomData }
    }

    /// The prefix that is all of `key`.
    #[inline(always)]
    pub fn of(key: &K) -> Self {
        let mut words = Registers::uninit();
        unroll!(word in 0..Self::WORDS => {
            words.set(word, key.word(word));
        });
        Self { words, open_bits: 0, key: PhantomData }
    }

    /// The lowest 32 bits of the greatest key that has the prefix.
    #[inline(always)]
    pub fn low_word(&self) -> u32 {
        self.word(0) as u32
    }

    #[inline(always)]
    fn word(&self, index: u32) -> u64 {
        // SAFETY: `empty` sets all the words, and the callers ask for no others.
        unsafe { self.words.get(index) }
    }

    /// Appends a digit. The prefix must be shorter than a key.
    #[inline(always)]
    pub fn push(&mut self, digit: u32) {
        self.open_bits -= DIGIT_BITS;
        let cleared = u64::from(!digit % DIGITS) << (self.open_bits % 64);
        unroll!(word in 0..Self::WORDS => {
            let is_own = Self::WORDS == 1 || word == self.open_bits / 64;
            self.words.set(word, self.word(word) ^ if is_own { cleared } else { 0 });
        });
    }

    /// Whether `key` has the prefix.
    #[inline(always)]
    pub fn starts(&self, key: &K) -> bool {
        let mut differences = 0;
        unroll!(word in 0..Self::WORDS => {
            differences |= (key.word(word) | low_bits(self.open_bits, word)) ^ self.word(word);
        });
        differences == 0
    }

    /// The digit of `key` that comes after the prefix, which must be shorter than a key.
    #[inline(always)]
    pub fn next_digit(&self, key: &K) -> u32 {
        let (shift, mut own) = (self.open_bits - DIGIT_BITS, 0);
        unroll!(word in 0..Self::WORDS => {
            own = if Self::WORDS == 1 || word == shift / 64 { key.word(word) } else { own };
        });
        (own >> (shift % 64)) as u32 % DIGITS
    }

    /// Whether `key` has the prefix, or is less than those that do.
    #[inline(always)]
    pub fn admits(&self, key: &K) -> bool {
        let mut is_admitted = true;
        unroll!(word in 0..Self::WORDS => {
            let (own, bound) = (key.word(word), self.word(word));
            is_admitted = (own < bound) | ((own == bound) & is_admitted);
        });
        is_admitted
    }
}

/// One word of the number whose lowest `count` bits are set.
#[inline(always)]
fn low_bits(count: u32, word: u32) -> u64 {
    !u64::MAX.unbounded_shl(count.saturating_sub(64 * word))
}
