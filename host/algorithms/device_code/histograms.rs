use upthrust::__private::{InRange, partition_point};
use upthrust::gpu::*;

use super::{Ranking, Real, Word};

/// Bins per integer: a whole part, and a fraction that has been rounded up to twice the bits of an integer.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Scale {
    pub whole: u64,
    /// The first 64 bits after the point, then the next.
    pub fraction: [u64; 2],
}

#[pipeline(erased, for B in [u8, u16, u32, u64])]
pub fn histogram_of_integers<B: Word>(
    items: Slice<B>,
    range: InRange<B>,
    scale: Scale,
    bins: usize,
) -> impl Sequence<usize> {
    let bin = move |item: B| {
        let offset: u64 = range.encoding.encode(item).wrapping_sub(range.first).into();
        let [high, low] = scale.fraction.map(|word| u128::from(offset) * u128::from(word));
        let fraction = (high + if size_of::<B>() == 8 { low >> 64 } else { 0 }) >> 64;
        (offset <= range.span.into()).then(|| offset * scale.whole + fraction as u64)
    };
    items.iter().filter_map(bin).histogram(bins)
}

/// A type in which the bin of a float is guessed.
pub trait Guess: Float + Sync {
    const EPSILON: f64;
    const MIN_POSITIVE: f64;

    fn narrow(number: f64) -> Self;

    /// A whole number that is below the mantissa's range, as an index. A negative one is past all such indices.
    fn wrap(self) -> usize;
}

macro_rules! guesses {
    ($($float:ident: $integer:ident),*) => {$(
        impl Guess for $float {
            const EPSILON: f64 = $float::EPSILON as f64;
            const MIN_POSITIVE: f64 = $float::MIN_POSITIVE as f64;

            #[inline(always)]
            fn narrow(number: f64) -> Self {
                number as Self
            }

            #[inline(always)]
            fn wrap(self) -> usize {
                (self as $integer).cast_unsigned() as usize
            }
        }
    )*};
}

guesses!(f32: i32, f64: i64);

/// Bins of one width, with the edges that [`edge`](Self::edge) gives.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct FloatBins {
    pub start: f64,
    /// The least and the greatest number that are counted.
    pub first: f64,
    pub last: f64,
    pub width: f64,
    pub bins: usize,
    /// The bins over the width.
    pub scale: f64,
    /// By how many bins a guess from the scale can miss.
    pub slack: f64,
}

impl FloatBins {
    #[inline(always)]
    fn edge(&self, bin: usize) -> f64 {
        self.start + self.width * bin as f64 / self.bins as f64
    }

    /// Gives the bin of a number that is far enough from every edge for arithmetic of its own width to tell.
    #[inline(always)]
    fn clear_bin_of<F: Guess>(&self) -> impl Fn(F) -> Option<usize> + Sync + use<F> {
        let slack = self.slack + 4.0 * F::EPSILON * self.bins as f64;
        let scale = if self.scale >= F::MIN_POSITIVE { self.scale } else { f64::NAN };
        let [start, scale, half, margin] = [self.start, scale, 0.5, 0.5 - slack].map(F::narrow);
        move |number| {
            let guess = (number - start) * scale;
            let is_clear = Float::abs(guess - Float::floor(guess) - half) < margin;
            is_clear.then(|| Float::floor(guess).wrap())
        }
    }

    #[inline(always)]
    fn bin_of(&self, number: f64) -> Option<usize> {
        if !(self.first..=self.last).contains(&number) {
            return None;
        }
        // A guess that is not a number makes all the bins candidates.
        let guess = (number - self.start) * self.scale;
        let [first, last] =
            [(guess - self.slack).max(0.0), (guess + self.slack).min(f64::INFINITY)].map(|bin| bin as usize);
        let last = last.min(self.bins - 1);
        Some(partition_point(first.min(last)..last, |bin| self.edge(bin + 1) <= number))
    }
}

#[pipeline(erased, for T in [f16, bf16, f32, f64])]
pub fn histogram_of_floats<T: Real<Total: Guess>>(items: Slice<T>, bins: FloatBins) -> impl Sequence<usize> {
    let clear_bin_of = bins.clear_bin_of();
    let bin_of = move |number: T::Total| {
        clear_bin_of(number).unwrap_or_else(|| bins.bin_of(number.into()).unwrap_or(usize::MAX))
    };
    items.iter().map(move |item| bin_of(item.to_total())).histogram(bins.bins)
}

#[pipeline(erased, for B in [u8, u16, u32, u64])]
pub fn histogram_between<B: Word>(
    items: Slice<B>,
    edges: Slice<B>,
    order: Ranking<B>,
    bins: usize,
) -> impl Sequence<usize> {
    // A zero ranks as 0.0, which neither zero among the edges is above.
    let bin = move |rank| edges.partition_point(|&edge| order.encoding.encode(edge) <= rank);
    let bins_after = items.iter().map(move |item| bin(order.rank(item)));
    bins_after.filter(move |&after| after < edges.len()).map(|after| after.wrapping_sub(1)).histogram(bins)
}
