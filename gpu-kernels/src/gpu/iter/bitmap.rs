//! Bytes as a bitmap, with the least significant bit of each first, as in Arrow's validity bitmaps.

use core::ops::Range;

use super::{DeviceIterator, Rereadable};
use crate::gpu::fused::range;
use crate::gpu::slice::Slice;

impl<'a> Slice<'a, u8> {
    /// These bits of the bytes, the least significant of each byte first. For an Arrow array, the range is `offset..offset + len`.
    ///
    /// If a bit lies past the last byte, whoever reads the results gets an `IndexOutOfRange` error.
    #[doc = include_str!("../../../doc/bitmap.md")]
    #[inline(always)]
    pub fn bits(self, bits: Range<usize>) -> impl Rereadable<Item = bool> + use<'a> {
        let indices = range(bits);
        indices.map(|bit| bit / 8).gather(self).zip(indices).map(|(byte, bit)| byte >> (bit % 8) & 1 == 1)
    }

    /// One of the [`bits`](Self::bits), inside a closure.
    ///
    /// # Panics
    /// If it lies past the last byte.
    #[inline(always)]
    #[track_caller]
    pub fn bit(&self, index: usize) -> bool {
        self[index / 8] >> (index % 8) & 1 == 1
    }
}
