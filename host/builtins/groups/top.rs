//! The top k of groups.

use upthrust::__private::{
    AnyGrouping, ChunkTopPlan, Found, Rank, TopOrder, least_ranks, least_ranks_of_all, least_ranks_of_chunks,
};
use upthrust::gpu::*;

use super::super::{Ranking, Word};

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub unsafe fn group_top<B: Word>(
    items: Slice<B>,
    grouping: AnyGrouping,
    order: Ranking<B>,
    k: usize,
    is_local: bool,
) -> impl Sequence<(usize, B)> {
    // SAFETY: the call may read the grouping's column.
    unsafe { least_ranks(items, grouping, k, at_top(order)) }.map(index_and_item(items, order, is_local))
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub unsafe fn chunk_top<B: Word>(
    items: Slice<B>,
    plan: ChunkTopPlan,
    order: Ranking<B>,
    is_local: bool,
) -> impl Sequence<(usize, B)> {
    // SAFETY: the caller vouches for the plan.
    unsafe { least_ranks_of_chunks(items, plan, at_top(order)) }.map(index_and_item(items, order, is_local))
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn slice_top<B: Word>(items: Slice<B>, order: Ranking<B>, k: usize) -> impl Sequence<(usize, B)> {
    least_ranks_of_all(items, k, at_top(order)).map(index_and_item(items, order, false))
}

#[inline(always)]
fn at_top<B: Word>(order: Ranking<B>) -> TopOrder<B::Register, impl Fn(B::Register) -> B::Register + Copy> {
    let wide = order.at_top_of::<B::Register>();
    TopOrder {
        rank: move |item| wide.rank(item),
        only_encodes: order.only_encodes(),
        encoding: wide.encoding,
    }
}

#[inline(always)]
fn index_and_item<B: Word>(
    items: Slice<'_, B>,
    order: Ranking<B>,
    is_local: bool,
) -> impl Fn(Found<Rank<B>>) -> (usize, B) + Copy + Sync {
    move |found| {
        // Most items can be decoded from their ranks, which spares a random read.
        let item = order.number(found.key.get()).or_else(|| items.get(found.index)).unwrap_or(B::ZERO);
        (found.index - if is_local { found.start } else { 0 }, item)
    }
}
