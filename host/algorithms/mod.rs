//! The built-in algorithms. Each file adds its methods to `DeviceSlice`, and picks and launches their kernels.

mod compact;
mod is;
mod job;
mod order;
#[cfg(test)]
mod probe_tests;
mod reduce;
mod scalar;
mod scan;
mod sequence;
mod sort;
mod to_host;

pub use compact::WithScratch;
pub use is::Is;
pub use order::Order;
pub use scalar::{Extreme, Scalar};
pub use sequence::Sequence;
