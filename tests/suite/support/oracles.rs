//! What the algorithms should give, in terms of std.

use std::cmp::Ordering;
use std::ops::Range;

use super::groups::ranges;
use super::{TestNumber, is_one_key, nan_last_cmp};

pub fn sum<T: TestNumber>(items: &[T]) -> T {
    T::from_whole(items.iter().map(|item| item.to_whole()).sum())
}

/// Zero, and then the inclusive sums.
pub fn running_sums<T: TestNumber>(items: &[T]) -> Vec<T> {
    let sums = items.iter().scan(0, |sum, item| {
        *sum += item.to_whole();
        Some(*sum)
    });
    std::iter::once(0).chain(sums).map(T::from_whole).collect()
}

/// The first of the least or the greatest items, with NaN skipped.
pub fn extreme<T: TestNumber>(items: &[T], greatest: bool) -> Option<T> {
    items.iter().copied().min_by(|a, b| nan_last_cmp(*a, *b, greatest))
}

/// Where [`extreme`] finds its item, or where the first NaN is if that `propagates`.
pub fn position_of_extreme<T: TestNumber>(items: &[T], greatest: bool, propagates: bool) -> Option<usize> {
    let nan = items.iter().position(|item| propagates && item.is_nan());
    nan.or((0..items.len()).min_by(|&a, &b| nan_last_cmp(items[a], items[b], greatest)))
}

/// All the sorts here share this one, since each instance of std's takes long to compile.
fn ranked(indices: Range<usize>, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut indices = Vec::from_iter(indices);
    indices.sort_by(|&a, &b| compare(a, b));
    indices
}

pub fn argsorted<T: Copy>(keys: &[T], compare: impl Fn(T, T) -> Ordering) -> Vec<usize> {
    ranked(0..keys.len(), &|a, b| compare(keys[a], keys[b]))
}

/// The indices of each group in order, as far as the first `k`.
pub fn argsorted_groups<T: Copy>(
    keys: &[T],
    offsets: &[usize],
    k: usize,
    compare: impl Fn(T, T) -> Ordering,
) -> Vec<usize> {
    let compare = |a, b| compare(keys[a], keys[b]);
    ranges(offsets).flat_map(|group| ranked(group, &compare).into_iter().take(k)).collect()
}

pub fn sorted<T: TestNumber>(keys: &[T]) -> Vec<T> {
    gather(keys, &argsorted(keys, |a, b| a.key_cmp(&b)))
}

pub fn sort_in_place<T: TestNumber>(keys: &mut [T]) {
    keys.copy_from_slice(&sorted(keys));
}

pub fn gather<T: Copy>(items: &[T], indices: &[usize]) -> Vec<T> {
    indices.iter().map(|&index| items[index]).collect()
}

pub fn counts(bins: usize, chosen: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut counts = vec![0; bins];
    chosen.for_each(|bin| counts[bin] += 1);
    counts
}

pub fn counts_between<T: TestNumber>(items: &[T], edges: &[T]) -> Vec<usize> {
    let after = items.iter().map(|item| edges.partition_point(|edge| edge <= item));
    counts(edges.len() - 1, after.filter(|after| (1..edges.len()).contains(after)).map(|after| after - 1))
}

/// The indices of the items with each distinct key, in the order of the keys. Each list comes after the key that stands for it.
pub fn by_key<K: TestNumber>(keys: &[K]) -> Vec<(K, Vec<usize>)> {
    let indices = argsorted(keys, |a, b| nan_last_cmp(a, b, false));
    let groups = indices.chunk_by(|&a, &b| is_one_key(&keys[a], &keys[b]));
    let standard = |key: K| match key {
        _ if key.is_nan() => bytemuck::pod_read_unaligned(
            &(u64::MAX >> (65 - 8 * size_of::<K>())).to_le_bytes()[..size_of::<K>()],
        ),
        _ if key == K::ZERO => K::ZERO,
        _ => key,
    };
    groups.map(|group| (standard(keys[group[0]]), group.to_vec())).collect()
}

/// For each item, the index of its group among those of [`by_key`].
pub fn inverse<K>(groups: &[(K, Vec<usize>)]) -> Vec<usize> {
    let mut inverse = vec![0; groups.iter().map(|(_, rows)| rows.len()).sum()];
    groups
        .iter()
        .enumerate()
        .for_each(|(index, (_, rows))| rows.iter().for_each(|&row| inverse[row] = index));
    inverse
}

/// The pairs of a left join, which stop after the row on the left that makes them at least `most`.
pub fn left_join<K: TestNumber>(left: &[K], right: &[K], most: usize) -> Vec<(usize, usize)> {
    let (groups, mut pairs) = (by_key(right), Vec::new());
    for (row, &key) in left.iter().enumerate() {
        match groups.binary_search_by(|group| nan_last_cmp(group.0, key, false)) {
            _ if pairs.len() >= most => break,
            Ok(index) => pairs.extend(groups[index].1.iter().map(|&other| (row, other))),
            Err(_) => pairs.push((row, usize::MAX)),
        }
    }
    pairs
}
