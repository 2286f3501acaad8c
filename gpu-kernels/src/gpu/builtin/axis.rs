//! The terminal operations along an axis.

use super::helpers::Narrowed;
use crate::abi::{MultiPass, SizeInfo};
use crate::access::{Destination, Length, Span, ValidationError};
use crate::extremes::ExtremeOrder;
use crate::gpu::number::Number;
use crate::gpu::slice::Slice;
use crate::gpu::terminals::{MultiPassTerminal, Sequence, Sum};
use crate::grid::axis::{
    AxisReduce, AxisScan, AxisTiling, LineExtreme, LineOperator, LineSum, Lines, Transpose,
};
use crate::grid::{Side, Sink, Stages};
use crate::key::Bits;
use crate::widening::{Total, Widening};

/// The sum of each line, added as `W`.
///
/// # Safety
/// `tiling` is for a reduction of `B`s. The sums are the pipeline's result, whose column has the width that `widening` says.
#[inline(always)]
pub unsafe fn sum_lines<B: Bits, W: Total>(
    items: Slice<'_, B>,
    tiling: AxisTiling,
    widening: Widening,
) -> impl Sequence<u64> {
    let operator = LineSum::<B, W>::new(widening, tiling.lines().length == 0);
    Narrowed(MultiPassTerminal(AxisReduce { items: counted(items), tiling, operator }), widening.result_bytes)
}

/// The first item of each line that is least in `order`, or its position.
///
/// # Safety
/// `tiling` is for a reduction of `B`s, and its lines are not empty. The results are the pipeline's, whose column is as wide
/// as a position or as an item.
#[inline(always)]
pub unsafe fn least_of_lines<B: Bits>(
    items: Slice<'_, B>,
    tiling: AxisTiling,
    order: ExtremeOrder,
    gives_position: bool,
) -> impl Sequence<u64> {
    let reduce =
        AxisReduce { items: counted(items), tiling, operator: LineExtreme::new(order, gives_position) };
    Narrowed(
        MultiPassTerminal(reduce),
        if gives_position { size_of::<usize>() } else { size_of::<B>() } as u32,
    )
}

/// The running sums of each line.
///
/// # Safety
/// `tiling` is for a scan of `T`s.
#[inline(always)]
pub unsafe fn scan_lines<T: Number>(
    items: Slice<'_, T>,
    tiling: AxisTiling,
    is_exclusive: bool,
) -> impl Sequence<T> {
    let (zero, initial) =
        (T::FLOAT_ZERO.unwrap_or(T::ZERO.to_accumulator()), is_exclusive.then_some(T::ZERO.to_accumulator()));
    MultiPassTerminal(AxisScan { items: counted(items), tiling, operator: Sum::new(), zero, initial })
}

/// The items with each matrix transposed.
#[inline(always)]
pub fn transposed<T: Copy>(items: Slice<'_, T>, lines: Lines) -> impl Sequence<T> {
    MultiPassTerminal(Transpose { items: counted(items), lines })
}

/// The items up to the slice's length, which each stage compares with the shape.
#[inline(always)]
fn counted<T: Copy>(items: Slice<'_, T>) -> Span<T> {
    Span { start: items.start, length: Length::exactly(items.len) }
}

/// The methods of a [`MultiPass`] algorithm whose number of `$results` follows from its `$lines`.
macro_rules! along_an_axis {
    (|$algorithm:ident| $lines:expr, $results:ident) => {
        fn check(&self) -> Result<(), ValidationError> {
            Ok(())
        }

        #[inline(always)]
        unsafe fn sizes(&self) -> SizeInfo {
            let $algorithm = self;
            SizeInfo::giving($lines.$results(), $lines.$results(), $lines.items())
        }

        #[inline(always)]
        unsafe fn stages<M: Side>(
            &self,
            stages: &mut Stages<M>,
            sink: &Sink<impl Destination<Item = Self::Item>>,
        ) {
            self.launch(stages, sink);
        }
    };
}

impl<Op: LineOperator> MultiPass for AxisReduce<Op> {
    type Item = u64;
    type Row = Op::Item;

    along_an_axis!(|reduce| reduce.tiling.lines(), count);
}

impl<T: Number> MultiPass for AxisScan<T, Sum<T>> {
    type Item = T;
    type Row = [T; 2];

    along_an_axis!(|scan| scan.tiling.lines(), items);
}

impl<T: Copy> MultiPass for Transpose<T> {
    type Item = T;
    type Row = T;

    along_an_axis!(|transpose| transpose.lines, items);
}
