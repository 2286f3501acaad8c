//! Sorts of keys that are spread in many ways.

use upthrust::prelude::*;

use crate::support::Result;
use crate::task::{Buffers, Item, Ours, Shape, Task, cast};
use crate::{Run, gpu};

const SPREADS: [(&str, gpu::Spread); 11] = {
    use gpu::Spread::*;
    [
        ("uniform", Uniform),
        ("normal", Normal),
        ("zipf", Zipf),
        ("16_values", FewValues),
        ("equal", Equal),
        ("sorted", Sorted),
        ("reversed", Reversed),
        ("and_of_4", Sparse),
        ("timestamps", Timestamps),
        ("morton", Morton),
        ("ten_each", TenOfEach),
    ]
};

macro_rules! draw {
    () => {
        |on| gpu::draw_keys(&mut on.input, SPREADS[on.figure].1, fastrand::u64(..)).run()
    };
}

fn add<T: Item>(
    run: &mut Run,
    work: &str,
    ours: Ours<T>,
    draw: fn(&mut Buffers<T>) -> upthrust::Result<()>,
) -> Result<()> {
    SPREADS.iter().enumerate().try_for_each(|(figure, (spread, _))| {
        let task = Task::on_bits(work, Shape::InPlace, ours).prepared(draw).settled(forget_unused_values);
        run.add(Task {
            name: format!("{}/{spread}", task.name),
            figure,
            has_values: work == "sort_pairs",
            ..task
        })
    })
}

/// The values have 32 bits, so beside wider keys they leave part of their buffers unused.
fn forget_unused_values<T: Item>(on: &mut Buffers<T>, _: bool) -> upthrust::Result<()> {
    for values in [&mut on.values, &mut on.spare_values].into_iter().filter(|values| !values.is_empty()) {
        let len = values.len();
        cast::<T, u32>(values)?.slice_mut(len..).fill(0)?;
    }
    Ok(())
}

pub fn sorts(run: &mut Run) -> Result<()> {
    add::<u32>(run, "sort", |on, scratch| on.items.with_scratch(scratch).sort(), draw!())?;
    add::<u64>(run, "sort", |on, scratch| on.items.with_scratch(scratch).sort(), draw!())?;
    add::<f32>(run, "sort", |on, scratch| on.items.with_scratch(scratch).sort(), draw!())?;
    add::<u32>(
        run,
        "sort_pairs",
        |on, scratch| on.items.with_scratch(scratch).sort_with_values(&mut on.values),
        draw!(),
    )?;
    let with_narrow_values: Ours<u64> = |on, scratch| {
        let mut values = cast::<u64, u32>(&mut on.values)?;
        on.items.with_scratch(scratch).sort_with_values(&mut values.slice_mut(..on.input.len()))
    };
    add(run, "sort_pairs", with_narrow_values, draw!())
}
