use upthrust::gpu::*;

#[pipeline]
pub fn lookups(needles: Slice<u32>, sorted: Slice<u32>) -> impl Sequence<(usize, u32, u32)> {
    needles.iter().map(move |needle| {
        let place = sorted.partition_point(|&item| item < needle);
        (
            place,
            sorted.get(place).unwrap_or(7),
            if place > 0 { sorted[place - 1] } else { sorted.len() as u32 },
        )
    })
}

#[pipeline(for T in [u32, i32, u64, i64, f32, f64])]
pub fn summarise<T: AtomicNumber>(items: Slice<T>, bins: Slice<u8>, out: SliceMut<T>) -> impl Effect {
    let out = out.into_atomic();
    items.iter().zip(bins).for_each(move |(item, bin)| {
        let first = 4 * usize::from(bin);
        out.fetch_add(first, item);
        out.fetch_sub(first + 1, item);
        out.fetch_min(first + 2, item);
        out.fetch_max(first + 3, item);
    })
}

/// Gives the items that have claimed their slot, each with what it has swapped out of the last.
#[pipeline]
pub fn claim(items: Slice<u64>, bits: SliceMut<u64>, slots: SliceMut<u64>) -> impl Sequence<(u64, u64)> {
    let (bits, slots) = (bits.into_atomic(), slots.into_atomic());
    items.iter().filter_map(move |item| {
        bits.fetch_and(0, item);
        bits.fetch_or(1, item);
        bits.fetch_xor(2, item);
        let slot = item as usize % slots.len();
        slots.compare_exchange(slot, 0, item).ok().map(|_| (slots.load(slot), bits.swap(3, item)))
    })
}

/// Through the trait, so that both sides use the same code. These give the same bits as std's.
pub fn exact<T: Float>(x: T, y: T) -> [T; 14] {
    let roundings = [x.floor(), x.ceil(), x.trunc(), x.round(), x.round_ties_even(), x.fract()];
    let [a, b, c, d, e, f] = roundings;
    [
        a,
        b,
        c,
        d,
        e,
        f,
        x.abs().sqrt(),
        x.mul_add(y, x),
        x * y + x,
        x.fmod(y),
        x.rem_euclid(y),
        x.div_euclid(y),
        x.min(y),
        x.max(y),
    ]
}

#[pipeline(for T in [f32, f64])]
pub fn exact_maths<T: Float>(xs: Slice<T>, ys: Slice<T>) -> impl Sequence<[T; 14]> {
    xs.iter().zip(ys).map(|(x, y)| exact(x, y))
}

/// On the host these are std's methods, and on the GPU those of the trait.
pub fn rounded(x: f64) -> [f64; 23] {
    let (sin, cos) = x.sin_cos();
    [
        sin,
        cos,
        x.tan(),
        x.asin(),
        x.acos(),
        x.atan(),
        x.atan2(-2.0),
        x.sinh(),
        x.cosh(),
        x.tanh(),
        x.asinh(),
        (x + 1.0).acosh(),
        x.atanh(),
        x.exp(),
        x.exp2(),
        x.exp_m1(),
        x.ln() + x.log2() + x.log10(),
        x.ln_1p(),
        x.log(3.0),
        x.cbrt(),
        x.hypot(2.0),
        x.powf(1.7),
        x.powi((x * 20.0) as i32 - 10),
    ]
}

#[pipeline]
pub fn rounded_maths(xs: Slice<f64>) -> impl Sequence<[f64; 23]> {
    xs.iter().map(rounded)
}

#[pipeline]
pub fn single_maths(xs: Slice<f32>) -> impl Sequence<[f32; 8]> {
    xs.iter()
        .map(|x| [x.exp(), x.ln(), x.sin(), x.cos(), x.fast_exp(), x.fast_ln(), x.fast_sin(), x.fast_cos()])
}

pub fn draw(seed: u64, index: usize) -> (u32, u64, usize, f32, f64, f32, f64) {
    let mut random = Random::new(seed, index);
    (
        random.u32(),
        random.u64(),
        random.below(10),
        random.f32(),
        random.f64(),
        random.normal_f32(),
        random.normal_f64(),
    )
}

#[pipeline]
pub fn draws(seed: u64, count: usize) -> impl Sequence<(u32, u64, usize, f32, f64, f32, f64)> {
    range(0..count).map(move |index| draw(seed, index))
}

#[pipeline]
pub fn with_prefix(names: Slice<[u8; 40]>, pattern: [u8; 40], len: usize) -> impl Sequence<(bool, i8, u64)> {
    names.iter().map(move |name| {
        let wide = u128::from_le_bytes(core::array::from_fn(|byte| name[byte]));
        (
            name[..len] == pattern[..len],
            name[..len].cmp(&pattern[..len]) as i8,
            (wide / (len as u128 * 3 + 1)) as u64,
        )
    })
}
