//! The built-in algorithms. Each file adds its methods to `DeviceSlice`, and picks and launches their kernels.

#[macro_use]
mod bits;
mod closures;
mod compact;
mod device_code;
mod groups;
mod histogram;
mod interval;
mod is;
mod job;
mod merge;
mod moves;
mod order;
mod partition;
mod position;
mod producer;
mod random;
mod reduce;
mod runs;
mod scalar;
mod scan;
mod search;
mod sequence;
mod sort;
mod to_host;
mod top;

pub use compact::WithScratch;
pub use groups::{Groups, GroupsMut};
pub use is::Is;
pub use merge::Pairs;
pub use order::Order;
pub use position::Position;
pub use scalar::{Extreme, Scalar};
pub use sequence::Sequence;

pub(crate) use self::job::{Job, Sealed};
pub(crate) use self::producer::{Extent, Producer};
pub(crate) use self::sequence::SequenceJob;
pub(crate) use self::sort::sort_table;
