//! Stable sample sort, whose time depends little on how the keys are spread.
//!
//! The sort has one to three *levels*. Each level cuts every *segment* into up to 256 *buckets*, by splitters that it takes from
//! a sample of that segment. The first level's segment is the whole input, and a later level's segments are the buckets of the
//! level before it. There are enough levels that a bucket of the last fits a block's shared memory.
//!
//! | Launch | Work |
//! |---|---|
//! | [`ChooseSplitters`], for each level | A block samples a segment, and chooses how its keys map to buckets |
//! | [`Partition`], for each level | A block groups one tile of a segment by bucket |
//! | [`LocalSort`] | A block sorts one bucket, and writes it to its final place |
//!
//! A partition does not scatter. It writes each tile whole, so a bucket is left as one *run* in each tile of its segment, and
//! whoever reads the bucket gathers those runs. The sort therefore needs no histogram and no look-back.
//!
//! The search tree of splitters is from Sanders and Winkel, "Super Scalar Sample Sort" (2004). A common key gets an *equality
//! bucket*, which needs no sorting, as in Axtmann, Witt, Ferizovic and Sanders, "In-Place Parallel Super Scalar Samplesort"
//! (2017). The gathering of runs, and the linear map that replaces the tree for evenly spread keys, are our own.
//!
//! The keys keep their bits throughout, and compare by their [ranks](crate::key::Ranking::rank). Indices have 32 bits.

mod block_sort;
mod classifier;
mod local_sort;
mod order_check;
mod partition;
mod records;
mod runs;
mod sample;
mod splitters;
mod tables;
mod values;

pub use local_sort::LocalSort;
pub use order_check::{InputOrder, OrderCheck};
pub use partition::Partition;
pub use records::Records;
pub use splitters::ChooseSplitters;
pub use tables::{Level, Table};
pub use values::{Columns, NoValues, Values, Words};

/// The most buckets that a segment is cut into.
pub const MAX_BUCKETS: u32 = crate::block::DIGITS;

/// The most items that the sort takes. Indices somewhat past the end still fit 32 bits.
pub const MAX_LEN: usize = u32::MAX as usize - (1 << 24);
