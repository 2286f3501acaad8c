//! Memory that a sort reads and writes.

use crate::grid::{Side, Steps};
use crate::sequence::{Destination, Length, Source, Span};
use crate::simt::Global;

/// Rows in one column or several.
pub trait Table: Copy + Source<Item = Self::Row> + Destination<Item = Self::Row> {
    /// An item from each column.
    type Row: Copy;

    /// Scratch for `capacity` such rows.
    fn spare<M: Side>(&self, steps: &mut Steps<M>, capacity: usize) -> Self;

    /// This if it `is_chosen`, and otherwise `other`, which is as long. Unlike an `if`, it keeps both in registers.
    fn or(self, is_chosen: bool, other: Self) -> Self;
}

impl<T: Copy> Table for Span<T> {
    type Row = T;

    #[inline(always)]
    fn spare<M: Side>(&self, steps: &mut Steps<M>, capacity: usize) -> Self {
        Self { start: steps.scratch(capacity), length: Length::exactly(capacity) }
    }

    #[inline(always)]
    fn or(self, is_chosen: bool, other: Self) -> Self {
        let distance = self.start.address().wrapping_sub(other.start.address());
        Self {
            start: Global::at(other.start.address().wrapping_add(if is_chosen { distance } else { 0 })),
            ..self
        }
    }
}

macro_rules! side_by_side {
    ($($part:ident $_:ident $index:tt),*) => {
        impl<$($part: Table),*> Table for ($($part,)*) {
            type Row = ($($part::Row,)*);

            #[inline(always)]
            fn spare<M: Side>(&self, steps: &mut Steps<M>, capacity: usize) -> Self {
                ($(self.$index.spare(steps, capacity),)*)
            }

            #[inline(always)]
            fn or(self, is_chosen: bool, other: Self) -> Self {
                ($(self.$index.or(is_chosen, other.$index),)*)
            }
        }
    };
}

for_each_tuple!(side_by_side);
