//! Counting the numbers in each bin.

use std::ops::RangeBounds;

use upthrust_kernels::key::{Bits, InRange};

use super::interval::{Interval, Spacing, as_float};
use crate::builtins::histograms::{self, FloatBins, Scale};
use crate::kind::Kind;
use crate::{DeviceSlice, Error, Number, Order, Payload, Real, Result, Sequence};

/// Items in no bin, and NaN, are not counted. Scratch is eight bytes for each bin.
impl<T: Number> DeviceSlice<T> {
    /// How many items there are in each of `bins` equal parts of `range`. A part holds its lower edge.
    ///
    /// Integers are binned exactly, with `a..=b` taken as `a..b + 1`. For floats, edge `i` is `a + (b - a) * i / bins`
    /// as `f64` gives it, rounded to the items' type, and `a..=b` puts `b` in the last bin. So `0.7f32` is in the eighth
    /// of ten bins on `0.0..=1.0`. If edges round alike, the bins between them are empty. An empty or endless range, or
    /// no bins, is an error.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// let stream = Device::auto()?.stream();
    /// let v = DeviceVec::from_slice(&stream, &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 50])?;
    /// assert_eq!(v.histogram(0..10, 4).to_vec()?, [3, 2, 3, 2]);
    /// assert_eq!(v.histogram_between(&DeviceVec::from_slice(&stream, &[1, 2, 100])?).to_vec()?, [1, 9]);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    #[track_caller]
    pub fn histogram<R: RangeBounds<T>>(
        &self,
        range: R,
        bins: usize,
    ) -> impl Sequence<usize> + use<'_, T, R> {
        let range = check_bins(bins).and_then(|()| Interval::new(range));
        let interval = Interval::or_any(&range);
        let job = if const { Kind::of::<T>().is_float() } {
            with_float!(T, Float => histograms::histogram_of_floats::<Float>(self.seen_as(), float_bins(&interval, bins)))
        } else {
            let test = interval.test.for_kernel();
            histograms::histogram_of_integers(self.bits(), test, scale(bins, test.span), bins)
        };
        job.named("histogram").unless(range.map(drop))
    }

    /// For each bin of [`histogram`](Self::histogram), the sum of the `weights` of its items. They must be equally many, and `f32` or `f64`.
    ///
    /// The sums have the same bits on every run and every GPU. Up to 6,800 bins of `f64` or 12,000 of `f32`, scratch is under 30 MB.
    /// More bins cost as much as [`group_by_key`](Self::group_by_key).
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let (v, weights) = (DeviceVec::from_slice(&stream, &[0, 7, 1, 50])?, DeviceVec::from_slice(&stream, &[0.5, 1.0, 2.0, 9.0])?);
    /// assert_eq!(v.weighted_histogram(0..10, 2, &weights).to_vec()?, [2.5, 1.0]);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    #[track_caller]
    pub fn weighted_histogram<'a, R: RangeBounds<T>, W: Real + Payload>(
        &'a self,
        range: R,
        bins: usize,
        weights: &'a DeviceSlice<W>,
    ) -> impl Sequence<W> + use<'a, T, R, W> {
        let range = check_bins(bins).and_then(|()| Interval::new(range));
        let interval = Interval::or_any(&range);
        let job = if const { Kind::of::<T>().is_float() } {
            with_float!(T, Float => histograms::weights_of_floats::<Float, W>(self.seen_as(), weights, float_bins(&interval, bins)))
        } else {
            let InRange::<T::DeviceBits> { encoding, first, span, negated } = interval.test.for_kernel();
            let test =
                InRange::<u64> { encoding: encoding.cast(), first: first.into(), span: span.into(), negated };
            // SAFETY: the items have that size, and the range is theirs, with zeros above its bits.
            unsafe {
                histograms::weights_of_integers(
                    self.as_bytes(),
                    weights,
                    size_of::<T>() as u32,
                    test,
                    scale(bins, test.span),
                    bins,
                )
            }
        };
        job.named("weighted_histogram").unless(range.map(drop))
    }

    /// How many items there are from each of `edges` up to the next, as `<` compares.
    ///
    /// An edge that is NaN, or less than the one before it, is the fault [`Error::NotSorted`].
    #[track_caller]
    pub fn histogram_between<'a>(&'a self, edges: &'a Self) -> impl Sequence<usize> + 'a {
        let (bins, order) = (edges.len().saturating_sub(1), Order::ascending().nan_last());
        histograms::histogram_between(self.bits(), edges.bits(), order.ranking::<T>())
            .unless(check_bins(bins))
    }
}

fn check_bins(bins: usize) -> Result<()> {
    if bins > 0 { Ok(()) } else { Err(Error::BadParameter { what: "a histogram needs at least one bin" }) }
}

/// The rounding adds less than one part in the width to any offset's bin, which cannot carry it over an edge.
fn scale<B: Bits>(bins: usize, span: B) -> Scale {
    let (bins, width) = (bins as u128, u128::from(span.into()) + 1);
    let shifted = (bins % width) << 64;
    let fraction = match size_of::<B>() {
        8 => ((shifted / width) << 64) + ((shifted % width) << 64).div_ceil(width),
        _ => shifted.div_ceil(width) << 64,
    };
    Scale { whole: (bins / width) as u64, fraction: [(fraction >> 64) as u64, fraction as u64] }
}

fn float_bins<T: Number>(interval: &Interval<T>, bins: usize) -> FloatBins {
    let [ends, [first, last]] =
        [interval.ends, interval.members].map(|pair| pair.map(|number| as_float(number).unwrap_or(0.0)));
    // A width is under twice the greatest number, and there are under 2^64 bins.
    let unit = if ((ends[1] - ends[0]) * bins as f64).is_finite() { 1.0 } else { (1u128 << 66) as f64 };
    let [start, end] = ends.map(|end| end / unit);
    let width = end - start;
    // An edge is rounded at the size of the ends, and a guess at its own.
    let edge_error = (start.abs().max(end.abs()) * f64::EPSILON).max(f64::MIN_POSITIVE);
    let (scale, slack) = (bins as f64 / width, 4.0 * bins as f64 * (f64::EPSILON + edge_error / width));
    let scale = if scale.is_normal() { scale } else { f64::NAN };
    let Spacing { epsilon, least } = Spacing::of::<T>();
    FloatBins {
        ends,
        first,
        last,
        bins,
        unit,
        per_unit: 1.0 / unit,
        start,
        width,
        scale,
        slack,
        epsilon,
        least,
    }
}
