//! Pipelines of several stages, and sums into bins.

use upthrust::gpu::*;

#[pipeline]
pub fn top_of_lower_half(items: Slice<u32>, k: usize) -> impl Sequence<(usize, u32)> {
    items.iter().filter(|&item| item < 1 << 31).k_largest_by_key(k, |&item| item)
}

#[pipeline]
pub fn low_totals(items: Slice<u32>) -> impl Sequence<(usize, u32)> {
    items
        .iter()
        .filter(|&item| item < 1 << 31)
        .inclusive_sum()
        .enumerate()
        .filter(|&(_, total)| total < 1 << 31)
}

#[pipeline]
pub fn sum_of_odd_below(ends: Slice<u32>) -> impl Scalar<u32> {
    ends.iter().flat_map(|end| range(0..end)).filter(|item| item % 2 == 1).sum()
}

#[pipeline]
pub fn longest_run(items: Slice<u32>) -> impl Scalar<u32> {
    items
        .iter()
        .chunk_by_key(items)
        .count()
        .max_by_key(|&(_, len)| len)
        .map(|run| run.map_or(0, |(item, _)| item))
}

#[pipeline]
pub fn sums_of_kept_runs(keys: Slice<u32>, values: Slice<u32>) -> impl Sequence<(u32, u32)> {
    keys.iter().zip(values).filter(|&(_, value)| value < 1 << 31).group_runs().sum()
}

#[pipeline]
pub fn sums_by_bin(keys: Slice<u32>, values: Slice<f32>, bins: usize) -> impl Sequence<f32> {
    keys.iter().zip(values).group_by_bin(bins).sum()
}

/// Not timed: indices below `distinct`, multiplied by `factor`. With `is_skewed`, the chance of the nth falls as 1/n.
///
/// The last keys take each index in turn, so that no bin is empty.
#[pipeline(for K in [u32, i64])]
pub fn draw_groups<K: Integer>(
    keys: SliceMut<K>,
    distinct: usize,
    is_skewed: bool,
    factor: usize,
) -> impl Effect {
    let len = keys.len();
    keys.fill_with(move |index| {
        let mut random = Random::new(1, index);
        let group = match is_skewed {
            _ if len - index <= distinct.min(4096) => len - index - 1,
            true => Float::exp2(random.f64() * Float::log2(distinct as f64 + 1.0)) as usize - 1,
            false => random.below(distinct),
        };
        K::from_index(group.wrapping_mul(factor))
    })
}

/// Not timed: -1, 0 or 1, so that sums are exact.
#[pipeline(for T in [i32, i64, f32, f64])]
pub fn draw_units<T: Number>(values: SliceMut<T>) -> impl Effect {
    values.fill_with(|index| match Random::new(2, index).below(3) {
        0 => T::ZERO - T::ONE,
        1 => T::ZERO,
        _ => T::ONE,
    })
}
