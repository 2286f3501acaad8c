//! A kernel that is built from upthrust's block primitives, for any loader to launch.

#![no_std]

use upthrust::gpu::*;

const THREADS: usize = 128;
const ITEMS_PER_THREAD: usize = 7;

/// Sorts each tile of 896 keys, and writes for each key the sum of `base` and those before it in its tile.
#[kernel(threads = THREADS)]
pub fn sort_and_scan_tiles(
    keys: SliceMut<u32>,
    offsets: SliceMut<u64>,
    base: u64,
    #[shared] sort: BlockSort<u32, ITEMS_PER_THREAD>,
    #[shared] scan: BlockScan<u64>,
) {
    let start = block::index() * THREADS * ITEMS_PER_THREAD;
    // SAFETY: every thread gets here, and reads and writes only its own items.
    unsafe {
        let mut own = block::load(keys.as_slice(), start, 0);
        sort.sort_by_key(&mut own, keys.len().saturating_sub(start), |&key| key);
        block::store(&keys, start, own);

        let mut sums = own.map(u64::from);
        scan.exclusive_scan(&mut sums, base, |a, b| a + b);
        block::store(&offsets, start, sums);
    }
}
