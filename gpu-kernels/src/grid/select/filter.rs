//! A block's filter: it appends the keys within a bound to its buffer, in any order.

use super::WideKey;
use super::block_select::{BlockSelect, Pass};
use super::keys::{Entry, EntryTile, KeyTile, Keys};
use super::prefix::Prefix;
use crate::access::{Arrangement, Source};
use crate::simt::{Registers, keep_rolled, opaque, sync_block};
use crate::tuning::MIN_KEYS_FOR_A_CANDIDATE;

impl<K: WideKey, const THREADS: u32> BlockSelect<K, THREADS> {
    /// Appends the entries from `done` on that are within `bound`, until the buffer is full. Returns where the tile starts that
    /// has filled it, and this thread's slots of that tile that are still `pending`. A barrier ends it.
    #[inline(always)]
    pub(super) unsafe fn filter_tiles<S: Source<Item = K>>(
        &self,
        keys: &Keys<S>,
        start: usize,
        k: u32,
        pass: &Pass<K>,
        bound: &Prefix<Entry<K>>,
        (mut done, mut pending): (u32, u32),
    ) -> (u32, u32) {
        let is_sparse = (pass.sampled_len.max(pass.to) / MIN_KEYS_FOR_A_CANDIDATE >= k)
            & (pass.to - pass.from > EntryTile::<K, THREADS>::TILE_LEN);
        let (may_take_vectors, mut turn) = (is_sparse & pass.list.is_null() & keys.is_input(), 0);
        while done < pass.to {
            keep_rolled();
            let (first, left) = (start + done as usize, pass.to - done);
            let singles = if may_take_vectors {
                KeyTile::<S, THREADS, false>::unaligned_len(keys, first, left)
            } else {
                left
            };
            let len;
            if singles == 0 {
                let (batch, valid);
                (batch, valid, len) = KeyTile::<S, THREADS, false>::load_vectors(keys, first, left);
                keys.source.prefetch(first + len as usize, (left - len).min(len), THREADS);
                pending = self.append_keys::<KeyTile<S, THREADS, false>>(
                    &batch,
                    [done, done + KeyTile::<S, THREADS, false>::place(0), done + len],
                    valid & pending,
                    bound,
                );
            } else {
                len = singles.min(EntryTile::<K, THREADS>::TILE_LEN);
                let (entries, valid) =
                    EntryTile::<K, THREADS>::load(keys, pass.list, start, done..done + len);
                pending = self.append_entries(&entries, valid & pending, bound);
            }
            if pending != 0 {
                self.is_full.offset(turn).fetch_add(1);
            }
            sync_block();
            if self.is_full.offset(turn).read() != 0 {
                break;
            }
            (done, pending, turn) = (opaque(done + len), u32::MAX, turn ^ 1);
        }
        (done, pending)
    }

    /// Appends the keys of a batch in the slots of `pending` that are within `bound`, and returns those that do not fit. The three
    /// places are those of the tile's start, of the batch's first key, and of the tile's end.
    ///
    /// Few keys pass, so a loop over those costs less than a step for each slot.
    #[inline(always)]
    unsafe fn append_keys<P: Arrangement>(
        &self,
        batch: &Registers<K>,
        [tile_start, own, tile_end]: [u32; 3],
        pending: u32,
        bound: &Prefix<Entry<K>>,
    ) -> u32 {
        // Outside the bound's own tile, one place settles the ties of all the slots.
        let admitted = if (tile_start..tile_end).contains(&bound.low_word()) {
            P::mask(
                #[inline(always)]
                |slot| bound.admits(&Entry { place: own + P::offset(slot) as u32, key: batch.get(slot) }),
            )
        } else {
            P::mask(
                #[inline(always)]
                |slot| bound.admits(&Entry { place: tile_start, key: batch.get(slot) }),
            )
        } & pending;
        let (mut at, mut fitting) = self.reserve(admitted);
        let left = admitted ^ fitting;
        while fitting != 0 {
            keep_rolled();
            let slot = fitting.ilog2();
            let entry = Entry { place: own + P::offset(slot) as u32, key: P::choose(batch, slot) };
            self.buffer.items.offset(at).write(entry);
            (at, fitting) = (at + 1, opaque(fitting ^ 1 << slot));
        }
        left
    }

    /// Like [`append_keys`](Self::append_keys), for entries of which many may pass.
    #[inline(always)]
    unsafe fn append_entries(
        &self,
        entries: &Registers<Entry<K>>,
        pending: u32,
        bound: &Prefix<Entry<K>>,
    ) -> u32 {
        let admitted = pending
            & EntryTile::<K, THREADS>::mask(
                #[inline(always)]
                |slot| bound.admits(&entries.get(slot)),
            );
        let (mut at, fitting) = self.reserve(admitted);
        EntryTile::<K, THREADS>::for_each(
            #[inline(always)]
            |slot| {
                if fitting & 1 << slot != 0 {
                    self.buffer.items.offset(at).write(entries.get(slot));
                    at += 1;
                }
            },
        );
        admitted ^ fitting
    }

    /// Takes a place in the buffer for each of the `slots`. Returns the first place, and the slots that have one.
    #[inline(always)]
    unsafe fn reserve(&self, mut slots: u32) -> (u32, u32) {
        let at = if slots != 0 { self.count.fetch_add(slots.count_ones()) } else { 0 };
        while slots.count_ones() > self.buffer.capacity.saturating_sub(at) {
            keep_rolled();
            slots = opaque(slots & (slots - 1));
        }
        (at, slots)
    }
}
