//! Times upthrust alone: `cargo bench`, or for example `cargo bench -- sort/u32`.

mod support;

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use support::{Result, Sample, Stopwatch, samples};
use upthrust::prelude::*;

const LOG_LENS: [u32; 5] = [10, 16, 20, 24, 28];

/// The input, and room for as many items and for a count.
struct Data<T> {
    input: DeviceVec<T>,
    output: DeviceVec<T>,
    values: DeviceVec<u32>,
    count: DeviceValue<usize>,
}

struct Suite {
    criterion: Criterion,
    stopwatch: Stopwatch,
}

impl Suite {
    /// Measures `work` at every length. The output is a copy of the input when it starts.
    fn add<T: Sample>(&mut self, name: &str, work: impl Fn(&mut Data<T>) -> upthrust::Result<()>) {
        let mut group = self.criterion.benchmark_group(name);
        group.sampling_mode(SamplingMode::Flat);
        for log_len in LOG_LENS {
            // Lazy, so that a filter on the command line skips making the input too.
            let mut data =
                LazyCell::new(|| Data::new(&self.stopwatch.stream, 1 << log_len).expect("the input fits"));
            let mut once = || {
                let data: &mut Data<T> = &mut data;
                data.output.copy_from(&data.input)?;
                self.stopwatch.time(|| Ok(work(data)?))
            };
            group.throughput(Throughput::Elements(1 << log_len));
            group.bench_function(
                BenchmarkId::new(std::any::type_name::<T>(), format!("2^{log_len}")),
                |bencher| {
                    bencher.iter_custom(|runs| (0..runs).map(|_| once().expect("the work succeeds")).sum());
                },
            );
        }
    }

    fn add_all<T: Sample>(&mut self, median: T) {
        self.add::<T>("copy", |data| data.output.copy_from(&data.input));
        self.add::<T>("sum", |data| data.input.sum().write_to(&mut data.output.slice_mut(..1)));
        self.add::<T>("min", |data| {
            data.input.min().unwrap_or(median).write_to(&mut data.output.slice_mut(..1))
        });
        self.add::<T>("count", |data| data.input.count(Is::lt(median)).write_to(&mut data.count));
        self.add::<T>("scan", |data| data.input.inclusive_sum().write_to(&mut data.output));
        self.add::<T>("filter", |data| {
            data.input.filter(Is::lt(median)).write_to_counted(&mut data.output, &mut data.count)
        });
        self.add::<T>("sort", |data| data.output.sort());
        self.add::<T>("sort_with_u32", |data| data.output.sort_with_values(&mut data.values));
    }
}

impl<T: Sample> Data<T> {
    fn new(stream: &Stream, len: usize) -> Result<Self> {
        let (input, values) = (samples(stream, len, T::key)?, samples(stream, len, u32::term)?);
        Ok(Self { output: input.try_clone()?, input, values, count: DeviceValue::new(stream, 0)? })
    }
}

fn main() -> Result<()> {
    let stopwatch = Stopwatch::new().map_err(|error| format!("the benchmarks need a GPU: {error}"))?;
    println!("device: {}", stopwatch.stream.device());
    let criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    let mut suite = Suite { criterion, stopwatch };
    suite.add_all(1u8 << 7);
    suite.add_all(1u16 << 15);
    suite.add_all(1u32 << 31);
    suite.add_all(1u64 << 63);
    suite.add_all(0f32);
    suite.criterion.final_summary();
    Ok(())
}
