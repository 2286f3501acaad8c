//! Maintenance commands: `cargo xtask COMMAND`.

mod examples;
mod inspect;
mod mutants;
mod pipelines;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use upthrust_build::{Builder, bundle};
use upthrust_kernels::SOURCE_DIR;

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

const USAGE: &str = "usage: cargo xtask COMMAND
  ptx               regenerate ptx/ from the source
  check-ptx         fail if ptx/ is stale; assemble it with ptxas and inspect the code
  skim-ptx          the same, but assemble only the typical modules
  check-pipelines   build the workspace's pipelines for the GPU; assemble and inspect them
  check-examples    fail if `cargo doc` has written a public item that no example uses
  clippy-gpu        run clippy on the kernels for the GPU target
  mutants           break a barrier, bounds, joins and a rank in turn, and fail unless the soak sees each
  all-mutants       the same for every barrier, with all the tests";

fn main() -> ExitCode {
    let outcome = match std::env::args().nth(1).as_deref() {
        Some("ptx") => regenerate(),
        Some("check-ptx") => check(false),
        Some("skim-ptx") => check(true),
        Some("check-pipelines") => pipelines::check(&in_workspace(""), &work_dir().join("pipelines")),
        Some("check-examples") => {
            examples::check(&["target/doc/upthrust", "target/doc/upthrust_build"].map(in_workspace))
        }
        Some("clippy-gpu") => clippy(),
        Some("mutants") => mutants::check(&in_workspace(""), &in_workspace("target/mutants"), false),
        Some("all-mutants") => mutants::check(&in_workspace(""), &in_workspace("target/mutants"), true),
        _ => Err(USAGE.into()),
    };
    if let Err(error) = &outcome {
        eprintln!("{error}");
    }
    ExitCode::from(u8::from(outcome.is_err()))
}

fn in_workspace(path: &str) -> PathBuf {
    Path::new(SOURCE_DIR).with_file_name(path)
}

fn work_dir() -> PathBuf {
    in_workspace("target").join("upthrust-build")
}

fn regenerate() -> Result<()> {
    let modules = bundle::compile(&in_workspace(""), &work_dir())?;
    bundle::write(&in_workspace("ptx"), &modules, &bundle::source_hash(&in_workspace(""))?)?;
    println!("wrote {} modules to ptx/", modules.len());
    Ok(())
}

fn check(briefly: bool) -> Result<()> {
    let (folder, modules) = (in_workspace("ptx"), bundle::compile(&in_workspace(""), &work_dir())?);
    if !bundle::is_current(&folder, &bundle::source_hash(&in_workspace(""))?)
        || bundle::read(&folder)? != modules
    {
        return Err("ptx/ is stale: run `cargo xtask ptx` and commit the result".into());
    }
    inspect::all(&modules, &work_dir().join("assembled"), briefly)
}

fn clippy() -> Result<()> {
    bundle::builder(&work_dir()).feature("gpu").clippy()?;
    Ok(Builder::krate(in_workspace("benches/tune/kernels")).work_dir(work_dir()).clippy()?)
}
