//! Embeds the PTX of the built-ins: the shipped `ptx/` if it was made from the present source, and
//! otherwise a fresh build of them.

use std::env;
use std::path::PathBuf;

use upthrust_build::{Error, bundle};

fn main() -> Result<(), Error> {
    println!("cargo::rerun-if-changed=ptx");
    if env::var_os("CARGO_CFG_TARGET_ARCH").is_some_and(|arch| arch == "nvptx64") {
        return Ok(());
    }
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or(Error::NoWorkDir)?);
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let (mut folder, hash) = (package.join("ptx"), bundle::source_hash(&package)?);
    if !bundle::is_current(&folder, hash) {
        folder = out_dir.join("ptx");
        let modules = bundle::compile(&package, &out_dir.join("device"))?;
        bundle::write(&folder, &modules, hash)?;
    }
    bundle::write_tables(&folder)
}
