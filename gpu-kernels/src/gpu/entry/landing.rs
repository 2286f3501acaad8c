//! How a pipeline's result is laid out in memory.
//!
//! No trait can tell an element from a tuple, since `bytemuck` might one day accept tuples. So the macro reads
//! the signature, and spells the result's type with the markers here.

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use super::{Frame, Plain, Visitor, mix};
use crate::gpu::{Effect, Scalar, Sequence};
use crate::grid::Faults;
use crate::sequence::{Destination, Span};
use crate::simt::Mark;

/// Marks an element.
pub struct Whole<T>(PhantomData<T>);

/// Marks an `Option`.
pub struct Optional<L>(PhantomData<L>);

impl<T> Mark for Whole<T> {
    const VALUE: u64 = Plain::<T>::VALUE;
}

impl<L: Mark> Mark for Optional<L> {
    const VALUE: u64 = mix(&[5, L::VALUE]);
}

/// The layout of a scalar.
pub trait Landing: Mark {
    /// What the user sees.
    type Value;

    /// The same with a fixed layout.
    type Stored: Copy;

    /// Whether the two are one type.
    const IS_WHOLE: bool = false;

    /// Lays a value out.
    fn store(value: Self::Value) -> Self::Stored;

    /// Takes it back.
    fn restore(stored: Self::Stored) -> Self::Value;
}

impl<T: Copy> Landing for Whole<T> {
    type Value = T;
    type Stored = T;
    const IS_WHOLE: bool = true;

    #[inline(always)]
    fn store(value: T) -> T {
        value
    }

    fn restore(stored: T) -> T {
        stored
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct StoredOption<T: Copy> {
    value: MaybeUninit<T>,
    is_some: bool,
}

impl<L: Landing> Landing for Optional<L> {
    type Value = Option<L::Value>;
    type Stored = StoredOption<L::Stored>;

    #[inline(always)]
    fn store(value: Self::Value) -> Self::Stored {
        let is_some = value.is_some();
        StoredOption {
            value: value.map_or(MaybeUninit::uninit(), |value| MaybeUninit::new(L::store(value))),
            is_some,
        }
    }

    fn restore(stored: Self::Stored) -> Self::Value {
        // SAFETY: `store` sets the flag only with the value.
        stored.is_some.then(|| L::restore(unsafe { stored.value.assume_init() }))
    }
}

/// The layout of a sequence: a column for an element, or one for each part of a tuple.
pub trait Outputs: Mark {
    /// What the user sees.
    type Item;

    /// Writes items to the frame's outputs.
    fn destination(frame: &Frame) -> impl Destination<Item = Self::Item>;
}

impl<T: Copy> Outputs for Whole<T> {
    type Item = T;

    #[inline(always)]
    fn destination(frame: &Frame) -> impl Destination<Item = T> {
        frame.outputs[0].cast::<T>()
    }
}

macro_rules! tuple {
    ($($part:ident $_:ident $index:tt),*) => {
        impl<$($part: Mark),*> Mark for ($($part,)*) {
            const VALUE: u64 = mix(&[6, $($part::VALUE),*]);
        }

        impl<$($part: Copy),*> Outputs for ($(Whole<$part>,)*) {
            type Item = ($($part,)*);

            #[inline(always)]
            fn destination(frame: &Frame) -> impl Destination<Item = Self::Item> {
                ($(frame.outputs[$index].cast::<$part>(),)*)
            }
        }

        const _: () = {
            #[derive(Clone, Copy)]
            #[repr(C)]
            pub struct StoredTuple<$($part),*>($($part),*);

            impl<$($part: Landing),*> Landing for ($($part,)*) {
                type Value = ($($part::Value,)*);
                type Stored = StoredTuple<$($part::Stored),*>;

                #[inline(always)]
                fn store(value: Self::Value) -> Self::Stored {
                    StoredTuple($($part::store(value.$index)),*)
                }

                fn restore(stored: Self::Stored) -> Self::Value {
                    ($($part::restore(stored.$index),)*)
                }
            }
        };
    };
}

for_each_tuple!(tuple);

/// The place for a scalar. It may be a view that the device has cut to nothing.
struct ResultPlace<L: Landing> {
    place: Span<L::Stored>,
    faults: Faults,
}

impl<L: Landing> Destination for ResultPlace<L> {
    type Item = L::Value;
    const ITEM_BYTES: usize = size_of::<L::Stored>();

    #[inline(always)]
    unsafe fn room(&self) -> usize {
        1
    }

    #[inline(always)]
    unsafe fn write(&self, _: usize, value: L::Value) {
        let room = self.place.room();
        self.faults.check_room(1, room);
        if room > 0 {
            self.place.write(0, L::store(value));
        }
    }
}

/// Visits a plan that gives a scalar.
///
/// # Safety
/// As for [`Visitor::visit`].
#[inline(always)]
pub unsafe fn scalar<V: Visitor, L: Landing>(plan: impl Scalar<L::Value>, frame: &Frame) -> V::Output {
    plan.drive::<V>(frame, ResultPlace::<L> { place: frame.outputs[0].cast(), faults: frame.faults })
}

/// Visits a plan that gives a sequence.
///
/// # Safety
/// As for [`Visitor::visit`].
#[inline(always)]
pub unsafe fn sequence<V: Visitor, O: Outputs>(plan: impl Sequence<O::Item>, frame: &Frame) -> V::Output {
    plan.drive::<V, _>(frame, O::destination(frame))
}

/// Visits a plan that gives nothing.
///
/// # Safety
/// As for [`Visitor::visit`].
#[inline(always)]
pub unsafe fn effect<V: Visitor>(plan: impl Effect, frame: &Frame) -> V::Output {
    plan.drive::<V>(frame)
}
