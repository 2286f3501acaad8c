use core::cmp::Ordering;

use upthrust::gpu::*;

use super::records::Record;

/// Compares fractions, which no key of this width could.
pub fn by_ratio(&[a, b]: &[u16; 2], &[c, d]: &[u16; 2]) -> Ordering {
    (u32::from(a) * (u32::from(d) + 1)).cmp(&(u32::from(c) * (u32::from(b) + 1)))
}

#[pipeline]
pub fn sort_fractions(fractions: SliceMut<[u16; 2]>, tags: SliceMut<u64>) -> impl Effect {
    (fractions, tags).sort_by(|left, right| by_ratio(&left.0, &right.0))
}

#[pipeline]
pub fn merge_sort(items: SliceMut<[u8; 3]>) -> impl Effect {
    items.sort_by(|left, right| left.key().cmp(&right.key()))
}

/// Such rows are merged only two runs at a time.
#[pipeline]
pub fn merge_sort_wide(items: SliceMut<[u32; 13]>) -> impl Effect {
    items.sort_by(|left, right| left.key().cmp(&right.key()))
}

#[pipeline]
pub fn merge_fractions(left: Slice<[u16; 2]>, backwards: Slice<[u16; 2]>) -> impl Sequence<[u16; 2]> {
    left.iter().merge_by(backwards.iter().rev(), by_ratio)
}

#[pipeline]
pub fn unmatched_fractions(left: Slice<[u16; 2]>, backwards: Slice<[u16; 2]>) -> impl Sequence<[u16; 2]> {
    left.iter().symmetric_difference_by(backwards.iter().rev(), by_ratio)
}

/// `calls` counts how often the test is asked.
#[pipeline]
pub fn partition_rows(
    records: SliceMut<[u32; 29]>,
    tags: SliceMut<u8>,
    calls: SliceMut<u32>,
) -> impl Scalar<[usize; 3]> {
    let calls = calls.into_atomic();
    (records, tags).partition3(move |(_, tag)| {
        calls.fetch_add(0, 1);
        (tag / 100).cmp(&1)
    })
}

#[pipeline]
pub fn sort_out(
    items: Slice<u32>,
    even: SliceMut<[u8; 3]>,
    odd: SliceMut<[u8; 3]>,
) -> impl Scalar<[usize; 2]> {
    let bytes = items
        .iter()
        .filter(|item| item >> 30 != 0)
        .map(|item| [item as u8, (item >> 8) as u8, (item >> 16) as u8]);
    bytes.partition_into([even, odd], |bytes| bytes[0] % 2 == 0)
}

/// The key is too wide for a radix sort, and for more than a warp of splitters.
#[pipeline]
pub fn highest(points: Slice<[f32; 3]>, k: usize) -> impl Sequence<(usize, [f32; 3])> {
    points.iter().k_smallest_by_key(k, |point| (NanLast(-point[2]), point[0], [0u32; 9], point[1]))
}

#[pipeline]
pub fn nth_point(points: Slice<[f32; 3]>, index: usize) -> impl Scalar<Option<(usize, [f32; 3])>> {
    points.iter().select_nth_by_key(index, |&point| point)
}

#[pipeline]
pub fn shuffle_rows(indices: SliceMut<usize>, triples: SliceMut<[u8; 3]>, seed: u64) -> impl Effect {
    (indices, triples).shuffle(seed)
}

#[pipeline]
pub fn sample(len: usize, count: usize, seed: u64) -> impl Sequence<usize> {
    range(0..len).shuffled(seed).take(count)
}
