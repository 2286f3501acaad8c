//! Loading a tile into shared memory, and storing it from there.
//!
//! A tile in shared memory costs no registers, so many bytes can be in flight while other blocks wait for their
//! predecessors. Each warp copies its own warp tile, and needs no block barrier for it. Plain, aligned memory moves in 16-byte
//! chunks, by `cp.async` where the GPU has that. Anything else moves through registers, a warp-striped batch at a time.

use core::mem::MaybeUninit;
use core::ops::Range;

use crate::access::{Arrangement, Destination, Source, for_each_row};
use crate::simt::{
    Chunk, Global, LANES, Registers, Shared, Word, finish_copies, funnel_shift, has_async_copy, keep_rolled,
    lane, opaque, sync_warp,
};

type Byte = MaybeUninit<u8>;

const WORD_BYTES: u32 = size_of::<Word>() as u32;

/// A warp tile in shared memory.
pub struct SharedTile<T> {
    /// The first item, on a 16-byte boundary.
    pub items: Shared<T>,
    pub count: u32,
}

impl<T> Clone for SharedTile<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for SharedTile<T> {}

impl<T> SharedTile<T> {
    /// Plain memory is moved in chunks, or else in units of this size. Either way the lanes' accesses coalesce.
    const UNIT_BYTES: usize = if align_of::<T>() < 16 { align_of::<T>() } else { 16 };

    /// The whole `U`s in the tile.
    #[inline(always)]
    fn seen_as<U>(self) -> SharedTile<U> {
        SharedTile {
            items: self.items.cast(),
            count: self.count * size_of::<T>() as u32 / size_of::<U>() as u32,
        }
    }

    /// Fills the tile from `source`, starting at `start`.
    ///
    /// # Safety
    /// Collective over the warp. The source has those items.
    #[inline(always)]
    pub unsafe fn load<S: Source<Item = T>>(self, source: &S, start: usize) {
        self.start_load(source, start);
        finish_loads();
    }

    /// Starts to fill the tile from `source`. The items are there only after [`finish_loads`].
    ///
    /// # Safety
    /// Collective over the warp. The source has those items.
    #[inline(always)]
    pub unsafe fn start_load<S: Source<Item = T>>(self, source: &S, start: usize) {
        if const { S::IS_PLAIN } {
            let from = Global::<T>::at(source.address()).offset(start);
            with_unit!(Self::UNIT_BYTES, Unit => self.seen_as::<Unit>().start_load_units(from.cast()));
        } else {
            for_each_row::<Self, S>(
                source,
                start,
                self.count,
                #[inline(always)]
                |at, item| item.map_or((), |item| self.items.offset(at).write(item)),
            );
        }
    }

    /// Writes the tile to `destination`, starting at `start`.
    ///
    /// # Safety
    /// Collective over the warp. The destination has those places.
    #[inline(always)]
    pub unsafe fn store<D: Destination<Item = T>>(self, destination: &D, start: usize) {
        sync_warp();
        if const { D::IS_PLAIN } {
            let to = Global::<T>::at(destination.address()).offset(start);
            let mut stored = 0;
            if to.address().is_multiple_of(16) && start.is_multiple_of(LANES as usize) {
                let chunks = self.seen_as::<Chunk>();
                copy_in_batches(
                    0..chunks.count,
                    |at| chunks.items.offset(at).read(),
                    |at, chunk| to.cast().offset(at as usize).write(chunk),
                );
                stored = chunks.count * size_of::<Chunk>() as u32;
            }
            if const { Self::UNIT_BYTES < WORD_BYTES as usize } {
                return self.seen_as::<Byte>().store_shifted(to.cast(), stored);
            }
            with_unit!(Self::UNIT_BYTES, Unit => {
                let (units, to, unit_bytes) = (self.seen_as::<Unit>(), to.cast::<Unit>(), size_of::<Unit>() as u32);
                copy_in_lines(
                    stored / unit_bytes..units.count,
                    to.address() as u32 / unit_bytes,
                    #[inline(always)] |at| units.items.offset(at).read(),
                    #[inline(always)] |at, unit| to.offset(at as usize).write(unit),
                );
            });
        } else {
            copy_in_lines(
                0..self.count,
                start as u32,
                #[inline(always)]
                |at| self.items.offset(at).read(),
                #[inline(always)]
                |at, item| destination.write(start + at as usize, item),
            );
        }
    }

    /// Starts to fill a tile whose items have up to 16 bytes: in chunks if `from` is aligned for them, and then the rest.
    #[inline(always)]
    unsafe fn start_load_units(self, from: Global<T>) {
        if !from.address().is_multiple_of(16) {
            return if const { size_of::<T>() < WORD_BYTES as usize } {
                self.seen_as::<Byte>().fill_shifted(from.cast())
            } else {
                self.fill(from)
            };
        }
        let chunks = self.seen_as::<Chunk>();
        chunks.start_copies(from.cast());
        let rest = chunks.seen_as::<T>().count + lane();
        if rest < self.count {
            self.items.offset(rest).write(from.offset(rest as usize).read());
        }
    }

    #[inline(always)]
    unsafe fn fill(self, from: Global<T>) {
        copy_in_batches(
            0..self.count,
            |at| from.offset(at as usize).read(),
            |at, item| self.items.offset(at).write(item),
        );
    }
}

/// Items that are narrower than a word and not aligned still move in words. A funnel shift makes each of two aligned ones.
impl SharedTile<Byte> {
    #[inline(always)]
    unsafe fn fill_shifted(self, from: Global<Byte>) {
        let lead = from.address() as u32 % WORD_BYTES;
        let aligned = Global::<Word>::at(from.address() - u64::from(lead));
        // The aligned words around the first and the last word may reach outside the source.
        let end = (self.count / WORD_BYTES).saturating_sub(1).max(1);
        copy_in_batches(
            1..end,
            #[inline(always)]
            |at| [aligned.offset(at as usize).read(), aligned.offset(at as usize).offset(1).read()],
            #[inline(always)]
            |at, pair| self.items.cast().offset(at).write(funnel_shift(pair, lead)),
        );
        if let Some(at) = self.byte_outside(WORD_BYTES..end * WORD_BYTES) {
            self.items.offset(at).write(from.offset(at as usize).read());
        }
    }

    /// Writes the bytes from `stored` on, which is zero unless less than a chunk is left.
    #[inline(always)]
    unsafe fn store_shifted(self, to: Global<Byte>, stored: u32) {
        let mut middle = 0..stored;
        if stored == 0 {
            let (head, words) = (to.address().wrapping_neg() as u32 % WORD_BYTES, self.seen_as::<Word>());
            let (aligned, count) = (to.offset(head as usize).cast::<Word>(), words.count.saturating_sub(1));
            copy_in_lines(
                0..count,
                aligned.address() as u32 / WORD_BYTES,
                #[inline(always)]
                |at| {
                    funnel_shift(
                        [words.items.offset(at).read(), words.items.offset(at).offset(1).read()],
                        head,
                    )
                },
                #[inline(always)]
                |at, word| aligned.offset(at as usize).write(word),
            );
            middle = head..head + count * WORD_BYTES;
        }
        if let Some(at) = self.byte_outside(middle) {
            to.offset(at as usize).write(self.items.offset(at).read());
        }
    }

    /// This lane's byte, of the fewer than 32 that lie before and after `middle`.
    #[inline(always)]
    fn byte_outside(self, middle: Range<u32>) -> Option<u32> {
        let at = if lane() < middle.start { lane() } else { lane() + middle.end - middle.start };
        (at < self.count).then_some(at)
    }
}

/// [`copy_in_batches`] in rows that are aligned in the destination, where index 0 is at `origin`.
#[inline(always)]
fn copy_in_lines<T>(mut range: Range<u32>, origin: u32, read: impl Fn(u32) -> T, write: impl Fn(u32, T)) {
    if range.start == 0 {
        // After a short first row, each row is whole cache lines. Over PCIe, part of a line costs as much as a whole one.
        range.start = (origin.wrapping_neg() % LANES).min(range.end);
        if lane() < range.start {
            write(lane(), read(lane()));
        }
    }
    copy_in_batches(range, read, write);
}

/// Waits until all that the warp has started to load is in its shared tiles.
///
/// # Safety
/// Collective over the warp.
#[inline(always)]
pub unsafe fn finish_loads() {
    finish_copies();
    sync_warp();
}

/// A thread's batch of items that are not plain.
impl<T> Arrangement for SharedTile<T> {
    const VECTOR_WIDTH: u32 = 1;
    const ROWS: u32 = batch_len::<T>();
    const STRIDE: u32 = LANES;
}

impl SharedTile<Chunk> {
    #[inline(always)]
    unsafe fn start_copies(self, from: Global<Chunk>) {
        if has_async_copy() {
            let mut chunk = lane();
            while chunk < self.count {
                keep_rolled();
                self.items.offset(chunk).start_copy(from.offset(chunk as usize));
                chunk = opaque(chunk + LANES);
            }
        } else {
            self.fill(from);
        }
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
pub fn copy_in_batches<T>(range: Range<u32>, read: impl Fn(u32) -> T, write: impl Fn(u32, T)) {
    let mut first = range.start + lane();
    while first < range.end {
        keep_rolled();
        // A call through a reference to a closure is not always inlined.
        #[expect(clippy::redundant_closure)]
        copy_batch(
            first,
            range.end,
            #[inline(always)]
            |at| read(at),
            #[inline(always)]
            |at, item| write(at, item),
        );
        first += batch_len::<T>() * LANES;
    }
}

/// One thread's batch of [`copy_in_batches`]: `first` and every 32nd after it, as far as they are below `end`.
#[inline(always)]
pub fn copy_batch<T>(first: u32, end: u32, read: impl Fn(u32) -> T, write: impl Fn(u32, T)) {
    let mut items = Registers::uninit();
    unroll!(row in 0..batch_len::<T>() => {
        if first + row * LANES < end {
            items.set(row, read(first + row * LANES));
        }
    });
    unroll!(row in 0..batch_len::<T>() => {
        if first + row * LANES < end {
            // SAFETY: the slot was set above, under the same condition.
            write(first + row * LANES, unsafe { items.take(row) });
        }
    });
}
