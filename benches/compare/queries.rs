//! Pipelines of several stages, aggregation by unsorted keys, and joins.

use upthrust::prelude::*;
use upthrust::{MemoryResource, Number, Payload};

use crate::Run;
use crate::gpu::{distinct, queries as gpu};
use crate::groups::make_runs;
use crate::support::Result;
use crate::task::{Buffers, Ours, Shape, Task, cast};

/// An odd factor that scatters indices over all the bits of a key.
const SCATTERED: usize = 0x9e37_79b9_7f4a_7c15 ^ 0x5bd1_e994 << 20;

/// A join's right side has one row for so many on the left. The peer knows that too.
const LEFT_PER_RIGHT: usize = 8;

pub fn stages(run: &mut Run) -> Result<()> {
    let top = Task::<u32>::on_bits("staged_top", Shape::Mapped, |on, scratch| {
        gpu::top_of_lower_half(&on.input, on.figure)
            .with_scratch(scratch)
            .write_to((&mut on.indices, &mut on.output))
    });
    run.add(top.prepared(|on| distinct(&mut on.input).run()).with_figure(256))?;
    run.add(Task::<u32>::on_bits("staged_scan", Shape::Selected, |on, scratch| {
        gpu::low_totals(&on.input)
            .with_scratch(scratch)
            .write_to_counted((&mut on.indices, &mut on.output), &mut on.count)
    }))?;
    let flat_map = Task::<u32>::on_bits("staged_flat_map", Shape::Single, |on, scratch| {
        gpu::sum_of_odd_below(&on.input).with_scratch(scratch).write_to(&mut on.output.slice_mut(..1))
    });
    // One item has as many results as all the others, so a thread for each item would not do.
    run.add(
        flat_map
            .prepared(|on| on.input.fill_uniform(0..5, 1).and(on.input.write(0, 2 * on.items.len() as u32))),
    )?;
    for mean_len in [4, 1000] {
        let longest = Task::<u32>::on_bits("staged_longest_run", Shape::Single, |on, scratch| {
            gpu::longest_run(&on.input).with_scratch(scratch).write_to(&mut on.output.slice_mut(..1))
        });
        run.add(longest.prepared(make_runs).with_figure(mean_len))?;
        let sums = Task::<u32>::on_bits("staged_groups", Shape::Selected, |on, scratch| {
            let sums = gpu::sums_of_kept_runs(&on.input, &on.values).with_scratch(scratch);
            sums.write_to_counted((&mut on.output, &mut on.spare_values), &mut on.count)
        });
        run.add(sums.prepared(make_runs).with_figure(mean_len))?;
    }
    Ok(())
}

pub fn bins(run: &mut Run) -> Result<()> {
    for bins in [6, 64, 256, 1024, 4096] {
        let sums = Task::<u32>::on_bits("sum_by_bin", Shape::Mapped, |on, scratch| {
            let (values, bins) = (cast(&mut on.values)?, on.figure.min(on.input.len()));
            gpu::sums_by_bin(&on.input, &values, bins)
                .with_scratch(scratch)
                .write_to(&mut *cast(&mut on.output)?)
        });
        let draw = |on: &mut Buffers<u32>| {
            gpu::draw_groups(&mut on.input, on.figure, false, 1).run()?;
            gpu::draw_units::<f32>(&mut *cast(&mut on.input_values)?).run()
        };
        run.add(sums.prepared(draw).with_figure(bins))?;
    }
    Ok(())
}

pub fn by_key(run: &mut Run) -> Result<()> {
    macro_rules! sums {
        ($($work:literal: $key:ty, $value:ty;)*) => {$(
            sums!($work, $key, $value, "uniform", false);
            sums!($work, $key, $value, "zipf", true);
        )*};
        ($work:literal, $key:ty, $value:ty, $spread:literal, $is_skewed:literal) => {
            for groups in (2..=7).map(|power| 10usize.pow(power)) {
                let sums = Task::<$key>::on_bits($work, Shape::Selected, sum_by_key::<$key, $value>).with_figure(groups);
                let sums = sums.prepared(|on| {
                    gpu::draw_groups(&mut on.input, on.figure, $is_skewed, SCATTERED).run()?;
                    gpu::draw_units::<$value>(&mut *cast(&mut on.input_values)?).run()
                });
                run.add(Task { name: format!("{}/{}", sums.name, $spread), ..sums })?;
            }
        };
    }
    sums! {
        "sum_by_key": u32, i32;
        "sum_by_key": i64, i64;
        "float_sum_by_key": u32, f32;
        "float_sum_by_key": i64, f64;
    }
    Ok(())
}

fn sum_by_key<K: Number, V: Payload>(
    on: &mut Buffers<K>,
    scratch: &dyn MemoryResource,
) -> upthrust::Result<()> {
    let (values, mut sums) = (cast::<K, V>(&mut on.values)?, cast(&mut on.spare_values)?);
    values
        .group_by_key(&on.input)
        .sum()
        .with_scratch(scratch)
        .write_to_counted((&mut on.output, &mut sums), &mut on.count)
}

/// The figure is how often each key comes on the right. The halves of `indices` get the rows on the left and on the right.
pub fn joins(run: &mut Run) -> Result<()> {
    let join: Ours<i64> = |on, scratch| {
        let (right, half) = (on.values.slice(..on.input.len() / LEFT_PER_RIGHT), on.indices.len() / 2);
        let (mut left_rows, mut right_rows) = on.indices.split_at_mut(half);
        on.input.join(&right).inner().with_scratch(scratch).write_to((&mut left_rows, &mut right_rows))
    };
    let draw = |on: &mut Buffers<i64>| {
        let (len, right_len) = (on.input.len(), on.input.len() / LEFT_PER_RIGHT);
        gpu::draw_groups(&mut on.input, right_len / on.figure, false, SCATTERED).run()?;
        let mut right: Vec<_> =
            (0..right_len).map(|row| (row / on.figure).wrapping_mul(SCATTERED) as i64).collect();
        fastrand::shuffle(&mut right);
        on.input_values.slice_mut(..right_len).copy_from_slice(&right)?;
        on.indices.resize(2 * len * on.figure, 0)
    };
    let forget = |on: &mut Buffers<i64>, _| on.output.fill(0).and(on.spare_values.fill(0));
    [1, 4].into_iter().try_for_each(|copies| {
        run.add(Task::on_bits("join", Shape::Mapped, join).prepared(draw).settled(forget).with_figure(copies))
    })
}
