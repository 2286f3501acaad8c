//! Counting and listing the set flags of a mask.

use std::ops::Deref;

use crate::builtins::masks;
use crate::{DeviceSlice, Scalar, Sequence};

/// The methods of a `DeviceSlice<bool>`, which dereferences to this. Both methods read the flags once, 16 at a time, wherever the mask starts.
///
/// ```
/// # use upthrust::prelude::*;
/// # let stream = Device::auto()?.stream();
/// let mask = DeviceVec::from_slice(&stream, &[true, false, false, true])?;
/// assert_eq!((mask.count().get()?, mask.nonzero().to_vec()?), (2, vec![0, 3]));
/// # Ok::<(), upthrust::Error>(())
/// ```
// As a method of the slice, `count` would clash with that of numbers: rustc allows that `bool` may one day be a `Number`.
#[repr(transparent)]
pub struct Mask(DeviceSlice<bool>);

impl Deref for DeviceSlice<bool> {
    type Target = Mask;

    fn deref(&self) -> &Mask {
        // SAFETY: `Mask` is a transparent wrapper of the slice.
        unsafe { &*(std::ptr::from_ref(self) as *const Mask) }
    }
}

impl Mask {
    /// How many flags are set. It is one launch, and takes no scratch.
    #[track_caller]
    pub fn count(&self) -> impl Scalar<usize> + '_ {
        masks::count_flags(self.flags()).named("count")
    }

    /// The indices of the set flags, in rising order. Scratch is about a bit for each flag.
    ///
    /// `collect` and `to_vec` first count the results and wait for that, so they allocate only what those need.
    #[track_caller]
    pub fn nonzero(&self) -> impl Sequence<usize> + '_ {
        masks::nonzero(self.flags())
    }

    fn flags(&self) -> &DeviceSlice<u8> {
        // SAFETY: a `bool` is a valid `u8`, and the result borrows the slice.
        unsafe { DeviceSlice::from_region(self.0.region()) }
    }
}
