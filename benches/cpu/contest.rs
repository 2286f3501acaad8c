//! Timing the two sides of each row, and the table of their medians.

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use itertools::Itertools;
use upthrust::prelude::*;

/// A shorter call is repeated between two readings of the clock.
const MIN_TIMED: Duration = Duration::from_micros(100);

pub struct Contest {
    pub stream: Stream,
    criterion: Criterion,
    rows: Vec<Row>,
}

struct Row {
    group: &'static str,
    name: String,
    /// The median seconds of upthrust, and of its peer.
    times: [f64; 2],
}

/// One side of a row, which works on a state of its own.
pub type Side<'a, S> = &'a dyn Fn(&mut S) -> upthrust::Result<()>;

impl Contest {
    pub fn new(criterion: Criterion) -> Self {
        Self { stream: Device::cpu().stream(), criterion, rows: Vec::new() }
    }

    /// Times both sides. If they change their input, `reset` restores it before each call. `is_same` then compares what they left.
    pub fn race<A, B>(
        &mut self,
        (group, name): (&'static str, &str),
        (mut ours, run_ours): (A, Side<'_, A>),
        (mut theirs, run_theirs): (B, Side<'_, B>),
        reset: Option<(Side<'_, A>, Side<'_, B>)>,
        is_same: impl Fn(&A, &B) -> bool,
    ) {
        let mut time_ours = timer(&mut ours, run_ours, reset.map(|reset| reset.0));
        let mut time_theirs = timer(&mut theirs, run_theirs, reset.map(|reset| reset.1));
        let samples = self.sample(group, name, [&mut time_ours, &mut time_theirs]);
        drop((time_ours, time_theirs));
        if let [Some(own_time), Some(peers_time)] = samples.map(median) {
            assert!(is_same(&ours, &theirs), "the outputs of {group}/{name} differ");
            self.rows.push(Row { group, name: name.to_owned(), times: [own_time, peers_time] });
        }
    }

    /// The seconds of a call in each sample of each side, unless criterion's filter leaves the row out.
    ///
    /// After each of criterion's samples the other side makes as many calls, so that a machine whose speed drifts treats both alike.
    fn sample(
        &mut self,
        group: &str,
        name: &str,
        timers: [&mut dyn FnMut(u64) -> Duration; 2],
    ) -> [Vec<f64>; 2] {
        let (mut samples, mut group) = ([vec![], vec![]], self.criterion.benchmark_group(group));
        group.sampling_mode(SamplingMode::Flat);
        for (own, label) in ["upthrust", "peer"].into_iter().enumerate() {
            group.bench_function(format!("{name}/{label}"), |bencher| {
                bencher.iter_custom(|calls| {
                    let [total, _] = [own, 1 - own].map(|side| {
                        let total = timers[side](calls);
                        samples[side].extend((total > MIN_TIMED).then(|| total.as_secs_f64() / calls as f64));
                        total
                    });
                    total
                });
            });
        }
        samples
    }

    pub fn print(&self) {
        println!("\n{} threads. A ratio is the peer's time / ours.", rayon::current_num_threads());
        for (group, rows) in &self.rows.iter().chunk_by(|row| row.group) {
            println!(
                "\n| {group} | upthrust, µs | peer, µs | Ratio | Difference, µs |\n|---|---:|---:|---:|---:|"
            );
            let mut ratios = Vec::new();
            for Row { name, times, .. } in rows {
                let [ours, theirs] = times.map(|seconds| seconds * 1e6);
                println!(
                    "| {name} | {ours:.1} | {theirs:.1} | {:.2} | {:+.1} |",
                    theirs / ours,
                    ours - theirs
                );
                ratios.push(theirs / ours);
            }
            let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
            println!(
                "\nGeometric mean {mean:.2}, worst {:.2}.",
                ratios.into_iter().fold(f64::INFINITY, f64::min)
            );
        }
    }
}

/// Times so many calls of one side, without any `reset` before each.
fn timer<'a, S>(
    state: &'a mut S,
    run: Side<'a, S>,
    reset: Option<Side<'a, S>>,
) -> impl FnMut(u64) -> Duration {
    move |calls| {
        let mut time = |calls: u64| {
            reset.inspect(|reset| reset(state).expect("the input can be restored"));
            let start = Instant::now();
            (0..calls).for_each(|_| run(black_box(state)).expect("the call succeeds"));
            start.elapsed()
        };
        if reset.is_some() { (0..calls).map(|_| time(1)).sum() } else { time(calls) }
    }
}

fn median(mut samples: Vec<f64>) -> Option<f64> {
    samples.sort_by(f64::total_cmp);
    samples.get(samples.len() / 2).copied()
}

/// `len` items, which are fresh on every run so that nothing is tuned to them.
pub fn draw<T>(len: usize, item: impl Fn(&mut fastrand::Rng) -> T) -> Vec<T> {
    let mut random = fastrand::Rng::new();
    (0..len).map(|_| item(&mut random)).collect()
}

/// A small whole number, so that every order of adding gives the same bits.
pub fn term(random: &mut fastrand::Rng) -> f32 {
    random.i8(-8..=8).into()
}
