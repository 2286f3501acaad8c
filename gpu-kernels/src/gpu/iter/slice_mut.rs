//! The methods of a mutable slice that are made of iterators.

use core::marker::PhantomData;

use super::DeviceIterator;
use super::lazy::adapted;
use crate::access::adaptors::{Identity, Reversed, Window};
use crate::gpu::fused::{Iter, MutItems, range};
use crate::gpu::grouping::ByPosition;
use crate::gpu::number::Integer;
use crate::gpu::slice::{Slice, SliceMut};
use crate::gpu::staging::Known;
use crate::gpu::terminals::{CheckedChunks, Effect, MutChunks, Sequence};

impl<'a, T: Copy> SliceMut<'a, T> {
    /// Sets each item to what `item` gives for its index.
    #[inline(always)]
    pub fn fill_with(self, item: impl Fn(usize) -> T + Sync) -> impl Effect {
        Iter::new(self.0.window(range(0..self.0.capacity).source)).map(item).write_to(self)
    }

    /// Chunks of `len` items to change, but for a shorter last one. One thread has each. A length of zero gives an error.
    #[doc = include_str!("../../../doc/chunks_mut.md")]
    #[inline(always)]
    pub fn chunks_mut(self, len: usize) -> Iter<MutChunks<'a, T>, Identity<'a>>
    where
        T: 'a,
    {
        Iter::new(MutChunks::every(self, len))
    }

    /// The chunks between neighbouring `offsets`, to change. One thread has each.
    ///
    /// A stage checks the offsets first. If they fall or pass the length, there are no chunks, and the call has a `BadOffset` error.
    #[inline(always)]
    pub fn chunks_at_mut<I: Integer>(self, offsets: Slice<'a, I>) -> impl DeviceIterator<Item = &'a mut [T]>
    where
        T: 'a,
    {
        adapted::<_, Known>(CheckedChunks(self, ByPosition::at(offsets)))
    }

    /// Reverses the order of the items.
    #[inline(always)]
    pub fn reverse(self) -> impl Effect
    where
        T: 'a,
    {
        let Slice { capacity, len, .. } = self.0;
        let half = |first| Window {
            source: MutItems::<'a>(self.0.span(), PhantomData),
            first,
            capacity: capacity / 2,
            count: len / 2,
        };
        let (front, back) = (Iter::new(half(0)), Iter::new(Reversed(half(len - len / 2))));
        front.zip(back).for_each(|(early, late)| core::mem::swap(early, late))
    }
}
