//! All the work that is timed.

use upthrust::prelude::*;

use crate::Run;
use crate::gpu::{self, Affine, Entry, Particle, Point};
use crate::support::{Result, Sample};
use crate::work::{Shape, Task};

fn name<T>(work: &str) -> String {
    format!("{work}_{}", std::any::type_name::<T>())
}

fn sort<T: Sample>() -> Task<T> {
    let (name, shape) = (name::<T>("sort"), Shape::InPlace);
    Task {
        name,
        shape,
        item: T::key,
        has_values: false,
        ours: |on, scratch| on.items.with_scratch(scratch).sort(),
    }
}

fn scan<T: Sample>() -> Task<T> {
    Task {
        name: name::<T>("scan"),
        shape: Shape::Mapped,
        item: T::term,
        has_values: false,
        ours: |on, scratch| on.input.inclusive_sum().with_scratch(scratch).write_to(&mut on.output),
    }
}

fn sum<T: Sample>() -> Task<T> {
    Task {
        name: name::<T>("sum"),
        shape: Shape::Single,
        item: T::term,
        has_values: false,
        ours: |on, scratch| on.input.sum().with_scratch(scratch).write_to(&mut on.output.slice_mut(..1)),
    }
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
    run.add(scan::<u32>())?;
    run.add(scan::<f32>())?;
    run.add(Task {
        name: name::<u32>("filter"),
        shape: Shape::Selected,
        item: u32::key,
        has_values: false,
        ours: |on, scratch| {
            on.input
                .filter(Is::lt(1 << 31))
                .with_scratch(scratch)
                .write_to_counted(&mut on.output, &mut on.count)
        },
    })?;
    run.add(sum::<u32>())?;
    run.add(sum::<f32>())?;
    run.add(Task {
        name: name::<f32>("sum_to_host"),
        shape: Shape::ToHost,
        ours: |on, scratch| on.input.sum().with_scratch(scratch).get().map(|sum| on.on_host[0] = sum),
        ..sum::<f32>()
    })
}

/// Few of these lie near their extremes, so a point that was skipped would show.
fn rarely_large(random: &mut fastrand::Rng) -> f32 {
    (f32::key(random) / (random.f64() + 1e-30) as f32) + 0.0
}

pub fn pipelines(run: &mut Run) -> Result<()> {
    run.add(Task {
        name: "fused_saxpy".into(),
        shape: Shape::InPlace,
        item: f32::key,
        has_values: true,
        ours: |on, scratch| gpu::saxpy(&mut on.items, 1.5, &on.values).with_scratch(scratch).run(),
    })?;
    run.add(Task {
        name: "fused_dot".into(),
        has_values: true,
        ours: |on, scratch| {
            gpu::dot(&on.input, &on.values).with_scratch(scratch).write_to(&mut on.output.slice_mut(..1))
        },
        ..sum::<f32>()
    })?;
    run.add(Task {
        name: "fused_bounds".into(),
        shape: Shape::Pair,
        item: |random| Point { x: rarely_large(random), y: rarely_large(random), z: rarely_large(random) },
        has_values: false,
        ours: |on, scratch| gpu::bounds(&on.input).with_scratch(scratch).write_to(&mut on.pair),
    })?;
    run.add(Task {
        name: "fused_filter".into(),
        shape: Shape::Selected,
        item: |random| Entry { flags: random.u32(..), layer: random.i32(..) },
        has_values: false,
        ours: |on, scratch| {
            gpu::shown(&on.input).with_scratch(scratch).write_to_counted(&mut on.output, &mut on.count)
        },
    })?;
    run.add(Task {
        name: "fused_scan".into(),
        shape: Shape::Mapped,
        item: |random| Affine { factor: random.u32(..) | 1, term: random.u32(..) },
        has_values: false,
        ours: |on, scratch| gpu::compositions(&on.input).with_scratch(scratch).write_to(&mut on.output),
    })?;
    run.add(Task {
        name: "fused_sort".into(),
        shape: Shape::InPlace,
        item: |random| Particle {
            place: [random.f32(); 3],
            velocity: [random.f32(); 3],
            cell: random.u32(..),
            id: random.u32(..),
        },
        has_values: false,
        ours: |on, scratch| gpu::by_cell(&mut on.items).with_scratch(scratch).run(),
    })
}
