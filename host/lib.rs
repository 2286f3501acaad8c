//! Device vectors that sort, reduce, scan and compact on NVIDIA GPUs, with every kernel written in Rust.
//!
//! It needs an NVIDIA driver and nothing else. Without a GPU the same kernels run on an emulator.
//!
//! ```
//! use upthrust::prelude::*;
//!
//! let stream = Device::auto()?.stream();
//! let mut v = DeviceVec::from_slice(&stream, &[0u32, 13, 0, 5, 8, 0])?;
//! v.retain(Is::ne(0))?;
//! v.sort()?;
//! assert_eq!(v.to_vec()?, [5, 8, 13]);
//! assert_eq!(v.sum().get()?, 26);
//! assert_eq!(v.exclusive_sum().to_vec()?, [0, 5, 13]);
//! assert_eq!(v.filter(Is::gt(6)).to_vec()?, [8, 13]);
//! # Ok::<(), upthrust::Error>(())
//! ```
//!
//! The algorithms are the methods of [`DeviceSlice`], which a [`DeviceVec`] dereferences to. Those that
//! work in place are queued at once. The others return a lazy job, a [`Scalar`] or a [`Sequence`], whose
//! last method says where the result goes. No call waits for the device unless its documentation says so.
//!
//! Your own closures, types and kernels go in a file that uses the module [`gpu`].

// The built-in pipelines name this crate as a user's do.
extern crate self as upthrust;

#[macro_use]
mod dispatch;

mod algorithms;
mod builtins;
mod device;
mod driver;
mod error;
mod graph;
mod interop;
mod jobs;
mod kind;
mod launch;
mod memory;
mod number;
mod radix;
pub mod resources;
mod slice;
#[cfg(test)]
mod test_support;
mod value;
mod vec;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use algorithms::{Mask, NoKeys, 
    Along, AlongMut, Groups, GroupsMut, Is, Join, KeyedGroups, Order, Pairs, PropagatingNan, Sorted,
    WithScratch,
};
pub use device::{Device, Stream};
pub use error::{CallSite, Error, Result};
pub use graph::Graph;
pub use half::{bf16, f16};
pub use interop::CudarcView;
#[doc(hidden)]
pub use jobs::expansion as __private;
pub use jobs::{Effect, Extreme, Position, Scalar, Sequence, TupleSequence};
pub use memory::MemoryResource;
pub use number::{Index, Payload, Real, SumAs};
pub use slice::{DeviceSlice, View, ViewMut};
#[doc(inline)]
pub use upthrust_kernels::gpu::{self, Element, Number};
pub use value::DeviceValue;
pub use vec::{DeviceVec, RawParts};

/// What nearly every program needs.
pub mod prelude {
    pub use crate::{
        Device, DeviceSlice, DeviceValue, DeviceVec, Effect, Is, Order, Scalar, Sequence, Stream,
    };
}

/// Nothing here is left half-changed by a panic, so a poisoned lock is as good as any.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs the samples in the manual as tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/algorithms.md")]
#[doc = include_str!("../docs/errors.md")]
#[doc = include_str!("../docs/from-thrust.md")]
#[doc = include_str!("../docs/memory.md")]
#[doc = include_str!("../docs/pipelines.md")]
#[doc = include_str!("../docs/kernels.md")]
struct Manual;

/// Runs the examples of the module `gpu`, whose own crate has no host.
#[cfg(doctest)]
#[doc = include_str!("../gpu-kernels/doc/atomic.md")]
#[doc = include_str!("../gpu-kernels/doc/block.md")]
#[doc = include_str!("../gpu-kernels/doc/columns.md")]
#[doc = include_str!("../gpu-kernels/doc/float.md")]
#[doc = include_str!("../gpu-kernels/doc/groups.md")]
#[doc = include_str!("../gpu-kernels/doc/indexed.md")]
#[doc = include_str!("../gpu-kernels/doc/iterator.md")]
#[doc = include_str!("../gpu-kernels/doc/module.md")]
#[doc = include_str!("../gpu-kernels/doc/random.md")]
#[doc = include_str!("../gpu-kernels/doc/results.md")]
#[doc = include_str!("../gpu-kernels/doc/scalar.md")]
#[doc = include_str!("../gpu-kernels/doc/sequence.md")]
#[doc = include_str!("../gpu-kernels/doc/slice.md")]
#[doc = include_str!("../gpu-kernels/doc/slice_mut.md")]
#[doc = include_str!("../gpu-kernels/doc/sort_key.md")]
#[doc = include_str!("../gpu-kernels/doc/value.md")]
#[doc = include_str!("../gpu-kernels/doc/warp.md")]
struct DeviceExamples;
