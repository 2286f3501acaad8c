//! Values of any size and alignment. A value's index travels with its key, and the block then copies the values together.
//!
//! Consecutive threads write consecutive words of the output, so the stores are coalesced whatever the size of a value.

use core::mem::MaybeUninit;
use core::ops::Range;

use super::Values;
use crate::access::{MIN_JOINED_RECORD_BYTES, join_bytes};
use crate::simt::{Chunk, Global, Registers, keep_rolled, opaque, sync_block, thread_index};

type Byte = MaybeUninit<u8>;

/// How many words a thread has in flight.
const BATCH_LEN: u32 = 4;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Records {
    pub from: Global<u8>,
    pub to: Global<u8>,
    /// Unless null, a buffer as long as the output, through which values move if the input is the output.
    pub staging: Global<u8>,
    pub record_bytes: usize,
}

impl Values for Records {
    type Item = u32;

    const CAN_REVERSE: bool = false;

    #[inline(always)]
    fn are_present(&self) -> bool {
        true
    }

    #[inline(always)]
    fn is_in_place(&self) -> bool {
        self.from.address() == self.to.address()
    }

    #[inline(always)]
    fn in_place(self) -> Self {
        Self { from: self.to, ..self }
    }

    #[inline(always)]
    unsafe fn load(&self, index: u32) -> u32 {
        index
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    unsafe fn prefetch(&self, _: u32) {}

    #[inline(always)]
    unsafe fn store(
        &self,
        (threads, rows): (u32, u32),
        start: u32,
        count: u32,
        item_at: impl Fn(u32) -> u32,
    ) {
        let mut stages = self.is_in_place();
        if stages && self.staging.is_null() {
            return if self.is_aligned_to(4) {
                self.permute::<MaybeUninit<u32>>((threads, rows), start, count, &item_at)
            } else {
                self.permute::<Byte>((threads, rows), start, count, &item_at)
            };
        }
        // The two copies of a staged move share their code.
        let mut from = self.from;
        loop {
            keep_rolled();
            let to = if stages { self.staging } else { self.to };
            Self { from, to, ..*self }.copy(
                threads,
                start,
                count,
                #[inline(always)]
                |slot| if stages { start + slot } else { item_at(slot) },
            );
            if !stages {
                break;
            }
            sync_block();
            (from, stages) = (to, opaque(false));
        }
    }

    #[inline(always)]
    unsafe fn reverse(&self, _: u32, _: Range<u32>, _: u32) {}
}

/// A word of one of a tile's values.
#[derive(Clone, Copy)]
struct Place {
    slot: u32,
    word: usize,
}

impl Place {
    /// The place that many `words` into values of `per_record` words each.
    #[inline(always)]
    fn at(words: u32, per_record: usize) -> Self {
        let slot = words.checked_div(per_record.min(u32::MAX as usize) as u32).unwrap_or(0);
        Self { slot, word: words as usize - slot as usize * per_record }
    }

    #[inline(always)]
    fn add(self, step: Self, per_record: usize) -> Self {
        let (slot, word) = (self.slot + step.slot, self.word + step.word);
        if word >= per_record {
            Self { slot: slot + 1, word: word - per_record }
        } else {
            Self { slot, word }
        }
    }
}

impl Records {
    #[inline(always)]
    fn is_aligned_to(&self, bytes: u64) -> bool {
        (self.from.address() | self.to.address() | self.record_bytes as u64).is_multiple_of(bytes)
    }

    #[inline(always)]
    fn record<W: Copy>(&self, buffer: Global<u8>, index: u32) -> Global<W> {
        buffer.offset(index as usize * self.record_bytes).cast()
    }

    /// Copies the value at `index_at(slot)` to `start + slot`, for `count` slots.
    #[inline(always)]
    unsafe fn copy(&self, threads: u32, start: u32, count: u32, index_at: impl Fn(u32) -> u32) {
        if self.is_aligned_to(16) {
            self.gather_words::<Chunk>(threads, start, count, index_at);
        } else if self.is_aligned_to(4) {
            self.gather_words::<MaybeUninit<u32>>(threads, start, count, index_at);
        } else if self.record_bytes < MIN_JOINED_RECORD_BYTES {
            self.gather_words::<Byte>(threads, start, count, index_at);
        } else {
            self.gather_bytes(threads, start, count, index_at);
        }
    }

    #[inline(always)]
    unsafe fn gather_words<W: Copy>(
        &self,
        threads: u32,
        start: u32,
        count: u32,
        index_at: impl Fn(u32) -> u32,
    ) {
        let per_record = self.record_bytes / size_of::<W>();
        let (mut place, step) = (Place::at(thread_index(), per_record), Place::at(threads, per_record));
        let mut to = self.record::<W>(self.to, start).offset(thread_index() as usize);
        while place.slot < count {
            keep_rolled();
            let (mut words, mut rows) = (Registers::uninit(), 0);
            unroll!(row in 0..BATCH_LEN => {
                // A row past the end reads the last value again, which needs no branch.
                let from = self.record::<W>(self.from, index_at(place.slot.min(count - 1)));
                words.set(row, from.offset(place.word).read());
                (rows, place) = (rows + u32::from(place.slot < count), place.add(step, per_record));
            });
            unroll!(row in 0..BATCH_LEN => {
                if row < rows {
                    to.offset((row * threads) as usize).write(words.get(row));
                }
            });
            to = to.offset((BATCH_LEN * threads) as usize);
        }
    }

    /// Reads bytes, and joins each aligned four of the output for one store.
    #[inline(always)]
    unsafe fn gather_bytes(&self, threads: u32, start: u32, count: u32, index_at: impl Fn(u32) -> u32) {
        let (output, size) = (self.record::<Byte>(self.to, start), self.record_bytes);
        let record = |slot: u32| self.record::<Byte>(self.from, index_at(slot.min(count - 1)));
        let bytes = count as usize * size;
        let head = (output.address().wrapping_neg() as usize % 4).min(bytes);
        let (words, own) = ((bytes - head) / 4, thread_index() as usize);
        // The bytes before the first word are all of the first value, and those after the last word of the last.
        if own < head {
            output.offset(own).write(record(0).offset(own).read());
        }
        if own < (bytes - head) % 4 {
            output.offset(bytes - 1 - own).write(record(count - 1).offset(size - 1 - own).read());
        }
        let (mut place, step) =
            (Place::at(head as u32 + 4 * thread_index(), size), Place::at(4 * threads, size));
        let mut word = own;
        while word < words {
            keep_rolled();
            let (mut batch, to) = (Registers::uninit(), output.offset(head).cast().offset(word));
            unroll!(row in 0..BATCH_LEN => {
                batch.set(row, join_bytes(record(place.slot).offset(place.word), size - place.word, record(place.slot + 1)));
                place = place.add(step, size);
            });
            unroll!(row in 0..BATCH_LEN => {
                if word + ((row * threads) as usize) < words {
                    to.offset((row * threads) as usize).write(batch.get(row));
                }
            });
            word = opaque(word + (BATCH_LEN * threads) as usize);
        }
    }

    /// Permutes values where they are, by reading one word of all of them before it writes that word of any.
    #[inline(always)]
    unsafe fn permute<W: Copy>(
        &self,
        (threads, rows): (u32, u32),
        start: u32,
        count: u32,
        index_at: impl Fn(u32) -> u32,
    ) {
        let mut word = 0;
        while word < self.record_bytes / size_of::<W>() {
            keep_rolled();
            let (mut words, own) = (Registers::blank(), opaque(thread_index()));
            unroll!(row in 0..32 => {
                if row < rows && own + row * threads < count {
                    words.set(row, self.record::<W>(self.from, index_at(own + row * threads)).offset(word).read());
                }
            });
            sync_block();
            let own = opaque(own);
            unroll!(row in 0..32 => {
                if row < rows && own + row * threads < count {
                    self.record::<W>(self.to, start + own + row * threads).offset(word).write(words.get(row));
                }
            });
            word = opaque(word + 1);
        }
    }
}
