//! Partitions, merges, selections, histograms and random fills.

use upthrust::prelude::*;

use crate::support::{Result, Sample};
use crate::task::{Buffers, Item, Ours, Shape, Task, cast};
use crate::work::POISON;
use crate::{Run, gpu};

fn thirds() -> [Is<u32>; 2] {
    [Is::lt(1 << 30), Is::lt(1 << 31)]
}

/// Brings a peer's partition to upthrust's form. CUB leaves the second part reversed, after the first.
fn part_in_two(on: &mut Buffers<u32>, is_peers: bool) -> upthrust::Result<()> {
    if is_peers {
        let mut rest = on.output.slice_mut(on.count.get()?..);
        rest.reverse()?;
        on.spare_values.slice_mut(..rest.len()).copy_from(&rest)?;
        cast(&mut rest)?.fill(POISON)?;
    }
    Ok(())
}

pub fn partitions(run: &mut Run) -> Result<()> {
    let into: Ours<u32> = |on, scratch| {
        let parts = on.input.partition_into([&mut on.output, &mut on.spare_values], Is::lt(1 << 31));
        parts.with_scratch(scratch).write_to(&mut *cast(&mut on.lens)?)
    };
    run.add(Task::on_bits("partition_into", Shape::Mapped, into).settled(part_in_two))?;
    run.add(Task::<u32>::on_bits("partition3_into", Shape::Mapped, |on, scratch| {
        let parts = [&mut *on.output, &mut on.spare_values, &mut cast(&mut on.indices)?];
        on.input.partition3_into(parts, thirds()).with_scratch(scratch).write_to(&mut on.lens)
    }))?;
    run.add(Task::<u32>::on_bits("partition", Shape::InPlace, |on, scratch| {
        on.items.partition(Is::lt(1 << 31)).with_scratch(scratch).write_to(&mut on.count)
    }))?;
    run.add(Task::on_bits("partition3", Shape::InPlace, |on, scratch| {
        on.items.partition3(thirds()).with_scratch(scratch).write_to(&mut on.lens)
    }))
}

/// Two sorted halves, in which about two items in five are in the other too.
fn sort_halves(on: &mut Buffers<u32>) -> upthrust::Result<()> {
    let len = on.input.len();
    on.input.fill_uniform(0..len as u32, fastrand::u64(..))?;
    on.input.slice_mut(..len / 2).sort().and(on.input.slice_mut(len / 2..).sort())
}

macro_rules! on_halves {
    ($operation:ident) => {
        |on, scratch| {
            let (left, right) = (on.input.slice(..on.input.len() / 2), on.input.slice(on.input.len() / 2..));
            left.$operation(&right).with_scratch(scratch).write_to_counted(&mut on.output, &mut on.count)
        }
    };
    ($operation:ident with values) => {
        |on, scratch| {
            let half = on.input.len() / 2;
            let [left, right] =
                [0..half, half..2 * half].map(|part| (on.input.slice(part.clone()), on.values.slice(part)));
            let pairs = left.0.with_values(&left.1).$operation(right.0.with_values(&right.1));
            pairs
                .with_scratch(scratch)
                .write_to_counted((&mut on.output, &mut on.spare_values), &mut on.count)
        }
    };
}

pub fn merges(run: &mut Run) -> Result<()> {
    run.add(Task::on_bits("sort_by", Shape::InPlace, |on, scratch| {
        gpu::merge_sort(&mut on.items).with_scratch(scratch).run()
    }))?;
    run.add(Task::on_bits("sort_by_pairs", Shape::InPlace, |on, scratch| {
        gpu::merge_sort_pairs(&mut on.items, &mut on.values).with_scratch(scratch).run()
    }))?;
    let tasks: [(_, _, Ours<u32>); 7] = [
        ("merge", Shape::Mapped, on_halves!(merge)),
        ("merge_pairs", Shape::Mapped, on_halves!(merge with values)),
        ("union", Shape::Selected, on_halves!(union)),
        ("union_pairs", Shape::Selected, on_halves!(union with values)),
        ("intersection", Shape::Selected, on_halves!(intersection)),
        ("difference", Shape::Selected, on_halves!(difference)),
        ("symmetric_difference", Shape::Selected, on_halves!(symmetric_difference)),
    ];
    tasks
        .into_iter()
        .try_for_each(|(work, shape, ours)| run.add(Task::on_bits(work, shape, ours).prepared(sort_halves)))
}

pub fn selections(run: &mut Run) -> Result<()> {
    let top: Ours<u32> = |on, scratch| {
        on.input.k_largest(on.figure).with_scratch(scratch).write_to((&mut on.indices, &mut on.output))
    };
    for k in [16, 1024, 65_536] {
        // CUB breaks ties in no fixed way.
        run.add(
            Task::on_bits("k_largest", Shape::Mapped, top)
                .prepared(|on| gpu::distinct(&mut on.input).run())
                .with_figure(k),
        )?;
    }
    run.add(Task::<u32>::on_bits("select_nth", Shape::Single, |on, scratch| {
        on.input.select_nth(on.input.len() / 2).with_scratch(scratch).write_to(&mut on.output.slice_mut(..1))
    }))?;
    let nan_last: Ours<f32> =
        |on, scratch| on.items.with_scratch(scratch).sort_in(Order::ascending().nan_last());
    run.add(Task::new("sort_f32/nan_last", Shape::InPlace, f32::key, nan_last))
}

fn widen_counts<T: Item>(on: &mut Buffers<T>, is_peers: bool) -> upthrust::Result<()> {
    if is_peers {
        let counts = cast::<_, u32>(&mut on.indices)?.slice(..on.figure).to_vec()?;
        on.indices
            .slice_mut(..on.figure)
            .copy_from_slice(&Vec::from_iter(counts.into_iter().map(|count| count as usize)))?;
    }
    Ok(())
}

pub fn histograms(run: &mut Run) -> Result<()> {
    let even: Ours<u32> = |on, scratch| {
        on.input.histogram(0..1 << 30, on.figure).with_scratch(scratch).write_to(&mut on.indices)
    };
    for bins in [2, 256, 4096, 65_536, 1 << 21] {
        let task = Task::on_bits("histogram", Shape::Mapped, even)
            .prepared(|on| on.input.fill_uniform(0..1 << 30, fastrand::u64(..)));
        run.add(task.settled(widen_counts).with_figure(bins))?;
    }
    let floats: Ours<f32> = |on, scratch| {
        on.input.histogram(-1.0..1.0, on.figure).with_scratch(scratch).write_to(&mut on.indices)
    };
    let task = Task::on_bits("histogram", Shape::Mapped, floats).prepared(|on| {
        // CUB rounds an item's distance from the start of the range, so the items are those for which that is exact.
        let items = Vec::from_iter(
            (0..on.input.len()).map(|_| fastrand::i32(-1 << 23..1 << 23) as f32 / (1 << 23) as f32),
        );
        on.input.copy_from_slice(&items)
    });
    run.add(task.settled(widen_counts).with_figure(256))?;
    let between: Ours<u32> =
        |on, scratch| on.input.histogram_between(&on.offsets).with_scratch(scratch).write_to(&mut on.indices);
    let task = Task::on_bits("histogram_between", Shape::Mapped, between).prepared(|on| {
        on.offsets.resize(on.figure + 1, 0)?;
        on.offsets.fill_uniform(.., fastrand::u64(..)).and_then(|()| on.offsets.sort())
    });
    run.add(task.settled(widen_counts).with_figure(256))
}

pub fn random(run: &mut Run) -> Result<()> {
    let shuffle =
        Task::<u32>::on_bits("shuffle", Shape::Mapped, |on, _| on.input.shuffled(7).write_to(&mut on.output));
    run.add(shuffle.settled(|on, _| on.output.sort()))?;
    run.add(Task::<u32>::on_bits("fill_uniform", Shape::Mapped, |on, _| on.output.fill_uniform(0..1000, 7)))?;
    // The libraries differ in the last bits. So upthrust's numbers are kept, and a peer's count as equal if close.
    let normal =
        Task::<f32>::on_bits("fill_normal", Shape::Mapped, |on, _| on.output.fill_normal(0.0, 1.0, 7));
    run.add(normal.settled(|on, is_peers| {
        if is_peers { gpu::snap(&mut on.output, &on.items).run() } else { on.items.copy_from(&on.output) }
    }))
}
