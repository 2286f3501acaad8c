//! Welding a mesh: from three vertices for each triangle to each distinct vertex once, and an index for each corner.

use example_programs::gpu::weld::{self as gpu, Vertex};
use example_programs::{Result, size_for, timed};
use upthrust::prelude::*;

/// A hilly square of loose triangles.
fn terrain(triangles: usize) -> Vec<Vertex> {
    let side = (triangles / 2).isqrt();
    let vertex = |x: usize, z: usize| [x as f32, (x as f32 / 9.0).sin() * (z as f32 / 7.0).cos(), z as f32];
    let square =
        |(x, z)| [(0, 0), (1, 0), (0, 1), (1, 0), (1, 1), (0, 1)].map(|(dx, dz)| vertex(x + dx, z + dz));
    (0..side * side).map(|index| (index % side, index / side)).flat_map(square).collect()
}

fn on_the_cpu(corners: &[Vertex]) -> (Vec<Vertex>, Vec<u32>) {
    let order = |a: &Vertex, b: &Vertex| {
        a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])).then(a[2].total_cmp(&b[2]))
    };
    let mut vertices = corners.to_vec();
    vertices.sort_unstable_by(order);
    vertices.dedup_by(|a, b| order(a, b).is_eq());
    let indices = corners
        .iter()
        .map(|corner| vertices.partition_point(|vertex| order(vertex, corner).is_lt()) as u32)
        .collect();
    (vertices, indices)
}

fn main() -> Result {
    let stream = Device::auto()?.stream();
    let soup = terrain(size_for(&stream, 4_000_000));
    let on_device = DeviceVec::from_slice(&stream, &soup)?;
    let (mut corners, mut indices) =
        (DeviceVec::zeros(&stream, soup.len())?, DeviceVec::zeros(&stream, soup.len())?);

    let vertices = timed(&stream, || {
        let mut sorted = on_device.try_clone()?;
        corners.fill_sequence(0, 1)?;
        gpu::sort_corners(&mut sorted, &mut corners).run()?;
        gpu::number_corners(&sorted, &corners, &mut indices).run()?;
        gpu::distinct(&sorted).collect()
    })?;

    assert!((vertices.to_vec()?, indices.to_vec()?) == on_the_cpu(&soup));
    println!("{} corners share {} vertices, as on the CPU", soup.len(), vertices.len());
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
