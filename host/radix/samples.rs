//! The levels and the launches of the sample sort.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use upthrust_kernels::grid::sample_sort::{
    ChooseSplitters, Columns, Level, LocalSort, MAX_BUCKETS, NoValues, OrderCheck, Partition, Records, Table, Words,
};
use upthrust_kernels::grid::sort::InputKeys;
use upthrust_kernels::key::Bits;
use upthrust_kernels::simt::Global;
use upthrust_kernels::tuning::{self, SortShape};

use super::passes::{DoubleBuffer, Operands, SortKey};
use super::values::ValueKind;
use crate::launch::LaunchList;
use crate::slice::Region;
use crate::{Device, Result};

/// Chooses the items that are sampled. Since it differs in each process, no input is slow in all.
static SEED: LazyLock<u32> = LazyLock::new(|| RandomState::new().hash_one(()) as u32);

/// The size of the scratch before the levels' tables, which holds the input's order.
const HEADER_BYTES: usize = 16;

pub static KNOBS: [std::sync::atomic::AtomicU32; 8] = [const { std::sync::atomic::AtomicU32::new(u32::MAX) }; 8];
fn knob(index: usize, default: u32) -> u32 {
    match KNOBS[index].load(std::sync::atomic::Ordering::Relaxed) { u32::MAX => default, it => it }
}

/// How one sample sort is to run.
pub struct SampleSort {
    pub levels: u32,
    /// The number of buckets into which each level but the last cuts a segment of the usual length.
    pub fan_out: u32,
    /// The intended length of a bucket of the last level.
    pub bucket_len: u32,
    pub oversampling: u32,
    pub seed: u32,
    /// Names the shape of a partition's tiles.
    pub partition_size: u8,
    /// Names the shape of the blocks that sort samples and buckets.
    pub local_size: u8,
    capacity: u32,
    /// The sizes of a key, and of what stands for a value in a partition.
    item_bytes: (usize, usize),
}

/// Evaluates `$body` with `$name` as a constant that has the value of `$size`.
macro_rules! with_size {
    ($size:expr, $name:ident => $body:expr) => {
        with_size!($size, $name => $body, 0, 1, 2)
    };
    ($size:expr, $name:ident => $body:expr, $($value:literal),*) => {
        match $size {
            $($value => {
                const $name: u8 = $value;
                $body
            })*
            _ => unreachable!("each size has its kernels"),
        }
    };
}

/// Evaluates `$body` with `$name` as the values of this `$kind` that go from one region to another.
macro_rules! with_values {
    ($kind:expr, ($from:expr, $to:expr, $staging:expr), $name:ident => $body:expr) => {
        match $kind {
            ValueKind::None => {
                let $name = NoValues;
                $body
            }
            ValueKind::Words32 => {
                let $name = words::<u32>($from, $to);
                $body
            }
            ValueKind::Words64 => {
                let $name = words::<u64>($from, $to);
                $body
            }
            ValueKind::AnySize(_) => {
                let Words { from, to } = words($from, $to);
                let $name = Records { from, to, staging: $staging, record_bytes: $to.item_bytes };
                $body
            }
        }
    };
}

impl SampleSort {
    /// The keys must have 32 or 64 bits.
    pub fn choose(_device: &Device, key: &SortKey, values: ValueKind, capacity: u32) -> Self {
        let key_bytes = key.kind.bytes;
        let local_size = knob(1, u32::from(capacity >= 1 << 24)) as u8;
        let partition_size = knob(0, if capacity < 1 << 21 { 0 } else if capacity < 1 << 26 { 1 } else { 2 }) as u8;
        let tile_len = tuning::local_sort_shape(local_size, key_bytes, local_values(key, values).carried_bytes()).tile_len() as u32;
        let fill = knob(2, if capacity < 1 << 24 { 420 } else { 533 });
        let (usual_len, longest) = (tile_len * fill / 1000, tile_len * if capacity < 1 << 24 { fill } else { 600 } / 1000);
        let reach = |levels: u32| u64::from(MAX_BUCKETS).pow(levels) * u64::from(longest);
        let levels = (1..3).find(|&levels| u64::from(capacity) <= reach(levels)).unwrap_or(3);
        let bucket_len = usual_len.max(u64::from(capacity).div_ceil(u64::from(MAX_BUCKETS).pow(levels)) as u32);
        // The earlier levels take more than their share, so that the last can cut a long segment into more buckets.
        let even_fan_out = (f64::from(capacity) / f64::from(bucket_len)).powf(f64::from(levels).recip());
        Self {
            levels,
            fan_out: ((f64::from(knob(3, 125)) / 100.0 * even_fan_out).ceil() as u32).min(MAX_BUCKETS),
            bucket_len,
            oversampling: knob(4, 32),
            seed: *SEED,
            partition_size,
            local_size,
            capacity,
            item_bytes: (key_bytes, values.carried_bytes()),
        }
    }

    fn partition_shape(&self) -> SortShape {
        tuning::partition_shape(self.partition_size, self.item_bytes.0, self.item_bytes.1)
    }

    /// The levels, with their tables from address `*end` on. Moves that address past each level's tables as it gives the level.
    fn levels<K: Bits>(&self, end: &mut u64) -> impl Iterator<Item = Level<K>> {
        let tile_len = self.partition_shape().tile_len() as u32;
        (1..=self.levels).scan(Level::NONE, move |level, depth| {
            let bucket_len = if depth == self.levels { self.bucket_len } else { self.capacity.div_ceil(self.fan_out.pow(depth)) };
            *level = level.next(self.capacity, tile_len, bucket_len, |Table { entries, entry_bytes }| {
                std::mem::replace(end, *end + (entries * entry_bytes).next_multiple_of(16) as u64)
            });
            Some(*level)
        })
    }

    pub(super) fn state_bytes(&self, key_bytes: usize) -> usize {
        let mut end = HEADER_BYTES as u64;
        with_type!(key_bytes, Key => self.levels::<Key>(&mut end).for_each(drop), 4 => u32, _ => u64);
        end as usize
    }

    pub(super) fn append_to(&self, list: &mut LaunchList<'_>, key: &SortKey, kind: ValueKind, operands: Operands<'_>) -> Result<()> {
        let Operands { input, keys, values, scratch, .. } = operands;
        let lengths = [input.unwrap_or(&keys.current).length(), values.current.length()];
        let sortedness = list.control()?.sort().sortedness();
        let check = OrderCheck { sortedness, order: Global::at(scratch) };
        let (multiprocessors, mut end) = (list.stream.device().tuning().grid(1) as u32, scratch + HEADER_BYTES as u64);
        let (mut from_keys, mut from_values) = (input.unwrap_or(&keys.current), &values.current);
        // Values that move in place go through the alternate buffer, unless other blocks are reading that.
        let staging = Global::at(values.alternate.address);

        macro_rules! partition {
            ($key:ty) => {{
                let (ranking, mut previous) = (key.ranking::<$key>(), Level::NONE);
                for (later_levels, level) in (0..self.levels).rev().zip(self.levels(&mut end)) {
                    with_size!(knob(5, 2), SIZE => list.push_raw(ChooseSplitters::<$key, SIZE> {
                        keys: InputKeys { span: Region::span(from_keys), value_count: lengths[1] },
                        ranking,
                        previous,
                        level,
                        check,
                        is_last_level: later_levels == 0,
                        oversampling: self.oversampling,
                        seed: self.seed,
                        multiprocessors,
                    }), 0, 2);
                    let [to_keys, to_values] = [keys, values].map(|buffers| output_of(buffers, later_levels));
                    with_size!(self.partition_size, SIZE => with_values!(kind, (from_values, to_values, staging), values => {
                        let columns = Columns { keys: words(from_keys, to_keys), values };
                        list.push_raw(Partition::<$key, _, SIZE> { columns, lengths, ranking, previous, level, check, prefetch_distance: if later_levels + 1 == self.levels { 0 } else { knob(6, 96) } })
                    }), 0, 1, 2);
                    (from_keys, from_values, previous) = (to_keys, to_values, level);
                }
                previous
            }};
        }
        macro_rules! finish {
            ($key:ty, $level:expr, $($size:literal),*) => {{
                let (level, staging) = ($level, Global::NULL);
                with_size!(self.local_size, SIZE => with_values!(local_values(key, kind), (from_values, &values.current, staging), values => {
                    let columns = Columns { keys: words(from_keys, &keys.current), values };
                    let (ranking, writes_keys) = (key.ranking(), input.is_none());
                    list.push_raw(LocalSort::<$key, _, SIZE> { columns, lengths, ranking, level, check, writes_keys, prefetch_distance: knob(7, 132) })
                }), $($size),*)
            }};
        }
        match key.kind.bytes {
            4 => finish!(u32, partition!(u32), 0, 1),
            _ => finish!(u64, partition!(u64), 0, 1),
        }
        Ok(())
    }
}

/// The buffer that a level writes. The levels take turns, such that the last leaves the current buffer free for the local sort.
fn output_of(buffers: &DoubleBuffer, later_levels: u32) -> &Region {
    if later_levels.is_multiple_of(2) { &buffers.alternate } else { &buffers.current }
}

/// The kind of value whose local sort suits. Keys that can tie without being identical need a stable one, even with no values.
fn local_values(key: &SortKey, values: ValueKind) -> ValueKind {
    if values == ValueKind::None && !key.tells_all_apart() { ValueKind::Words32 } else { values }
}

/// The addresses are null if the regions' items take no memory.
fn words<W: Copy>(from: &Region, to: &Region) -> Words<W> {
    let [from, to] = [from, to].map(|region| Global::at(if region.item_bytes == 0 { 0 } else { region.address }));
    Words { from, to }
}
