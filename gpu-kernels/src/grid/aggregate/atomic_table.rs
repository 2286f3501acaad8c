//! A hash table of keys and totals that many threads update at once, in shared or in global memory.
//!
//! It has linear probing and no eviction. Zero marks a free slot, and is the identity of the totals, so a table starts as zeros.

use core::marker::PhantomData;

use crate::access::Arrangement;
use crate::operator::Atomic;
use crate::simt::{Global, Registers, Shared, ballot, keep_rolled, opaque};

/// An array of words, which have 64 bits if they are wide and otherwise 32.
///
/// # Safety
/// For each method, the array has a word at `slot`, and whatever else uses it at the same time is atomic too.
pub trait Words: Copy {
    unsafe fn load_word(self, slot: u32, is_wide: bool) -> u64;

    /// Returns the word, and replaces it by `owner` if it is zero.
    unsafe fn claim_word(self, slot: u32, is_wide: bool, owner: u64) -> u64;

    unsafe fn add_to_word(self, slot: u32, is_wide: bool, amount: u64);

    /// Keeps the greater of the word and `value`.
    unsafe fn raise_word(self, slot: u32, is_wide: bool, value: u64);
}

impl Words for Shared<u8> {
    #[inline(always)]
    unsafe fn load_word(self, slot: u32, is_wide: bool) -> u64 {
        if is_wide {
            self.cast::<u64>().offset(slot).load()
        } else {
            self.cast::<u32>().offset(slot).load().into()
        }
    }

    #[inline(always)]
    unsafe fn claim_word(self, slot: u32, is_wide: bool, owner: u64) -> u64 {
        if is_wide {
            self.cast::<u64>().offset(slot).claim(owner)
        } else {
            self.cast::<u32>().offset(slot).claim(owner as u32).into()
        }
    }

    /// In shared memory, an addition of 64 bits would be a loop that contention makes long. So the halves are added apart.
    #[inline(always)]
    unsafe fn add_to_word(self, slot: u32, is_wide: bool, amount: u64) {
        let low = self.cast::<u32>().offset(slot << u32::from(is_wide));
        let carries = low.fetch_add(amount as u32).checked_add(amount as u32).is_none();
        let high = ((amount >> u32::BITS) as u32).wrapping_add(carries.into());
        if is_wide && high != 0 {
            low.offset(1).fetch_add(high);
        }
    }

    /// A maximum of 64 bits is such a loop too, but few values change it.
    #[inline(always)]
    unsafe fn raise_word(self, slot: u32, is_wide: bool, value: u64) {
        if !is_wide {
            self.cast::<u32>().offset(slot).atomic_max(value as u32);
        } else if self.load_word(slot, true) < value {
            self.cast::<u64>().offset(slot).atomic_max(value);
        }
    }
}

impl Words for Global<u8> {
    /// The L1 cache can give a stale word, but only zero, and the compare-and-swap that follows then finds the slot's key.
    #[inline(always)]
    unsafe fn load_word(self, slot: u32, is_wide: bool) -> u64 {
        let slot = slot as usize;
        if is_wide {
            self.cast::<u64>().offset(slot).load_cached()
        } else {
            self.cast::<u32>().offset(slot).load_cached().into()
        }
    }

    #[inline(always)]
    unsafe fn claim_word(self, slot: u32, is_wide: bool, owner: u64) -> u64 {
        let slot = slot as usize;
        if is_wide {
            self.cast::<u64>().offset(slot).compare_exchange(0, owner)
        } else {
            self.cast::<u32>().offset(slot).claim(owner as u32).into()
        }
    }

    #[inline(always)]
    unsafe fn add_to_word(self, slot: u32, is_wide: bool, amount: u64) {
        let slot = slot as usize;
        if is_wide {
            self.cast::<u64>().offset(slot).atomic_add(amount)
        } else {
            self.cast::<u32>().offset(slot).atomic_add(amount as u32)
        }
    }

    #[inline(always)]
    unsafe fn raise_word(self, slot: u32, is_wide: bool, value: u64) {
        let slot = slot as usize;
        if is_wide {
            self.cast::<u64>().offset(slot).atomic_max(value)
        } else {
            self.cast::<u32>().offset(slot).atomic_max(value as u32)
        }
    }
}

/// What a table holds, and how a thread's batch is arranged.
pub trait TableFormat: Arrangement {
    /// A key and a total each take 4 or 8 bytes in the table, but a total of `()` takes none.
    const KEY_BYTES: u32;
    const TOTAL_BYTES: u32;

    /// For a minimum, a table holds the complements of the totals.
    const ATOMIC: Option<Atomic>;
}

/// One thread's keys and totals, as a table holds them.
pub struct Batch {
    pub rows: Registers<(u64, u64)>,
    /// A bit for each row that has yet to be put somewhere.
    pub pending: u32,
}

pub struct AtomicTable<W, P> {
    keys: W,
    totals: W,
    pub slots: u32,
    format: PhantomData<P>,
}

impl<W: Words, P: TableFormat> AtomicTable<W, P> {
    /// `take` gives an array of so many bytes.
    #[inline(always)]
    pub fn new(slots: u32, mut take: impl FnMut(u32) -> W) -> Self {
        Self {
            keys: take(slots * P::KEY_BYTES),
            totals: take(slots * P::TOTAL_BYTES),
            slots,
            format: PhantomData,
        }
    }

    /// Combines each pending row that finds or claims a slot within so many `probes`. A key of zero finds none.
    ///
    /// # Safety
    /// Collective over the warp. The table started as zeros.
    #[inline(always)]
    pub unsafe fn absorb(&self, batch: &mut Batch, probes: u32) {
        let (has_wide_keys, has_wide_totals, mut probe) = (P::KEY_BYTES == 8, P::TOTAL_BYTES == 8, 0);
        while probe < probes && ballot(batch.pending != 0) != 0 {
            keep_rolled();
            // The loads of a batch overlap. A row that loads nothing gets an owner other than its key, so it matches no slot.
            let found = P::collect(
                #[inline(always)]
                |row| {
                    let key = batch.rows.get(row).0;
                    let folded = key as u32 ^ ((key >> u32::BITS) as u32).wrapping_mul(0x85eb_ca6b);
                    let hash = (folded ^ folded >> 15).wrapping_mul(0x9e37_79b1);
                    let slot =
                        ((u64::from(hash) * u64::from(self.slots - probes)) >> u32::BITS) as u32 + probe;
                    (
                        slot,
                        if batch.pending >> row & 1 == 1 && key != 0 {
                            self.keys.load_word(slot, has_wide_keys)
                        } else {
                            key ^ 1
                        },
                    )
                },
            );
            P::for_each(
                #[inline(always)]
                |row| {
                    let ((key, total), (slot, mut owner)) = (batch.rows.get(row), found.get(row));
                    if owner == 0 && batch.pending >> row & 1 == 1 {
                        owner = Some(self.keys.claim_word(slot, has_wide_keys, key))
                            .filter(|&other| other != 0)
                            .unwrap_or(key);
                    }
                    if owner == key {
                        batch.pending &= !(1 << row);
                        match P::ATOMIC {
                            Some(Atomic::Add) => self.totals.add_to_word(slot, has_wide_totals, total),
                            Some(Atomic::Min) => self.totals.raise_word(slot, has_wide_totals, total),
                            None => {}
                        }
                    }
                },
            );
            probe = opaque(probe + 1);
        }
    }

    /// The rows in a batch of slots, of which this thread's start at `first`.
    ///
    /// # Safety
    /// Nothing changes the table any more, and its changes are visible.
    #[inline(always)]
    pub unsafe fn rows_from(&self, first: u32) -> Batch {
        let rows = P::collect(
            #[inline(always)]
            |row| {
                let slot = first + P::offset(row) as u32;
                let read = |words: W, bytes| {
                    if slot < self.slots && bytes > 0 { words.load_word(slot, bytes == 8) } else { 0 }
                };
                (read(self.keys, P::KEY_BYTES), read(self.totals, P::TOTAL_BYTES))
            },
        );
        Batch {
            pending: P::mask(
                #[inline(always)]
                |row| rows.get(row).0 != 0,
            ),
            rows,
        }
    }
}
