//! The folder in which the macros find each function's code. `macros/src/code.rs` reads it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs};

use crate::error::{AtPath, Error};
use crate::{ptx, tool};

pub struct Output(PathBuf);

impl Output {
    /// The first call of a build script's run empties the folder, so that no stale code is found.
    pub fn open() -> Result<Self, Error> {
        static IS_OPEN: AtomicBool = AtomicBool::new(false);
        let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or(Error::NoWorkDir)?).join("device-code");
        if !IS_OPEN.swap(true, Ordering::Relaxed) {
            if folder.exists() {
                fs::remove_dir_all(&folder).at(&folder)?;
            }
            println!("cargo::rustc-env=UPTHRUST_DEVICE_CODE={}", folder.display());
        }
        Ok(Self(folder))
    }

    /// Lets functions have no code.
    pub fn allow_emulator_only(&self) -> Result<(), Error> {
        tool::write(&self.0.join("emulator-only"), "")
    }

    /// Has the host's build fail with `error`, unless it fails by itself.
    pub fn defer(&self, error: &Error) -> Result<(), Error> {
        tool::write(&self.0.join("failure"), error.to_string())
    }

    /// Writes a module for each entry point, and a table of them for each function's key.
    pub fn add_modules(&self, whole: &str) -> Result<(), Error> {
        let mut tables = BTreeMap::<_, String>::new();
        for entry in ptx::split(whole) {
            let parts = entry
                .name
                .strip_prefix("upthrust_entry_")
                .map(|rest| rest.splitn(4, '_').collect::<Vec<_>>());
            let Some(&[key, line, instance, name]) = parts.as_deref() else { continue };
            // A profiler shows this.
            let (short_name, file) =
                (format!("gpu_{name}"), self.0.join(format!("{name}-{key}-{line}-{instance}.ptx")));
            tool::write(&file, entry.ptx.replace(&entry.name, &short_name))?;
            let _ = writeln!(
                tables.entry(key.to_owned()).or_default(),
                "::upthrust::__private::UserModule {{ line: {line}, instance: {instance}, signature: {}, entry: {short_name:?}, \
                 ptx: ::core::include_str!({:?}) }},",
                entry.signature,
                file.to_string_lossy(),
            );
        }
        tables.into_iter().try_for_each(|(key, rows)| {
            tool::write(&self.0.join(format!("{key}.rs")), format!("&[\n{rows}]"))
        })
    }
}
