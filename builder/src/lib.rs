//! Compiles a `no_std` Rust crate to PTX, with rustc's own `nvptx64` back end and a stable toolchain.
//!
//! It needs the `rust-src` component, and nothing from NVIDIA. In a build script:
//!
//! ```no_run
//! # fn main() -> Result<(), upthrust_build::Error> {
//! let ptx = upthrust_build::Builder::krate("kernels").build()?;
//! println!("cargo::rustc-env=KERNELS_PTX={}", ptx.display());
//! # Ok(())
//! # }
//! ```

mod builder;
#[doc(hidden)]
pub mod bundle;
mod error;
mod ptx;
mod sysroot;
mod tool;

pub use builder::Builder;
pub use error::Error;
