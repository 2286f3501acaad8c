//! What a kernel can do wrong.

use upthrust_kernels::simt::machine::Site;

/// A rule that a kernel broke.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Kind {
    /// An access outside any allocation, or past the block's shared memory.
    #[error("access out of bounds")]
    OutOfBounds,
    /// An address that is no multiple of the access's alignment.
    #[error("misaligned access")]
    Misaligned,
    /// A read of memory that nothing has written.
    #[error("read of unwritten memory")]
    UnwrittenRead,
    /// Two threads used the same shared memory, one of them to write, with no barrier in between.
    #[error("race in shared memory")]
    Race,
    /// The threads of a warp or block did not all reach the same barrier, shuffle or ballot.
    #[error("divergent barrier")]
    DivergentBarrier,
    /// Every resident thread waits for something that only a block yet to start could do, or nothing could.
    #[error("deadlock")]
    Deadlock,
    /// A block asks for more shared memory than the GPU can give it.
    #[error("too much shared memory")]
    TooMuchSharedMemory,
}

/// The first broken rule of a launch.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{kind} in block {block}, thread {thread}, at {site}: {detail}")]
pub struct Violation {
    /// The rule.
    pub kind: Kind,
    /// The block that broke it.
    pub block: u32,
    /// The thread within that block.
    pub thread: u32,
    /// The place in the kernel's source.
    pub site: Site,
    /// Addresses and other parties.
    pub detail: String,
}

/// A violation, before it is known who committed it.
pub struct Finding {
    pub kind: Kind,
    pub detail: String,
}
