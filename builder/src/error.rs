use std::io;
use std::path::{Path, PathBuf};

/// Why a crate could not be compiled to PTX.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The source of `core`, which has to be compiled for the GPU, is not installed.
    #[error(
        "the source of `core` is not in {}: run `rustup component add rust-src`, or set RUST_SRC_PATH to Rust's `library` folder",
        .looked_in.display()
    )]
    NoRustSource {
        /// Where it was expected.
        looked_in: PathBuf,
    },

    /// There is nowhere to build.
    #[error("OUT_DIR is not set: call the builder from a build script, or give it a `work_dir`")]
    NoWorkDir,

    /// rustc or cargo failed.
    #[error("{task} failed:\n{messages}")]
    Tool {
        /// What it was doing.
        task: String,
        /// What it printed.
        messages: String,
    },

    /// The PTX calls a function that nothing defines, so no driver would load it.
    #[error("the device code calls `{name}`, which does not exist on the GPU")]
    UnresolvedCall {
        /// The function.
        name: String,
    },

    /// A file could not be read or written, or a program could not be started.
    #[error("{}: {source}", .path.display())]
    Io {
        /// Which.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
}

/// Names the path in an I/O error.
pub(crate) trait AtPath<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, Error>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, Error> {
        self.map_err(|source| Error::Io { path: path.as_ref().to_owned(), source })
    }
}
