//! A private sysroot with `core` compiled for the GPU.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::error::{AtPath, Error};
use crate::tool::{self, TARGET};

/// rustc insists on this crate. LLVM's back end needs nothing from it.
const EMPTY_BUILTINS: &str = "#![feature(compiler_builtins)]\n#![compiler_builtins]\n#![no_std]\n";

/// The sysroot under `work_dir`, which is built unless this compiler has built it before.
pub fn ensure(work_dir: &Path) -> Result<PathBuf, Error> {
    let sysroot = work_dir.join("sysroot");
    let stamp = sysroot.join("compiler");
    let compiler = tool::run("asking rustc for its version", tool::rustc().arg("-vV"))?;
    if fs::read_to_string(&stamp).is_ok_and(|built_by| built_by == compiler) {
        return Ok(sysroot);
    }

    let core = library_source()?.join("core/src/lib.rs");
    let libraries = sysroot.join("lib/rustlib").join(TARGET).join("lib");
    fs::create_dir_all(&libraries).at(&libraries)?;
    tool::run(
        "compiling `core` for the GPU",
        compile("core", &core, &libraries).arg("-Zforce-unstable-if-unmarked"),
    )?;

    let builtins = sysroot.join("compiler_builtins.rs");
    tool::write_if_changed(&builtins, EMPTY_BUILTINS.as_bytes())?;
    tool::run(
        "compiling `compiler_builtins` for the GPU",
        compile("compiler_builtins", &builtins, &libraries).arg("--sysroot").arg(&sysroot),
    )?;

    tool::write_if_changed(&stamp, compiler.as_bytes())?;
    Ok(sysroot)
}

fn compile(name: &str, source: &Path, libraries: &Path) -> Command {
    let mut rustc = tool::rustc();
    rustc.args(["--crate-name", name, "--crate-type=rlib", "--edition=2024", "--target", TARGET]);
    rustc.args(["-Copt-level=3", "-Ctarget-cpu=sm_75", "--cap-lints=allow"]);
    rustc.arg(source).arg("--out-dir").arg(libraries);
    rustc
}

fn library_source() -> Result<PathBuf, Error> {
    let library = match env::var_os("RUST_SRC_PATH") {
        Some(path) => PathBuf::from(path),
        None => {
            let toolchain = tool::run("asking rustc for its sysroot", tool::rustc().arg("--print=sysroot"))?;
            Path::new(toolchain.trim()).join("lib/rustlib/src/rust/library")
        }
    };
    if library.join("core/src/lib.rs").is_file() {
        Ok(library)
    } else {
        Err(Error::NoRustSource { looked_in: library })
    }
}
