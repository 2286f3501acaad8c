//! The launches, copies and clears of one call, before any is queued.

use std::sync::Arc;

use smallvec::SmallVec;
use upthrust_kernels::grid::{Control, Counter, Faults, TileStates};
use upthrust_kernels::raw::{PortableKernel, RawKernel};
use upthrust_kernels::simt::Global;

use crate::device::control::ControlGuard;
use crate::device::cpu::NativeWork;
use crate::device::faults::Record;
use crate::device::launch::Launch;
use crate::device::queue::Queue;
use crate::driver::{EntryPoint, Placement};
use crate::{CallSite, Result, Stream};

/// Whether a call's work is run or is captured in a graph.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Run,
    /// [`Stream::capture`] has begun the capture.
    Capture,
    /// The application has begun the capture, so upthrust never sees the graph launched.
    ForeignCapture,
}

enum Command {
    Launch(Launch),
    Native(NativeWork),
    Zero { address: u64, bytes: usize },
    Copy { to: u64, from: u64, bytes: usize },
}

/// A control block that the list has to itself.
enum HeldControl<'a> {
    Stream(ControlGuard<'a>),
    /// A graph may be launched at any time and on any stream, so it clears a block of its own. The block is a plain
    /// allocation, since a graph with an allocation node cannot be cloned.
    Graph {
        address: u64,
        epoch: u32,
    },
}

/// What one call will queue on `stream`, in order.
pub struct LaunchList<'a> {
    pub stream: &'a Stream,
    /// Where the call's kernels report.
    pub faults: Faults,
    /// Whether a kernel in the list can panic.
    pub can_panic: bool,
    pub site: CallSite,
    record: Record,
    mode: Mode,
    commands: SmallVec<[Command; 4]>,
    control: Option<HeldControl<'a>>,
    /// How many epochs the list has taken since those of its control block ran out.
    late_epochs: u32,
}

impl<'a> LaunchList<'a> {
    pub fn new(stream: &'a Stream, mode: Mode, site: CallSite, record: Record) -> Self {
        let (faults, commands) = (record.faults(), SmallVec::new());
        Self { stream, faults, can_panic: false, site, record, mode, commands, control: None, late_epochs: 0 }
    }

    #[inline(never)]
    pub fn push(&mut self, launch: Launch) {
        self.commands.push(Command::Launch(launch));
    }

    /// Lists a launch of the CPU back end.
    pub fn push_native(&mut self, work: NativeWork) {
        self.commands.push(Command::Native(work));
    }

    pub fn push_raw(&mut self, kernel: impl PortableKernel) {
        if self.stream.device().is_cpu() {
            // SAFETY: whoever queues the list vouches for the kernel's contract.
            self.push_native(Arc::new(move || unsafe { kernel.run_on_cpu() }));
        } else {
            self.push_simt(kernel);
        }
    }

    /// Lists a raw kernel that the CPU back end has no use for. There are over a hundred, so inlining would lengthen a user's build.
    #[inline(never)]
    pub fn push_simt(&mut self, kernel: impl RawKernel) {
        self.push(Launch::raw(kernel));
    }

    pub fn zero(&mut self, address: u64, bytes: usize) {
        if bytes > 0 {
            self.commands.push(Command::Zero { address, bytes });
        }
    }

    /// The two ranges must not overlap.
    pub fn copy(&mut self, to: u64, from: u64, bytes: usize) {
        self.commands.push(Command::Copy { to, from, bytes });
    }

    /// The control block for the call's kernels. No other call uses it until the list has been queued.
    pub fn control(&mut self) -> Result<Control> {
        Ok(self.hold_control()?.0)
    }

    /// The tile states in the control block, with an epoch that none of them holds.
    pub fn tile_states(&mut self) -> Result<TileStates> {
        let (block, epoch) = self.hold_control()?;
        let states = |epoch| TileStates { words: block.tile_words(), counter: block.counter(), epoch };
        if *epoch < TileStates::LAST_EPOCH {
            *epoch += 1;
            return Ok(states(*epoch));
        }
        // A pipeline may have any number of steps. The block keeps its last epoch, so the next call clears it too, whether
        // this list is queued or not.
        if self.late_epochs.is_multiple_of(TileStates::LAST_EPOCH) {
            self.zero(block.tile_words().address(), Control::TILE_WORDS * size_of::<u64>());
        }
        self.late_epochs += 1;
        Ok(states((self.late_epochs - 1) % TileStates::LAST_EPOCH + 1))
    }

    /// The control block, and the last epoch that was used in it.
    fn hold_control(&mut self) -> Result<(Control, &mut u32)> {
        let held = match self.control.take() {
            Some(held) => held,
            None if self.mode == Mode::Run => HeldControl::Stream(self.stream.lock_control()?),
            None => {
                let address = self.stream.allocate_direct(Placement::Device, Control::BYTES)?;
                self.zero(address, Control::BYTES);
                HeldControl::Graph { address, epoch: 0 }
            }
        };
        Ok(match self.control.insert(held) {
            HeldControl::Stream(guard) => (guard.block, &mut guard.epoch),
            HeldControl::Graph { address, epoch } => (Control(Global::at(*address)), epoch),
        })
    }

    /// The ticket counter for a kernel whose threads can exit early, and so leave the stream's counter above zero.
    /// A graph needs none, since it clears its control block at each launch.
    pub fn private_counter(&self) -> Option<Counter> {
        (self.mode == Mode::Run).then(|| self.faults.counter())
    }

    /// Loads every kernel in the list. This can fail, and changes none of the user's memory.
    pub fn load(&mut self) -> Result<()> {
        #[cfg(test)]
        super::residency::intercept(self.commands.iter().filter_map(|command| match command {
            Command::Launch(launch) => Some(launch.header),
            _ => None,
        }))?;
        let missing = self.find_kernels()?;
        match self.stream.device().backend().context() {
            Some(context) if !missing.is_empty() => {
                context.load(missing).and_then(|()| self.find_kernels().map(drop))
            }
            _ => Ok(()),
        }
    }

    /// Finds the kernels that are loaded, and returns the others.
    fn find_kernels(&mut self) -> Result<Vec<EntryPoint>> {
        let mut missing = Vec::new();
        for command in &mut self.commands {
            if let Command::Launch(launch) = command {
                missing.extend(launch.find(self.stream.queue())?);
            }
        }
        Ok(missing)
    }

    /// # Safety
    /// The list has been loaded. When the stream reaches each command, the memory that the command names is allocated,
    /// no unordered work uses that memory, and a kernel's own contract holds.
    pub unsafe fn queue(&self) -> Result<()> {
        let queue = self.stream.queue();
        let is_pipeline =
            |command: &Command| matches!(command, Command::Launch(launch) if launch.is_pipeline());
        // The host resets a call's status after a fault, but it never learns that such a graph has run.
        if self.mode == Mode::ForeignCapture && self.commands.iter().any(is_pipeline) {
            self.record.clear_status(queue)?;
        }
        // SAFETY: the caller vouches for each command's memory, and `load` has accepted each launch.
        self.commands.iter().try_for_each(|command| unsafe {
            match *command {
                Command::Launch(ref launch) => launch.queue(queue, self.record, self.site),
                Command::Native(ref work) => match queue {
                    Queue::Cpu(queue) => queue.run(work, self.record),
                    _ => unreachable!("a plan is for the device of its list"),
                },
                Command::Zero { address, bytes } => queue.zero(address, bytes),
                Command::Copy { to, from, bytes } => queue.copy(to, from, bytes),
            }
        })
    }
}

impl Drop for LaunchList<'_> {
    fn drop(&mut self) {
        if let Some(HeldControl::Graph { address, .. }) = self.control {
            // SAFETY: `hold_control` allocated the block, which only the list's launches use.
            unsafe { self.stream.free_direct(Placement::Device, address, Control::BYTES) };
        }
    }
}
