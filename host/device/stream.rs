//! Streams.

use std::ffi::c_void;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use upthrust_kernels::grid::{Control, TileStates};
use upthrust_kernels::simt::Global;

use super::Device;
use super::backend::{Backend, Queue};
use super::mailbox::Mailbox;
use crate::{Result, lock};

/// A queue of work on a device. Calls return once their work is queued, unless they say that they wait.
///
/// A vector belongs to one stream. A call runs on the stream of what it writes, or else of its first
/// operand. The streams of its other operands are joined to that one before and after, so safe code can
/// neither race nor free memory that is still in use.
///
/// A clone is another handle to the same stream, and any thread may use it.
#[derive(Clone)]
pub struct Stream {
    pub(super) device: Device,
    pub(super) state: Arc<StreamState>,
}

/// All that a stream owns. Its device keeps this when the last handle goes, so dropping a stream never waits.
pub(super) struct StreamState {
    pub queue: Queue,
    pub mailbox: Mailbox,
    control: Control,
    /// The epoch last used in the control block. Its lock is the right to use that block.
    epoch: Mutex<u32>,
}

impl StreamState {
    pub fn new(backend: &Backend) -> Result<Self> {
        let (queue, mailbox) = (backend.new_queue()?, Mailbox::new(backend)?);
        let control = backend.allocate_for_good(Control::BYTES)?;
        // SAFETY: the block has just been allocated, and only this queue will use it.
        unsafe { queue.zero(control, Control::BYTES)? };
        Ok(Self { queue, mailbox, control: Control(Global::at(control)), epoch: Mutex::new(0) })
    }
}

impl Stream {
    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Waits until all the work that has been queued is done.
    ///
    /// Like every call that waits for a result, it returns [`Error::OutputOverflowed`](crate::Error), once,
    /// if a kernel on this stream has met that since the last such call.
    pub fn synchronize(&self) -> Result<()> {
        self.queue().synchronize()?;
        self.mailbox().take_fault()
    }

    /// Whether all the work that has been queued is done. It does not wait.
    pub fn is_idle(&self) -> Result<bool> {
        self.queue().is_idle()
    }

    /// The `CUstream`, in the device's primary context, or `None` on the emulator.
    ///
    /// It is good for as long as a handle to this stream exists. Do not destroy it.
    pub fn as_raw(&self) -> Option<*mut c_void> {
        self.queue().raw()
    }

    pub(crate) fn queue(&self) -> &Queue {
        &self.state.queue
    }

    pub(crate) fn mailbox(&self) -> &Mailbox {
        &self.state.mailbox
    }

    /// Hold this until the last launch that uses the block has been queued.
    pub(crate) fn lock_control(&self) -> ControlGuard<'_> {
        ControlGuard { queue: self.queue(), block: self.state.control, epoch: lock(&self.state.epoch) }
    }
}

/// The sole right to queue work that uses a stream's control block.
pub(crate) struct ControlGuard<'a> {
    queue: &'a Queue,
    pub block: Control,
    epoch: MutexGuard<'a, u32>,
}

impl ControlGuard<'_> {
    /// The block's tile states, with an epoch that none of them holds.
    pub fn fresh_states(&mut self) -> Result<TileStates> {
        let words = self.block.tile_words();
        if *self.epoch == TileStates::LAST_EPOCH {
            // SAFETY: the words are part of the block, which only this queue uses.
            unsafe { self.queue.zero(words.address(), Control::TILE_WORDS * size_of::<u64>())? };
            *self.epoch = 0;
        }
        *self.epoch += 1;
        Ok(TileStates { words, counter: self.block.counter(), epoch: *self.epoch })
    }

    #[cfg(test)]
    pub fn skip_to_last_epoch(&mut self) {
        *self.epoch = TileStates::LAST_EPOCH;
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.state, &other.state)
    }
}

impl Eq for Stream {}

impl fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Stream").field("device", &self.device).finish_non_exhaustive()
    }
}
