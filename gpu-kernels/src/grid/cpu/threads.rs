//! Dividing a loop among the threads of the caller's rayon pool.
//!
//! The caller works too. Each thread takes the next range by a ticket, so ranges start in order, and a range can wait for those
//! before it as a tile does on a GPU. A short loop stays on the caller's thread unless it turns out to be slow.

use core::cell::{Cell, UnsafeCell};
use core::ops::Range;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use core::time::Duration;
use std::process;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;
use std::vec::Vec;

use crate::simt::panics::{Stop, Watch};

/// From this many items on, even the cheapest loop takes longer than waking a thread.
pub const MIN_PARALLEL_ITEMS: usize = 1 << 17;

/// From this many items on, a caller outside the pool sleeps while one of its threads leads. That costs a wake-up, but the system
/// often queues a woken thread behind a busy caller while another core is idle.
const MIN_DELEGATED_ITEMS: usize = 1 << 21;

/// A shorter loop is shared too, once it has run for this long.
const MIN_PARALLEL_TIME: Duration = Duration::from_micros(40);

/// How many ranges each thread should get, so that all finish at about the same time.
const RANGES_PER_THREAD: usize = 8;

/// A long loop has more ranges, of about this many items, so that a thread that is left alone at the end has little to do.
const LONG_RANGE_ITEMS: usize = 1 << 17;
const MAX_RANGES_PER_THREAD: usize = 32;

/// The indices below a length, and how they may be cut into ranges.
#[derive(Clone, Copy)]
pub struct Work {
    len: usize,
    /// How many items the whole loop reads.
    items: usize,
    grain: usize,
    max_range: usize,
}

/// Lets threads share device code. A user's closures are `Sync`, and all else in an algorithm is addresses and plain values.
struct AssertSync<T>(T);

// SAFETY: whoever makes one vouches for what it holds, as the `unsafe` methods of `Work` ask.
unsafe impl<T> Sync for AssertSync<T> {}

std::thread_local! {
    static HAS_TICKET: Cell<bool> = const { Cell::new(false) };
}

impl Work {
    /// An index for each item.
    pub fn items(len: usize) -> Self {
        Self::parts(len, len)
    }

    /// An index for each of `count` parts, which together have so many `items`.
    pub fn parts(count: usize, items: usize) -> Self {
        Self { len: count, items, grain: 1, max_range: usize::MAX }
    }

    /// Has each range but the last be a multiple of `grain`.
    pub fn in_multiples_of(self, grain: usize) -> Self {
        Self { grain: grain.max(1), ..self }
    }

    /// Keeps each range within `max_range`, which is a multiple of the grain.
    pub fn at_most(self, max_range: usize) -> Self {
        Self { max_range: max_range.max(1), ..self }
    }

    /// Has each range but the last be one tile.
    pub fn in_tiles(self, tile_len: usize) -> Self {
        self.in_multiples_of(tile_len).at_most(tile_len)
    }

    /// How many threads can take part.
    pub fn threads(self) -> usize {
        if self.items < MIN_PARALLEL_ITEMS { 1 } else { live_threads() }
    }

    /// Calls `visit` with ranges that cover the indices. None is empty.
    ///
    /// # Safety
    /// Several threads may call `visit` at once.
    #[inline(always)]
    pub unsafe fn for_each(self, visit: impl Fn(Range<usize>)) {
        self.run(&visit);
    }

    /// What `visit` gives for each range, in their order.
    ///
    /// # Safety
    /// Several threads may call `visit` at once, and its results may move between them.
    pub unsafe fn collect<T>(self, visit: impl Fn(Range<usize>) -> T) -> Vec<T> {
        // Ranges start in order, so a result's place is nearly always at the end.
        let results = Mutex::new((Vec::new(), Vec::new()));
        self.run(&|range| {
            let (start, result) = (range.start, visit(range));
            let (starts, results) = &mut *results.lock().unwrap_or_else(PoisonError::into_inner);
            results.insert(insert_sorted(starts, start), result);
        });
        results.into_inner().unwrap_or_else(PoisonError::into_inner).1
    }

    /// Calls `visit` with each range, and with its turn to change `state`. Each call must take its turn. Returns the last state.
    ///
    /// # Safety
    /// Several threads may call `visit` at once, and the state may move between them.
    pub unsafe fn in_order<T>(self, state: T, visit: impl Fn(Range<usize>, Turn<'_, T>)) -> T {
        let (state, order) = (UnsafeCell::new(state), Order::default());
        self.run(&|range| {
            visit(range.clone(), Turn { state: &state, place: Place { order: &order, range } })
        });
        state.into_inner()
    }

    fn range_at(self, start: usize, wanted: usize) -> Range<usize> {
        let len = wanted.max(1).next_multiple_of(self.grain).min(self.max_range);
        start..self.len.min(start.saturating_add(len))
    }

    unsafe fn run(self, visit: &dyn Fn(Range<usize>)) {
        let mut done = 0;
        if self.items < MIN_PARALLEL_ITEMS || self.len <= self.grain {
            // Only the clock can tell a heavy closure from a light one. The ranges grow quickly, so it is read a few times.
            let (began, mut wanted) = ((self.len > self.grain).then(Instant::now), 2);
            loop {
                let range = self.range_at(done, wanted);
                (done, wanted) = (range.end, wanted.saturating_mul(32));
                if !range.is_empty() {
                    visit(range);
                }
                if done == self.len {
                    return;
                } else if began.is_some_and(|began| began.elapsed() > MIN_PARALLEL_TIME) {
                    break;
                }
            }
        }
        self.share(done, visit);
    }

    /// Has the pool's threads help with the indices from `first` on. If any stops, the caller unwinds once all have ended.
    unsafe fn share(self, first: usize, visit: &dyn Fn(Range<usize>)) {
        let (threads, left) = (live_threads(), self.len - first);
        let wanted_ranges = (self.items / LONG_RANGE_ITEMS)
            .clamp(threads * RANGES_PER_THREAD, threads * MAX_RANGES_PER_THREAD);
        let step = self.range_at(0, left / wanted_ranges).len().max(1);
        let (tickets, stop, visit) = (AtomicUsize::new(0), Mutex::new(None), &AssertSync(visit));
        let ranges = left.div_ceil(step);
        let work = || {
            let (visit, had_ticket) = (visit, HAS_TICKET.replace(true));
            let outcome = Watch::begin().catch(&|| {
                while let ticket = tickets.fetch_add(1, Ordering::Relaxed)
                    && ticket < ranges
                {
                    visit.0(self.range_at(first + ticket * step, step));
                }
            });
            HAS_TICKET.set(had_ticket);
            if let Err(own) = outcome {
                tickets.store(ranges, Ordering::Relaxed);
                // A thread that only gave up its wait has nothing to report.
                let stop = &mut *stop.lock().unwrap_or_else(PoisonError::into_inner);
                *stop = stop.take().filter(|earlier| *earlier != Stop::Exited).or(Some(own));
            }
        };
        let suspended = Watch::suspend();
        // A thread that waits in a nested loop steals jobs. With a later ticket, it could wait for its own earlier one.
        let help = || {
            if !HAS_TICKET.get() {
                work();
            }
        };
        let lead = || {
            rayon_core::in_place_scope(|scope| {
                (1..threads.min(ranges)).for_each(|_| scope.spawn(|_| help()));
                work();
            });
        };
        if self.items < MIN_DELEGATED_ITEMS || threads.min(ranges) == 1 {
            lead()
        } else {
            rayon_core::scope(|_| lead())
        }
        drop(suspended);
        if let Some(stop) = stop.into_inner().unwrap_or_else(PoisonError::into_inner) {
            stop.unwind();
        }
    }
}

/// How many threads the caller's pool has. In the child of a `fork` those of the global pool are gone, so the caller works alone.
fn live_threads() -> usize {
    static OWNER: OnceLock<u32> = OnceLock::new();
    let is_global = rayon_core::current_thread_index().is_none();
    if is_global && *OWNER.get_or_init(process::id) != process::id() {
        1
    } else {
        rayon_core::current_num_threads()
    }
}

/// Inserts `start` among the sorted `starts`, and returns its place.
fn insert_sorted(starts: &mut Vec<usize>, start: usize) -> usize {
    let place = starts.partition_point(|&earlier| earlier < start);
    starts.insert(place, start);
    place
}

#[derive(Default)]
struct Order {
    /// The start of the range whose turn it is.
    due: AtomicUsize,
    /// Whether a range has left without passing the turn on.
    is_broken: AtomicBool,
}

/// One range's place in the order. Dropping it releases the ranges that wait behind it.
struct Place<'a> {
    order: &'a Order,
    range: Range<usize>,
}

impl Place<'_> {
    fn wait(&self) {
        const SPINS: u32 = 256;
        let mut polls = 0;
        while self.order.due.load(Ordering::Acquire) != self.range.start {
            if self.order.is_broken.load(Ordering::Relaxed) {
                Stop::Exited.unwind();
            } else if polls < SPINS {
                polls += 1;
                core::hint::spin_loop();
            } else {
                // The thread that is due may have no core.
                std::thread::yield_now();
            }
        }
    }

    fn pass_on(self) {
        self.order.due.store(self.range.end, Ordering::Release);
        core::mem::forget(self);
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.order.is_broken.store(true, Ordering::Relaxed);
    }
}

/// A range's right to change the state, after all earlier ranges have. It takes the place of the GPU's look-back.
pub struct Turn<'a, T> {
    state: &'a UnsafeCell<T>,
    place: Place<'a>,
}

impl<T> Turn<'_, T> {
    /// Waits for the earlier ranges, and calls `change`, which later ones wait for.
    pub fn take<R>(self, change: impl FnOnce(&mut T) -> R) -> R {
        self.place.wait();
        // SAFETY: only the range that is due reaches the state, and `due` orders it after the last one.
        let result = change(unsafe { &mut *self.state.get() });
        self.place.pass_on();
        result
    }
}

impl Turn<'_, usize> {
    /// Adds `count` to the state, and returns the sum of the earlier ranges' counts.
    pub fn add(self, count: usize) -> usize {
        self.take(|sum| core::mem::replace(sum, *sum + count))
    }
}
