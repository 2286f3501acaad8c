//! Dependent launch: from Hopper on, a kernel can be set up while the one before it ends, which saves about a microsecond.
//!
//! Such a kernel must wait for its predecessor before it touches memory. One instruction does that, and it is put in as a
//! module loads, so that every kernel gains, a user's too, with no second build. None lets its successor start early: the
//! waiting blocks would pile up on whichever multiprocessors were free.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::sys::{CUfunction, CUresult, CUstream};
use upthrust_emulator::Shape;

use crate::Result;

const LEAST_SM: u32 = 90;
const LEAST_PTX: (u32, u32) = (7, 8);

/// Older drivers cannot capture such a launch in a graph.
const LEAST_DRIVER: i32 = 12_030;

/// `CUlaunchAttribute`. cudarc has neither it nor the function if the application picks an old version of CUDA.
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    padding: u32,
    value: [i32; 16],
}

const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;

/// `CUlaunchConfig`.
#[repr(C)]
struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: CUstream,
    attributes: *mut Attribute,
    attribute_count: u32,
}

/// `cuLaunchKernelEx`.
#[derive(Clone, Copy)]
pub struct Overlap(
    unsafe extern "C" fn(*const Config, CUfunction, *mut *mut c_void, *mut *mut c_void) -> CUresult,
);

impl Overlap {
    /// If the GPU and its driver can do it.
    pub fn find(sm: u32, driver_version: i32) -> Option<Self> {
        let driver = super::library().filter(|_| sm >= LEAST_SM && driver_version >= LEAST_DRIVER)?;
        // SAFETY: that is the function's type, and the library is never unloaded.
        unsafe { driver.get(b"cuLaunchKernelEx").ok().map(|symbol| Self(*symbol)) }
    }

    /// # Safety
    /// As for any launch, in the function's context. Its module has been [made dependent](make_dependent).
    pub unsafe fn launch(
        self,
        function: CUfunction,
        shape: Shape,
        stream: CUstream,
        parameters: *mut *mut c_void,
    ) -> Result<()> {
        let mut attribute = Attribute { id: PROGRAMMATIC_STREAM_SERIALIZATION, padding: 0, value: [0; 16] };
        attribute.value[0] = 1;
        let config = Config {
            grid: [shape.blocks, 1, 1],
            block: [shape.threads, 1, 1],
            shared_bytes: shape.shared_bytes,
            stream,
            attributes: &raw mut attribute,
            attribute_count: 1,
        };
        // SAFETY: the caller's promise.
        super::check("cuLaunchKernelEx", unsafe {
            self.0(&raw const config, function, parameters, ptr::null_mut())
        })
    }
}

/// The module, with its entry point waiting first. The builder has given it one entry point, and a line for each directive.
pub fn make_dependent(ptx: &str) -> String {
    let (mut text, mut is_in_heading) = (String::with_capacity(ptx.len() + 64), false);
    for line in ptx.lines() {
        match line.split_once(' ') {
            Some((".version", version)) if is_before(version, LEAST_PTX) => {
                text += &format!(".version {}.{}", LEAST_PTX.0, LEAST_PTX.1);
            }
            Some((".target", _)) => text += &format!(".target sm_{LEAST_SM}"),
            _ => text += line,
        }
        text.push('\n');
        if line.starts_with(".visible .entry") {
            is_in_heading = true;
        } else if line == "{" && std::mem::take(&mut is_in_heading) {
            text += "griddepcontrol.wait;\n";
        }
    }
    text
}

fn is_before(version: &str, least: (u32, u32)) -> bool {
    let parts = version.split_once('.').and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
    parts.is_none_or(|parts| parts < least)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_entry_point_waits_and_no_version_is_lowered() {
        let module = |version, sm, wait| {
            format!(
                ".version {version}\n.target sm_{sm}\n.func helper()\n{{\nret;\n}}\n\
                .visible .entry main(\n.param .b8 p[8]\n)\n.reqntid 32, 1, 1\n{{\n{wait}{{\n}}\nret;\n}}\n"
            )
        };
        let wait = "griddepcontrol.wait;\n";
        assert_eq!(make_dependent(&module("6.3", 75, "")), module("7.8", 90, wait));
        assert_eq!(make_dependent(&module("10.0", 80, "")), module("10.0", 90, wait));
    }
}
