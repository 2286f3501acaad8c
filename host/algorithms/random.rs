//! Random orders and random numbers.

use std::ops::RangeBounds;

use super::casts::seen_as;
use super::interval::{Interval, Spacing, as_float};
use crate::builtins::random::{self, Grid};
use crate::kind::Kind;
use crate::{DeviceSlice, Effect, Error, Number, Real, Result, Sequence};

/// The results depend only on the arguments, and are not for cryptography. None of these waits.
impl<T: Number> DeviceSlice<T> {
    /// The items in a random order, which is the same for all slices of this length. It takes no scratch.
    #[track_caller]
    pub fn shuffled(&self, seed: u64) -> impl Sequence<T> + '_ {
        random::shuffled(self.bits(), seed).seen_as()
    }

    /// Puts the items in the order of [`shuffled`](Self::shuffled). Scratch is a copy of them.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let mut v = DeviceVec::from_slice(&stream, &[1, 2, 3, 4])?;
    /// let mixed = v.shuffled(42).to_vec()?;
    /// v.shuffle(42)?;
    /// assert_eq!((v.to_vec()?, v.sum().get()?), (mixed, 10));
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    pub fn shuffle(&mut self, seed: u64) -> Result<()> {
        random::shuffle(self.bits_mut(), seed).run()
    }

    /// Sets each item to a uniform draw from `range`, by [`Random`](crate::gpu::Random) for its index.
    ///
    /// A float is a uniform real number, rounded down. So each comes as often as the distance to the next one says, and
    /// `a..=b` ends at the number after `b`, as it does for integers. The real numbers lie at most 2^-61 of the larger
    /// end apart.
    ///
    /// An empty range is an error, and so is one of floats without two finite ends.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// let mut dice = DeviceVec::<u8>::zeros(&Device::auto()?.stream(), 600)?;
    /// dice.fill_uniform(1..=6, 42)?;
    /// assert_eq!((dice.min().get()?, dice.max().get()?), (Some(1), Some(6)));
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    pub fn fill_uniform(&mut self, range: impl RangeBounds<T>, seed: u64) -> Result<()> {
        let Interval { members: [first, last], test, .. } = Interval::new(range)?;
        if const { Kind::of::<T>().is_float() } {
            let grid = grid([first, last].map(|number| as_float(number).unwrap_or(0.0)), Spacing::of::<T>());
            with_float!(T, Float => random::fill_uniform_floats::<Float>(self.seen_as_mut(), grid, seed).run())
        } else {
            random::fill_uniform_integers(self.bits_mut(), seen_as(first), test.for_kernel().span, seed).run()
        }
    }

    /// Sets each item to a draw from a normal distribution. The mean and the deviation must be finite, and that not negative.
    ///
    /// The last bits may differ between a GPU and the emulator.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let mut v = DeviceVec::<f32>::zeros(&stream, 1000)?;
    /// v.fill_normal(5.0, 1.0, 42)?;
    /// assert!((v.sum().get()? / 1000.0 - 5.0).abs() < 0.2);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    pub fn fill_normal(&mut self, mean: T, standard_deviation: T, seed: u64) -> Result<()>
    where
        T: Real,
    {
        let is_finite = |number| as_float(number).is_some_and(f64::is_finite);
        if !is_finite(mean) || !is_finite(standard_deviation) || standard_deviation < T::zeroed() {
            return Err(Error::BadParameter {
                what: "a normal distribution needs a finite mean, and a finite deviation of zero or more",
            });
        }
        with_float!(T, Float => random::fill_normal::<Float>(self.seen_as_mut(), seen_as(mean), seen_as(standard_deviation), seed).run())
    }
}

/// The finest grid of 63 bits for the reals that round down to `first..=last`.
fn grid([first, last]: [f64; 2], Spacing { epsilon, least }: Spacing) -> Grid {
    let binade = f64::from_bits(first.abs().max(last.abs()).to_bits() & f64::INFINITY.to_bits());
    let unit = (binade / (1u64 << 61) as f64).max(least);
    let floor = |number: f64| {
        // The quotient of a tiny end may underflow to zero.
        let units = (number / unit).floor();
        units as i64 - i64::from(units * unit > number)
    };
    let (first, last, digits) = (-floor(-first), floor(last), ((2.0 / epsilon) as u64).ilog2());
    // The points up to the next float differ from `last` only in the bits that rounding drops.
    let magnitude = if last < 0 { !last } else { last };
    let last = last | u64::MAX.unbounded_shr(magnitude.leading_zeros() + digits) as i64;
    Grid {
        first,
        points: last.abs_diff(first) + 1,
        unit,
        dropped: (1 << f32::MANTISSA_DIGITS.saturating_sub(digits)) - 1,
    }
}
