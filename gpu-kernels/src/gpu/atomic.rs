//! Updating a slice from many threads at once.

use core::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicI32, AtomicI64, AtomicIsize, AtomicU32, AtomicU64, AtomicUsize};

use super::number::Number;
use super::slice::{Slice, SliceMut};
use crate::simt::{add_f32, add_f64, fence, fence_in_total_order};

/// A slice that any number of closures and threads can update at once, from
/// [`into_atomic`](SliceMut::into_atomic).
///
/// Each method returns what the item was. The updates are relaxed, and order no other memory, unless they are
/// [`ordered`](Self::ordered). An index
/// that is out of range is skipped and gives zero, and whoever reads the call's results gets an error.
#[doc = include_str!("../../doc/atomic.md")]
#[derive(Clone, Copy)]
pub struct AtomicSlice<'a, T: Copy>(pub(super) Slice<'a, T>, Ordering);

impl<'a, T: Copy> SliceMut<'a, T> {
    /// The items, for any number of closures and threads to update at once.
    #[inline(always)]
    pub fn into_atomic(self) -> AtomicSlice<'a, T>
    where
        T: AtomicNumber,
    {
        AtomicSlice(self.0, Relaxed)
    }
}

/// A number of 32 or 64 bits, which the GPU can update atomically.
#[diagnostic::on_unimplemented(
    message = "there are no atomics on `{Self}`",
    note = "use an integer or a float of 32 or 64 bits"
)]
pub trait AtomicNumber: Number {
    /// # Safety
    /// `place` holds a number, and is used only atomically.
    #[doc(hidden)]
    unsafe fn update(place: *mut Self, update: Update<Self>) -> Self;
}

/// An integer of 32 or 64 bits.
pub trait AtomicInteger: AtomicNumber + Eq {}

#[derive(Clone, Copy)]
pub enum Update<T> {
    Load,
    Store(T),
    Swap(T),
    Add(T),
    Subtract(T),
    Min(T),
    Max(T),
    And(T),
    Or(T),
    Xor(T),
    Exchange { current: T, new: T },
}

macro_rules! updates {
    ($($(#[$doc:meta])* $name:ident => $update:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        #[track_caller]
        pub fn $name(&self, index: usize, value: T) -> T {
            self.update(index, Update::$update(value))
        }
    )*};
}

impl<T: AtomicNumber> AtomicSlice<'_, T> {
    /// See [`Slice::len`].
    #[inline(always)]
    #[track_caller]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether [`len`](Self::len) is zero.
    #[inline(always)]
    #[track_caller]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The same items, with `order` for every access. It holds among all the GPU's threads.
    ///
    /// A thread that acquires what another has released sees all that the other wrote before, to any atomic slice.
    #[inline(always)]
    #[must_use]
    pub fn ordered(self, order: Ordering) -> Self {
        Self(self.0, order)
    }

    /// Writes the item.
    #[inline(always)]
    #[track_caller]
    pub fn store(&self, index: usize, value: T) {
        self.update(index, Update::Store(value));
    }

    /// Reads the item.
    #[inline(always)]
    #[track_caller]
    pub fn load(&self, index: usize) -> T {
        self.update(index, Update::Load)
    }

    updates! {
        /// Replaces the item.
        swap => Swap;
        /// Adds to the item. Integers wrap. Floats round in an order that changes from run to run, and on a GPU a
        /// subnormal `f32` counts as zero.
        fetch_add => Add;
        /// Subtracts from the item, as [`fetch_add`](Self::fetch_add) adds.
        fetch_sub => Subtract;
        /// Keeps the lesser of the two. NaN loses.
        fetch_min => Min;
        /// Keeps the greater of the two. NaN loses.
        fetch_max => Max;
    }

    #[inline(always)]
    #[track_caller]
    fn update(&self, index: usize, update: Update<T>) -> T {
        if !self.0.admits(index) {
            return T::ZERO;
        }
        // In PTX, a fence before a relaxed write makes it a release, and a fence after a relaxed read makes it an acquire.
        match self.1 {
            SeqCst => fence_in_total_order(),
            Release | AcqRel if !matches!(update, Update::Load) => fence(),
            _ => {}
        }
        // SAFETY: the item is in the slice, which has been given up for atomic use.
        let found = unsafe { T::update(self.0.start.offset(index).to_update(), update) };
        if matches!(self.1, Acquire | AcqRel | SeqCst) && !matches!(update, Update::Store(_)) {
            fence();
        }
        found
    }
}

impl<T: AtomicInteger> AtomicSlice<'_, T> {
    updates! {
        /// Clears the bits that `value` lacks.
        fetch_and => And;
        /// Sets the bits of `value`.
        fetch_or => Or;
        /// Flips the bits of `value`.
        fetch_xor => Xor;
    }

    /// Replaces the item by `new` if it is `current`, and says whether it did.
    #[inline(always)]
    #[track_caller]
    pub fn compare_exchange(&self, index: usize, current: T, new: T) -> Result<T, T> {
        let found = self.update(index, Update::Exchange { current, new });
        if found == current && index < self.0.len { Ok(found) } else { Err(found) }
    }
}

macro_rules! integers {
    ($($integer:ty: $atomic:ty),*) => {$(
        impl AtomicInteger for $integer {}

        impl AtomicNumber for $integer {
            #[inline(always)]
            unsafe fn update(place: *mut Self, update: Update<Self>) -> Self {
                let place = <$atomic>::from_ptr(place);
                match update {
                    Update::Load => place.load(Relaxed),
                    Update::Store(value) => {
                        place.store(value, Relaxed);
                        value
                    }
                    Update::Swap(value) => place.swap(value, Relaxed),
                    Update::Add(value) => place.fetch_add(value, Relaxed),
                    Update::Subtract(value) => place.fetch_sub(value, Relaxed),
                    Update::Min(value) => place.fetch_min(value, Relaxed),
                    Update::Max(value) => place.fetch_max(value, Relaxed),
                    Update::And(value) => place.fetch_and(value, Relaxed),
                    Update::Or(value) => place.fetch_or(value, Relaxed),
                    Update::Xor(value) => place.fetch_xor(value, Relaxed),
                    Update::Exchange { current, new } => {
                        place.compare_exchange(current, new, Relaxed, Relaxed).unwrap_or_else(|found| found)
                    }
                }
            }
        }
    )*};
}

macro_rules! floats {
    ($($float:ident: $atomic:ty, $add:ident),*) => {$(
        impl AtomicNumber for $float {
            #[inline(always)]
            unsafe fn update(place: *mut Self, update: Update<Self>) -> Self {
                let bits = <$atomic>::from_ptr(place.cast());
                let keep = |choose: fn($float, $float) -> $float, value| {
                    let change = |old| Some(choose($float::from_bits(old), value).to_bits()).filter(|&new| new != old);
                    $float::from_bits(bits.try_update(Relaxed, Relaxed, change).unwrap_or_else(|found| found))
                };
                match update {
                    Update::Store(value) => {
                        bits.store(value.to_bits(), Relaxed);
                        value
                    }
                    Update::Swap(value) => $float::from_bits(bits.swap(value.to_bits(), Relaxed)),
                    Update::Add(value) => $add(place, value),
                    Update::Subtract(value) => $add(place, -value),
                    Update::Min(value) => keep($float::min, value),
                    Update::Max(value) => keep($float::max, value),
                    // Only `Load` gets here: the other updates are offered for integers alone.
                    _ => $float::from_bits(bits.load(Relaxed)),
                }
            }
        }
    )*};
}

integers!(u32: AtomicU32, i32: AtomicI32, u64: AtomicU64, i64: AtomicI64, usize: AtomicUsize, isize: AtomicIsize);
floats!(f32: AtomicU32, add_f32, f64: AtomicU64, add_f64);
