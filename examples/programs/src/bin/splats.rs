//! Tile binning for Gaussian splats: which splats each tile of the screen must blend, nearest first.

use example_programs::gpu::splats::{self as gpu, COLUMNS, ROWS, Splat};
use example_programs::{Result, size_for, timed};
use upthrust::prelude::*;

const TILES: usize = (COLUMNS * ROWS) as usize;

fn random_splat() -> Splat {
    // Most are small, and a few cover much of the screen.
    let radius = (2.0 / (fastrand::f32() + 0.002)).min(600.0) / 2.0;
    Splat {
        x: 1400.0 * fastrand::f32() - 60.0,
        y: 800.0 * fastrand::f32() - 40.0,
        radius,
        depth: 0.1 + 99.0 * fastrand::f32(),
    }
}

fn on_the_cpu(splats: &[Splat]) -> Vec<Vec<u32>> {
    let mut tiles = vec![Vec::new(); TILES];
    for (index, splat) in splats.iter().enumerate() {
        let [columns, rows] = splat.tiles();
        for row in rows {
            columns.clone().for_each(|column| tiles[(row * COLUMNS + column) as usize].push(index as u32));
        }
    }
    tiles.iter_mut().for_each(|tile| {
        tile.sort_by(|&a, &b| splats[a as usize].depth.total_cmp(&splats[b as usize].depth))
    });
    tiles
}

fn main() -> Result {
    let stream = Device::auto()?.stream();
    let splats: Vec<_> = (0..size_for(&stream, 3_000_000)).map(|_| random_splat()).collect();
    let on_device = DeviceVec::from_slice(&stream, &splats)?;

    // A renderer keeps these from frame to frame, so that no step waits to learn a length.
    let room = 16 * splats.len();
    let (mut keys, mut ids) = (DeviceVec::zeros(&stream, room)?, DeviceVec::zeros(&stream, room)?);
    let (mut count, mut starts) = (DeviceValue::new(&stream, 0)?, DeviceVec::zeros(&stream, TILES + 1)?);
    let mut first_keys = DeviceVec::zeros(&stream, TILES + 1)?;
    first_keys.fill_sequence(0, 1u64 << 32)?;

    timed(&stream, || {
        gpu::instances(&on_device).write_to_counted((&mut keys, &mut ids), &mut count)?;
        keys.take_mut(&count).sort_with_values_in(&mut ids, Order::ascending().bits(0..44))?;
        keys.take(&count).lower_bounds(&first_keys).write_to(&mut starts)
    })?;

    let (ids, starts) = (ids.take(&count).to_vec()?, starts.to_vec()?);
    assert!(starts.windows(2).map(|tile| &ids[tile[0]..tile[1]]).eq(on_the_cpu(&splats)));
    println!("{} splats make {} entries in {TILES} tiles, as on the CPU", splats.len(), ids.len());
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
