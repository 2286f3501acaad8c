//! Loading a tile into shared memory, and storing it from there.
//!
//! A staged tile costs no registers, so many bytes can be in flight while other blocks wait for their
//! predecessors. Each warp stages its own part, and needs no block barrier for it.

use core::ops::Range;

use crate::sequence::{Destination, Source};
use crate::simt::{
    Chunk, HAS_ASYNC_COPY, LANES, Registers, Run, Shared, ballot, earlier_lanes, finish_copies, lane,
    sync_warp,
};

/// A warp's part of a tile, in shared memory.
#[derive(Clone, Copy)]
pub struct WarpStage<T> {
    /// The first item, on a 16-byte boundary.
    pub items: Shared<T>,
    /// How many items there are.
    pub count: u32,
}

impl<T: Copy> WarpStage<T> {
    /// Fills the stage from `source`, starting at `start`: a whole number of runs.
    ///
    /// # Safety
    /// Collective over the warp. The source has those items.
    #[inline(always)]
    pub unsafe fn load(self, source: &impl Source<Item = T>, start: usize) {
        let mut loaded = 0;
        if let Some(first) = source.chunks() {
            let (from, to) = (first.offset(start).cast::<Chunk>(), self.items.cast::<Chunk>());
            let chunks = self.count / Run::<T>::LEN;
            if HAS_ASYNC_COPY {
                let mut chunk = lane();
                while chunk < chunks {
                    to.offset(chunk).start_copy(from.offset(chunk as usize));
                    chunk += LANES;
                }
            } else {
                copy_in_batches(
                    0..chunks,
                    |at| from.offset(at as usize).read(),
                    |at, x| to.offset(at).write(x),
                );
            }
            loaded = chunks * Run::<T>::LEN;
        }
        copy_in_batches(
            loaded..self.count,
            |at| source.read(start + at as usize),
            |at, item| self.items.offset(at).write(item),
        );
        finish_copies();
        sync_warp();
    }

    /// Writes the stage to `destination`, starting at `start`.
    ///
    /// # Safety
    /// Collective over the warp. The destination has those places.
    #[inline(always)]
    pub unsafe fn store(self, destination: &impl Destination<Item = T>, start: usize) {
        sync_warp();
        let mut stored = 0;
        if let Some(first) = destination.chunks()
            && start.is_multiple_of(LANES as usize)
        {
            let (from, to) = (self.items.cast::<Chunk>(), first.offset(start).cast::<Chunk>());
            let chunks = self.count / Run::<T>::LEN;
            copy_in_batches(0..chunks, |at| from.offset(at).read(), |at, x| to.offset(at as usize).write(x));
            stored = chunks * Run::<T>::LEN;
        }
        let (read, write) =
            (|at| self.items.offset(at).read(), |at, item| destination.write(start + at as usize, item));
        if stored == 0 {
            // With the head out of the way, each row is whole lines. Over PCIe, part of a line costs as much.
            stored = (start.wrapping_neg() as u32 % LANES).min(self.count);
            if lane() < stored {
                write(lane(), read(lane()));
            }
        }
        copy_in_batches(stored..self.count, read, write);
    }

    /// Moves the items that `keeps` accepts to the front, in order, and returns them as the new stage.
    ///
    /// # Safety
    /// Collective over the warp, after [`load`](Self::load).
    #[inline(always)]
    pub unsafe fn retain(self, keeps: impl Fn(u32, &T) -> bool) -> Self {
        let mut kept = 0;
        let mut first = 0;
        while first < self.count {
            let (mut items, mut wanted) = (Registers::uninit(), Registers::uninit());
            unroll!(row in 0..batch_len::<T>() => {
                let at = first + row * LANES + lane();
                wanted.set(row, false);
                if at < self.count {
                    items.set(row, self.items.offset(at).read());
                    wanted.set(row, keeps(at, &items.get(row)));
                }
            });
            // The writes below land on items of this batch or of earlier ones.
            sync_warp();
            unroll!(row in 0..batch_len::<T>() => {
                let votes = ballot(wanted.get(row));
                if wanted.get(row) {
                    self.items.offset(kept + (votes & earlier_lanes()).count_ones()).write(items.get(row));
                }
                kept += votes.count_ones();
            });
            first += batch_len::<T>() * LANES;
        }
        Self { count: kept, ..self }
    }
}

/// How many items a thread reads before it uses the first, to overlap their latencies.
pub const fn batch_len<T>() -> u32 {
    match size_of::<T>() {
        0..=8 => 8,
        9..=16 => 4,
        17..=32 => 2,
        _ => 1,
    }
}

/// Calls `write(at, read(at))` for each `at` in `range`, with the lanes of a warp on neighbouring items.
#[inline(always)]
pub fn copy_in_batches<T: Copy>(range: Range<u32>, read: impl Fn(u32) -> T, write: impl Fn(u32, T)) {
    let mut first = range.start + lane();
    while first < range.end {
        let mut items = Registers::uninit();
        unroll!(row in 0..batch_len::<T>() => {
            if first + row * LANES < range.end {
                items.set(row, read(first + row * LANES));
            }
        });
        unroll!(row in 0..batch_len::<T>() => {
            if first + row * LANES < range.end {
                // SAFETY: the slot was set above, under the same condition.
                write(first + row * LANES, unsafe { items.get(row) });
            }
        });
        first += batch_len::<T>() * LANES;
    }
}
