//! The ways in which a sort moves its values. They go by size, not type, to keep the kernels few.

use std::marker::PhantomData;

use upthrust_kernels::access::{Gather, Indices, Nothing, Source, Span};
use upthrust_kernels::grid::sort::{ValueSink, ValueSource};

use crate::slice::Region;

/// Picks one of the implementations of [`Values`] at run time.
#[derive(Clone, Copy, PartialEq)]
pub enum ValueKind {
    None,
    Words32,
    Words64,
    /// Values of this size that are not aligned words.
    AnySize(usize),
}

impl ValueKind {
    /// The kind of the values of `item_bytes` each that start at `address`.
    pub fn of(address: u64, item_bytes: usize) -> Self {
        match (item_bytes, address.is_multiple_of(item_bytes as u64)) {
            (0, _) => Self::None,
            (4, true) => Self::Words32,
            (8, true) => Self::Words64,
            _ => Self::AnySize(item_bytes),
        }
    }

    /// The size of a value.
    pub fn bytes(self) -> usize {
        if let Self::AnySize(bytes) = self { bytes } else { self.carried_bytes() }
    }

    /// The size of what stands for a value in the sample sort's registers and shared memory.
    pub fn carried_bytes(self) -> usize {
        match self {
            Self::None => 0,
            Self::Words32 | Self::AnySize(_) => 4,
            Self::Words64 => 8,
        }
    }
}

pub trait Values {
    type From: ValueSource;
    type To: ValueSink<Item = <Self::From as Source>::Item>;

    /// The source and the destination of a pass that moves values between two regions.
    fn between(from: &Region, to: &Region) -> (Self::From, Self::To);
}

pub struct NoValues;

impl Values for NoValues {
    type From = Nothing;
    type To = Nothing;

    fn between(_: &Region, _: &Region) -> (Nothing, Nothing) {
        Default::default()
    }
}

/// Aligned values of the size of `W`, which travel through shared memory with their keys.
pub struct Words<W>(PhantomData<W>);

impl<W: Copy> Values for Words<W> {
    type From = Span<W>;
    type To = Span<W>;

    fn between(from: &Region, to: &Region) -> (Span<W>, Span<W>) {
        (from.span(), to.span())
    }
}

/// Any other values. Their indices travel with the keys, and each value is copied once its place is known.
pub struct AnySize;

impl Values for AnySize {
    type From = Indices;
    type To = Gather;

    fn between(from: &Region, to: &Region) -> (Indices, Gather) {
        (Indices(from.length()), from.gather_into(to))
    }
}
