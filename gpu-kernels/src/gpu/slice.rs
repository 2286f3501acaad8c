//! Device memory, as device code sees it.

use core::cmp::Ordering;
use core::iter::Copied;
use core::marker::PhantomData;
use core::ops::{Deref, Index, Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use super::fused::{Iter, MutItems};
use crate::abi::Scope;
use crate::access::adaptors::{Identity, Window};
use crate::access::{Length, Span};
use crate::search::partition_point;
use crate::simt::Global;

/// Items to read. The host passes a `&DeviceSlice<T>`.
///
/// A slice is `Copy`, so a `move` closure can capture it and look items up. There it dereferences to a `[T]`, can be indexed by a
/// range, looped over and compared, and `into_iter()` gives std's iterator.
///
/// The items are on the device: reading one in a pipeline outside its closures panics, since the host runs that part too.
#[doc = include_str!("../../doc/slice.md")]
pub struct Slice<'a, T> {
    pub(super) start: Global<T>,
    pub(super) capacity: usize,
    /// On the host, zero if only the device knows it.
    pub(super) len: usize,
    pub(super) scope: Scope<'a>,
}

impl<T: Copy> Clone for Slice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Copy> Copy for Slice<'_, T> {}

impl<'a, T: Copy> Slice<'a, T> {
    /// The items, by value.
    #[inline(always)]
    pub fn iter(self) -> Iter<Window<Span<T>>, Identity<'a>> {
        Iter::new(self.window(self.span()))
    }

    /// How many items there are.
    ///
    /// Outside a closure, asking this of a view from `take(&count)` makes the call wait for the count, since the host runs that
    /// code too. All the call's views then have just their own lengths. A graph cannot wait: it is captured for the view's
    /// bound, and gives a `SidesDisagree` error if a shorter view makes the pipeline longer.
    #[inline(always)]
    pub fn len(&self) -> usize {
        if self.len == self.capacity || self.scope.is_launch() {
            return self.len;
        }
        self.scope
            .lengths
            .get()
            .map_or(self.capacity, |lengths| lengths.len_of(self.start.address(), self.capacity))
    }

    /// Whether [`len`](Self::len) is zero.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The item at `index`, if there is one.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, index: usize) -> Option<T> {
        self.scope.require_launch("a `Slice`");
        // SAFETY: the item is in the slice, which nothing writes during the launch.
        (index < self.len).then(|| unsafe { self.start.offset(index).read() })
    }

    /// The items as one of std's slices, inside a closure.
    #[inline(always)]
    #[track_caller]
    pub fn as_slice(&self) -> &'a [T] {
        self.scope.require_launch("a `Slice`");
        // SAFETY: the slice has so many items, which nothing writes during the launch.
        unsafe { &*self.start.to_slice(self.len, false) }
    }

    /// The items in `range`.
    ///
    /// # Panics
    /// If it is out of bounds, as indexing does.
    #[inline(always)]
    #[track_caller]
    pub fn slice(&self, Range { start, end }: Range<usize>) -> Self {
        if start > end || end > self.len() {
            crate::simt::panic_out_of_bounds(start.max(end), self.len());
        }
        Self { start: self.start.offset(start), capacity: end - start, len: end - start, scope: self.scope }
    }

    /// The index of the first item that `is_before` rejects, in a slice where all that it accepts come first.
    #[inline(always)]
    #[track_caller]
    pub fn partition_point(&self, is_before: impl Fn(&T) -> bool) -> usize {
        self.scope.require_launch("a `Slice`");
        // SAFETY: the search stays below the length, and nothing writes the slice during the launch.
        partition_point(0..self.len, |index| is_before(&unsafe { self.start.offset(index).read() }))
    }

    /// The items up to the capacity. All are valid, though those past the length are not part of the slice.
    #[inline(always)]
    pub(super) fn span(&self) -> Span<T> {
        Span { start: self.start, length: Length::exactly(self.capacity) }
    }

    /// `source`, with this slice's capacity and length.
    #[inline(always)]
    pub(super) fn window<S>(&self, source: S) -> Window<S> {
        Window { source, first: 0, capacity: self.capacity, count: self.len }
    }

    /// Whether `index` is in the slice. If not, that is recorded for the host.
    #[inline(always)]
    #[track_caller]
    pub(super) fn admits(&self, index: usize) -> bool {
        self.scope.require_launch("a slice");
        if index >= self.len {
            self.scope.refuse_index(index, self.len);
        }
        index < self.len
    }
}

/// Panics if the index is out of range, which fails the call. [`get`](Slice::get) does not.
impl<T: Copy> Index<usize> for Slice<'_, T> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: usize) -> &T {
        self.scope.require_launch("a `Slice`");
        if index >= self.len {
            crate::simt::panic_out_of_bounds(index, self.len);
        }
        // SAFETY: the item is in the slice, which nothing writes during the launch.
        unsafe { &*self.start.offset(index).to_read() }
    }
}

macro_rules! index_by_ranges {
    ($($range:ty),*) => {$(
        impl<T: Copy> Index<$range> for Slice<'_, T> {
            type Output = [T];

            #[inline(always)]
            #[track_caller]
            fn index(&self, range: $range) -> &[T] {
                &self.as_slice()[range]
            }
        }
    )*};
}

index_by_ranges!(
    Range<usize>,
    RangeFrom<usize>,
    RangeTo<usize>,
    RangeInclusive<usize>,
    RangeToInclusive<usize>,
    RangeFull
);

impl<T: Copy> Deref for Slice<'_, T> {
    type Target = [T];

    #[inline(always)]
    #[track_caller]
    fn deref(&self) -> &[T] {
        self.as_slice()
    }
}

impl<'a, T: Copy + 'a> IntoIterator for Slice<'a, T> {
    type Item = T;
    type IntoIter = Copied<core::slice::Iter<'a, T>>;

    #[inline(always)]
    #[track_caller]
    fn into_iter(self) -> Self::IntoIter {
        self.as_slice().iter().copied()
    }
}

impl<T: Copy + PartialEq> PartialEq for Slice<'_, T> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.as_slice() == other.as_slice()
    }
}

impl<T: Copy + Eq> Eq for Slice<'_, T> {}

impl<T: Copy + PartialOrd> PartialOrd for Slice<'_, T> {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.as_slice().partial_cmp(other.as_slice())
    }
}

impl<T: Copy + Ord> Ord for Slice<'_, T> {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_slice().cmp(other.as_slice())
    }
}

/// Items to change. The host passes a `&mut DeviceSlice<T>`.
///
/// A pipeline uses it once: through a method that takes it by value, as the
/// target of `write_to` or `scatter`, or through [`Columns`](super::Columns).
#[doc = include_str!("../../doc/slice_mut.md")]
pub struct SliceMut<'a, T>(pub(super) Slice<'a, T>);

impl<'a, T: Copy> SliceMut<'a, T> {
    /// The items, as `&mut T`.
    #[inline(always)]
    pub fn iter_mut(self) -> Iter<Window<MutItems<'a, T>>, Identity<'a>> {
        Iter::new(self.0.window(MutItems(self.0.span(), PhantomData)))
    }

    /// See [`Slice::len`].
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether [`len`](Self::len) is zero.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A view of the items, to read in a hand-written kernel.
    ///
    /// # Safety
    /// No thread writes an item while it is being read or borrowed through the result.
    #[inline(always)]
    pub unsafe fn as_slice(&self) -> Slice<'a, T> {
        self.0
    }

    /// Replaces the item at `index`. One that is out of range is skipped, and reported as for `scatter`.
    ///
    /// # Safety
    /// No other thread uses that item without a barrier in between.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write(&self, index: usize, item: T) {
        if self.0.admits(index) {
            self.0.start.offset(index).write(item);
        }
    }
}
