//! Parts of what a sort would give, without the sort.

use crate::{DeviceSlice, Number, Order, TupleSequence};

impl<T: Number> DeviceSlice<T> {
    /// The `k` least items, or all if there are fewer, each after its index. They come as [`sort`](Self::sort) would have them.
    ///
    /// It reads the items once, unless `k` is over both a twelfth of them and 2,048, or 1,024 for items of 64 bits.
    /// Scratch follows `k`, as for
    /// [groups](crate::Groups::k_smallest), and a `k` between those takes about 200 bytes more for each result.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// let v = DeviceVec::from_slice(&Device::auto()?.stream(), &[4, 9, 1, 9, 7])?;
    /// assert_eq!(v.k_largest(3).to_vec()?, [(1, 9), (3, 9), (4, 7)]);
    /// assert_eq!(v.k_smallest(1).to_vec()?, v.k_smallest_in(1, Order::ascending()).to_vec()?);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    #[track_caller]
    pub fn k_smallest(&self, k: usize) -> TupleSequence<'_, (usize, T)> {
        self.k_smallest_in(k, Order::ascending()).named("k_smallest")
    }

    /// The `k` greatest items, greatest first. Of equal ones, the earlier comes first.
    #[track_caller]
    pub fn k_largest(&self, k: usize) -> TupleSequence<'_, (usize, T)> {
        self.k_smallest_in(k, Order::descending()).named("k_largest")
    }

    /// The `k` items that come first in `order`.
    #[track_caller]
    pub fn k_smallest_in(&self, k: usize, order: Order) -> TupleSequence<'_, (usize, T)> {
        self.chunks(usize::MAX).k_smallest_in(k, order)
    }
}
