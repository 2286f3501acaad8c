//! A stable merge sort of one tile.

use super::array_from;
use crate::gpu::entry::SharedStorage;
use crate::gpu::{SortKey, sort_key};
use crate::simt::{Shared, sync_block, thread_index};

/// Sorts a tile of `N` items for each thread, stably. It takes shared memory for the whole tile.
///
/// An odd `N` is quickest, as its threads use different banks.
#[derive(Clone, Copy)]
pub struct BlockSort<T: Copy, const N: usize> {
    tile: Shared<T>,
    threads: u32,
}

impl<T: Copy, const N: usize, const THREADS: u32> SharedStorage<THREADS> for BlockSort<T, N> {
    const SCRATCH_BYTES: usize = THREADS as usize * N * size_of::<T>();

    #[inline(always)]
    fn at(_: Shared<u8>, scratch: Shared<u8>) -> Self {
        Self { tile: scratch.cast(), threads: THREADS }
    }
}

impl<T: Copy, const N: usize> BlockSort<T, N> {
    /// Sorts the first `count` items of the tile, or all if it has fewer. The others stay as they are.
    ///
    /// If `is_less` is no strict weak order, the tile ends up with unspecified items of its own.
    ///
    /// # Safety
    /// Collective, with the same `count`.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn sort_by(&self, items: &mut [T; N], count: usize, is_less: impl Fn(&T, &T) -> bool) {
        let count = count.min(self.threads as usize * N) as u32;
        let first = thread_index() * N as u32;
        sort_own(items, count.saturating_sub(first) as usize, &is_less);

        let mut width = N as u32;
        while width < count {
            array_from::<(), N>(
                #[inline(always)]
                |index| self.tile.offset(first + index as u32).write(items[index]),
            );
            sync_block();
            if first < count {
                let start = first / (2 * width) * (2 * width);
                let runs = Runs {
                    tile: self.tile,
                    start,
                    middle: count.min(start + width),
                    end: count.min(start + 2 * width),
                };
                *items = runs.merge_from(first, *items, &is_less);
            }
            sync_block();
            width *= 2;
        }
    }

    /// Like [`sort_by`](Self::sort_by), by the keys that `key` gives. It calls that for each comparison.
    ///
    /// # Safety
    /// Collective, with the same `count`.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn sort_by_key<K: SortKey>(&self, items: &mut [T; N], count: usize, key: impl Fn(&T) -> K) {
        self.sort_by(items, count, |left, right| sort_key::is_less(&key(left), &key(right)));
    }
}

/// Sorts the first `count` items by swapping neighbours, which keeps equal ones in order and all in registers.
#[inline(always)]
fn sort_own<T: Copy, const N: usize>(items: &mut [T; N], count: usize, is_less: &impl Fn(&T, &T) -> bool) {
    for _ in 0..N.div_ceil(2) {
        for parity in [1, 0] {
            array_from::<(), N>(
                #[inline(always)]
                |index| {
                    if index % 2 == parity
                        && index > 0
                        && index < count
                        && is_less(&items[index], &items[index - 1])
                    {
                        (items[index - 1], items[index]) = (items[index], items[index - 1]);
                    }
                },
            );
        }
    }
}

/// Two neighbouring sorted runs of a tile.
struct Runs<T> {
    tile: Shared<T>,
    start: u32,
    middle: u32,
    end: u32,
}

impl<T: Copy> Runs<T> {
    #[inline(always)]
    unsafe fn item(&self, index: u32) -> T {
        self.tile.offset(index).read()
    }

    /// Where each run stands when the merge has got to `place`.
    #[inline(always)]
    unsafe fn split_at(&self, place: u32, is_less: &impl Fn(&T, &T) -> bool) -> (u32, u32) {
        let right_for = |left| self.middle + (place - left);
        let (mut low, mut high) =
            (self.start.max(place.saturating_sub(self.end - self.middle)), self.middle.min(place));
        while low < high {
            let left = low.midpoint(high);
            if is_less(&self.item(right_for(left) - 1), &self.item(left)) {
                high = left;
            } else {
                low = left + 1;
            }
        }
        (low, right_for(low))
    }

    /// The merged items from `place` on. Past the end, they are those of `rest`.
    #[inline(always)]
    unsafe fn merge_from<const N: usize>(
        &self,
        place: u32,
        rest: [T; N],
        is_less: &impl Fn(&T, &T) -> bool,
    ) -> [T; N] {
        let (mut left, mut right) = self.split_at(place, is_less);
        let head = |index: u32| self.item(index.min(self.end - 1));
        let (mut left_head, mut right_head) = (head(left), head(right));
        array_from(
            #[inline(always)]
            |index| {
                if place + index as u32 >= self.end {
                    return rest[index];
                }
                if left >= self.middle || (right < self.end && is_less(&right_head, &left_head)) {
                    right += 1;
                    core::mem::replace(&mut right_head, head(right))
                } else {
                    left += 1;
                    core::mem::replace(&mut left_head, head(left))
                }
            },
        )
    }
}
