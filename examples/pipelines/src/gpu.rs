//! Compiled for both the host and the GPU.

use glam::{Quat, Vec3};
use upthrust::gpu::*;

#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Entry {
    pub selected: bool,
    pub layer: i32,
}

#[pipeline]
pub fn on_layer(entries: Slice<Entry>, layer: i32) -> impl Sequence<Entry> {
    entries.iter().filter(move |e| e.selected && e.layer == layer)
}

#[pipeline]
pub fn dot(a: Slice<f32>, b: Slice<f32>) -> impl Scalar<f32> {
    a.iter().zip(b).map(|(x, y)| x * y).sum()
}

#[pipeline]
pub fn by_layer(entries: SliceMut<Entry>) -> impl Effect {
    entries.sort_by_key(|e| e.layer)
}

/// A plain function, which the host can call too.
pub fn point(seed: u64, index: usize) -> Vec3 {
    let mut random = Random::new(seed, index);
    Quat::from_rotation_z(random.f32() * 6.0) * Vec3::new(1.0 + random.f32(), 0.0, random.normal_f32())
}

#[pipeline]
pub fn cloud(seed: u64, count: usize) -> impl Sequence<Vec3> {
    range(0..count).map(move |index| point(seed, index))
}

#[pipeline]
pub fn centre(points: Slice<Vec3>) -> impl Scalar<Vec3> {
    points.iter().reduce(|a, b| a + b).map(move |sum| sum.map_or(Vec3::ZERO, |sum| sum / points.len() as f32))
}

/// The centre is read on the device, so the host need not wait for it.
#[pipeline]
pub fn farthest(points: Slice<Vec3>, centre: Value<Vec3>) -> impl Scalar<Option<(usize, f32)>> {
    points
        .iter()
        .map(move |point| point.distance(centre.get()))
        .enumerate()
        .max_by_key(|&(_, distance)| distance)
}

pub const ROW: usize = 512;

/// A block for each row: divides its items by their sum.
#[kernel(threads = ROW / 4)]
pub fn normalise_rows(rows: SliceMut<f32>, #[shared] reduce: BlockReduce<f32>) {
    let start = block::index() * ROW;
    // SAFETY: every thread gets here, and reads and writes only its own four items.
    unsafe {
        let items: [f32; 4] = block::load(rows.as_slice(), start, 0.0);
        let sum = reduce.reduce(items, |a, b| a + b);
        block::store(&rows, start, items.map(|item| item / sum));
    }
}
