//! Keeping some of the items, in order.

use std::ops::{Deref, DerefMut};

use upthrust_kernels::grid::{Compact, Cooperative, TileStates};
use upthrust_kernels::plans::{BuiltIn, Mask};
use upthrust_kernels::sequence::Indices;
use upthrust_kernels::simt::Global;

use super::is::Test;
use super::job::Job;
use super::sequence::{Producer, SequenceJob};
use crate::slice::{Operation, Region};
use crate::{DeviceSlice, DeviceVec, Element, Error, Is, MemoryResource, Number, Result, Sequence};

impl<T: Number> DeviceSlice<T> {
    /// The items that pass `test`, in order. Scratch is under 0.1% of the input, and none below 200 MB.
    pub fn filter(&self, test: Is<T>) -> impl Sequence<T> + '_ {
        // SAFETY: the test is for the items' type, and they are copied as they are.
        unsafe { SequenceJob::new(Job::on_input("filter", self.region()), test.lower()) }
    }
}

impl<T: Element> DeviceSlice<T> {
    /// The items whose flag in `mask`, which must be equally long, is set. They stay in order.
    pub fn filter_by_mask<'a>(&'a self, mask: &'a DeviceSlice<bool>) -> impl Sequence<T> + 'a {
        // SAFETY: the companion is a mask, and the items are copied as they are.
        unsafe {
            SequenceJob::new(
                Job { companion: Some(mask.region()), ..Job::on_input("filter", self.region()) },
                ByMask,
            )
        }
    }
}

impl<T: Number> DeviceVec<T> {
    /// Removes the items that fail `test`, in place and in order. It waits, to learn the new length.
    ///
    /// If it returns [`Error::OutputOverflowed`], which is about an earlier call, it has done its own work.
    pub fn retain(&mut self, test: Is<T>) -> Result<()> {
        self.retain_with(test, None)
    }

    fn retain_with(&mut self, test: Is<T>, scratch: Option<&dyn MemoryResource>) -> Result<()> {
        let (job, items) = (Job { scratch, ..Job::on_input("filter", self.region()) }, self.region());
        let operation = job.begin(&[])?;
        // SAFETY: the vector is borrowed mutably, and a compaction may write exactly over its input.
        let kept = unsafe {
            operation.await_count(|count| test.lower().queue(&operation, &job, items, count.address))?
        };
        drop(operation);
        self.truncate(kept);
        self.stream().mailbox().take_fault()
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
pub struct WithScratch<'a, T> {
    vector: &'a mut DeviceVec<T>,
    region: Region,
}

impl<T: Number> WithScratch<'_, T> {
    /// See [`DeviceVec::retain`].
    pub fn retain(self, test: Is<T>) -> Result<()> {
        self.vector.retain_with(test, self.region.scratch())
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

impl Producer for Test {
    const SELECTS: bool = true;

    unsafe fn queue(&self, operation: &Operation<'_>, job: &Job<'_>, out: &Region, count: u64) -> Result<()> {
        let in_place = job.input.address == out.address;
        // SAFETY: the caller's promise.
        with_bits!(out.item_bytes, B => unsafe {
            compact(operation, job.input.span::<B>(), self.for_kernel::<B>(), out.span::<B>(), count, in_place)
        })
    }
}

#[derive(Clone, Copy)]
struct ByMask;

impl ByMask {
    fn mask<'a>(job: &Job<'a>) -> &'a Region {
        job.companion.expect("the job was made with a mask")
    }
}

impl Producer for ByMask {
    const SELECTS: bool = true;

    fn check(&self, job: &Job<'_>) -> Result<()> {
        Error::check_lengths(job.input.len, Self::mask(job).len)
    }

    unsafe fn queue(&self, operation: &Operation<'_>, job: &Job<'_>, out: &Region, count: u64) -> Result<()> {
        let (items, mask) = (job.input, Mask(Self::mask(job).span()));
        // SAFETY: the caller's promise.
        unsafe {
            if items.holds_words() && out.holds_words() {
                return with_bits!(out.item_bytes, B => {
                    compact(operation, items.span::<B>(), mask, out.span::<B>(), count, false)
                });
            }
            compact(operation, Indices(items.length()), mask, items.gather_into(out), count, false)
        }
    }
}

/// # Safety
/// `operation` may read what `source` and `predicate` do, and write `destination` and the count.
pub(super) unsafe fn compact<S, P, D>(
    operation: &Operation<'_>,
    source: S,
    predicate: P,
    destination: D,
    count: u64,
    in_place: bool,
) -> Result<()>
where
    Compact<S, P, D>: BuiltIn + Cooperative,
{
    let (written, faults, states) = (Global::at(count), operation.faults(), TileStates::UNSET);
    // SAFETY: the caller's promise.
    unsafe {
        operation.launch_cooperative(Compact {
            source,
            predicate,
            destination,
            written,
            faults,
            states,
            in_place,
        })
    }
}
