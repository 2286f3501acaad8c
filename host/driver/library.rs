//! The driver's library, and calls of its functions.
//!
//! cudarc supplies only the signatures. Its loader is not used, because that tries `libcuda.so` first, which is also
//! the name of the toolkit's stub.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;
use std::{mem, ptr};

use cudarc::driver::sys::CUresult;
use libloading::Library;

use crate::{Error, Result};

/// Calls a function of the driver, and turns its status into a `Result`.
///
/// Every driver has a few functions that cudarc lacks for some of the CUDA versions that an application can pick. A call of one of
/// those states its signature after `as`.
macro_rules! cuda {
    ($function:ident($($value:expr),* $(,)?)) => {
        cuda!(@name $function (cudarc::driver::sys::$function) [] $($value,)*)
    };
    ($function:ident($($value:expr),* $(,)?) as $signature:ty) => {
        cuda!(@name $function (None::<$signature>?) [] $($value,)*)
    };
    // Each expansion makes a distinct variable called `argument`.
    (@name $function:ident $checker:tt [$($named:tt)*] $next:expr, $($rest:expr,)*) => {
        cuda!(@name $function $checker [$($named)* argument = $next,] $($rest,)*)
    };
    (@name $function:ident ($checker:expr) [$($argument:ident = $value:expr,)*]) => {{
        static SYMBOL: $crate::driver::library::Symbol = $crate::driver::library::Symbol::new(stringify!($function));
        let ($($argument,)*) = ($($value,)*);
        // This closure is never called. It makes the compiler check the arguments against CUDA's signature.
        let _ = || Some($checker($($argument),*));
        match SYMBOL.address() {
            Ok(address) => {
                let function: unsafe extern "C" fn($(cuda!(@type $argument)),*) -> u32 = std::mem::transmute_copy(&address);
                $crate::driver::library::check(stringify!($function), function($($argument),*))
            }
            Err(error) => Err(error),
        }
    }};
    (@type $argument:ident) => { _ };
}

/// A function of the driver, whatever its signature.
pub type DriverFunction = unsafe extern "C" fn();

/// A function of the driver, which is looked up when it is first called.
pub struct Symbol {
    name: &'static str,
    address: OnceLock<Result<DriverFunction>>,
}

impl Symbol {
    pub const fn new(name: &'static str) -> Self {
        Self { name, address: OnceLock::new() }
    }

    /// This is never inlined, since hundreds of copies would add seconds to a user's build.
    #[inline(never)]
    pub fn address(&self) -> Result<DriverFunction> {
        self.address.get_or_init(|| find(self.name)).clone()
    }
}

const NAMES: &[&str] = if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1", "libcuda.so"] };

/// Loads the first of [`NAMES`] that is a real driver. The library is never unloaded.
pub fn library() -> Result<&'static Library> {
    static LIBRARY: OnceLock<Result<Library>> = OnceLock::new();
    let or_next = |found: Result<Library>, name: &&str| {
        found.or_else(|first| {
            open(name).map_err(|next| if matches!(next, Error::StubDriver { .. }) { next } else { first })
        })
    };
    LIBRARY.get_or_init(|| NAMES[1..].iter().fold(open(NAMES[0]), or_next)).as_ref().map_err(Clone::clone)
}

fn open(name: &str) -> Result<Library> {
    let not_loaded = |error: libloading::Error| {
        let reason = std::error::Error::source(&error).unwrap_or(&error).to_string();
        if super::has_gpu_files() { Error::DriverNotLoaded { reason } } else { Error::NoDriver }
    };
    // SAFETY: the driver's initialisers have no preconditions, and the function has this signature in `cuda.h`.
    unsafe {
        let library = Library::new(name).map_err(not_loaded)?;
        let get_version: unsafe extern "C" fn(&mut i32) -> u32 =
            *library.get("cuDriverGetVersion").map_err(not_loaded)?;
        // A real driver answers this call even if it cannot start, whereas a stub fails every call.
        if get_version(&mut 0) != 0 {
            let path = file_of(get_version as *const c_void).unwrap_or(name.to_owned());
            return Err(Error::StubDriver { path });
        }
        Ok(library)
    }
}

/// The path of the shared library that holds `function`.
#[cfg(unix)]
fn file_of(function: *const c_void) -> Option<String> {
    // SAFETY: `Dl_info` holds only pointers, so zeros are valid. A successful `dladdr` stores a C string in it, which
    // lasts while the library is loaded.
    unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        (libc::dladdr(function, &raw mut found) != 0)
            .then(|| CStr::from_ptr(found.dli_fname).to_string_lossy().into_owned())
    }
}

#[cfg(not(unix))]
fn file_of(_: *const c_void) -> Option<String> {
    None
}

pub fn find(name: &'static str) -> Result<DriverFunction> {
    let library = library()?;
    // SAFETY: every name that is looked up is a function, and callers cast it to its true signature before a call.
    let found = unsafe { library.get::<DriverFunction>(name) };
    let code = CUresult::CUDA_ERROR_NOT_FOUND as u32;
    let missing = |_| Error::Driver { call: name, code, name: "no such function".into() };
    found.map(|symbol| *symbol).map_err(missing)
}

/// Turns the status of `call` into a `Result`. The status is an integer, since a newer driver has codes that cudarc's
/// enum lacks.
#[inline]
pub fn check(call: &'static str, code: u32) -> Result<()> {
    if code == 0 { Ok(()) } else { fail(call, code) }
}

#[cold]
fn fail(call: &'static str, code: u32) -> Result<()> {
    if code == CUresult::CUDA_ERROR_OUT_OF_MEMORY as u32 {
        return Err(Error::OutOfMemory { bytes: 0 });
    }
    let mut name = ptr::null();
    // SAFETY: the function has this signature in `cuda.h`, and stores null or a static string.
    let name = unsafe {
        let get_name: unsafe extern "C" fn(u32, &mut *const c_char) -> u32 =
            mem::transmute(find("cuGetErrorName")?);
        get_name(code, &mut name);
        if name.is_null() { "an unknown error".into() } else { CStr::from_ptr(name).to_string_lossy() }
    };
    Err(Error::Driver { call, code, name: name.into_owned() })
}
