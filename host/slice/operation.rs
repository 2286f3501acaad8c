//! The frame around every call that queues work: its stream, its joins and its scratch.

use upthrust_kernels::grid::{Control, Cooperative, Faults, TileStates};
use upthrust_kernels::plans::BuiltIn;
use upthrust_kernels::simt::Global;

use super::Region;
use super::profile::ProfiledRange;
use crate::device::control::ControlGuard;
use crate::device::queue::Queue;
use crate::device::rehearsal;
use crate::memory::{Scratch, ScratchPlan, Supplier};
use crate::{Error, MemoryResource, Result, Stream};

/// While this lives, work on its stream may use the operands that it began with.
pub struct Operation<'a> {
    pub stream: &'a Stream,
    scratch: Option<&'a dyn MemoryResource>,
    mode: Mode,
    /// The operands' other queues, which wait for this one when the operation is dropped.
    joined: Vec<&'a Queue>,
    _range: Option<ProfiledRange>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Run,
    Capture,
    /// Stops at the request for scratch, or at the first launch if there is none.
    Measure,
}

/// A control block that an operation has to itself.
pub enum ControlUse<'a> {
    Stream(ControlGuard<'a>),
    /// A graph may be launched at any time and on any stream, so it clears a block of its own.
    Graph {
        block: Control,
        _memory: Scratch<'a>,
    },
}

impl ControlUse<'_> {
    pub fn block(&self) -> Control {
        match self {
            Self::Stream(guard) => guard.block,
            Self::Graph { block, .. } => *block,
        }
    }
}

impl<'a> Operation<'a> {
    /// Checks that all is on one device, and makes `stream` wait for the operands' streams.
    ///
    /// Scratch will come from `scratch`, or else from the first operand that names a resource. `name` is
    /// what a profiler shows.
    pub fn begin(
        name: &'static str,
        stream: &'a Stream,
        scratch: Option<&'a dyn MemoryResource>,
        operands: &[&'a Region],
    ) -> Result<Self> {
        let mode = if stream.queue().is_capturing()? { Mode::Capture } else { Mode::Run };
        let mut operation = Self::new(Some(name), stream, mode);
        operation.scratch = scratch.or_else(|| operands.iter().find_map(|operand| operand.scratch()));
        for operand in operands {
            for other in [Some(&operand.stream), operand.count_stream()?].into_iter().flatten() {
                stream.device().check_same(other.device())?;
                operation.join(other.queue())?;
            }
            // In a graph, the lender's later work cannot be ordered; that is left to whoever launches it.
            if let Some(lender) = operand.lender().filter(|_| mode == Mode::Run) {
                operation.join(lender)?;
            }
        }
        Ok(operation)
    }

    /// For a call that works in place on the first of `operands`.
    pub fn in_place(name: &'static str, operands: &[&'a Region]) -> Result<Self> {
        Self::begin(name, &operands[0].stream, None, operands)
    }

    /// How much scratch `call` would ask for. Nothing is queued, so it need not have the right to its operands.
    pub fn measure(stream: &'a Stream, call: impl FnOnce(&Self) -> Result<()>) -> Result<usize> {
        match call(&Self::new(None, stream, Mode::Measure)) {
            Err(Error::OutOfMemory { bytes }) => Ok(bytes),
            other => other.map(|()| 0),
        }
    }

    fn new(name: Option<&'static str>, stream: &'a Stream, mode: Mode) -> Self {
        Self { stream, scratch: None, mode, joined: Vec::new(), _range: name.map(ProfiledRange::enter) }
    }

    fn join(&mut self, other: &'a Queue) -> Result<()> {
        if !self.joined.iter().chain([&self.stream.queue()]).any(|&known| std::ptr::eq(known, other)) {
            self.stream.queue().wait_for(other)?;
            self.joined.push(other);
        }
        Ok(())
    }

    /// Where to queue work. While measuring, this is where the call stops.
    pub fn queue(&self) -> Result<&Queue> {
        if self.mode == Mode::Measure {
            Err(Error::OutOfMemory { bytes: 0 })
        } else {
            Ok(self.stream.queue())
        }
    }

    pub fn faults(&self) -> Faults {
        self.stream.mailbox().faults()
    }

    pub fn scratch(&self, plan: ScratchPlan) -> Result<Scratch<'a>> {
        plan.allocate(self.stream, |bytes| match (self.mode, self.scratch) {
            (Mode::Measure, _) => Err(Error::OutOfMemory { bytes }),
            (Mode::Capture, _) => Ok(Supplier::Shared(self.stream.device().default_resource())),
            (Mode::Run, Some(resource)) => Ok(Supplier::Borrowed(resource)),
            (Mode::Run, None) => Ok(Supplier::Shared(self.stream.scratch_resource())),
        })
    }

    /// For `work` that launches another kernel after it has changed the user's items. It is rehearsed first, so it must
    /// ask the user's resource for nothing, and zero only scratch.
    pub fn all_or_nothing(&self, mut work: impl FnMut() -> Result<()>) -> Result<()> {
        if self.mode == Mode::Run && !rehearsal::is_on() {
            rehearsal::rehearse(&mut work)?;
        }
        work()
    }

    /// Hold this until the last launch that uses the block has been queued.
    pub fn control(&self) -> Result<ControlUse<'a>> {
        let queue = self.queue()?;
        if self.mode == Mode::Run {
            return Ok(ControlUse::Stream(self.stream.lock_control()));
        }
        let mut plan = ScratchPlan::new();
        let part = plan.add(Control::BYTES, 1)?;
        let memory = self.scratch(plan)?;
        // SAFETY: the scratch has that size.
        unsafe { queue.zero(memory.address(part), Control::BYTES)? };
        Ok(ControlUse::Graph { block: Control(Global::at(memory.address(part))), _memory: memory })
    }

    /// Lets `queue` queue a write of a count to the region that it is given, and waits for that. It returns no fault.
    pub fn await_count(&self, queue: impl FnOnce(&Region) -> Result<()>) -> Result<usize> {
        self.queue()?.check_can_wait()?;
        let mailbox = self.stream.mailbox().reserve();
        queue(&Region::new(self.stream, mailbox.address(), 1, size_of::<usize>()))?;
        mailbox.await_count(self.queue()?)
    }

    /// Launches a kernel with its tile states.
    ///
    /// # Safety
    /// As for [`Queue::launch`], apart from the states.
    pub unsafe fn launch_cooperative<K: BuiltIn + Cooperative>(&self, mut kernel: K) -> Result<()> {
        self.with_tile_states(kernel.blocks() * K::STATE_WORDS, |states| {
            kernel.set_states(states);
            // SAFETY: the caller's promise, and there are as many states as the kernel asks for.
            unsafe { self.queue()?.launch(&kernel) }
        })
    }

    /// Lends `launch` that many words of tile states: the control block's if they fit there, and otherwise scratch.
    pub fn with_tile_states(
        &self,
        words: usize,
        launch: impl FnOnce(TileStates) -> Result<()>,
    ) -> Result<()> {
        let own_words = if words > Control::TILE_WORDS { words } else { 0 };
        let mut plan = ScratchPlan::new();
        let part = plan.add(own_words, size_of::<u64>())?;
        let scratch = self.scratch(plan)?;

        let mut control = self.control()?;
        let epoch = if let ControlUse::Stream(guard) = &mut control { guard.fresh_epoch()? } else { 1 };
        let words =
            if own_words > 0 { Global::at(scratch.address(part)) } else { control.block().tile_words() };
        // SAFETY: the scratch has that size.
        unsafe { self.queue()?.zero(words.address(), own_words * size_of::<u64>())? };
        launch(TileStates { words, counter: control.block().counter(), epoch })
    }
}

impl Drop for Operation<'_> {
    fn drop(&mut self) {
        self.joined.iter().for_each(|other| other.follow(self.stream.queue()));
    }
}
