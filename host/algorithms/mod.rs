//! The built-in algorithms. Each file adds its methods to `DeviceSlice`, and picks and launches their kernels.

mod closures;
mod compact;
mod is;
mod job;
mod order;
mod producer;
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

pub(crate) use self::job::{Job, Sealed};
pub(crate) use self::producer::{Extent, Producer};
pub(crate) use self::sequence::SequenceJob;
pub(crate) use self::sort::sort_table;
