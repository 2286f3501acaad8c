//! upthrust's GPU kernels. The same source compiles to PTX and runs on the emulator.
//!
//! The crate's public API is the module `gpu`, which `upthrust` re-exports. A `no_std` crate of kernels depends on this
//! crate under the name `upthrust`, so that `use upthrust::gpu::*` means the same there. All else may change in any
//! release.
//!
//! Each layer uses only those before it: `simt`, `warp`, `block`, `grid`, `abi`, then `raw` or `gpu`. What the
//! algorithms are generic over is in `access` and `operator`; their tile shapes are in `tuning`.
//!
//! # Safety
//!
//! A function that is *collective* must be called by every thread of the warp or block, from the same
//! place. That, and handles that point to enough written memory, is what nearly all the `unsafe`
//! functions here ask for. The emulator's checking mode verifies both.

#![no_std]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(abi_ptx, allow_internal_unstable, asm_experimental_arch, link_llvm_intrinsics),
    allow(internal_features, unused_features)
)]
#![cfg_attr(upthrust_abi_unadjusted, feature(abi_unadjusted))]
// Almost every line of a kernel is a collective or a raw access, so soundness is argued per function.
#![allow(unsafe_op_in_unsafe_fn)]

#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

#[cfg(not(target_pointer_width = "64"))]
compile_error!("upthrust needs a 64-bit target: the host and the GPU share the layout of `usize`");

/// Invokes a macro for each size of tuple that is supported, with two type names and an index for each part.
#[doc(hidden)]
#[macro_export]
macro_rules! for_each_tuple {
    ($implement:ident) => {
        $implement!(A S 0, B T 1);
        $implement!(A S 0, B T 1, C U 2);
        $implement!(A S 0, B T 1, C U 2, D V 3);
        $implement!(A S 0, B T 1, C U 2, D V 3, E W 4);
        $implement!(A S 0, B T 1, C U 2, D V 3, E W 4, F X 5);
        $implement!(A S 0, B T 1, C U 2, D V 3, E W 4, F X 5, G Y 6);
        $implement!(A S 0, B T 1, C U 2, D V 3, E W 4, F X 5, G Y 6, H Z 7);
    };
}

#[macro_use]
#[doc(hidden)]
pub mod simt;

#[cfg(feature = "gpu")]
#[doc(hidden)]
pub mod abi;
#[doc(hidden)]
#[macro_use]
pub mod access;
#[doc(hidden)]
pub mod extremes;
#[cfg(feature = "gpu")]
pub mod gpu;
#[doc(hidden)]
pub mod key;
#[doc(hidden)]
pub mod operator;
#[cfg(feature = "built-ins")]
#[doc(hidden)]
pub mod raw;
#[doc(hidden)]
pub mod search;
#[doc(hidden)]
pub mod tuning;
#[doc(hidden)]
pub mod warp;
#[doc(hidden)]
pub mod widening;

/// Only the emulator runs the `unroll!` loops of the modules below on the host. Hiding their counts keeps LLVM from unrolling them,
/// which would lengthen a user's release build.
#[cfg(not(target_arch = "nvptx64"))]
macro_rules! unroll {
    ($index:ident in 0..$count:expr => $body:block) => {
        for $index in 0..core::hint::black_box((0..$count).end) $body
    };
}

#[doc(hidden)]
pub mod block;
#[doc(hidden)]
pub mod grid;

/// What the macros' code needs.
#[cfg(feature = "gpu")]
#[doc(hidden)]
pub mod __private {
    pub use crate::abi::*;
    pub use crate::extremes::{ExtremeOrder, FloatExtreme, IntegerExtreme};
    pub use crate::gpu::builtin::*;
    pub use crate::gpu::entry::*;
    pub use crate::gpu::fused::Iter;
    pub use crate::gpu::handwritten::*;
    pub use crate::gpu::sort_key::KeyWord;
    pub use crate::grid::axis::{AxisTiling, Lines};
    pub use crate::grid::merge::SetOp;
    pub use crate::grid::select::{ChunkTopPlan, Found};
    pub use crate::key::{Bits, Encoding, Equality, InRange, Ranking, at_top};
    pub use crate::search::partition_point;
    pub use crate::simt::math::{f32_below, f64_below};
    pub use crate::simt::opaque;
    pub use crate::widening::{Total, Widening};
    pub use crate::{__entry as entry, __sides as sides};
}

/// Where this crate's source is, for a build script that has to compile it to PTX.
#[doc(hidden)]
pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");
