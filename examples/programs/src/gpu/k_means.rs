use core::array::from_fn;

use upthrust::gpu::*;

/// The index of the first of the `centres` that is nearest to `point`.
pub fn nearest<const N: usize>(centres: &[[f32; N]], point: [f32; N]) -> usize {
    let distance = |centre: &[f32; N]| {
        (0..N).map(|axis| (centre[axis] - point[axis]) * (centre[axis] - point[axis])).sum::<f32>()
    };
    centres.iter().map(distance).enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index)
}

/// Moves each centre to the mean of the points that are nearest to it. A centre with no points stays.
#[pipeline(for N in [2, 3])]
pub fn step<const N: usize>(points: Slice<[f32; N]>, centres: Slice<[f32; N]>) -> impl Sequence<[f32; N]> {
    points
        .iter()
        .map(move |point| (nearest(&centres, point), (point, 1u32)))
        .group_by_bin(centres.len())
        .reduce(|(a, first), (b, second)| (from_fn(|axis| a[axis] + b[axis]), first + second))
        .zip(centres)
        .map(|(total, centre)| total.map_or(centre, |(sum, count)| sum.map(|along| along / count as f32)))
}
