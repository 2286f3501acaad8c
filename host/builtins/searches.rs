//! Searches, comparisons and selection.

use upthrust::__private::{
    Encoding, ExtremeOrder, InRange, partition_point as search_indices, reduce_exactly, search_each,
};
use upthrust::gpu::*;

use super::{Equality, Ranking, Word};

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn bounds<B: Word>(
    sorted: Slice<B>,
    needles: Slice<B>,
    order: Ranking<B>,
    numbers: Equality<B>,
    is_upper: bool,
) -> impl Sequence<usize> {
    let (rank, is_nan) = (move |item| order.rank(item), move |item| numbers.is_nan(item));
    search_each((sorted, needles), rank, is_nan, is_upper, |_, bound| bound)
}

/// For each needle, its bound in its own row of `sorted`. Each row has `row_len` items and `per_row` needles.
#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn row_bounds<B: Word>(
    sorted: Slice<B>,
    needles: Slice<B>,
    row_len: usize,
    per_row: usize,
    order: Ranking<B>,
    is_upper: bool,
) -> impl Sequence<usize> {
    needles.iter().enumerate().map(move |(index, needle)| {
        let (start, rank) = (index / per_row.max(1) * row_len, order.rank(needle));
        let is_before = |item| (order.rank(item) < rank) | (is_upper & (order.rank(item) == rank));
        search_indices(0..row_len, |at| sorted.get(start + at).is_some_and(is_before))
    })
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn contains_each<B: Word>(
    sorted: Slice<B>,
    needles: Slice<B>,
    order: Ranking<B>,
    numbers: Equality<B>,
) -> impl Sequence<bool> {
    let is_found = move |rank, bound| sorted.get(bound).is_some_and(|item| order.rank(item) == rank);
    search_each(
        (sorted, needles),
        move |item| order.rank(item),
        move |item| numbers.is_nan(item),
        false,
        is_found,
    )
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn partition_point<B: Word>(items: Slice<B>, test: InRange<B>) -> impl Scalar<usize> {
    repeat_n((), 1).count().map(move |_| items.partition_point(|&item| test.passes(item)))
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn position<B: Word>(items: Slice<B>, test: InRange<B>) -> impl Scalar<Option<usize>> {
    items.iter().position(move |item| test.passes(item))
}

#[inline(always)]
fn differ<B: Word>(equality: Equality<B>) -> impl Fn((B, B)) -> bool + Sync {
    move |(left, right)| {
        equality.with_one_zero(left) != equality.with_one_zero(right) || equality.is_nan(left)
    }
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn mismatch<B: Word>(
    left: Slice<B>,
    right: Slice<B>,
    equality: Equality<B>,
) -> impl Scalar<Option<usize>> {
    left.iter().zip(right).position(differ(equality))
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn equals<B: Word>(left: Slice<B>, right: Slice<B>, equality: Equality<B>) -> impl Scalar<bool> {
    left.iter()
        .zip(right)
        .position(differ(equality))
        .map(move |index| index.is_none() && left.len() == right.len())
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn is_sorted<B: Word>(items: Slice<B>, order: Ranking<B>) -> impl Scalar<bool> {
    first_descent(items, move |item| order.rank(item)).map(|index| index.is_none())
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn sorted_len<B: Word>(items: Slice<B>, order: Encoding<B>) -> impl Scalar<usize> {
    first_descent(items, move |item| order.encode(item)).map(move |index| index.unwrap_or(items.len()))
}

#[inline(always)]
fn first_descent<B: Word>(items: Slice<'_, B>, rank: impl Fn(B) -> B + Sync) -> impl Scalar<Option<usize>> {
    items
        .iter()
        .with_previous()
        .position(move |(previous, item)| previous.is_some_and(|previous| rank(item) < rank(previous)))
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn position_of_least<B: Word>(items: Slice<B>, order: ExtremeOrder) -> impl Scalar<Option<usize>> {
    let ranks = items.iter().map(move |item| order.rank(item)).enumerate();
    let least = reduce_exactly(ranks, |left, right| if right.1 < left.1 { right } else { left });
    least.map(move |least| least.map(|(index, _)| index))
}
