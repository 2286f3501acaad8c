//! The CPU back end: a body of plain loops on rayon's threads for each algorithm of [`grid`](super).
//!
//! A body takes the same sources, operators and destinations as its kernel, and is reached from the top of that kernel's function
//! by `on_cpu!`. So whatever composes algorithms, and all that a pipeline's function does, is written once for both.
//!
//! Where an operator may round, the body groups the items just as the GPU's lanes, warps and blocks do, and so gives the same bits.
//! Those bodies name the GPU's parts, but have no threads of that kind. Any other operator gets a simple loop.
//!
//! Memory that grows with the input is the call's scratch. A thread takes a bounded amount from the heap, as a block has shared memory.
//!
//! A loop over items is in a function of its own, which is never inlined and has the source and the destination as parameters. Only
//! then does LLVM know that the loop's stores leave those unchanged, as it must to vectorise it.

mod aggregate_bins;
mod aggregate_keys;
mod axis_reduce;
mod axis_scan;
mod bounds;
mod common_keys;
mod compact;
mod counting_sort;
mod expand;
mod histogram;
mod merge;
mod merge_sort;
mod moves;
mod prefetch;
mod radix_sort;
mod reduce;
mod scan;
mod segmented_reduce;
mod segmented_sort;
mod segments;
mod select;
mod threads;
mod top_k;

pub use common_keys::sort_around_common_keys;
pub use compact::partition;
pub use counting_sort::counting_sort;
pub use expand::write_results;
pub use moves::{HeapScratch, Rows, copy_bytes, copy_each, copy_rows, store_whole, zero_bytes};
pub use radix_sort::RadixSort;
pub use reduce::find_first;
pub use segmented_reduce::reduce_segments;
pub use segments::find_runs;
pub use select::select_key;
pub use threads::Work;
