//! Keys like those that programs sort. Drawing them is not timed.
//!
//! No float here is a NaN or a negative zero, since the libraries order those differently.

use upthrust::gpu::*;

/// A kind of keys. Each is for the type that its description starts with.
#[derive(Clone, Copy, Element)]
#[repr(u8)]
pub enum RealKeys {
    /// Any integer type: uniform.
    Uniform,
    /// `f32`: uniform in [0, 1).
    Fractions,
    /// `i32`: uniform within 1,000 of zero.
    Thousands,
    /// `i64`: uniform within a million of zero.
    Millions,
    /// `i32`: uniform, with 1% zeros.
    SomeZeros,
    /// `i64`: hashes, with 0.2% `MAX`.
    Sentinels,
    /// `i32`: sorted, with 1% replaced at random.
    NearlySorted,
    /// `i64`: the edges of an R-MAT graph, with the source in the upper half and the target in the lower.
    Edges,
    /// `i64`: eight letters, of which some are far commoner than others.
    Text,
    /// `f16`: normal.
    Activations,
    /// `f64`: log-normal prices in whole cents, of which half end in 99.
    Prices,
    /// `u64`: log-normal sizes of files, from a few bytes to gigabytes.
    Sizes,
    /// `i64`: the ids of a table with a quarter as many rows.
    Ids,
    /// `u32`: sorted runs of 65,536.
    Runs,
    /// `u64`: Gaussian splats, with a tile of the screen in the upper half and an `f32` depth in the lower.
    Splats,
    /// `f64`: normal temperatures in kelvin, which share their sign and their exponent.
    Measurements,
    /// `i32`: days within ten years, with 30% `MIN` for null.
    Dates,
    /// `f32`: latitudes around 200 cities.
    Latitudes,
    /// `f32`: normal logits, with 90% masked to -∞.
    MaskedLogits,
    /// `u32`: IPv4 addresses in networks whose sizes follow Zipf's law.
    Addresses,
    /// `u64`: the addresses of pages in two mappings that lie far apart.
    Pages,
    /// `f64`: log-uniform over 200 powers of two.
    Magnitudes,
    /// `u32`: counts with a Pareto tail, of which most are 0 or 1.
    Counts,
    /// `i64`: times in nanoseconds that arrive up to a thousand places late.
    LateEvents,
    /// `u64`: one of 50 shards in the upper 16 bits, and a 24-bit row in the lowest.
    ShardedRows,
    /// `u8`: the pixels of a picture that is mostly dark.
    Pixels,
}

/// The bits of a key.
pub trait KeyBits: Element {
    fn low_bits_of(word: u64) -> Self;
}

macro_rules! key_bits {
    ($($type:ty),*) => {$(
        impl KeyBits for $type {
            fn low_bits_of(word: u64) -> Self {
                word as Self
            }
        }
    )*};
}

key_bits!(u8, u16, u32, u64);

/// Fills `keys` with the bits of keys of this `kind`, whose type must be as wide as a `B`.
#[pipeline(for B in [u8, u16, u32, u64])]
pub fn draw_real_keys<B: KeyBits>(keys: SliceMut<B>, kind: RealKeys, seed: u64) -> impl Effect {
    let len = keys.len();
    keys.fill_with(move |index| B::low_bits_of(key(kind, seed, index, len)))
}

fn key(kind: RealKeys, seed: u64, index: usize, len: usize) -> u64 {
    let mut random = Random::new(seed, index);
    let (any, chance, fraction, normal) = (random.u64(), random.f32(), random.f32(), random.normal_f32());
    let (mut below, shared) = (|len| random.below(len) as u64, |number| Random::new(!seed, number as usize));
    let (single, double) =
        (|real: f32| u64::from((real + 0.0).to_bits()), |real: f64| (real + 0.0).to_bits());
    let zipf = |bits: f32| Float::exp2(fraction * bits) as u64;
    match kind {
        RealKeys::Uniform => any,
        RealKeys::Fractions => single(fraction),
        RealKeys::Thousands => below(2000).wrapping_sub(1000),
        RealKeys::Millions => below(2_000_000).wrapping_sub(1_000_000),
        RealKeys::SomeZeros if chance < 0.01 => 0,
        RealKeys::Sentinels if chance < 0.002 => i64::MAX as u64,
        RealKeys::NearlySorted if chance >= 0.01 => (((index as u64) << 32) / len as u64) ^ 1 << 31,
        RealKeys::SomeZeros | RealKeys::Sentinels | RealKeys::NearlySorted => any,
        RealKeys::Edges => (0..(len / 16).max(2).ilog2()).fold(0, |edge, _| edge << 1 | quadrant(below(100))),
        RealKeys::Text => (0..8).fold(0, |text, _| text << 8 | letter(below(26) * below(27) / 26)),
        RealKeys::Activations => {
            f16::from_f32(if normal.abs() < 1e-7 { 0.0 } else { normal }).to_bits().into()
        }
        RealKeys::Prices => {
            let cents = Float::exp2(11.0 + 2.0 * normal) as u64;
            double((if chance < 0.5 { cents / 100 * 100 + 99 } else { cents }) as f64 / 100.0)
        }
        RealKeys::Sizes => Float::exp2(14.0 + 4.0 * f64::from(normal)) as u64,
        RealKeys::Ids => 1_000_000 + below(len / 4 + 1),
        RealKeys::Runs => (index as u64) << 16 | any & 0xffff,
        RealKeys::Splats => {
            ((4080.0 + 1200.0 * normal) as u64).min(8159) << 32 | single(Float::exp2(6.0 * fraction))
        }
        RealKeys::Measurements => double(293.15 + 5.0 * (f64::from(normal) + any as f64 * 1e-26)),
        RealKeys::Dates if chance < 0.3 => i32::MIN as u64,
        RealKeys::Dates => 17_000 + below(3653),
        RealKeys::Latitudes => single(110.0 * shared(below(200)).f32() - 45.0 + 0.1 * normal),
        RealKeys::MaskedLogits => single(if chance < 0.9 { f32::NEG_INFINITY } else { 4.0 * normal }),
        RealKeys::Addresses => shared(zipf(14.0)).u64() << 12 | any & 0xfff,
        RealKeys::Pages => {
            (if chance < 0.8 { 0x7f3a_0000_0000 } else { 0x55d0_0000_0000 }) + (below(1 << 24) << 12)
        }
        RealKeys::Magnitudes => (923 + below(200)) << 52 | any >> 12,
        RealKeys::Counts => (1.0 / (1.0 - fraction)) as u64 - 1,
        RealKeys::LateEvents => 1_780_000_000_000_000_000 + 1000 * index as u64 - below(1_000_000),
        RealKeys::ShardedRows => shared(below(50)).u64() << 48 | any & 0xff_ffff,
        RealKeys::Pixels => (256.0 * fraction * chance * chance) as u64,
    }
}

/// The next bit of an edge's source and of its target, with the chances of the Graph 500 benchmark.
fn quadrant(percentile: u64) -> u64 {
    match percentile {
        0..57 => 0,
        57..76 => 1,
        76..95 => 1 << 32,
        _ => 1 << 32 | 1,
    }
}

/// The letter of this rank, below 26, in a fixed order that is not the alphabet's.
fn letter(rank: u64) -> u64 {
    u64::from(b'a') + (4 + 15 * rank) % 26
}
