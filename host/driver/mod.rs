//! The only code that calls CUDA. It uses nothing newer than CUDA 12.0.

/// Calls a function of the driver, and turns its status into a `Result`.
macro_rules! cuda {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::check(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
}

mod context;
mod graph;
mod memory;
mod modules;
mod overlap;
mod panics;
mod pool;
mod stream;

use std::ffi::CStr;
use std::ptr;
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUresult};
use libloading::Library;

pub use context::{Context, Owner, with_current};
pub use graph::CudaGraph;
pub use memory::{Extent, Placement};
pub use modules::{Entry, UserModule};
pub use pool::Pool;
pub use stream::CudaStream;

use crate::{Error, Result};

/// A handle that the driver has given out.
#[derive(Clone, Copy)]
struct Handle<T>(T);

// SAFETY: the driver's handles may be used from any thread, and from several at once.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

fn check(call: &'static str, status: CUresult) -> Result<()> {
    let code = status as u32;
    if code == 0 {
        return Ok(());
    } else if code == CUresult::CUDA_ERROR_OUT_OF_MEMORY as u32 {
        return Err(Error::OutOfMemory { bytes: 0 });
    }
    let mut name = ptr::null();
    // SAFETY: the driver has been loaded, since it gave this status. It stores null or a static string.
    let name = unsafe {
        let _ = sys::cuGetErrorName(status, &raw mut name);
        if name.is_null() { "an unknown error".into() } else { CStr::from_ptr(name).to_string_lossy() }
    };
    Err(Error::Driver { call, code, name: name.into_owned() })
}

fn has_code(error: &Error, status: CUresult) -> bool {
    matches!(error, Error::Driver { code, .. } if *code == status as u32)
}

/// Says how many `bytes` a failed allocation was for.
fn for_allocation(bytes: usize) -> impl Fn(Error) -> Error {
    move |error| if matches!(error, Error::OutOfMemory { .. }) { Error::OutOfMemory { bytes } } else { error }
}

/// How many GPUs the driver sees.
pub fn device_count() -> Result<usize> {
    Ok(started()?.devices)
}

/// What the driver says of itself.
#[derive(Clone, Copy, Default)]
struct Driver {
    version: i32,
    devices: usize,
}

/// Loads and starts the driver, once.
fn started() -> Result<Driver> {
    static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
    DRIVER.get_or_init(start).clone()
}

fn start() -> Result<Driver> {
    if library().is_none() {
        return Err(Error::NoDriver);
    }
    let (mut version, mut count) = (0, 0);
    // SAFETY: the library is there, and the pointers are to live integers.
    unsafe {
        match cuda!(cuInit(0)) {
            Err(error) if has_code(&error, CUresult::CUDA_ERROR_NO_DEVICE) => return Ok(Driver::default()),
            Err(error) if has_code(&error, CUresult::CUDA_ERROR_STUB_LIBRARY) => return Err(Error::NoDriver),
            other => other?,
        }
        cuda!(cuDriverGetVersion(&raw mut version))?;
        cuda!(cuDeviceGetCount(&raw mut count))?;
    }
    if version < 12_000 {
        return Err(Error::DriverTooOld { major: version as u32 / 1000, minor: version as u32 % 1000 / 10 });
    }
    Ok(Driver { version, devices: count as usize })
}

/// cudarc panics without the library, and its own probe vanishes if the application links CUDA directly.
fn library() -> Option<&'static Library> {
    static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
    let mut names = ["libcuda.so.1", "libcuda.so", "nvcuda.dll"].into_iter();
    // SAFETY: the driver's initialisers have no preconditions. It is never unloaded.
    LIBRARY.get_or_init(|| names.find_map(|name| unsafe { Library::new(name) }.ok())).as_ref()
}
