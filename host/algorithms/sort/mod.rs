//! Sorting numbers, alone or with values.

mod argsort;
mod large_values;

use std::marker::PhantomData;

use self::argsort::Argsort;
use crate::jobs::{Call, SequenceJob};
use crate::kind::Kind;
use crate::launch::Plan;
use crate::radix::{Passes, ValueKind, plan_in_place};
use crate::slice::{Operation, Region};
use crate::{CallSite, DeviceSlice, Element, Error, Number, Order, Result, Sequence};

/// Sorts by the keys' bits. All are stable, leave the bits of the keys as they were, and do not wait.
///
/// Scratch is one copy of the keys and values plus at most 15%, and usually none for up to 1,024 items.
/// If it is refused, or the lengths or the order are, nothing has changed. See [`Order`] for how floats compare.
impl<T: Number> DeviceSlice<T> {
    /// Sorts the items, least first.
    pub fn sort(&mut self) -> Result<()> {
        self.sort_in(Order::ascending())
    }

    /// Sorts the items in `order`.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let mut v = DeviceVec::from_slice(&stream, &[0x12, 0x21, 0x03])?;
    /// v.sort_in(Order::descending().bits(0..4))?;
    /// assert_eq!(v.to_vec()?, [0x03, 0x12, 0x21]);
    /// assert_eq!((v.argsort().to_vec()?, v.argsort_in(Order::descending()).to_vec()?), (vec![0, 1, 2], vec![2, 1, 0]));
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    pub fn sort_in(&mut self, order: Order) -> Result<()> {
        let values = no_values(self.region());
        // SAFETY: the values take no memory.
        unsafe { self.run_sort(order, &values) }
    }

    /// Sorts the items, least first, and moves `values`, which must be equally many, with them.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// let stream = Device::auto()?.stream();
    /// let mut keys = DeviceVec::from_slice(&stream, &[2u8, 1, 2, 0])?;
    /// let mut values = DeviceVec::from_slice(&stream, &['a', 'b', 'c', 'd'])?;
    /// keys.sort_with_values(&mut values)?;
    /// assert_eq!(values.to_vec()?, ['d', 'b', 'a', 'c']);
    /// keys.sort_with_values_in(&mut values, Order::descending())?;
    /// assert_eq!(values.to_vec()?, ['a', 'c', 'b', 'd']);
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    pub fn sort_with_values<V: Element>(&mut self, values: &mut DeviceSlice<V>) -> Result<()> {
        self.sort_with_values_in(values, Order::ascending())
    }

    /// Sorts the items in `order`, and moves `values`, which must be equally many, with them.
    pub fn sort_with_values_in<V: Element>(
        &mut self,
        values: &mut DeviceSlice<V>,
        order: Order,
    ) -> Result<()> {
        Error::check_lengths(self.len(), values.len())?;
        // SAFETY: the values are borrowed mutably, and equally long.
        unsafe { self.run_sort(order, values.region()) }
    }

    /// How much scratch [`sort_in`](Self::sort_in) would ask for. It runs nothing.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let (keys, order) = (DeviceVec::<u32>::zeros(&stream, 10_000)?, Order::ascending());
    /// assert!((40_000..46_000).contains(&keys.sort_scratch_bytes(order)?));
    /// assert!((80_000..92_000).contains(&keys.sort_with_values_scratch_bytes(&keys, order)?));
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    pub fn sort_scratch_bytes(&self, order: Order) -> Result<usize> {
        Ok(self.plan_sort(order, &no_values(self.region()))?.scratch.bytes())
    }

    /// How much scratch [`sort_with_values_in`](Self::sort_with_values_in) would ask for. It runs nothing.
    pub fn sort_with_values_scratch_bytes<V: Element>(
        &self,
        values: &DeviceSlice<V>,
        order: Order,
    ) -> Result<usize> {
        Error::check_lengths(self.len(), values.len())?;
        Ok(self.plan_sort(order, values.region())?.scratch.bytes())
    }

    /// Plans to sort the slice with `values`, which must have the same capacity.
    fn plan_sort<'a>(&'a self, order: Order, values: &'a Region) -> Result<Plan<'a>> {
        let (keys, kind) = (self.region(), Kind::of::<T>());
        let Some(passes) = choose_passes(keys, kind, order, values)? else { return Ok(Plan::nothing()) };
        if large_values::suits(values.item_bytes) && !passes.is_short() {
            large_values::plan(self, values, order)
        } else {
            plan_in_place(passes, keys, values)
        }
    }

    /// # Safety
    /// Nothing else uses `values`, which have the same capacity as the slice.
    unsafe fn run_sort(&mut self, order: Order, values: &Region) -> Result<()> {
        let operation =
            Operation::begin(CallSite::new("sort"), self.stream(), None, [self.region(), values], 2)?;
        // SAFETY: both regions are operands. The slice is borrowed mutably, and the caller has the sole use of the values.
        unsafe { operation.run(self.plan_sort(order, values)?) }
    }

    /// The indices of the items from least to greatest. Its scratch has a second copy of the keys.
    ///
    /// An output that is too short is an error. For only the first indices, use [`k_smallest`](Self::k_smallest).
    #[track_caller]
    pub fn argsort(&self) -> impl Sequence<usize> + '_ {
        self.argsort_in(Order::ascending())
    }

    /// The indices of the items in `order`. Its scratch has a second copy of the keys.
    #[track_caller]
    pub fn argsort_in(&self, order: Order) -> impl Sequence<usize> + '_ {
        let algorithm = Argsort::<T> { keys: self.region().clone(), order, key_type: PhantomData };
        // SAFETY: the algorithm reads only this operand, and writes indices.
        unsafe { SequenceJob::new(Call::new("argsort", &[self.region()]), algorithm) }
    }
}

fn no_values(keys: &Region) -> Region {
    Region::new(&keys.stream, 0, keys.len, 0)
}

/// How to sort `keys`, which must be of `kind`, with `values` of the same capacity, unless there is nothing to do.
fn choose_passes(keys: &Region, kind: Kind, order: Order, values: &Region) -> Result<Option<Passes>> {
    let (bits, value_kind) = (order.bit_range(kind)?, ValueKind::of(values.address, values.item_bytes));
    let has_work = keys.len > 1 && !bits.is_empty();
    Ok(has_work
        .then(|| Passes::choose(keys.stream.device(), order.sort_key(kind, bits), value_kind, keys.len)))
}
