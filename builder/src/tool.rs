//! Running rustc and cargo from inside another build.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::error::{AtPath, Error};

pub const TARGET: &str = "nvptx64-nvidia-cuda";

pub fn rustc() -> Command {
    command("RUSTC", "rustc")
}

pub fn cargo() -> Command {
    command("CARGO", "cargo")
}

fn command(variable: &str, default: &str) -> Command {
    let mut command = Command::new(env::var_os(variable).unwrap_or_else(|| OsString::from(default)));
    // The GPU target needs unstable features. Only this child gets them.
    command.env("RUSTC_BOOTSTRAP", "1");
    // The outer build's settings are for the host, and its directories are locked.
    for (name, _) in env::vars_os() {
        let inherited =
            ["RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CLIPPY_ARGS", "CARGO_PROFILE_", "CARGO_INCREMENTAL"];
        if inherited.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

/// Runs `command` to its end, and returns its standard output.
pub fn run(task: &str, command: &mut Command) -> Result<String, Error> {
    let output = command.output().at(command.get_program())?;
    if !output.status.success() {
        let messages = String::from_utf8_lossy(&output.stderr).into_owned();
        return Err(Error::Tool { task: task.to_owned(), messages });
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Writes a file unless it already holds `content`, since cargo rebuilds whatever has been touched.
pub fn write_if_changed(path: &Path, content: &[u8]) -> Result<(), Error> {
    if fs::read(path).is_ok_and(|existing| existing == content) {
        return Ok(());
    }
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).at(folder)?;
    }
    fs::write(path, content).at(path)
}
