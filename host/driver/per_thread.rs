//! CUDA's per-thread default stream, whose one handle names another stream in each thread.
//!
//! The rest of upthrust takes a queue to run its work in order, whichever thread gives it. So an event is recorded after each piece of
//! work, and a thread first has its own stream wait for that event if another thread recorded it. The event cannot be left until it is
//! needed, since no thread can reach another's stream.

use std::cell::RefCell;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use cudarc::driver::sys;

use super::{Context, CudaStream, Handle};
use crate::{Result, lock};

/// `CU_STREAM_PER_THREAD`.
pub const PER_THREAD_STREAM: usize = 2;

/// The order of the work that one wrapper has queued on the streams of several threads.
pub struct ThreadOrder {
    /// Follows all that work.
    pub event: Handle<sys::CUevent>,
    /// The thread that last recorded the event.
    last_thread: Mutex<u64>,
}

/// A number that no other call gives. The driver counts its streams up from zero, so none has it either.
pub fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(u64::MAX);
    NEXT.fetch_sub(1, Ordering::Relaxed)
}

fn this_thread() -> u64 {
    thread_local! {
        // The id has no destructor, so a vector in another thread-local can still be dropped.
        static ID: u64 = unique_id();
    }
    ID.with(|&id| id)
}

/// The contexts in which a thread has used its own stream. The thread waits for those streams when it ends.
///
/// With driver 580, a thread that ends while its stream has work queued can spin in the driver's clean-up for ever. That clean-up comes
/// after the destructors of Rust's thread-locals.
struct UsedContexts(Vec<Weak<Context>>);

impl UsedContexts {
    fn note(context: &Arc<Context>) {
        thread_local! {
            static USED: RefCell<UsedContexts> = const { RefCell::new(UsedContexts(Vec::new())) };
        }
        let note = |used: &RefCell<Self>| {
            let known = &mut used.borrow_mut().0;
            if !known.iter().any(|known| known.as_ptr() == Arc::as_ptr(context)) {
                known.retain(|known| known.strong_count() > 0);
                known.push(Arc::downgrade(context));
            }
        };
        // The destructor of another thread-local may queue work after this one's has run.
        USED.try_with(note).unwrap_or_else(|_| Self::wait(context));
    }

    fn wait(context: &Context) {
        let stream = ptr::without_provenance_mut(PER_THREAD_STREAM);
        // SAFETY: the handle always names a live stream. A failure means that the context is lost, and its work with it.
        let _ = context.enter_relaxed(|| unsafe { cuda!(cuStreamSynchronize(stream)) });
    }
}

impl Drop for UsedContexts {
    fn drop(&mut self) {
        self.0.iter().filter_map(Weak::upgrade).for_each(|context| Self::wait(&context));
    }
}

impl ThreadOrder {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self { event: context.new_untimed_event()?, last_thread: Mutex::new(this_thread()) })
    }
}

impl CudaStream {
    /// Calls `work`, which queues on the stream's handle, after all that any thread has queued through this value. The context must be
    /// current.
    #[inline]
    pub(super) fn in_order(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        // A capture belongs to one thread's stream, and runs nothing.
        let Some(order) = self.thread_order.as_ref().filter(|_| self.is_capturing() != Ok(true)) else {
            return work();
        };
        let mut last_thread = lock(&order.last_thread);
        // SAFETY: `self` owns the event, and the handle always names a live stream.
        unsafe {
            if *last_thread != this_thread() {
                cuda!(cuStreamWaitEvent(self.raw(), order.event.0, 0))?;
            }
            work()?;
            cuda!(cuEventRecord(order.event.0, self.raw()))?;
        }
        *last_thread = this_thread();
        UsedContexts::note(&self.context);
        Ok(())
    }

    /// Has the calling thread's stream follow what other threads have queued through this value. The context must be current.
    pub(super) fn follow_other_threads(&self) -> Result<()> {
        let is_behind = |order: &ThreadOrder| *lock(&order.last_thread) != this_thread();
        if self.thread_order.as_ref().is_some_and(is_behind) { self.in_order(|| Ok(())) } else { Ok(()) }
    }

    /// Orders what the application has queued on the calling thread's stream with this value's work from any thread, both ways.
    pub fn join_this_thread(&self) -> Result<()> {
        if self.thread_order.is_some() { self.context.enter(|| self.in_order(|| Ok(()))) } else { Ok(()) }
    }
}
