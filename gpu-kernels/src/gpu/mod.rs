//! What device code is written with: `use upthrust::gpu::*;` at the top of a file that is compiled for both
//! the host and the GPU.
//!
//! A [`pipeline`] is a function that describes one kernel with ordinary closures. It takes [`Slice`]s,
//! [`SliceMut`]s, [`Value`]s and plain [`Element`]s, chains the methods of [`DeviceIterator`], and returns a
//! [`Scalar`], a [`Sequence`] or an [`Effect`]. A [`kernel`] is written by hand, with the primitives in
//! [`block`] and [`warp`].
//!
//! Device code has `core` but not `std`. [`Float`] supplies the maths that `core` lacks.
#![doc = include_str!("../../doc/module.md")]

mod atomic;
pub mod block;
mod element;
mod ends;
pub(crate) mod entry;
mod float;
mod groups;
mod iter;
mod number;
mod procedures;
mod random;
mod slice;
mod sort_key;
mod value;
pub mod warp;

pub use atomic::{AtomicInteger, AtomicNumber, AtomicSlice};
#[doc(no_inline)]
pub use block::{BlockReduce, BlockScan, BlockSort, SharedArray};
pub use element::Element;
pub use ends::{Columns, Effect, Results, Scalar, Sequence};
pub use float::Float;
pub use groups::Groups;
pub use half::{bf16, f16};
pub use iter::{
    DeviceIterator, IndexedDeviceIterator, IntoDeviceIterator, Rereadable, range, repeat, repeat_n, zip,
};
pub use number::{Integer, Number};
pub use random::Random;
pub use slice::{Slice, SliceMut};
pub use sort_key::{NanLast, SortKey};
pub use upthrust_macros::{Element, SortKey, kernel, pipeline};
pub use value::Value;

/// Keeps the traits here from being implemented elsewhere, so that they can gain methods.
mod sealed {
    pub trait Sealed {}
}
