//! Plain allocations that belong to a graph, and so need no allocation node.
//!
//! A *user object* tells when a graph, its clones and their executables have all been destroyed. That works in the application's own
//! captures too. Its destructor may not call CUDA, so the blocks wait in a list of the context's until a stream is next synchronised.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, Weak};
use std::{mem, ptr};

use cudarc::driver::sys::{self, CUgraph, CUstream};

use super::{Context, CudaStream, Placement};
use crate::{Result, lock};

#[derive(Clone, Copy)]
pub struct Block {
    placement: Placement,
    address: u64,
    bytes: usize,
}

pub type Blocks = Arc<Mutex<Vec<Block>>>;

/// The blocks that one graph has been given on one stream. Only its user object holds this.
pub struct GraphMemory {
    /// The driver's number for the capture.
    capture: u64,
    /// The blocks whose captured uses all come before what the stream captures next.
    idle: Mutex<Vec<Block>>,
    /// The blocks that later calls have taken from those, and their true sizes.
    lent: Mutex<Vec<Block>>,
    orphans: Blocks,
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        lock(&self.orphans).append(&mut lock(&self.idle));
    }
}

type GetCaptureInfo = fn(CUstream, *mut u32, *mut u64, *mut CUgraph, *mut c_void, *mut c_void);

unsafe extern "C" fn release(memory: *mut c_void) {
    // SAFETY: the pointer came from `Arc::into_raw`, and the driver calls a destructor once.
    drop(unsafe { Arc::from_raw(memory.cast::<GraphMemory>()) });
}

impl CudaStream {
    /// Allocates outside any pool. During a capture, the block is one that the graph already has, if that fits.
    pub fn allocate_direct(&self, placement: Placement, bytes: usize) -> Result<u64> {
        if self.is_capturing() != Ok(true) {
            return self.context.allocate(placement, bytes);
        }
        let memory = self.graph_memory()?;
        let mut idle = lock(&memory.idle);
        let fitting =
            (0..idle.len()).filter(|&at| idle[at].placement == placement && idle[at].bytes >= bytes);
        let Some(at) = fitting.min_by_key(|&at| idle[at].bytes) else {
            return self.context.allocate(placement, bytes);
        };
        lock(&memory.lent).push(idle[at]);
        Ok(idle.swap_remove(at).address)
    }

    /// Waits for the stream and frees a block, or during a capture gives it to the graph.
    ///
    /// # Safety
    /// The block is an allocation of the context with this placement and at least so many `bytes`. Only work on
    /// this stream still uses it.
    pub unsafe fn free_direct(&self, placement: Placement, address: u64, bytes: usize) -> Result<()> {
        if !self.is_capturing()? {
            // SAFETY: the wait ends all uses of the block.
            return self.synchronize().and_then(|()| unsafe { self.context.free(placement, address) });
        }
        let memory = self.graph_memory()?;
        let lent = lock(&memory.lent).extract_if(.., |block| block.address == address).next();
        lock(&memory.idle).push(lent.unwrap_or(Block { placement, address, bytes }));
        Ok(())
    }

    /// The memory of the graph that the stream is capturing.
    fn graph_memory(&self) -> Result<Arc<GraphMemory>> {
        let (mut status, mut capture, mut graph, none) = (0, 0, ptr::null_mut(), ptr::null_mut());
        // SAFETY: the function has this signature in `cuda.h`, the stream is live, and the last two results are optional.
        self.context.enter(|| unsafe {
            cuda!(cuStreamGetCaptureInfo_v2(
                self.raw(),
                &raw mut status,
                &raw mut capture,
                &raw mut graph,
                none,
                none
            ) as GetCaptureInfo)
        })?;
        let mut current = lock(&self.graph_memory);
        if let Some(memory) = current.upgrade().filter(|memory| memory.capture == capture) {
            return Ok(memory);
        }
        self.context.free_orphans();
        let (idle, lent, orphans) = (Mutex::default(), Mutex::default(), Arc::clone(&self.context.orphans));
        let (memory, mut object) = (Arc::new(GraphMemory { capture, idle, lent, orphans }), ptr::null_mut());
        let no_sync = sys::CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as u32;
        // SAFETY: the object owns one count of the `Arc`. The graph is live while it is captured, and takes a reference of its own.
        self.context.enter_relaxed(|| unsafe {
            let owned = Arc::into_raw(Arc::clone(&memory)).cast_mut().cast();
            cuda!(cuUserObjectCreate(&raw mut object, owned, Some(release as _), 1, no_sync))?;
            cuda!(cuGraphRetainUserObject(graph, object, 1, 0)).and(cuda!(cuUserObjectRelease(object, 1)))
        })?;
        *current = Arc::downgrade(&memory);
        Ok(memory)
    }
}

pub type CurrentGraphMemory = Mutex<Weak<GraphMemory>>;

impl Context {
    /// Frees the blocks of the graphs that have been destroyed.
    pub fn free_orphans(&self) {
        let orphans = mem::take(&mut *lock(&self.orphans));
        for Block { placement, address, .. } in orphans {
            // SAFETY: a user object is destroyed only after the last launch of its graphs has ended. A failure can only leak.
            let _ = unsafe { self.free(placement, address) };
        }
    }
}
