//! The keys of a sort.

use crate::sequence::{Length, Source, Span};
use crate::simt::{Registers, Run, block_count, block_index, thread_index};

/// Chunks that a thread has in flight when it reads them in any order.
const ROWS: u32 = 4;

/// Keys, and the length of the values that go with them. The shorter of the two decides.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Keys<K> {
    /// The keys.
    pub span: Span<K>,
    /// How many values there are.
    pub value_count: Length,
}

impl<K: Copy> Keys<K> {
    /// No keys.
    pub const NONE: Self = Self { span: Span::NONE, value_count: Length::exactly(0) };

    #[inline(always)]
    pub(super) unsafe fn count(&self) -> usize {
        self.span.length.get().min(self.value_count.get())
    }

    #[inline(always)]
    const fn batch_len(threads: u32) -> usize {
        (threads * ROWS * Run::<K>::LEN) as usize
    }

    /// How many blocks of `THREADS` can all have a share.
    pub(super) fn batches<const THREADS: u32>(&self) -> usize {
        self.span.capacity().div_ceil(Self::batch_len(THREADS))
    }

    /// Shows `visit` this thread's share of the keys. Their order does not matter, so even a misaligned slice is read in chunks.
    #[inline(always)]
    pub(super) unsafe fn visit_share<const THREADS: u32>(&self, visit: impl Fn(K)) {
        let (keys, len, batch_len) = (self.span, self.count(), Self::batch_len(THREADS));
        let head = (keys.start.address().wrapping_neg() as usize % 16 / size_of::<K>()).min(len);
        let batches = (len - head) / batch_len;

        let mut batch = block_index() as usize;
        while batch < batches {
            let first = head + batch * batch_len + (thread_index() * Run::<K>::LEN) as usize;
            let mut runs = Registers::uninit();
            unroll!(row in 0..ROWS => {
                let start = first + (row * THREADS * Run::<K>::LEN) as usize;
                runs.set(row, Run::read_global(keys.start.offset(start)));
            });
            unroll!(row in 0..ROWS => {
                visit_run(&runs.get(row), &visit);
            });
            batch += block_count() as usize;
        }

        let body = batches * batch_len;
        for_each_in_grid(
            THREADS,
            len - body,
            #[inline(always)]
            |at| visit(keys.read(if at < head { at } else { at + body })),
        );
    }
}

#[inline(always)]
unsafe fn visit_run<K: Copy>(run: &Run<K>, visit: &impl Fn(K)) {
    unroll!(index in 0..Run::<K>::LEN => {
        visit(run.get(index));
    });
}

/// Shares `0..count` out among the threads of the grid, whose blocks have that many `threads`.
#[inline(always)]
pub(super) fn for_each_in_grid(threads: u32, count: usize, visit: impl Fn(usize)) {
    let mut index = block_index() as usize * threads as usize + thread_index() as usize;
    while index < count {
        visit(index);
        index += block_count() as usize * threads as usize;
    }
}
