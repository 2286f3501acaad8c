//! Loading a warp's items into registers, for an algorithm that may see them in any order.
//!
//! A whole batch is read as warp-striped vectors, with a load for each item if those are not aligned.

use core::marker::PhantomData;

use crate::access::{Arrangement, Source, fit_rows, fit_vector_width, read_at_any_alignment};
use crate::simt::{LANES, lane, opaque};
use crate::tuning::WARP_LOAD_BATCH_BYTES;

/// How a warp reads a source `S`. As an arrangement, this is one thread's batch.
pub struct WarpLoad<S>(PhantomData<S>);

impl<S: Source> Arrangement for WarpLoad<S> {
    const VECTOR_WIDTH: u32 = fit_vector_width(S::VECTOR_WIDTH, S::ITEM_BYTES);
    const ROWS: u32 = fit_rows(Self::VECTOR_WIDTH, S::ITEM_BYTES, WARP_LOAD_BATCH_BYTES);
    const STRIDE: u32 = LANES * Self::VECTOR_WIDTH;
}

impl<S: Source> WarpLoad<S> {
    /// Items that a warp takes at a time.
    pub const BATCH: usize = (LANES * Self::LEN) as usize;

    /// Gives `visit` each of this lane's items in the batch at `start`, with its offset from `start`. Indices end at `len`.
    ///
    /// # Safety
    /// The source has that length, and `start` is a whole number of batches below it.
    #[inline(always)]
    pub unsafe fn for_each_item(source: &S, start: usize, len: usize, mut visit: impl FnMut(u32, S::Item)) {
        if len - start >= Self::BATCH {
            let items =
                read_at_any_alignment::<Self, S>(source, start + (lane() * Self::VECTOR_WIDTH) as usize);
            return Self::for_each(
                #[inline(always)]
                |slot| visit(lane() * Self::VECTOR_WIDTH + Self::offset(slot) as u32, items.take(slot)),
            );
        }
        let mut at = lane();
        while at < (len - start).min(Self::BATCH) as u32 {
            visit(at, source.read(start + at as usize));
            at = opaque(at + LANES);
        }
    }
}
