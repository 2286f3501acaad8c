//! One step of k-means, in one pipeline that does not wait.

use example_programs::gpu::k_means as gpu;
use example_programs::{Result, size_for, timed};
use upthrust::prelude::*;

type Point = [f32; 3];

fn on_the_cpu(points: &[Point], centres: &[Point]) -> Vec<Point> {
    let mut totals = vec![([0.0; 3], 0.0); centres.len()];
    for &point in points {
        let (sum, count) = &mut totals[gpu::nearest(centres, point)];
        (*sum, *count) = ([0, 1, 2].map(|axis| sum[axis] + f64::from(point[axis])), *count + 1.0);
    }
    let moved = |((sum, count), &centre): (([f64; 3], f64), _)| {
        if count > 0.0 { sum.map(|along| (along / count) as f32) } else { centre }
    };
    totals.into_iter().zip(centres).map(moved).collect()
}

fn main() -> Result {
    let stream = Device::auto()?.stream();
    let points: Vec<Point> =
        (0..size_for(&stream, 10_000_000)).map(|_| [(); 3].map(|()| fastrand::f32())).collect();
    // The last centre is too far away to get any point.
    let centres = [&points[..31], &[[9.0; 3]]].concat();
    let on_device = (DeviceVec::from_slice(&stream, &points)?, DeviceVec::from_slice(&stream, &centres)?);

    let moved = timed(&stream, || gpu::step(&on_device.0, &on_device.1).collect())?.to_vec()?;

    let expected = on_the_cpu(&points, &centres);
    assert_eq!(moved.len(), expected.len());
    assert!(
        moved
            .as_flattened()
            .iter()
            .zip(expected.as_flattened())
            .all(|(found, right)| (found - right).abs() < 1e-5)
    );
    println!(
        "{} centres of {} points, as on the CPU; the first is {:?}",
        moved.len(),
        points.len(),
        moved[0]
    );
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
