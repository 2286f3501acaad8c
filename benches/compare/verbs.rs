//! The searches and the simple moves. Each has a second input, whether it uses that or not.

use upthrust::prelude::*;
use upthrust::{Element, ViewMut};

use crate::Run;
use crate::gpu;
use crate::support::{Result, Sample};
use crate::work::{Buffers, Ours, Shape, Task};

fn task<T: Sample>(work: &str, shape: Shape, ours: Ours<T>) -> Task<T> {
    Task { has_values: true, ..Task::new(crate::catalog::name::<T>(work), shape, T::key, ours) }
}

/// The front of `output`, as one result of another type for each of its items.
fn results<T: Element, R: Element>(output: &mut DeviceVec<T>) -> upthrust::Result<ViewMut<'_, R>> {
    assert!(size_of::<R>() <= size_of::<T>());
    // SAFETY: the vector is borrowed mutably and large enough, and the results are written before they are read.
    unsafe { output.stream().view_raw_mut(output.as_device_ptr(), output.len()) }
}

pub fn searches(run: &mut Run) -> Result<()> {
    run.add(Task {
        prepare: |on| on.input.sort(),
        ..task::<u64>("lower_bounds", Shape::Mapped, |on, _| {
            on.input.lower_bounds(&on.values).write_to(&mut *results(&mut on.output)?)
        })
    })?;
    run.add(Task {
        prepare: |on| on.input.sort(),
        ..task::<u32>("contains_each", Shape::Mapped, |on, _| {
            on.input.contains_each(&on.values).write_to(&mut *results(&mut on.output)?)
        })
    })?;
    // These three find nothing, so that all read every item.
    run.add(Task {
        prepare: |on| on.input.replace(Is::eq(0), 1),
        ..task::<u32>("position", Shape::Index, |on, _| {
            on.input.position(Is::eq(0)).unwrap_or(on.input.len()).write_to(&mut on.count)
        })
    })?;
    run.add(Task {
        prepare: |on| on.input_values.copy_from(&on.input),
        ..task::<u32>("mismatch", Shape::Index, |on, _| {
            on.input.mismatch(&on.values).unwrap_or(on.input.len()).write_to(&mut on.count)
        })
    })?;
    run.add(Task {
        prepare: |on| on.input.sort(),
        ..task::<u32>("ordered_len", Shape::Index, |on, _| on.input.sorted_len().write_to(&mut on.count))
    })?;
    run.add(task::<f32>("position_min", Shape::Index, |on, _| {
        on.input.position_min().unwrap_or(0).write_to(&mut on.count)
    }))
}

pub fn moves(run: &mut Run) -> Result<()> {
    run.add(Task {
        item: |random| random.u32(..2),
        ..task("dedup", Shape::Selected, |on, scratch| {
            on.input.deduped().with_scratch(scratch).write_to_counted(&mut on.output, &mut on.count)
        })
    })?;
    run.add(task::<u32>("differences", Shape::Mapped, |on, _| {
        on.input.differences().write_to(&mut on.output)
    }))?;
    let permute = |on: &mut Buffers<u32>| gpu::scramble(&mut on.input_values).run();
    run.add(Task {
        prepare: permute,
        ..task("gather", Shape::Mapped, |on, _| on.input.gather(&on.values).write_to(&mut on.output))
    })?;
    run.add(Task {
        prepare: permute,
        ..task("scatter", Shape::Mapped, |on, _| on.output.scatter(&on.values, &on.input))
    })?;
    run.add(task::<u32>("reverse", Shape::InPlace, |on, _| on.items.reverse()))?;
    run.add(task::<u32>("swap", Shape::InPlace, |on, _| on.items.swap_with_slice(&mut on.values)))?;
    run.add(task::<u32>("replace", Shape::InPlace, |on, _| on.items.replace(Is::lt(1 << 31), 7)))?;
    run.add(task::<u32>("sequence", Shape::Mapped, |on, _| on.output.fill_sequence(5, 3)))
}
