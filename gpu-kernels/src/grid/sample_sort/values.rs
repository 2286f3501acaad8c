//! How a launch moves a column of keys or values from one buffer to another.

use core::ops::Range;

use super::tables::Run;
use crate::simt::{Global, LANES, Registers, keep_rolled, opaque, thread_index};

/// A longer run takes its thread too long to prefetch.
const MAX_PREFETCHED_LINES: u32 = 8;

/// The input and the output of a launch, for one column.
pub trait Values: Copy {
    /// What stands for a value in registers and in shared memory.
    type Item: Copy;

    /// Whether [`reverse`](Self::reverse) works.
    const CAN_REVERSE: bool = true;

    /// Whether there are values to move. A kernel for some values also serves keys that have none.
    fn are_present(&self) -> bool;

    /// Whether the input is the output.
    fn is_in_place(&self) -> bool;

    /// The same output, as its own input.
    fn in_place(self) -> Self;

    /// # Safety
    /// The input has a value at `index`.
    unsafe fn load(&self, index: u32) -> Self::Item;

    /// Asks for a value to be brought into the L2 cache.
    ///
    /// # Safety
    /// The input has a value at `index`.
    unsafe fn prefetch(&self, index: u32);

    /// Asks for the start of a run of values to be brought into the L2 cache.
    ///
    /// # Safety
    /// The input has those values.
    #[inline(always)]
    unsafe fn prefetch_run(&self, run: Run) {
        let per_line = 128 / size_of::<Self::Item>().max(1) as u32;
        // The last value may be in a line that the steps pass over.
        let (mut offset, len) = (0, run.len.min(MAX_PREFETCHED_LINES * per_line));
        while len > 0 && offset < len + per_line - 1 {
            keep_rolled();
            self.prefetch(run.start + offset.min(len - 1));
            offset = opaque(offset + per_line);
        }
    }

    /// Writes the value that `item_at` gives for each of `count` slots to the output, from index `start` on.
    ///
    /// # Safety
    /// Collective over a block of that many `threads`, which has that range of the output to itself. `count` is at most `rows`
    /// times `threads`. If the input is the output, the items were loaded from that range, and before a block barrier unless each
    /// is in its own slot.
    unsafe fn store(&self, shape: (u32, u32), start: u32, count: u32, item_at: impl Fn(u32) -> Self::Item);

    /// Copies the value at `index_at(slot)` of the input to `start + slot` of the output, for `count` slots.
    ///
    /// # Safety
    /// The conditions of [`store`](Self::store) and of [`load`](Self::load) hold.
    #[inline(always)]
    unsafe fn gather(&self, shape: (u32, u32), start: u32, count: u32, index_at: impl Fn(u32) -> u32) {
        self.store(shape, start, count, |slot| self.load(index_at(slot)));
    }

    /// Swaps each of the output's `items` with its mirror image among `len`.
    ///
    /// # Safety
    /// Every one of the block's `threads` calls it, and no other block uses those items or their mirror images.
    unsafe fn reverse(&self, threads: u32, items: Range<u32>, len: u32);
}

/// The columns of a launch.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Columns<K, V> {
    pub keys: Words<K>,
    pub values: V,
}

/// The array is there because a `repr(C)` struct must have a field.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct NoValues([u8; 0]);

impl Values for NoValues {
    type Item = ();

    #[inline(always)]
    fn are_present(&self) -> bool {
        false
    }

    #[inline(always)]
    fn is_in_place(&self) -> bool {
        true
    }

    #[inline(always)]
    fn in_place(self) -> Self {
        self
    }

    #[inline(always)]
    unsafe fn load(&self, _: u32) {}

    #[inline(always)]
    unsafe fn prefetch(&self, _: u32) {}

    #[inline(always)]
    unsafe fn store(&self, _: (u32, u32), _: u32, _: u32, _: impl Fn(u32)) {}

    #[inline(always)]
    unsafe fn reverse(&self, _: u32, _: Range<u32>, _: u32) {}
}

/// Aligned values that travel through registers. There are none if the addresses are null.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Words<W> {
    pub from: Global<W>,
    pub to: Global<W>,
}

/// How many values a thread has in flight from shared memory. From global memory, it has twice as many.
const BATCH_LEN: u32 = 4;

impl<W: Copy> Values for Words<W> {
    type Item = W;

    #[inline(always)]
    fn are_present(&self) -> bool {
        !self.to.is_null()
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
    unsafe fn load(&self, index: u32) -> W {
        self.from.offset(index as usize).read()
    }

    #[inline(always)]
    unsafe fn prefetch(&self, index: u32) {
        self.from.offset(index as usize).prefetch_line();
    }

    /// Each of a warp's stores covers an aligned group of 32 values, so that it writes whole sectors.
    #[inline(always)]
    unsafe fn store(&self, (threads, _): (u32, u32), start: u32, count: u32, item_at: impl Fn(u32) -> W) {
        let output = self.to.offset(start as usize);
        let lead = output.address() as u32 / size_of::<W>() as u32 % LANES;
        // The threads that would start before the first slot take the last of the row.
        let own = opaque(thread_index());
        let mut slot = if own < lead { own + threads - lead } else { own - lead };
        while slot + (BATCH_LEN - 1) * threads < count {
            keep_rolled();
            let (mut items, to) = (Registers::uninit(), output.offset(slot as usize));
            unroll!(row in 0..BATCH_LEN => {
                items.set(row, item_at(slot + row * threads));
            });
            unroll!(row in 0..BATCH_LEN => {
                to.offset((row * threads) as usize).write(items.get(row));
            });
            slot = opaque(slot + BATCH_LEN * threads);
        }
        while slot < count {
            keep_rolled();
            output.offset(slot as usize).write(item_at(slot));
            slot = opaque(slot + threads);
        }
    }

    #[inline(always)]
    unsafe fn gather(&self, (threads, _): (u32, u32), start: u32, count: u32, index_at: impl Fn(u32) -> u32) {
        let mut slot = opaque(thread_index());
        while slot < count {
            keep_rolled();
            // A row past the end reads the last value again, which needs no branch.
            let (mut items, to) = (Registers::uninit(), self.to.offset((start + slot) as usize));
            unroll!(row in 0..2 * BATCH_LEN => {
                items.set(row, self.load(index_at((slot + row * threads).min(count - 1))));
            });
            unroll!(row in 0..2 * BATCH_LEN => {
                if slot + row * threads < count {
                    to.offset((row * threads) as usize).write(items.get(row));
                }
            });
            slot = opaque(slot + 2 * BATCH_LEN * threads);
        }
    }

    #[inline(always)]
    unsafe fn reverse(&self, threads: u32, items: Range<u32>, len: u32) {
        let mut index = items.start + thread_index();
        while index < items.end {
            keep_rolled();
            let (front, back) = (self.to.offset(index as usize), self.to.offset((len - 1 - index) as usize));
            let (first, last) = (front.read(), back.read());
            front.write(last);
            back.write(first);
            index = opaque(index + threads);
        }
    }
}
