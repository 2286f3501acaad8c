//! The algorithms on groups and runs. A task's figure is the mean length of a group.

use upthrust::prelude::*;

use crate::Run;
use crate::support::Result;
use crate::task::{Buffers, Item, Ours, Shape, Task, cast};
use crate::work::POISON;

/// Cuts the input into groups at uniformly random places, so that the lengths vary widely and some groups are empty.
fn cut<T: Item>(on: &mut Buffers<T>) -> upthrust::Result<()> {
    let (len, groups) = (on.input.len(), on.input.len().div_ceil(on.figure));
    on.offsets = DeviceVec::zeros(on.input.stream(), groups + 1)?;
    on.offsets.slice_mut(1..).fill_uniform(0..=len as u32, fastrand::u64(..))?;
    on.offsets.write(groups, len as u32)?;
    on.offsets.sort()
}

/// Cuts the input so that a group is longer than `n` with a chance of 4 in `n`, up to 2^22. Each doubling of the length
/// then holds as many items.
fn cut_by_a_power_law(on: &mut Buffers<u32>) -> upthrust::Result<()> {
    let len = on.input.len() as u32;
    let group_len = || ((4.0 / fastrand::f64()) as u32).min(1 << 22);
    let ends = std::iter::successors(Some(0), |&end| (end < len).then(|| len.min(end + group_len())));
    on.offsets = DeviceVec::from_slice(on.input.stream(), &Vec::from_iter(ends))?;
    Ok(())
}

/// Puts the length of each group at the front of the values, and after those, where it would start in reverse order.
fn list_lens(on: &mut Buffers<u32>) -> upthrust::Result<()> {
    cut(on)?;
    let groups = on.offsets.len() - 1;
    let (mut lens, mut mirrored) = on.input_values.split_at_mut(groups);
    on.offsets.slice(1..).differences().write_to(&mut lens)?;
    crate::gpu::mirrored(&on.offsets.slice(1..), on.input.len() as u32).write_to(&mut mirrored)
}

/// Makes the input a run of one key for each group.
pub fn make_runs(on: &mut Buffers<u32>) -> upthrust::Result<()> {
    cut(on)?;
    let lens = on.offsets.slice(1..).differences().collect()?;
    on.input = on.input.slice(..lens.len()).repeat_each(&lens).collect()?;
    Ok(())
}

fn add<T: Item>(run: &mut Run, lens: &[usize], task: impl Fn() -> Task<T>) -> Result<()> {
    lens.iter().try_for_each(|&len| run.add(task().with_figure(len)))
}

const ALL_LENS: [usize; 3] = [4, 1000, 1_000_000];

pub fn at_offsets(run: &mut Run) -> Result<()> {
    let task = |work, shape, ours: Ours<u32>| move || Task::on_bits(work, shape, ours).prepared(cut);
    let sum: Ours<u32> =
        |on, scratch| on.input.chunks_at(&on.offsets).sum().with_scratch(scratch).write_to(&mut on.output);
    add(run, &ALL_LENS, task("group_sum", Shape::Mapped, sum))?;
    let min: Ours<f32> = |on, scratch| {
        on.input.chunks_at(&on.offsets).min_or(f32::MAX).with_scratch(scratch).write_to(&mut on.output)
    };
    add(run, &[1000], || {
        Task::on_bits("group_min", Shape::Mapped, min)
            .prepared(|on| on.input.fill_uniform(1.0..2.0, 1).and(cut(on)))
    })?;
    add(
        run,
        &[4],
        task("group_count", Shape::Mapped, |on, _| {
            on.input.chunks_at(&on.offsets).count().write_to(&mut on.indices)
        }),
    )?;
    let scan: Ours<u32> = |on, scratch| {
        on.input.chunks_at(&on.offsets).inclusive_sum().with_scratch(scratch).write_to(&mut on.output)
    };
    add(run, &ALL_LENS, task("group_scan", Shape::Mapped, scan))?;
    let sort: Ours<u32> = |on, scratch| on.items.with_scratch(scratch).chunks_at_mut(&on.offsets).sort();
    add(run, &[4, 32, 256, 1000, 16_384, 1_000_000, 1 << 22], task("group_sort", Shape::InPlace, sort))?;
    let mixed = Task::on_bits("group_sort", Shape::InPlace, sort).prepared(cut_by_a_power_law);
    run.add(Task { name: format!("{}/power_law", mixed.name), ..mixed })?;
    let sort_pairs: Ours<u32> = |on, scratch| {
        on.items.with_scratch(scratch).chunks_at_mut(&on.offsets).sort_with_values(&mut on.values)
    };
    add(run, &[1000], task("group_sort_pairs", Shape::InPlace, sort_pairs))?;

    let top: Ours<u32> = |on, scratch| {
        on.input.chunks(1024).k_largest(16).with_scratch(scratch).write_to((&mut on.indices, &mut on.output))
    };
    run.add(Task::on_bits("group_top", Shape::Mapped, top).settled(|on, _| {
        on.output.chunks_mut(16).sort()?;
        cast(&mut on.indices)?.fill(POISON)
    }))?;

    let repeat: Ours<u32> = |on, scratch| {
        let groups = ..on.offsets.len() - 1;
        on.input
            .slice(groups)
            .repeat_each(&on.values.slice(groups))
            .with_scratch(scratch)
            .write_to(&mut on.output)
    };
    add(run, &[4, 1000], || Task::on_bits("repeat_each", Shape::Mapped, repeat).prepared(list_lens))?;
    let copy: Ours<u32> = |on, scratch| {
        let groups = on.offsets.len() - 1;
        let (lens, from) = (on.values.slice(..groups), on.values.slice(groups..2 * groups));
        on.output.with_scratch(scratch).copy_ranges(&on.offsets.slice(..groups), &on.input, &from, &lens)
    };
    add(run, &[4, 1000], || Task::on_bits("copy_ranges", Shape::Mapped, copy).prepared(list_lens))
}

pub fn by_key(run: &mut Run) -> Result<()> {
    let tasks: [(_, _, Ours<u32>); 5] = [
        ("keyed_sum", Shape::Selected, |on, scratch| {
            let sums = on.values.chunk_by_key(&on.input).sum().with_scratch(scratch);
            sums.write_to_counted((&mut on.output, &mut on.spare_values), &mut on.count)
        }),
        ("keyed_min", Shape::Selected, |on, scratch| {
            let minima = on.values.chunk_by_key(&on.input).min().with_scratch(scratch);
            minima.write_to_counted((&mut on.output, &mut on.spare_values), &mut on.count)
        }),
        ("keyed_scan", Shape::Mapped, |on, scratch| {
            on.values.chunk_by_key(&on.input).inclusive_sum().with_scratch(scratch).write_to(&mut on.output)
        }),
        ("dedup_pairs", Shape::Selected, |on, scratch| {
            let firsts = on.input.with_values(&on.values).deduped().with_scratch(scratch);
            firsts.write_to_counted((&mut on.output, &mut on.spare_values), &mut on.count)
        }),
        ("run_lengths", Shape::Selected, |on, scratch| {
            on.input
                .run_lengths()
                .with_scratch(scratch)
                .write_to_counted((&mut on.output, &mut on.indices), &mut on.count)
        }),
    ];
    tasks.into_iter().try_for_each(|(work, shape, ours)| {
        add(run, &[4, 1000], || Task::on_bits(work, shape, ours).prepared(make_runs))
    })
}
