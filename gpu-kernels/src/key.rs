//! Numbers as unsigned words that compare in the wanted order.
//!
//! Flipping a signed integer's top bit, and also the other bits of a negative float, makes unsigned comparison give the
//! numbers' order, as in any radix sort. Those masks and the direction are chosen at run time, so one kernel serves all
//! the types of a width.

use core::ops::{BitAnd, BitOr, BitXor};

use crate::simt::opaque;

/// How a number's bits are to be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Unsigned,
    Signed,
    /// An IEEE 754 float.
    Float,
    BrainFloat,
}

/// An unsigned integer that holds the bits of a number.
pub trait Bits:
    Copy + Ord + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Into<u64>
{
    const ONES: Self;

    /// The narrowest word of 32 or 64 bits that holds these.
    type Register: Bits;

    /// The low bits of `word`.
    fn wrapping_from(word: u64) -> Self;

    /// The top bit, copied to all the others.
    fn spread_sign(self) -> Self;

    /// The word moved `shift` bits down. `shift` is less than the width.
    fn shifted_down(self, shift: u32) -> Self;

    fn wrapping_add(self, other: Self) -> Self;

    fn wrapping_sub(self, other: Self) -> Self;
}

macro_rules! bits {
    ($($unsigned:ident $signed:ident $register:ident),*) => {$(
        impl Bits for $unsigned {
            const ONES: Self = Self::MAX;
            type Register = $register;

            #[inline(always)]
            fn wrapping_from(word: u64) -> Self {
                word as Self
            }

            #[inline(always)]
            fn spread_sign(self) -> Self {
                (self as $signed >> (Self::BITS - 1)) as Self
            }

            #[inline(always)]
            fn shifted_down(self, shift: u32) -> Self {
                self.wrapping_shr(shift)
            }

            #[inline(always)]
            fn wrapping_add(self, other: Self) -> Self {
                $unsigned::wrapping_add(self, other)
            }

            #[inline(always)]
            fn wrapping_sub(self, other: Self) -> Self {
                $unsigned::wrapping_sub(self, other)
            }
        }
    )*};
}

bits!(u8 i8 u32, u16 i16 u32, u32 i32 u32, u64 i64 u64);

/// `word`, moved to the top of a `Wide`, which must be at least as wide.
#[inline(always)]
pub fn at_top<B: Bits, Wide: Bits>(word: B) -> Wide {
    Wide::wrapping_from(word.into() << (8 * (size_of::<Wide>() - size_of::<B>())))
}

/// A one-to-one map from a number's bits to a word that compares as the number should.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Encoding<B> {
    /// Bits flipped in every number.
    flip: B,
    /// Bits also flipped in a number whose top bit is set. Never the top bit itself.
    flip_if_negative: B,
}

impl<B: Bits> Encoding<B> {
    /// The encoding of unsigned integers, which changes nothing.
    #[inline(always)]
    pub fn unsigned() -> Self {
        Self { flip: B::wrapping_from(0), flip_if_negative: B::wrapping_from(0) }
    }

    /// The encoding of two's complement integers.
    pub fn signed() -> Self {
        Self { flip: B::wrapping_from(1 << (8 * size_of::<B>() - 1)), ..Self::unsigned() }
    }

    /// The encoding of floats, in the order of `total_cmp`.
    pub fn float() -> Self {
        let sign = Self::signed().flip;
        Self { flip: sign, flip_if_negative: B::ONES ^ sign }
    }

    /// The opposite order.
    pub fn reversed(self) -> Self {
        Self { flip: self.flip ^ B::ONES, ..self }
    }

    /// This encoding for the type `Other`, which must be as wide as `B`. For integers it may be wider, with zeros above their bits.
    pub fn cast<Other: Bits>(self) -> Encoding<Other> {
        Encoding {
            flip: Other::wrapping_from(self.flip.into()),
            flip_if_negative: Other::wrapping_from(self.flip_if_negative.into()),
        }
    }

    /// This encoding for numbers that have been moved to the top of a `Wide`, which must be at least as wide as `B`.
    #[inline(always)]
    pub fn at_top_of<Wide: Bits>(self) -> Encoding<Wide> {
        Encoding { flip: at_top(self.flip), flip_if_negative: at_top(self.flip_if_negative) }
    }

    /// Whether the encoding changes nothing.
    #[inline(always)]
    pub fn is_identity(self) -> bool {
        self.flip.into() | self.flip_if_negative.into() == 0
    }

    /// The word for a number.
    #[inline(always)]
    pub fn encode(self, number: B) -> B {
        number ^ (number.spread_sign() & self.flip_if_negative) ^ self.flip
    }

    /// The number for a word.
    #[inline(always)]
    pub fn decode(self, word: B) -> B {
        let word = word ^ self.flip;
        word ^ (word.spread_sign() & self.flip_if_negative)
    }
}

/// Tells numbers apart as `==` does.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Equality<B> {
    /// The bits that give a float's magnitude. For an integer, these are all its bits.
    pub magnitude: B,
    /// The greatest magnitude that is not NaN.
    pub greatest: B,
}

impl<B: Bits> Equality<B> {
    /// The equality of floats that have these bits for infinity, or else of integers.
    #[inline(always)]
    pub fn new(infinity: Option<u64>) -> Self {
        match infinity {
            Some(infinity) => {
                Self { magnitude: B::ONES.shifted_down(1), greatest: B::wrapping_from(infinity) }
            }
            None => Self { magnitude: B::ONES, greatest: B::ONES },
        }
    }

    #[inline(always)]
    pub fn is_nan(self, number: B) -> bool {
        number & self.magnitude > self.greatest
    }

    /// `number`, with a float's negative zero made positive.
    #[inline(always)]
    pub fn with_one_zero(self, number: B) -> B {
        if number & self.magnitude == B::wrapping_from(0) { B::wrapping_from(0) } else { number }
    }
}

/// Any order of numbers, including those in which different ones are equal.
///
/// Without the alignment, LLVM unpacks a narrow ranking and the argument after it through local memory.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Ranking<B> {
    pub encoding: Encoding<B>,
    /// The encoded bits that count.
    pub mask: B,
    /// The equality of integers, unless the zeros are to be equal.
    pub equality: Equality<B>,
    /// The rank of whatever the equality takes for NaN: all ones to come last, or zero to come first.
    pub nan_rank: B,
}

impl<B: Bits> Ranking<B> {
    /// The order in which a number is its own rank.
    #[inline(always)]
    pub fn unsigned() -> Self {
        Self {
            encoding: Encoding::unsigned(),
            mask: B::ONES,
            equality: Equality::new(None),
            nan_rank: B::ONES,
        }
    }

    /// This order for numbers that have been moved to the top of a `Wide`, which must be at least as wide as `B`.
    #[inline(always)]
    pub fn at_top_of<Wide: Bits>(self) -> Ranking<Wide> {
        let Equality { magnitude, greatest } = self.equality;
        let equality = Equality { magnitude: at_top(magnitude), greatest: at_top(greatest) };
        let nan_rank = at_top::<_, Wide>(self.nan_rank).spread_sign();
        Ranking { encoding: self.encoding.at_top_of(), mask: at_top(self.mask), equality, nan_rank }
    }

    /// Whether a number's rank is just its encoding.
    #[inline(always)]
    pub fn only_encodes(self) -> bool {
        self.mask & self.equality.magnitude == B::ONES
    }

    /// A word that compares as the number should.
    #[inline(always)]
    pub fn rank(self, number: B) -> B {
        // A CPU's compiler moves this test out of its loops.
        #[cfg(feature = "cpu")]
        if self.only_encodes() {
            return self.encoding.encode(number);
        }
        let word = self.encoding.encode(self.equality.with_one_zero(number)) & self.mask;
        if self.equality.is_nan(number) { self.nan_rank } else { word }
    }

    /// The ranks of four numbers. A branch spares most orders the tests for zeros and NaNs.
    #[inline(always)]
    pub fn rank_four(self, [a, b, c, d]: [B; 4]) -> [B; 4] {
        let (plain, tested) =
            (|number| self.encoding.encode(number) & self.mask, |number| self.rank(opaque(number)));
        if self.equality.magnitude == B::ONES {
            [plain(a), plain(b), plain(c), plain(d)]
        } else {
            [tested(a), tested(b), tested(c), tested(d)]
        }
    }

    /// The number that has this rank, unless several may have it.
    #[inline(always)]
    pub fn number(self, rank: B) -> Option<B> {
        let number = self.encoding.decode(rank);
        let may_tie = (rank == self.nan_rank) | (number == B::wrapping_from(0));
        ((self.mask == B::ONES) & !(may_tie & (self.equality.magnitude != B::ONES))).then_some(number)
    }
}

/// Whether a number's encoded word lies in a range. Every comparison with a constant is one of these.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct InRange<B> {
    /// How numbers become words.
    pub encoding: Encoding<B>,
    /// The first word in the range.
    pub first: B,
    /// The last word, less the first.
    pub span: B,
    /// Whether the numbers outside the range pass instead.
    pub negated: bool,
}

impl<B: Bits> InRange<B> {
    #[inline(always)]
    pub fn passes(&self, number: B) -> bool {
        // A CPU's compiler moves this test out of its loops. A flip of an integer's sign bit is an addition, which joins the other.
        #[cfg(feature = "cpu")]
        if self.encoding.flip_if_negative | self.encoding.flip & B::ONES.shifted_down(1)
            == B::wrapping_from(0)
        {
            return (number.wrapping_sub(self.first ^ self.encoding.flip) <= self.span) != self.negated;
        }
        (self.encoding.encode(number).wrapping_sub(self.first) <= self.span) != self.negated
    }
}
