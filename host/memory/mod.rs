//! Where device memory comes from.

mod pool;
mod scratch;

use std::alloc::Layout;
use std::sync::Arc;

pub use pool::StreamOrderedPool;
pub(crate) use scratch::{Scratch, ScratchPlan};

use crate::{Error, Result, Stream};

/// The alignment of every request that upthrust makes, as in CUDA.
pub(crate) const ALIGNMENT: usize = 256;

/// A source of device memory, for a vector's items or an algorithm's scratch.
///
/// Both calls are *stream-ordered*: they take effect at the point that `stream` has reached when all the
/// work now queued on it is done. upthrust never asks for zero bytes or for an alignment over 256, and it
/// does not expect the memory to be zeroed.
///
/// ```
/// use std::alloc::Layout;
/// use std::sync::atomic::{AtomicUsize, Ordering};
/// use upthrust::prelude::*;
/// use upthrust::{MemoryResource, StreamOrderedPool};
///
/// struct Counting(StreamOrderedPool, AtomicUsize);
///
/// // SAFETY: the pool keeps the contract, and this only passes the calls on.
/// unsafe impl MemoryResource for Counting {
///     fn allocate(&self, stream: &Stream, layout: Layout) -> upthrust::Result<u64> {
///         self.1.fetch_add(1, Ordering::Relaxed);
///         self.0.allocate(stream, layout)
///     }
///
///     unsafe fn deallocate(&self, stream: &Stream, address: u64, layout: Layout) {
///         unsafe { self.0.deallocate(stream, address, layout) }
///     }
/// }
///
/// let device = Device::auto()?;
/// let counting = Counting(StreamOrderedPool::new(&device)?, AtomicUsize::new(0));
/// let mut keys = DeviceVec::filled(&device.stream(), 7u32, 10_000)?;
/// keys.with_scratch(&counting).sort()?;
/// assert_eq!(counting.1.into_inner(), 1);
/// # Ok::<(), upthrust::Error>(())
/// ```
///
/// # Safety
///
/// - A block from `allocate` fits the layout, and kernels on the stream's device can read and write it.
/// - From its allocation to its deallocation, each in its stream's order, nothing else uses the block.
/// - That holds even if the resource is dropped after `deallocate` returns, while the stream is still busy.
pub unsafe trait MemoryResource: Send + Sync {
    /// The device address of a block that work queued on `stream` from now on may use.
    ///
    /// When there is no memory, return [`Error::OutOfMemory`].
    fn allocate(&self, stream: &Stream, layout: Layout) -> Result<u64>;

    /// Takes a block back. Work that is already queued on `stream` may still be using it.
    ///
    /// # Safety
    ///
    /// The block came from this resource with this layout. Every use of it is queued on `stream`, or on
    /// a stream that this one has been made to wait for.
    unsafe fn deallocate(&self, stream: &Stream, address: u64, layout: Layout);
}

// SAFETY: it passes the calls on.
unsafe impl<R: MemoryResource + ?Sized> MemoryResource for Arc<R> {
    fn allocate(&self, stream: &Stream, layout: Layout) -> Result<u64> {
        R::allocate(self, stream, layout)
    }

    unsafe fn deallocate(&self, stream: &Stream, address: u64, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { R::deallocate(self, stream, address, layout) }
    }
}

/// The layout of `items` of `item_bytes` each.
pub(crate) fn layout_for(items: usize, item_bytes: usize) -> Result<Layout> {
    let layout =
        items.checked_mul(item_bytes).and_then(|bytes| Layout::from_size_align(bytes, ALIGNMENT).ok());
    layout.ok_or(Error::CapacityOverflow { items, item_bytes })
}
