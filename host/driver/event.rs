//! A point in a stream's work, which the host can wait for and time.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys::{self, CUevent_flags};

use super::stream::is_ready;
use super::{Context, CudaStream, Handle};
use crate::Result;

pub struct CudaEvent {
    context: Arc<Context>,
    handle: Handle<sys::CUevent>,
}

impl Context {
    /// An event that only orders work, and that the caller must destroy.
    pub(super) fn new_untimed_event(&self) -> Result<Handle<sys::CUevent>> {
        self.new_event(CUevent_flags::CU_EVENT_DISABLE_TIMING)
    }

    fn new_event(&self, flags: CUevent_flags) -> Result<Handle<sys::CUevent>> {
        let mut event = ptr::null_mut();
        // SAFETY: the pointer is to a live local.
        self.enter(|| unsafe { cuda!(cuEventCreate(&raw mut event, flags as u32)) }).map(|()| Handle(event))
    }
}

impl CudaStream {
    /// An event after all the work that is now queued. A thread that waits for it sleeps.
    pub fn record(&self) -> Result<CudaEvent> {
        let handle = self.context.new_event(CUevent_flags::CU_EVENT_BLOCKING_SYNC)?;
        let event = CudaEvent { context: Arc::clone(&self.context), handle };
        // SAFETY: the stream and the event are live.
        self.queue(|| unsafe { cuda!(cuEventRecord(handle.0, self.raw())) }).map(|()| event)
    }

    /// The event may be of any context.
    pub fn wait_for_event(&self, event: &CudaEvent) -> Result<()> {
        // SAFETY: the stream and the event are live.
        self.queue(|| unsafe { cuda!(cuStreamWaitEvent(self.raw(), event.handle.0, 0)) })
    }
}

impl CudaEvent {
    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: `self` owns the event.
        is_ready(self.context.enter_relaxed(|| unsafe { cuda!(cuEventQuery(self.handle.0)) }))
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: `self` owns the event.
        self.context.enter_relaxed(|| unsafe { cuda!(cuEventSynchronize(self.handle.0)) })
    }

    /// The time from `earlier` to this event, or zero if that came later. Both must be done, and of one context.
    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        let mut millis = 0.0;
        // SAFETY: the function has this signature in `cuda.h`, and both events are live.
        self.context.enter_relaxed(|| unsafe {
            cuda!(cuEventElapsedTime(&raw mut millis, earlier.handle.0, self.handle.0)
                as fn(*mut f32, sys::CUevent, sys::CUevent))
        })?;
        Ok(Duration::from_secs_f64(f64::from(millis).max(0.0) / 1e3))
    }
}

impl Drop for CudaEvent {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again, and the driver keeps an event until it is done. A failure can only leak.
        let _ = self.context.enter(|| unsafe { cuda!(cuEventDestroy_v2(self.handle.0)) });
    }
}
