use upthrust::gpu::*;

use super::compose;

#[pipeline]
pub fn compositions(maps: Slice<[u32; 2]>, offsets: Slice<i32>) -> impl Sequence<[u32; 2]> {
    maps.iter().chunks_at(offsets).reduce(compose).unwrap_or([1, 0])
}

#[pipeline]
pub fn compositions_by_key(maps: Slice<[u32; 2]>, labels: Slice<u8>) -> impl Sequence<(bool, u64, [u32; 2])> {
    let keys = labels.iter().map(|label| (label % 2 == 1, u64::from(label / 2) << 40));
    maps.iter().chunk_by_key(keys).reduce(compose).map(|((is_odd, high), map)| (is_odd, high, map))
}

#[pipeline]
pub fn running_compositions(
    maps: Slice<[u32; 2]>,
    offsets: Slice<i32>,
    first: [u32; 2],
) -> impl Sequence<[u32; 2]> {
    maps.iter().chunks_at(offsets).exclusive_scan(first, compose)
}

/// The operator panics if it is ever shown items that are not neighbours in one group.
#[pipeline]
pub fn spans(labels: Slice<u8>) -> impl Sequence<u32> {
    let items = labels.iter().enumerate().map(|(index, label)| (index as u32, index as u32 + 1, label));
    let spans = items.chunk_by_key(labels).inclusive_scan(|(start, end, label), (next, last, next_label)| {
        assert!(end == next && label == next_label);
        (start, last, label)
    });
    spans.map(|(start, end, _)| end - start)
}

#[pipeline]
pub fn row_maxima(items: Slice<f32>, len: usize) -> impl Sequence<usize> {
    items
        .iter()
        .enumerate()
        .chunks(len)
        .max_by_key(|&(_, item)| item)
        .map(|greatest| greatest.map_or(0, |(index, _)| index))
}

#[pipeline]
pub fn sort_rows(records: SliceMut<[u32; 33]>, tags: SliceMut<u8>, labels: Slice<u8>) -> impl Effect {
    (records, tags).chunk_by_key(labels).sort_by_key(|(record, _)| record[32] >> 28)
}

#[pipeline]
pub fn nearest(items: Slice<i16>, offsets: Slice<i32>, target: i16, k: usize) -> impl Sequence<(usize, i16)> {
    items.iter().chunks_at(offsets).k_smallest_by_key(k, move |item| item.abs_diff(target))
}

#[pipeline]
pub fn slices(items: Slice<u32>, starts: Slice<usize>, lens: Slice<usize>) -> impl Sequence<(usize, u32)> {
    starts
        .iter()
        .zip(lens)
        .flat_map(move |(start, len)| items.slice(start..start + len).iter().rev().enumerate())
}

#[pipeline]
pub fn residues(items: Slice<i32>, bins: usize) -> impl Sequence<u32> {
    items.iter().filter(|item| item % 2 == 0).map(|item| item % 100).histogram(bins).map(|count| count as u32)
}
