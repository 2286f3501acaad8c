//! The top k of each group.

use upthrust_kernels::__private::{ChunkTopPlan, Rank};

use super::{Grouping, Groups};
use crate::builtins::groups::top::{chunk_top, group_top, slice_top};
use crate::{Number, Order, TupleSequence};

impl<'a, T: Number, K> Groups<'a, T, K> {
    /// Group after group, what [`DeviceSlice::k_smallest`](crate::DeviceSlice::k_smallest) gives. The indices are into the
    /// whole slice, unless they are [local](Self::local_indices).
    ///
    /// A group with fewer than `k` items gives them all, so a `k` of `usize::MAX` gives each group sorted, with its indices.
    ///
    /// Up to a `k` of 2,048, or 1,024 for items of 64 bits, the items are read once. Scratch is then 32 bytes for each of at most
    /// 1,024 times `k` items, and far less if the groups are short or many. A larger `k` reads the items once for each of their bytes and once more, and takes
    /// 16 bytes for each result, or 32 for items of 64 bits. Groups at offsets take 16 bytes more for each group, and groups by key
    /// 16 for each item.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let v = DeviceVec::from_slice(&stream, &[3, 1, 2, 9, 5])?;
    /// assert_eq!(v.chunks(3).k_smallest(1).to_vec()?, [(1, 1), (4, 5)]);
    /// assert_eq!(v.chunks(3).k_largest(1).to_vec()?, v.chunks(3).k_smallest_in(1, Order::descending()).to_vec()?);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    #[track_caller]
    pub fn k_smallest(self, k: usize) -> TupleSequence<'a, (usize, T)> {
        self.k_smallest_in(k, Order::ascending()).named("k_smallest")
    }

    /// Group after group, what [`DeviceSlice::k_largest`](crate::DeviceSlice::k_largest) gives.
    #[track_caller]
    pub fn k_largest(self, k: usize) -> TupleSequence<'a, (usize, T)> {
        self.k_smallest_in(k, Order::descending()).named("k_largest")
    }

    /// Group after group, what [`DeviceSlice::k_smallest_in`](crate::DeviceSlice::k_smallest_in) gives.
    #[track_caller]
    pub fn k_smallest_in(self, k: usize, order: Order) -> TupleSequence<'a, (usize, T)> {
        let (items, ranking) = (self.items.bits(), order.ranking::<T>());
        let plan = match self.grouping {
            Grouping::Every(chunk_len) if items.region().is_exact() => {
                ChunkTopPlan::new::<T::DeviceBits, Rank<T::DeviceBits>>(
                    items.len(),
                    chunk_len,
                    k,
                    items.device().tuning(),
                )
            }
            _ => None,
        };
        let job = match plan {
            Some(plan) => {
                // SAFETY: the plan has just been made for these items, whose length the host knows.
                unsafe { chunk_top(items, plan, ranking, self.is_local) }.named("k_smallest_in").called_here()
            }
            None if matches!(self.grouping, Grouping::Every(len) if len >= items.len().max(1)) => {
                slice_top(items, ranking, k).named("k_smallest_in").called_here()
            }
            None => call!("k_smallest_in", self.grouping, group_top(items; ranking, k, self.is_local)),
        };
        job.unless(order.check::<T>()).seen_as_pairs()
    }
}
