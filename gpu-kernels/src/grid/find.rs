//! Finding the first item that passes a test, and reading little past it.

use core::marker::PhantomData;

use super::{STEP_WARPS, Side, Steps, grid_warp};
use crate::block::Sweep;
use crate::sequence::Source;
use crate::simt::{Global, ballot, block_count, lane, shuffle};
use crate::tuning::{BATCHES_BETWEEN_POLLS, MOST_FIND_BLOCKS};

/// Where the steps after a search can read its result.
pub struct Found<S>(Global<u64>, PhantomData<S>);

impl<S: Source> Found<S> {
    /// Searches `source` for an item that `passes`. The warps move through it together.
    ///
    /// # Safety
    /// As for [`Steps::launch`].
    #[inline(always)]
    pub unsafe fn search<M: Side>(
        steps: &mut Steps<M>,
        source: &S,
        passes: impl Fn(S::Item) -> bool,
    ) -> Self {
        let found = Self(steps.zeroed(1), PhantomData);
        steps.launch(
            source.capacity().div_ceil(STEP_WARPS * Sweep::<S>::BATCH).min(MOST_FIND_BLOCKS),
            |_| (),
            #[inline(always)]
            |()| found.search_share(source, &passes),
        );
        found
    }

    /// The index of the first item that is known to pass.
    ///
    /// # Safety
    /// The search has begun.
    #[inline(always)]
    pub unsafe fn index(&self) -> Option<usize> {
        // With the bits flipped, zero means none.
        Some(self.0.load()).filter(|&flipped| flipped != 0).map(|flipped| !flipped as usize)
    }

    #[inline(always)]
    unsafe fn search_share(&self, source: &S, passes: &impl Fn(S::Item) -> bool) {
        let (len, stride) = (source.count(), block_count() as usize * STEP_WARPS * Sweep::<S>::BATCH);
        let (mut start, mut batches) = (grid_warp() * Sweep::<S>::BATCH, 0u32);
        while start < len {
            let mut first = u32::MAX;
            Sweep::visit(
                source,
                start,
                len,
                #[inline(always)]
                |at, item| first = first.min(if passes(item) { at } else { u32::MAX }),
            );
            if ballot(first != u32::MAX) != 0 {
                let first = crate::warp::reduce(first, u32::min);
                if lane() == 0 {
                    self.0.raise(!(start as u64 + u64::from(first)));
                }
                return;
            }
            (start, batches) = (start + stride, batches + 1);
            // All the warps read one word, which the cache cannot serve for every batch.
            if batches % BATCHES_BETWEEN_POLLS == 0
                && shuffle(self.index(), 0).is_some_and(|index| index < start)
            {
                return;
            }
        }
    }
}
