//! The machine that kernels are written for: threads, barriers, shuffles, and global and shared memory.
//!
//! Two back ends offer the same functions. `ptx` documents them, and implements them with `asm!` and LLVM's intrinsics.
//! `emulated` forwards them to a [`Machine`](machine::Machine). `atomics` and `math` are tables of single instructions,
//! so they give both forms side by side.

#[macro_use]
mod registers;
#[macro_use]
mod vector;
mod arena;
mod atomics;
mod early_exit;
mod kernel;
#[cfg(not(target_arch = "nvptx64"))]
pub mod machine;
#[cfg(feature = "gpu")]
pub mod math;
mod memory;
#[cfg(not(target_arch = "nvptx64"))]
pub mod panics;
mod stores;
mod words;

#[cfg_attr(target_arch = "nvptx64", path = "ptx/mod.rs")]
#[cfg_attr(not(target_arch = "nvptx64"), path = "emulated.rs")]
mod backend;

pub use arena::SharedArena;
pub use backend::{
    abandon_launch, add_f32, add_f64, back_off, ballot, block_count, block_index, emit_layout_hash,
    exit_thread, fence, fence_in_total_order, finish_copies, finish_thread, funnel_shift, has_async_copy,
    has_wide_store, is_entry_point, keep_rolled, leads_equal_lanes, mark_hand_written, match_byte,
    match_byte_in_branch, panic_out_of_bounds, sync_block, sync_warp, thread_count, thread_index,
};
pub use early_exit::{EarlyExit, PanicRecord};
pub use kernel::{
    EntryPoint, Kernel, LayoutHash, Shape, StaticShared, enter_with_static_shared, hash_combine, run_kernel,
};
pub use memory::{CPU_LINE_BYTES, Global, Memory, NO_BLOCK, Native, Shared, Simt};
pub use registers::Registers;
pub use stores::fits_one_store;
pub use vector::{Chunk, Vector, VectorWidth};
pub use words::{Word, Words, opaque, pick, shuffle};

/// Threads in a warp.
pub const LANES: u32 = 32;

/// The size of a cache line, and of one row of shared memory's 32 banks.
pub const LINE_BYTES: u32 = 128;

/// This thread's index in its warp.
#[inline(always)]
pub fn lane() -> u32 {
    thread_index() % LANES
}

/// This warp's index in its block.
#[inline(always)]
pub fn warp_index() -> u32 {
    thread_index() / LANES
}

/// A mask of the lanes before this one, like `%lanemask_lt`.
#[inline(always)]
pub fn earlier_lanes() -> u32 {
    (1 << lane()) - 1
}
