//! Sorting the rows of a table by keys of any width, which a pipeline's kernel extracts.
//!
//! The rows move once, whatever their size: their indices go through the passes instead.

use upthrust_kernels::__private::{MAX_COLUMNS, SortRequest};

use super::passes::{DoubleBuffer, Passes, SortKey};
use super::values::ValueKind;
use crate::launch::{LaunchList, Plan};
use crate::memory::{Part, ScratchLayout};
use crate::slice::{self, Region};
use crate::{Device, Result};

/// The scratch that the extracting kernel is to fill.
pub struct TableScratch<'a> {
    /// The address of a column for each word of the keys.
    pub keys: u64,
    /// The rows' indices, if the sort needs them.
    pub indices: Option<&'a Region>,
    /// A copy of each column.
    pub copies: &'a [Region],
    /// The number of rows, unless the host knows it.
    pub count: Option<&'a Region>,
}

/// Plans to sort the table of `request`, whose columns must have this `capacity`.
///
/// The launches that `extract` lists must fill the scratch for the first rows: for all the rows, if `is_exact`.
pub fn plan_table_sort<'a>(
    device: &Device,
    request: SortRequest,
    capacity: usize,
    is_exact: bool,
    extract: impl FnOnce(&mut LaunchList<'_>, &[Region], TableScratch<'_>) -> Result<()> + 'a,
) -> Result<Plan<'a>> {
    let (SortRequest { key, addresses, .. }, word_bytes) = (request, request.key.word_bytes());
    let item_bytes = request.item_bytes.map(|bytes| bytes as usize);
    if capacity < 2 || key.bits == 0 {
        return Ok(Plan::nothing());
    }
    // A row that is no larger than an index can go through the passes itself.
    let first = ValueKind::of(addresses[0], item_bytes[0]);
    let is_one_word = matches!(first, ValueKind::Words32 | ValueKind::Words64);
    let carries_rows = key.words() == 1 && is_one_word && item_bytes[1..].iter().all(|&bytes| bytes == 0);
    let (values, index_bytes) = match u32::try_from(capacity - 1) {
        _ if carries_rows => (first, 0),
        Ok(_) => (ValueKind::Words32, 4),
        Err(_) => (ValueKind::Words64, 8),
    };
    let passes_for = |word: usize| {
        let end = (key.bits - 64 * word as u32).min(64);
        Passes::choose(device, SortKey::unsigned(word_bytes, 0..end), values, capacity)
    };
    let sorts: Vec<_> = (0..key.words()).map(passes_for).collect();

    let mut layout = ScratchLayout::EMPTY;
    let keys = [layout.add(capacity, key.words() * word_bytes)?, layout.add(capacity, word_bytes)?];
    let indices = [layout.add(capacity, index_bytes)?, layout.add(capacity, index_bytes)?];
    let copies = item_bytes.iter().map(|&bytes| layout.add(capacity, bytes)).collect::<Result<Vec<_>>>()?;
    let states = layout.add(sorts.iter().map(Passes::state_bytes).fold(0, usize::max), 1)?;
    let count = layout.add(usize::from(!is_exact), size_of::<usize>())?;

    Ok(Plan::new(layout, move |list, scratch| {
        let stream = list.stream;
        let column = |index: usize| Region::new(stream, addresses[index], capacity, item_bytes[index]);
        let columns: [_; MAX_COLUMNS] = std::array::from_fn(column);
        let whole = |part: Part, item_bytes| Region::new(stream, part.address(scratch), capacity, item_bytes);
        let count = (!is_exact).then(|| Region::new(stream, count.address(scratch), 1, size_of::<usize>()));
        let cut = |region: &Region| count.as_ref().map_or_else(|| region.clone(), |count| region.take(count));
        let double_buffer = |parts: [Part; 2], item_bytes| {
            let [current, alternate] = parts.map(|part| cut(&whole(part, item_bytes)));
            DoubleBuffer { current, alternate }
        };

        // Extract the keys, and copy the rows.
        let copies: Vec<_> =
            copies.into_iter().zip(&columns).map(|(part, column)| whole(part, column.item_bytes)).collect();
        let (key_columns, first_indices) = (keys[0].address(scratch), whole(indices[0], index_bytes));
        let indices_to_fill = (!carries_rows).then_some(&first_indices);
        extract(
            list,
            &columns,
            TableScratch {
                keys: key_columns,
                indices: indices_to_fill,
                copies: &copies,
                count: count.as_ref(),
            },
        )?;

        // Sort by each word, the least significant first. Carried rows can start in either their column or its copy.
        let mut keys = double_buffer(keys, word_bytes);
        let mut values = if carries_rows {
            sorts[0].ending_in(cut(&columns[0]), cut(&copies[0]))
        } else {
            double_buffer(indices, index_bytes)
        };
        for (word, passes) in sorts.iter().enumerate() {
            if word > 0 {
                slice::permute(
                    list,
                    &keys.current,
                    key_columns + (word * capacity * word_bytes) as u64,
                    &values.current,
                );
            }
            passes.append_to(list, None, &mut keys, &mut values, states.address(scratch))?;
        }

        // Move the rows back in their new order.
        for (column, copy) in columns.iter().zip(&copies).filter(|_| !carries_rows) {
            slice::permute(list, &cut(column), copy.address, &values.current);
        }
        Ok(())
    }))
}
