//! Keeping some of the items, in order.

use std::ops::{Deref, DerefMut};

use upthrust_kernels::__private::{ElementLayout, SignBit, SizeInfo};

use super::closures::Test;
use crate::builtins::{filters, moves};
use crate::jobs::{Algorithm, Call, Outputs, ScalarJob, SequenceJob};
use crate::launch::Plan;
use crate::memory::ScratchLayout;
use crate::slice::Region;
use crate::{
    CallSite, Device, DeviceSlice, DeviceVec, Element, Error, Is, MemoryResource, Number, Result, Sequence,
};

impl<T: Number> DeviceSlice<T> {
    /// The items that pass `test`, in order. Scratch is under 0.1% of the input, and none below 200 MB.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let v = DeviceVec::from_slice(&stream, &[4, -1, 6])?;
    /// assert_eq!(v.filter(Is::gt(0)).to_vec()?, [4, 6]);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    #[track_caller]
    pub fn filter<I: Test<T>>(&self, test: I) -> impl Sequence<T> + use<'_, T, I> {
        filters::filter(self.bits(), test.into().for_kernel()).seen_as()
    }

    /// The items whose bit in `bitmap` is set, in order. The first item's is bit `offset`, counted from the least significant of the first
    /// byte, as in an Arrow validity bitmap. A bitmap that is too short is an error.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let (v, validity) = (DeviceVec::from_slice(&stream, &[4, -1, 6])?, DeviceVec::from_slice(&stream, &[0b1010])?);
    /// assert_eq!(v.filter_by_bitmap(&validity, 1).to_vec()?, [4, 6]);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    #[track_caller]
    pub fn filter_by_bitmap<'a>(
        &'a self,
        bitmap: &'a DeviceSlice<u8>,
        offset: usize,
    ) -> impl Sequence<T> + 'a {
        let (end, len) = (offset.saturating_add(self.len()), bitmap.len().saturating_mul(8));
        let fits = if end <= len { Ok(()) } else { Err(Error::OutOfBounds { start: offset, end, len }) };
        filters::filter_by_bitmap(self.bits(), bitmap, offset, self.len()).unless(fits).seen_as()
    }
}

impl<T: Element> DeviceSlice<T> {
    /// The items whose flag in `mask`, which must be equally long, is set. They stay in order.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let v = DeviceVec::from_slice(&stream, &['a', 'b', 'c'])?;
    /// let mask = DeviceVec::from_slice(&stream, &[true, false, true])?;
    /// assert_eq!(v.filter_by_mask(&mask).to_vec()?, ['a', 'c']);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    #[track_caller]
    pub fn filter_by_mask<'a>(&'a self, mask: &'a DeviceSlice<bool>) -> impl Sequence<T> + 'a {
        let (call, algorithm) = (
            Call::new("filter_by_mask", &[self.region(), mask.region()]),
            ByMask { items: self.region().clone(), mask: mask.region().clone() },
        );
        // SAFETY: the algorithm reads only these two operands, and copies the items as they are.
        unsafe { SequenceJob::new(call, algorithm) }
    }
}

impl<T: Number> DeviceVec<T> {
    /// Removes the items that fail `test`, in place and in order. It waits, to learn the new length.
    ///
    /// If it returns a [fault](crate::Error#faults) that an earlier call has left in the items, it has done its own work.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let mut v = DeviceVec::from_slice(&stream, &[4, 0, 6])?;
    /// v.with_scratch(&*stream.scratch_resource()).retain(Is::ne(0))?;
    /// v.retain(Is::lt(5))?;
    /// assert_eq!(v.to_vec()?, [4]);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    pub fn retain(&mut self, test: impl Test<T>) -> Result<()> {
        self.retain_with(test.into(), None)
    }

    fn retain_with(&mut self, test: Is<T>, scratch: Option<&dyn MemoryResource>) -> Result<()> {
        self.compact(scratch, |items| filters::retain(items.bits_mut(), test.for_kernel()))
    }

    /// Runs a job that moves the items that it keeps to the front, and cuts the vector to those.
    pub(super) fn compact(
        &mut self,
        scratch: Option<&dyn MemoryResource>,
        job: impl FnOnce(&mut DeviceSlice<T>) -> ScalarJob<'_, ElementLayout<usize>>,
    ) -> Result<()> {
        let (kept, checked) = job(self).using_scratch(scratch).fetch()?;
        self.truncate(kept);
        checked
    }
}

impl<T> DeviceVec<T> {
    /// The vector, with the scratch of any call on it taken from `resource`: `v.with_scratch(&pool).sort()`.
    pub fn with_scratch<'a>(&'a mut self, resource: &'a dyn MemoryResource) -> WithScratch<'a, T> {
        // SAFETY: the new value borrows the resource, and every region made from it borrows that value.
        let region = unsafe { self.region().with_scratch(resource) };
        WithScratch { vector: self, region }
    }
}

/// A vector whose calls take their scratch from a chosen resource. It dereferences to [`DeviceSlice`].
///
/// ```
/// # use upthrust::prelude::*;
/// # let stream = Device::auto()?.stream();
/// let pool = upthrust::resources::StreamOrderedPool::new(stream.device())?;
/// let mut v = DeviceVec::from_slice(&stream, &[4, 0, 4])?;
/// v.with_scratch(&pool).retain(Is::ne(0))?;
/// v.with_scratch(&pool).dedup()?;
/// assert_eq!(v.to_vec()?, [4]);
/// # Ok::<(), upthrust::Error>(())
/// ```
pub struct WithScratch<'a, T> {
    pub(super) vector: &'a mut DeviceVec<T>,
    pub(super) region: Region,
}

impl<T: Number> WithScratch<'_, T> {
    /// See [`DeviceVec::retain`].
    pub fn retain(self, test: impl Test<T>) -> Result<()> {
        self.vector.retain_with(test.into(), self.region.scratch())
    }
}

impl<T> Deref for WithScratch<'_, T> {
    type Target = DeviceSlice<T>;

    fn deref(&self) -> &DeviceSlice<T> {
        // SAFETY: the region is that of the borrowed vector.
        unsafe { DeviceSlice::from_region(&self.region) }
    }
}

impl<T> DerefMut for WithScratch<'_, T> {
    fn deref_mut(&mut self) -> &mut DeviceSlice<T> {
        // SAFETY: the region is that of the mutably borrowed vector.
        unsafe { DeviceSlice::from_region_mut(&mut self.region) }
    }
}

/// Picks the pipeline for `filter_by_mask`, which depends on the alignment of the output too.
struct ByMask {
    items: Region,
    mask: Region,
}

impl ByMask {
    /// Whether an item takes one thread so many loads that it is quicker to list the indices and gather those.
    fn suits_a_gather(&self) -> bool {
        let Region { address, item_bytes, .. } = self.items;
        let least = if (address | item_bytes as u64).is_multiple_of(4) { 32 } else { 9 };
        (least..1 << 31).contains(&item_bytes)
    }

    fn plan_gather(&self, outputs: Outputs<'_>) -> Result<Plan<'static>> {
        let (Self { items, mask }, out) = (self, outputs.columns[0].clone());
        let (items, mask, count, piece) =
            (items.clone(), mask.clone(), outputs.count.cloned(), outputs.piece);
        let (mut layout, len) = (ScratchLayout::EMPTY, items.len.min(piece.1));
        let parts = [layout.add(len, size_of::<u64>())?, layout.add(1, size_of::<usize>())?];
        let phases = move |scratch: u64| -> Result<[Plan<'static>; 2]> {
            let [indices, kept] = [(parts[0], len), (parts[1], 1)]
                .map(|(part, len)| Region::new(&items.stream, part.address(scratch), len, size_of::<u64>()));
            let (listed, columns) = (indices.take(&kept), [&out]);
            // SAFETY: a flag is a byte, and the items are seen as nothing or as rows of their own size, which is under 2^31. The
            // gather reads only the indices that the filter has written, and the output holds such rows.
            unsafe {
                let (rows, mask) = (DeviceSlice::from_region(&items), DeviceSlice::from_region(&mask));
                let gather = moves::gather_rows(
                    rows,
                    items.item_bytes as u32,
                    DeviceSlice::from_region(&listed),
                    true,
                    SignBit(0),
                );
                Ok([
                    filters::filter_indices_by_mask(rows, mask).plan(Outputs {
                        count: Some(&kept),
                        piece,
                        ..Outputs::to(&[&indices])
                    })?,
                    gather.plan(Outputs { count: count.as_ref(), ..Outputs::to(&columns) })?,
                ])
            }
        };
        // The phases run one after another, so they share one part. No plan's size depends on where the scratch is.
        let shared =
            layout.add(phases(0)?.iter().map(|phase| phase.scratch.bytes()).fold(0, usize::max), 1)?;
        Ok(Plan::new(layout, move |list, scratch| {
            phases(scratch)?.into_iter().try_for_each(|phase| phase.append_to(list, shared.address(scratch)))
        }))
    }
}

impl Algorithm for ByMask {
    fn sizes(&self, _: &Call<'_>) -> Result<SizeInfo> {
        let sizes = SizeInfo { selects: true, ..SizeInfo::exactly(self.items.len) };
        Error::check_lengths(self.items.len, self.mask.len).map(|()| sizes)
    }

    fn plan(&self, _: CallSite, _: &Device, _: &SizeInfo, outputs: Outputs<'_>) -> Result<Plan<'static>> {
        let Self { items, mask } = self;
        // SAFETY: a flag is a byte, and the items are seen only as aligned words of their own size, or as nothing. The
        // job has them as an operand, and its output holds items of the same size.
        unsafe {
            let mask = DeviceSlice::from_region(mask);
            if items.holds_words() && outputs.columns[0].holds_words() {
                return with_type!(items.item_bytes, B => filters::filter_by_mask::<B>(DeviceSlice::from_region(items), mask).plan(outputs),
                    1 => u8, 2 => u16, 4 => u32, _ => u64);
            }
            if self.suits_a_gather() {
                return self.plan_gather(outputs);
            }
            filters::filter_rows_by_mask(DeviceSlice::from_region(items), items.item_bytes, mask)
                .plan(outputs)
        }
    }
}
