//! The operators that reductions and scans share: closures, sums and products.

use core::marker::PhantomData;
use core::mem::transmute_copy;

use crate::gpu::number::Number;
use crate::operator::{Atomic, Operator, accumulates_items};
use crate::simt::{Chunk, Word};

/// A closure as an operator.
pub struct Combine<T, F, const COMMUTATIVE: bool, const MAY_ROUND: bool = true>(F, PhantomData<fn(T)>);

impl<T, F: Copy, const COMMUTATIVE: bool, const MAY_ROUND: bool> Clone
    for Combine<T, F, COMMUTATIVE, MAY_ROUND>
{
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, F: Copy, const COMMUTATIVE: bool, const MAY_ROUND: bool> Copy
    for Combine<T, F, COMMUTATIVE, MAY_ROUND>
{
}

impl<T, F: Fn(T, T) -> T> Combine<T, F, false> {
    #[inline(always)]
    pub fn in_order(combine: F) -> Self {
        Self(combine, PhantomData)
    }
}

impl<T, F: Fn(T, T) -> T> Combine<T, F, true> {
    #[inline(always)]
    pub fn in_any_order(combine: F) -> Self {
        Self(combine, PhantomData)
    }
}

impl<T, F, const COMMUTATIVE: bool> Combine<T, F, COMMUTATIVE> {
    /// Says that every grouping gives the same result, so that the CPU back end need not follow the GPU's.
    #[inline(always)]
    pub fn never_rounding(self) -> Combine<T, F, COMMUTATIVE, false> {
        Combine(self.0, PhantomData)
    }
}

impl<T: Copy, F: Fn(T, T) -> T, const COMMUTATIVE: bool, const MAY_ROUND: bool> Operator
    for Combine<T, F, COMMUTATIVE, MAY_ROUND>
{
    type Item = T;
    type Accumulator = T;
    type Output = T;
    const COMMUTATIVE: bool = COMMUTATIVE;
    const MAY_ROUND: bool = MAY_ROUND;

    accumulates_items!(|operator, left, right| operator.0(left, right));
}

#[derive(Clone, Copy)]
pub struct Arithmetic<T, const MULTIPLIES: bool>(PhantomData<T>);
pub type Sum<T> = Arithmetic<T, false>;
pub type Product<T> = Arithmetic<T, true>;

impl<T, const MULTIPLIES: bool> Arithmetic<T, MULTIPLIES> {
    #[inline(always)]
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<T: Number, const MULTIPLIES: bool> Operator for Arithmetic<T, MULTIPLIES> {
    type Item = T;
    type Accumulator = T::Accumulator;
    type Output = T;
    const COMMUTATIVE: bool = true;
    const EXACT: bool = T::FLOAT_ZERO.is_none();
    const ATOMIC: Option<Atomic> = if Self::EXACT && !MULTIPLIES { Some(Atomic::Add) } else { None };
    const FLOAT_ZERO: Option<T::Accumulator> = if MULTIPLIES { None } else { T::FLOAT_ZERO };

    #[inline(always)]
    fn lift(&self, item: T) -> T::Accumulator {
        item.to_accumulator()
    }

    #[inline(always)]
    fn combine(&self, left: T::Accumulator, right: T::Accumulator) -> T::Accumulator {
        if MULTIPLIES { T::multiply_accumulators(left, right) } else { T::add_accumulators(left, right) }
    }

    #[inline(always)]
    fn two_sum(&self, left: T::Accumulator, right: T::Accumulator) -> (T::Accumulator, T::Accumulator) {
        if MULTIPLIES { (left, right) } else { T::two_sum(left, right) }
    }

    #[inline(always)]
    fn finish(&self, accumulator: T::Accumulator) -> T {
        T::from_accumulator(accumulator)
    }

    #[inline(always)]
    unsafe fn fold_chunk(&self, chunk: Chunk) -> Option<T::Accumulator> {
        if const { !Self::ADDS_BYTES } {
            return None;
        }
        let mut sums = 0;
        unroll!(index in 0..4 => {
            let [even, odd] = spread_bytes(chunk.0[index as usize % 4]);
            sums += even + odd;
        });
        Some(transmute_copy(&((sums + (sums >> 16)) as u8)))
    }

    #[inline(always)]
    unsafe fn scan_chunk(
        &self,
        mut chunk: Chunk,
        before: Option<T::Accumulator>,
        exclusive: bool,
    ) -> Option<(Chunk, T::Accumulator)> {
        if const { !Self::ADDS_BYTES } {
            return None;
        }
        let mut carry = before.map_or(0, |sum| u32::from(transmute_copy::<_, u8>(&sum)));
        let shift = 8 * u32::from(exclusive);
        unroll!(index in 0..4 => {
            let word = &mut chunk.0[index as usize % 4];
            let [even, odd] = spread_bytes(*word);
            let through_odd = (even + odd + carry).wrapping_mul(0x1_0001);
            let through = (through_odd - odd) & LOW_BYTES | (through_odd & LOW_BYTES) << 8;
            *word = Word::new(through << shift | carry & ((1 << shift) - 1));
            carry = through >> 24;
        });
        Some((chunk, transmute_copy(&(carry as u8))))
    }
}

impl<T: Number, const MULTIPLIES: bool> Arithmetic<T, MULTIPLIES> {
    /// Whether the operator adds `u8` or `i8`, which are their own accumulators. Four of those are added in one register.
    const ADDS_BYTES: bool = !MULTIPLIES && size_of::<T::Accumulator>() == 1;
}

const LOW_BYTES: u32 = 0x00ff_00ff;

/// The even bytes of a word and its odd bytes, each with an empty byte above it for the carries.
#[inline(always)]
unsafe fn spread_bytes(word: Word) -> [u32; 2] {
    let word = word.assume_init();
    [word & LOW_BYTES, word >> 8 & LOW_BYTES]
}
