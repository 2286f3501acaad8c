//! Groups of neighbouring numbers.

use std::marker::PhantomData;

use upthrust_kernels::__private::AnyGrouping;
use upthrust_kernels::access::Span;

use crate::jobs::Job;
use crate::kind::Kind;
use crate::slice::Region;
use crate::{DeviceSlice, Index, Number};

/// What says where the groups are.
#[derive(Clone, Copy)]
enum Grouping<'a> {
    Every(usize),
    /// The offsets come with their sign bit, which is zero if they are unsigned.
    Offsets(&'a Region, u64),
    /// If the keys are floats, they come with the bits of infinity.
    Keys(&'a Region, Option<u64>),
}

impl<'a> Grouping<'a> {
    /// Gives `call` the grouping as a pipeline's argument, and lets the job read the grouping's memory.
    fn pass_to<R>(self, name: &'static str, call: impl FnOnce(AnyGrouping) -> Job<'a, R>) -> Job<'a, R> {
        let even = AnyGrouping {
            column: Span::NONE,
            item_bytes: 0,
            is_keyed: false,
            chunk_len: 0,
            infinity: 0,
            sign_bit: 0,
        };
        let (region, is_keyed, infinity, sign_bit) = match self {
            Self::Every(chunk_len) => return call(AnyGrouping { chunk_len, ..even }).named(name),
            Self::Offsets(offsets, sign_bit) => (offsets, false, 0, sign_bit),
            Self::Keys(keys, infinity) => (keys, true, infinity.unwrap_or(0), 0),
        };
        let (column, item_bytes) = (region.untyped_span(), region.item_bytes as u32);
        call(AnyGrouping { column, item_bytes, is_keyed, infinity, sign_bit, ..even })
            .reading(region)
            .named(name)
    }
}

/// Calls a pipeline of `builtins::groups` with the items, their grouping and any other arguments.
macro_rules! call {
    ($name:expr, $grouping:expr, $pipeline:ident($($items:expr),*; $($argument:expr),*)) => {
        // SAFETY: `pass_to` lets the job read the grouping's memory. A pipeline for one kind of grouping is called only by groups of that kind.
        $grouping.pass_to($name, |grouping| unsafe { $pipeline($($items,)* grouping, $($argument),*) }).called_here()
    };
}

mod argsort;
mod reduce;
mod scan;
mod sort;
mod sort_values;
mod top;

/// Numbers in groups of neighbours, from [`chunks`](DeviceSlice::chunks), [`chunks_at`](DeviceSlice::chunks_at) or
/// [`chunk_by_key`](DeviceSlice::chunk_by_key). `K` is the type of the keys, if there are any.
///
/// The work is spread over the GPU whatever the sizes of the groups. Sums and extremes mean what those of a whole slice do.
///
/// ```
/// # use upthrust::prelude::*;
/// let stream = Device::auto()?.stream();
/// let (v, offsets) = (DeviceVec::from_slice(&stream, &[3, 1, 2, 9, 5])?, DeviceVec::from_slice(&stream, &[0u32, 3, 3, 5])?);
/// assert_eq!(v.chunks_at(&offsets).sum().to_vec()?, [6, 0, 14]);
/// assert_eq!(v.chunks(2).inclusive_sum().to_vec()?, [3, 4, 2, 11, 5]);
/// assert_eq!(v.chunks(2).exclusive_sum().to_vec()?, [0, 3, 0, 2, 0]);
/// assert_eq!(v.chunks_at(&offsets).count().to_vec()?, [3, 0, 2]);
/// assert_eq!(v.chunks_at(&offsets).min_or(-1).to_vec()?, [1, -1, 5]);
/// assert_eq!(v.chunks_at(&offsets).max_or(-1).to_vec()?, [3, -1, 9]);
///
/// let keys = DeviceVec::from_slice(&stream, &[7u8, 7, 4, 7, 7])?;
/// assert_eq!(v.chunk_by_key(&keys).max().to_vec()?, [(7, 3), (4, 2), (7, 9)]);
/// assert_eq!(v.chunk_by_key(&keys).min().to_vec()?, [(7, 1), (4, 2), (7, 5)]);
/// # Ok::<(), upthrust::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "groups do nothing until one of their methods is called"]
pub struct Groups<'a, T, K = NoKeys> {
    items: &'a DeviceSlice<T>,
    grouping: Grouping<'a>,
    /// Whether indices count from the start of their group.
    is_local: bool,
    /// Whether a NaN is the extreme of its group.
    propagates_nan: bool,
    keys: PhantomData<K>,
}

/// Stands for the keys of [`Groups`] that are cut by position.
#[derive(Clone, Copy)]
pub enum NoKeys {}

/// Groups to sort, from [`chunks_mut`](DeviceSlice::chunks_mut) and the like.
///
/// The sorts are stable, and do not wait. Chunks of up to 3,072 items take one launch and no scratch. Otherwise scratch is one
/// copy of the keys and values and one or two bytes for each, and for groups by key eight bytes more. With wrong offsets,
/// nothing changes.
#[must_use = "groups do nothing until one of their methods is called"]
pub struct GroupsMut<'a, T> {
    items: &'a mut DeviceSlice<T>,
    grouping: Grouping<'a>,
}

impl<'a, T, K> Groups<'a, T, K> {
    fn new(items: &'a DeviceSlice<T>, grouping: Grouping<'a>) -> Self {
        Self { items, grouping, is_local: false, propagates_nan: false, keys: PhantomData }
    }

    /// Counts the indices in the results from the start of their group, as tensor libraries do. By default they are indices
    /// into the whole slice, which [`gather`](DeviceSlice::gather) takes.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let logits = DeviceVec::from_slice(&stream, &[0.1, 0.7, 0.2, 0.5, 0.3, 0.9])?;
    /// assert_eq!(logits.chunks(3).k_largest(1).to_vec()?, [(1, 0.7), (5, 0.9)]);
    /// assert_eq!(logits.chunks(3).local_indices().k_largest(1).to_vec()?, [(1, 0.7), (2, 0.9)]);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    pub fn local_indices(self) -> Self {
        Self { is_local: true, ..self }
    }
}

impl<T: Number> DeviceSlice<T> {
    /// Groups of `len` items, but for a shorter last one. With a length of zero, their methods give an error.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let v = DeviceVec::from_slice(&stream, &[3, 1, 2])?;
    /// let offsets = DeviceVec::from_slice(&stream, &[0u32, 1, 3])?;
    /// assert_eq!((v.chunks(2).sum().to_vec()?, v.chunks_at(&offsets).sum().to_vec()?), (vec![4, 2], vec![3, 3]));
    /// assert_eq!(v.chunk_by_key(&DeviceVec::filled(&stream, 7u8, 3)?).sum().to_vec()?, [(7, 6)]);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    pub fn chunks(&self, len: usize) -> Groups<'_, T> {
        Groups::new(self, Grouping::Every(len))
    }

    /// The groups between neighbouring `offsets`, so there is one fewer than of those.
    ///
    /// The offsets need not start at zero or end at the length, so those of a sliced Arrow list will do. The items outside them are
    /// in no group: a sort leaves them alone, and a running sum starts afresh at each.
    ///
    /// Offsets that fall or pass the length give [`Error::BadOffset`](crate::Error) to whoever reads the results, and
    /// a negative one gives [`Error::NegativeOffset`](crate::Error).
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let (v, offsets) = (DeviceVec::from_slice(&stream, &[9, 1, 2, 3, 9])?, DeviceVec::from_slice(&stream, &[1u32, 4])?);
    /// assert_eq!(v.chunks_at(&offsets).sum().to_vec()?, [6]);
    /// assert_eq!(v.chunks_at(&offsets).inclusive_sum().to_vec()?, [9, 1, 3, 6, 9]);
    /// assert_eq!(v.chunks_at(&offsets).exclusive_sum().to_vec()?, [0, 0, 1, 3, 0]);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    pub fn chunks_at<'a, I: Index>(&'a self, offsets: &'a DeviceSlice<I>) -> Groups<'a, T> {
        Groups::new(self, Grouping::Offsets(offsets.region(), Kind::of::<I>().sign_bit()))
    }

    /// The groups of neighbours whose `keys`, which must be equally many, are equal.
    ///
    /// The two zeros of a float are one key, and so are all its NaNs. Of a group's keys, `count` gives the first, and the
    /// other reductions the last.
    ///
    /// To bring equal keys together first, use [`sort_with_values`](Self::sort_with_values). Only
    /// [`nan_last`](crate::Order::nan_last) brings NaNs of both signs together.
    pub fn chunk_by_key<'a, K: Number>(&'a self, keys: &'a DeviceSlice<K>) -> Groups<'a, T, K> {
        Groups::new(self, Grouping::Keys(keys.region(), Kind::of::<K>().infinity()))
    }

    /// Like [`chunks`](Self::chunks), to sort each group.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let mut v = DeviceVec::from_slice(&stream, &[4, 3, 2, 1])?;
    /// v.chunks_mut(2).sort()?;
    /// v.chunks_at_mut(&DeviceVec::from_slice(&stream, &[0u32, 1, 4])?).sort()?;
    /// v.chunk_by_key_mut(&DeviceVec::from_slice(&stream, &[7u8, 7, 8, 8])?).sort()?;
    /// assert_eq!(v.to_vec()?, [1, 3, 2, 4]);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    pub fn chunks_mut(&mut self, len: usize) -> GroupsMut<'_, T> {
        GroupsMut { items: self, grouping: Grouping::Every(len) }
    }

    /// Like [`chunks_at`](Self::chunks_at), to sort each group.
    pub fn chunks_at_mut<'a, I: Index>(&'a mut self, offsets: &'a DeviceSlice<I>) -> GroupsMut<'a, T> {
        GroupsMut { items: self, grouping: Grouping::Offsets(offsets.region(), Kind::of::<I>().sign_bit()) }
    }

    /// Like [`chunk_by_key`](Self::chunk_by_key), to sort each group.
    pub fn chunk_by_key_mut<'a, K: Number>(&'a mut self, keys: &'a DeviceSlice<K>) -> GroupsMut<'a, T> {
        GroupsMut { items: self, grouping: Grouping::Keys(keys.region(), Kind::of::<K>().infinity()) }
    }
}
