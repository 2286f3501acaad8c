//! What the host can see is wrong with a source, before any launch.

/// Why a source cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValidationError {
    /// Sources that are paired up have different capacities.
    UnequalLengths {
        /// The first source's capacity.
        expected: usize,
        /// The capacity that differs from it.
        found: usize,
    },
    /// The source has more items than fit in the destination.
    ShortOutput {
        /// How many items the source has.
        needed: usize,
        /// How many fit.
        available: usize,
    },
    /// The source is endless, and the operation needs its length.
    Endless,
    /// `step_by` was given zero.
    ZeroStep,
    /// The source is to be cut into chunks of no items.
    EmptyChunks,
    /// A gather has indices, but its table is empty.
    EmptyTable,
    /// A top-k could have more than 2^32 results for one segment.
    HugeTopK,
    /// The second input of a join, or the distinct keys of `unique`, could have 2^32 rows or more.
    HugeIndex,
}
