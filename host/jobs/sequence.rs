//! Jobs that give many items.

use std::marker::PhantomData;

use smallvec::SmallVec;
use upthrust_kernels::__private::SizeInfo;

use super::job::{Job, Sealed, job_options};
use super::{Algorithm, Outputs, Pipeline};
use crate::memory::Scratch;
use crate::slice::{Operation, Region};
use crate::{DeviceSlice, DeviceVec, Element, Error, MemoryResource, Result, Stream};

/// A lazy job that gives a sequence of items. It runs when its last method says where they go.
///
/// Before it queues anything, a job gives an [`Error`](crate::Error) for what the host can see is wrong, or if its scratch is
/// refused. A method that waits also gives the job's own [fault](crate::Error#faults), or one in its inputs.
///
/// ```
/// # use upthrust::prelude::*;
/// # let stream = Device::auto()?.stream();
/// let v = DeviceVec::from_slice(&stream, &[4, -1, 6])?;
/// let positive = || v.filter(Is::gt(0));
/// assert_eq!((positive().scratch_bytes()?, positive().to_vec()?), (0, vec![4, 6]));
/// assert_eq!(positive().copy_to_slice(&mut [0; 3])?, 2);
///
/// let (pool, other) = (upthrust::resources::StreamOrderedPool::new(stream.device())?, stream.device().new_stream()?);
/// let mut out = v.inclusive_sum().with_scratch(&pool).on(&other).collect()?;
/// let mut count = DeviceValue::new(&stream, 0)?;
/// positive().write_to_counted(&mut out, &mut count)?;
/// assert_eq!((out.to_vec()?, count.get()?), (vec![4, 6, 9], 2));
/// v.exclusive_sum().write_to(&mut out)?;
/// assert_eq!(out.to_vec()?, [0, 4, 3]);
/// # Ok::<(), upthrust::Error>(())
/// ```
#[must_use = "a job does nothing until `collect`, `to_vec` or `write_to` is called"]
pub trait Sequence<T>: Sealed + Sized {
    /// The items in a new vector. It waits only if their number depends on the data, or if they are not numbers and
    /// come from a closure that can panic.
    ///
    /// If the items fill less than half the capacity that they could have needed, they are moved to a vector of their own size.
    fn collect(self) -> Result<DeviceVec<T>>;

    /// The items on the host. It waits.
    ///
    /// On the way, a filter's items take at most 32 MiB of scratch. Others take scratch for all of them.
    fn to_vec(self) -> Result<Vec<T>>;

    /// Writes the items to the front of a host slice, and returns how many there are. It waits.
    ///
    /// A filter writes straight into pinned memory, such as a [`PinnedBuffer`](crate::resources::PinnedBuffer),
    /// with no copy on the device. Otherwise scratch is as for [`to_vec`](Self::to_vec). If it turns out that
    /// the items do not fit, it writes as many as do, and returns [`Error::OutputOverflowed`]. After a fault, some
    /// items may have been written too.
    fn copy_to_slice(self, out: &mut [T]) -> Result<usize>;

    /// Writes the items to the front of `out`. It runs on `out`'s stream, and does not wait.
    ///
    /// If the host can tell that they do not fit, it returns [`Error::OutputTooShort`]. If only the kernel
    /// can, it writes as many as fit, and whoever reads `out` gets [`Error::OutputOverflowed`].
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

/// Marks a job that gives items of type `T`: elements, or tuples whose parts go to columns.
pub struct Items<T>(PhantomData<T>);

pub type SequenceJob<'a, T, A = Pipeline> = Job<'a, Items<T>, A>;

/// Refuses an output that the host can see is too short.
pub(super) fn check_output(sizes: &SizeInfo, available: usize) -> Result<()> {
    if sizes.has_known_len() && available < sizes.capacity {
        return Err(Error::OutputTooShort { needed: sizes.capacity, available });
    }
    Ok(())
}

impl<T, A: Algorithm> SequenceJob<'_, T, A> {
    /// Begins a call that will wait for its items.
    pub(super) fn begin_waiting(&self) -> Result<Operation<'_>> {
        let operation = self.call.begin(&[])?;
        operation.stream.queue().check_can_wait()?;
        Ok(operation)
    }

    /// A bound on the number of items. If the host knows none, it has the items counted, and waits. The writing pass
    /// then needs the scratch that comes with the bound.
    ///
    /// # Safety
    /// `operation` began with the job's operands, and `sizes` are the job's.
    pub(super) unsafe fn max_items<'o>(
        &self,
        operation: &Operation<'o>,
        sizes: &SizeInfo,
    ) -> Result<(usize, Option<Scratch<'o>>)> {
        if sizes.waits() {
            // SAFETY: the caller vouches for the operation, and the new sizes are the job's too.
            return unsafe { self.max_items(operation, &self.algorithm.run_until_sized(operation, sizes)?) };
        }
        if !sizes.is_unbounded {
            return Ok((sizes.capacity, None));
        }
        operation.stream.queue().check_can_wait()?;
        let plan = self.algorithm.plan(operation.site, operation.stream.device(), sizes, Outputs::NONE)?;
        let scratch = operation.allocate(plan.scratch)?;
        // SAFETY: the caller vouches for the operation and the sizes, and the counting pass writes only its own scratch.
        let len = unsafe {
            self.queue_counted(operation, sizes, Outputs { scratch: Some(&scratch), ..Outputs::NONE })?
        };
        Ok((len, Some(scratch)))
    }

    /// Writes the items, and says how many fitted. It waits only if it has to ask the device for that number.
    ///
    /// # Safety
    /// The conditions of [`Job::queue`] hold. If the host knows the length, the outputs are at least that long.
    pub(super) unsafe fn queue_counted(
        &self,
        operation: &Operation<'_>,
        sizes: &SizeInfo,
        outputs: Outputs<'_>,
    ) -> Result<usize> {
        let (stream, mut len) = (operation.stream, sizes.capacity);
        // SAFETY: the caller vouches for the outputs, and the mailbox is reserved until the host has read the count.
        unsafe {
            if sizes.has_known_len() {
                self.queue(operation, sizes, outputs)?;
            } else {
                stream.queue().check_can_wait()?;
                let mailbox = stream.mailbox().reserve(stream.queue());
                let count = Region::new(stream, mailbox.address(), 1, size_of::<usize>());
                self.queue(operation, sizes, Outputs { count: Some(&count), ..outputs })?;
                len = mailbox.await_count(stream.queue())?;
                operation.check()?;
            }
        }
        outputs
            .columns
            .iter()
            .try_for_each(|column| column.slice(0..len).map(|front| operation.wrote(&front)))?;
        Ok(len)
    }

    /// # Safety
    /// `columns` are of the types of the items' parts, and nothing else uses them.
    pub(super) unsafe fn write(
        &self,
        columns: &[&Region],
        count: Option<&mut DeviceSlice<usize>>,
    ) -> Result<()> {
        let count = count.map(|count| count.region().resolve()).transpose()?;
        let count = count.as_ref();
        count.iter().try_for_each(|count| Error::check_lengths(1, count.len))?;
        let sizes = self.sizes()?;
        columns.iter().try_for_each(|column| check_output(&sizes, column.len))?;
        let outputs: SmallVec<[_; 4]> = columns.iter().copied().chain(count).collect();
        let operation = self.call.begin(&outputs)?;
        let is_len_known = sizes.has_known_len() && columns.iter().all(|column| column.is_exact());
        if !is_len_known {
            operation.note_written();
        }
        // SAFETY: the columns and the count are among the operation's operands, and the count is borrowed mutably.
        unsafe { self.queue(&operation, &sizes, Outputs { count, ..Outputs::to(columns) })? };
        if !is_len_known {
            operation.wrote_front(columns, count);
            return Ok(());
        }
        count.inspect(|count| operation.wrote(count));
        columns
            .iter()
            .try_for_each(|column| column.slice(0..sizes.capacity).map(|front| operation.wrote(&front)))
    }

    /// Writes the items over the job's first operand.
    ///
    /// # Safety
    /// The caller has the sole use of that operand, and the algorithm can replace each of its items by a result.
    pub(crate) unsafe fn run_in_place(mut self) -> Result<()> {
        self.call.updated = 1;
        let (sizes, operation) = (self.sizes()?, self.call.begin(&[])?);
        // SAFETY: the operation has just begun with the job's operands, of which the output is one.
        unsafe { self.queue(&operation, &sizes, Outputs::to(&self.call.operands[..1])) }
    }

    /// The scratch for writing all the items to aligned columns.
    pub(super) fn measure_scratch(&self) -> Result<usize> {
        let out = Region::new(self.call.home()?, 0, self.sizes()?.capacity, size_of::<T>());
        Ok(self.plan(Outputs::to(&[&out]))?.scratch.bytes())
    }
}

impl<T: Element, A: Algorithm> Sequence<T> for SequenceJob<'_, T, A> {
    fn collect(self) -> Result<DeviceVec<T>> {
        let (sizes, operation) = (self.sizes()?, self.call.begin(&[])?);
        let mut vector = DeviceVec::new(operation.stream);
        // SAFETY: the spare items are a fresh allocation on the operation's stream, and are as many as there can be.
        unsafe {
            let (capacity, scratch) = self.max_items(&operation, &sizes)?;
            vector.append(capacity, |spare| {
                self.queue_counted(
                    &operation,
                    &sizes,
                    Outputs { scratch: scratch.as_ref(), ..Outputs::to(&[spare]) },
                )
            })?;
        }
        operation.check_fresh::<T>()?;
        drop(operation);
        Ok(vector.fitted())
    }

    fn to_vec(self) -> Result<Vec<T>> {
        self.download_to_vec()
    }

    fn copy_to_slice(self, out: &mut [T]) -> Result<usize> {
        self.download_to_slice(out)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.measure_scratch()
    }

    fn write_to(self, out: &mut DeviceSlice<T>) -> Result<()> {
        // SAFETY: the output holds `T`s, and is borrowed mutably.
        unsafe { self.write(&[out.region()], None) }
    }

    fn write_to_counted(self, out: &mut DeviceSlice<T>, count: &mut DeviceSlice<usize>) -> Result<()> {
        // SAFETY: the output holds `T`s, and is borrowed mutably.
        unsafe { self.write(&[out.region()], Some(count)) }
    }

    job_options!(Sequence<T>);
}
