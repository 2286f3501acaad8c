//! The static library that is compiled for the GPU, in a cargo workspace of its own.
//!
//! Fat link-time optimisation turns it and all that it uses into one PTX file, with no linker.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::error::{AtPath, Error};
use crate::package::Package;
use crate::tool::{self, TARGET, quoted};
use crate::toolchain::Toolchain;
use crate::{ir, ptx};

const CODEGEN_FLAGS: [&str; 4] = [
    // rustc marks no function as convergent. These three passes run before a helper that holds a barrier
    // or a shuffle is inlined, and would copy the call into both arms of a branch, where it deadlocks.
    "-Zmir-enable-passes=-JumpThreading",
    "-Cllvm-args=-callsite-splitting-duplication-threshold=0",
    "-Cllvm-args=-simplifycfg-max-small-block-size=-1",
    // A large closure in an unrolled loop would otherwise take minutes to compile.
    "-Cllvm-args=-inline-threshold=75",
];

/// The folder that all builds under one target folder share, since `core` and the macros take long to compile.
pub fn default_work_dir() -> Result<PathBuf, Error> {
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or(Error::NoWorkDir)?);
    let is_target_folder =
        |folder: &&Path| [".rustc_info.json", "CACHEDIR.TAG"].iter().any(|mark| folder.join(mark).exists());
    // `OUT_DIR` is `TARGET/PROFILE/build/PACKAGE/out`.
    let target = out_dir.ancestors().nth(4).filter(is_target_folder);
    Ok(target.unwrap_or(&out_dir).join("upthrust-build"))
}

/// An error that rustc has reported.
pub struct Diagnostic {
    pub code: String,
    pub message: String,
    pub rendered: String,
    /// Whether it is in the library itself, not in a dependency.
    pub is_own: bool,
}

pub enum Compiled {
    Ptx(String),
    Refused(Vec<Diagnostic>),
}

pub struct Project<'a> {
    toolchain: &'a Toolchain,
    /// The user's package.
    package: &'a Package,
    pub name: String,
    pub folder: PathBuf,
    work_dir: PathBuf,
    target_dir: PathBuf,
    flags: Vec<String>,
    _turn: File,
}

impl<'a> Project<'a> {
    /// `identity` is all that tells it from the package's other projects.
    pub fn open(
        toolchain: &'a Toolchain,
        package: &'a Package,
        work_dir: &Path,
        sm: u32,
        identity: impl Hash,
    ) -> Result<Self, Error> {
        let work_dir = std::path::absolute(work_dir).at(work_dir)?;
        let mut hasher = DefaultHasher::new();
        (&package.folder, identity).hash(&mut hasher);
        let name = format!("device_{:016x}", hasher.finish());

        let mut flags = vec![
            format!("--sysroot={}", toolchain.sysroot(&work_dir)?.display()),
            format!("-Ctarget-cpu=sm_{sm}"),
        ];
        flags.extend(CODEGEN_FLAGS.map(String::from));
        let for_sm = work_dir.join(format!("sm_{sm}"));
        let (folder, target_dir) = (for_sm.join(format!("{}-{name}", package.name)), for_sm.join("target"));
        Ok(Self {
            toolchain,
            package,
            name,
            folder,
            work_dir,
            target_dir,
            flags,
            _turn: tool::lock(&for_sm)?,
        })
    }

    /// Writes the library. That makes cargo compile it afresh, so the files that rustc emits are never stale.
    pub fn write(&self, source: &str, dependencies: &[String]) -> Result<(), Error> {
        let manifest = format!(
            r#"[package]
name = "{}"
edition = "{}"

[lib]
path = "lib.rs"
crate-type = ["staticlib"]

[dependencies]
{}

[profile.release]
lto = "fat"
codegen-units = 1
panic = "abort"

[patch.crates-io]
upthrust-macros = {{ path = {} }}

[workspace]
resolver = "3"
"#,
            self.name,
            self.package.edition,
            dependencies.join("\n"),
            quoted(upthrust_macros::source_dir!()),
        );
        tool::write(&self.folder.join("Cargo.toml"), manifest)?;
        tool::write(&self.folder.join("lib.rs"), source)?;
        // Starting from the outer build's lock gives the same versions, which have been fetched.
        self.outer_lock().map_or(Ok(()), |(_, lock)| tool::write(&self.folder.join("Cargo.lock"), lock))
    }

    /// For a package that is a dependency, the lock that counts is usually beside the target folder.
    pub fn outer_lock(&self) -> Option<(PathBuf, String)> {
        let entry = format!("name = \"{}\"", self.package.name);
        let folders = self.work_dir.ancestors().nth(2).into_iter().chain([self.package.workspace.as_path()]);
        folders.map(|folder| folder.join("Cargo.lock")).find_map(|path| {
            let lock = fs::read_to_string(&path).ok()?.replace('\r', "");
            lock.contains(&entry).then_some((path, lock))
        })
    }

    pub fn cargo(&self, subcommand: &str, manifest: &Path) -> Command {
        let mut cargo = self.toolchain.cargo();
        cargo.arg(subcommand).arg("--manifest-path").arg(manifest);
        cargo.env("CARGO_TARGET_DIR", &self.target_dir).env("CARGO_BUILD_BUILD_DIR", &self.target_dir);
        cargo.env("UPTHRUST_PACKAGE_DIR", &self.package.folder);
        cargo.env("CARGO_ENCODED_RUSTFLAGS", self.flags.join("\x1f"));
        cargo
    }

    /// The resolved packages. It uses the network only if something has not been fetched.
    pub fn resolve(&self) -> Result<Value, Error> {
        let ask = |offline: Option<&str>| {
            let mut cargo = self.cargo("metadata", &self.folder.join("Cargo.toml"));
            cargo.args(["--format-version=1", "--filter-platform", TARGET]).args(offline);
            tool::run("resolving the dependencies of the device code", &mut cargo)
        };
        serde_json::from_str(&ask(Some("--offline")).or_else(|_| ask(None))?)
            .map_err(Into::into)
            .at(&self.folder)
    }

    /// Compiles the library with these further flags. The user's code is in the package `user`.
    pub fn compile(&self, flags: &[String], user: &str) -> Result<Compiled, Error> {
        // An interrupted build may have left some.
        self.take_llvm_code();
        let mut outcome = self.rustc(flags, &["--offline"]);
        let mut code = self.take_llvm_code();
        if matches!(outcome, Err(Error::Tool { .. })) && code.is_none() {
            outcome = self.rustc(flags, &[]);
            code = self.take_llvm_code();
        }
        if let Some(error) = code.as_deref().and_then(ir::find_unsupported) {
            let with_lines = format!("--config=profile.release.package.{user}.debug='line-tables-only'");
            let _ = self.rustc(flags, &["--offline", &with_lines]);
            return Err(self.take_llvm_code().as_deref().and_then(ir::find_unsupported).unwrap_or(error));
        }
        let raw = self.folder.join("raw.ptx");
        let diagnostics = outcome?;
        if diagnostics.is_empty() {
            ptx::finish(&fs::read_to_string(&raw).at(&raw)?).map(Compiled::Ptx)
        } else {
            Ok(Compiled::Refused(diagnostics))
        }
    }

    /// LLVM writes its code before it generates the PTX, so this is there after an abort too, under a temporary name.
    fn take_llvm_code(&self) -> Option<String> {
        let files = fs::read_dir(self.artifacts().join("deps")).ok()?.flatten();
        let is_code = |name: &str| name.starts_with(&self.name) && name.ends_with(".ll");
        let take = |file: fs::DirEntry| {
            fs::read_to_string(file.path()).ok().filter(|_| fs::remove_file(file.path()).is_ok())
        };
        files
            .filter(|file| file.file_name().to_str().is_some_and(is_code))
            .filter_map(take)
            .reduce(|all, more| all + &more)
    }

    fn artifacts(&self) -> PathBuf {
        self.target_dir.join(TARGET).join("release")
    }

    /// The errors in the source, if those are why it failed.
    fn rustc(&self, flags: &[String], options: &[&str]) -> Result<Vec<Diagnostic>, Error> {
        let mut cargo = self.cargo("rustc", &self.folder.join("Cargo.toml"));
        cargo.args(["--quiet", "--release", "--target", TARGET, "--message-format=json"]).args(options);
        // Without `link`, rustc skips link-time optimisation and emits only the library's own code.
        cargo.args(["--", "--cap-lints=allow", "--emit=link,llvm-ir"]).args(flags);
        cargo.arg(format!("--emit=asm={}", self.folder.join("raw.ptx").display()));
        let output = cargo.output().at(cargo.get_program())?;

        let lines = String::from_utf8_lossy(&output.stdout);
        let reports = lines.lines().filter(|line| line.contains("\"compiler-message\""));
        let diagnostics: Vec<_> =
            reports.filter_map(|line| self.diagnostic(&serde_json::from_str(line).ok()?)).collect();
        if output.status.success() || !diagnostics.is_empty() {
            return Ok(diagnostics);
        }
        // Cargo's account of a crash ends with the whole command line.
        let messages = String::from_utf8_lossy(&output.stderr);
        let messages =
            messages.split("\nCaused by:\n  process didn't exit").next().unwrap_or_default().to_owned();
        Err(Error::Tool { task: format!("compiling {} for the GPU", self.package.name), messages })
    }

    fn diagnostic(&self, report: &Value) -> Option<Diagnostic> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let message = Some(&report["message"]).filter(|message| message["level"] == "error")?;
        Some(Diagnostic {
            code: text(&message["code"]["code"]),
            message: text(&message["message"]),
            rendered: text(&message["rendered"]),
            is_own: report["target"]["name"] == self.name,
        })
    }

    /// Has cargo run the build script again when anything that the last compilation read changes.
    pub fn watch_sources(&self) -> Result<(), Error> {
        let rule = self.artifacts().join(format!("lib{}.d", self.name));
        let text = fs::read_to_string(&rule).at(&rule)?.replace("\\ ", "\0");
        let generated = [Some(self.work_dir.clone()), env::var_os("OUT_DIR").map(PathBuf::from)];
        let sources = text.split_whitespace().skip(1).map(|path| PathBuf::from(path.replace('\0', " ")));
        let sources =
            sources.filter(|path| !generated.iter().flatten().any(|folder| path.starts_with(folder)));
        let settings = [self.package.folder.join("Cargo.toml")]
            .into_iter()
            .chain(self.outer_lock().map(|(path, _)| path));
        sources.chain(settings).for_each(|path| tool::watch(&path));
        Ok(())
    }
}
