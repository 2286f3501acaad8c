//! Runs a pipeline from the crate in `statistics/`.

mod gpu;

use statistics::Summary;
use upthrust::prelude::*;

fn main() -> upthrust::Result<()> {
    let readings = [(7, 20.5), (2, -3.0), (7, f32::NAN), (7, 18.0)]
        .map(|(station, celsius)| gpu::Reading { station, celsius });
    let readings = DeviceVec::from_slice(&Device::auto()?.stream(), &readings)?;
    let found = gpu::by_station(&readings, 1.0).to_vec()?;
    assert_eq!(
        found,
        [
            (2, Summary { least: -2.0, greatest: -2.0, count: 1 }),
            (7, Summary { least: 19.0, greatest: 21.5, count: 2 })
        ]
    );
    println!("{found:?}");
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
