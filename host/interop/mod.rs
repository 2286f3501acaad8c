//! Working inside programs that use other CUDA crates.

mod cudarc;
#[cfg(feature = "cust")]
mod cust;

pub use self::cudarc::CudarcView;
