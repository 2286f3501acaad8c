//! Copies, permutations and fills on the device. Items of any size move as words of 1 to 16 bytes.

use std::mem::MaybeUninit;

use upthrust_kernels::grid::{Faults, Transfer};
use upthrust_kernels::raw::{Cycle, ItemWords, LITERAL_WARPS, Literal, Permuted, Repeat};
use upthrust_kernels::simt::{Chunk, Global};

use super::Region;
use crate::Result;
use crate::launch::{LaunchList, Plan};
use crate::memory::ScratchLayout;

const CHUNK_BYTES: usize = size_of::<Chunk>();

/// From this size on, two more launches take less time than a fill by narrow words would lose.
const MIN_FILL_BY_CHUNKS_BYTES: usize = 2 << 20;

/// Evaluates `$body` with `$word` as the widest type, up to 16 bytes, whose size divides `$multiple`.
macro_rules! with_word {
    ($multiple:expr, $word:ident => $body:expr) => {
        with_type!(($multiple).trailing_zeros(), $word => $body, 0 => u8, 1 => u16, 2 => u32, 3 => u64, _ => Chunk)
    };
}

fn words<W: Copy>(region: &Region) -> ItemWords<W> {
    let per_item = region.item_bytes / size_of::<W>();
    ItemWords { start: Global::at(region.address), items: region.length(), per_item }
}

/// Lists a copy of `from` to the front of `to`. The two must have the same capacity, and must not overlap.
pub fn copy(list: &mut LaunchList<'_>, to: &Region, from: &Region) {
    if from.bytes() == 0 {
        return;
    }
    if to.is_exact() && from.is_exact() {
        return list.copy(to.address, from.address, from.bytes());
    }
    with_word!(to.address | from.address | from.item_bytes as u64, Word => {
        let (source, destination) = (words::<Word>(from), words::<Word>(to));
        let faults = Faults { units_per_item: source.per_item as u64, ..list.faults };
        list.push_raw(Transfer { source, destination, faults });
    });
}

/// Plans a [`copy`], whose conditions must hold.
pub fn plan_copy<'a>(to: &'a Region, from: &'a Region) -> Plan<'a> {
    Plan::without_scratch(|list| {
        copy(list, to, from);
        Ok(())
    })
}

/// Lists a launch that sets each item of `to` to the item at `from` that its index picks.
///
/// There must be an index of 4 or 8 bytes for each item, and all the indices must be in range.
pub fn permute(list: &mut LaunchList<'_>, to: &Region, from: u64, indices: &Region) {
    if to.bytes() == 0 {
        return;
    }
    // After a panic in the key's closure, the indices are unwritten.
    let faults = Faults { may_follow_stop: list.can_panic, ..list.faults };
    let (wide_indices, indices) = (indices.item_bytes == 8, Global::at(indices.address));
    with_word!(to.address | from | to.item_bytes as u64, Word => {
        let source = Permuted { items: Global::at(from), indices, wide_indices, target: words::<Word>(to) };
        list.push_raw(Transfer { source, destination: source.target, faults });
    });
}

/// Plans to set every item of `target` to `item`, which must be the bytes of one of its items.
///
/// The item travels in the kernels' arguments, so that nothing waits.
pub fn plan_fill<'a>(target: &'a Region, item: &'a [MaybeUninit<u8>]) -> Result<Plan<'a>> {
    if target.bytes() == 0 {
        return Ok(Plan::nothing());
    }
    let is_word = CHUNK_BYTES.is_multiple_of(item.len()) && target.address.is_multiple_of(item.len() as u64);
    let layout = ScratchLayout::of_bytes(if is_word { 0 } else { item.len().next_multiple_of(CHUNK_BYTES) })?;
    Ok(Plan::new(layout, move |list, scratch| {
        if is_word {
            repeat(list, target, item);
            return Ok(());
        }
        // Any other item is first assembled in scratch.
        for start in (0..item.len()).step_by(Literal::<LITERAL_WARPS>::BYTES) {
            let (rest, address) = (&item[start..], scratch + start as u64);
            if rest.len() <= Literal::<1>::BYTES {
                list.push_raw(Literal::<1>::new(rest, address));
            } else {
                list.push_raw(Literal::<LITERAL_WARPS>::new(rest, address));
            }
        }
        let is_aligned = (target.address | item.len() as u64).is_multiple_of(CHUNK_BYTES as u64);
        if is_aligned
            || !target.is_exact()
            || target.len < 4 * CHUNK_BYTES
            || target.bytes() < MIN_FILL_BY_CHUNKS_BYTES
        {
            cycle(list, target, scratch);
            return Ok(());
        }
        // Sixteen items are a whole number of chunks. So once the two ends are filled, aligned chunks of the front fill the rest.
        cycle(list, &target.slice(0..2 * CHUNK_BYTES)?, scratch);
        let (period, first) = (CHUNK_BYTES * item.len(), target.address.next_multiple_of(CHUNK_BYTES as u64));
        let periods = (target.len - CHUNK_BYTES) / CHUNK_BYTES;
        cycle(list, &target.slice(periods * CHUNK_BYTES..target.len)?, scratch);
        cycle(list, &Region::new(list.stream, first + period as u64, periods - 1, period), first);
        Ok(())
    }))
}

/// Fills `target` with the item at this `address`, which is aligned to a chunk.
fn cycle(list: &mut LaunchList<'_>, target: &Region, address: u64) {
    with_word!(target.address | target.item_bytes as u64, Word => {
        let source = Cycle { item: Global::at(address), target: words::<Word>(target) };
        list.push_raw(Transfer { source, destination: source.target, faults: list.faults });
    });
}

/// Fills items of 1, 2, 4, 8 or 16 bytes, which are aligned to their size, with `pattern` over and over.
fn repeat(list: &mut LaunchList<'_>, target: &Region, pattern: &[MaybeUninit<u8>]) {
    let repeated: [MaybeUninit<u8>; CHUNK_BYTES] = std::array::from_fn(|byte| pattern[byte % pattern.len()]);
    // Seen as one long item, a region of known length can take stores wider than its items.
    let whole = Region::new(&target.stream, target.address, 1, target.bytes());
    let target = if target.is_exact() { &whole } else { target };
    with_word!(target.address | target.item_bytes as u64, Word => {
        // SAFETY: a word has at most the 16 bytes that it is read from, and may be uninitialised.
        let word = unsafe { repeated.as_ptr().cast::<MaybeUninit<Word>>().read_unaligned() };
        let source = Repeat { word, target: words::<Word>(target) };
        list.push_raw(Transfer { source, destination: source.target, faults: list.faults });
    });
}
