//! A slice with its type erased: what the algorithms work on.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use upthrust_kernels::access::{Gather, Length, Span};
use upthrust_kernels::simt::Global;

use super::Operation;
use crate::device::faults::{Access, AccessMode, DeviceCount, Taint};
use crate::device::queue::Queue;
use crate::{Error, MemoryResource, Result, Stream};

/// Contiguous items in device memory. A region owns and borrows nothing: the types that hold one do that.
#[derive(Clone)]
pub struct Region {
    /// The stream in whose order the items are valid.
    pub stream: Stream,
    pub address: u64,
    /// The length, or its upper bound if the length is read on the device.
    pub len: usize,
    pub item_bytes: usize,
    length_source: RegionLength,
    scratch: Option<BorrowedResource>,
    /// Another library's stream, in whose order that library will use and free the items.
    lender: Option<Arc<Queue>>,
    /// Which of the items come from a call that met a fault. A region of scratch has no taint.
    pub taint: Option<Arc<Taint>>,
}

/// Where a region's length comes from.
#[derive(Clone)]
enum RegionLength {
    /// The region's `len` is exact.
    Host,
    /// The region ends where the count at `address` says, less the `skipped` items before its start.
    Device { stream: Stream, address: u64, skipped: usize, taint: Option<Arc<Taint>> },
    /// `take` was applied to a view that came from `take`. Every call refuses such a region.
    TakenTwice,
}

/// A resource that the view with this region borrows.
#[derive(Clone, Copy)]
struct BorrowedResource(NonNull<dyn MemoryResource>);

// SAFETY: the pointer stands for a shared reference, and every `MemoryResource` is `Sync`.
unsafe impl Send for BorrowedResource {}
// SAFETY: the pointer gives only shared references, and every `MemoryResource` is `Sync`.
unsafe impl Sync for BorrowedResource {}

impl Region {
    pub fn new(stream: &Stream, address: u64, len: usize, item_bytes: usize) -> Self {
        let (length_source, scratch, lender, taint) = (RegionLength::Host, None, None, None);
        Self { stream: stream.clone(), address, len, item_bytes, length_source, scratch, lender, taint }
    }

    /// Marks the region as someone else's memory. The owner may have rewritten it since it was last lent, so a new view
    /// forgets the faults there that have been reported.
    pub fn lent(mut self) -> Self {
        let taint = &self.stream.device().log().lent_memory;
        taint.forget_reported(self.addresses());
        // Unrelated empty views all have the null address, so each of those has a taint of its own.
        self.taint = Some(if self.address == 0 { Arc::default() } else { Arc::clone(taint) });
        self
    }

    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.bytes() as u64
    }

    /// Describes a call's use of the region for the log. Returns `None` for scratch, which is not tracked.
    pub fn access(&self, mode: AccessMode) -> Option<Access> {
        let device_count = match &self.length_source {
            &RegionLength::Device { address, skipped, taint: Some(ref taint), .. } => {
                Some(DeviceCount { taint: Arc::clone(taint), address, skipped })
            }
            _ => None,
        };
        let &Self { address, len, item_bytes, .. } = self;
        Some(Access { taint: self.taint.clone()?, address, len, item_bytes, device_count, mode })
    }

    pub fn set_lender(&mut self, lender: Queue) {
        self.lender = Some(Arc::new(lender));
    }

    pub fn lender(&self) -> Option<&Queue> {
        self.lender.as_deref()
    }

    /// The size of `len` items. The product cannot overflow, since the items have been allocated.
    pub fn bytes(&self) -> usize {
        self.len * self.item_bytes
    }

    /// Whether the host knows the length.
    pub fn is_exact(&self) -> bool {
        matches!(self.length_source, RegionLength::Host)
    }

    /// The stream of the device-side length, if there is one.
    pub fn count_stream(&self) -> Result<Option<&Stream>> {
        match &self.length_source {
            RegionLength::Host => Ok(None),
            RegionLength::Device { stream, .. } => Ok(Some(stream)),
            RegionLength::TakenTwice => Err(Error::TakenTwice),
        }
    }

    pub fn length(&self) -> Length {
        match self.length_source {
            RegionLength::Device { address, skipped, .. } => {
                Length { capacity: self.len, count: Global::at(address), skipped }
            }
            RegionLength::Host | RegionLength::TakenTwice => Length::exactly(self.len),
        }
    }

    pub fn span<T: Copy>(&self) -> Span<T> {
        debug_assert_eq!(size_of::<T>(), self.item_bytes);
        self.untyped_span().cast()
    }

    /// The region as a span with no item type. The span's length counts items, not bytes.
    pub fn untyped_span(&self) -> Span<u8> {
        Span { start: Global::at(self.address), length: self.length() }
    }

    /// Whether each item can be moved as one aligned integer.
    pub fn holds_words(&self) -> bool {
        matches!(self.item_bytes, 1 | 2 | 4 | 8) && self.address.is_multiple_of(self.item_bytes as u64)
    }

    /// The destination that takes the index of one of these items, and copies that item to `target`.
    pub fn gather_into(&self, target: &Self) -> Gather {
        let (from, to) = (Global::at(self.address), Global::at(target.address));
        Gather { from, to, length: target.length(), record_bytes: self.item_bytes }
    }

    pub fn slice(&self, Range { start, end }: Range<usize>) -> Result<Self> {
        if start > end || end > self.len {
            return Err(Error::OutOfBounds { start, end, len: self.len });
        }
        let mut part = self.at(self.address + (start * self.item_bytes) as u64);
        part.len = end - start;
        if let RegionLength::Device { skipped, .. } = &mut part.length_source {
            *skipped += start;
        }
        Ok(part)
    }

    /// A copy of this region that starts at `address`.
    pub fn at(&self, address: u64) -> Self {
        Self { address, ..self.clone() }
    }

    /// Scratch at `address` with the length of this region, and items of `item_bytes`.
    pub fn resized(&self, address: u64, item_bytes: usize) -> Self {
        Self { address, item_bytes, taint: None, ..self.clone() }
    }

    /// The region, cut to the `usize` in `count`.
    pub fn take(&self, count: &Self) -> Self {
        let (stream, address, taint) = (count.stream.clone(), count.address, count.taint.clone());
        let on_device = RegionLength::Device { stream, address, skipped: 0, taint };
        let length_source = if self.is_exact() { on_device } else { RegionLength::TakenTwice };
        Self { length_source, ..self.clone() }
    }

    /// The region with a length that the host knows. If the length is on the device, this waits to read it.
    pub fn resolve(&self) -> Result<Self> {
        let mut len = self.len;
        self.count_stream()?;
        if let RegionLength::Device { stream, address, skipped, taint } = &self.length_source {
            self.stream.device().check_same(stream.device())?;
            let place = Self { taint: taint.clone(), ..Self::new(stream, *address, 1, size_of::<usize>()) };
            let (operation, mut count) = (Operation::reading("take", &place)?, 0usize);
            // SAFETY: the view borrows the device's count, which is a valid `usize` in its own stream's order. The
            // download waits, so the local outlives it.
            unsafe { stream.queue().download((&raw mut count).cast(), *address, size_of::<usize>())? };
            operation.check()?;
            len = count.saturating_sub(*skipped).min(len);
        }
        Ok(Self { len, length_source: RegionLength::Host, ..self.clone() })
    }

    /// # Safety
    /// `resource` outlives the new region and all that are made from it.
    pub unsafe fn with_scratch(&self, resource: &dyn MemoryResource) -> Self {
        // SAFETY: only the lifetime changes, and the caller keeps the resource alive for as long as any copy of the
        // region.
        let resource =
            unsafe { std::mem::transmute::<&dyn MemoryResource, &'static dyn MemoryResource>(resource) };
        Self { scratch: Some(BorrowedResource(resource.into())), ..self.clone() }
    }

    /// The resource that has been chosen for scratch, if any.
    pub fn scratch(&self) -> Option<&dyn MemoryResource> {
        // SAFETY: only `with_scratch` sets the pointer, and it demands that the resource outlive this region.
        self.scratch.map(|resource| unsafe { resource.0.as_ref() })
    }
}
