//! Reading, writing, copying and filling a slice.

use std::mem::MaybeUninit;
use std::slice;

use super::{DeviceSlice, Operation, Region, transfer};
use crate::{Element, Error, Result};

impl<T: Element> DeviceSlice<T> {
    /// Copies the items to the host. It waits.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        // SAFETY: the slice holds valid items.
        unsafe { self.region().resolve()?.to_vec() }
    }

    /// Copies the items into `out`, which must be equally long. It waits.
    pub fn copy_to_slice(&self, out: &mut [T]) -> Result<()> {
        let region = self.region().resolve()?;
        Error::check_lengths(region.len, out.len())?;
        // A fault is returned now, so that a failed call leaves `out` as it was.
        region.stream.synchronize()?;
        // SAFETY: the slice holds valid items, and `out` is as long.
        unsafe { region.stream.queue().download(out.as_mut_ptr().cast(), region.address, region.bytes()) }
    }

    /// Replaces the items with `items`, which must be equally many. It returns once it has read them.
    pub fn copy_from_slice(&mut self, items: &[T]) -> Result<()> {
        let region = self.region().resolve()?;
        Error::check_lengths(region.len, items.len())?;
        // SAFETY: the slice is borrowed mutably, and is as long as `items`.
        unsafe { region.stream.queue().upload(region.address, items.as_ptr().cast(), region.bytes()) }
    }

    /// Replaces the items with those of `source`, which must have the same [`len`](Self::len) and device. It takes no scratch.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let (mut a, mut b) = (DeviceVec::zeros(&stream, 3)?, DeviceVec::zeros(&stream, 3)?);
    /// a.copy_from_slice(&[1, 2, 3])?;
    /// b.copy_from(&a)?;
    /// b.write(0, 9)?;
    /// a.fill(7)?;
    ///
    /// let mut on_host = [0; 3];
    /// b.copy_to_slice(&mut on_host)?;
    /// assert_eq!((on_host, a.to_device_vec()?.to_vec()?), ([9, 2, 3], vec![7; 3]));
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        Error::check_lengths(self.len(), source.len())?;
        let operation = Operation::in_place("copy", &[self.region(), source.region()])?;
        // SAFETY: the borrows keep the two apart, and the bounds are equal.
        unsafe { transfer::copy(&operation, self.region(), source.region()) }
    }

    /// The item at `index`, or [`Error::OutOfBounds`]. It waits.
    pub fn read(&self, index: usize) -> Result<T> {
        // SAFETY: the slice holds valid items.
        Ok(unsafe { self.item(index)?.to_vec() }?[0])
    }

    /// Replaces the item at `index`. It waits only if it has to read a device-side length.
    pub fn write(&mut self, index: usize, value: T) -> Result<()> {
        // SAFETY: the item is part of the slice, which is borrowed mutably.
        unsafe { self.item(index)?.fill(value) }
    }

    /// Sets every item to `value`. Scratch is at most one item.
    pub fn fill(&mut self, value: T) -> Result<()> {
        // SAFETY: the slice is borrowed mutably.
        unsafe { self.region().fill(value) }
    }

    fn item(&self, index: usize) -> Result<Region> {
        let region = self.region().resolve()?;
        let end =
            index.checked_add(1).ok_or(Error::OutOfBounds { start: index, end: index, len: region.len })?;
        region.slice(index..end)
    }
}

impl Region {
    /// # Safety
    /// The region is exact, and holds valid items of type `T`.
    unsafe fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let mut items = Vec::with_capacity(self.len);
        // SAFETY: the caller's promise.
        unsafe { self.append_to(&mut items)? };
        self.stream.mailbox().take_fault().map(|()| items)
    }

    /// Waits for the items, and appends them. It returns no fault.
    ///
    /// # Safety
    /// The region is exact, and holds valid items of type `T`.
    pub(crate) unsafe fn append_to<T: Element>(&self, items: &mut Vec<T>) -> Result<()> {
        items.reserve(self.len);
        let spare = items.spare_capacity_mut().as_mut_ptr().cast();
        // SAFETY: the vector has room for the items, which the download initialises.
        unsafe {
            self.stream.queue().download(spare, self.address, self.bytes())?;
            items.set_len(items.len() + self.len);
        }
        Ok(())
    }

    /// # Safety
    /// The region is allocated for items of type `T`, and nothing else uses it.
    pub(crate) unsafe fn fill<T: Element>(&self, value: T) -> Result<()> {
        let operation = Operation::in_place("fill", &[self])?;
        // SAFETY: any value can be seen as bytes that may be uninitialised. The rest is the caller's promise.
        unsafe {
            let bytes = slice::from_raw_parts((&raw const value).cast::<MaybeUninit<u8>>(), size_of::<T>());
            transfer::fill(&operation, self, bytes)
        }
    }
}
