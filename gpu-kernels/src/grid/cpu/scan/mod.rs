//! Scans, segmented or not, and reduction by key, in a single pass.
//!
//! A thread reads a tile into a buffer of its own, takes its turn to exchange the tile's aggregate for its prefix, and then
//! writes the results. The order of the additions is in one file for each kind of operator.

mod exact;
mod floats;
mod rounding;

use core::ops::Range;
use std::vec;

use super::Work;
use super::compact::tile_len;
use super::prefetch::prefetch_places;
use super::threads::Turn;
use crate::access::{Destination, Source};
use crate::grid::scan::rounding_items_per_thread;
use crate::grid::segments::{KeyTailFlags, SegmentedScan, TailFlags};
use crate::grid::tiling::Tiling;
use crate::grid::{Scan, Sink};
use crate::operator::Operator;
use crate::simt::{Native, Vector};
use crate::tuning::{SharedTileShape, Tuning};

/// What a scan takes from one tile to the next.
#[derive(Clone, Copy)]
struct Carry<A> {
    /// How many segments have ended.
    tails: usize,
    /// The reduction of the items after the last of those. For floats, this is the `low` of a compensated sum.
    out: Option<A>,
    high: Option<A>,
}

/// What is scanned, and how.
struct Scanner<'a, S, Op: Operator, const IS_SEGMENTED: bool> {
    source: &'a S,
    operator: &'a Op,
    initial: Option<Op::Accumulator>,
    /// The GPU's tiles, which matter only if the operator may round.
    threads: usize,
    items_per_thread: usize,
    /// Whether only the results of the tails are wanted.
    reduces: bool,
}

/// One tile, before it has been read.
struct Tile<'a, A, const IS_SEGMENTED: bool> {
    items: Range<usize>,
    /// A flag for each item, if the scan has segments.
    tails: &'a [bool],
    turn: Turn<'a, Carry<A>>,
}

/// Takes the results of a tile, in order.
trait Results<T> {
    /// Says how many segments end before the tile.
    fn begin(&mut self, _tails_before: usize) {}

    /// Says that `count` results from index `first` on come next.
    fn expect(&self, _first: usize, _count: usize) {}

    unsafe fn put(&mut self, index: usize, result: T);
}

/// Writes each result to its item's index.
struct EachItem<'a, D>(&'a D);

impl<D: Destination> Results<D::Item> for EachItem<'_, D> {
    #[inline(always)]
    fn expect(&self, first: usize, count: usize) {
        prefetch_places(self.0, first, count);
    }

    #[inline(always)]
    unsafe fn put(&mut self, index: usize, result: D::Item) {
        self.0.write_in::<Native>(index, result);
    }
}

/// Calls `write` with the number of each segment, the index of its tail and its reduction.
struct EachTail<'a, F> {
    /// The tail flags of the tile, which starts at `first`.
    tails: &'a [bool],
    first: usize,
    segment: usize,
    write: &'a F,
}

impl<T, F: Fn(usize, usize, T)> Results<T> for EachTail<'_, F> {
    fn begin(&mut self, tails_before: usize) {
        self.segment = tails_before;
    }

    #[inline(always)]
    unsafe fn put(&mut self, index: usize, result: T) {
        if *self.tails.get_unchecked(index - self.first) {
            (self.write)(self.segment, index, result);
            self.segment += 1;
        }
    }
}

#[inline(always)]
unsafe fn is_tail<const IS_SEGMENTED: bool>(tails: &[bool], at: usize) -> bool {
    IS_SEGMENTED && *tails.get_unchecked(at)
}

/// Some neighbouring items of one of the GPU's threads.
struct Step {
    /// The first item's place in the tile.
    start: usize,
    count: usize,
    thread: usize,
    is_threads_first: bool,
}

/// Goes through a tile of `len` items in steps of constant lengths: whole threads if they are those of a long scan, then vectors,
/// and then single items. A thread has so few items that a loop of unknown length would take longer to set up than to run.
#[inline(always)]
fn for_each_step<T: Copy, const IS_SEGMENTED: bool>(
    len: usize,
    per_thread: usize,
    mut visit: impl FnMut(Step),
) {
    let width = Vector::<T>::LEN as usize;
    debug_assert!(per_thread.is_multiple_of(width));
    let whole_len = const { rounding_items_per_thread::<T>() };
    let mut threads = if !IS_SEGMENTED && per_thread == whole_len { len / whole_len } else { 0 };
    for thread in 0..threads {
        visit(Step { start: thread * whole_len, count: whole_len, thread, is_threads_first: true });
    }
    let (done, mut threads_end) = (threads * whole_len, threads * whole_len);
    let mut step = |start: usize, count: usize| {
        let is_threads_first = start == threads_end;
        if is_threads_first {
            (threads, threads_end) = (threads + 1, threads_end + per_thread);
        }
        Step { start, count, thread: threads - 1, is_threads_first }
    };
    for vector in done / width..len / width {
        visit(step(vector * width, width));
    }
    for at in len / width * width..len {
        visit(step(at, 1));
    }
}

fn count_tails(tails: &[bool]) -> usize {
    // Counts of a byte each are added sixteen at a time.
    let count = |tails: &[bool]| usize::from(tails.iter().map(|&is_tail| u8::from(is_tail)).sum::<u8>());
    tails.chunks(128).map(count).sum()
}

impl<'a, T: Copy, S: Source<Item = T>, Op: Operator<Item = T, Output = T>, const IS_SEGMENTED: bool>
    Scanner<'a, S, Op, IS_SEGMENTED>
{
    fn new(
        source: &'a S,
        operator: &'a Op,
        initial: Option<Op::Accumulator>,
        shape: SharedTileShape,
        len: usize,
    ) -> Self {
        let (threads, items_per_thread) =
            (shape.threads as usize, Tiling::new(shape, len).items_per_thread as usize);
        Self { source, operator, initial, threads, items_per_thread, reduces: false }
    }

    /// Calls `visit` with each tile of the first `len` items, and returns the number of segments. `fill` sets a tile's tail flags.
    unsafe fn for_each_tile(
        &self,
        len: usize,
        fill: &dyn Fn(usize, &mut [bool]),
        visit: impl Fn(Tile<'_, Op::Accumulator, IS_SEGMENTED>),
    ) -> usize {
        let work = if const { Op::MAY_ROUND } {
            Work::items(len).in_tiles(self.threads * self.items_per_thread)
        } else {
            Work::items(len).at_most(tile_len::<Op::Accumulator>())
        };
        let first = Carry { tails: 0, out: Op::FLOAT_ZERO.or(self.initial), high: Op::FLOAT_ZERO };
        let last = work.in_order(first, |items, turn| {
            let mut tails = vec![false; if IS_SEGMENTED { items.len() } else { 0 }];
            fill(items.start, &mut tails);
            visit(Tile { items, tails: &tails, turn });
        });
        last.tails
    }

    #[inline(always)]
    unsafe fn scan_tile(&self, tile: Tile<'_, Op::Accumulator, IS_SEGMENTED>, results: impl Results<T>) {
        if const { !Op::MAY_ROUND } {
            self.scan_exactly(tile, results);
        } else if const { Op::FLOAT_ZERO.is_some() } {
            self.scan_floats(tile, results);
        } else if const { IS_SEGMENTED } {
            self.scan_segments_as_block(tile, results);
        } else {
            self.scan_as_block(tile, results);
        }
    }

    /// A function of its own for [`EachItem`], so that LLVM knows that no store changes the destination.
    #[inline(never)]
    unsafe fn write_tile(
        &self,
        tile: Tile<'_, Op::Accumulator, IS_SEGMENTED>,
        to: &impl Destination<Item = T>,
    ) {
        self.scan_tile(tile, EachItem(to));
    }
}

impl<T: Copy, S: Source<Item = T>, Op: Operator<Item = T, Output = T>, D: Destination<Item = T>>
    Scan<S, Op, D>
{
    /// # Safety
    /// The source and the destination describe live memory that nothing else uses.
    pub unsafe fn run_on_cpu(&self) {
        let len = self.faults.fit(self.source.count(), self.destination.available());
        let scanner = Scanner::<_, _, false>::new(
            &self.source,
            &self.operator,
            self.start.initial(),
            self.shape(),
            len,
        );
        scanner.for_each_tile(len, &|_, _| (), |tile| scanner.write_tile(tile, &self.destination));
    }
}

impl<T: Copy, S: Source<Item = T>, Op: Operator<Item = T, Output = T>> SegmentedScan<'_, S, Op> {
    fn scanner(&self, flags: &impl TailFlags) -> Scanner<'_, S, Op, true> {
        // The shape matters only if the operator may round, and is then the same under every policy.
        Scanner::new(
            self.source,
            self.operator,
            self.initial,
            Self::shape(flags, Tuning::H100.policy),
            self.len,
        )
    }

    pub(in crate::grid) unsafe fn scan_on_cpu<D: Destination<Item = T>>(
        &self,
        flags: &impl TailFlags,
        sink: &Sink<D>,
    ) {
        let (fitting, scanner) = (sink.fit(self.len), self.scanner(flags));
        if self.is_in_place(&sink.places) && !flags.are_valid() {
            return;
        }
        let fill = |first, tails: &mut [bool]| flags.fill(first, self.len, tails);
        scanner.for_each_tile(fitting, &fill, |tile| scanner.write_tile(tile, &sink.places));
    }

    pub(in crate::grid) unsafe fn reduce_by_key_on_cpu<K: KeyTailFlags>(
        &self,
        keys: &K,
        sink: &Sink<impl Destination<Item = (K::Key, T)>>,
    ) {
        let (scanner, available) = (Scanner { reduces: true, ..self.scanner(keys) }, sink.places.available());
        let write = |segment, tail, reduced| {
            if segment < available {
                sink.places.write_in::<Native>(segment, (keys.key_at(tail), reduced));
            }
        };
        let fill = |first, tails: &mut [bool]| keys.fill(first, self.len, tails);
        sink.report(scanner.for_each_tile(self.len, &fill, |tile| {
            let results = EachTail { tails: tile.tails, first: tile.items.start, segment: 0, write: &write };
            scanner.scan_tile(tile, results);
        }));
    }
}
