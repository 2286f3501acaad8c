//! The launches of the radix sort, which the built-in sorts and a pipeline's `sort_by_key` share.

mod kernels;
mod passes;
mod table;
mod values;

#[cfg(test)]
pub use passes::Path;
pub use passes::{DoubleBuffer, Passes, SortKey};
pub use table::{TableScratch, plan_table_sort};
pub use values::ValueKind;

use crate::Result;
use crate::launch::Plan;
use crate::memory::ScratchLayout;
use crate::slice::{self, Region};

/// Plans to sort `keys` and `values` where they are. `passes` must be for their types and their capacity.
pub fn plan_in_place<'a>(passes: Passes, keys: &'a Region, values: &'a Region) -> Result<Plan<'a>> {
    let (passes, mut layout) = (passes.preferring_current(), ScratchLayout::EMPTY);
    let copied = if passes.works_in_place() { 0 } else { keys.len };
    let (other_keys, other_values) =
        (layout.add(copied, keys.item_bytes)?, layout.add(copied, values.item_bytes)?);
    let states = layout.add(passes.state_bytes(), 1)?;
    Ok(Plan::new(layout, move |list, scratch| {
        let mut buffers_of = |own: &Region, other: u64| {
            let other = if passes.works_in_place() { own.address } else { other };
            // The launches need no taint, and a clone of it would cost two atomics.
            let at = |address| own.resized(address, own.item_bytes);
            let buffers = passes.ending_in(at(own.address), at(other));
            // A sort that moves the items only once has to start in the scratch to end in the user's memory.
            if buffers.current.address != own.address {
                slice::copy(list, &buffers.current, own);
            }
            buffers
        };
        let (mut keys, mut values) = (
            buffers_of(keys, other_keys.address(scratch)),
            buffers_of(values, other_values.address(scratch)),
        );
        passes.append_to(list, None, &mut keys, &mut values, states.address(scratch))
    }))
}
