//! Views of memory that someone else has allocated.

use super::{Region, View, ViewMut};
use crate::memory::layout_for;
use crate::{Element, Error, Result, Stream};

impl Stream {
    /// A view of `len` items at a raw device address. It neither copies nor waits.
    ///
    /// Device, managed and pinned memory will do. An address that is null, misaligned, in other host memory
    /// or on another GPU, or whose allocation is too short, gives an error that says which. The driver
    /// knows only its own allocations, so the end of a block within one cannot be checked.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let owner = DeviceVec::from_slice(&stream, &[2u8, 1])?;
    /// // SAFETY: the vector outlives the views, is on their stream, and is not used meanwhile.
    /// unsafe {
    ///     stream.view_raw_mut::<u8>(owner.as_device_ptr(), 2)?.sort()?;
    ///     assert_eq!(stream.view_raw::<u8>(owner.as_device_ptr(), 2)?.to_vec()?, [1, 2]);
    /// }
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    ///
    /// # Safety
    /// In this stream's order, the memory holds valid items, and nothing writes or frees it, until the work
    /// that is queued through the view is done.
    pub unsafe fn view_raw<'a, T: Element>(&self, address: u64, len: usize) -> Result<View<'a, T>> {
        // SAFETY: `lent_region` has checked the address, and the caller keeps the items valid and unwritten.
        Ok(unsafe { View::from_region(self.lent_region::<T>(address, len)?) })
    }

    /// Like [`view_raw`](Self::view_raw), to change the items.
    ///
    /// # Safety
    /// The conditions of [`view_raw`](Self::view_raw) hold, and nothing else reads the memory either. Items that are
    /// written before they are read need not be valid at first.
    pub unsafe fn view_raw_mut<'a, T: Element>(&self, address: u64, len: usize) -> Result<ViewMut<'a, T>> {
        // SAFETY: `lent_region` has checked the address, and the caller keeps all other uses away from the items.
        Ok(unsafe { ViewMut::from_region(self.lent_region::<T>(address, len)?) })
    }

    /// A [checked](Self::checked_region) region of someone else's memory.
    fn lent_region<T>(&self, address: u64, len: usize) -> Result<Region> {
        let mut region = self.checked_region::<T>(address, len)?;
        // An empty output can overflow, and a later view finds that fault by its address.
        if region.bytes() == 0 && address.is_multiple_of(align_of::<T>() as u64) {
            let pointer = self.device().backend().pointer_info(address)?;
            region.address = pointer.map_or(0, |pointer| pointer.address);
        }
        Ok(region.lent())
    }

    /// The region at a raw address, checked against what the driver knows. A region of no bytes may have any address.
    pub(crate) fn checked_region<T>(&self, address: u64, len: usize) -> Result<Region> {
        let (needed, alignment) = (layout_for(len, size_of::<T>())?.size(), align_of::<T>());
        if needed == 0 {
            return Ok(Region::new(self, 0, len, size_of::<T>()));
        } else if address == 0 {
            return Err(Error::NullAddress);
        } else if !address.is_multiple_of(alignment as u64) {
            return Err(Error::MisalignedAddress { address, alignment });
        }
        let pointer = self.device().backend().pointer_info(address)?.ok_or(Error::HostAddress { address })?;
        if pointer.is_on_other_gpu {
            let (expected, found) = (self.device().to_string(), "another GPU".to_owned());
            return Err(Error::DifferentDevices { expected, found });
        } else if pointer.bytes < needed {
            return Err(Error::AllocationTooShort { address, needed, available: pointer.bytes });
        }
        Ok(Region::new(self, pointer.address, len, size_of::<T>()))
    }
}
