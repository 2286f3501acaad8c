//! Transfers, gathers of rows, transposes and the stores of a scatter.

use core::mem::MaybeUninit;
use core::ops::Range;
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering};
use std::vec::Vec;

use super::Work;
use super::prefetch::{prefetch_items, prefetch_places, strips};
use super::threads::MIN_PARALLEL_ITEMS;
use crate::access::{Destination, Length, Source, Span};
use crate::grid::axis::Transpose;
use crate::grid::{GatherRows, Sink, Transfer};
use crate::simt::{Chunk, Global, Native};

/// One half of a sort's double buffer.
pub trait Rows: Copy + Source<Item = Self::Row> + Destination<Item = Self::Row> {
    /// A row, or something that stands for it until its place is written.
    type Row: Copy;
}

impl<T: Copy, B: Copy + Source<Item = T> + Destination<Item = T>> Rows for B {
    type Row = T;
}

/// A bounded amount of a thread's own memory, from which columns are taken.
pub struct HeapScratch {
    chunks: Vec<Chunk>,
    used: usize,
}

impl HeapScratch {
    /// Room for up to `columns` of `len` rows, which together have `row_bytes`.
    pub fn new(columns: usize, len: usize, row_bytes: usize) -> Self {
        Self { chunks: Vec::with_capacity(columns + len * row_bytes / size_of::<Chunk>()), used: 0 }
    }

    /// A column of `len` items, which lasts as long as this does. They must be aligned to at most 16 bytes.
    pub fn take<T>(&mut self, len: usize) -> Span<T> {
        let start = self.chunks.as_mut_ptr().wrapping_add(self.used).expose_provenance();
        self.used += (len * size_of::<T>()).div_ceil(size_of::<Chunk>());
        assert!(self.used <= self.chunks.capacity() && align_of::<T>() <= align_of::<Chunk>());
        Span { start: Global::at(start as u64), length: Length::exactly(len) }
    }
}

/// Writes each item in `range` to the same index of `to`, on this thread.
#[inline(never)]
pub(super) unsafe fn copy_range<S: Source>(
    from: &S,
    to: &impl Destination<Item = S::Item>,
    range: Range<usize>,
) {
    for index in range {
        to.write_in::<Native>(index, from.read_in::<Native>(index));
    }
}

/// Writes `items` to the places from `first` on, as far as those are below `end`.
#[inline(never)]
pub(super) unsafe fn write_items<T>(
    items: &[MaybeUninit<T>],
    to: &impl Destination<Item = T>,
    Range { start: first, end }: Range<usize>,
) {
    for (at, item) in items.iter().take(end.saturating_sub(first)).enumerate() {
        to.write_in::<Native>(first + at, item.assume_init_read());
    }
}

/// Writes each item in `range` to the same index of `to`.
///
/// # Safety
/// Both have those indices.
pub unsafe fn copy_rows<S: Source>(from: &S, to: &impl Destination<Item = S::Item>, range: Range<usize>) {
    if range.len() < MIN_PARALLEL_ITEMS {
        return copy_range(from, to, range);
    }
    Work::items(range.len())
        .for_each(|part| copy_range(from, to, range.start + part.start..range.start + part.end));
}

/// Calls `write(index, read(index))` for each index in `range`.
///
/// # Safety
/// Several threads may call the two at once.
pub unsafe fn copy_each<T>(range: Range<usize>, read: &impl Fn(usize) -> T, write: &impl Fn(usize, T)) {
    #[inline(never)]
    fn copy<T>(range: Range<usize>, read: &impl Fn(usize) -> T, write: &impl Fn(usize, T)) {
        range.for_each(|index| write(index, read(index)));
    }
    Work::items(range.len())
        .for_each(|part| copy(range.start + part.start..range.start + part.end, read, write));
}

/// Calls `visit` with ranges of so many `bytes`, each of which is quicker to move than a thread is to wake.
unsafe fn for_each_megabyte(bytes: usize, visit: impl Fn(Range<usize>)) {
    Work::items(bytes).in_multiples_of(1 << 20).for_each(visit);
}

/// A `memcpy` on several threads.
///
/// # Safety
/// The conditions of [`core::ptr::copy_nonoverlapping`] hold.
pub unsafe fn copy_bytes(to: *mut u8, from: *const u8, bytes: usize) {
    for_each_megabyte(bytes, |part| {
        to.add(part.start).copy_from_nonoverlapping(from.add(part.start), part.len())
    });
}

/// A `memset` on several threads.
///
/// # Safety
/// The conditions of [`core::ptr::write_bytes`] hold.
pub unsafe fn zero_bytes(to: *mut u8, bytes: usize) {
    for_each_megabyte(bytes, |part| to.add(part.start).write_bytes(0, part.len()));
}

impl<S: Source, D: Destination<Item = S::Item>> Transfer<S, D> {
    /// # Safety
    /// The source and the destination describe live memory that nothing else uses.
    pub unsafe fn run_on_cpu(&self) {
        let len = self.faults.fit(self.source.count(), self.destination.available());
        // Only mutable chunks are borrowed without being copied. Each may be long, so they are shared however few they are.
        let are_chunks = S::LOADS.borrows && !S::LOADS.writes_back;
        let work = if are_chunks { Work::parts(len, usize::MAX) } else { Work::items(len) };
        work.for_each(|range| {
            for strip in strips(range, S::ITEM_BYTES.max(D::ITEM_BYTES)) {
                prefetch_items(&self.source, strip.start, strip.len());
                prefetch_places(&self.destination, strip.start, strip.len());
                copy_range(&self.source, &self.destination, strip);
            }
        });
    }
}

/// Writes `value` so that the place is left with one whole value, if other threads store there too.
///
/// # Safety
/// The place is aligned and allocated, and only such stores use it meanwhile.
#[inline(always)]
pub unsafe fn store_whole<V: Copy>(place: *mut V, value: V) {
    macro_rules! as_word {
        ($($word:ty: $atomic:ty),*) => {$(
            if size_of::<V>() == size_of::<$word>() && place.cast::<$atomic>().is_aligned() {
                // A volatile read gives any padding some value.
                let word = core::mem::transmute_copy::<V, MaybeUninit<$word>>(&value);
                return <$atomic>::from_ptr(place.cast()).store(word.as_ptr().read_volatile(), Ordering::Relaxed);
            }
        )*};
    }
    as_word!(u8: AtomicU8, u16: AtomicU16, u32: AtomicU32, u64: AtomicU64);
    if size_of::<V>() > 0 {
        let lock = lock_place(place.addr());
        place.write(value);
        lock.store(false, Ordering::Release);
    }
}

/// Takes the spin lock that guards the place at `address`, and many others.
fn lock_place(address: usize) -> &'static AtomicBool {
    const LOCK_BITS: u32 = 16;
    static LOCKS: [AtomicBool; 1 << LOCK_BITS] = [const { AtomicBool::new(false) }; 1 << LOCK_BITS];
    let lock = &LOCKS[address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - LOCK_BITS)];
    while lock.swap(true, Ordering::Acquire) {
        std::thread::yield_now();
    }
    lock
}

impl<F: Fn(u32) -> usize> GatherRows<F> {
    pub(in crate::grid) unsafe fn run_on_cpu(&self, sink: &Sink<impl Destination>) {
        let (rows, size) = (sink.fit(self.len), self.row_bytes as usize);
        let (table, out) = (self.table.pointer(), Global::<u8>::at(sink.places.address()).pointer());
        Work::parts(rows, rows.saturating_mul(size / 8 + 1)).for_each(|rows| {
            for row in rows {
                let mut index = if self.is_wide {
                    self.indices.cast().read_in::<Native>(row)
                } else {
                    (self.widen)(self.indices.cast().read_in::<Native>(row))
                };
                if index >= self.table_len {
                    sink.faults.note_index(core::mem::take(&mut index), self.table_len);
                }
                out.add(row * size).copy_from_nonoverlapping(table.add(index * size), size);
            }
        });
    }
}

impl<T: Copy> Transpose<T> {
    /// The side of a square of items whose cache lines all stay in the L1 cache.
    const SIDE: usize = 32;

    pub(in crate::grid) unsafe fn run_on_cpu(&self, sink: &Sink<impl Destination<Item = T>>) {
        let Some(fitting @ 1..) = self.lines.report(&self.items, self.lines.items(), sink) else { return };
        let (down, across) = (self.lines.length.div_ceil(Self::SIDE), self.lines.inner.div_ceil(Self::SIDE));
        Work::parts(self.lines.outer * down * across, self.lines.items()).for_each(|squares| {
            for square in squares {
                let corner = [square / across % down, square % across].map(|place| place * Self::SIDE);
                self.move_square(square / (across * down), corner, &sink.places, fitting);
            }
        });
    }

    #[inline(never)]
    unsafe fn move_square(
        &self,
        matrix: usize,
        [row, column]: [usize; 2],
        to: &impl Destination<Item = T>,
        fitting: usize,
    ) {
        let (length, inner) = (self.lines.length, self.lines.inner);
        for column in column..inner.min(column + Self::SIDE) {
            let line = (matrix * inner + column) * length;
            for row in row..length.min(row + Self::SIDE).min(fitting.saturating_sub(line)) {
                to.write_in::<Native>(
                    line + row,
                    self.items.read_in::<Native>((matrix * length + row) * inner + column),
                );
            }
        }
    }
}
