//! The owning, growable vector.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::memory::layout_for;
use crate::slice::Region;
use crate::{DeviceSlice, Element, Error, MemoryResource, Result, Stream, StreamOrderedPool};

/// A growable array in device memory. It dereferences to [`DeviceSlice`], which has most of the algorithms.
///
/// It belongs to the stream that it was made on, and keeps the memory resource that it was made with.
/// Dropping it does not wait: the memory is freed in the stream's order.
///
/// ```
/// use upthrust::prelude::*;
///
/// let stream = Device::auto()?.stream();
/// let mut v = DeviceVec::from_slice(&stream, &[3u8, 1])?;
/// v.extend_from_slice(&[2])?;
/// v.resize(5, 9)?;
/// v.slice_mut(..3).sort()?;
/// assert_eq!(v.to_vec()?, [1, 2, 3, 9, 9]);
/// # Ok::<(), upthrust::Error>(())
/// ```
pub struct DeviceVec<T> {
    /// The initialised items, at the start of the allocation.
    region: Region,
    capacity: usize,
    resource: Arc<dyn MemoryResource>,
    items: PhantomData<T>,
}

impl<T: Element> DeviceVec<T> {
    /// An empty vector. It allocates nothing yet.
    pub fn new(stream: &Stream) -> Self {
        Self::new_in(stream, Arc::new(StreamOrderedPool::default_for(stream.device())))
    }

    /// An empty vector whose memory will come from `resource`.
    pub fn new_in(stream: &Stream, resource: Arc<dyn MemoryResource>) -> Self {
        Self { region: Region::new(stream, 0, 0, size_of::<T>()), capacity: 0, resource, items: PhantomData }
    }

    /// An empty vector with room for `capacity` items. The memory is not touched.
    pub fn with_capacity(stream: &Stream, capacity: usize) -> Result<Self> {
        let mut vector = Self::new(stream);
        vector.reserve(capacity)?;
        Ok(vector)
    }

    /// A copy of `items`. It returns once it has read them.
    pub fn from_slice(stream: &Stream, items: &[T]) -> Result<Self> {
        let mut vector = Self::new(stream);
        vector.extend_from_slice(items)?;
        Ok(vector)
    }

    /// `len` copies of `value`, like `vec![value; len]`.
    pub fn filled(stream: &Stream, value: T, len: usize) -> Result<Self> {
        let mut vector = Self::new(stream);
        vector.resize(len, value)?;
        Ok(vector)
    }

    /// `len` items with all their bytes zero.
    pub fn zeros(stream: &Stream, len: usize) -> Result<Self>
    where
        T: bytemuck::Zeroable,
    {
        let mut vector = Self::new(stream);
        // SAFETY: all the spare items get zeros, which are valid.
        unsafe {
            vector.append(len, |spare| stream.queue().zero(spare.address, spare.bytes()).map(|()| len))?
        };
        Ok(vector)
    }

    /// A copy, on the same stream and from the same resource.
    pub fn try_clone(&self) -> Result<Self> {
        Self::new_in(self.stream(), Arc::clone(&self.resource)).with_items_of(&self.region)
    }

    /// How many items fit before it has to move.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Makes room for `additional` more items. If it has to move, it doubles the capacity where memory allows.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        let overflow = Error::CapacityOverflow { items: usize::MAX, item_bytes: size_of::<T>() };
        let needed = self.len().checked_add(additional).ok_or(overflow)?;
        if needed <= self.capacity {
            return Ok(());
        }
        let doubled = self.capacity.saturating_mul(2);
        if doubled > needed && self.move_to(doubled).is_ok() { Ok(()) } else { self.move_to(needed) }
    }

    /// Appends a copy of `items`. It returns once it has read them.
    pub fn extend_from_slice(&mut self, items: &[T]) -> Result<()> {
        // SAFETY: the upload initialises all the spare items, which are as many as `items`.
        unsafe {
            self.append(items.len(), |spare| {
                spare
                    .stream
                    .queue()
                    .upload(spare.address, items.as_ptr().cast(), spare.bytes())
                    .map(|()| spare.len)
            })
        }
    }

    /// Cuts the vector to `len` items, or extends it with copies of `value`.
    pub fn resize(&mut self, len: usize, value: T) -> Result<()> {
        self.truncate(len);
        // SAFETY: the fill initialises all the spare items.
        unsafe { self.append(len - self.len(), |spare| spare.fill(value).map(|()| spare.len)) }
    }

    /// Keeps at most the first `len` items. The capacity stays.
    pub fn truncate(&mut self, len: usize) {
        self.region.len = self.region.len.min(len);
    }

    /// Removes all the items. The capacity stays.
    pub fn clear(&mut self) {
        self.truncate(0);
    }

    /// Reserves `most` spare items, and appends as many of them as `initialise` returns.
    ///
    /// # Safety
    /// `initialise` has written that many valid items, in the order of the vector's stream.
    pub(crate) unsafe fn append(
        &mut self,
        most: usize,
        initialise: impl FnOnce(&Region) -> Result<usize>,
    ) -> Result<()> {
        self.reserve(most)?;
        let end = self.region.address + self.region.bytes() as u64;
        self.region.len += initialise(&Region::new(self.stream(), end, most, size_of::<T>()))?;
        Ok(())
    }

    /// `source` is an exact region of valid items on this vector's stream.
    fn with_items_of(mut self, source: &Region) -> Result<Self> {
        // SAFETY: the copy initialises all the spare items, which are a fresh allocation.
        unsafe {
            self.append(source.len, |spare| {
                spare.stream.queue().copy(spare.address, source.address, source.bytes()).map(|()| source.len)
            })?;
        }
        Ok(self)
    }

    fn move_to(&mut self, capacity: usize) -> Result<()> {
        let layout = layout_for(capacity, size_of::<T>())?;
        let mut moved = Self::new_in(self.stream(), Arc::clone(&self.resource));
        if layout.size() > 0 {
            moved.region.address = self.resource.allocate(self.stream(), layout)?;
        }
        moved.capacity = capacity;
        *self = moved.with_items_of(&self.region)?;
        Ok(())
    }
}

impl<T: Element> DeviceSlice<T> {
    /// A new vector with these items, on the same stream. It waits only to read a device-side length.
    pub fn to_device_vec(&self) -> Result<DeviceVec<T>> {
        DeviceVec::new(self.stream()).with_items_of(&self.region().resolve()?)
    }
}

impl<T> Drop for DeviceVec<T> {
    fn drop(&mut self) {
        if let Ok(layout) = layout_for(self.capacity, size_of::<T>())
            && layout.size() > 0
        {
            // SAFETY: the block came from this resource with this layout. Every operation on another
            // stream has made this one wait for it.
            unsafe { self.resource.deallocate(&self.region.stream, self.region.address, layout) };
        }
    }
}

impl<T> Deref for DeviceVec<T> {
    type Target = DeviceSlice<T>;

    fn deref(&self) -> &DeviceSlice<T> {
        // SAFETY: the vector owns the region, all of which is initialised.
        unsafe { DeviceSlice::from_region(&self.region) }
    }
}

impl<T> DerefMut for DeviceVec<T> {
    fn deref_mut(&mut self) -> &mut DeviceSlice<T> {
        // SAFETY: the vector owns the region, all of which is initialised.
        unsafe { DeviceSlice::from_region_mut(&mut self.region) }
    }
}

impl<T> fmt::Debug for DeviceVec<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe("DeviceVec", formatter)
    }
}
