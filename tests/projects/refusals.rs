//! Misuse of the host's API gives the error that it should. Stable rustdoc would accept any error for `compile_fail`.

use std::collections::BTreeSet;

use crate::project::{BUILD, Project};

/// Checks that the lines of `source` that are marked `//~` have such errors, and that no other line has any.
fn has_the_marked_errors(project: &Project, source: &str) {
    project.write("src/main.rs", source);
    let text = project.cargo(&["check", "--message-format=short"]).text;
    let errors = text.lines().filter(|line| line.contains(": error"));
    let mut unexpected = BTreeSet::from_iter(errors);
    for (number, line) in (1..).zip(source.lines()) {
        for (code, words) in line.split(" //~ ").skip(1).filter_map(|mark| mark.split_once(' ')) {
            let (count, place) = (unexpected.len(), format!("src/main.rs:{number}:"));
            unexpected.retain(|error| {
                !(error.starts_with(&place) && error.contains(code) && error.contains(words))
            });
            assert!(unexpected.len() < count, "line {number} has no such error:\n{line}\n\n{text}");
        }
    }
    assert!(unexpected.is_empty(), "{unexpected:#?}");
}

#[test]
#[ignore = "slow"]
fn misuse_gives_its_own_error() {
    let project = Project::new("refusals");
    let others = "bytemuck = \"1\"\ncudarc = { version = \"0.19\", default-features = false }\n";
    project.manifest_with(others);
    project.builder(&format!("{BUILD}.emulator_only(true)"));
    has_the_marked_errors(&project, include_str!("refused.rs"));

    // rustc runs its lints only on code that has no other error.
    let never_run = "#![deny(unused_must_use)]
        pub fn forget(v: &upthrust::DeviceVec<u8>) {
            v.sum(); //~ unused that must be used
        }
        fn main() {}";
    has_the_marked_errors(&project, never_run);
}
