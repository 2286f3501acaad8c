//! The searches and the simple moves.

use upthrust::prelude::*;

use crate::gpu::{Particle, Point};
use crate::support::Result;
use crate::task::{Buffers, Ours, Shape, Task, cast};
use crate::{Run, gpu};

pub fn searches(run: &mut Run) -> Result<()> {
    run.add(Task {
        prepare: |on| on.input.sort(),
        ..Task::<u64>::on_bits("lower_bounds", Shape::Mapped, |on, _| {
            on.input.lower_bounds(&on.values).write_to(&mut *cast(&mut on.output)?)
        })
    })?;
    run.add(Task {
        prepare: |on| on.input.sort(),
        ..Task::<u32>::on_bits("contains_each", Shape::Mapped, |on, _| {
            on.input.contains_each(&on.values).write_to(&mut *cast(&mut on.output)?)
        })
    })?;
    // These searches, but for the early one, find nothing, so that every contender reads every item.
    run.add(Task {
        prepare: |on| on.input.replace(Is::eq(0), 1),
        ..Task::<u32>::on_bits("position", Shape::Index, |on, _| {
            on.input.position(Is::eq(0)).unwrap_or(on.input.len()).write_to(&mut on.count)
        })
    })?;
    run.add(Task {
        name: "position_u32/early".into(),
        prepare: |on| on.input.write(on.items.len() / 16, 0),
        ..Task::<u32>::on_bits("", Shape::Index, |on, _| {
            on.input.position(Is::eq(0)).unwrap_or(0).write_to(&mut on.count)
        })
    })?;
    run.add(Task {
        prepare: |on| on.input_values.copy_from(&on.input),
        ..Task::<u32>::on_bits("mismatch", Shape::Index, |on, _| {
            on.input.mismatch(&on.values).unwrap_or(on.input.len()).write_to(&mut on.count)
        })
    })?;
    run.add(Task {
        prepare: |on| on.input.sort(),
        ..Task::<u32>::on_bits("ordered_len", Shape::Index, |on, _| {
            on.input.sorted_len().write_to(&mut on.count)
        })
    })?;
    run.add(Task {
        prepare: |on| on.input.fill_uniform(-1.0..1.0, fastrand::u64(..)),
        ..Task::<f32>::on_bits("position_min", Shape::Index, |on, _| {
            on.input.position_min().unwrap_or(0).write_to(&mut on.count)
        })
    })
}

/// A scatter of structs, whose indices are in `offsets`.
fn wide_scatter<T: upthrust::Element>(name: &str, ours: Ours<T>) -> Task<T> {
    Task { name: name.into(), has_values: false, ..Task::on_bits("", Shape::Mapped, ours) }.prepared(|on| {
        on.offsets = DeviceVec::zeros(on.input.stream(), on.input.len())?;
        gpu::scramble(&mut on.offsets).run()
    })
}

pub fn moves(run: &mut Run) -> Result<()> {
    run.add(Task {
        prepare: |on| on.input.fill_uniform(0..2, fastrand::u64(..)),
        ..Task::<u32>::on_bits("dedup", Shape::Selected, |on, scratch| {
            on.input.deduped().with_scratch(scratch).write_to_counted(&mut on.output, &mut on.count)
        })
    })?;
    for skipped in [0, 1] {
        let task = Task::<u32>::on_bits("filter_by_mask", Shape::Selected, |on, scratch| {
            let (items, mask) = (on.figure..on.input.len(), cast::<u32, bool>(&mut on.values)?);
            let (items, mask) = (on.input.slice(items.clone()), mask.slice(items));
            items.filter_by_mask(&mask).with_scratch(scratch).write_to_counted(&mut on.output, &mut on.count)
        });
        let flags = |on: &mut Buffers<u32>| {
            cast::<u32, u8>(&mut on.input_values)?.fill_uniform(0..2, fastrand::u64(..))
        };
        run.add(task.prepared(flags).with_figure(skipped))?;
    }
    run.add(Task::<u32>::on_bits("differences", Shape::Mapped, |on, _| {
        on.input.differences().write_to(&mut on.output)
    }))?;
    let permute = |on: &mut Buffers<u32>| gpu::scramble(&mut on.input_values).run();
    run.add(Task {
        prepare: permute,
        ..Task::on_bits("gather", Shape::Mapped, |on, _| on.input.gather(&on.values).write_to(&mut on.output))
    })?;
    run.add(Task {
        prepare: permute,
        ..Task::on_bits("scatter", Shape::Mapped, |on, _| on.output.scatter(&on.values, &on.input))
    })?;
    run.add(wide_scatter::<Point>("scatter_Point", |on, scratch| {
        gpu::scatter(&mut on.output, &on.offsets, &on.input).with_scratch(scratch).run()
    }))?;
    run.add(wide_scatter::<Particle>("scatter_Particle", |on, scratch| {
        gpu::scatter(&mut on.output, &on.offsets, &on.input).with_scratch(scratch).run()
    }))?;
    run.add(Task::<u32>::on_bits("reverse", Shape::InPlace, |on, _| on.items.reverse()))?;
    run.add(Task::<u32>::on_bits("swap", Shape::InPlace, |on, _| on.items.swap_with_slice(&mut on.values)))?;
    run.add(Task::<u32>::on_bits("replace", Shape::InPlace, |on, _| on.items.replace(Is::lt(1 << 31), 7)))?;
    run.add(Task::<u32>::on_bits("sequence", Shape::Mapped, |on, _| on.output.fill_sequence(5, 3)))
}
