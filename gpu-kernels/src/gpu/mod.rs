//! What device code is written with: `use upthrust::gpu::*;` at the top of a file that is compiled for both
//! the host and the GPU.
//!
//! A [`pipeline`] is a function that describes its work with ordinary closures. It takes [`Slice`]s,
//! [`SliceMut`]s, [`Value`]s and plain [`Element`]s, chains the methods of [`DeviceIterator`], and returns a
//! [`Scalar`], a [`Sequence`] or an [`Effect`]. A [`kernel`] is written by hand, with the primitives in
//! [`block`] and [`warp`].
//!
//! Device code has `core` but not `std`. [`Float`] supplies the maths that `core` lacks.
#![doc = include_str!("../../doc/module.md")]

// The modules are layers: none imports from one that is later in this list.
mod element;
pub(crate) mod sort_key;

mod number;

mod float;
pub(crate) mod fused;
mod random;
mod slice;
mod staging;
mod value;

mod atomic;
mod bind;
mod column_set;
mod grouping;
mod terminals;

mod iter;

mod arrays;
pub(crate) mod entry;
pub(crate) mod handwritten;
pub mod warp;

pub mod block;
pub(crate) mod builtin;

pub use atomic::{AtomicInteger, AtomicNumber, AtomicSlice};
#[doc(no_inline)]
pub use block::{BlockReduce, BlockScan, BlockSort, SharedArray};
pub use element::Element;
pub use float::Float;
pub use fused::{range, repeat, repeat_n};
pub use half::{bf16, f16};
pub use iter::{
    Columns, DeviceIterator, Groups, IndexedDeviceIterator, IntoDeviceIterator, KeyedDeviceIterator,
    Rereadable, Results, zip,
};
pub use number::{Integer, Number};
pub use random::Random;
pub use slice::{Slice, SliceMut};
pub use sort_key::{NanLast, SortKey};
pub use terminals::{Effect, Scalar, Sequence};
pub use upthrust_macros::{Arguments, Element, SortKey, kernel, pipeline};
pub use value::Value;

/// Keeps the traits here from being implemented elsewhere, so that they can gain methods.
mod sealed {
    pub trait Sealed {}
}
