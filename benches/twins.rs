//! Times awkward input beside its aligned or uniform twin: `cargo bench --bench twins`. CUB has no peer for most of it.

#[expect(dead_code, reason = "the twins draw their own numbers")]
mod support;

use support::{Result, Stopwatch, samples};
use upthrust::prelude::*;
use upthrust::{Element, Number};

/// The size of an input.
const BYTES: usize = 256 << 20;

const ROUNDS: usize = 7;

/// The median time of `work` in microseconds. `reset` comes before each round.
fn time<S>(
    watch: &Stopwatch,
    state: &mut S,
    reset: impl Fn(&mut S) -> upthrust::Result<()>,
    work: impl Fn(&mut S) -> upthrust::Result<()>,
) -> Result<f64> {
    let round = |_| {
        reset(state)?;
        watch.time(|| Ok(work(state)?))
    };
    let mut times = (0..ROUNDS).map(round).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[ROUNDS / 2].as_secs_f64() * 1e6)
}

fn time_alone(watch: &Stopwatch, mut work: impl FnMut() -> upthrust::Result<()>) -> Result<f64> {
    time(watch, &mut work, |_| Ok(()), |work| work())
}

fn report(case: &str, work: &[&str], times: &[f64], twins: &[f64]) {
    for ((work, time), twin) in work.iter().zip(times).zip(twins) {
        println!(
            "{work:<15} {case:<28} {time:>9.1} us, twin {twin:>9.1} us, {:.2} times as long",
            time / twin
        );
    }
}

fn uniform<T: Number>(stream: &Stream, len: usize, range: std::ops::Range<T>) -> Result<DeviceVec<T>> {
    let mut items = DeviceVec::zeros(stream, len)?;
    items.fill_uniform(range, fastrand::u64(..))?;
    Ok(items)
}

/// A mask of which half is set.
fn mask(stream: &Stream, len: usize) -> Result<DeviceVec<bool>> {
    samples(stream, len, fastrand::Rng::bool)
}

const ITEM_WORK: [&str; 4] = ["sort's values", "filter_by_mask", "gather", "fill"];

fn with_items<T: Element>(watch: &Stopwatch, len: usize, item: T) -> Result<[f64; 4]> {
    let stream = &watch.stream;
    let (keys, mask) = (uniform(stream, len, 0..len as u32)?, mask(stream, len)?);
    let items = DeviceVec::filled(stream, item, len)?;
    let (mut out, mut count) = (items.try_clone()?, DeviceValue::new(stream, 0)?);
    Ok([
        time(
            watch,
            &mut (keys.try_clone()?, &mut out),
            |on| on.0.copy_from(&keys),
            |on| on.0.sort_with_values(on.1),
        )?,
        time_alone(watch, || items.filter_by_mask(&mask).write_to_counted(&mut out, &mut count))?,
        time_alone(watch, || items.gather(&keys).write_to(&mut out))?,
        time_alone(watch, || out.fill(item))?,
    ])
}

fn item_sizes<const ODD: usize, const EVEN: usize>(watch: &Stopwatch) -> Result<()> {
    let len = BYTES / EVEN;
    let (odd, even) = (with_items(watch, len, [1u8; ODD])?, with_items(watch, len, [1u8; EVEN])?);
    report(&format!("{ODD} bytes, not {EVEN}"), &ITEM_WORK, &odd, &even);
    Ok(())
}

const VIEW_WORK: [&str; 8] =
    ["copy", "sum", "scan", "filter", "filter_by_mask", "position", "histogram", "sort"];

fn views<T: Number>(watch: &Stopwatch, [zero, one, middle, most]: [T; 4]) -> Result<()> {
    let (stream, len) = (&watch.stream, BYTES / size_of::<T>());
    let (items, mask) = (uniform(stream, len + 1, one..most)?, mask(stream, len + 1)?);
    let (mut out, mut counts) = (items.try_clone()?, DeviceVec::<usize>::zeros(stream, 100)?);
    let mut count = DeviceValue::new(stream, 0)?;
    let mut from = |first: usize| -> Result<[f64; 8]> {
        let range = first..first + len;
        let (items, mask, mut out) =
            (items.slice(range.clone()), mask.slice(range.clone()), out.slice_mut(range));
        Ok([
            time_alone(watch, || out.copy_from(&items))?,
            time_alone(watch, || items.sum().write_to(&mut out.slice_mut(..1)))?,
            time_alone(watch, || items.inclusive_sum().write_to(&mut out))?,
            time_alone(watch, || items.filter(Is::lt(middle)).write_to_counted(&mut out, &mut count))?,
            time_alone(watch, || items.filter_by_mask(&mask).write_to_counted(&mut out, &mut count))?,
            time_alone(watch, || items.position(Is::eq(zero)).unwrap_or(0).write_to(&mut count))?,
            time_alone(watch, || items.histogram(zero..most, 100).write_to(&mut counts))?,
            time(watch, &mut out, |out| out.copy_from(&items), |out| out.sort())?,
        ])
    };
    report(&format!("{}, one item in", std::any::type_name::<T>()), &VIEW_WORK, &from(1)?, &from(0)?);
    Ok(())
}

fn hot_bins(watch: &Stopwatch) -> Result<()> {
    const BINS: u32 = 1 << 20;
    let (stream, len) = (&watch.stream, BYTES / 4);
    let mut counts = DeviceVec::<usize>::zeros(stream, BINS as usize)?;
    let mut with = |bin: &dyn Fn(usize) -> u32| {
        let items = DeviceVec::from_slice(stream, &Vec::from_iter((0..len).map(bin)))?;
        time_alone(watch, || items.histogram(0..BINS, BINS as usize).write_to(&mut counts))
    };
    let cases: [(&str, &dyn Fn(usize) -> u32); 3] = [
        ("8 hot bins, 65,536 apart", &|_| fastrand::u32(..8) << 16),
        ("cold bins, then a hot one", &|index| if index < len / 2 { fastrand::u32(..BINS) } else { 7 }),
        ("Zipf's law", &|_| (f64::from(BINS).powf(fastrand::f64()) as u32).reverse_bits() >> 12),
    ];
    let twin = with(&|_| fastrand::u32(..BINS))?;
    cases
        .into_iter()
        .try_for_each(|(case, bin)| with(bin).map(|time| report(case, &["histogram"], &[time], &[twin])))
}

fn large_write(watch: &Stopwatch) -> Result<()> {
    let item = [[7u8; 1 << 16]];
    let mut items = DeviceVec::from_slice(&watch.stream, &item)?;
    let write = time_alone(watch, || items.write(0, item[0]))?;
    report(
        "64 KiB, not an upload",
        &["write"],
        &[write],
        &[time_alone(watch, || items.copy_from_slice(&item))?],
    );
    Ok(())
}

fn small_write(watch: &Stopwatch) -> Result<()> {
    let (mut odd, mut even) = (DeviceVec::zeros(&watch.stream, 1)?, DeviceVec::zeros(&watch.stream, 1)?);
    let times =
        [time_alone(watch, || odd.write(0, [7u32; 3]))?, time_alone(watch, || even.write(0, [7u32; 4]))?];
    report("12 bytes, not 16", &["write"], &times[..1], &times[1..]);
    Ok(())
}

fn narrow_keys<const ODD: usize, const EVEN: usize>(watch: &Stopwatch) -> Result<()> {
    fn sort<const BYTES: usize>(watch: &Stopwatch, keys: &DeviceVec<u16>) -> Result<f64> {
        let mut on = (keys.try_clone()?, DeviceVec::filled(&watch.stream, [1u8; BYTES], keys.len())?);
        time(watch, &mut on, |on| on.0.copy_from(keys), |on| on.0.sort_with_values(&mut on.1))
    }
    let keys = uniform(&watch.stream, BYTES / EVEN, 0..u16::MAX)?;
    let case = format!("{ODD} bytes, not {EVEN}, u16 keys");
    report(&case, &["sort's values"], &[sort::<ODD>(watch, &keys)?], &[sort::<EVEN>(watch, &keys)?]);
    Ok(())
}

fn main() -> Result<()> {
    let watch = &Stopwatch::new().map_err(|error| format!("the benchmarks need a GPU: {error}"))?;
    println!("device: {}", watch.stream.device());
    item_sizes::<3, 4>(watch)?;
    item_sizes::<7, 8>(watch)?;
    item_sizes::<12, 16>(watch)?;
    item_sizes::<17, 16>(watch)?;
    item_sizes::<65, 64>(watch)?;
    item_sizes::<4097, 4096>(watch)?;
    views::<u8>(watch, [0, 1, 100, 200])?;
    views::<u32>(watch, [0, 1, 1 << 30, 1 << 31])?;
    hot_bins(watch)?;
    narrow_keys::<3, 4>(watch)?;
    narrow_keys::<12, 16>(watch)?;
    narrow_keys::<17, 16>(watch)?;
    small_write(watch)?;
    large_write(watch)
}
