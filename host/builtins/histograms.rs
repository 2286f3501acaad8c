//! Histograms.

use upthrust::__private::{InRange, partition_point, words_of};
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

impl Scale {
    /// The bin of an integer, if it is in `range`.
    #[inline(always)]
    fn bin_of<B: Word>(self, range: InRange<B>, item: B) -> Option<u64> {
        let offset: u64 = range.encoding.encode(item).wrapping_sub(range.first).into();
        let [high, low] = self.fraction.map(|word| u128::from(offset) * u128::from(word));
        let fraction = (high + if size_of::<B>() == 8 { low >> 64 } else { 0 }) >> 64;
        (offset <= range.span.into()).then_some(offset.wrapping_mul(self.whole).wrapping_add(fraction as u64))
    }
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn histogram_of_integers<B: Word>(
    items: Slice<B>,
    range: InRange<B>,
    scale: Scale,
    bins: usize,
) -> impl Sequence<usize> {
    items.iter().filter_map(move |item| scale.bin_of(range, item)).histogram(bins)
}

/// # Safety
/// The length of `items` counts integers of so many `bytes`. The range is of those, with zeros above their bits.
#[pipeline(built_in, for W in [f32, f64])]
pub unsafe fn weights_of_integers<W: Number>(
    items: Slice<u8>,
    weights: Slice<W>,
    bytes: u32,
    range: InRange<u64>,
    scale: Scale,
    bins: usize,
) -> impl Sequence<W> {
    // SAFETY: the caller vouches for the items.
    let items = unsafe { words_of(items, bytes) }.zip(weights);
    items
        .filter_map(move |(item, weight)| Some((scale.bin_of(range, item)?, weight)))
        .group_by_bin(bins)
        .sum()
}

/// A type in which the bin of a float is guessed.
pub trait Guess: Float + Sync {
    const EPSILON: f64;
    const MIN_POSITIVE: f64;

    fn narrow(number: f64) -> Self;

    /// The power of two that sets the distance to the next greater number. It is zero for a subnormal one, and infinite for -0.0.
    fn binade(self) -> Self;

    /// The nearest whole number, also as an index. One that is negative, or over a quarter of the mantissa's range, is past
    /// all smaller indices.
    fn nearest(self) -> (Self, usize);
}

macro_rules! guesses {
    ($($float:ident: $bits:ident),*) => {$(
        impl Guess for $float {
            const EPSILON: f64 = $float::EPSILON as f64;
            const MIN_POSITIVE: f64 = $float::MIN_POSITIVE as f64;

            #[inline(always)]
            fn narrow(number: f64) -> Self {
                number as Self
            }

            #[inline(always)]
            fn binade(self) -> Self {
                Self::from_bits((self.to_bits() - $bits::from(self.is_sign_negative())) & Self::INFINITY.to_bits())
            }

            #[inline(always)]
            fn nearest(self) -> (Self, usize) {
                // Adding this leaves the whole number in the low bits, and is quicker than the two conversions.
                const SHIFT: $float = 1.5 / $float::EPSILON;
                let shifted = self + SHIFT;
                (shifted - SHIFT, shifted.to_bits().wrapping_sub(SHIFT.to_bits()) as usize)
            }
        }
    )*};
}

guesses!(f32: u32, f64: u64);

/// Bins of one width, whose edges are those that [`edge`](Self::edge) gives, rounded to the items' type.
///
/// A rounded edge is at most an item if the edge is below the midpoint between that item and the next greater number. So
/// no edge is rounded: the midpoints are binned instead.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct FloatBins {
    /// The ends of the range, as they were given.
    pub ends: [f64; 2],
    /// The least and the greatest number that are counted.
    pub first: f64,
    pub last: f64,
    pub bins: usize,
    /// A power of two in which `start` and `width` are measured, so that no edge overflows. It is 1 for all but the widest ranges.
    pub unit: f64,
    /// The inverse of the unit.
    pub per_unit: f64,
    pub start: f64,
    pub width: f64,
    /// The bins over the width.
    pub scale: f64,
    /// By how many bins a guess from the scale can miss.
    pub slack: f64,
    /// In the items' type, the distance from 1 to the next number, and from 0.
    pub epsilon: f64,
    pub least: f64,
}

impl FloatBins {
    #[inline(always)]
    fn edge(&self, bin: usize) -> f64 {
        (self.start + self.width * bin as f64 / self.bins as f64) * self.unit
    }

    /// Gives the bin of a number that is far enough from every edge for arithmetic of its own width to tell.
    #[inline(always)]
    fn clear_bin_of<T: Real<Accumulator: Guess>>(
        &self,
    ) -> impl Fn(T::Accumulator) -> Option<usize> + Sync + use<T> {
        // The midpoint above a subnormal item is underestimated.
        let slack = self.slack + 4.0 * T::Accumulator::EPSILON * self.bins as f64 + self.least * self.scale;
        let scale = Some(self.scale * self.per_unit).filter(|&scale| scale >= T::Accumulator::MIN_POSITIVE);
        let [start, end, half_epsilon] =
            [self.ends[0], self.ends[1], self.epsilon / 2.0].map(T::Accumulator::narrow);
        let [scale, half, margin] = [scale.unwrap_or(f64::NAN), 0.5, 0.5 - slack].map(T::Accumulator::narrow);
        move |number| {
            let (mut offset, mut is_inner) = (number - start, true);
            if size_of::<T>() < 8 {
                // An end's midpoint does not tell whether that end is counted.
                is_inner = (number != start) & (number != end);
                offset = Float::mul_add(number.binade(), half_epsilon, offset);
            }
            let guess = Float::mul_add(offset, scale, -half);
            let (whole, bin) = guess.nearest();
            (is_inner & (Float::abs(guess - whole) < margin)).then_some(bin)
        }
    }

    /// The greatest `f64` that rounds to `number`.
    #[inline(always)]
    fn top_of<T: Real<Accumulator: Guess>>(&self, number: f64) -> f64 {
        if size_of::<T>() == 8 {
            return number;
        }
        let midpoint = number + ((number + 0.0).binade() * self.epsilon).max(self.least) / 2.0;
        let wins_tie =
            T::from_accumulator(T::Accumulator::narrow(midpoint)).to_accumulator().into() == number;
        if wins_tie { midpoint } else { midpoint.next_down() }
    }

    #[inline(always)]
    fn bin_of<T: Real<Accumulator: Guess>>(&self, number: f64) -> Option<usize> {
        if !(self.first..=self.last).contains(&number) {
            return None;
        }
        let top = self.top_of::<T>(number);
        // A guess that is not a number makes all the bins candidates.
        let guess = Float::mul_add(top, self.per_unit, -self.start) * self.scale;
        let [first, last] =
            [(guess - self.slack).max(0.0), (guess + self.slack).min(f64::INFINITY)].map(|bin| bin as usize);
        let last = last.min(self.bins - 1);
        Some(partition_point(first.min(last)..last, |bin| self.edge(bin + 1) <= top))
    }
}

/// Gives the bin of an item, or an index past the last.
#[inline(always)]
fn binning<T: Real<Accumulator: Guess>>(bins: FloatBins) -> impl Fn(T) -> usize + Sync {
    let clear_bin_of = bins.clear_bin_of::<T>();
    move |item| {
        let number = item.to_accumulator();
        clear_bin_of(number).unwrap_or_else(|| bins.bin_of::<T>(number.into()).unwrap_or(usize::MAX))
    }
}

#[pipeline(built_in, for T in [f16, bf16, f32, f64])]
pub fn histogram_of_floats<T: Real<Accumulator: Guess>>(
    items: Slice<T>,
    bins: FloatBins,
) -> impl Sequence<usize> {
    items.iter().map(binning(bins)).histogram(bins.bins)
}

#[pipeline(built_in, for T in [f16, bf16, f32, f64], for W in [f32, f64])]
pub fn weights_of_floats<T: Real<Accumulator: Guess>, W: Number>(
    items: Slice<T>,
    weights: Slice<W>,
    bins: FloatBins,
) -> impl Sequence<W> {
    items
        .iter()
        .map(binning(bins))
        .zip(weights)
        .filter(move |&(bin, _)| bin < bins.bins)
        .group_by_bin(bins.bins)
        .sum()
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn histogram_between<B: Word>(
    items: Slice<B>,
    edges: Slice<B>,
    order: Ranking<B>,
) -> impl Sequence<usize> {
    // A zero ranks as 0.0, which neither zero among the edges is above.
    let bin = move |rank| edges.partition_point(|&edge| order.encoding.encode(edge) <= rank);
    let bins_after = items.iter().map(move |item| bin(order.rank(item)));
    let bins = bins_after.filter(move |&after| after < edges.len()).map(|after| after.wrapping_sub(1));
    // NaN ranks last, so a lower edge that is NaN fails one test or the other.
    edges.histogram_between(bins, move |lower, upper| {
        order.rank(lower) <= order.rank(upper) && !order.equality.is_nan(upper)
    })
}
