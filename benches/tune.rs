//! Tries other values for each field of the card's policy, and prints the best policy: `cargo bench --bench tune`.
//!
//! A policy is an argument of the kernels, so nothing is compiled. Each candidate's outputs must equal those of the present policy.

#[expect(dead_code, reason = "the sweep needs only the stopwatch")]
mod support;

use support::{Result, Stopwatch};
use upthrust::prelude::*;
use upthrust_kernels::tuning::Policy;

const LENS: [usize; 2] = [5_000_000, 100_000_000];

const ROUNDS: usize = 7;

/// A candidate must be this much quicker than the present value to replace it, since less may be noise.
const MIN_GAIN: f64 = 1.03;

/// How often each value is measured, with new buffers and in turn with the others. The least times count.
const TURNS: usize = 4;

/// The buffers of one run. All start with the same items, whatever the policy.
struct Data {
    input: DeviceVec<u32>,
    /// Rising keys, in runs of about 16.
    keys: DeviceVec<u32>,
    output: DeviceVec<u32>,
    values: DeviceVec<u32>,
    narrow: DeviceVec<u16>,
    indices: DeviceVec<usize>,
    count: DeviceValue<usize>,
}

type Work = fn(&mut Data) -> upthrust::Result<()>;

/// One field of a policy, the values to try, and the work that depends on it.
struct Field {
    name: &'static str,
    place: fn(&mut Policy) -> &mut u8,
    candidates: &'static [u8],
    work: Work,
}

macro_rules! fields {
    ($($name:ident in $candidates:expr => $work:expr;)*) => {
        [$(Field { name: stringify!($name), place: |policy| &mut policy.$name, candidates: &$candidates, work: $work }),*]
    };
}

const HISTOGRAM: Work = |on| on.input.histogram(0..u32::MAX, 256).write_to(&mut on.indices);

const FIELDS: [Field; 9] = fields! {
    scan_tile_kib in [8, 24, 40, 60] => |on| on.input.inclusive_sum().write_to(&mut on.output);
    filter_tile_kib in [12, 20, 28, 36, 44, 56] => |on| on.input.filter(Is::lt(1 << 31)).write_to_counted(&mut on.output, &mut on.count);
    segments_tile_kib in [12, 20, 36, 52] => |on| {
        on.input.chunk_by_key(&on.keys).sum().write_to_counted((&mut on.output, &mut on.values), &mut on.count)
    };
    reduce_blocks in [2, 4, 8, 16] => |on| on.input.sum().write_to(&mut on.output.slice_mut(..1));
    histogram_blocks in [2, 3, 4, 6, 8] => HISTOGRAM;
    histogram_kib in [4, 8, 16, 32] => HISTOGRAM;
    top_k_spare in [2, 4, 8, 16] => |on| on.input.chunks(50_000).k_largest(50).write_to((&mut on.indices, &mut on.output));
    sample_sort_kib in [32, 49, 81, 113] => |on| on.output.sort_with_values(&mut on.values);
    radix_sort_kib in [32, 49, 99, 163, 227] => |on| on.narrow.sort_with_values(&mut on.values);
};

impl Data {
    fn new(stream: &Stream, len: usize) -> upthrust::Result<Self> {
        let zeros = || DeviceVec::<u32>::zeros(stream, len);
        let (mut input, mut keys) = (zeros()?, zeros()?);
        input.fill_uniform(.., 1)?;
        keys.fill_uniform(0..len as u32 / 16, 2)?;
        keys.sort()?;
        let (narrow, indices) = (DeviceVec::zeros(stream, len)?, DeviceVec::zeros(stream, len / 1000)?);
        Ok(Self {
            input,
            keys,
            output: zeros()?,
            values: zeros()?,
            narrow,
            indices,
            count: DeviceValue::new(stream, 0)?,
        })
    }

    fn reset(&mut self) -> upthrust::Result<()> {
        self.output.copy_from(&self.input)?;
        self.values.copy_from(&self.keys)?;
        self.narrow.fill_uniform(.., 3)
    }

    /// A checksum of each output. The sum of the running sums depends on the order of the items.
    fn checksums(&self) -> upthrust::Result<[usize; 4]> {
        let of = |items: &DeviceVec<u32>| Ok(items.inclusive_sum().collect()?.sum().get()? as usize);
        Ok([
            of(&self.output)?,
            of(&self.values)?,
            self.indices.inclusive_sum().collect()?.sum().get()?,
            self.count.get()?,
        ])
    }
}

/// The median time of `work` in microseconds at each length, and the checksums of its outputs.
fn measure(policy: Policy, work: Work) -> Result<(Vec<f64>, Vec<[usize; 4]>)> {
    let stopwatch = Stopwatch::on(&Device::cuda(0)?.retuned(|tuning| tuning.policy = policy)?)?;
    let at = |len| {
        let (mut data, mut times) = (Data::new(&stopwatch.stream, len)?, Vec::new());
        for _ in 0..ROUNDS {
            data.reset()?;
            times.push(stopwatch.time(|| Ok(work(&mut data)?))?);
        }
        times.sort();
        Ok((times[ROUNDS / 2].as_secs_f64() * 1e6, data.checksums()?))
    };
    LENS.into_iter().map(at).collect()
}

/// Sets one field of `policy` to its best value.
fn tune(policy: &mut Policy, field: &Field) -> Result<()> {
    let (present, expected) = (*(field.place)(policy), measure(*policy, field.work)?.1);
    let others = field.candidates.iter().copied().filter(|&value| value != present);
    let mut results =
        Vec::from_iter([present].into_iter().chain(others).map(|value| (value, [f64::INFINITY; LENS.len()])));
    for _ in 0..TURNS {
        for (value, least) in &mut results {
            *(field.place)(policy) = *value;
            let (times, found) = measure(*policy, field.work)?;
            if found != expected {
                return Err(format!("the outputs differ with {policy:?}").into());
            }
            least.iter_mut().zip(times).for_each(|(least, time)| *least = least.min(time));
        }
    }

    println!("{}, now {present}", field.name);
    let mean = |times: &[f64]| times.iter().product::<f64>().powf(1.0 / times.len() as f64);
    let mut best = (present, MIN_GAIN);
    for (value, times) in &results {
        let gain = mean(&results[0].1) / mean(times);
        println!("  {value:>3}: {times:.1?}, {gain:.2}x");
        best = if gain > best.1 { (*value, gain) } else { best };
    }
    *(field.place)(policy) = best.0;
    Ok(())
}

fn main() -> Result<()> {
    let device = Device::cuda(0).map_err(|error| format!("the sweep needs a GPU: {error}"))?;
    println!("{device}; microseconds for each of {LENS:?} items");
    let mut policy = device.tuning().policy;
    FIELDS.iter().try_for_each(|field| tune(&mut policy, field))?;
    println!("\nFor POLICIES in gpu-kernels/src/tuning/policy.rs:\n\n    {policy:?},");
    Ok(())
}
