//! The order of a sort.

use std::ops::Range;

use upthrust_kernels::grid::sort::Radix;
use upthrust_kernels::key::{Bits, Encoding};

use crate::element::{Class, Kind};
use crate::{Error, Result};

/// A sort's direction, and which bits of the keys count. The default is ascending, by all of them.
///
/// Floats are in the order of `total_cmp`: -NaN, -∞, …, -0.0, 0.0, …, ∞, NaN. In either direction, equal
/// keys keep their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Order {
    descending: bool,
    bits: Option<(u32, u32)>,
}

impl Order {
    /// The least key first.
    pub const fn ascending() -> Self {
        Self { descending: false, bits: None }
    }

    /// The greatest key first.
    pub const fn descending() -> Self {
        Self { descending: true, bits: None }
    }

    /// Compares only these bits, counted from the least significant. Each eight fewer save a pass.
    ///
    /// They are the bits of the key as an unsigned number that has the key's order: a signed integer has its
    /// top bit flipped, and so has a float, whose other bits are flipped too if it is negative.
    #[must_use]
    pub const fn bits(self, range: Range<u32>) -> Self {
        Self { bits: Some((range.start, range.end)), ..self }
    }

    /// The bits that count in a key of `kind`.
    pub(super) fn bit_range(self, kind: Kind) -> Result<Range<u32>> {
        let width = 8 * kind.bytes as u32;
        let (start, end) = self.bits.unwrap_or((0, width));
        if start <= end && end <= width {
            Ok(start..end)
        } else {
            Err(Error::BadBitRange { start, end, width })
        }
    }

    /// The bits that count in an encoded key of `kind`.
    pub(super) fn mask(self, kind: Kind) -> Result<u64> {
        self.bit_range(kind)
            .map(|bits| !u64::MAX.unbounded_shl(bits.end) & u64::MAX.unbounded_shl(bits.start))
    }

    pub(super) fn encoding<K: Bits>(self, kind: Kind) -> Encoding<K> {
        encoding(kind, self.descending)
    }

    /// `None` if no bit counts.
    pub(super) fn radix<K: Bits>(self, kind: Kind) -> Result<Option<Radix<K>>> {
        let (Range { start, end }, encoding) = (self.bit_range(kind)?, self.encoding(kind));
        Ok((start < end).then_some(Radix { encoding, first_bit: start, end_bit: end }))
    }
}

/// Maps numbers of `kind`, whose bits are a `B`, to words in ascending or descending order.
pub fn encoding<B: Bits>(kind: Kind, descending: bool) -> Encoding<B> {
    let ascending = match kind.class {
        Class::Unsigned => Encoding::unsigned(),
        Class::Signed => Encoding::signed(),
        Class::Float | Class::BrainFloat => Encoding::float(),
    };
    if descending { ascending.reversed() } else { ascending }
}
