//! A device iterator as one of std's, for a loop inside a closure.

use core::ops::Range;

use super::DeviceIterator;
use super::lazy::{Adapted, Selecting};
use crate::access::Source;
use crate::gpu::fused::Iter;
use crate::gpu::staging::Staged;
use crate::operator::Select;

/// Reads the items of a device iterator one after another, in one thread.
#[derive(Clone)]
pub struct Serial<S, F> {
    items: Iter<S, F>,
    indices: Range<usize>,
}

impl<S: Source, F: Select<S::Item>> Serial<S, F> {
    #[inline(always)]
    fn kept(items: &Iter<S, F>, index: usize) -> Option<F::Output> {
        // SAFETY: the index is below the count, and a source that is `Copy` can be read by any thread. On the host, a read
        // of device memory panics.
        items.select.select(unsafe { items.source.read(index) })
    }
}

impl<S: Source, F: Select<S::Item>> Iterator for Serial<S, F> {
    type Item = F::Output;

    #[inline(always)]
    fn next(&mut self) -> Option<F::Output> {
        self.indices.find_map(|index| Self::kept(&self.items, index))
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (if F::KEEPS_ALL { self.indices.len() } else { 0 }, Some(self.indices.len()))
    }
}

impl<S: Source, F: Select<S::Item>> DoubleEndedIterator for Serial<S, F> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<F::Output> {
        self.indices.by_ref().rev().find_map(|index| Self::kept(&self.items, index))
    }
}

macro_rules! serial {
    ($($type:ident<$($parameter:ident),*>),*) => {$(
        impl<$($parameter),*> IntoIterator for $type<$($parameter),*>
        where
            Self: DeviceIterator<Source: Copy>,
        {
            type Item = <Self as DeviceIterator>::Item;
            type IntoIter = Serial<<Self as DeviceIterator>::Source, <Self as DeviceIterator>::Select>;

            #[inline(always)]
            fn into_iter(self) -> Self::IntoIter {
                let items = self.into_ready();
                // SAFETY: in a pipeline every source holds its count, so asking for it reads no memory.
                Serial { indices: 0..unsafe { items.source.count() }, items }
            }
        }
    )*};
}

serial!(Iter<S, F>, Selecting<I, G, P>, Adapted<A, P>);
