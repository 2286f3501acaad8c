use upthrust::gpu::*;

pub const PANIC_LINE: u32 = line!() + 4;

#[pipeline]
pub fn sum_of_small(items: Slice<u32>) -> impl Scalar<u32> {
    items.iter().map(|item| if item < 100 { item } else { panic!("{item} is large") }).sum()
}

pub const INDEXING_LINE: u32 = line!() + 4;

#[pipeline]
pub fn indexed(indices: Slice<usize>, table: Slice<u32>) -> impl Sequence<u32> {
    indices.iter().map(move |index| table[index]).filter(|&item| item > 0)
}

#[pipeline]
pub fn count_in(bins: Slice<i32>, counts: SliceMut<u32>) -> impl Effect {
    let counts = counts.into_atomic();
    bins.iter().for_each(move |bin| _ = counts.fetch_add(bin as usize, 1))
}

#[pipeline]
pub fn endless(item: u8) -> impl Scalar<usize> {
    repeat(item).enumerate().skip(1).count()
}

#[pipeline]
pub fn reads_too_early(items: Slice<u32>) -> impl Sequence<u32> {
    repeat_n(items[0], 2)
}

#[pipeline]
pub fn copy_odd(items: Slice<u32>, out: SliceMut<u32>) -> impl Effect {
    items.iter().filter(|item| item % 2 == 1).write_to(out)
}

/// Longer on a GPU than on the host, and on the emulator's threads than before them.
#[pipeline]
pub fn inconstant() -> impl Sequence<usize> {
    use core::sync::atomic::{AtomicUsize, Ordering};
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let is_device = cfg!(target_arch = "nvptx64") || CALLS.fetch_add(1, Ordering::Relaxed) >= 2;
    range(0..if is_device { 5000 } else { 5 })
}

#[derive(Clone, Copy, Default, Element)]
#[repr(C)]
pub struct LargerOnTheHost {
    pub id: u32,
    #[cfg(not(target_arch = "nvptx64"))]
    pub note: u32,
}

#[pipeline]
pub fn ids(items: Slice<LargerOnTheHost>) -> impl Sequence<u32> {
    items.iter().map(|item| item.id)
}
