//! The layout of upthrust's own `ptx/` folder. Not part of the public API.
//!
//! `sm_75/NAME.ptx.z` is one kernel's module, compressed with zlib. A later architecture has a file only
//! where its code differs. `source-hash` names the source that it was all made from.

use std::fs;
use std::path::Path;

use crate::error::{AtPath, Error};
use crate::{Builder, ptx, tool};

/// The architectures that get code of their own, oldest first.
pub const ARCHITECTURES: [u32; 2] = [75, 80];

const HASH_FILE: &str = "source-hash";
const SUFFIX: &str = ".ptx.z";

/// One kernel for one architecture.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Module {
    /// The entry point.
    pub name: String,
    /// The oldest GPU that runs it.
    pub sm: u32,
    /// The code.
    pub ptx: String,
}

impl Module {
    fn body(&self) -> Option<&str> {
        self.ptx.split_once(".entry").map(|(_, body)| body)
    }
}

/// The builder for the built-ins in the kernels crate at `source`.
pub fn builder(source: &Path, work_dir: &Path, sm: u32) -> Builder {
    Builder::krate(source).without_default_features().feature("built-ins").work_dir(work_dir).sm(sm)
}

/// Compiles the built-ins. The modules are sorted.
pub fn compile(source: &Path, work_dir: &Path) -> Result<Vec<Module>, Error> {
    let files = std::thread::scope(|scope| {
        let builds = ARCHITECTURES.map(|sm| scope.spawn(move || builder(source, work_dir, sm).build()));
        builds.map(|build| build.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let mut modules = Vec::new();
    for (sm, file) in ARCHITECTURES.into_iter().zip(files) {
        let file = file?;
        let whole = fs::read_to_string(&file).at(&file)?;
        modules.extend(ptx::split(&whole).into_iter().map(|entry| Module {
            name: entry.name,
            sm,
            ptx: entry.ptx,
        }));
    }
    modules.sort();
    modules.dedup_by(|newer, older| newer.body() == older.body());
    Ok(modules)
}

/// Makes `folder` hold `modules`, and no others.
pub fn write(folder: &Path, modules: &[Module], source_hash: &str) -> Result<(), Error> {
    if folder.exists() {
        fs::remove_dir_all(folder).at(folder)?;
    }
    for module in modules {
        let compressed = miniz_oxide::deflate::compress_to_vec_zlib(module.ptx.as_bytes(), 9);
        tool::write(&folder.join(file_name(&module.name, module.sm)), &compressed)?;
    }
    tool::write(&folder.join(HASH_FILE), format!("{source_hash}\n").as_bytes())
}

/// Whether `folder` was made from the source with this hash.
pub fn is_current(folder: &Path, source_hash: &str) -> bool {
    fs::read_to_string(folder.join(HASH_FILE)).is_ok_and(|hash| hash.trim() == source_hash)
}

/// The name and architecture of each module in `folder`, sorted.
pub fn list(folder: &Path) -> Result<Vec<(String, u32)>, Error> {
    let mut modules = Vec::new();
    for sm in ARCHITECTURES {
        let folder = folder.join(format!("sm_{sm}"));
        for entry in fs::read_dir(&folder).at(&folder)? {
            let file = entry.at(&folder)?.file_name();
            modules.extend(file.to_string_lossy().strip_suffix(SUFFIX).map(|name| (name.to_owned(), sm)));
        }
    }
    modules.sort();
    Ok(modules)
}

/// The modules in `folder`, sorted.
pub fn read(folder: &Path) -> Result<Vec<Module>, Error> {
    let read_one = |(name, sm): (String, u32)| {
        let path = folder.join(file_name(&name, sm));
        let text = miniz_oxide::inflate::decompress_to_vec_zlib(&fs::read(&path).at(&path)?);
        let text = text.map_err(|error| std::io::Error::other(error.to_string())).at(&path)?;
        Ok(Module { name, sm, ptx: String::from_utf8_lossy(&text).into_owned() })
    };
    list(folder)?.into_iter().map(read_one).collect()
}

/// Where a module is, within the folder.
pub fn file_name(name: &str, sm: u32) -> String {
    format!("sm_{sm}/{name}{SUFFIX}")
}

/// Lets the package's doctests hold pipelines, which then run on the emulator alone.
pub fn allow_pipelines_in_doctests() -> Result<(), Error> {
    crate::module::Output::open()?.allow_emulator_only()
}
