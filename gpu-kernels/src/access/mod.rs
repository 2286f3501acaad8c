#![doc = include_str!("README.md")]

#[macro_use]
mod source;

pub mod adaptors;
mod any_width;
mod batch;
mod computed;
mod destination;
mod gather;
mod in_shared;
mod span;
mod tuples;
mod validation;

pub(crate) use any_width::as_typed;
pub use any_width::{AnyWidth, AnyWidthRows};
pub use batch::{
    ANY_VECTOR_WIDTH, Arrangement, fit_rows, fit_vector_width, for_each_row, is_awkward_to_store,
    read_at_any_alignment, read_one_by_one, vector_width_for, write_one_by_one,
};
pub use computed::{Computed, Indices, Nothing};
pub use destination::Destination;
pub use gather::{FourBytes, Gather, MIN_JOINED_RECORD_BYTES, join_bytes};
pub use in_shared::InShared;
pub use source::{ENDLESS, Loads, Source};
pub use span::{Length, Span};
pub use validation::ValidationError;
