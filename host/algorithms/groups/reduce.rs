//! A result for each group.

use upthrust_kernels::__private::IntegerExtreme;

use super::Groups;
use crate::algorithms::casts::seen_as;
use crate::algorithms::reduce::{extreme_order, float_extreme, widening};
use crate::builtins::groups::reductions::*;
use crate::jobs::SequenceJob;
use crate::kind::Kind;
use crate::{Number, Payload, Sequence, SumAs, TupleSequence};

impl<'a, T: Number, K> Groups<'a, T, K> {
    /// Makes a group's first NaN its least and its greatest item, as NumPy and PyTorch do. By default NaN is skipped.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// let v = DeviceVec::from_slice(&Device::auto()?.stream(), &[1.0, 2.0, f32::NAN, 3.0])?;
    /// assert_eq!(v.chunks(2).position_max().to_vec()?, [1, 3]);
    /// assert_eq!(v.chunks(2).propagate_nan().position_max().to_vec()?, [1, 2]);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    pub fn propagate_nan(self) -> Self {
        Self { propagates_nan: true, ..self }
    }

    /// The sums in a type that is wider than `T`, as the kernel declares them.
    #[track_caller]
    fn wider_sums<Wide: Number>(self) -> SequenceJob<'a, (u64, u64)> {
        let (items, widening) = (self.items.bits(), widening::<T, Wide>());
        let pipeline = match (Kind::of::<T>().is_float(), size_of::<Wide>()) {
            (false, _) => group_wider_sums::<_, u64>,
            (true, 4) => group_wider_sums::<_, f32>,
            (true, _) => group_wider_sums::<_, f64>,
        };
        call!("sum", self.grouping, pipeline(items; widening))
    }

    /// The positions of the extremes, as the kernel declares them.
    #[track_caller]
    fn positions(self, greatest: bool) -> SequenceJob<'a, (u64, u64)> {
        let name = if greatest { "position_max" } else { "position_min" };
        let order = extreme_order::<T>(greatest, self.propagates_nan);
        call!(name, self.grouping, group_positions(self.items.bits(); order, self.is_local))
    }
}

/// A result for each group. Scratch is under 1 MB.
impl<'a, T: Number> Groups<'a, T> {
    /// The sum of each group.
    #[track_caller]
    pub fn sum(self) -> impl Sequence<T> + 'a {
        call!("sum", self.grouping, group_sums(self.items.arithmetic();)).seen_as()
    }

    /// The sum of each group in a wider type.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// let bytes = DeviceVec::filled(&Device::auto()?.stream(), 200u8, 3)?;
    /// assert_eq!(bytes.chunks(2).sum_as::<u32>().to_vec()?, [400, 200]);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    #[track_caller]
    pub fn sum_as<Wide: Number>(self) -> impl Sequence<Wide> + 'a
    where
        T: SumAs<Wide>,
    {
        if const { size_of::<T>() == size_of::<Wide>() } {
            call!("sum", self.grouping, group_sums(self.items.arithmetic();)).seen_as()
        } else {
            // SAFETY: without keys, the pipeline writes one column, of `Wide`s.
            unsafe { self.wider_sums::<Wide>().reinterpret() }
        }
    }

    /// For each group, what [`DeviceSlice::position_min`](crate::DeviceSlice::position_min) finds. An empty group gives
    /// `usize::MAX`, which is out of range for any slice.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let (v, offsets) = (DeviceVec::from_slice(&stream, &[3, 1, 1, 9, 5])?, DeviceVec::from_slice(&stream, &[0u32, 3, 3, 5])?);
    /// assert_eq!(v.chunks_at(&offsets).position_min().to_vec()?, [1, usize::MAX, 4]);
    /// assert_eq!(v.chunks(3).local_indices().position_max().to_vec()?, [0, 0]);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    #[track_caller]
    pub fn position_min(self) -> impl Sequence<usize> + 'a {
        self.position_of_extreme(false)
    }

    /// Like [`position_min`](Self::position_min), for the greatest item.
    #[track_caller]
    pub fn position_max(self) -> impl Sequence<usize> + 'a {
        self.position_of_extreme(true)
    }

    #[track_caller]
    fn position_of_extreme(self, greatest: bool) -> SequenceJob<'a, usize> {
        // SAFETY: without keys, the pipeline writes one column, of indices.
        unsafe { self.positions(greatest).reinterpret() }
    }

    /// The least item of each group, or `default` for an empty one.
    #[track_caller]
    pub fn min_or(self, default: T) -> impl Sequence<T> + 'a {
        self.extreme(false, default)
    }

    /// The greatest item of each group, or `default` for an empty one.
    #[track_caller]
    pub fn max_or(self, default: T) -> impl Sequence<T> + 'a {
        self.extreme(true, default)
    }

    #[track_caller]
    fn extreme(self, greatest: bool, default: T) -> impl Sequence<T> + 'a {
        let (items, default, name) =
            (self.items.bits(), seen_as(default), if greatest { "max_or" } else { "min_or" });
        let job = if const { Kind::of::<T>().is_float() } {
            call!(name, self.grouping, group_least_floats(items; float_extreme::<T>(greatest, self.propagates_nan), default))
        } else {
            call!(name, self.grouping, group_least_integers(items; IntegerExtreme(Kind::of::<T>().encoding(greatest)), default))
        };
        job.seen_as()
    }

    /// The length of each group.
    #[track_caller]
    pub fn count(self) -> impl Sequence<usize> + 'a {
        call!("count", self.grouping, group_lens(self.items.without_items();))
    }
}

/// The key of each group, with a result. Each is one launch, and its scratch is under 1% of the input.
///
/// The exceptions are the positions and the sums in a wider type. They list the groups first, in 8 bytes for each item.
impl<'a, T: Number, K: Number> Groups<'a, T, K> {
    /// The key and the sum of each group.
    #[track_caller]
    pub fn sum(self) -> TupleSequence<'a, (K, T)> {
        Self::with_keys(call!("sum", self.grouping, keyed_sums(self.items.arithmetic();)))
    }

    /// The key of each group, and its sum in a wider type.
    #[track_caller]
    pub fn sum_as<Wide: Number>(self) -> TupleSequence<'a, (K, Wide)>
    where
        T: SumAs<Wide>,
    {
        if const { size_of::<T>() == size_of::<Wide>() } {
            return Self::with_keys(call!("sum", self.grouping, keyed_sums(self.items.arithmetic();)));
        }
        // SAFETY: the pipeline writes its second column as `Wide`s.
        Self::with_keys::<Wide, Wide>(unsafe { self.wider_sums::<Wide>().reinterpret() })
    }

    /// The key of each group, and the index of its first least item.
    #[track_caller]
    pub fn position_min(self) -> TupleSequence<'a, (K, usize)> {
        Self::with_keys(self.positions(false))
    }

    /// The key of each group, and the index of its first greatest item.
    #[track_caller]
    pub fn position_max(self) -> TupleSequence<'a, (K, usize)> {
        Self::with_keys(self.positions(true))
    }

    /// The key and the least item of each group.
    #[track_caller]
    pub fn min(self) -> TupleSequence<'a, (K, T)> {
        self.extreme(false)
    }

    /// The key and the greatest item of each group.
    #[track_caller]
    pub fn max(self) -> TupleSequence<'a, (K, T)> {
        self.extreme(true)
    }

    #[track_caller]
    fn extreme(self, greatest: bool) -> TupleSequence<'a, (K, T)> {
        let (items, name) = (self.items.bits(), if greatest { "max" } else { "min" });
        Self::with_keys(if const { Kind::of::<T>().is_float() } {
            call!(name, self.grouping, keyed_least_floats(items; float_extreme::<T>(greatest, self.propagates_nan)))
        } else {
            call!(name, self.grouping, keyed_least_integers(items; IntegerExtreme(Kind::of::<T>().encoding(greatest))))
        })
    }

    /// The key and the length of each group.
    #[track_caller]
    pub fn count(self) -> TupleSequence<'a, (K, usize)> {
        Self::with_keys(call!("count", self.grouping, keyed_lens(self.items.without_items();)))
    }

    /// Gives the keys of a pipeline's results their real type.
    fn with_keys<V: Number, W: Number>(job: SequenceJob<'a, (u64, V)>) -> TupleSequence<'a, (K, W)> {
        job.with_keys()
    }
}

impl<'a, T: Payload, K: Number> Groups<'a, T, K> {
    /// The key and the first item of each group.
    #[track_caller]
    pub(in crate::algorithms) fn first(self) -> TupleSequence<'a, (K, T)> {
        Self::with_keys(call!("deduped", self.grouping, keyed_firsts(self.items.bits();)))
    }
}
