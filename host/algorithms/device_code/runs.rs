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

#[pipeline(erased, for B in [u8, u16, u32, u64], for V in [u32, u64])]
pub fn deduped_pairs<B: Word, V: Word>(keys: Slice<B>, values: Slice<V>) -> impl Sequence<(B, V)> {
    keys.iter().zip(values).dedup_by_key(|&(key, _)| key)
}

#[pipeline(erased, for B in [u8, u16, u32, u64], for I in [u32, u64])]
pub fn repeat_each<B: Word, I: Word>(items: Slice<B>, counts: Slice<I>) -> impl Sequence<B> {
    items.iter().zip(counts).flat_map(|(item, count)| repeat_n(item, count.as_index()))
}
