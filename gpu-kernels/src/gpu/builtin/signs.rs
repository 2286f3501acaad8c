//! Indices and counts that are signed or not as the host says, so that one kernel serves both.

use crate::gpu::number::Integer;
use crate::gpu::slice::Slice;

/// The sign bit of some indices or counts, or zero if they are unsigned.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SignBit(pub u64);

impl SignBit {
    /// The index with these `bits`. A negative one is sign-extended, and so is past the end of any slice.
    #[inline(always)]
    pub fn index<I: Integer>(self, bits: I) -> usize {
        if const { size_of::<I>() == size_of::<usize>() } {
            return bits.as_index();
        }
        let sign = (bits.as_index() as u32 & self.0 as u32).cast_signed() >> 31;
        bits.as_index() | (sign as usize) << 32
    }

    #[inline(always)]
    fn is_negative<I: Integer>(self, bits: I) -> bool {
        bits.as_index() & self.0 as usize != 0
    }

    /// The count with these `bits`, which is one of `counts`. A negative one gives zero, and is recorded for the host.
    #[inline(always)]
    pub fn count<I: Integer>(self, counts: Slice<'_, I>, bits: I) -> usize {
        if self.is_negative(bits) {
            counts.scope.refuse_count(self.index(bits));
            return 0;
        }
        bits.as_index()
    }

    /// Whether `len` items from each of the `starts` are surely within its slice of so many `items`. This takes far fewer
    /// instructions than [`count`](Self::count) and [`admits_range`](Self::admits_range), and records nothing.
    #[inline(always)]
    pub fn are_within<I: Integer>(self, starts: [I; 2], len: I, items: [usize; 2]) -> bool {
        let ([first, second], len) = ([starts[0].as_index(), starts[1].as_index()], len.as_index());
        // No sum of two numbers without their top bits overflows.
        let is_small = (first | second | len) & (self.0 as usize | 1 << (usize::BITS - 1)) == 0;
        is_small & (first.wrapping_add(len) <= items[0]) & (second.wrapping_add(len) <= items[1])
    }

    /// Whether `items` has `len` items from `start` on. If not, that is recorded for the host. An empty range may start
    /// anywhere but at a negative index.
    #[inline(always)]
    pub fn admits_range<T: Copy, I: Integer>(self, items: Slice<'_, T>, start: I, len: usize) -> bool {
        let is_negative = self.is_negative(start);
        let reach = if is_negative { 0 } else { len.wrapping_sub(1) };
        (len == 0 && !is_negative) || items.admits(self.index(start).saturating_add(reach))
    }
}
