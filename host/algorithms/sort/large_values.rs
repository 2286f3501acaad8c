//! Sorting keys with large values. The values' indices go through the sort instead, and one gather then moves each value.

use upthrust_kernels::__private::SignBit;

use super::argsort::write_indices;
use crate::builtins::moves;
use crate::jobs::Outputs;
use crate::launch::Plan;
use crate::memory::ScratchLayout;
use crate::slice::{self, Region};
use crate::{DeviceSlice, Number, Order, Result};

/// Whether values of this size should be sorted by their indices. An index then adds less than 15% to the scratch.
pub fn suits(value_bytes: usize) -> bool {
    (64..1 << 31).contains(&value_bytes)
}

/// Plans the sort. `values` must have the same capacity as `keys`, which must not be zero.
pub fn plan<'a, T: Number>(keys: &'a DeviceSlice<T>, values: &'a Region, order: Order) -> Result<Plan<'a>> {
    let indices_at = |address| values.resized(address, size_of::<u64>());
    let gather = move |copy: &Region, indices: &Region| {
        // SAFETY: the copy has rows of the values' size, which is under 2^31, and the sort has written an index for each.
        unsafe {
            let (table, indices) = (DeviceSlice::from_region(copy), DeviceSlice::from_region(indices));
            moves::gather_rows(table, values.item_bytes as u32, indices, true, SignBit(0))
                .plan(Outputs::to(&[values]))
        }
    };
    // The values are copied once the sort is over, so the copy takes the place of its scratch. No plan's size depends on an address.
    let (mut layout, sort_bytes) =
        (ScratchLayout::EMPTY, keys.plan_sort(order, &indices_at(0))?.scratch.bytes());
    let (indices, shared) =
        (layout.add(values.len, size_of::<u64>())?, layout.add(sort_bytes.max(values.bytes()), 1)?);
    Ok(Plan::new(layout, move |list, scratch| {
        let (indices, copy) = (
            indices_at(indices.address(scratch)),
            values.resized(shared.address(scratch), values.item_bytes),
        );
        write_indices(list, values, &indices);
        keys.plan_sort(order, &indices)?.append_to(list, copy.address)?;
        slice::copy(list, &copy, values);
        // A gather takes no scratch.
        gather(&copy, &indices)?.append_to(list, 0)
    }))
}
