use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::error::{AtPath, Error};
use crate::tool::{self, TARGET};
use crate::{ptx, sysroot};

const CODEGEN_FLAGS: [&str; 4] = [
    // rustc marks no function as convergent. These three passes run before a helper that holds a barrier
    // or a shuffle is inlined, and would copy the call into both arms of a branch, where it deadlocks.
    "-Zmir-enable-passes=-JumpThreading",
    "-Cllvm-args=-callsite-splitting-duplication-threshold=0",
    "-Cllvm-args=-simplifycfg-max-small-block-size=-1",
    // A large closure in an unrolled loop would otherwise take minutes to compile.
    "-Cllvm-args=-inline-threshold=75",
];

/// A crate to compile to PTX, and how.
#[derive(Clone, Debug)]
#[must_use = "nothing is compiled until `build` is called"]
pub struct Builder {
    krate: PathBuf,
    features: Vec<String>,
    sm: u32,
    work_dir: Option<PathBuf>,
}

impl Builder {
    /// For the `no_std` library whose `Cargo.toml` is in `folder`.
    ///
    /// Its exported `extern "ptx-kernel"` functions become the entry points. It or one of its
    /// dependencies must have a `#[panic_handler]`, as `upthrust-kernels` does.
    pub fn krate(folder: impl Into<PathBuf>) -> Self {
        Self { krate: folder.into(), features: Vec::new(), sm: 75, work_dir: None }
    }

    /// Turns on one of the crate's features.
    pub fn feature(mut self, name: impl Into<String>) -> Self {
        self.features.push(name.into());
        self
    }

    /// The oldest GPU to run on, as in `sm_80`. The default is 75.
    pub fn sm(mut self, compute_capability: u32) -> Self {
        self.sm = compute_capability;
        self
    }

    /// Where to build, and to keep what makes the next build quick. The default is under `OUT_DIR`.
    pub fn work_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.work_dir = Some(folder.into());
        self
    }

    /// Compiles the crate and returns the path of its PTX.
    ///
    /// In a build script, it also tells cargo to run the script again when the crate changes.
    pub fn build(&self) -> Result<PathBuf, Error> {
        let project = self.project()?;
        let raw = project.folder.join("raw.ptx");
        let mut cargo = project.cargo("rustc");
        // Without `link`, rustc skips link-time optimisation and emits only the empty wrapper.
        cargo.args(["--", "--emit=link", &format!("--emit=asm={}", raw.display())]);
        tool::run(&format!("compiling {} for the GPU", self.krate.display()), &mut cargo)?;

        let finished = project.folder.join("kernels.ptx");
        tool::write_if_changed(&finished, ptx::finish(&fs::read_to_string(&raw).at(&raw)?)?.as_bytes())?;
        if env::var_os("OUT_DIR").is_some() {
            for input in ["Cargo.toml", "src"] {
                println!("cargo::rerun-if-changed={}", self.krate.join(input).display());
            }
        }
        Ok(finished)
    }

    /// Runs clippy on the crate as the GPU sees it, with warnings denied.
    #[doc(hidden)]
    pub fn clippy(&self) -> Result<(), Error> {
        let project = Project { manifest: self.krate.join("Cargo.toml"), ..self.project()? };
        let mut cargo = project.cargo("clippy");
        cargo.args(["--features", &self.features.join(","), "--", "-Dwarnings"]);
        tool::run("clippy for the GPU", &mut cargo).map(drop)
    }

    /// Writes a static library around the crate, in a workspace of its own, which leaves the crate's own
    /// lock file and profiles alone.
    fn project(&self) -> Result<Project, Error> {
        let work_dir = match &self.work_dir {
            Some(folder) => path::absolute(folder).at(folder)?,
            None => Path::new(&env::var_os("OUT_DIR").ok_or(Error::NoWorkDir)?).join("upthrust-build"),
        };
        let krate = path::absolute(&self.krate).at(&self.krate)?;
        let name = package_name(&krate.join("Cargo.toml"))?;
        let folder = work_dir.join(format!("{name}-sm_{}", self.sm));
        let manifest = folder.join("Cargo.toml");
        tool::write_if_changed(&manifest, wrapper_manifest(&name, &krate, &self.features).as_bytes())?;
        tool::write_if_changed(&folder.join("lib.rs"), b"#![no_std]\nextern crate kernels;\n")?;

        let mut flags = vec![
            format!("--sysroot={}", sysroot::ensure(&work_dir)?.display()),
            format!("-Ctarget-cpu=sm_{}", self.sm),
        ];
        flags.extend(CODEGEN_FLAGS.map(String::from));
        flags.extend((self.sm >= 80).then(|| "--cfg=ptx_sm_80".to_owned()));
        Ok(Project { folder, manifest, flags })
    }
}

struct Project {
    folder: PathBuf,
    manifest: PathBuf,
    flags: Vec<String>,
}

impl Project {
    fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = tool::cargo();
        cargo.args([subcommand, "--release", "--target", TARGET]);
        cargo.arg("--manifest-path").arg(&self.manifest).arg("--target-dir").arg(self.folder.join("target"));
        cargo.env("CARGO_BUILD_BUILD_DIR", self.folder.join("target"));
        cargo.env("CARGO_ENCODED_RUSTFLAGS", self.flags.join("\x1f"));
        cargo
    }
}

fn package_name(manifest: &Path) -> Result<String, Error> {
    let text = fs::read_to_string(manifest).at(manifest)?;
    let package = text.lines().map(str::trim).skip_while(|line| *line != "[package]").skip(1);
    let name = package.take_while(|line| !line.starts_with('[')).find_map(|line| {
        let (key, value) = line.split_once('=')?;
        (key.trim() == "name").then(|| value.split(['"', '\'']).nth(1))?
    });
    let missing = || std::io::Error::new(std::io::ErrorKind::InvalidData, "no `name` under `[package]`");
    name.map(str::to_owned).ok_or_else(missing).at(manifest)
}

fn wrapper_manifest(name: &str, krate: &Path, features: &[String]) -> String {
    let path = krate.display().to_string().replace('\\', r"\\").replace('"', r#"\""#);
    format!(
        r#"[package]
name = "device"
edition = "2024"

[lib]
path = "lib.rs"
crate-type = ["staticlib"]

[dependencies]
kernels = {{ package = "{name}", path = "{path}", features = {features:?} }}

[profile.release]
lto = "fat"
codegen-units = 1
panic = "abort"

[workspace]
"#
    )
}
