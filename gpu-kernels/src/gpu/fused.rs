//! The representation of an iterator whose adaptors are fused into one kernel.
//!
//! An iterator is a [`Source`], which loads items by index, and a [`Select`], which maps and filters them. Keeping
//! the two apart lets a thread start all the loads of a batch before it calls the first closure.

use core::marker::PhantomData;
use core::ops::Range;

use super::number::Integer;
use crate::access::adaptors::{Composed, Dense, Identity, Map};
use crate::access::{Arrangement, Destination, ENDLESS, Loads, Source, Span};
use crate::operator::Select;
use crate::simt::{Memory, Registers};

/// What every [`DeviceIterator`](super::DeviceIterator) becomes once the steps that it depends on have been named.
#[derive(Clone, Copy)]
#[must_use = "an iterator does nothing unless the pipeline returns it, or a terminal operation on it"]
pub struct Iter<S, F> {
    pub(super) source: S,
    pub(super) select: F,
}

impl<S> Iter<S, Identity<'_>> {
    #[inline(always)]
    pub(super) fn new(source: S) -> Self {
        Self { source, select: Identity::default() }
    }
}

impl<S, F> Iter<S, F> {
    #[inline(always)]
    pub(super) fn with_source<R>(self, wrap: impl FnOnce(S) -> R) -> Iter<R, F> {
        Iter { source: wrap(self.source), select: self.select }
    }

    #[inline(always)]
    pub(super) fn with_select<G>(self, select: G) -> Iter<S, Composed<F, G>> {
        Iter { source: self.source, select: Composed(self.select, select) }
    }
}

impl<S: Source, F: Select<S::Item>> Iter<S, F> {
    #[inline(always)]
    pub(super) fn mapped<U, G: Fn(F::Output) -> U>(self, change: G) -> Iter<S, Composed<F, Map<G>>> {
        self.with_select(Map(change))
    }

    /// The items as a source. The selection must keep them all.
    #[inline(always)]
    pub(super) fn dense(self) -> Dense<S, F> {
        Dense::new(self.source, self.select)
    }
}

impl<S: Source + Copy, F: Select<S::Item> + Copy> Iter<S, F> {
    /// The key of each item, with its index.
    #[inline(always)]
    #[expect(clippy::type_complexity)]
    pub(super) fn keys_with_indices<K>(
        self,
        key: impl Fn(&F::Output) -> K + Sync + Copy,
    ) -> Iter<(Counting<usize>, S), impl Select<(usize, S::Item), Output = (K, usize)> + Copy> {
        let Iter { source: indices, select } = range(0..ENDLESS);
        let select = Composed((select, self.select), Map(move |(index, item)| (key(&item), index)));
        Iter { source: (indices, self.source), select }
    }

    /// A function that gives the item at an index, after that index. It must be given only indices below the count.
    #[inline(always)]
    pub(super) fn item_at_index(self) -> impl Fn(usize) -> (usize, F::Output) {
        // SAFETY: the callers pass only indices that a search of these items has found.
        move |index| (index, unsafe { self.dense().read(index) })
    }
}

/// The integers in `range`. They take no memory.
#[inline(always)]
pub fn range<T: Integer>(Range { start, end }: Range<T>) -> Iter<Counting<T>, Identity<'static>> {
    let len = if start < end { end.as_index().wrapping_sub(start.as_index()) } else { 0 };
    Iter::new(Counting { start, len })
}

/// `item`, without end. Zip it with something that ends.
#[inline(always)]
pub fn repeat<T: Copy>(item: T) -> Iter<Repeated<T>, Identity<'static>> {
    repeat_n(item, ENDLESS)
}

/// `item`, `count` times.
#[inline(always)]
pub fn repeat_n<T: Copy>(item: T, count: usize) -> Iter<Repeated<T>, Identity<'static>> {
    Iter::new(Repeated { item, len: count })
}

/// The source behind [`range`].
#[derive(Clone, Copy)]
pub struct Counting<T> {
    start: T,
    len: usize,
}

impl<T: Integer> Source for Counting<T> {
    type Item = T;
    const LOADS: Loads = Loads::NONE;

    #[inline(always)]
    fn capacity(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn read_in<Mem: Memory>(&self, index: usize) -> T {
        T::from_index(self.start.as_index().wrapping_add(index))
    }
}

/// The source behind [`repeat`] and [`repeat_n`].
#[derive(Clone, Copy)]
pub struct Repeated<T> {
    item: T,
    len: usize,
}

impl<T: Copy> Source for Repeated<T> {
    type Item = T;
    const LOADS: Loads = Loads::NONE;

    #[inline(always)]
    fn capacity(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn read_in<Mem: Memory>(&self, _: usize) -> T {
        self.item
    }
}

/// An item larger than this is not copied to registers, since a closure may touch little of it.
const MAX_COPIED_BYTES: usize = 64;

/// Gives a `&mut` to each item of a span. This source is not `Copy`, so no adaptor can borrow an item twice.
pub struct MutItems<'a, T>(pub(super) Span<T>, pub(super) PhantomData<&'a mut T>);

impl<'a, T: Copy> Source for MutItems<'a, T> {
    type Item = &'a mut T;
    const LOADS: Loads = Loads { writes_back: true, borrows: true, ..Span::<T>::LOADS };

    #[inline(always)]
    fn capacity(&self) -> usize {
        self.0.capacity()
    }

    #[inline(always)]
    unsafe fn read_in<Mem: Memory>(&self, index: usize) -> &'a mut T {
        &mut *if const { Mem::IS_NATIVE } {
            // Unless LLVM knows this, an `Option` of the item has a test for null, and its loop is not vectorised.
            core::hint::assert_unchecked(!self.0.start.pointer().is_null());
            self.0.start.pointer().add(index)
        } else {
            self.0.start.offset(index).to_update()
        }
    }

    #[inline(always)]
    fn is_aligned(&self, first: usize, width: u32) -> bool {
        Source::is_aligned(&self.0, first, width)
    }

    /// Loads the batch into registers, and stores it back afterwards. Through pointers to global memory, a closure would load
    /// and store each field by itself.
    #[inline(always)]
    unsafe fn lend_batch<P: Arrangement>(&self, first: usize, consume: impl FnOnce(Registers<&'a mut T>)) {
        if const { size_of::<T>() > MAX_COPIED_BYTES } {
            return consume(self.read_batch::<P>(first));
        }
        let mut items = self.0.read_batch::<P>(first);
        let slots = items.slot(0);
        consume(P::collect(
            #[inline(always)]
            |slot| &mut *slots.add(slot as usize),
        ));
        self.0.write_batch::<P>(first, items);
    }

    #[inline(always)]
    unsafe fn prefetch(&self, start: usize, count: u32, threads: u32) {
        self.0.prefetch(start, count, threads);
    }
}
