//! Seeing numbers as the types that the built-in pipelines are compiled for, and their results as the user's again.

use upthrust_kernels::__private::{ElementLayout, OptionLayout, SignBit};

use crate::jobs::{Algorithm, ScalarJob, SequenceJob};
use crate::kind::Kind;
use crate::number::bits_of;
use crate::{DeviceSlice, Index, Number, TupleSequence};

/// Any bits are a valid number, and numbers of one width have one alignment. So this check is all that a cast needs.
fn assert_same_width<T: Number, U: Number>() {
    assert_eq!(Kind::of::<T>().bytes, Kind::of::<U>().bytes);
}

impl<T: Number> DeviceSlice<T> {
    /// The items' bits as numbers of another type, which must be as wide.
    pub(super) fn seen_as<U: Number>(&self) -> &DeviceSlice<U> {
        assert_same_width::<T, U>();
        // SAFETY: the two types are numbers of one width, and the result borrows the slice.
        unsafe { DeviceSlice::from_region(self.region()) }
    }

    pub(super) fn seen_as_mut<U: Number>(&mut self) -> &mut DeviceSlice<U> {
        assert_same_width::<T, U>();
        // SAFETY: the two types are numbers of one width, and the result borrows the slice mutably.
        unsafe { DeviceSlice::from_region_mut(self.region_mut()) }
    }

    /// The items as unsigned integers.
    pub(super) fn bits(&self) -> &DeviceSlice<T::DeviceBits> {
        self.seen_as()
    }

    pub(super) fn bits_mut(&mut self) -> &mut DeviceSlice<T::DeviceBits> {
        self.seen_as_mut()
    }

    /// The items as a type that adds and compares as they do: a float as itself, and an integer as its bits.
    pub(super) fn arithmetic(&self) -> &DeviceSlice<T::DeviceArithmetic> {
        self.seen_as()
    }

    pub(super) fn arithmetic_mut(&mut self) -> &mut DeviceSlice<T::DeviceArithmetic> {
        self.seen_as_mut()
    }

    /// A slice of as many bytes at the same address, for a pipeline that is told the items' real size.
    pub(super) fn as_bytes(&self) -> &DeviceSlice<u8> {
        // SAFETY: a number has at least one byte, and all its bytes are initialised.
        unsafe { DeviceSlice::from_region(self.region()) }
    }

    /// As many items of no size, for a pipeline that needs only their number.
    pub(super) fn without_items(&self) -> &DeviceSlice<()> {
        // SAFETY: items of no size are valid anywhere.
        unsafe { DeviceSlice::from_region(self.region()) }
    }
}

/// What tells a pipeline, which sees only their bits, whether indices are signed.
pub fn sign_of<I: Index>() -> SignBit {
    SignBit(Kind::of::<I>().sign_bit())
}

/// The lowest bits of a number, as a number of another type.
pub fn seen_as<T: Number, U: Number>(number: T) -> U {
    bytemuck::pod_read_unaligned(&bits_of(number).to_le_bytes()[..size_of::<U>()])
}

impl<'a, T: Number> ScalarJob<'a, ElementLayout<T>> {
    pub(super) fn seen_as<U: Number>(self) -> ScalarJob<'a, ElementLayout<U>> {
        assert_same_width::<T, U>();
        // SAFETY: the two types are numbers of one width.
        unsafe { self.reinterpret() }
    }
}

impl<'a, T: Number> ScalarJob<'a, OptionLayout<ElementLayout<T>>> {
    pub(super) fn seen_as<U: Number>(self) -> ScalarJob<'a, OptionLayout<ElementLayout<U>>> {
        assert_same_width::<T, U>();
        // SAFETY: the two types are numbers of one width, so the `repr(C)` options that hold them are laid out alike.
        unsafe { self.reinterpret() }
    }
}

impl<'a, T: Number, A: Algorithm> SequenceJob<'a, T, A> {
    pub(super) fn seen_as<U: Number>(self) -> SequenceJob<'a, U, A> {
        assert_same_width::<T, U>();
        // SAFETY: the two types are numbers of one width.
        unsafe { self.reinterpret() }
    }
}

impl<'a, K: Number, V: Number> SequenceJob<'a, (K, V)> {
    pub(super) fn seen_as_pairs<L: Number, W: Number>(self) -> TupleSequence<'a, (L, W)> {
        assert_same_width::<K, L>();
        assert_same_width::<V, W>();
        // SAFETY: each column's two types are numbers of one width.
        TupleSequence(unsafe { self.reinterpret() }.boxed())
    }
}

impl<'a, V: Number> SequenceJob<'a, (u64, V)> {
    /// Gives the keys of a keyed pipeline's results their real type, which must be that of the keys that it was given.
    pub(super) fn with_keys<K: Number, W: Number>(self) -> TupleSequence<'a, (K, W)> {
        // SAFETY: the keyed pipelines declare keys of 64 bits, but write them as wide as those that they read.
        let job: SequenceJob<'a, (K, V)> = unsafe { self.reinterpret() };
        job.seen_as_pairs()
    }
}
