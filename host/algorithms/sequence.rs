//! Jobs that give many items.

use std::marker::PhantomData;

use upthrust_kernels::grid::Transfer;
use upthrust_kernels::plans::Shorter;

use super::job::{Job, Sealed};
use crate::slice::{Operation, Region};
use crate::{DeviceSlice, DeviceVec, Element, Error, MemoryResource, Result, Stream};

/// A lazy job that gives a sequence of items. It runs when its last method says where they go.
#[must_use = "a job does nothing until `collect`, `to_vec` or `write_to` is called"]
pub trait Sequence<T>: Sealed + Sized {
    /// The items in a new vector. It waits only if their number depends on the data.
    ///
    /// The vector has the capacity for as many items as there could have been.
    fn collect(self) -> Result<DeviceVec<T>>;

    /// The items on the host. It waits.
    ///
    /// On the way, a filter's items take at most 32 MiB of scratch. Others take scratch for all of them.
    fn to_vec(self) -> Result<Vec<T>>;

    /// Writes the items to the front of a host slice, and returns how many there are. It waits.
    ///
    /// A filter writes straight into pinned memory, such as a [`PinnedBuffer`](crate::resources::PinnedBuffer),
    /// with no copy on the device. Otherwise scratch is as for [`to_vec`](Self::to_vec). If it turns out that
    /// the items do not fit, it writes as many as do, and returns [`Error::OutputOverflowed`].
    fn copy_to_slice(self, out: &mut [T]) -> Result<usize>;

    /// Writes the items to the front of `out`. It runs on `out`'s stream, and does not wait.
    ///
    /// If the host can tell that they do not fit, it returns [`Error::OutputTooShort`]. If only the kernel
    /// can, it writes as many as fit, and the stream's next waiting call returns [`Error::OutputOverflowed`].
    fn write_to(self, out: &mut DeviceSlice<T>) -> Result<()>;

    /// Like [`write_to`](Self::write_to), and writes how many it wrote to `count`, which must be one item long.
    fn write_to_counted(self, out: &mut DeviceSlice<T>, count: &mut DeviceSlice<usize>) -> Result<()>;

    /// How much scratch the job would ask for to write to the device. It runs nothing.
    ///
    /// The form of an algorithm that works in place, such as `retain`, asks for the same.
    fn scratch_bytes(&self) -> Result<usize>;

    /// Takes the job's scratch from `resource`.
    fn with_scratch<'r>(self, resource: &'r dyn MemoryResource) -> impl Sequence<T> + 'r
    where
        Self: 'r;

    /// Runs the job on `stream`, whatever the streams of its input and output. A new vector belongs to it.
    fn on<'r>(self, stream: &'r Stream) -> impl Sequence<T> + 'r
    where
        Self: 'r;
}

/// An algorithm that gives at most one item for each of its input's.
pub trait Producer: Copy + 'static {
    /// Whether it may give fewer.
    const SELECTS: bool;

    /// Refuses what the host can see is wrong, before anything is allocated or queued.
    fn check(&self, _job: &Job<'_>) -> Result<()> {
        Ok(())
    }

    /// Writes as many items as fit to `out`. If it selects, it writes their number to `count`, unless that is 0.
    ///
    /// # Safety
    /// `operation` began with the job's inputs and these outputs, which are allocated and not otherwise in use.
    unsafe fn queue(&self, operation: &Operation<'_>, job: &Job<'_>, out: &Region, count: u64) -> Result<()>;
}

/// A job whose producer gives items of type `T`.
pub struct SequenceJob<'a, T, P> {
    pub(super) job: Job<'a>,
    pub(super) producer: P,
    items: PhantomData<T>,
}

impl<'a, T: Element, P: Producer> SequenceJob<'a, T, P> {
    /// # Safety
    /// `producer` takes the job's inputs to valid items of type `T`.
    pub unsafe fn new(job: Job<'a>, producer: P) -> Self {
        Self { job, producer, items: PhantomData }
    }

    fn has_known_len(&self) -> bool {
        !P::SELECTS && self.job.input.is_exact()
    }

    /// # Safety
    /// As for [`Producer::queue`].
    pub(super) unsafe fn queue(
        &self,
        operation: &Operation<'_>,
        out: &Region,
        count: Option<&Region>,
    ) -> Result<()> {
        // SAFETY: the caller's promise, and that made to `new`.
        unsafe {
            self.producer.queue(operation, &self.job, out, count.map_or(0, |count| count.address))?;
            let Some(count) = count.filter(|_| !P::SELECTS) else { return Ok(()) };
            let source = Shorter(self.job.input.length(), out.length());
            operation.queue()?.launch(&Transfer {
                source,
                destination: count.span(),
                faults: operation.faults(),
            })
        }
    }

    /// Writes all the items, and says how many there are. It waits only if it has to ask the device that.
    ///
    /// # Safety
    /// As for [`Producer::queue`], with an `out` as long as the input.
    pub(super) unsafe fn queue_all(&self, operation: &Operation<'_>, out: &Region) -> Result<usize> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.has_known_len() {
                return self.queue(operation, out, None).map(|()| out.len);
            }
            operation.await_count(|count| self.queue(operation, out, Some(count)))
        }
    }

    pub(super) fn check_room(&self, available: usize) -> Result<()> {
        let needed = self.job.input.len;
        if self.has_known_len() && available < needed {
            Err(Error::OutputTooShort { needed, available })
        } else {
            Ok(())
        }
    }

    fn write(&self, out: &mut DeviceSlice<T>, count: Option<&Region>) -> Result<()> {
        self.producer.check(&self.job)?;
        self.check_room(out.len())?;
        let out = out.region();
        // SAFETY: both outputs are borrowed mutably.
        unsafe { self.queue(&self.job.begin(&[out, count.unwrap_or(out)])?, out, count) }
    }
}

impl<T, P> Sealed for SequenceJob<'_, T, P> {}

impl<T: Element, P: Producer> Sequence<T> for SequenceJob<'_, T, P> {
    fn collect(self) -> Result<DeviceVec<T>> {
        self.producer.check(&self.job)?;
        let operation = self.job.begin(&[])?;
        let mut vector = DeviceVec::new(operation.stream);
        // SAFETY: the spare items are a fresh allocation on the operation's stream.
        unsafe { vector.append(self.job.input.len, |spare| self.queue_all(&operation, spare))? };
        if !self.has_known_len() {
            operation.stream.mailbox().take_fault()?;
        }
        Ok(vector)
    }

    fn to_vec(self) -> Result<Vec<T>> {
        self.download_to_vec()
    }

    fn copy_to_slice(self, out: &mut [T]) -> Result<usize> {
        self.download_to_slice(out)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.producer.check(&self.job)?;
        let out = Region::new(self.job.home(), 0, self.job.input.len, size_of::<T>());
        // SAFETY: nothing is queued.
        Operation::measure(self.job.home(), |operation| unsafe { self.queue(operation, &out, None) })
    }

    fn write_to(self, out: &mut DeviceSlice<T>) -> Result<()> {
        self.write(out, None)
    }

    fn write_to_counted(self, out: &mut DeviceSlice<T>, count: &mut DeviceSlice<usize>) -> Result<()> {
        let count = count.region().resolve()?;
        Error::check_lengths(1, count.len)?;
        self.write(out, Some(&count))
    }

    fn with_scratch<'r>(self, resource: &'r dyn MemoryResource) -> impl Sequence<T> + 'r
    where
        Self: 'r,
    {
        SequenceJob { job: Job { scratch: Some(resource), ..self.job }, ..self }
    }

    fn on<'r>(self, stream: &'r Stream) -> impl Sequence<T> + 'r
    where
        Self: 'r,
    {
        SequenceJob { job: Job { stream: Some(stream), ..self.job }, ..self }
    }
}
