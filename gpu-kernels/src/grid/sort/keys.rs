//! The input keys of a sort, and the read that visits each once and tests whether they are already in order.

use super::Radix;
use crate::access::{Length, Source, Span};
use crate::key::Bits;
use crate::simt::{Registers, Vector, block_index, keep_rolled, opaque, thread_index};

/// The number of 16-byte vectors in a thread's batch.
const ROWS: u32 = 4;

/// The keys of a sort, and the number of values that go with them. The sort takes the shorter of the two lengths.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct InputKeys<K> {
    pub span: Span<K>,
    pub value_count: Length,
}

impl<K: Bits> InputKeys<K> {
    #[inline(always)]
    pub(in crate::grid) unsafe fn count(&self) -> usize {
        self.span.length.get().min(self.value_count.get())
    }

    /// The number of keys that a block of `threads` reads at a time in [`visit`](Self::visit).
    #[inline(always)]
    pub(super) const fn tile_len(threads: u32) -> usize {
        (threads * ROWS * Vector::<K>::LEN) as usize
    }

    /// Divides the keys among the grid's first `blocks`, and calls `visit` on each key of this thread. Returns how
    /// those keys compare with their successors.
    ///
    /// The visits have no fixed order, so even a misaligned slice is read in aligned vectors.
    #[inline(always)]
    pub(super) unsafe fn visit<const THREADS: u32>(
        &self,
        blocks: u32,
        radix: &Radix<K>,
        visit: impl Fn(K),
    ) -> Sortedness {
        let (keys, len, tile_len) = (self.span, self.count(), Self::tile_len(THREADS));
        // The head is the keys before the first 16-byte boundary.
        let head = (keys.start.address().wrapping_neg() as usize % 16 / size_of::<K>()).min(len);
        // The last key stays out of the vectors, so that every key in a vector has a successor.
        let tiles = (len - head).saturating_sub(1) / tile_len;

        // Phase 1: whole tiles, in a grid-stride loop.
        let (mut tile, mut order) = (block_index() as usize, Sortedness::NONE);
        while tile < tiles {
            let first =
                keys.start.offset(head + tile * tile_len + (thread_index() * Vector::<K>::LEN) as usize);
            let start_of = |row: u32| first.offset((row * THREADS * Vector::<K>::LEN) as usize);
            let mut vectors = Registers::uninit();
            unroll!(row in 0..ROWS => {
                vectors.set(row, Vector::read_global(start_of(row)));
            });
            unroll!(row in 0..ROWS => {
                visit_vector(&vectors.get(row), &visit);
            });
            // The test of order reads the batch again. Unsorted keys end it at once, so they pay little for it.
            let mut row = 0;
            while row < ROWS && !order.is_unsorted() {
                keep_rolled();
                let next = start_of(row).offset(Vector::<K>::LEN as usize).read();
                order = order.or(Sortedness::of_vector(&Vector::read_global(start_of(row)), next, radix));
                row = opaque(row + 1);
            }
            tile += blocks as usize;
        }

        // Phase 2: the remaining whole vectors. The last blocks come first, since they have had the fewest tiles.
        let (own, stride) =
            (((blocks - 1 - block_index()) * THREADS + thread_index()) as usize, (blocks * THREADS) as usize);
        let width = Vector::<K>::LEN as usize;
        let (mut vector, vectors) = (tiles * tile_len / width + own, (len - head).saturating_sub(1) / width);
        while vector < vectors {
            keep_rolled();
            let start = keys.start.offset(head + vector * width);
            let (items, next) = (Vector::read_global(start), start.offset(width).read());
            visit_vector(&items, &visit);
            (order, vector) = (order.or(Sortedness::of_vector(&items, next, radix)), opaque(vector + stride));
        }

        // Phase 3: the head, and the keys after the last vector, one key for each thread.
        let index = if own < head { own } else { own + vectors * width };
        if index < len {
            let (key, next) = (keys.read(index), keys.read((index + 1).min(len - 1)));
            visit(key);
            if index + 1 < len {
                order = order.or(Sortedness::of_pair(radix.masked(key), radix.masked(next)));
            }
        }
        order
    }
}

#[inline(always)]
unsafe fn visit_vector<K: Copy>(vector: &Vector<K>, visit: &impl Fn(K)) {
    unroll!(index in 0..Vector::<K>::LEN => {
        visit(vector.get(index));
    });
}

/// Flags that say whether some key is less than, greater than, or equal to its successor.
///
/// The search stops once it has seen both an ascent and a descent, so `TIE` may then be missing.
#[derive(Clone, Copy)]
pub struct Sortedness(pub u32);

impl Sortedness {
    pub const NONE: Self = Self(0);
    const ASCENT: u32 = 1;
    const DESCENT: u32 = 2;
    const TIE: u32 = 4;

    #[inline(always)]
    pub fn of_pair<K: Bits>(key: K, next: K) -> Self {
        Self(if key < next {
            Self::ASCENT
        } else if key > next {
            Self::DESCENT
        } else {
            Self::TIE
        })
    }

    #[inline(always)]
    unsafe fn of_vector<K: Bits>(vector: &Vector<K>, successor: K, radix: &Radix<K>) -> Self {
        let mut order = Self::NONE;
        unroll!(index in 0..Vector::<K>::LEN => {
            let next = if index + 1 < Vector::<K>::LEN { vector.get(index + 1) } else { successor };
            order = order.or(Self::of_pair(radix.masked(vector.get(index)), radix.masked(next)));
        });
        order
    }

    #[inline(always)]
    pub fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether the keys are known to be neither in order nor in reverse order.
    #[inline(always)]
    pub fn is_unsorted(self) -> bool {
        !self.0 & (Self::ASCENT | Self::DESCENT) == 0
    }

    #[inline(always)]
    pub fn is_in_order(self) -> bool {
        self.0 & Self::DESCENT == 0
    }

    /// Whether reversing the keys sorts them. A reversal swaps tied keys, so it is stable only if there are none.
    #[inline(always)]
    pub fn is_reversed(self, ties_may_swap: bool) -> bool {
        self.0 & Self::ASCENT == 0 && (ties_may_swap || self.0 & Self::TIE == 0)
    }
}
