//! Closures, structs and a hand-written kernel on the GPU: `cargo run -p example-pipelines`.

mod gpu;

use glam::Vec3;
use gpu::Entry;
use upthrust::prelude::*;
use upthrust::Result;

fn main() -> Result<()> {
    let stream = Device::auto()?.stream();
    println!("on {}", stream.device());
    entries(&stream)?;
    points(&stream)?;
    rows(&stream)
}

fn entries(stream: &Stream) -> Result<()> {
    let entries =
        [(true, 3), (false, 3), (true, -1), (true, 3)].map(|(selected, layer)| Entry { selected, layer });
    let mut entries = DeviceVec::from_slice(stream, &entries)?;
    let (a, b) = (DeviceVec::from_slice(stream, &[1.0, 2.0])?, DeviceVec::from_slice(stream, &[3.0, 4.0])?);

    let hits: Vec<Entry> = gpu::on_layer(&entries, 3).to_vec()?;
    let x = gpu::dot(&a, &b).get()?;
    gpu::by_layer(&mut entries).run()?;

    let sorted: Vec<_> = entries.to_vec()?.iter().map(|entry| (entry.selected, entry.layer)).collect();
    assert_eq!((hits.len(), x), (2, 11.0));
    assert_eq!(sorted, [(true, -1), (true, 3), (false, 3), (true, 3)]);
    println!("{} entries on layer 3; a dot product of {x}; sorted: {sorted:?}", hits.len());
    Ok(())
}

fn points(stream: &Stream) -> Result<()> {
    let (seed, count) = (7, 10_000);
    let points = gpu::cloud(seed, count).on(stream).collect()?;
    let centre = gpu::centre(&points).to_device()?;
    let (index, distance) = gpu::farthest(&points, &centre).get()?.expect("there are points");

    let on_host = || (0..count).map(|index| gpu::point(seed, index));
    let centre = on_host().sum::<Vec3>() / count as f32;
    let greatest = on_host().map(|point| point.distance(centre)).fold(0.0, f32::max);
    assert!(
        (distance - greatest).abs() < 1e-4
            && (gpu::point(seed, index).distance(centre) - greatest).abs() < 1e-4
    );
    println!("point {index} is the farthest from the centre, at {distance}");
    Ok(())
}

fn rows(stream: &Stream) -> Result<()> {
    let mut rows = DeviceVec::from_slice(stream, &[[3.0; gpu::ROW], [5.0; gpu::ROW]].concat())?;
    gpu::normalise_rows(2, &mut rows).run()?;
    assert_eq!(rows.to_vec()?, [1.0 / gpu::ROW as f32; 2 * gpu::ROW]);
    println!("two rows sum to {}", rows.sum().get()?);
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
