//! Tile shapes, grid sizes and thresholds. They affect speed and the rounding of float sums, and nothing else.
//!
//! The constants were tuned on one card, an H100 80GB HBM3, with `cargo bench`, and every card uses them. Grids follow the number
//! of multiprocessors, and tiles follow the card's [`Policy`], unless the rounding of floats depends on them.

mod aggregate;
mod axis;
mod merge;
mod policy;
mod radix_sort;
mod sample_sort;
mod segmented_sort;
mod segments;
mod select;
mod short_sorts;
mod single_pass;

pub use aggregate::*;
pub use axis::*;
pub use merge::*;
pub use policy::*;
pub use radix_sort::*;
pub use sample_sort::*;
pub use segmented_sort::*;
pub use segments::*;
pub use select::*;
pub use short_sorts::*;
pub use single_pass::*;

/// Threads in a block of any algorithm that takes [`Stages`](crate::grid::Stages).
pub const STAGE_THREADS: u32 = 256;

/// How many blocks of a stage should fit on a multiprocessor, for rows of this size.
#[inline(always)]
pub const fn stage_min_blocks_per_sm(row_bytes: usize) -> u32 {
    match row_bytes {
        0..=8 => 4,
        9..=16 => 3,
        _ => 1,
    }
}

/// The blocks for each multiprocessor in the largest grid of a stage whose threads stride over the items.
pub const STAGE_BLOCKS_PER_SM: u32 = 64;

/// `value`, brought into `1..=max`.
#[inline(always)]
const fn clamp(value: usize, max: usize) -> usize {
    match value {
        0 => 1,
        _ if value > max => max,
        _ => value,
    }
}

#[inline(always)]
const fn at_least_one(bytes: usize) -> usize {
    if bytes == 0 { 1 } else { bytes }
}
