//! The numbers that the built-ins know.

use half::{bf16, f16};

use crate::Number;
use crate::kind::Kind;

/// A [`Number`] that [`sum_as`](crate::DeviceSlice::sum_as) can add up as a `Wide`.
///
/// An integer goes into any integer at least as wide, converted as by `as`. A float goes into itself, or
/// any wider float.
///
/// ```
/// # use upthrust::prelude::*;
/// # let stream = Device::auto()?.stream();
/// fn mean<T: upthrust::SumAs<f64>>(items: &DeviceSlice<T>) -> upthrust::Result<f64> {
///     Ok(items.sum_as::<f64>().get()? / items.len() as f64)
/// }
/// assert_eq!(mean(&DeviceVec::from_slice(&stream, &[1f32, 2.0])?)?, 1.5);
/// # Ok::<(), upthrust::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be summed as `{Wide}`",
    note = "integers go into integers at least as wide, and floats into wider floats"
)]
pub trait SumAs<Wide: Number>: Number {}

/// What a list of indices, offsets or counts holds: an integer of 32 or 64 bits, `usize` or `isize`.
///
/// A negative one is a [fault](crate::Error#faults), and never counts from the end.
///
/// ```
/// # use upthrust::prelude::*;
/// # let stream = Device::auto()?.stream();
/// fn row_lens<I: upthrust::Index>(items: &DeviceSlice<f32>, offsets: &DeviceSlice<I>) -> upthrust::Result<Vec<usize>> {
///     items.chunks_at(offsets).count().to_vec()
/// }
/// assert_eq!(row_lens(&DeviceVec::zeros(&stream, 3)?, &DeviceVec::from_slice(&stream, &[0u32, 1, 3])?)?, [1, 2]);
/// # Ok::<(), upthrust::Error>(())
/// ```
#[diagnostic::on_unimplemented(message = "indices must be integers of 32 or 64 bits, not `{Self}`")]
pub trait Index: Number {}

/// A [`Number`] of 32 or 64 bits, which can go along with the keys of a merge or of a sort of groups.
///
/// ```
/// # use upthrust::prelude::*;
/// # let stream = Device::auto()?.stream();
/// fn firsts<V: upthrust::Payload>(keys: &DeviceSlice<u8>, values: &DeviceSlice<V>) -> upthrust::Result<Vec<(u8, V)>> {
///     keys.with_values(values).deduped().to_vec()
/// }
/// assert_eq!(firsts(&DeviceVec::zeros(&stream, 2)?, &DeviceVec::from_slice(&stream, &[0.5, 1.5])?)?, [(0, 0.5)]);
/// # Ok::<(), upthrust::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "the values here must be numbers of 32 or 64 bits, not `{Self}`",
    note = "carry indices and `gather` by them, or write a pipeline, which takes any type"
)]
pub trait Payload: Number {}

/// A [`Number`] that is a float.
///
/// ```
/// # use upthrust::prelude::*;
/// # let stream = Device::auto()?.stream();
/// fn noise<F: upthrust::Real>(items: &mut DeviceSlice<F>, mean: F, deviation: F) -> upthrust::Result<()> {
///     items.fill_normal(mean, deviation, 42)
/// }
/// let mut v = DeviceVec::zeros(&stream, 2)?;
/// noise(&mut v, 3.0, 0.0)?;
/// assert_eq!(v.to_vec()?, [3.0, 3.0]);
/// # Ok::<(), upthrust::Error>(())
/// ```
#[diagnostic::on_unimplemented(message = "`{Self}` is not a float")]
pub trait Real: Number {}

macro_rules! mark {
    ($($marker:ident: $($number:ty),*;)*) => {$($(impl $marker for $number {})*)*};
}

mark! {
    Index: u32, u64, usize, i32, i64, isize;
    Payload: u32, u64, usize, i32, i64, isize, f32, f64;
    Real: f16, bf16, f32, f64;
}

impl Kind {
    pub const fn of<T: Number>() -> Self {
        const {
            assert!(
                size_of::<T>() <= 8,
                "the built-ins take numbers of up to 64 bits: for wider ones, write a pipeline"
            )
        };
        Self { class: T::CLASS, bytes: size_of::<T>() }
    }
}

/// The bits of a number, at the bottom of a word.
pub fn bits_of<T: Number>(number: T) -> u64 {
    let mut bytes = [0; 8];
    bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&number));
    u64::from_le_bytes(bytes)
}

macro_rules! sums {
    ($($($narrow:ty),* => $wider:tt;)*) => {$($(sums!(@one $narrow => $wider);)*)*};
    (@one $narrow:ty => [$($wide:ty),*]) => {$(impl SumAs<$wide> for $narrow {})*};
}

sums! {
    u8, i8 => [u8, i8, u16, i16, u32, i32, u64, i64, usize, isize];
    u16, i16 => [u16, i16, u32, i32, u64, i64, usize, isize];
    u32, i32 => [u32, i32, u64, i64, usize, isize];
    u64, i64, usize, isize => [u64, i64, usize, isize];
    f16 => [f16, f32, f64];
    bf16 => [bf16, f32, f64];
    f32 => [f32, f64];
    f64 => [f64];
}
