//! Where algorithms read their items and write their results.

use core::mem::MaybeUninit;

use crate::simt::{Chunk, Global, Run, Word, Words, opaque};

/// Items that can be read in any order.
pub trait Source: Copy {
    /// What is read.
    type Item: Copy;

    /// An upper bound on the length that the host knows. Grids and scratch are sized by it.
    fn capacity(&self) -> usize;

    /// How many items there are: at most the capacity.
    ///
    /// # Safety
    /// Whatever holds a device-side length is live.
    #[inline(always)]
    unsafe fn count(&self) -> usize {
        self.capacity()
    }

    /// One item.
    ///
    /// # Safety
    /// `index < count()`, and the memory behind the source is live.
    unsafe fn read(&self, index: usize) -> Self::Item;

    /// Says that `count` items from `start` on will be read soon. All the block's `threads` call it alike.
    ///
    /// # Safety
    /// The source has those items.
    #[inline(always)]
    unsafe fn prefetch(&self, _start: usize, _count: u32, _threads: u32) {}

    /// Where the items lie, if they can be loaded a [`Chunk`] at a time.
    #[inline(always)]
    fn chunks(&self) -> Option<Global<Self::Item>> {
        None
    }
}

/// Places that can be written in any order.
pub trait Destination: Copy {
    /// What is written.
    type Item: Copy;

    /// How many places there are.
    ///
    /// # Safety
    /// Whatever holds a device-side length is live.
    unsafe fn room(&self) -> usize;

    /// Writes one place.
    ///
    /// # Safety
    /// `index < room()`, the memory is live, and no other thread is using that place.
    unsafe fn write(&self, index: usize, item: Self::Item);

    /// Where the places lie, if they can be stored a [`Chunk`] at a time.
    #[inline(always)]
    fn chunks(&self) -> Option<Global<Self::Item>> {
        None
    }
}

/// A length that the host knows, or knows only a bound of.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Length {
    /// The most that it can be.
    pub capacity: usize,
    /// Unless null, a count that the length is cut to.
    pub count: Global<usize>,
    /// How many of the counted items come before the first one here.
    pub skipped: usize,
}

impl Length {
    /// A length that the host knows.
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
    /// The first item.
    pub start: Global<T>,
    /// How many there are.
    pub length: Length,
}

impl<T: Copy> Source for Span<T> {
    type Item = T;

    #[inline(always)]
    fn capacity(&self) -> usize {
        self.length.capacity
    }

    #[inline(always)]
    unsafe fn count(&self) -> usize {
        self.length.get()
    }

    #[inline(always)]
    unsafe fn read(&self, index: usize) -> T {
        self.start.offset(index).read()
    }

    #[inline(always)]
    unsafe fn prefetch(&self, start: usize, count: u32, threads: u32) {
        self.start.offset(start).prefetch(count, threads);
    }

    #[inline(always)]
    fn chunks(&self) -> Option<Global<T>> {
        Run::chunks_at(self.start)
    }
}

impl<T: Copy> Destination for Span<T> {
    type Item = T;

    #[inline(always)]
    unsafe fn room(&self) -> usize {
        self.length.get()
    }

    #[inline(always)]
    unsafe fn write(&self, index: usize, item: T) {
        self.start.offset(index).write(item);
    }

    #[inline(always)]
    fn chunks(&self) -> Option<Global<T>> {
        Run::chunks_at(self.start)
    }
}

/// 0, 1, 2 and so on.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Indices(pub Length);

impl Source for Indices {
    type Item = u64;

    #[inline(always)]
    fn capacity(&self) -> usize {
        self.0.capacity
    }

    #[inline(always)]
    unsafe fn count(&self) -> usize {
        self.0.get()
    }

    #[inline(always)]
    unsafe fn read(&self, index: usize) -> u64 {
        index as u64
    }
}

/// Endless `()`, and a place to put it: the values of a sort that has none.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Nothing([u8; 0]);

impl Source for Nothing {
    type Item = ();

    #[inline(always)]
    fn capacity(&self) -> usize {
        usize::MAX
    }

    #[inline(always)]
    unsafe fn read(&self, _: usize) {}
}

impl Destination for Nothing {
    type Item = ();

    #[inline(always)]
    unsafe fn room(&self) -> usize {
        usize::MAX
    }

    #[inline(always)]
    unsafe fn write(&self, _: usize, (): ()) {}
}

/// Takes an index, and copies the record at that index.
///
/// Behind [`Indices`], it lets one compiled kernel move items of a size that is known only at run time.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Gather {
    /// The records to copy. They do not overlap those written.
    pub from: Global<u8>,
    /// Where they go.
    pub to: Global<u8>,
    /// How many records fit there.
    pub length: Length,
    /// The size of a record.
    pub record_bytes: usize,
}

impl Gather {
    #[inline(always)]
    unsafe fn copy_as<Unit: Copy>(&self, from: Global<u8>, to: Global<u8>) {
        let mut unit = 0;
        while unit < self.record_bytes / size_of::<Unit>() {
            to.cast::<Unit>().offset(unit).write(from.cast::<Unit>().offset(unit).read());
            // This loop is inlined dozens of times, so it must not be unrolled as well.
            unit = opaque(unit + 1);
        }
    }
}

impl Destination for Gather {
    type Item = u64;

    #[inline(always)]
    unsafe fn room(&self) -> usize {
        self.length.get()
    }

    #[inline(always)]
    unsafe fn write(&self, index: usize, record: u64) {
        let from = self.from.offset(record as usize * self.record_bytes);
        let to = self.to.offset(index * self.record_bytes);
        let alignment = self.from.address() | self.to.address() | self.record_bytes as u64;
        if alignment.is_multiple_of(16) {
            self.copy_as::<Chunk>(from, to);
        } else if alignment.is_multiple_of(4) {
            self.copy_as::<MaybeUninit<u32>>(from, to);
        } else {
            self.copy_as::<MaybeUninit<u8>>(from, to);
        }
    }
}

/// The place for a reduction's result, which an empty input does not have.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slot<T> {
    /// Where the result goes.
    pub place: Span<T>,
    /// What goes there when there is none.
    pub fallback: T,
    /// Unless null, the result goes to the host here instead: each of its words paired with a [`Delivery`].
    ///
    /// The host can then take it as soon as it lands, with no fence and no wait for the kernel to end.
    pub host: Global<[Word; 2]>,
}

impl<T: Copy> Destination for Slot<T> {
    type Item = Option<T>;

    #[inline(always)]
    unsafe fn room(&self) -> usize {
        self.place.room()
    }

    #[inline(always)]
    unsafe fn write(&self, index: usize, result: Option<T>) {
        let value = result.unwrap_or(self.fallback);
        if self.host.is_null() {
            return self.place.write(index, value);
        }
        let delivery = if result.is_some() { Delivery::Result } else { Delivery::Fallback };
        for word in 0..Words::<T>::COUNT {
            self.host.offset(word).store_to_host([Words::of(value).get(word), Word::new(delivery as u32)]);
        }
    }
}

/// What a word that has been sent to the host is part of. Zero means that it has not arrived.
#[derive(Clone, Copy)]
pub enum Delivery {
    /// The input was empty.
    Fallback = 1,
    /// It was not.
    Result = 2,
}
