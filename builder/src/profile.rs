//! The settings that device code is compiled with, whatever the user's are.
//!
//! Cargo lets a config file override a manifest's profile, so none of this is in the manifest.

use std::ops::Range;
use std::path::Path;
use std::process::Command;

/// The flags for a range of rustc's minor versions.
const FLAGS: [(Range<u32>, &str); 5] = [
    // Three passes run before a helper that holds a barrier or a shuffle is inlined, and would copy the call into both arms of a
    // branch, where it deadlocks. LLVM's two leave convergent functions alone, and rustc marks those from 1.96 on.
    (0..u32::MAX, "-Zmir-enable-passes=-JumpThreading"),
    (0..96, "-Cllvm-args=-callsite-splitting-duplication-threshold=0"),
    (0..96, "-Cllvm-args=-simplifycfg-max-small-block-size=-1"),
    // A large closure in an unrolled loop would otherwise take minutes to compile.
    (0..u32::MAX, "-Cllvm-args=-inline-threshold=75"),
    // rust-lang/rust#161398 renamed the ABI of LLVM's intrinsics, and removed its feature.
    (0..100, "--cfg=upthrust_abi_unadjusted"),
];

/// The flag by which `upthrust-kernels` supplies the panic handler.
pub const PANIC_HANDLER: &str = "--cfg=upthrust_panic_handler";

/// Settings that have the same name in a cargo profile and as an option of rustc's.
const SETTINGS: [(&str, &str); 6] = [
    ("opt-level", "3"),
    ("codegen-units", "1"),
    ("debug-assertions", "false"),
    ("overflow-checks", "false"),
    ("panic", "abort"),
    ("strip", "debuginfo"),
];

/// PTX with debug information does not parse, so line tables serve only to place an error.
#[derive(Clone, Copy)]
pub enum DebugInfo {
    None,
    LineTables,
}

/// The flags with which the compiler of this minor version compiles for `sm`, against `sysroot`.
pub fn flags(minor_version: u32, sysroot: &Path, sm: u32) -> Vec<String> {
    let mut flags = vec![format!("--sysroot={}", sysroot.display()), format!("-Ctarget-cpu=sm_{sm}")];
    flags.extend(
        FLAGS
            .iter()
            .filter(|(versions, _)| versions.contains(&minor_version))
            .map(|(_, flag)| (*flag).to_owned()),
    );
    flags.extend(SETTINGS.map(|(key, value)| format!("-C{key}={value}")));
    flags
}

/// Makes `cargo --release` compile with `flags`.
///
/// Variables override a config file's profile, but not its settings for one package. Flags override those too, since
/// cargo puts them last.
pub fn apply(cargo: &mut Command, flags: &[String], debug_info: DebugInfo) {
    for (key, value) in SETTINGS.into_iter().chain([("lto", "fat"), ("debug", "false")]) {
        cargo.env(format!("CARGO_PROFILE_RELEASE_{}", key.replace('-', "_").to_uppercase()), value);
    }
    let debug_info = match debug_info {
        DebugInfo::None => "none",
        // An instruction that LLVM hoists out of a branch loses its line.
        DebugInfo::LineTables => "line-tables-only\x1f-Cllvm-args=-spec-exec-max-speculation-cost=0",
    };
    let flags = format!("{}\x1f-Cdebuginfo={debug_info}", flags.join("\x1f"));
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags).env("CARGO_INCREMENTAL", "0");
}
