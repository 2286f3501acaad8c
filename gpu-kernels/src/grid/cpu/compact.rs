//! Compaction and stable partition in a single pass. A thread packs a tile into a buffer of its own, takes its turn to learn where
//! the tile's items go, and copies them there.

use core::mem::MaybeUninit;
use core::ops::Range;
use std::boxed::Box;

use super::Work;
use super::moves::write_items;
use super::prefetch::prefetch_items;
use crate::access::{Destination, Source};
use crate::grid::Compact;
use crate::operator::Select;
use crate::simt::Native;

/// The length of a tile whose buffer of `T`s stays in the cache, and is too small for `malloc` to ask the system for.
pub(super) const fn tile_len<T>() -> usize {
    (64 << 10) / if size_of::<T>() < 4 { 4 } else { size_of::<T>() } + 1
}

/// Packs what `select` keeps of `range` into `kept`, which is as long and not empty, and returns how many items that is.
#[inline(never)]
unsafe fn pack<S: Source, F: Select<S::Item>>(
    source: &S,
    select: &F,
    range: Range<usize>,
    kept: &mut [MaybeUninit<F::Output>],
) -> usize {
    const BATCH_LEN: usize = u64::BITS as usize;
    let (kept, mut count) = (kept.as_mut_ptr(), 0);
    // Writes what is kept of an item to a place, and returns whether that is anything.
    let select_into = |place: *mut MaybeUninit<F::Output>, index| {
        let item = select.select(source.read_in::<Native>(index));
        let is_kept = item.is_some();
        place.write(item.map_or(MaybeUninit::uninit(), MaybeUninit::new));
        is_kept
    };
    // A source that looks at the item before has a branch for index zero, so the whole batches start after that.
    let first = range.start + (range.len() - 1) % BATCH_LEN + 1;
    (range.start..first).for_each(|index| count += usize::from(select_into(kept.add(count), index)));
    for start in (first..range.end).step_by(BATCH_LEN) {
        // Selecting a batch and packing it are loops of their own, so that the first has no branch and can be vectorised.
        let (batch, mut flags) = (kept.add(count), [0u8; BATCH_LEN]);
        prefetch_items(source, start, BATCH_LEN);
        // The tiles go in order, so no run lasts until this bound. With it, LLVM sees that no index wraps to zero.
        core::hint::assert_unchecked(start.wrapping_sub(1) < 1 << 62);
        for (at, flag) in flags.iter_mut().enumerate() {
            *flag = select_into(batch.add(at), start + at).into();
        }
        let mut mask = mask_of(&flags);
        if mask == u64::MAX {
            count += BATCH_LEN;
            continue;
        }
        while mask != 0 {
            kept.add(count).write(batch.add(mask.trailing_zeros() as usize).read());
            (count, mask) = (count + 1, mask & (mask - 1));
        }
    }
    count
}

/// A bit for each of 64 flags, which are 0 or 1.
#[inline(always)]
pub(super) fn mask_of(flags: &[u8; 64]) -> u64 {
    // The multiplication moves the lowest bit of byte `n` to bit `56 + n`.
    let bits_of = |bytes: &[u8; 8]| u64::from_le_bytes(*bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |mask, bytes| mask << 8 | bits_of(bytes))
}

impl<S: Source, F: Select<S::Item>, D: Destination<Item = F::Output>, C: Destination<Item = usize>>
    Compact<S, F, D, C>
{
    /// # Safety
    /// The source and the destinations describe live memory that nothing else uses.
    pub unsafe fn run_on_cpu(&self) {
        let available = self.destination.available();
        let work = Work::items(self.source.count()).at_most(tile_len::<F::Output>());
        let total = work.in_order(0, |range, turn| {
            let mut kept = Box::new_uninit_slice(range.len());
            let count = pack(&self.source, &self.select, range.clone(), &mut kept);
            let first = turn.add(count);
            // Rows that stay where they are need no store, which would race with the next tile's look at the last of them.
            if !self.in_place || first + count < range.end {
                write_items(&kept[..count], &self.destination, first..available);
            }
        });
        self.report(total, available);
    }
}

/// Sends each item that `select` keeps to the part that it names. Calls `write` with that part, the item's index there and the item,
/// and returns the parts' lengths.
///
/// # Safety
/// The source has the items in `range`, and several threads may call `write` at once. It may overwrite the source, at indices that
/// are no greater than the item's own.
pub unsafe fn partition<S: Source, T: Copy, const PARTS: usize>(
    source: &S,
    select: &impl Select<S::Item, Output = (u32, T)>,
    range: Range<usize>,
    write: &impl Fn(u32, usize, T),
) -> [usize; PARTS] {
    Work::items(range.len()).at_most(tile_len::<[T; PARTS]>()).in_order([0; PARTS], |tile, turn| {
        let (mut buffers, len) = (Box::new_uninit_slice(PARTS * tile.len()), tile.len());
        let counts: [usize; PARTS] =
            split(source, select, range.start + tile.start..range.start + tile.end, &mut buffers);
        let firsts = turn
            .take(|sums| core::mem::replace(sums, core::array::from_fn(|part| sums[part] + counts[part])));
        for part in 0..PARTS {
            write_part(&buffers[part * len..][..counts[part]], part as u32, firsts[part], write);
        }
    })
}

/// Packs each part of `range` into its own share of `buffers`, and returns their lengths.
#[inline(never)]
unsafe fn split<S: Source, T: Copy, const PARTS: usize>(
    source: &S,
    select: &impl Select<S::Item, Output = (u32, T)>,
    range: Range<usize>,
    buffers: &mut [MaybeUninit<T>],
) -> [usize; PARTS] {
    let (mut counts, len) = ([0; PARTS], range.len());
    for index in range {
        if let Some((own, item)) = select.select(source.read_in::<Native>(index)) {
            // A store to every part keeps the counts in registers, and needs no branch.
            for (part, count) in counts.iter_mut().enumerate() {
                buffers.get_unchecked_mut(part * len + *count).write(item);
                *count += usize::from(part as u32 == own);
            }
        }
    }
    counts
}

#[inline(never)]
unsafe fn write_part<T: Copy>(
    items: &[MaybeUninit<T>],
    part: u32,
    first: usize,
    write: &impl Fn(u32, usize, T),
) {
    items.iter().enumerate().for_each(|(at, item)| write(part, first + at, item.assume_init()));
}
