//! What to say about errors in the device build, and whether the host's build would show them too.

use std::collections::BTreeSet;

use cargo_metadata::CompilerMessage;

use crate::project::Project;

const NEEDS_STD: &str = "device code has `core` but not `std`: it cannot allocate or print. Use `core::` paths and arrays, \
    or put what only the host needs under `#[cfg(not(target_arch = \"nvptx64\"))]`";

const DEPENDENCY_NEEDS_STD: &str = "a dependency does not compile without `std`: name its features with `dependency_with_features`. \
    If the crate is yours, give it `#![no_std]`";

const OUT_OF_SIGHT: &str = "device code sees only its own module, `core`, `upthrust::gpu` and the crates given to `dependency`. \
    Move what it uses into the module, and put the rest under `#[cfg(not(target_arch = \"nvptx64\"))]`";

/// The names that need no import and that only `std` and `alloc` define.
const FROM_STD: &str = "std alloc Vec String Box ToString vec format print println eprint eprintln dbg thread_local to_vec to_string";

/// How rustc says that a path leads to the package's root or to upthrust's, where the device sees next to nothing.
const OUTSIDE: [&str; 4] = ["in the crate root", "in the root", "in `upthrust`", "in crate `upthrust`"];

pub struct Diagnosis {
    /// The errors, followed by help.
    pub text: String,
    /// Whether it is all but certain that the host's build lacks one of the errors, or would meet it only late.
    pub is_only_on_the_gpu: bool,
}

pub fn of(errors: &[CompilerMessage], project: &Project) -> Diagnosis {
    // Without `std` nearly every line of a dependency is an error, and the first says why.
    let errors = if errors.first().is_some_and(|error| error.target.name != project.name) {
        &errors[..1]
    } else {
        errors
    };
    let helps: BTreeSet<_> = errors.iter().filter_map(|error| help(error, project)).collect();
    // E0080 is a failed assertion about types, which `cargo check` would not reach.
    let mut codes = errors.iter().flat_map(|error| &error.message.code);
    let is_only_on_the_gpu = !helps.is_empty() || codes.any(|code| code.code == "E0080");
    let helps = helps.iter().map(String::as_str).chain((!is_only_on_the_gpu).then_some(OUT_OF_SIGHT));
    let text = errors.iter().map(ToString::to_string).chain(helps.map(|help| format!("help: {help}\n")));
    Diagnosis { text: text.collect(), is_only_on_the_gpu }
}

fn help(error: &CompilerMessage, project: &Project) -> Option<String> {
    if error.target.name != project.name {
        return Some(DEPENDENCY_NEEDS_STD.to_owned());
    }
    let (message, rendered) = (&error.message.message, error.to_string());
    let is_about_a_name = ["cannot find", "can't find", "unresolved", "failed to resolve", "no method named"];
    if !is_about_a_name.iter().any(|start| message.starts_with(start)) {
        return None;
    }
    let name = message.split('`').nth(1)?.split("::").next()?;
    if FROM_STD.split(' ').any(|from_std| from_std == name) {
        return Some(NEEDS_STD.to_owned());
    } else if OUTSIDE.iter().any(|words| rendered.contains(words)) {
        return Some(OUT_OF_SIGHT.to_owned());
    }
    let is_missing_crate = name != "upthrust" && rendered.contains(&format!("unlinked crate `{name}`"));
    (is_missing_crate && project.package.dependency(name).is_some()).then(|| {
        format!("to use `{name}` in device code, add `.dependency(\"{name}\")` to the builder in build.rs")
    })
}
