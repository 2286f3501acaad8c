//! Sorts of keys that are spread in many ways.

use upthrust::prelude::*;
use upthrust::{Element, MemoryResource, Number, f16};

use crate::Run;
use crate::gpu::real_keys::{RealKeys, draw_real_keys};
use crate::gpu::spreads::{Spread, draw_keys};
use crate::support::Result;
use crate::task::{Buffers, Item, Shape, Task, cast};

const SPREADS: [(&str, Spread); 11] = {
    use Spread::*;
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

/// The keys of a row of the benchmark.
struct Keys<K> {
    name: &'static str,
    /// What `draw` finds in its buffers' `figure`.
    figure: usize,
    draw: fn(&mut Buffers<K>) -> upthrust::Result<()>,
}

impl<K: Number + Item> Keys<K> {
    fn task(&self, work: &str) -> Task<K> {
        let task =
            Task::<K>::on_bits(work, Shape::InPlace, |on, scratch| on.items.with_scratch(scratch).sort());
        let name = format!("{}/{}", task.name, self.name);
        Task { name, figure: self.figure, has_values: false, ..task }.prepared(self.draw)
    }

    fn task_with<V: Element>(&self) -> Task<K> {
        let value_bytes = size_of::<V>();
        let work =
            if value_bytes == 4 { "sort_pairs".into() } else { format!("sort_pairs_{value_bytes}_bytes") };
        Task { has_values: true, value_bytes, ours: sort_pairs::<K, V>, ..self.task(&work) }
            .settled(forget_unused_values::<K, V>)
    }

    /// Adds the sorts of the keys alone, and with values of 4 and of 8 bytes.
    fn add_to(&self, run: &mut Run) -> Result<()> {
        [self.task("sort"), self.task_with::<u32>(), self.task_with::<u64>()]
            .into_iter()
            .try_for_each(|task| run.add(task))
    }
}

fn sort_pairs<K: Number + Item, V: Element>(
    on: &mut Buffers<K>,
    scratch: &dyn MemoryResource,
) -> upthrust::Result<()> {
    let mut values = cast::<K, V>(&mut on.values)?;
    on.items.with_scratch(scratch).sort_with_values(&mut values.slice_mut(..on.input.len()))
}

/// An odd number of values that are narrower than their keys leaves the end of their buffers unused.
fn forget_unused_values<K: Item, V>(on: &mut Buffers<K>, _: bool) -> upthrust::Result<()> {
    let used = on.input.len() * size_of::<V>();
    [&mut on.values, &mut on.spare_values]
        .into_iter()
        .try_for_each(|values| cast::<K, u8>(values)?.slice_mut(used..).fill(0))
}

pub fn spreads(run: &mut Run) -> Result<()> {
    macro_rules! add {
        ($($type:ty),*) => {$(
            for (figure, &(name, _)) in SPREADS.iter().enumerate() {
                let draw = |on: &mut Buffers<$type>| draw_keys(&mut on.input, SPREADS[on.figure].1, fastrand::u64(..)).run();
                Keys { name, figure, draw }.add_to(run)?;
            }
        )*};
    }
    add!(u32, u64, f32);
    Ok(())
}

/// The keys of this name and kind, which have this type and are drawn as words of that one.
macro_rules! real {
    ($name:literal, $kind:ident, $type:ty as $bits:ty) => {
        Keys::<$type> {
            name: $name,
            figure: 0,
            draw: |on| {
                draw_real_keys(&mut cast::<$type, $bits>(&mut on.input)?, RealKeys::$kind, fastrand::u64(..))
                    .run()
            },
        }
    };
}

pub fn real_keys(run: &mut Run) -> Result<()> {
    real!("uniform", Uniform, u8 as u8).add_to(run)?;
    real!("pixels", Pixels, u8 as u8).add_to(run)?;
    real!("activations", Activations, f16 as u16).add_to(run)?;
    run.add(Task {
        ours: |on, scratch| on.items.with_scratch(scratch).sort_in(Order::ascending().nan_last()),
        ..real!("nan_last", Activations, f16 as u16).task("sort")
    })?;
    real!("uniform", Uniform, i32 as u32).add_to(run)?;
    real!("thousands", Thousands, i32 as u32).add_to(run)?;
    real!("some_zeros", SomeZeros, i32 as u32).add_to(run)?;
    real!("nearly_sorted", NearlySorted, i32 as u32).add_to(run)?;
    real!("dates", Dates, i32 as u32).add_to(run)?;
    real!("runs", Runs, u32 as u32).add_to(run)?;
    real!("addresses", Addresses, u32 as u32).add_to(run)?;
    real!("counts", Counts, u32 as u32).add_to(run)?;
    real!("fractions", Fractions, f32 as u32).add_to(run)?;
    real!("latitudes", Latitudes, f32 as u32).add_to(run)?;
    real!("masked_logits", MaskedLogits, f32 as u32).add_to(run)?;
    real!("millions", Millions, i64 as u64).add_to(run)?;
    real!("sentinels", Sentinels, i64 as u64).add_to(run)?;
    real!("edges", Edges, i64 as u64).add_to(run)?;
    real!("text", Text, i64 as u64).add_to(run)?;
    real!("ids", Ids, i64 as u64).add_to(run)?;
    real!("late_events", LateEvents, i64 as u64).add_to(run)?;
    real!("sizes", Sizes, u64 as u64).add_to(run)?;
    real!("splats", Splats, u64 as u64).add_to(run)?;
    real!("pages", Pages, u64 as u64).add_to(run)?;
    real!("sharded_rows", ShardedRows, u64 as u64).add_to(run)?;
    real!("prices", Prices, f64 as u64).add_to(run)?;
    real!("measurements", Measurements, f64 as u64).add_to(run)?;
    real!("magnitudes", Magnitudes, f64 as u64).add_to(run)?;
    Ok(())
}

pub fn wide_values(run: &mut Run) -> Result<()> {
    let keys = real!("uniform", Uniform, i32 as u32);
    let tasks = [
        keys.task_with::<[u32; 3]>(),
        keys.task_with::<[u32; 4]>(),
        keys.task_with::<[u32; 6]>(),
        keys.task_with::<[u32; 16]>(),
    ];
    tasks.into_iter().try_for_each(|task| run.add(task))
}
