//! Operators that exist for the tests: they show a swapped operand, a foreign value or a repeated call.
//!
//! They are compiled with the built-ins so that a GPU can run them with no device build at hand.

use crate::operator::{Operator, Predicate};
use crate::simt::Global;

/// Composes maps `x -> a * x + b`, given as `[a, b]`. It is associative but not commutative.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Affine([u8; 0]);

impl Operator for Affine {
    type Item = [u32; 2];
    type Total = [u32; 2];
    type Output = [u32; 2];

    #[inline(always)]
    fn lift(&self, map: [u32; 2]) -> [u32; 2] {
        map
    }

    #[inline(always)]
    fn combine(&self, [a, b]: [u32; 2], [c, d]: [u32; 2]) -> [u32; 2] {
        [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
    }

    #[inline(always)]
    fn finish(&self, map: [u32; 2]) -> [u32; 2] {
        map
    }
}

/// Joins intervals `[tag, start, end]`, and counts each call on anything but two tagged neighbours.
///
/// Twelve bytes do not pack into a chunk, so this also takes the paths that move one item at a time.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Adjoin {
    /// The count of bad calls.
    pub complaints: Global<u64>,
}

impl Adjoin {
    /// Marks a real interval.
    pub const TAG: u32 = 0x7a9_1234;
}

impl Operator for Adjoin {
    type Item = [u32; 3];
    type Total = [u32; 3];
    type Output = [u32; 3];

    #[inline(always)]
    fn lift(&self, interval: [u32; 3]) -> [u32; 3] {
        interval
    }

    #[inline(always)]
    fn combine(&self, left: [u32; 3], right: [u32; 3]) -> [u32; 3] {
        if left[0] != Self::TAG || right[0] != Self::TAG || left[2] != right[1] {
            // SAFETY: the launch's arguments describe live memory, and the count is only changed atomically.
            unsafe { self.complaints.increase(1) };
        }
        [Self::TAG, left[1], right[2]]
    }

    #[inline(always)]
    fn finish(&self, interval: [u32; 3]) -> [u32; 3] {
        interval
    }
}

/// Keeps the records whose first word is odd, and counts the calls for each index.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TalliedOdd {
    /// One count for each record.
    pub calls: Global<u64>,
}

impl<const WORDS: usize> Predicate<[u32; WORDS]> for TalliedOdd {
    #[inline(always)]
    unsafe fn keeps(&self, index: usize, record: &[u32; WORDS]) -> bool {
        self.calls.offset(index).increase(1);
        record[0] % 2 == 1
    }
}
