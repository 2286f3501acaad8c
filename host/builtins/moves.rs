//! Gathers, scatters and other moves of single items.

use upthrust::__private::{InRange, SignBit, gathered_rows, opaque, pure_flat_map, without_items};
use upthrust::gpu::*;

use super::Word;

#[pipeline(built_in, for B in [u8, u16, u32, u64], for I in [u32, u64])]
pub fn gather<B: Word, I: Word>(table: Slice<B>, indices: Slice<I>, sign: SignBit) -> impl Sequence<B> {
    indices.iter().map(move |bits| sign.index(bits)).gather(table)
}

/// # Safety
/// The conditions of [`gathered_rows`] hold.
#[pipeline(built_in)]
pub unsafe fn gather_rows(
    table: Slice<()>,
    row_bytes: u32,
    indices: Slice<()>,
    is_wide: bool,
    sign: SignBit,
) -> impl Sequence<u8> {
    // SAFETY: the result is the pipeline's, and the caller vouches for the slices and the output.
    unsafe { gathered_rows((table, row_bytes), (indices, is_wide), sign) }
}

#[pipeline(built_in, for B in [u8, u16, u32, u64], for I in [u32, u64])]
pub fn scatter<B: Word, I: Word>(
    out: SliceMut<B>,
    indices: Slice<I>,
    values: Slice<B>,
    sign: SignBit,
) -> impl Effect {
    indices.iter().map(move |bits| sign.index(bits)).zip(values).scatter(out)
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn reverse<B: Word>(items: SliceMut<B>) -> impl Effect {
    items.reverse()
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn swap<B: Word>(left: SliceMut<B>, right: SliceMut<B>) -> impl Effect {
    // With the test, each store waits for both loads. A store that meets the load of its own line on the way costs 10%.
    left.iter_mut().zip(right).for_each(|(left, right)| {
        if opaque(*left != *right) {
            core::mem::swap(left, right);
        }
    })
}

#[pipeline(built_in, for B in [u8, u16, u32, u64])]
pub fn replace<B: Word>(items: SliceMut<B>, test: InRange<B>, value: B) -> impl Effect {
    items.iter_mut().for_each(move |item| *item = if test.passes(*item) { value } else { *item })
}

#[pipeline(built_in, for B in [u8, u16, u32, u64], for I in [u32, u64])]
pub fn copy_ranges<B: Word, I: Word>(
    out: SliceMut<B>,
    to: Slice<I>,
    source: Slice<B>,
    from: Slice<I>,
    lens: Slice<I>,
    sign: SignBit,
) -> impl Effect {
    let target = without_items(&out);
    let copy = move |(to, from, len): (I, I, I)| {
        let fits = sign.are_within([from, to], len, [source.len(), target.len()]) || {
            let count = sign.count(lens, len);
            sign.admits_range(source, from, count) && sign.admits_range(target, to, count) && count > 0
        };
        let (to, from, len) = (to.as_index(), from.as_index(), if fits { len.as_index() } else { 0 });
        (range(to..to + len), source.iter().skip(from).take(len))
    };
    // SAFETY: what `copy` gives depends only on its argument, and on lengths that last for the call.
    unsafe { pure_flat_map(zip((to, from, lens)), copy) }.scatter(out)
}

#[pipeline(built_in, for T in [u8, u16, u32, u64, f16, bf16, f32, f64])]
pub fn fill_sequence<T: Number>(items: SliceMut<T>, start: T, step: T) -> impl Effect {
    items.fill_with(move |index| {
        T::from_accumulator(T::nth_accumulator(start.to_accumulator(), step.to_accumulator(), index))
    })
}

#[pipeline(built_in, for T in [u8, u16, u32, u64, f16, bf16, f32, f64])]
pub fn differences<T: Number>(items: Slice<T>) -> impl Sequence<T> {
    items.iter().with_previous().map(|(previous, item)| {
        previous.map_or(item, |previous| {
            T::from_accumulator(T::subtract_accumulators(item.to_accumulator(), previous.to_accumulator()))
        })
    })
}
