//! The CPU back end beside rayon on long inputs, and beside plain std on short ones, with their outputs compared.
//!
//! After criterion's own report comes a table of the medians. `RAYON_NUM_THREADS` sets the threads of both sides, and `LEN` the length
//! of the long inputs.

mod contest;
mod gpu;
mod short;
mod sorts;
mod streaming;

use std::time::Duration;

use criterion::Criterion;

use self::contest::Contest;

fn main() -> upthrust::Result<()> {
    let len = std::env::var("LEN").map_or(10_000_000, |len| len.parse().expect("LEN is a number of items"));
    let criterion = Criterion::default().sample_size(10).nresamples(1001).without_plots();
    let times = [20, 80].map(Duration::from_millis);
    let mut contest =
        Contest::new(criterion.warm_up_time(times[0]).measurement_time(times[1]).configure_from_args());
    sorts::run(&mut contest, len);
    streaming::run(&mut contest, len)?;
    short::run(&mut contest)?;
    contest.print();
    Ok(())
}
