//! Lazy jobs: the one front end of the built-ins and of users' pipelines.
//!
//! A [`Job`] holds a call's operands and its [`Algorithm`], which is nearly always a [`Pipeline`]. The job's last method
//! says where the result goes, has the algorithm plan for those [`Outputs`], and runs the plan.

mod algorithm;
mod effect;
#[doc(hidden)]
pub mod expansion;
mod function;
mod job;
mod launches;
mod lengths;
mod optional;
mod pipeline;
mod scalar;
mod scratch;
mod sequence;
mod steps;
mod to_host;
mod tuples;

pub(crate) use algorithm::{Algorithm, AnyAlgorithm, Outputs};
pub use effect::Effect;
pub(crate) use job::{Call, Job};
pub use optional::{Extreme, Position};
pub(crate) use pipeline::Pipeline;
pub use scalar::Scalar;
pub(crate) use scalar::ScalarJob;
pub use sequence::Sequence;
pub(crate) use sequence::SequenceJob;
pub use tuples::TupleSequence;
