//! What can stand for an iterator, and several of them side by side.

use core::ops::ControlFlow::Continue;

use super::DeviceIterator;
use super::lazy::{Adapted, Placing, SelectOf, SourceOf, adapted};
use crate::abi::{Executor, Flow, Steps};
use crate::access::Span;
use crate::access::adaptors::{Identity, Window};
use crate::gpu::fused::{Iter, MutItems};
use crate::gpu::slice::{Slice, SliceMut};
use crate::gpu::staging::Staged;

/// What can be zipped, chained, merged or joined: an iterator, a slice, or a tuple of two to eight such.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a device iterator",
    note = "pass a `Slice`, a `SliceMut`, `range(..)`, an iterator of one of those, or a tuple of them"
)]
pub trait IntoDeviceIterator {
    /// What the iterator gives.
    type Item;

    /// The iterator's type.
    type Iter: DeviceIterator<Item = Self::Item>;

    /// The iterator.
    fn into_device_iter(self) -> Self::Iter;
}

#[diagnostic::do_not_recommend]
impl<I: DeviceIterator> IntoDeviceIterator for I {
    type Item = I::Item;
    type Iter = I;

    #[inline(always)]
    fn into_device_iter(self) -> I {
        self
    }
}

impl<'a, T: Copy> IntoDeviceIterator for Slice<'a, T> {
    type Item = T;
    type Iter = Iter<Window<Span<T>>, Identity<'a>>;

    #[inline(always)]
    fn into_device_iter(self) -> Self::Iter {
        self.iter()
    }
}

impl<'a, T: Copy + 'a> IntoDeviceIterator for SliceMut<'a, T> {
    type Item = &'a mut T;
    type Iter = Iter<Window<MutItems<'a, T>>, Identity<'a>>;

    #[inline(always)]
    fn into_device_iter(self) -> Self::Iter {
        self.iter_mut()
    }
}

/// A tuple of iterators, side by side.
#[derive(Clone, Copy)]
pub struct Zip<T>(T);

macro_rules! zipped {
    ($($part:ident $_:ident $index:tt),*) => {
        impl<$($part: DeviceIterator),*> Staged for Zip<($($part,)*)> {
            type Ready = Iter<($(SourceOf<$part>,)*), ($(SelectOf<$part>,)*)>;
            const HAS_STEPS: bool = $(Placing::<$part>::HAS_STEPS)||*;

            #[inline(always)]
            unsafe fn prepare<V: Executor>(self, steps: &mut Steps<'_, V>) -> Flow<V, Self::Ready> {
                let parts = ($(Placing(self.0.$index).prepare(steps)?,)*);
                Continue(Iter { source: ($(parts.$index.source,)*), select: ($(parts.$index.select,)*) })
            }
        }

        impl<$($part: IntoDeviceIterator),*> IntoDeviceIterator for ($($part,)*) {
            type Item = ($($part::Item,)*);
            type Iter = Adapted<Zip<($($part::Iter,)*)>>;

            #[inline(always)]
            fn into_device_iter(self) -> Self::Iter {
                adapted(Zip(($(self.$index.into_device_iter(),)*)))
            }
        }
    };
}

for_each_tuple!(zipped);

/// A tuple of two to eight slices or iterators, side by side: `zip((xs, ys, zs)).map(|(x, y, z)| ..)`.
///
/// Their lengths must be equal, as for [`DeviceIterator::zip`].
#[inline(always)]
pub fn zip<Z: IntoDeviceIterator>(columns: Z) -> Z::Iter {
    columns.into_device_iter()
}
