use upthrust::gpu::*;

use super::compose;

#[pipeline(for T in [f32, f64, u8, i64, f16])]
pub fn dot<T: Number>(a: Slice<T>, b: Slice<bool>) -> impl Scalar<T> {
    a.iter().zip(b).map(|(number, counts)| if counts { number } else { T::ZERO }).sum()
}

#[pipeline]
pub fn odd_product(items: Slice<u64>) -> impl Scalar<u64> {
    items.iter().filter(|item| item % 2 == 1).product()
}

#[pipeline]
pub fn count_multiples(end: usize, of: usize) -> impl Scalar<usize> {
    range(0..end).filter(move |number| number.is_multiple_of(of)).count()
}

#[pipeline]
pub fn composed(maps: Slice<[u32; 2]>) -> impl Scalar<Option<[u32; 2]>> {
    maps.iter().reduce(compose)
}

#[pipeline]
pub fn some_composed(maps: Slice<[u32; 2]>) -> impl Scalar<[u32; 2]> {
    maps.iter().filter(|map| map[1] % 3 == 0).reduce(compose).unwrap_or([1, 0])
}

#[pipeline]
pub fn mean_and_count(items: Slice<u32>) -> impl Scalar<(Option<f64>, u64)> {
    let totals = items.iter().map(|item| (u64::from(item), 1)).reduce(|a, b| (a.0 + b.0, a.1 + b.1));
    totals.map(|totals| totals.map_or((None, 0), |(sum, count)| (Some(sum as f64 / count as f64), count)))
}

#[pipeline]
pub fn least(items: Slice<f32>) -> impl Scalar<Option<(usize, f32)>> {
    items.iter().enumerate().min_by_key(|&(_, item)| item)
}

#[pipeline]
pub fn greatest(items: Slice<f32>) -> impl Scalar<Option<(usize, f32)>> {
    items.iter().enumerate().max_by_key(|&(_, item)| item)
}

#[pipeline]
pub fn any_below(items: Slice<u32>, limit: u32) -> impl Scalar<bool> {
    items.iter().any(move |item| item < limit)
}

#[pipeline]
pub fn all_from(items: Slice<u32>, limit: u32) -> impl Scalar<bool> {
    items.iter().all(move |item| item >= limit)
}

#[pipeline]
pub fn position_below(items: Slice<u32>, limit: u32) -> impl Scalar<Option<usize>> {
    items.iter().position(move |item| item < limit)
}

#[pipeline]
pub fn find_below(items: Slice<u32>, limit: u32) -> impl Scalar<Option<u32>> {
    items.iter().find(move |&item| item < limit)
}

#[pipeline]
pub fn compositions(maps: Slice<[u32; 2]>) -> impl Sequence<[u32; 2]> {
    maps.iter().inclusive_scan(compose)
}

#[pipeline]
pub fn earlier_compositions(
    factors: Slice<u32>,
    terms: Slice<u32>,
    first: [u32; 2],
) -> impl Sequence<(u32, u8)> {
    let maps = factors.iter().zip(terms).map(|(factor, term)| [factor, term]);
    maps.exclusive_scan(first, compose)
        .map(|[factor, term]| (term, factor))
        .map(|(term, factor)| (term, factor as u8))
}

#[pipeline]
pub fn offsets(lengths: Slice<u8>, out: SliceMut<u64>) -> impl Effect {
    lengths.iter().map(u64::from).exclusive_sum().write_to(out)
}

#[pipeline]
pub fn running_sum(items: Slice<f64>) -> impl Sequence<f64> {
    items.iter().inclusive_sum()
}

#[pipeline]
pub fn scatter_even(indices: Slice<u32>, values: Slice<u16>, out: SliceMut<u16>) -> impl Effect {
    indices.iter().zip(values).filter(|(_, value)| value % 2 == 0).scatter(out)
}

#[pipeline]
pub fn retain_odd(items: SliceMut<u32>, calls: SliceMut<u32>) -> impl Scalar<usize> {
    let calls = calls.into_atomic();
    items.retain(move |&item| {
        calls.fetch_add(item as usize >> 1, 1);
        item % 2 == 1
    })
}

#[pipeline]
pub fn retain_alive(
    alive: SliceMut<bool>,
    places: SliceMut<[u32; 3]>,
    ages: SliceMut<u16>,
) -> impl Scalar<usize> {
    (alive, places, ages).retain(|&(alive, _, _)| alive)
}

#[pipeline]
pub fn divide(items: SliceMut<f32>, divisor: Value<f32>) -> impl Effect {
    items.iter_mut().for_each(move |item| *item /= divisor.get())
}

/// Marks a real interval `[tag, start, end]`.
pub const TAG: u32 = 0x7a9_1234;

/// Joins intervals, and counts each call on anything but two tagged neighbours.
fn adjoin(complaints: SliceMut<'_, u32>) -> impl Fn([u32; 3], [u32; 3]) -> [u32; 3] + Sync {
    let complaints = complaints.into_atomic();
    move |left, right| {
        if left[0] != TAG || right[0] != TAG || left[2] != right[1] {
            complaints.fetch_add(0, 1);
        }
        [TAG, left[1], right[2]]
    }
}

#[pipeline]
pub fn whole_interval(
    intervals: Slice<[u32; 3]>,
    complaints: SliceMut<u32>,
) -> impl Scalar<Option<[u32; 3]>> {
    intervals.iter().reduce(adjoin(complaints))
}

#[pipeline]
pub fn growing_intervals(intervals: Slice<[u32; 3]>, complaints: SliceMut<u32>) -> impl Sequence<[u32; 3]> {
    intervals.iter().inclusive_scan(adjoin(complaints))
}
