use upthrust::__private::{Encoding, Keeps};
use upthrust::gpu::*;

use super::Word;

#[inline(always)]
fn words<B: Word>(keys: Slice<'_, B>, order: Encoding<B>) -> impl Rereadable<Item = B> {
    keys.iter().map(move |key| order.encode(key))
}

#[pipeline(erased, for B in [u8, u16, u32, u64])]
pub fn merge<B: Word>(left: Slice<B>, right: Slice<B>, order: Encoding<B>) -> impl Sequence<B> {
    words(left, order).merge_by(words(right, order), B::cmp).map(move |word| order.decode(word))
}

#[pipeline(erased, for B in [u8, u16, u32, u64])]
pub fn sets<B: Word>(left: Slice<B>, right: Slice<B>, order: Encoding<B>, keeps: Keeps) -> impl Sequence<B> {
    words(left, order).set_operation(words(right, order), B::cmp, keeps).map(move |word| order.decode(word))
}

#[pipeline(erased, for B in [u8, u16, u32, u64], for V in [u32, u64])]
pub fn merge_pairs<B: Word, V: Word>(
    keys: Slice<B>,
    values: Slice<V>,
    other_keys: Slice<B>,
    other_values: Slice<V>,
    order: Encoding<B>,
) -> impl Sequence<(B, V)> {
    let (left, right) = (words(keys, order).zip(values), (words(other_keys, order), other_values));
    left.merge_by(right, |left, right| left.0.cmp(&right.0))
        .map(move |(word, value)| (order.decode(word), value))
}

#[pipeline(erased, for B in [u8, u16, u32, u64], for V in [u32, u64])]
pub fn sets_of_pairs<B: Word, V: Word>(
    keys: Slice<B>,
    values: Slice<V>,
    other_keys: Slice<B>,
    other_values: Slice<V>,
    order: Encoding<B>,
    keeps: Keeps,
) -> impl Sequence<(B, V)> {
    let (left, right) = (words(keys, order).zip(values), (words(other_keys, order), other_values));
    left.set_operation(right, |left, right| left.0.cmp(&right.0), keeps)
        .map(move |(word, value)| (order.decode(word), value))
}
