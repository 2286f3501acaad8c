//! Runs of equal numbers.

use upthrust_kernels::__private::Whole;

use super::device_code::runs;
use crate::{DeviceSlice, DeviceVec, MemoryResource, Number, Result, Sequence, WithScratch};

impl<T: Number> DeviceSlice<T> {
    /// The first item of each run of equal ones. After a sort, that is each distinct item.
    ///
    /// Floats are equal if their bits are. Scratch is as for [`filter`](Self::filter).
    pub fn deduped(&self) -> impl Sequence<T> + '_ {
        let call = with_bits_of!(T, B => runs::deduped::<B>(self.seen_as()));
        // SAFETY: the pipeline gives the bits of the items.
        unsafe { call.into_sequence() }
    }
}

impl<T: Number> DeviceVec<T> {
    /// Keeps only the first item of each run, as [`deduped`](DeviceSlice::deduped) does. It waits, to learn the length.
    ///
    /// If it returns a fault of an earlier call, it has done its own work.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// let mut v = DeviceVec::from_slice(&Device::auto()?.stream(), &[4, 4, 1, 4, 4])?;
    /// v.dedup()?;
    /// assert_eq!(v.to_vec()?, [4, 1, 4]);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    pub fn dedup(&mut self) -> Result<()> {
        self.dedup_with(None)
    }

    fn dedup_with(&mut self, scratch: Option<&dyn MemoryResource>) -> Result<()> {
        let call = with_bits_of!(T, B => runs::dedup::<B>(self.seen_as_mut())).with_scratch(scratch);
        // SAFETY: the pipeline gives a count.
        let kept = unsafe { call.into_scalar::<Whole<usize>>() }.fetch()?.0;
        self.truncate(kept);
        self.stream().mailbox().take_fault()
    }
}

impl<T: Number> WithScratch<'_, T> {
    /// See [`DeviceVec::dedup`].
    pub fn dedup(self) -> Result<()> {
        self.vector.dedup_with(self.region.scratch())
    }
}
