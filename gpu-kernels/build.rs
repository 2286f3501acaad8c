//! Hashes the kernels' source, so that a build can tell whether the shipped PTX was made from it.

use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src");
    let mut source = Vec::new();
    gather(Path::new("src"), &mut source)?;
    println!("cargo::rustc-env=UPTHRUST_SOURCE_HASH={:016x}", fnv1a(&source));
    Ok(())
}

/// Appends the names and text of all Rust files, the same on every platform and checkout.
fn gather(folder: &Path, source: &mut Vec<u8>) -> io::Result<()> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if path.ends_with("src/gpu") {
            // The built-ins are compiled without it.
        } else if path.is_dir() {
            gather(&path, source)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            source.extend(entry.file_name().as_encoded_bytes());
            source.extend(fs::read(path)?.into_iter().filter(|&byte| byte != b'\r'));
        }
    }
    Ok(())
}

/// std's hasher may change between releases, and a dependency would have to resolve in device builds too.
fn fnv1a(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
