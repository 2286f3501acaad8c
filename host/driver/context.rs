//! A context on a GPU.

use std::any::Any;
use std::collections::BTreeSet;
use std::ffi::CStr;
use std::ptr;
use std::sync::{Mutex, OnceLock};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use upthrust_ptx::retarget::{BASELINE_SM, Level};

use super::dependent_launch::DependentLauncher;
use super::graph_memory::Blocks;
use super::modules::Modules;
use super::panics::Panics;
use super::staging::Staging;
use super::{Card, Handle, started};
use crate::{Error, Result};

/// A GPU's primary context, or a context that the application has made and keeps alive.
///
/// A primary context is never released, since the driver may already have shut down when the process exits.
pub struct Context {
    handle: Handle<sys::CUcontext>,
    pub(super) modules: Modules,
    pub(super) panics: Panics,
    pub(super) has_pools: bool,
    /// The blocks of graphs that have been destroyed, which have yet to be freed.
    pub(super) orphans: Blocks,
    pub(super) staging: Staging,
    /// The contexts that this one has tried to reach directly.
    pub(super) peers: Mutex<BTreeSet<usize>>,
    pub(super) dependent_launcher: Option<DependentLauncher>,
    pub(super) device: sys::CUdevice,
    pub name: String,
    /// The most shared memory that a block can have.
    pub shared_bytes: u32,
    pub multiprocessors: u32,
    /// The features that the context's modules may use.
    pub level: Level,
    pub(super) memory_bytes: usize,
    /// Keeps an application's context alive. Every stream, pool and graph holds this struct, so the context outlives
    /// them all. This field comes last so that it is dropped last.
    pub keeper: OnceLock<Box<dyn Any + Send + Sync>>,
}

/// The context to which one of the application's streams belongs.
pub struct StreamContext {
    handle: sys::CUcontext,
    pub ordinal: usize,
    pub is_primary: bool,
}

impl StreamContext {
    /// # Safety
    /// `stream` is a live stream, or one of the default ones, which belong to the current context.
    pub unsafe fn of(stream: sys::CUstream) -> Result<Self> {
        started()?;
        let (mut handle, mut primary, mut device) = (ptr::null_mut(), ptr::null_mut(), 0);
        let (mut flags, mut is_active) = (0, 0);
        // SAFETY: the stream is live, so its context is too, and the pointers are to live locals. The primary context
        // is retained only if it is already active, so the release cannot reset it.
        unsafe {
            cuda!(cuStreamGetCtx(stream, &raw mut handle))?;
            with_current(handle, || cuda!(cuCtxGetDevice(&raw mut device)))?;
            cuda!(cuDevicePrimaryCtxGetState(device, &raw mut flags, &raw mut is_active))?;
            if is_active != 0 {
                cuda!(cuDevicePrimaryCtxRetain(&raw mut primary, device))?;
                cuda!(cuDevicePrimaryCtxRelease_v2(device))?;
            }
        }
        Ok(Self { handle, ordinal: device as usize, is_primary: handle == primary })
    }

    /// A number that differs from that of every other live context.
    pub fn key(&self) -> usize {
        self.handle.addr()
    }
}

/// Runs `calls` with `context` current, and then restores the thread's previous context.
///
/// # Safety
/// The context is live.
pub unsafe fn with_current<T>(context: sys::CUcontext, calls: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: the caller keeps the context live.
    let is_pushed = unsafe { push_unless_current(context)? };
    let outcome = calls();
    let mut previous = ptr::null_mut();
    // SAFETY: the pointer is to a live local, and the pop undoes the push.
    let popped = if is_pushed { unsafe { cuda!(cuCtxPopCurrent_v2(&raw mut previous)) } } else { Ok(()) };
    outcome.and_then(|value| popped.map(|()| value))
}

/// Returns whether it has pushed the context.
///
/// # Safety
/// The context is live.
unsafe fn push_unless_current(context: sys::CUcontext) -> Result<bool> {
    let mut current = ptr::null_mut();
    // SAFETY: the caller keeps the context live, and the pointer is to a live local.
    unsafe {
        cuda!(cuCtxGetCurrent(&raw mut current))?;
        if current == context { Ok(false) } else { cuda!(cuCtxPushCurrent_v2(context)).map(|()| true) }
    }
}

impl Context {
    /// Opens the context `owner`, or else the GPU's primary context. The GPU is used within the limits of the
    /// `baseline`, if there is one.
    pub fn open(ordinal: usize, owner: Option<&StreamContext>, baseline: Option<Card>) -> Result<Self> {
        let driver = started()?;
        if ordinal >= driver.devices {
            return Err(Error::NoSuchDevice { ordinal, count: driver.devices });
        }
        let (mut device, mut name) = (0, [0u8; 256]);
        // SAFETY: the driver has started, `ordinal` is in range, and the buffer is longer than the length given.
        unsafe {
            cuda!(cuDeviceGet(&raw mut device, ordinal as i32))?;
            cuda!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: `cuDeviceGet` gave the device, and the pointer is to a live local.
            unsafe { cuda!(cuDeviceGetAttribute(&raw mut value, which, device)) }.map(|()| value as u32)
        };

        let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        if 10 * major + minor < BASELINE_SM {
            return Err(Error::DeviceTooOld { name, major, minor });
        }
        let shared_bytes = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let Card { sm, shared_bytes } = Card { sm: 10 * major + minor, shared_bytes }.within(baseline);
        // A benchmark prints the name, and its times must not pass for those of the whole GPU.
        let name =
            baseline.map_or(name.clone(), |card| format!("{name} within the limits of sm_{}", card.sm));
        let multiprocessors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let has_pools = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;

        let mut memory_bytes = 0;
        // SAFETY: `cuDeviceGet` gave the device, and the pointer is to a live local.
        unsafe { cuda!(cuDeviceTotalMem_v2(&raw mut memory_bytes, device))? };

        let dependent_launcher = DependentLauncher::find(Level::of_sm(sm), driver.version);
        let level = if dependent_launcher.is_some() {
            Level::DependentLaunch
        } else {
            Level::of_sm(sm).min(Level::AsyncCopy)
        };

        let mut handle = owner.map_or(ptr::null_mut(), |owner| owner.handle);
        if handle.is_null() {
            // SAFETY: `cuDeviceGet` gave the device, and the pointer is to a live local.
            unsafe { cuda!(cuDevicePrimaryCtxRetain(&raw mut handle, device))? };
        }
        Ok(Self {
            handle: Handle(handle),
            modules: Modules::new(10 * major + minor, level, shared_bytes),
            panics: Panics::default(),
            has_pools,
            orphans: Blocks::default(),
            staging: Staging::default(),
            peers: Mutex::default(),
            dependent_launcher,
            device,
            name,
            shared_bytes,
            multiprocessors,
            level,
            memory_bytes,
            keeper: OnceLock::new(),
        })
    }

    /// The context, as if its GPU had no memory pools.
    #[cfg(test)]
    pub fn without_pools(mut self) -> Self {
        self.has_pools = false;
        self
    }

    pub fn raw(&self) -> sys::CUcontext {
        self.handle.0
    }

    /// Runs `calls` with this context current, and then restores the thread's previous context.
    pub fn enter<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: a primary context is never released. Any other is held by `keeper`, or by the caller of
        // `Stream::from_raw`.
        unsafe { with_current(self.handle.0, calls) }.map_err(|error| self.panics.explain(error))
    }

    /// Like [`enter`](Self::enter), in relaxed capture mode. Calls that allocate or wait need that mode, or they would
    /// invalidate a capture, even another thread's.
    pub(super) fn enter_relaxed<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the pointer is to a live variable, and the second exchange undoes the first.
        let mut exchange = || unsafe { cuda!(cuThreadExchangeStreamCaptureMode(&raw mut mode)) };
        self.enter(|| {
            exchange()?;
            let outcome = calls();
            exchange().and(outcome)
        })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.free_staging();
        self.free_orphans();
    }
}
