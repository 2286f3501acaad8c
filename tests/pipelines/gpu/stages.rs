//! Pipelines of several stages.

use upthrust::gpu::*;

use super::compose;

#[pipeline]
pub fn greatest_odd(items: Slice<u32>, k: usize) -> impl Sequence<(usize, u32)> {
    items.iter().filter(|item| item % 2 == 1).k_largest_by_key(k, |&item| item as u8)
}

#[pipeline]
pub fn round_totals(items: Slice<u32>) -> impl Sequence<(usize, u32)> {
    items.iter().filter(|item| item % 3 != 0).inclusive_sum().enumerate().filter(|(_, total)| total % 4 == 0)
}

#[pipeline]
pub fn sum_of_odd_below(ends: Slice<u32>) -> impl Scalar<u64> {
    ends.iter().flat_map(|end| range(0..end)).filter(|item| item % 2 == 1).map(u64::from).sum()
}

/// The scan needs a bound on its items, so the call waits.
#[pipeline]
pub fn running_counts(ends: Slice<usize>) -> impl Sequence<usize> {
    ends.iter().flat_map(|end| range(0..end)).inclusive_sum()
}

#[pipeline]
pub fn first_counts_backwards(ends: Slice<usize>, most: usize) -> impl Sequence<usize> {
    ends.iter().flat_map(|end| range(0..end)).take(most).rev()
}

#[pipeline]
pub fn longest_run(items: Slice<u8>) -> impl Scalar<Option<(u8, usize)>> {
    items.iter().chunk_by_key(items).count().max_by_key(|&(_, len)| len)
}

#[pipeline]
pub fn compositions_of_kept_runs(labels: Slice<u8>, maps: Slice<[u32; 2]>) -> impl Sequence<(u8, [u32; 2])> {
    labels.iter().zip(maps).filter(|(_, map)| map[1] % 4 != 0).group_runs().reduce(compose)
}

/// Two filtered inputs meet, each with a length that only the device knows.
#[pipeline]
pub fn odd_beside_even(items: Slice<u32>) -> impl Sequence<(u32, u32)> {
    let with_parity = |parity| items.iter().filter(move |item| item % 2 == parity);
    with_parity(1).zip(with_parity(0).rev())
}
