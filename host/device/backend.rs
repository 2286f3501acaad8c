//! The two things that can run kernels, behind one interface. Nothing above this file tells them apart.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use upthrust_emulator::{Emulator, Shape};
use upthrust_kernels::plans::BuiltIn;
use upthrust_kernels::simt::SharedArena;
use upthrust_kernels::simt::machine::Effect;

use crate::driver::{self, Context, CudaStream};
use crate::{Error, Result};

/// As on an H100, so that the emulator can run every tile shape.
const EMULATED_SHARED_BYTES: u32 = 227 << 10;

#[derive(Clone)]
pub enum Backend {
    Cuda(Arc<Context>),
    Emulator(Arc<Emulator>),
}

impl Backend {
    /// The most shared memory that a block can have.
    pub fn shared_bytes(&self) -> u32 {
        match self {
            Self::Cuda(context) => context.shared_bytes,
            Self::Emulator(_) => EMULATED_SHARED_BYTES,
        }
    }

    pub fn new_queue(&self) -> Result<Queue> {
        Ok(match self {
            Self::Cuda(context) => Queue::Cuda(CudaStream::new(context)?),
            Self::Emulator(emulator) => Queue::Emulator(Arc::clone(emulator)),
        })
    }

    pub fn new_pool(&self) -> Result<Pool> {
        Ok(match self {
            Self::Cuda(context) => Pool::Cuda(driver::Pool::new(context)?),
            Self::Emulator(_) => Pool::Emulator,
        })
    }

    /// Device memory that lasts as long as the device.
    pub fn allocate_for_good(&self, bytes: usize) -> Result<u64> {
        match self {
            Self::Cuda(context) => context.allocate(bytes),
            Self::Emulator(emulator) => allocate_emulated(emulator, bytes),
        }
    }

    /// Memory that both sides can reach and that lasts as long as the device: its pointer and its device address.
    pub fn allocate_mapped(&self, bytes: usize) -> Result<(*mut u8, u64)> {
        match self {
            Self::Cuda(context) => context.allocate_mapped(bytes),
            Self::Emulator(emulator) => {
                let address = allocate_emulated(emulator, bytes)?;
                Ok((locate(emulator, address, bytes, Effect::Write)?, address))
            }
        }
    }
}

/// Stream-ordered memory. The emulator's work is done when it is queued, so its heap needs no order.
pub enum Pool {
    Cuda(driver::Pool),
    Emulator,
}

impl Pool {
    /// `queue` must be of the pool's own device.
    pub fn allocate(&self, queue: &Queue, bytes: usize) -> Result<u64> {
        match (self, queue) {
            (Self::Cuda(pool), Queue::Cuda(stream)) => pool.allocate(stream, bytes),
            (_, Queue::Emulator(emulator)) => allocate_emulated(emulator, bytes),
            (Self::Emulator, Queue::Cuda(_)) => unreachable!("the caller compares the devices"),
        }
    }

    /// # Safety
    /// `address` came from this pool, and only work that is now on `queue` still uses it.
    pub unsafe fn free(&self, queue: &Queue, address: u64) {
        // SAFETY: the caller's promise. If the driver fails here, the context is lost and its memory with it.
        unsafe {
            match (self, queue) {
                (Self::Cuda(pool), Queue::Cuda(stream)) => drop(pool.free(stream, address)),
                (_, Queue::Emulator(emulator)) => emulator.memory().free(address),
                (Self::Emulator, Queue::Cuda(_)) => {}
            }
        }
    }

    pub fn reserved_bytes(&self) -> Result<usize> {
        if let Self::Cuda(pool) = self { pool.reserved_bytes() } else { Ok(0) }
    }

    pub fn trim(&self) -> Result<()> {
        if let Self::Cuda(pool) = self { pool.trim() } else { Ok(()) }
    }
}

/// Where work is done in order.
///
/// For each `unsafe` method, the device memory that it is given must be allocated, and not in use by
/// unordered work, when the queue gets that far.
pub enum Queue {
    Cuda(CudaStream),
    Emulator(Arc<Emulator>),
}

impl Queue {
    pub fn raw(&self) -> Option<*mut c_void> {
        if let Self::Cuda(stream) = self { Some(stream.raw().cast()) } else { None }
    }

    pub fn synchronize(&self) -> Result<()> {
        if let Self::Cuda(stream) = self { stream.synchronize() } else { Ok(()) }
    }

    pub fn is_idle(&self) -> Result<bool> {
        if let Self::Cuda(stream) = self { stream.is_idle() } else { Ok(true) }
    }

    /// Makes later work wait for all that is now on `other`, of the same device.
    pub fn wait_for(&self, other: &Self) -> Result<()> {
        if let (Self::Cuda(stream), Self::Cuda(other)) = (self, other) {
            stream.wait_for(other)
        } else {
            Ok(())
        }
    }

    /// # Safety
    /// See the type. The kernel's own contract holds too.
    pub unsafe fn launch<K: BuiltIn>(&self, kernel: &K) -> Result<()> {
        // No device holds enough items for more blocks, and the driver refuses this many.
        let blocks = u32::try_from(kernel.blocks()).unwrap_or(u32::MAX);
        let shared_bytes = SharedArena::measure(|arena| kernel.storage(arena));
        let shape = Shape { blocks, threads: K::THREADS, shared_bytes };
        // SAFETY: the caller's promise, with the shape that the kernel itself asks for.
        unsafe {
            match self {
                Self::Cuda(stream) => stream.launch(K::NAME, shape, ptr::from_ref(kernel).cast()),
                Self::Emulator(emulator) => {
                    emulator.launch(shape, &|| kernel.emulate()).map_err(|violation| Error::Emulator {
                        operation: K::NAME,
                        violation: violation.to_string(),
                    })
                }
            }
        }
    }

    /// # Safety
    /// See the type.
    pub unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                _ if bytes == 0 => {}
                Self::Cuda(stream) => stream.zero(address, bytes)?,
                Self::Emulator(emulator) => {
                    locate(emulator, address, bytes, Effect::Write)?.write_bytes(0, bytes)
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// See the type. The ranges do not overlap.
    pub unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                _ if bytes == 0 => Ok(()),
                Self::Cuda(stream) => stream.copy(to, from, bytes),
                Self::Emulator(emulator) => {
                    self.upload(to, locate(emulator, from, bytes, Effect::Read)?, bytes)
                }
            }
        }
    }

    /// Has finished with the host's memory when it returns.
    ///
    /// # Safety
    /// See the type. `from` is good for reading `bytes`.
    pub unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                _ if bytes == 0 => {}
                Self::Cuda(stream) => stream.upload(to, from, bytes)?,
                Self::Emulator(emulator) => {
                    from.copy_to_nonoverlapping(locate(emulator, to, bytes, Effect::Write)?, bytes)
                }
            }
        }
        Ok(())
    }

    /// Waits for the queue, even if there is nothing to copy.
    ///
    /// # Safety
    /// See the type. `to` is good for writing `bytes`.
    pub unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                _ if bytes == 0 => self.synchronize()?,
                Self::Cuda(stream) => stream.download(to, from, bytes)?,
                Self::Emulator(emulator) => {
                    to.copy_from_nonoverlapping(locate(emulator, from, bytes, Effect::Read)?, bytes)
                }
            }
        }
        Ok(())
    }
}

fn allocate_emulated(emulator: &Emulator, bytes: usize) -> Result<u64> {
    emulator.memory().allocate(bytes).ok_or(Error::OutOfMemory { bytes })
}

fn locate(emulator: &Emulator, address: u64, bytes: usize, effect: Effect) -> Result<*mut u8> {
    let located = emulator.memory().locate(address, bytes, effect);
    located
        .map_err(|kind| Error::Emulator { operation: "a copy", violation: format!("{kind} at {address:#x}") })
}
