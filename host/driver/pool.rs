//! The driver's stream-ordered memory pools.

use std::sync::Arc;
use std::{mem, ptr};

use cudarc::driver::sys::{self, CUmemPool_attribute as Attribute};

use super::{Context, CudaStream, Handle, Placement, for_allocation};
use crate::{Error, Result};

/// A pool of our own that keeps what is freed. Where the GPU has no pools, it allocates plainly.
pub struct Pool {
    context: Arc<Context>,
    handle: Option<Handle<sys::CUmemoryPool>>,
}

impl Pool {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let mut pool = Self { context: Arc::clone(context), handle: None };
        if !context.has_pools {
            return Ok(pool);
        }
        let mut keep_all = u64::MAX;
        let mut handle = ptr::null_mut();
        // SAFETY: the properties are made of integers, and of enums whose zero is valid.
        context.enter_relaxed(|| unsafe {
            let mut properties: sys::CUmemPoolProps = mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            properties.location = context.location();
            cuda!(cuMemPoolCreate(&raw mut handle, &raw const properties))?;
            pool.handle = Some(Handle(handle));
            // By default a pool gives everything back at each synchronisation.
            cuda!(cuMemPoolSetAttribute(
                handle,
                Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                (&raw mut keep_all).cast()
            ))
        })?;
        Ok(pool)
    }

    pub fn allocate(&self, stream: &CudaStream, bytes: usize) -> Result<u64> {
        let Some(pool) = self.handle else {
            if stream.is_capturing()? {
                return Err(Error::Capturing { action: "allocate on a GPU that has no memory pools" });
            }
            return self.context.allocate(Placement::Device, bytes);
        };
        let mut address = 0;
        // SAFETY: the pool and the stream are live, and the pointer is to a live integer.
        let allocate =
            || unsafe { cuda!(cuMemAllocFromPoolAsync(&raw mut address, bytes, pool.0, stream.raw())) };
        self.context.enter_relaxed(allocate).map_err(for_allocation(bytes))?;
        Ok(address)
    }

    /// # Safety
    /// `address` came from this pool, and only work that is now queued on `stream` still uses it.
    pub unsafe fn free(&self, stream: &CudaStream, address: u64) -> Result<()> {
        if self.handle.is_some() {
            // SAFETY: the caller's promise.
            return self.context.enter_relaxed(|| unsafe { cuda!(cuMemFreeAsync(address, stream.raw())) });
        }
        stream.synchronize()?;
        // SAFETY: the caller's promise, and that work has finished.
        unsafe { self.context.free(Placement::Device, address) }
    }

    pub fn reserved_bytes(&self) -> Result<usize> {
        let mut bytes = 0u64;
        if let Some(pool) = self.handle {
            let reserved = Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT;
            // SAFETY: the pool is live, and this attribute is a 64-bit integer.
            self.context.enter(|| unsafe {
                cuda!(cuMemPoolGetAttribute(pool.0, reserved, (&raw mut bytes).cast()))
            })?;
        }
        Ok(bytes as usize)
    }

    pub fn trim(&self) -> Result<()> {
        // SAFETY: the pool is live.
        self.handle.map_or(Ok(()), |pool| self.context.enter(|| unsafe { cuda!(cuMemPoolTrimTo(pool.0, 0)) }))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let Some(pool) = self.handle {
            // SAFETY: the driver keeps the memory until all of it has been freed. A failure can only leak.
            let _ = self.context.enter(|| unsafe { cuda!(cuMemPoolDestroy(pool.0)) });
        }
    }
}
