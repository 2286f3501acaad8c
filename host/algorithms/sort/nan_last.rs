//! Sorting floats with every NaN last and the two zeros equal, by the counting sort or the radix sort.
//!
//! The passes need a distinct word for each key. So the zeros and the NaNs are saved, made alike, and put back afterwards.
//! The sort is stable, so each kind then has the order in which it was saved.

use upthrust_kernels::grid::Transfer;
use upthrust_kernels::raw::Shorter;

use super::choose_passes;
use crate::builtins::nan_last;
use crate::jobs::Outputs;
use crate::kind::Kind;
use crate::launch::Plan;
use crate::memory::ScratchLayout;
use crate::radix::plan_in_place;
use crate::slice::Region;
use crate::{DeviceSlice, Number, Order, Result};

/// Plans the sort. `keys` must be floats of type `T`, and `values` must have the same capacity.
pub fn plan<'a, T: Number>(keys: &'a Region, values: &'a Region, order: Order) -> Result<Plan<'a>> {
    let mut layout = ScratchLayout::EMPTY;
    let (saved, counts) = (layout.add(keys.len, keys.item_bytes)?, layout.add(4, size_of::<usize>())?);
    let phases = move |scratch: u64, visit: &mut dyn FnMut(Plan<'_>) -> Result<()>| {
        for_each_phase::<T>(keys, values, order, [saved, counts].map(|part| part.address(scratch)), visit)
    };
    // The phases run one after another, so they share one part. No plan's size depends on where the scratch is.
    let mut shared_bytes = 0;
    phases(0, &mut |phase| {
        shared_bytes = shared_bytes.max(phase.scratch.bytes());
        Ok(())
    })?;
    let shared = layout.add(shared_bytes, 1)?;
    Ok(Plan::new(layout, move |list, scratch| {
        phases(scratch, &mut |phase| phase.append_to(list, shared.address(scratch)))
    }))
}

fn for_each_phase<T: Number>(
    keys: &Region,
    values: &Region,
    order: Order,
    [saved, counts]: [u64; 2],
    visit: &mut dyn FnMut(Plan<'_>) -> Result<()>,
) -> Result<()> {
    let at = |address, len, item_bytes| Region::new(&keys.stream, address, len, item_bytes);
    let (len, saved_len, starts) = (at(counts, 1, 8), at(counts + 8, 1, 8), at(counts + 16, 1, 16));
    let (saved, values_to_sort) =
        (at(saved, keys.len, keys.item_bytes), at(values.address, keys.len, values.item_bytes));
    let (mut own_keys, saved_front) =
        (at(keys.address, keys.len, keys.item_bytes).take(&len), saved.take(&saved_len));
    let ranking = order.ranking::<T>();

    // Only the rows that both the keys and the values have are sorted.
    visit(Plan::without_scratch(|list| {
        list.push_raw(Transfer {
            source: Shorter(keys.length(), values.length()),
            destination: len.span(),
            faults: list.faults,
        });
        Ok(())
    }))?;
    // SAFETY: these slices only name memory to the plans, and each phase reads only what an earlier one has written.
    let (keys, saved_front, written_starts) = unsafe {
        (
            DeviceSlice::from_region_mut(&mut own_keys),
            DeviceSlice::from_region(&saved_front),
            DeviceSlice::from_region(&starts),
        )
    };
    visit(
        nan_last::zeros_and_nans(keys, ranking)
            .plan(Outputs { count: Some(&saved_len), ..Outputs::to(&[&saved]) })?,
    )?;
    visit(nan_last::unify(keys, ranking).plan(Outputs::NONE)?)?;
    if let Some(passes) = choose_passes(keys.region(), Kind::of::<T>(), order, &values_to_sort)? {
        visit(plan_in_place(passes, keys.region(), &values_to_sort)?)?;
    }
    visit(nan_last::locate_ties(keys, ranking).plan(Outputs { slot: Some(&starts), ..Outputs::NONE })?)?;
    visit(nan_last::restore_ties(keys, saved_front, written_starts, ranking).plan(Outputs::NONE)?)
}
