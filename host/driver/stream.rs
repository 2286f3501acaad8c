//! A CUDA stream, and the work that can be queued on it.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUresult, CUstream_flags};
use upthrust_kernels::simt::Shape;

use super::graph_memory::CurrentGraphMemory;
use super::per_thread::{PER_THREAD_STREAM, ThreadOrder, unique_id};
use super::{Context, Function, Handle, has_code};
use crate::{CallSite, Result};

/// A non-blocking stream of our own, or one that the application keeps alive.
pub struct CudaStream {
    pub context: Arc<Context>,
    is_own: bool,
    handle: Handle<sys::CUstream>,
    /// Other streams wait on this event. Two threads may record it at once: each then waits a little longer.
    event: Handle<sys::CUevent>,
    /// Tells the host how far the stream has got, without a wait.
    marker: Handle<sys::CUevent>,
    /// The driver's number for the stream, which unlike its handle is never used again.
    pub id: u64,
    /// This is `None` unless the handle is that of the per-thread default stream.
    pub(super) thread_order: Option<ThreadOrder>,
    pub(super) graph_memory: CurrentGraphMemory,
}

impl CudaStream {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let mut handle = ptr::null_mut();
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the pointer is to a live handle, and the new stream is destroyed only by the value made here.
        let mut stream = unsafe {
            context.enter(|| cuda!(cuStreamCreate(&raw mut handle, flags)))?;
            Self::borrow(context, handle)?
        };
        stream.is_own = true;
        Ok(stream)
    }

    /// # Safety
    /// `handle` is a stream of `context` that outlives the value.
    pub unsafe fn borrow(context: &Arc<Context>, handle: sys::CUstream) -> Result<Self> {
        let mut id = 0;
        // SAFETY: the stream is live, as the caller promises, and the pointer is to a live local.
        context.enter(|| unsafe { cuda!(cuStreamGetId(handle, &raw mut id)) })?;
        let (event, marker) = (context.new_untimed_event()?, context.new_untimed_event()?);
        let thread_order =
            (handle.addr() == PER_THREAD_STREAM).then(|| ThreadOrder::new(context)).transpose()?;
        // Two wrappers of the per-thread stream can have their work on different threads' streams.
        let id = if thread_order.is_some() { unique_id() } else { id };
        let (context, graph_memory) = (Arc::clone(context), CurrentGraphMemory::default());
        Ok(Self {
            context,
            is_own: false,
            handle: Handle(handle),
            event,
            marker,
            id,
            thread_order,
            graph_memory,
        })
    }

    pub fn raw(&self) -> sys::CUstream {
        self.handle.0
    }

    /// Calls `work`, which queues on the stream, with its context current.
    #[inline]
    pub(super) fn queue(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.context.enter(|| self.in_order(work))
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is live.
        let wait = |()| unsafe { cuda!(cuStreamSynchronize(self.raw())) };
        self.context.enter_relaxed(|| self.follow_other_threads().and_then(wait))
    }

    pub fn is_idle(&self) -> Result<bool> {
        // SAFETY: the stream is live.
        let query = |()| unsafe { cuda!(cuStreamQuery(self.raw())) };
        is_ready(self.context.enter_relaxed(|| self.follow_other_threads().and_then(query)))
    }

    pub fn set_marker(&self) -> Result<()> {
        // SAFETY: the stream and the event are live.
        self.queue(|| unsafe { cuda!(cuEventRecord(self.marker.0, self.raw())) })
    }

    pub fn has_passed_marker(&self) -> Result<bool> {
        // SAFETY: the event is live.
        is_ready(self.context.enter_relaxed(|| unsafe { cuda!(cuEventQuery(self.marker.0)) }))
    }

    /// Makes later work on this stream wait for all that is now queued on `other`, of the same context.
    pub fn wait_for(&self, other: &Self) -> Result<()> {
        // SAFETY: the streams and the event are live.
        self.context.enter(|| unsafe {
            other.in_order(|| cuda!(cuEventRecord(other.event.0, other.raw())))?;
            self.in_order(|| cuda!(cuStreamWaitEvent(self.raw(), other.event.0, 0)))
        })
    }

    /// Has a trap explained by what `call` leaves in `record`.
    ///
    /// # Safety
    /// `record` is the address of a call's record, which lasts as long as the context.
    pub unsafe fn watch_for_trap(&self, record: u64, call: CallSite) {
        // SAFETY: a call's record starts with its panic record.
        unsafe { self.context.panics.watch(record, call) }
    }

    /// # Safety
    /// `function` is of the stream's context, `parameter` points to its parameter, and its contract holds for `shape`.
    pub unsafe fn launch(&self, function: Function, shape: Shape, parameter: *const c_void) -> Result<()> {
        let Shape { blocks, threads, shared_bytes: shared } = shape;
        let mut parameters = [parameter.cast_mut()];
        let (stream, parameters, extra) = (self.raw(), parameters.as_mut_ptr(), ptr::null_mut());
        // SAFETY: the caller vouches for the kernel, and the driver copies the parameter before it returns. In a context
        // with dependent launch, every module has been edited to wait for its predecessor.
        self.queue(|| unsafe {
            if let Some(dependent_launcher) = self.context.dependent_launcher {
                return dependent_launcher.launch(function.0, shape, stream, parameters);
            }
            cuda!(cuLaunchKernel(function.0, blocks, 1, 1, threads, 1, 1, shared, stream, parameters, extra))
        })
    }

    /// # Safety
    /// The bytes are allocated, in the stream's order.
    pub unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the stream is live, and the caller vouches for the range.
        self.queue(|| unsafe { cuda!(cuMemsetD8Async(address, 0, bytes, self.raw())) })
    }

    /// # Safety
    /// Both ranges are allocated, in the stream's order, and do not overlap.
    pub unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the stream is live, and the caller vouches for both ranges.
        self.queue(|| unsafe { cuda!(cuMemcpyDtoDAsync_v2(to, from, bytes, self.raw())) })
    }
}

pub(super) fn is_ready(query: Result<()>) -> Result<bool> {
    match query {
        Err(error) if has_code(&error, CUresult::CUDA_ERROR_NOT_READY) => Ok(false),
        other => other.map(|()| true),
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        // SAFETY: the driver keeps the events and the stream until their work is done. A failure can only leak.
        let _ = self.context.enter(|| unsafe {
            cuda!(cuEventDestroy_v2(self.event.0))?;
            cuda!(cuEventDestroy_v2(self.marker.0))?;
            self.thread_order.iter().try_for_each(|order| cuda!(cuEventDestroy_v2(order.event.0)))?;
            if self.is_own { cuda!(cuStreamDestroy_v2(self.raw())) } else { Ok(()) }
        });
    }
}
