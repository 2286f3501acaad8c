//! Moving, replacing and generating numbers, one at a time.

use super::bits::seen_as;
use super::closures::Test;
use super::device_code::moves;
use crate::pipeline::Call;
use crate::{DeviceSlice, Effect, Number, Result, Sequence};

/// What a list of indices holds: `u32`, `u64` or `usize`.
#[diagnostic::on_unimplemented(message = "indices must be `u32`, `u64` or `usize`, not `{Self}`")]
pub trait Index: Number {}

impl Index for u32 {}
impl Index for u64 {}
impl Index for usize {}

macro_rules! with_index {
    ($index:ty, $name:ident => $body:expr) => {
        with_type!(const { size_of::<$index>() }, $name => $body, 4 => u32, _ => u64)
    };
}

/// # Safety
/// The pipeline is an effect.
unsafe fn run(call: Call<'_>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { call.into_effect() }.run()
}

/// Each of these is one launch with no scratch, and none waits.
impl<T: Number> DeviceSlice<T> {
    /// The items at `indices`, in that order.
    ///
    /// An index that is out of range gives an unspecified item, and the stream's next waiting call returns
    /// [`Error::IndexOutOfRange`](crate::Error).
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// let stream = Device::auto()?.stream();
    /// let (keys, prices) = (DeviceVec::from_slice(&stream, &[3, 1, 2])?, DeviceVec::from_slice(&stream, &[0.5, 9.0, 4.0])?);
    /// assert_eq!(prices.gather(&keys.argsort().collect()?).to_vec()?, [9.0, 4.0, 0.5]);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    pub fn gather<'a, I: Index>(&'a self, indices: &'a DeviceSlice<I>) -> impl Sequence<T> + 'a {
        let call = with_bits_of!(T, B => with_index!(I, J => moves::gather::<B, J>(self.seen_as(), indices.seen_as())));
        // SAFETY: the pipeline gives the bits of the items.
        unsafe { call.into_sequence() }
    }

    /// Writes each of `values` at its index in `indices`, which must be equally many. Other items stay as they are.
    ///
    /// If an index is repeated, one of its values wins, and not always the same. One that is out of range is skipped,
    /// and the stream's next waiting call returns [`Error::IndexOutOfRange`](crate::Error).
    pub fn scatter<I: Index>(&mut self, indices: &DeviceSlice<I>, values: &Self) -> Result<()> {
        let call = with_bits_of!(T, B => with_index!(I, J => moves::scatter::<B, J>(self.seen_as_mut(), indices.seen_as(), values.seen_as())));
        // SAFETY: the pipeline is an effect.
        unsafe { run(call) }
    }

    /// Reverses the order of the items.
    pub fn reverse(&mut self) -> Result<()> {
        // SAFETY: the pipeline is an effect.
        unsafe { run(with_bits_of!(T, B => moves::reverse::<B>(self.seen_as_mut()))) }
    }

    /// Exchanges the items with those of `other`, which must be equally long.
    pub fn swap_with_slice(&mut self, other: &mut Self) -> Result<()> {
        // SAFETY: the pipeline is an effect.
        unsafe { run(with_bits_of!(T, B => moves::swap::<B>(self.seen_as_mut(), other.seen_as_mut()))) }
    }

    /// Sets the items that pass `test` to `value`: `v.replace(Is::nan(), 0.0)`.
    pub fn replace(&mut self, test: impl Test<T>, value: T) -> Result<()> {
        let test = test.into().lower();
        // SAFETY: the pipeline is an effect.
        unsafe {
            run(
                with_bits_of!(T, B => moves::replace::<B>(self.seen_as_mut(), test.for_kernel(), seen_as(value))),
            )
        }
    }

    /// Sets the item at each `index` to `start + index * step`.
    ///
    /// Integers wrap. For a float, the index is rounded to that type, or to `f32` for a 16-bit one, and the rest is a
    /// `mul_add`.
    pub fn fill_sequence(&mut self, start: T, step: T) -> Result<()> {
        // SAFETY: the pipeline is an effect.
        unsafe {
            run(
                with_arithmetic_of!(T, A => moves::fill_sequence::<A>(self.seen_as_mut(), seen_as(start), seen_as(step))),
            )
        }
    }

    /// The first item, and then each item less the one before it: what [`inclusive_sum`](Self::inclusive_sum) undoes.
    ///
    /// Integers wrap.
    pub fn differences(&self) -> impl Sequence<T> + '_ {
        let call = with_arithmetic_of!(T, A => moves::differences::<A>(self.seen_as()));
        // SAFETY: the pipeline gives the bits of numbers of this type.
        unsafe { call.into_sequence() }
    }
}
