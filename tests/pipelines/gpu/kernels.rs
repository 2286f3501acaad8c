use core::cmp::Ordering;

use upthrust::gpu::*;

use super::compose;

/// Items for each thread of the kernels on tiles.
pub const ITEMS: usize = 3;
pub const THREADS: usize = 96;
pub const TILE: usize = ITEMS * THREADS;

/// One block walks all the tiles.
#[kernel(threads = THREADS)]
pub unsafe fn scan_tiles(
    maps: Slice<[u32; 2]>,
    before: SliceMut<[u32; 2]>,
    within: SliceMut<[u32; 2]>,
    totals: SliceMut<[u32; 2]>,
    #[shared] scan: BlockScan<[u32; 2]>,
    #[shared] reduce: BlockReduce<[u32; 2]>,
) {
    let mut carry = [1, 0];
    for start in (0..maps.len()).step_by(TILE) {
        let items: [_; ITEMS] = block::load(maps, start, [1, 0]);
        let (mut exclusive, mut inclusive) = (items, items);
        // SAFETY: all threads get here, and each writes its own places.
        unsafe {
            carry = scan.exclusive_scan(&mut exclusive, carry, compose);
            let total = scan.inclusive_scan(&mut inclusive, compose);
            let reduced = reduce.reduce(items, compose);
            block::store(&before, start, exclusive);
            block::store(&within, start, inclusive);
            if block::thread_index() == THREADS - 1 {
                totals.write(2 * (start / TILE), total);
                totals.write(2 * (start / TILE) + 1, reduced);
            }
        }
    }
}

#[kernel(threads = THREADS, for T in [u32, [u8; 3]])]
pub unsafe fn sort_tiles<T: Default + Keyed>(items: SliceMut<T>, #[shared] sort: BlockSort<T, ITEMS>) {
    let start = block::index() * TILE;
    // SAFETY: all threads get here, and each reads and writes its own places.
    unsafe {
        let mut own = block::load(items.as_slice(), start, T::default());
        sort.sort_by_key(&mut own, items.len() - start, T::key);
        block::store(&items, start, own);
    }
}

pub trait Keyed {
    fn key(&self) -> u8;
}

impl Keyed for u32 {
    fn key(&self) -> u8 {
        (self >> 27) as u8
    }
}

impl Keyed for [u8; 3] {
    fn key(&self) -> u8 {
        self[1]
    }
}

/// With `honest` off, the comparison is no order at all.
#[kernel(threads = 256)]
pub unsafe fn sort_long_tiles(items: SliceMut<u64>, honest: bool, #[shared] sort: BlockSort<u64, 8>) {
    let start = block::index() * 2048;
    // SAFETY: all threads get here, and each reads and writes its own places.
    unsafe {
        let mut own = block::load(items.as_slice(), start, 0);
        let is_less = |a: &u64, b: &u64| if honest { a < b } else { (a ^ b >> 3).is_multiple_of(3) };
        sort.sort_by(&mut own, items.len() - start, |a, b| {
            if is_less(a, b) { Ordering::Less } else { Ordering::Equal }
        });
        block::store(&items, start, own);
    }
}

#[kernel(threads = 64)]
pub fn histogram(
    bytes: Slice<u8>,
    counts: SliceMut<u32>,
    #[shared] low: SharedArray<u32, 3>,
    #[shared] high: SharedArray<u32, 253>,
) {
    let (counts, own_bins) =
        (counts.into_atomic(), (block::thread_index()..256).step_by(block::thread_count()));
    // SAFETY: barriers separate the clearing, the counting and the reading, and all threads reach them.
    unsafe {
        own_bins.clone().for_each(|bin| if bin < 3 { low.write(bin, 0) } else { high.write(bin - 3, 0) });
        block::sync();
        let first = block::index() * block::thread_count() + block::thread_index();
        for bin in (first..bytes.len())
            .step_by(block::count() * block::thread_count())
            .map(|index| usize::from(bytes[index]))
        {
            _ = if bin < 3 { low.fetch_add(bin, 1) } else { high.fetch_add(bin - 3, 1) };
        }
        block::sync();
        own_bins.for_each(|bin| {
            _ = counts.fetch_add(bin, if bin < 3 { low.read(bin) } else { high.read(bin - 3) })
        });
    }
}

/// Writes each thread's items in reverse.
#[kernel(threads = 32)]
pub unsafe fn flip_stripes(items: Slice<u16>, out: SliceMut<u16>) {
    let [a, b] = block::load_striped(items, block::index() * 64, 9);
    // SAFETY: each thread writes its own places.
    unsafe { block::store_striped(&out, block::index() * 64, [b, a]) };
}

#[kernel(threads = 64)]
pub unsafe fn warp_collectives(maps: Slice<[u32; 2]>, out: SliceMut<[u32; 2]>) {
    let start = (block::index() * 2 + warp::index()) * warp::LANES;
    let [map] = warp::load(maps, start, [1, 0]);
    // SAFETY: all lanes get here, and each writes its own places.
    unsafe {
        warp::sync();
        let results = [
            warp::reduce(map, compose),
            warp::inclusive_scan(map, compose),
            warp::exclusive_scan(map, [3, 4], compose),
            warp::sort_by(map, |a, b| (a[1] % 5).cmp(&(b[1] % 5))),
            warp::shuffle(map, warp::lane() + 5),
            [warp::ballot(map[1] % 2 == 1), 0],
        ];
        warp::store(&out, start * results.len(), results);
    }
}

/// It lacks a barrier.
#[kernel(threads = 64)]
pub unsafe fn racy(out: SliceMut<u32>, #[shared] shared: SharedArray<u32, 64>) {
    // SAFETY: none. It is run only on the checking emulator, which is to catch it.
    unsafe {
        shared.write(block::thread_index(), 1);
        out.write(block::thread_index(), shared.read(63 - block::thread_index()));
    }
}

/// More than a kernel gets without asking.
#[kernel(threads = 32, for T in [u8, u64])]
pub unsafe fn roomy<T: Number>(out: SliceMut<T>, #[shared] shared: SharedArray<T, 60_000>) {
    // SAFETY: each thread uses its own places.
    unsafe {
        shared.write(59_999 - block::thread_index(), T::ONE);
        out.write(block::thread_index(), shared.read(59_999 - block::thread_index()));
    }
}

/// Each lane reads what its neighbour wrote.
///
/// # Safety
/// The grid is one block. Unless it `syncs`, only the checking emulator may run it.
#[kernel(threads = 32)]
pub unsafe fn pass_on(out: SliceMut<usize>, syncs: bool, #[shared] shared: SharedArray<usize, 32>) {
    // SAFETY: the caller's promise, and every lane takes the same branch.
    unsafe {
        shared.write(warp::lane(), warp::lane());
        if syncs {
            warp::sync();
        }
        out.write(warp::lane(), shared.read(warp::lane() ^ 1));
    }
}
