//! What upthrust's own pipelines use to serve many types with one kernel.

mod axis;
mod filters;
mod group_words;
mod groupings;
mod helpers;
mod keys;
mod masks;
mod nths;
mod rows;
mod signs;
mod sorts;
mod top;
mod totals;

pub use axis::{least_of_lines, scan_lines, sum_lines, transposed};
pub use filters::{flagged_indices, flagged_items, flagged_rows};
pub use group_words::{position_in_groups, sum_groups_as};
pub use groupings::AnyGrouping;
pub use helpers::*;
pub use keys::{Inverse, KeyFormat, count_distinct, words_of};
pub use masks::{count_set_flags, set_flag_indices};
pub use nths::{INDICES_PER_LAUNCH, fill_from_array, multi_select};
pub use rows::gathered_rows;
pub use signs::SignBit;
pub use sorts::{argsort_groups, sort_groups_by_rank, sort_groups_encoded};
pub use top::{Rank, Ranks, TopOrder, least_ranks, least_ranks_of_all, least_ranks_of_chunks};

pub use super::staging::Staged;
pub use super::terminals::RankWord;

use super::element::Element;
use crate::extremes::{ExtremeOrder, FloatExtreme, IntegerExtreme};
use crate::grid::axis::{AxisTiling, Lines};
use crate::grid::merge::SetOp;
use crate::grid::select::ChunkTopPlan;
use crate::key::{Encoding, Equality, InRange, Ranking};
use crate::widening::Widening;

macro_rules! elements {
    ($($name:ident $(<$bits:ident>)?),*) => {$(
        // SAFETY: each of these is `repr(C)`, and holds only flags, numbers and elements. The address in an `AnyGrouping`
        // or an `Inverse` is only a number until an `unsafe` call says that a launch may use it.
        #[diagnostic::do_not_recommend]
        unsafe impl$(<$bits: Element>)? Element for $name$(<$bits>)? {}
    )*};
}

elements!(Encoding<B>, InRange<B>, IntegerExtreme<B>, FloatExtreme<B>, AnyGrouping, SetOp, SignBit);
elements!(Equality<B>, Ranking<B>, ExtremeOrder, Widening, AxisTiling, Lines, ChunkTopPlan);
elements!(KeyFormat<B>, Inverse);
