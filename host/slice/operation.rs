//! The frame around every call that queues work: its stream, its joins and its scratch.

use upthrust_kernels::grid::{Control, Cooperative, Faults, TileStates};
use upthrust_kernels::plans::BuiltIn;
use upthrust_kernels::simt::Global;

use super::Region;
use crate::device::backend::Queue;
use crate::memory::{Scratch, ScratchPlan};
use crate::{MemoryResource, Result, Stream};

/// While this lives, work on its stream may use the operands that it began with.
pub struct Operation<'a> {
    pub stream: &'a Stream,
    scratch: Option<&'a dyn MemoryResource>,
    /// The operands' other streams, which wait for this one when the operation is dropped.
    joined: Vec<&'a Stream>,
}

impl<'a> Operation<'a> {
    /// Checks that all is on one device, and makes `stream` wait for the operands' streams.
    ///
    /// Scratch will come from `scratch`, or else from the first operand that names a resource.
    pub fn begin(
        stream: &'a Stream,
        scratch: Option<&'a dyn MemoryResource>,
        operands: &[&'a Region],
    ) -> Result<Self> {
        let mut joined = Vec::new();
        for operand in operands {
            for other in [Some(&operand.stream), operand.count_stream()?].into_iter().flatten() {
                stream.device().check_same(other.device())?;
                if other != stream && !joined.contains(&other) {
                    stream.queue().wait_for(other.queue())?;
                    joined.push(other);
                }
            }
        }
        Ok(Self {
            stream,
            scratch: scratch.or_else(|| operands.iter().find_map(|operand| operand.scratch())),
            joined,
        })
    }

    /// For a call that works in place on the first of `operands`.
    pub fn in_place(operands: &[&'a Region]) -> Result<Self> {
        Self::begin(&operands[0].stream, None, operands)
    }

    pub fn queue(&self) -> &Queue {
        self.stream.queue()
    }

    pub fn faults(&self) -> Faults {
        self.stream.mailbox().faults()
    }

    pub fn scratch(&self, plan: ScratchPlan) -> Result<Scratch<'a>> {
        plan.allocate(self.stream, self.scratch)
    }

    /// Lets `queue` write a count to the region that it is given, and waits for that. It returns no fault.
    ///
    /// # Safety
    /// If `queue` succeeds, it has queued a write of one `usize` there, on this operation's stream.
    pub unsafe fn await_count(&self, queue: impl FnOnce(&Region) -> Result<()>) -> Result<usize> {
        let mailbox = self.stream.mailbox().reserve();
        queue(&Region::new(self.stream, mailbox.value_address(), 1, size_of::<usize>()))?;
        self.queue().synchronize()?;
        // SAFETY: the caller's promise, and the wait.
        Ok(unsafe { mailbox.value() })
    }

    /// Launches a kernel with its tile states: the stream's own if they fit there, and otherwise in scratch.
    ///
    /// # Safety
    /// As for [`Queue::launch`], apart from the states.
    pub unsafe fn launch_cooperative<K: BuiltIn + Cooperative>(&self, mut kernel: K) -> Result<()> {
        let words = kernel.blocks() * K::STATE_WORDS;
        let own_words = if words > Control::TILE_WORDS { words } else { 0 };
        let mut plan = ScratchPlan::new();
        let part = plan.add(own_words, size_of::<u64>())?;
        let scratch = self.scratch(plan)?;

        let mut control = self.stream.lock_control();
        let mut states = control.fresh_states()?;
        // SAFETY: the states are the control block's, which is locked, or zeroed scratch of the right size.
        unsafe {
            if own_words > 0 {
                self.queue().zero(scratch.address(part), own_words * size_of::<u64>())?;
                states = TileStates { words: Global::at(scratch.address(part)), ..states };
            }
            kernel.set_states(states);
            self.queue().launch(&kernel)
        }
    }
}

impl Drop for Operation<'_> {
    fn drop(&mut self) {
        for other in &self.joined {
            // An operand must not be reused early, so if the join fails the host waits instead. If that
            // fails too, the context is lost and nothing runs any more.
            let _ = other.queue().wait_for(self.queue()).or_else(|_| self.queue().synchronize());
        }
    }
}
