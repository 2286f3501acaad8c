//! cust's streams and buffers, and our slices as its pointers.

use cust::memory::{DeviceCopy, DevicePointer};

use crate::{DeviceSlice, Element, Result, Stream, View, ViewMut};

impl Stream {
    /// Runs on one of cust's streams, in its context.
    ///
    /// # Safety
    /// As for [`from_raw`](Self::from_raw).
    pub unsafe fn from_cust(stream: &cust::stream::Stream) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::from_raw(stream.as_inner().cast()) }
    }

    /// A view of a cust `DeviceBuffer` or `DeviceSlice`, with no copy.
    ///
    /// # Safety
    /// As for [`view_raw`](Self::view_raw). cust tracks no streams, and its slices are `Copy`, so the borrow
    /// proves neither that the memory is alive nor that nothing else writes it.
    pub unsafe fn view_cust<'a, T: Element + DeviceCopy>(
        &self,
        slice: &'a cust::memory::DeviceSlice<T>,
    ) -> Result<View<'a, T>> {
        // SAFETY: the caller's promise.
        unsafe { self.view_raw(slice.as_device_ptr().as_raw(), slice.len()) }
    }

    /// Like [`view_cust`](Self::view_cust), to change the items.
    ///
    /// # Safety
    /// As for [`view_raw_mut`](Self::view_raw_mut).
    pub unsafe fn view_cust_mut<'a, T: Element + DeviceCopy>(
        &self,
        slice: &'a mut cust::memory::DeviceSlice<T>,
    ) -> Result<ViewMut<'a, T>> {
        // SAFETY: the caller's promise.
        unsafe { self.view_raw_mut(slice.as_device_ptr().as_raw(), slice.len()) }
    }
}

impl<T: DeviceCopy> DeviceSlice<T> {
    /// The address of the first item, for cust's `launch!`. Launch on the stream that the items belong to.
    pub fn as_cust_ptr(&self) -> DevicePointer<T> {
        DevicePointer::from_raw(self.as_device_ptr())
    }
}
