//! Which items are the last of their groups.

use core::marker::PhantomData;

use crate::sequence::{AnyWidth, Pattern, Source, as_typed, fit_run};
use crate::simt::{Global, LANES, opaque};
use crate::tuning::KEY_BATCH_BYTES;

/// Says which items end a group.
pub trait Ends {
    /// One bit for each end among a pattern's length of neighbours, from `first` on. None is past the `len` items.
    ///
    /// # Safety
    /// There are `len` items, and `first` is a multiple of the pattern's length, which is at most 32.
    unsafe fn among<P: Pattern>(&self, first: usize, len: usize) -> u32;

    /// As for [`Source::prefetch`].
    ///
    /// # Safety
    /// There are such items.
    #[inline(always)]
    unsafe fn prefetch(&self, _start: usize, _count: u32, _threads: u32) {}
}

/// How many of a pattern's length of neighbours, from `first` on, are among the `len` items.
#[inline(always)]
fn count_of<P: Pattern>(first: usize, len: usize) -> u32 {
    len.saturating_sub(first).min(P::LEN as usize) as u32
}

/// The ends of [`Cuts`](super::Cuts). The last item of all may be left out.
#[derive(Clone, Copy)]
pub struct Marks {
    /// If it is not zero, the length of a group.
    pub(super) chunk_len: usize,
    /// Otherwise a bit for each item.
    pub(super) bits: Global<u32>,
    pub(super) is_wrong: Global<u32>,
}

impl Marks {
    /// Whether the user's offsets are right.
    ///
    /// # Safety
    /// The step that checks them is done.
    #[inline(always)]
    pub unsafe fn are_right(&self) -> bool {
        self.is_wrong.is_null() || self.is_wrong.read() == 0
    }
}

impl Ends for Marks {
    #[inline(always)]
    unsafe fn among<P: Pattern>(&self, first: usize, len: usize) -> u32 {
        let count = count_of::<P>(first, len);
        if count == 0 {
            return 0;
        }
        if self.chunk_len == 0 {
            let word_of = |item: usize| u64::from(self.bits.offset(item / LANES as usize).read());
            let words = word_of(first + count as usize - 1) << LANES | word_of(first);
            return (words >> (first % LANES as usize)) as u32 & u32::MAX >> (LANES - count);
        }
        let (mut ends, mut end) = (0, self.chunk_len - 1 - first % self.chunk_len);
        while end < count as usize {
            ends |= 1 << end;
            end = opaque(end + self.chunk_len);
        }
        ends
    }
}

/// Groups that are runs of the same key.
#[derive(Clone, Copy)]
pub struct Keyed<S, F> {
    /// One for each item. Some are read three times.
    pub keys: S,
    /// Whether a key and the next are the same.
    pub is_same: F,
}

/// A batch of a thread's keys. Its last batch may overlap the one before it.
struct Neighbours<P, S>(PhantomData<(P, S)>);

impl<P: Pattern, S: Source> Neighbours<P, S> {
    const KEY_BYTES: usize =
        if S::ITEM_BYTES > size_of::<S::Item>() { S::ITEM_BYTES } else { size_of::<S::Item>() };
    const RUNS: u32 = P::LEN / Self::RUN;
    const BATCHES: u32 = {
        let batches = (P::LEN as usize * Self::KEY_BYTES).div_ceil(KEY_BATCH_BYTES) as u32;
        if batches == 0 {
            1
        } else if batches > Self::RUNS {
            Self::RUNS
        } else {
            batches
        }
    };
}

impl<P: Pattern, S: Source> Pattern for Neighbours<P, S> {
    const RUN: u32 = 1 << (fit_run(S::RUN, S::ITEM_BYTES) | P::LEN).trailing_zeros();
    const ROWS: u32 = Self::RUNS.div_ceil(Self::BATCHES);
    const STRIDE: u32 = Self::RUN;
}

impl<S: Source<Item: Copy>, F: Fn(&S::Item, &S::Item) -> bool> Keyed<S, F> {
    /// The ends in the batch at `first`, which is aligned, and which another key follows.
    #[inline(always)]
    unsafe fn in_batch<B: Pattern>(&self, first: usize) -> u32 {
        let (keys, follower) = (self.keys.read_batch::<B>(first), self.keys.read(first + B::LEN as usize));
        let mut ends = 0;
        B::for_each(
            #[inline(always)]
            |slot| {
                let next = if slot + 1 < B::LEN { keys.get(slot + 1) } else { follower };
                if !(self.is_same)(&keys.get(slot), &next) {
                    ends |= 1 << slot;
                }
            },
        );
        ends
    }
}

impl<S: Source<Item: Copy>, F: Fn(&S::Item, &S::Item) -> bool> Ends for Keyed<S, F> {
    #[inline(always)]
    unsafe fn among<P: Pattern>(&self, first: usize, len: usize) -> u32 {
        let (mut ends, mut done) = (0, 0);
        if first + (P::LEN as usize) < len && self.keys.is_aligned(0, Neighbours::<P, S>::RUN) {
            while done < P::LEN {
                let skipped = done.min(P::LEN - Neighbours::<P, S>::LEN);
                ends |= self.in_batch::<Neighbours<P, S>>(first + skipped as usize) << skipped;
                done = opaque(done + Neighbours::<P, S>::LEN);
            }
            return ends;
        }
        while done < count_of::<P>(first, len) {
            let index = first + done as usize;
            let is_end =
                index + 1 == len || !(self.is_same)(&self.keys.read(index), &self.keys.read(index + 1));
            ends |= u32::from(is_end) << done;
            done = opaque(done + 1);
        }
        ends
    }

    #[inline(always)]
    unsafe fn prefetch(&self, start: usize, count: u32, threads: u32) {
        self.keys.prefetch(start, count, threads);
    }
}

/// Runs of the same word, compared at their own width.
impl Ends for AnyWidth {
    #[inline(always)]
    unsafe fn among<P: Pattern>(&self, first: usize, len: usize) -> u32 {
        as_typed!(self, keys => Keyed { keys, is_same: PartialEq::eq }.among::<P>(first, len))
    }

    #[inline(always)]
    unsafe fn prefetch(&self, start: usize, count: u32, threads: u32) {
        Source::prefetch(self, start, count, threads);
    }
}
