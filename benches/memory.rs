//! Allocation, and filtering to the host, by the wall clock: `cargo bench --bench memory`.

use std::alloc::Layout;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion};
use upthrust::MemoryResource;
use upthrust::prelude::*;
use upthrust::resources::{CachingResource, PinnedBuffer, StreamOrderedPool};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn allocate_and_free(criterion: &mut Criterion, stream: &Stream) -> Result<()> {
    let (device, layout) = (stream.device(), Layout::from_size_align(1 << 20, 256)?);
    let resources: [(&str, &dyn MemoryResource); 2] =
        [("caching", &*device.resource_of::<CachingResource>()?), ("pool", &StreamOrderedPool::new(device)?)];
    for (name, resource) in resources {
        criterion.bench_function(&format!("allocate_and_free/{name}"), |bencher| {
            // SAFETY: the block has just come from this resource, and nothing uses it.
            bencher.iter(|| unsafe {
                resource.deallocate(
                    stream,
                    resource.allocate(stream, layout).expect("there is memory"),
                    layout,
                );
            });
        });
    }
    Ok(())
}

fn filter_to_pinned(criterion: &mut Criterion, stream: &Stream) -> Result<()> {
    const LEN: usize = 1 << 26;
    let input = DeviceVec::from_slice(stream, &(0..LEN).map(|_| fastrand::u32(..1000)).collect::<Vec<_>>())?;
    let (mut staged, mut count) = (DeviceVec::zeros(stream, LEN)?, DeviceValue::new(stream, 0)?);
    let pinned = || PinnedBuffer::filled(stream.device(), u32::MAX, LEN);
    let (mut direct_out, mut copied_out) = (pinned()?, pinned()?);

    for per_mille in [0, 1, 10, 100, 500, 1000] {
        let direct = |out: &mut [u32]| input.filter(Is::lt(per_mille)).copy_to_slice(out);
        let mut compact_then_copy = |out: &mut [u32]| {
            input.filter(Is::lt(per_mille)).write_to_counted(&mut staged, &mut count)?;
            let kept = count.get()?;
            staged.slice(..kept).copy_to_slice(&mut out[..kept]).map(|()| kept)
        };
        if direct(&mut direct_out)? != compact_then_copy(&mut copied_out)? || *direct_out != *copied_out {
            return Err("the two ways to filter disagree".into());
        }
        let (mut group, share) = (criterion.benchmark_group("filter_to_pinned"), f64::from(per_mille) / 10.0);
        group.bench_function(BenchmarkId::new("direct", format!("{share}%")), |bencher| {
            bencher.iter(|| direct(&mut direct_out).expect("it worked before"));
        });
        group.bench_function(BenchmarkId::new("compact_then_copy", format!("{share}%")), |bencher| {
            bencher.iter(|| compact_then_copy(&mut copied_out).expect("it worked before"));
        });
    }
    Ok(())
}

fn main() -> Result<()> {
    let stream = Device::cuda(0).map_err(|error| format!("the benchmarks need a GPU: {error}"))?.stream();
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(500))
        .configure_from_args();
    allocate_and_free(&mut criterion, &stream)?;
    filter_to_pinned(&mut criterion, &stream)?;
    criterion.final_summary();
    Ok(())
}
