//! Embeds the PTX of the built-ins: the shipped `ptx/` if it was made from the kernels' present source, and
//! otherwise a fresh build of them.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use upthrust_build::bundle;
use upthrust_kernels::{SOURCE_DIR, SOURCE_HASH};

fn main() -> ExitCode {
    match embed() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn embed() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=ptx");
    bundle::allow_pipelines_in_doctests()?;
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let mut folder = env::current_dir()?.join("ptx");
    if !bundle::is_current(&folder, SOURCE_HASH) {
        folder = out_dir.join("ptx");
        let modules = bundle::compile(Path::new(SOURCE_DIR), &out_dir.join("device"))?;
        bundle::write(&folder, &modules, SOURCE_HASH)?;
    }

    let mut table = String::from("&[\n");
    for (name, sm) in bundle::list(&folder)? {
        let file = folder.join(bundle::file_name(&name, sm));
        writeln!(table, "Module {{ name: {name:?}, sm: {sm}, compressed: include_bytes!({file:?}) }},")?;
    }
    Ok(fs::write(out_dir.join("modules.rs"), table + "]")?)
}
