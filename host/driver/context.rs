//! A GPU and its primary context.

use std::ffi::CStr;
use std::ptr;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};

use super::modules::Modules;
use super::{Handle, device_count, for_allocation};
use crate::{Error, Result};

const BASELINE_SM: u32 = 75;
const BASELINE_SHARED_BYTES: u32 = 64 << 10;

/// The primary context of one GPU. It is never released: the driver may be gone by the time that it would be.
pub struct Context {
    handle: Handle<sys::CUcontext>,
    pub(super) modules: Modules,
    pub(super) has_pools: bool,
    pub(super) device: sys::CUdevice,
    pub name: String,
    /// The most shared memory that a block can have.
    pub shared_bytes: u32,
}

impl Context {
    /// With `baseline`, the GPU is used as if it were the oldest that is supported.
    pub fn open(ordinal: usize, baseline: bool) -> Result<Self> {
        let count = device_count()?;
        if ordinal >= count {
            return Err(Error::NoSuchDevice { ordinal, count });
        }
        let (mut device, mut name) = (0, [0u8; 256]);
        // SAFETY: the driver has started, and the buffer is longer than the length given.
        unsafe {
            cuda!(cuDeviceGet(&raw mut device, ordinal as i32))?;
            cuda!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: the device exists, and the pointer is to a live integer.
            unsafe { cuda!(cuDeviceGetAttribute(&raw mut value, which, device)) }.map(|()| value as u32)
        };

        let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        if 10 * major + minor < BASELINE_SM {
            return Err(Error::DeviceTooOld { name, major, minor });
        }
        let (sm, shared_bytes) = if baseline {
            (BASELINE_SM, BASELINE_SHARED_BYTES)
        } else {
            (10 * major + minor, attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?)
        };
        let has_pools = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;

        let mut handle = ptr::null_mut();
        // SAFETY: the device exists, and the pointer is to a live handle.
        unsafe { cuda!(cuDevicePrimaryCtxRetain(&raw mut handle, device))? };
        Ok(Self {
            handle: Handle(handle),
            modules: Modules::new(sm, shared_bytes),
            has_pools,
            device,
            name,
            shared_bytes,
        })
    }

    /// Runs `calls` with this context current, and leaves the thread's own as it was.
    pub(super) fn enter<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut previous = ptr::null_mut();
        // SAFETY: the context is retained for good, and the pop undoes the push.
        unsafe {
            cuda!(cuCtxGetCurrent(&raw mut previous))?;
            if previous == self.handle.0 {
                return calls();
            }
            cuda!(cuCtxPushCurrent_v2(self.handle.0))?;
            let outcome = calls();
            let popped = cuda!(cuCtxPopCurrent_v2(&raw mut previous));
            outcome.and_then(|value| popped.map(|()| value))
        }
    }

    /// Device memory from outside any pool.
    pub fn allocate(&self, bytes: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the pointer is to a live integer.
        self.enter(|| unsafe { cuda!(cuMemAlloc_v2(&raw mut address, bytes)) })
            .map_err(for_allocation(bytes))?;
        Ok(address)
    }

    /// Host memory that kernels can reach, and its device address. It is never freed.
    pub fn allocate_mapped(&self, bytes: usize) -> Result<(*mut u8, u64)> {
        let (mut host, mut address) = (ptr::null_mut(), 0);
        let flags = sys::CU_MEMHOSTALLOC_DEVICEMAP | sys::CU_MEMHOSTALLOC_PORTABLE;
        // SAFETY: the pointers are to live variables, and the second call gets what the first allocated.
        self.enter(|| unsafe {
            cuda!(cuMemHostAlloc(&raw mut host, bytes, flags))?;
            cuda!(cuMemHostGetDevicePointer_v2(&raw mut address, host, 0))
        })?;
        Ok((host.cast(), address))
    }
}
