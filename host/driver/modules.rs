//! The embedded PTX, loaded one kernel at a time as each is first needed.

use std::ffi::CString;
use std::ptr;
use std::sync::Mutex;

use cudarc::driver::sys::{CUfunction, CUfunction_attribute};

use super::{Context, Handle};
use crate::{Result, lock};

struct Module {
    name: &'static str,
    /// The oldest GPU that runs it.
    sm: u32,
    compressed: &'static [u8],
}

/// Sorted by name, then by architecture.
static MODULES: &[Module] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));

/// The kernels that one context has loaded.
pub struct Modules {
    sm: u32,
    shared_bytes: u32,
    /// One for each of [`MODULES`], so that compiling a kernel holds up only its own users.
    loaded: Box<[Mutex<Option<Handle<CUfunction>>>]>,
}

impl Modules {
    pub fn new(sm: u32, shared_bytes: u32) -> Self {
        Self { sm, shared_bytes, loaded: MODULES.iter().map(|_| Mutex::new(None)).collect() }
    }

    /// The newest variant of a built-in that the GPU can run.
    pub fn function(&self, context: &Context, name: &str) -> Result<CUfunction> {
        let after = MODULES.partition_point(|module| (module.name, module.sm) <= (name, self.sm));
        let index = after.checked_sub(1).filter(|&index| MODULES[index].name == name);
        let index = index.expect("the build embeds every built-in");
        let mut slot = lock(&self.loaded[index]);
        let function = match *slot {
            Some(function) => function,
            None => *slot.insert(context.enter_relaxed(|| self.load(&MODULES[index]))?),
        };
        Ok(function.0)
    }

    fn load(&self, module: &Module) -> Result<Handle<CUfunction>> {
        let text = miniz_oxide::inflate::decompress_to_vec_zlib(module.compressed).ok();
        let (text, name) = (text.and_then(|text| CString::new(text).ok()), CString::new(module.name).ok());
        let (text, name) = text.zip(name).expect("the build embeds compressed text");
        let (mut loaded, mut function) = (ptr::null_mut(), ptr::null_mut());
        let shared_limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: both strings end in NUL, and each call gets the handle that the one before it gave.
        unsafe {
            cuda!(cuModuleLoadData(&raw mut loaded, text.as_ptr().cast()))?;
            cuda!(cuModuleGetFunction(&raw mut function, loaded, name.as_ptr()))?;
            cuda!(cuFuncSetAttribute(function, shared_limit, self.shared_bytes as i32))?;
        }
        Ok(Handle(function))
    }
}
