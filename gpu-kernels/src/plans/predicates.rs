//! The tests that need no closure.

use crate::key::{Bits, Encoding};
use crate::operator::{Operator, Predicate};
use crate::sequence::{Source, Span};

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
    /// Whether it is the numbers outside that pass.
    pub negated: bool,
}

impl<B: Bits> InRange<B> {
    #[inline(always)]
    fn passes(&self, number: B) -> bool {
        (self.encoding.encode(number).wrapping_sub(self.first) <= self.span) != self.negated
    }
}

impl<B: Bits> Predicate<B> for InRange<B> {
    #[inline(always)]
    unsafe fn keeps(&self, _: usize, item: &B) -> bool {
        self.passes(*item)
    }
}

/// Keeps the items whose byte in the mask is not zero.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Mask(pub Span<u8>);

impl<T> Predicate<T> for Mask {
    #[inline(always)]
    unsafe fn limit(&self) -> usize {
        self.0.count()
    }

    #[inline(always)]
    unsafe fn keeps(&self, index: usize, _: &T) -> bool {
        self.0.read(index) != 0
    }
}

/// Counts the numbers that pass a test.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Count<B>(pub InRange<B>);

impl<B: Bits> Operator for Count<B> {
    type Item = B;
    type Total = usize;
    type Output = usize;
    const COMMUTATIVE: bool = true;
    const EXACT: bool = true;

    #[inline(always)]
    fn lift(&self, item: B) -> usize {
        self.0.passes(item).into()
    }

    #[inline(always)]
    fn combine(&self, left: usize, right: usize) -> usize {
        left + right
    }

    #[inline(always)]
    fn finish(&self, total: usize) -> usize {
        total
    }
}
