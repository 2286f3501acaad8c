//! How a launch moves a column of keys or values from one buffer to another.

use core::ops::Range;

use crate::simt::{Global, LANES, Registers, keep_rolled, opaque, thread_index};

/// The input and the output of a launch, for one column.
pub trait Values: Copy {
    /// What stands for a value in registers and in shared memory.
    type Item: Copy;

    /// Whether [`reverse`](Self::reverse) works.
    const CAN_REVERSE: bool = true;

    /// Whether there are values to move. A kernel for some values also serves keys that have none.
    fn are_present(&self) -> bool;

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

    /// Writes the value that `item_at` gives for each of `count` slots to the output, from index `start` on.
    ///
    /// # Safety
    /// Collective over a block of that many `threads`, which has that range of the output to itself. `count` is at most `rows`
    /// times `threads`. If the input is the output, the items were loaded from that range, and before a block barrier unless each
    /// is in its own slot.
    unsafe fn store(&self, shape: (u32, u32), start: u32, count: u32, item_at: impl Fn(u32) -> Self::Item);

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

#[derive(Clone, Copy)]
#[repr(C)]
pub struct NoValues;

impl Values for NoValues {
    type Item = ();

    #[inline(always)]
    fn are_present(&self) -> bool {
        false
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

/// How many values a thread has in flight.
const BATCH_LEN: u32 = 4;

impl<W: Copy> Values for Words<W> {
    type Item = W;

    #[inline(always)]
    fn are_present(&self) -> bool {
        !self.to.is_null()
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
