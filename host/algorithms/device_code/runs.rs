use upthrust::gpu::*;

use super::Word;

#[pipeline(erased, for B in [u8, u16, u32, u64])]
pub fn deduped<B: Word>(items: Slice<B>) -> impl Sequence<B> {
    items.iter().dedup()
}

#[pipeline(erased, for B in [u8, u16, u32, u64])]
pub fn dedup<B: Word>(items: SliceMut<B>) -> impl Scalar<usize> {
    items.dedup_by_key(|&item| item)
}

#[pipeline(erased, for B in [u8, u16, u32, u64], for I in [u32, u64])]
pub fn repeat_each<B: Word, I: Word>(items: Slice<B>, counts: Slice<I>) -> impl Sequence<B> {
    items.iter().zip(counts).flat_map(|(item, count)| repeat_n(item, count.as_index()))
}
