//! What surrounds every call that queues work: its stream, its joins, its scratch and its entry in the device's log.

mod faults;

use std::cell::{Cell, RefCell};

use smallvec::SmallVec;

use super::Region;
use super::profile::ProfiledRange;
use crate::device::faults::{AccessMode, LogPosition, LoggedCall, Record};
use crate::device::queue::Queue;
use crate::launch::{LaunchList, Mode, Plan};
use crate::memory::{Scratch, ScratchLayout, Supplier};
use crate::preload::stop_if_preloading;
use crate::{CallSite, Error, MemoryResource, Result, Stream};

/// While an operation lives, work on its stream may use the operands that it began with.
pub struct Operation<'a> {
    pub stream: &'a Stream,
    pub site: CallSite,
    pub record: Record,
    scratch: Option<&'a dyn MemoryResource>,
    mode: Mode,
    /// The operands' other queues, which wait for the operation's own when it is dropped.
    joined: Vec<&'a Queue>,
    operands: SmallVec<[&'a Region; 4]>,
    /// How many of the first operands the call may change.
    updated: usize,
    /// The log's position before the call joined any queue.
    began: LogPosition,
    /// What goes into the log when the operation is dropped. The entry is made after the launches, which then start sooner.
    entry: RefCell<Option<LoggedCall>>,
    /// A call that is refused before it queues anything has changed nothing.
    has_queued: Cell<bool>,
    notes_written: Cell<bool>,
    can_panic: Cell<bool>,
    /// Scratch that holds results for the call's later plans.
    kept: RefCell<Vec<Scratch<'a>>>,
    _range: ProfiledRange,
}

impl<'a> Operation<'a> {
    /// Checks that all the operands are on one device, and makes `stream` wait for their streams.
    ///
    /// Scratch will come from `scratch`, or else from the first operand that names a resource. The call may change any item
    /// of the first `updated` operands. The others count as read, until the caller says otherwise.
    pub fn begin(
        site: CallSite,
        stream: &'a Stream,
        scratch: Option<&'a dyn MemoryResource>,
        operands: impl IntoIterator<Item = &'a Region>,
        updated: usize,
    ) -> Result<Self> {
        let (log, queue) = (stream.device().log(), stream.queue());
        let (record, mode) = if queue.is_capturing()? {
            let (record, is_foreign) = log.take_captured_record(queue.id(), site)?;
            (record, if is_foreign { Mode::ForeignCapture } else { Mode::Capture })
        } else {
            (log.take_record()?, Mode::Run)
        };
        let operands: SmallVec<[_; 4]> = operands.into_iter().collect();
        let mut operation = Self {
            stream,
            site,
            record,
            scratch: scratch.or_else(|| operands.iter().find_map(|operand| operand.scratch())),
            mode,
            joined: Vec::new(),
            operands,
            updated,
            began: log.position(),
            entry: RefCell::new(None),
            has_queued: Cell::new(false),
            notes_written: Cell::new(false),
            can_panic: Cell::new(false),
            kept: RefCell::default(),
            _range: ProfiledRange::enter(site.name),
        };
        for index in 0..operation.operands.len() {
            let operand = operation.operands[index];
            for other in [Some(&operand.stream), operand.count_stream()?].into_iter().flatten() {
                stream.device().check_same(other.device())?;
                operation.join(other.queue())?;
            }
            // A graph cannot order the lender's later work, so that is left to whoever launches the graph.
            if let Some(lender) = operand.lender().filter(|_| mode == Mode::Run) {
                operation.join(lender)?;
            }
        }
        Ok(operation)
    }

    /// Begins a call that works in place on the first of `operands`.
    #[track_caller]
    pub fn in_place(name: &'static str, operands: &[&'a Region]) -> Result<Self> {
        Self::begin(CallSite::new(name), &operands[0].stream, None, operands.iter().copied(), 1)
    }

    /// Begins a call that waits for the items of `region`.
    pub fn reading(name: &'static str, region: &'a Region) -> Result<Self> {
        region.stream.queue().check_can_wait()?;
        Self::begin(CallSite::new(name), &region.stream, None, [region], 0)
    }

    fn join(&mut self, other: &'a Queue) -> Result<()> {
        if !self.joined.iter().chain([&self.stream.queue()]).any(|&known| std::ptr::eq(known, other)) {
            self.stream.queue().wait_for(other)?;
            self.joined.push(other);
        }
        Ok(())
    }

    /// The queue, for work that may change the operands.
    pub fn queue(&self) -> &Queue {
        self.has_queued.set(true);
        self.stream.queue()
    }

    pub fn allocate(&self, layout: ScratchLayout) -> Result<Scratch<'a>> {
        let is_refused =
            |resource: &dyn MemoryResource| self.mode != Mode::Run && !resource.can_be_captured();
        if layout.bytes() > 0 && self.scratch.is_some_and(is_refused) {
            return Err(Error::Capturing {
                action: "take scratch from a resource whose `can_be_captured` is false",
            });
        }
        layout.allocate(self.stream, || match (self.mode, self.scratch) {
            (_, Some(resource)) => Supplier::Borrowed(resource),
            (Mode::Run, None) => Supplier::Shared(self.stream.scratch_resource()),
            // A resource that the whole program shares could give the graph's scratch to a vector.
            (_, None) => Supplier::Shared(self.stream.device().default_resource()),
        })
    }

    /// Allocates the plan's scratch, loads all its kernels, and queues its launches.
    ///
    /// # Safety
    /// The conditions of the function that made the plan hold. All that the plan reads or writes is an operand, or is
    /// memory on the operation's stream that nothing else uses. The caller has the sole use of what the plan writes.
    pub unsafe fn run(&self, plan: Plan<'_>) -> Result<()> {
        let scratch = self.allocate(plan.scratch)?;
        // SAFETY: the caller vouches for the plan, and the scratch is fresh.
        unsafe { self.run_in(plan, &scratch) }
    }

    /// Like [`run`](Self::run), but the scratch lasts as long as the operation. Returns its address.
    ///
    /// # Safety
    /// The conditions of [`run`](Self::run) hold.
    pub unsafe fn run_and_keep(&self, plan: Plan<'_>) -> Result<u64> {
        let scratch = self.allocate(plan.scratch)?;
        // SAFETY: the caller vouches for the plan, and the scratch is fresh.
        unsafe { self.run_in(plan, &scratch)? };
        let address = scratch.address;
        self.kept.borrow_mut().push(scratch);
        Ok(address)
    }

    /// Runs a plan in scratch that an earlier plan of the call has left results in.
    ///
    /// # Safety
    /// The conditions of [`run`](Self::run) hold, and `scratch` came from this operation.
    pub unsafe fn run_in(&self, plan: Plan<'_>, scratch: &Scratch<'_>) -> Result<()> {
        // A pipeline's function may be impure, and ask for other scratch the second time.
        if plan.scratch != scratch.layout {
            return Err(Error::SidesDisagree { call: self.site });
        }
        let mut list = LaunchList::new(self.stream, self.mode, self.site, self.record);
        list.faults.notes_written = self.notes_written.get();
        plan.append_to(&mut list, scratch.address)?;
        list.load()?;
        stop_if_preloading()?;
        self.has_queued.set(true);
        self.can_panic.set(self.can_panic.get() | list.can_panic);
        // SAFETY: `begin` has ordered the stream after the operands' streams, and the scratch has the plan's layout.
        unsafe { list.queue()? };
        // A call that goes on to wait makes its entry while the device works.
        if !self.stream.device().is_cpu() {
            drop(self.entry());
        }
        Ok(())
    }
}

impl Drop for Operation<'_> {
    fn drop(&mut self) {
        self.joined.iter().for_each(|other| other.follow(self.stream.queue()));
        if self.needs_no_entry() {
            return self.stream.device().log().put_back(self.record);
        }
        drop(self.entry());
        let Some(mut entry) = self.entry.get_mut().take() else { return };
        if !self.has_queued.get() {
            entry.accesses.retain(|access| access.mode != AccessMode::Update);
        }
        if self.mode == Mode::Run {
            self.stream.device().log().push(entry);
            self.stream.count_call();
        } else {
            self.stream.device().log().push_captured(entry);
        }
    }
}
