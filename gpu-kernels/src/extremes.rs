//! Operators for the minimum and the maximum. They work on encoded bits, so one kernel serves all the types of a width.

use crate::key::{Bits, Encoding};
use crate::operator::{Atomic, Operator};

/// The integer that is least under an encoding.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct IntegerExtreme<B>(pub Encoding<B>);

impl<B: Bits> Operator for IntegerExtreme<B> {
    type Item = B;
    type Accumulator = B;
    type Output = B;
    const COMMUTATIVE: bool = true;
    const EXACT: bool = true;
    const ATOMIC: Option<Atomic> = Some(Atomic::Min);

    #[inline(always)]
    fn lift(&self, item: B) -> B {
        self.0.encode(item)
    }

    #[inline(always)]
    fn combine(&self, left: B, right: B) -> B {
        left.min(right)
    }

    #[inline(always)]
    fn finish(&self, least: B) -> B {
        self.0.decode(least)
    }
}

/// The first float that is least under an encoding, with the two zeros equal.
///
/// The operator is not commutative: the first of two zeros wins, and so does the first of two NaNs.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FloatExtreme<B> {
    pub encoding: Encoding<B>,
    /// The bits of positive infinity.
    pub infinity: B,
    /// All ones to skip NaN, and zero to propagate it.
    pub nan_rank: B,
}

impl<B: Bits> FloatExtreme<B> {
    /// A word that orders the floats, in which both zeros are equal, and so are all NaNs.
    #[inline(always)]
    fn rank(&self, float: B) -> B {
        let magnitude = float & B::ONES.shifted_down(1);
        let with_one_zero = if magnitude == B::wrapping_from(0) { magnitude } else { float };
        if magnitude > self.infinity { self.nan_rank } else { self.encoding.encode(with_one_zero) }
    }
}

impl<B: Bits> Operator for FloatExtreme<B> {
    type Item = B;
    /// A float's rank and its bits.
    type Accumulator = (B, B);
    type Output = B;
    const MAY_ROUND: bool = false;

    #[inline(always)]
    fn lift(&self, item: B) -> (B, B) {
        (self.rank(item), item)
    }

    #[inline(always)]
    fn combine(&self, left: (B, B), right: (B, B)) -> (B, B) {
        if right.0 < left.0 { right } else { left }
    }

    #[inline(always)]
    fn finish(&self, (_, item): (B, B)) -> B {
        item
    }
}

/// The order in which the position of an extreme is sought: the two zeros are equal, and all NaNs come first or last.
///
/// A float's sign and magnitude become a two's complement integer, in which the zeros coincide. A bias then puts the numbers
/// at one end of the unsigned words and the NaNs of both signs at the other, where a clamp makes them equal. That takes no
/// comparison, and the multiplications run beside the integer pipeline.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ExtremeOrder {
    flip_if_negative: u64,
    /// 1 for the least number, and -1 for the greatest.
    scale: u64,
    /// What a negative float takes from the bias, to complete its negation.
    borrow_if_negative: u64,
    bias: u64,
    bounds: [u64; 2],
    /// The bits of a number that no other comes after.
    last: u64,
}

impl ExtremeOrder {
    /// The order of integers whose bits are a `B`.
    pub fn of_integers<B: Bits>(is_signed: bool, greatest: bool) -> Self {
        let encoding = if is_signed { Encoding::<B>::signed() } else { Encoding::unsigned() };
        let sign = Self::at_top(encoding.encode(B::wrapping_from(0))).into();
        let (scale, bias, encoding) =
            if greatest { (u64::MAX, !sign, encoding.reversed()) } else { (1, sign, encoding) };
        let last = encoding.decode(B::ONES).into();
        Self { flip_if_negative: 0, scale, borrow_if_negative: 0, bias, bounds: [0, u64::MAX], last }
    }

    /// The order of floats that have these bits for `infinity`.
    pub fn of_floats<B: Bits>(infinity: B, greatest: bool, propagates_nan: bool) -> Self {
        let (scale, top): (u64, u64) = (if greatest { u64::MAX } else { 1 }, Self::at_top(infinity).into());
        let (bias, bounds, last) = if propagates_nan {
            let last = if greatest { infinity ^ B::ONES ^ B::ONES.shifted_down(1) } else { infinity };
            (!top, [!(2 * top + 1), u64::MAX], last)
        } else {
            (top, [0, 2 * top + 1], B::ONES)
        };
        let flip_if_negative = B::Register::ONES.shifted_down(1).into();
        Self {
            flip_if_negative,
            scale,
            borrow_if_negative: scale.wrapping_neg(),
            bias,
            bounds,
            last: last.into(),
        }
    }

    #[inline(always)]
    fn at_top<B: Bits>(number: B) -> B::Register {
        Bits::wrapping_from(number.into() << (8 * (size_of::<B::Register>() - size_of::<B>())))
    }

    /// A word that compares as the number should. The order must be for `B`.
    #[inline(always)]
    pub fn rank<B: Bits>(&self, number: B) -> B::Register {
        let (word, narrow) = (Self::at_top(number), B::Register::wrapping_from);
        // A CPU's compiler moves this test out of its loops. For an integer, the scale and the bias only flip bits.
        #[cfg(feature = "cpu")]
        if self.flip_if_negative == 0 {
            return word ^ narrow(self.bias);
        }
        let (sign, flipped): (u64, u64) =
            (word.spread_sign().into(), (word ^ (word.spread_sign() & narrow(self.flip_if_negative))).into());
        let bias = narrow(sign.wrapping_mul(self.borrow_if_negative)).wrapping_add(narrow(self.bias));
        let rank = narrow(flipped.wrapping_mul(self.scale)).wrapping_add(bias);
        rank.max(narrow(self.bounds[0])).min(narrow(self.bounds[1]))
    }

    /// A number that no other comes after.
    #[inline(always)]
    pub fn last<B: Bits>(&self) -> B {
        B::wrapping_from(self.last)
    }
}
