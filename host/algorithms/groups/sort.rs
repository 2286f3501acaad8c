//! Sorts of each group.

use super::{Grouping, GroupsMut};
use crate::builtins::groups::sorts::{group_sort, group_sort_by_rank};
use crate::jobs::Job;
use crate::kind::Kind;
use crate::radix::ValueKind;
use crate::slice::Region;
use crate::{DeviceSlice, Effect, Element, Number, Order, Result};

impl<T: Number> GroupsMut<'_, T> {
    /// Sorts each group, least first.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// let stream = Device::auto()?.stream();
    /// let mut v = DeviceVec::from_slice(&stream, &[3, 1, 2, 9, 5])?;
    /// v.chunks_at_mut(&DeviceVec::from_slice(&stream, &[0u32, 0, 3, 3, 5])?).sort()?;
    /// assert_eq!(v.to_vec()?, [1, 2, 3, 5, 9]);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    #[track_caller]
    pub fn sort(self) -> Result<()> {
        self.sort_in(Order::ascending())
    }

    /// Sorts each group in `order`.
    #[track_caller]
    pub fn sort_in(self, order: Order) -> Result<()> {
        self.with_sort_job(order, |job| job.run())
    }

    /// Gives `finish` the job that sorts without values.
    #[track_caller]
    pub(in crate::algorithms) fn with_sort_job<R>(
        mut self,
        order: Order,
        finish: impl FnOnce(Job<'_, ()>) -> R,
    ) -> R {
        let mut nothing = Region::new(self.items.stream(), 0, self.items.len(), 0);
        // SAFETY: items of no size are valid anywhere.
        finish(self.sort_job::<()>("sort", unsafe { DeviceSlice::from_region_mut(&mut nothing) }, order))
    }

    /// Sorts each group, least first, and moves `values`, which must be equally many, with the items.
    ///
    /// Aligned values of 4 or 8 bytes go through the sort. Any others move once, by way of indices and a copy in scratch.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let mut keys = DeviceVec::from_slice(&stream, &[4, 3, 2, 1])?;
    /// let mut values = DeviceVec::from_slice(&stream, &[0.4, 0.3, 0.2, 0.1])?;
    /// keys.chunks_mut(2).sort_with_values(&mut values)?;
    /// keys.chunks_mut(3).sort_with_values_in(&mut values, Order::descending())?;
    /// assert_eq!(values.to_vec()?, [0.4, 0.3, 0.1, 0.2]);
    /// keys.chunks_mut(4).sort_in(Order::descending())?;
    /// assert_eq!(keys.to_vec()?, [4, 3, 2, 1]);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_with_values<V: Element>(self, values: &mut DeviceSlice<V>) -> Result<()> {
        self.sort_with_values_in(values, Order::ascending())
    }

    /// Sorts each group in `order`, and moves `values`, which must be equally many, with the items.
    #[track_caller]
    pub fn sort_with_values_in<V: Element>(
        mut self,
        values: &mut DeviceSlice<V>,
        order: Order,
    ) -> Result<()> {
        let mut values = values.region().clone();
        // SAFETY: the values are borrowed mutably. The sort only moves them, so any word of their size can stand for one.
        unsafe {
            match ValueKind::of(values.address, values.item_bytes) {
                ValueKind::None => self.run_with::<()>(&mut values, order),
                ValueKind::Words32 => self.run_with::<u32>(&mut values, order),
                ValueKind::Words64 => self.run_with::<u64>(&mut values, order),
                ValueKind::AnySize(_) => self.sort_by_indices(&values, order),
            }
        }
    }

    /// # Safety
    /// Nothing else uses `values`, whose items have the size and the alignment of a `V`.
    #[track_caller]
    unsafe fn run_with<V: Element>(&mut self, values: &mut Region, order: Order) -> Result<()> {
        // SAFETY: the caller vouches for the values, and the sort never looks at one.
        self.sort_job("sort_with_values", unsafe { DeviceSlice::<V>::from_region_mut(values) }, order).run()
    }

    /// The job that sorts with `values`, which must be `()`, `u32` or `u64`.
    #[track_caller]
    pub(super) fn sort_job<'j, V: Element>(
        &'j mut self,
        name: &'static str,
        values: &'j mut DeviceSlice<V>,
        order: Order,
    ) -> Job<'j, ()> {
        let (keys, grouping, kind): (_, Grouping<'j>, _) =
            (self.items.bits_mut(), self.grouping, Kind::of::<T>());
        let job = if const { size_of::<T>() >= 4 } && order.tells_all_apart(kind) {
            call!(name, grouping, group_sort(keys, values; order.encoding::<T>()))
        } else {
            let bits = order.bit_range(kind).unwrap_or_default();
            call!(name, grouping, group_sort_by_rank(keys, values; order.ranking::<T>(), bits.start, bits.end))
        };
        job.unless(order.check::<T>())
    }
}
