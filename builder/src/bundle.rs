//! The layout of upthrust's own `ptx/` folder. Not part of the public API.
//!
//! `sm_75/NAME.ptx.z` is one kernel's module, [packed](packing) and then compressed with zlib. A later architecture
//! has a file only for the kernels that gain from it. A name with a `-` in it is an instance of a pipeline. `source-hash` names
//! the source that it was all made from.

use std::path::Path;
use std::{fs, io};

use upthrust_kernels::packing;

use crate::error::{AtPath, Error};
use crate::{Builder, ptx, tool};

/// The architectures that get code of their own, oldest first.
pub const ARCHITECTURES: [u32; 2] = [75, 80];

/// The folder, in upthrust's package, of the built-ins that are written as pipelines.
const PIPELINES: &str = "host/algorithms/device_code";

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
    /// Whether it was made by a macro, which finds it too.
    pub fn is_pipeline(name: &str) -> bool {
        name.contains('-')
    }
}

/// The builder for the kernels crate's own built-ins.
pub fn builder(work_dir: &Path, sm: u32) -> Builder {
    Builder::krate(upthrust_kernels::SOURCE_DIR)
        .without_default_features()
        .feature("built-ins")
        .work_dir(work_dir)
        .sm(sm)
}

/// A hash of all the source that the modules of upthrust's `package` are made from, the same in every checkout.
pub fn source_hash(package: &Path) -> Result<String, Error> {
    let folders = [
        Path::new(upthrust_kernels::SOURCE_DIR).join("src"),
        Path::new(upthrust_macros::source_dir!()).join("src"),
        package.join(PIPELINES),
    ];
    let mut source = Vec::new();
    for folder in folders {
        tool::watch(&folder);
        gather(&folder, &mut source).at(&folder)?;
    }
    // FNV-1a, since std's hasher may change between releases.
    let hash = source
        .iter()
        .fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    Ok(format!("{hash:016x}"))
}

/// Appends the names and text of all Rust files.
fn gather(folder: &Path, source: &mut Vec<u8>) -> io::Result<()> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if path.is_dir() {
            gather(&path, source)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            source.extend(entry.file_name().as_encoded_bytes());
            source.extend(fs::read(path)?.into_iter().filter(|&byte| byte != b'\r'));
        }
    }
    Ok(())
}

/// Compiles the built-ins of upthrust's `package`. The modules are sorted.
pub fn compile(package: &Path, work_dir: &Path) -> Result<Vec<Module>, Error> {
    let files = std::thread::scope(|scope| {
        let builds = ARCHITECTURES.map(|sm| scope.spawn(move || builder(work_dir, sm).build()));
        builds.map(|build| build.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let mut modules =
        Builder::module(package.join(PIPELINES).join("mod.rs")).compile(package, work_dir)??;
    for (sm, file) in ARCHITECTURES.into_iter().zip(files) {
        let file = file?;
        let whole = fs::read_to_string(&file).at(&file)?;
        // An entry point that is empty for this architecture has no launch bounds.
        modules.extend(split(&whole, sm).filter(|module| module.ptx.contains(".reqntid")));
    }
    modules.sort();
    Ok(modules)
}

/// A module for each entry point in the PTX of a whole crate.
pub fn split(whole: &str, sm: u32) -> impl Iterator<Item = Module> {
    ptx::split(whole).into_iter().map(move |entry| Module { name: entry.name, sm, ptx: entry.ptx })
}

/// Makes `folder` hold `modules`, and no others.
pub fn write(folder: &Path, modules: &[Module], source_hash: &str) -> Result<(), Error> {
    if folder.exists() {
        fs::remove_dir_all(folder).at(folder)?;
    }
    for module in modules {
        let mut packed = Vec::new();
        packing::pack(module.ptx.as_bytes(), &mut packed);
        let compressed = miniz_oxide::deflate::compress_to_vec_zlib(&packed, 9);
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
        let (path, mut text) = (folder.join(file_name(&name, sm)), Vec::new());
        packing::unpack(&inflate(&path)?, &mut text)
            .ok_or_else(|| io::Error::other("it is cut short"))
            .at(&path)?;
        Ok(Module { name, sm, ptx: String::from_utf8_lossy(&text).into_owned() })
    };
    list(folder)?.into_iter().map(read_one).collect()
}

fn inflate(path: &Path) -> Result<Vec<u8>, Error> {
    let packed = miniz_oxide::inflate::decompress_to_vec_zlib(&fs::read(path).at(path)?);
    packed.map_err(|error| io::Error::other(error.to_string())).at(path)
}

/// Where a module is, within the folder.
pub fn file_name(name: &str, sm: u32) -> String {
    format!("sm_{sm}/{name}{SUFFIX}")
}

/// Lets the macros find the pipelines in `folder`. Those in the package's doctests run on the emulator alone.
pub fn offer_pipelines(folder: &Path) -> Result<(), Error> {
    let pipelines = list(folder)?.into_iter().filter(|(name, _)| Module::is_pipeline(name));
    // The tables need only each module's signature, which packing leaves as it is.
    let still_packed = |(name, sm): (String, u32)| {
        let ptx = String::from_utf8_lossy(&inflate(&folder.join(file_name(&name, sm)))?).into_owned();
        Ok(Module { name, sm, ptx })
    };
    let modules = pipelines.map(still_packed).collect::<Result<Vec<_>, Error>>()?;
    let output = crate::module::Output::open()?;
    output.add_tables(&modules, |module| folder.join(file_name(&module.name, module.sm)), true)?;
    output.allow_emulator_only()
}
