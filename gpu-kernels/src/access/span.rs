//! Neighbouring items in global memory.

use super::{Arrangement, Destination, Loads, Source, vector_width_for};
use crate::simt::{CPU_LINE_BYTES, Global, Memory, Registers, VectorWidth};

/// A length, of which the host may know only an upper bound.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Length {
    /// The upper bound.
    pub capacity: usize,
    /// Unless null, a count in device memory that the length is cut to.
    pub count: Global<usize>,
    /// How many of the counted items come before the first one here.
    pub skipped: usize,
}

impl Length {
    /// A length that the host knows.
    #[inline(always)]
    pub const fn exactly(capacity: usize) -> Self {
        Self { capacity, count: Global::NULL, skipped: 0 }
    }

    /// The length.
    ///
    /// # Safety
    /// The count, if there is one, is live.
    #[inline(always)]
    pub unsafe fn get(&self) -> usize {
        if self.count.is_null() {
            self.capacity
        } else {
            self.count.read().saturating_sub(self.skipped).min(self.capacity)
        }
    }
}

/// Neighbouring items in global memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Span<T> {
    pub start: Global<T>,
    pub length: Length,
}

impl<T> Span<T> {
    /// No items.
    pub const NONE: Self = Self { start: Global::NULL, length: Length::exactly(0) };

    /// As many items of another type, at the same address.
    #[inline(always)]
    pub fn cast<U>(self) -> Span<U> {
        Span { start: self.start.cast(), length: self.length }
    }
}

impl<T> Source for Span<T> {
    type Item = T;
    const LOADS: Loads = Loads::vectors(size_of::<T>());
    const IS_PLAIN: bool = true;

    #[inline(always)]
    fn capacity(&self) -> usize {
        self.length.capacity
    }

    #[inline(always)]
    unsafe fn count(&self) -> usize {
        self.length.get()
    }

    #[inline(always)]
    unsafe fn read_in<Mem: Memory>(&self, index: usize) -> T {
        self.start.read_in::<Mem>(index)
    }

    #[inline(always)]
    fn is_aligned(&self, first: usize, width: u32) -> bool {
        self.start.offset(first).is_aligned_for(width)
    }

    #[inline(always)]
    unsafe fn read_batch<P: Arrangement>(&self, first: usize) -> Registers<T> {
        let mut items = Registers::uninit();
        Rows::<P>::for_each(
            #[inline(always)]
            |row| {
                let start = self.start.offset(first + P::offset(row * P::VECTOR_WIDTH));
                start.read_vector::<Rows<P>>(items.slot(row * P::VECTOR_WIDTH));
            },
        );
        items
    }

    #[inline(always)]
    unsafe fn prefetch(&self, start: usize, count: u32, threads: u32) {
        self.start.offset(start).prefetch(count, threads);
    }

    #[inline(always)]
    fn address(&self) -> u64 {
        self.start.address()
    }
}

impl<T> Destination for Span<T> {
    type Item = T;
    const VECTOR_WIDTH: u32 = vector_width_for(size_of::<T>());
    const IS_PLAIN: bool = true;

    #[inline(always)]
    unsafe fn available(&self) -> usize {
        self.length.get()
    }

    #[inline(always)]
    unsafe fn write_in<Mem: Memory>(&self, index: usize, item: T) {
        self.start.write_in::<Mem>(index, item);
    }

    #[inline(always)]
    fn prefetch_after(&self, index: usize) {
        self.start.offset(index).cast::<u8>().offset(CPU_LINE_BYTES).prefetch_on_cpu();
    }

    #[inline(always)]
    fn is_aligned(&self, width: u32) -> bool {
        self.start.is_aligned_for(width)
    }

    #[inline(always)]
    unsafe fn write_batch<P: Arrangement>(&self, first: usize, mut items: Registers<T>) {
        Rows::<P>::for_each(
            #[inline(always)]
            |row| {
                let start = self.start.offset(first + P::offset(row * P::VECTOR_WIDTH));
                start.write_vector::<Rows<P>>(items.slot(row * P::VECTOR_WIDTH));
            },
        );
    }

    #[inline(always)]
    fn address(&self) -> u64 {
        self.start.address()
    }
}

/// An arrangement with one slot for each vector of `P`.
pub(super) struct Rows<P>(P);

impl<P: Arrangement> Arrangement for Rows<P> {
    const VECTOR_WIDTH: u32 = 1;
    const ROWS: u32 = P::ROWS;
    const STRIDE: u32 = P::STRIDE;
}

impl<P: Arrangement> VectorWidth for Rows<P> {
    const ITEMS: u32 = P::VECTOR_WIDTH;
}
