//! Keys with simple distributions, in any of three types. Drawing them is not timed.

use upthrust::gpu::*;

/// How the keys of a sort are spread.
#[derive(Clone, Copy, Element)]
#[repr(u8)]
pub enum Spread {
    Uniform,
    Normal,
    /// The nth commonest key is drawn with a chance that falls as 1/n.
    Zipf,
    /// There are sixteen distinct keys.
    FewValues,
    Equal,
    Sorted,
    Reversed,
    /// The AND of four random words.
    Sparse,
    /// Times within one day: in seconds since 1970, or for 64 bits in nanoseconds.
    Timestamps,
    /// The Morton codes of points in 64 clusters.
    Morton,
    /// Uniform, with about ten copies of each.
    TenOfEach,
}

/// A key of a sort. An integer is made from a word of its own width, and a float from a number.
pub trait Key: Element {
    fn of(word: u64, number: Option<f32>) -> Self;
}

impl Key for u32 {
    fn of(word: u64, _: Option<f32>) -> Self {
        word as Self
    }
}

impl Key for u64 {
    fn of(word: u64, _: Option<f32>) -> Self {
        word
    }
}

impl Key for f32 {
    fn of(word: u64, number: Option<f32>) -> Self {
        number.unwrap_or(word as Self) + 0.0
    }
}

/// Fills `keys` with the given spread.
#[pipeline(for K in [u32, u64, f32])]
pub fn draw_keys<K: Key>(keys: SliceMut<K>, spread: Spread, seed: u64) -> impl Effect {
    let (len, bits) = (keys.len(), 8 * size_of::<K>() as u32);
    keys.fill_with(move |index| {
        let (mut random, most) = (Random::new(seed, index), u64::MAX >> (64 - bits));
        let (any, normal) = (random.u64() & most, random.normal_f32());
        let scattered = |rank: usize| Random::new(!seed, rank).u64() & most;
        let (word, number) = match spread {
            Spread::Uniform => (any, Some(2.0 * random.f32() - 1.0)),
            Spread::Normal => {
                (((0.5 + f64::from(normal) / 16.0) * most as f64) as u64 ^ any >> 24, Some(normal))
            }
            Spread::Zipf => (scattered(Float::exp2(random.f32() * len.ilog2() as f32) as usize), None),
            Spread::FewValues => (scattered(random.below(16)), None),
            Spread::TenOfEach => (scattered(random.below(len / 10 + 1)), None),
            Spread::Equal => (scattered(0), None),
            Spread::Sorted => (most / len as u64 * index as u64, None),
            Spread::Reversed => (most - most / len as u64 * index as u64, None),
            Spread::Sparse => (any & random.u64() & random.u64() & random.u64(), None),
            Spread::Timestamps => {
                let ticks = if bits == 64 { 1_000_000_000 } else { 1 };
                (1_780_000_000 * ticks + random.below(86_400 * ticks as usize) as u64, None)
            }
            Spread::Morton => (morton(Random::new(!seed, random.below(64)), random, bits / 3), None),
        };
        K::of(word, number)
    })
}

/// The Morton code of a point near the one that `centre` draws, with `bits` bits for each axis.
fn morton(mut centre: Random, mut random: Random, bits: u32) -> u64 {
    (0..3).fold(0, |code, axis| {
        let place = ((0.1 + 0.8 * centre.f32() + 0.01 * random.normal_f32()) * (1 << bits) as f32) as u64;
        (0..bits).fold(code, |code, bit| code | (place >> bit & 1) << (3 * bit + axis))
    })
}
