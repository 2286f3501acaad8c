//! The pipelines that are timed, written as a user would.

pub mod queries;
pub mod real_keys;
pub mod spreads;

use bytemuck::{Pod, Zeroable};
use upthrust::gpu::*;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Point {
    pub x: f32,
    pub y: f32,
    pub z: f32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Entry {
    pub flags: u32,
    pub layer: i32,
}

/// The map `x -> factor * x + term`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Affine {
    pub factor: u32,
    pub term: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Particle {
    pub place: [f32; 3],
    pub velocity: [f32; 3],
    pub cell: u32,
    pub id: u32,
}

#[pipeline]
pub fn saxpy(y: SliceMut<f32>, a: f32, x: Slice<f32>) -> impl Effect {
    y.iter_mut().zip(x).for_each(move |(y, x)| *y = a.mul_add(x, *y))
}

#[pipeline]
pub fn dot(a: Slice<f32>, b: Slice<f32>) -> impl Scalar<f32> {
    a.iter().zip(b).map(|(x, y)| x * y).sum()
}

#[pipeline]
pub fn bounds(points: Slice<Point>) -> impl Scalar<[Point; 2]> {
    let unite = |[low, high]: [Point; 2], [next_low, next_high]: [Point; 2]| {
        [
            Point { x: low.x.min(next_low.x), y: low.y.min(next_low.y), z: low.z.min(next_low.z) },
            Point { x: high.x.max(next_high.x), y: high.y.max(next_high.y), z: high.z.max(next_high.z) },
        ]
    };
    points.iter().map(|point| [point; 2]).reduce(unite).unwrap_or([Point::zeroed(); 2])
}

#[pipeline]
pub fn shown(entries: Slice<Entry>) -> impl Sequence<Entry> {
    entries.iter().filter(|entry| entry.flags != 0 && entry.layer >= 0)
}

#[pipeline]
pub fn compositions(maps: Slice<Affine>) -> impl Sequence<Affine> {
    maps.iter().inclusive_scan(|first, second| Affine {
        factor: first.factor.wrapping_mul(second.factor),
        term: first.term.wrapping_mul(second.factor).wrapping_add(second.term),
    })
}

#[pipeline]
pub fn by_cell(particles: SliceMut<Particle>) -> impl Effect {
    particles.sort_by_key(|particle| particle.cell)
}

#[pipeline(for T in [Point, Particle])]
pub fn scatter<T: Element>(out: SliceMut<T>, indices: Slice<u32>, values: Slice<T>) -> impl Effect {
    indices.iter().zip(values).scatter(out)
}

/// Not timed: fills a power of two of indices with a permutation that has no pattern for a cache to use.
#[pipeline]
pub fn scramble(indices: SliceMut<u32>) -> impl Effect {
    let (mask, half) = (indices.len() as u32 - 1, indices.len().ilog2() / 2 + 1);
    let round = move |index: u32| (index ^ index >> half).wrapping_mul(0x9e37_79b1) & mask;
    indices.fill_with(move |index| round(round(round(index as u32))))
}

#[pipeline]
pub fn merge_sort(keys: SliceMut<u32>) -> impl Effect {
    keys.sort_by(u32::cmp)
}

#[pipeline]
pub fn merge_sort_pairs(keys: SliceMut<u32>, values: SliceMut<u32>) -> impl Effect {
    (keys, values).sort_by(|left, right| left.0.cmp(&right.0))
}

/// Not timed: keys that look uniform, and of which no two are equal.
#[pipeline]
pub fn distinct(keys: SliceMut<u32>) -> impl Effect {
    let round = |word: u32| (word ^ word >> 16).wrapping_mul(0x9e37_79b1);
    keys.fill_with(move |index| round(round(round(index as u32))))
}

/// Not timed: how far each of `ends` is from `len`.
#[pipeline]
pub fn mirrored(ends: Slice<u32>, len: u32) -> impl Sequence<u32> {
    ends.iter().map(move |end| len - end)
}

/// Not timed: replaces each number that is close to its target by the target.
#[pipeline]
pub fn snap(numbers: SliceMut<f32>, targets: Slice<f32>) -> impl Effect {
    numbers.iter_mut().zip(targets).for_each(|(number, target)| {
        if (*number - target).abs() < 1e-5 {
            *number = target;
        }
    })
}

#[pipeline]
pub fn total(items: Slice<f32>) -> impl Scalar<f32> {
    items.iter().sum()
}

#[pipeline]
pub fn running_totals(items: Slice<u8>) -> impl Sequence<u8> {
    items.iter().inclusive_sum()
}
