//! Pipelines whose results show how their items were grouped.

use upthrust::gpu::*;

/// This is not associative, so any other grouping or order gives another result.
fn mix(left: u32, right: u32) -> u32 {
    (left.rotate_left(7) ^ right).wrapping_mul(0x9e37_79b9).wrapping_add(right >> 9)
}

#[pipeline]
pub fn mixed_whole(items: Slice<u32>) -> impl Scalar<Option<u32>> {
    items.iter().filter(|item| item % 5 != 0).reduce(mix)
}

#[pipeline]
pub fn mixed_so_far(items: Slice<u32>) -> impl Sequence<u32> {
    items.iter().inclusive_scan(mix)
}

#[pipeline]
pub fn mixed_before(items: Slice<u32>) -> impl Sequence<u32> {
    items.iter().exclusive_scan(1, mix)
}

#[pipeline]
pub fn mixed_groups(items: Slice<u32>, offsets: Slice<usize>) -> impl Sequence<u32> {
    items.iter().chunks_at(offsets).reduce(mix).unwrap_or(0)
}

#[pipeline]
pub fn mixed_before_in_groups(items: Slice<u32>, offsets: Slice<usize>) -> impl Sequence<u32> {
    items.iter().chunks_at(offsets).exclusive_scan(1, mix)
}

#[pipeline]
pub fn mixed_runs(items: Slice<u32>, keys: Slice<u8>) -> impl Sequence<(u8, u32)> {
    items.iter().chunk_by_key(keys).reduce(mix)
}

#[pipeline]
pub fn mixed_keys(items: Slice<u32>, keys: u32) -> impl Sequence<(u32, u32)> {
    items.iter().map(move |item| ((item % keys) >> (item >> 30), item)).group_by_key().reduce(mix)
}

#[pipeline]
pub fn mixed_bins(items: Slice<u32>, bins: u32) -> impl Sequence<u32> {
    items
        .iter()
        .map(move |item| ((item % bins) >> (item >> 29), item))
        .group_by_bin(bins as usize)
        .reduce(mix)
        .unwrap_or(0)
}

#[pipeline]
pub fn dot_of_positive(left: Slice<f32>, right: Slice<f32>) -> impl Scalar<f32> {
    left.iter().zip(right).map(|(left, right)| left * right + 0.1).filter(|&term| term > 0.0).sum()
}
