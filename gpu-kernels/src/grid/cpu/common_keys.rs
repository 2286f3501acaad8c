//! A sort of keys alone, many of which are copies of a few: nulls, masked logits or categories.
//!
//! A sample finds the common keys. One read counts their copies and packs the other keys, which alone are sorted. One write then
//! puts the copies back among those.

use core::ops::Range;
use std::vec;
use std::vec::Vec;

use super::Work;
use super::prefetch::{prefetch_items, strips};
use super::radix_sort::sample_indices;
use super::threads::MIN_PARALLEL_ITEMS;
use crate::access::{Source, Span};
use crate::key::Bits;
use crate::simt::Native;

const SAMPLE_LEN: usize = 1024;

/// A key is common if the sample has this many copies of it.
const MIN_COPIES: usize = 3;

/// The common keys must fill this much of the sample, to pay for the extra moves of the others.
const MIN_COMMON_SAMPLES: usize = SAMPLE_LEN * 2 / 5;

const SLOTS: usize = 1 << 12;

/// A hash table of the common keys, with no probing. A free slot has a key that belongs in another, and so matches nothing.
struct CommonKeys<K>([K; SLOTS]);

#[inline(always)]
fn slot_of(key: impl Bits) -> usize {
    (key.into().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOTS.ilog2())) as usize
}

impl<K: Bits> CommonKeys<K> {
    /// The table, if it pays. It does not if the keys may be in order or reversed, which the radix sort finds in one read.
    unsafe fn find(keys: Span<K>, rank: &dyn Fn(K) -> K) -> Option<Self> {
        let mut sample: Vec<_> =
            sample_indices(keys.capacity(), SAMPLE_LEN).map(|at| keys.read_in::<Native>(at)).collect();
        if sample.is_sorted_by_key(|&key| rank(key)) || sample.iter().rev().is_sorted_by_key(|&key| rank(key))
        {
            return None;
        }
        sample.sort_unstable();
        let mut runs: Vec<_> = sample.chunk_by(K::eq).filter(|run| run.len() >= MIN_COPIES).collect();
        // Of the keys that want one slot, the commonest is written last.
        runs.sort_unstable_by_key(|run| run.len());
        let mut table = [runs.last()?[0]; SLOTS];
        runs.iter().for_each(|run| table[slot_of(run[0])] = run[0]);
        let hits = sample.iter().filter(|&&key| table[slot_of(key)] == key).count();
        (hits >= MIN_COMMON_SAMPLES).then_some(Self(table))
    }

    /// Counts the copies in `range` for each slot, and packs the other keys at the start of that range of `to`. Returns how many those are.
    #[inline(never)]
    unsafe fn split(
        &self,
        from: Span<K>,
        to: Span<K>,
        range: Range<usize>,
        counts: &mut [usize; SLOTS],
    ) -> usize {
        let mut place = range.start;
        for strip in strips(range.clone(), size_of::<K>()) {
            prefetch_items(&from, strip.start, strip.len());
            for key in strip.map(|index| from.read_in::<Native>(index)) {
                let is_common = self.0[slot_of(key)] == key;
                counts[slot_of(key)] += usize::from(is_common);
                to.start.write_in::<Native>(place, key);
                place += usize::from(!is_common);
            }
        }
        place - range.start
    }
}

/// Sorts the first of `buffers` by `rank`, in which no two keys tie, unless too few are common. Returns whether it did.
///
/// `sort_rest` sorts so many keys at the front of the first buffer into the second.
///
/// # Safety
/// The buffers are live and equally long, and nothing else uses them.
pub unsafe fn sort_around_common_keys<K: Bits>(
    buffers: [Span<K>; 2],
    rank: &dyn Fn(K) -> K,
    sort_rest: &dyn Fn(usize),
) -> bool {
    let ([keys, spare], len) = (buffers, buffers[0].capacity());
    let Some(common) = (len >= MIN_PARALLEL_ITEMS).then(|| CommonKeys::find(keys, rank)).flatten() else {
        return false;
    };
    let work = Work::items(len).in_multiples_of(len.div_ceil(4 * Work::items(len).threads()).max(8 * SLOTS));
    let parts = work.collect(|range| {
        let mut counts = vec![0; SLOTS];
        (range.start, common.split(keys, spare, range, &mut counts.as_chunks_mut().0[0]), counts)
    });

    let ends = running_sums(parts.iter().map(|part| part.1));
    let rest_len = ends[parts.len() - 1];
    Work::parts(parts.len(), rest_len).for_each(|range| {
        for (&(start, count, _), end) in parts[range.clone()].iter().zip(&ends[range]) {
            keys.start
                .offset(end - count)
                .pointer()
                .copy_from_nonoverlapping(spare.start.offset(start).pointer(), count);
        }
    });
    sort_rest(rest_len);

    let copies_in = |slot: usize| parts.iter().map(|part| part.2[slot]).sum();
    let slots = (0..SLOTS).filter(|&slot| slot_of(common.0[slot]) == slot);
    let mut copies: Vec<_> = slots.map(|slot| (common.0[slot], copies_in(slot))).collect();
    copies.sort_unstable_by_key(|&(key, _)| rank(key));
    write_merged(keys, &*spare.start.to_slice(rest_len, false), &copies, rank);
    true
}

fn running_sums(terms: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut sum = 0;
    terms
        .map(|term| {
            sum += term;
            sum
        })
        .collect()
}

/// A stretch of the output.
pub(super) enum Piece<'a, K> {
    Sorted(&'a [K]),
    Copies(K, usize),
}

/// Fills `to` with the sorted `rest`, and with so many `copies` of each of some other sorted keys.
unsafe fn write_merged<K: Bits>(to: Span<K>, mut rest: &[K], copies: &[(K, usize)], rank: &dyn Fn(K) -> K) {
    let mut pieces = Vec::new();
    for &(key, count) in copies {
        let (before, after) = rest.split_at(rest.partition_point(|&other| rank(other) < rank(key)));
        pieces.extend([Piece::Sorted(before), Piece::Copies(key, count)]);
        rest = after;
    }
    pieces.push(Piece::Sorted(rest));
    write_pieces(to, &pieces);
}

/// Fills `to` with the `pieces`, which together are as long.
pub(super) unsafe fn write_pieces<K: Copy>(to: Span<K>, pieces: &[Piece<'_, K>]) {
    let ends = running_sums(pieces.iter().map(|piece| match *piece {
        Piece::Sorted(keys) => keys.len(),
        Piece::Copies(_, count) => count,
    }));
    // A fill of narrow keys is so quick that it takes more of them to pay for a thread.
    Work::parts(to.count(), to.count() / 8 * size_of::<K>()).for_each(|places| {
        let (mut piece, mut next) = (ends.partition_point(|&end| end <= places.start), places.start);
        while next < places.end {
            let out = &mut *to.start.offset(next).to_slice(ends[piece].min(places.end) - next, true);
            match pieces[piece] {
                Piece::Sorted(keys) => {
                    out.copy_from_slice(&keys[keys.len() - (ends[piece] - next)..][..out.len()])
                }
                Piece::Copies(key, _) => out.fill(key),
            }
            (piece, next) = (piece + 1, next + out.len());
        }
    });
}
