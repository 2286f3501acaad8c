//! Each end, with a closure that looks its items up in a table, and so panics at one that is too large.

use upthrust::gpu::*;

pub const LINE: u32 = line!() + 4;

#[inline(always)]
fn look_up(table: Slice<u32>, item: u32) -> u32 {
    table[item as usize]
}

#[pipeline]
pub fn panicky_sum(items: Slice<u32>, table: Slice<u32>) -> impl Scalar<u32> {
    items.iter().map(move |item| look_up(table, item)).sum()
}

/// The operator is also called between shuffles, and in the look-back.
#[pipeline]
pub fn panicky_scan(items: Slice<u32>, table: Slice<u32>) -> impl Sequence<u32> {
    items.iter().inclusive_scan(move |a, b| look_up(table, a).max(look_up(table, b)))
}

#[pipeline]
pub fn panicky_flags(items: Slice<u32>, table: Slice<u32>) -> impl Sequence<bool> {
    items.iter().map(move |item| look_up(table, item) > 4)
}

#[pipeline]
pub fn panicky_retain(items: SliceMut<u32>, table: Slice<u32>) -> impl Scalar<usize> {
    items.retain(move |&item| look_up(table, item) > 4)
}

#[pipeline]
pub fn panicky_partition(items: SliceMut<u32>, table: Slice<u32>) -> impl Scalar<usize> {
    items.partition(move |&item| look_up(table, item) > 4)
}

#[pipeline]
pub fn panicky_radix_sort(items: SliceMut<u32>, table: Slice<u32>) -> impl Effect {
    items.sort_by_key(move |&item| look_up(table, item))
}

/// The rows go by their indices.
#[pipeline]
pub fn panicky_row_sort(items: SliceMut<u32>, others: SliceMut<u32>, table: Slice<u32>) -> impl Effect {
    (items, others).sort_by_key(move |&(item, _)| look_up(table, item))
}

#[pipeline]
pub fn panicky_merge_sort(items: SliceMut<u32>, table: Slice<u32>) -> impl Effect {
    items.sort_by(move |&a, &b| look_up(table, a).cmp(&look_up(table, b)))
}

#[pipeline]
pub fn panicky_keyed_sums(items: Slice<u32>, table: Slice<u32>) -> impl Sequence<(u32, u32)> {
    items.iter().map(move |item| look_up(table, item)).chunk_by_key(items.iter()).sum()
}

#[pipeline]
pub fn panicky_repeats(items: Slice<u32>, table: Slice<u32>) -> impl Sequence<u32> {
    items.iter().flat_map(move |item| repeat_n(item, look_up(table, item) as usize % 3))
}

#[pipeline]
pub fn panicky_nth(items: Slice<u32>, table: Slice<u32>) -> impl Scalar<Option<(usize, u32)>> {
    items.iter().select_nth_by_key(0, move |&item| look_up(table, item))
}

/// The later stages must not trust the lengths that the first has failed to write.
#[pipeline]
pub fn panicky_stages(items: Slice<u32>, table: Slice<u32>) -> impl Scalar<usize> {
    let large = items
        .iter()
        .filter(move |&item| look_up(table, item) > 4)
        .enumerate()
        .map(|(index, item)| (item, index));
    large.group_by_key().count().flat_map(|(_, count)| range(0..count)).count()
}

#[pipeline]
pub fn retain_odd(items: SliceMut<u32>) -> impl Scalar<usize> {
    items.retain(|item| item % 2 == 1)
}

#[kernel(threads = 64)]
pub fn panicky_kernel(items: Slice<u32>, table: Slice<u32>) {
    assert!(look_up(table, items[block::thread_index()]) < 10);
}
