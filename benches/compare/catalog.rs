//! The sorts, scans, filters and sums that are timed, and the pipelines.

use upthrust::prelude::*;

use crate::Run;
use crate::gpu::{self, Affine, Entry, Particle, Point};
use crate::support::{Result, Sample};
use crate::task::{Shape, Task};

pub fn name<T>(work: &str) -> String {
    format!("{work}_{}", std::any::type_name::<T>().rsplit(':').next().unwrap_or_default())
}

fn sort<T: Sample>() -> Task<T> {
    Task::new(name::<T>("sort"), Shape::InPlace, T::key, |on, scratch| on.items.with_scratch(scratch).sort())
}

fn scan<T: Sample>() -> Task<T> {
    Task::new(name::<T>("scan"), Shape::Mapped, T::term, |on, scratch| {
        on.input.inclusive_sum().with_scratch(scratch).write_to(&mut on.output)
    })
}

/// A filter that keeps the items below 2^31, as its peers do. `PERCENT` of the items are such.
fn filter<const PERCENT: u8>() -> Task<u32> {
    let item =
        |random: &mut fastrand::Rng| random.u32(..1 << 31) | u32::from(random.u8(..100) >= PERCENT) << 31;
    let task = Task::new(name::<u32>("filter"), Shape::Selected, item, |on, scratch| {
        on.input.filter(Is::lt(1 << 31)).with_scratch(scratch).write_to_counted(&mut on.output, &mut on.count)
    });
    task.with_figure(PERCENT.into())
}

fn sum<T: Sample>() -> Task<T> {
    Task::new(name::<T>("sum"), Shape::Single, T::term, |on, scratch| {
        on.input.sum().with_scratch(scratch).write_to(&mut on.output.slice_mut(..1))
    })
}

pub fn built_ins(run: &mut Run) -> Result<()> {
    run.add(sort::<u32>())?;
    run.add(Task {
        name: name::<u32>("sort_pairs"),
        has_values: true,
        ours: |on, scratch| on.items.with_scratch(scratch).sort_with_values(&mut on.values),
        ..sort::<u32>()
    })?;
    run.add(sort::<u64>())?;
    run.add(sort::<f32>())?;
    run.add(scan::<u8>())?;
    run.add(scan::<u16>())?;
    run.add(scan::<u32>())?;
    run.add(scan::<u64>())?;
    run.add(scan::<f32>())?;
    run.add(filter::<1>())?;
    run.add(filter::<50>())?;
    run.add(filter::<99>())?;
    run.add(sum::<u32>())?;
    run.add(sum::<f32>())?;
    run.add(Task::new(name::<f32>("sum_to_host"), Shape::ToHost, f32::term, |on, scratch| {
        on.input.sum().with_scratch(scratch).get().map(|sum| on.on_host[0] = sum)
    }))
}

/// A random point. Few coordinates lie near their extremes, so a point that was skipped would show.
fn point(random: &mut fastrand::Rng) -> Point {
    let [x, y, z] = [(); 3].map(|()| f32::key(random) / (random.f64() + 1e-30) as f32 + 0.0);
    Point { x, y, z }
}

fn entry(random: &mut fastrand::Rng) -> Entry {
    Entry { flags: random.u32(..), layer: random.i32(..) }
}

fn affine(random: &mut fastrand::Rng) -> Affine {
    Affine { factor: random.u32(..) | 1, term: random.u32(..) }
}

fn particle(random: &mut fastrand::Rng) -> Particle {
    Particle {
        place: [random.f32(); 3],
        velocity: [random.f32(); 3],
        cell: random.u32(..),
        id: random.u32(..),
    }
}

pub fn pipelines(run: &mut Run) -> Result<()> {
    // A user's own sum and byte scan should be as quick as the built-ins.
    run.add(Task::new("sum_to_host_f32/pipeline", Shape::ToHost, f32::term, |on, scratch| {
        gpu::total(&on.input).with_scratch(scratch).get().map(|sum| on.on_host[0] = sum)
    }))?;
    run.add(Task::new("scan_u8/pipeline", Shape::Mapped, u8::term, |on, scratch| {
        gpu::running_totals(&on.input).with_scratch(scratch).write_to(&mut on.output)
    }))?;
    let saxpy = Task::new("fused_saxpy", Shape::InPlace, f32::key, |on, scratch| {
        gpu::saxpy(&mut on.items, 1.5, &on.values).with_scratch(scratch).run()
    });
    run.add(Task { has_values: true, ..saxpy })?;
    let dot = Task::new("fused_dot", Shape::Single, f32::term, |on, scratch| {
        gpu::dot(&on.input, &on.values).with_scratch(scratch).write_to(&mut on.output.slice_mut(..1))
    });
    run.add(Task { has_values: true, ..dot })?;
    run.add(Task::new("fused_bounds", Shape::Pair, point, |on, scratch| {
        gpu::bounds(&on.input).with_scratch(scratch).write_to(&mut on.pair)
    }))?;
    run.add(Task::new("fused_filter", Shape::Selected, entry, |on, scratch| {
        gpu::shown(&on.input).with_scratch(scratch).write_to_counted(&mut on.output, &mut on.count)
    }))?;
    run.add(Task::new("fused_scan", Shape::Mapped, affine, |on, scratch| {
        gpu::compositions(&on.input).with_scratch(scratch).write_to(&mut on.output)
    }))?;
    run.add(Task::new("fused_sort", Shape::InPlace, particle, |on, scratch| {
        gpu::by_cell(&mut on.items).with_scratch(scratch).run()
    }))
}
