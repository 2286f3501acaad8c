//! The top k of groups.

use upthrust::__private::{AnyGrouping, least_ranks};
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
    let wide = order.at_top_of::<B::Register>();
    let (rank, encoding) = (move |item| wide.rank(item), (order.only_encodes(), wide.encoding));
    // SAFETY: the call may read the grouping's column.
    unsafe { least_ranks((items, grouping), k, rank, encoding) }.map(move |found| {
        // Most items can be decoded from their ranks, which spares a random read.
        let item = order.number(found.key.get()).or_else(|| items.get(found.index)).unwrap_or(B::ZERO);
        (found.index - if is_local { found.start } else { 0 }, item)
    })
}
