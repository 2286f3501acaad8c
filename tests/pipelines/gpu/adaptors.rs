use upthrust::gpu::*;

#[pipeline]
pub fn squares(start: i32, end: i32) -> impl Sequence<i64> {
    range(start..end).map(|number| i64::from(number) * i64::from(number))
}

#[pipeline]
pub fn padded(items: Slice<u16>, pad: u16, count: usize) -> impl Sequence<u16> {
    repeat_n(pad, count).chain(items).chain(repeat(pad)).take(items.len() + 2 * count)
}

#[pipeline]
pub fn window(items: Slice<u32>, skip: usize, take: usize) -> impl Sequence<u32> {
    items.iter().skip(skip).take(take)
}

#[pipeline]
pub fn backwards(items: Slice<u32>, skip: usize, step: usize) -> impl Sequence<(usize, u32)> {
    items.iter().enumerate().rev().skip(skip).step_by(step)
}

fn doubled(items: Slice<'_, u32>) -> impl IndexedDeviceIterator<Item = u32> + Copy {
    items.iter().map(|item| item.wrapping_mul(2))
}

#[pipeline]
pub fn differences(items: Slice<u32>) -> impl Sequence<u32> {
    doubled(items).pairs().map(|(earlier, later)| later.wrapping_sub(earlier))
}

#[pipeline]
pub fn eight_wide(
    bytes: Slice<u8>,
    words: Slice<u32>,
    longs: Slice<u64>,
) -> impl Sequence<(u8, u32, u64, u32, usize, bool, u8, u64)> {
    zip((bytes, words, longs, doubled(words), range(0..bytes.len()), repeat(true), bytes.iter().rev(), longs))
}

#[pipeline]
pub fn scaled_bytes(bytes: Slice<u8>, factors: Slice<u32>) -> impl Sequence<u64> {
    bytes.iter().zip(factors).map(|(byte, factor)| u64::from(byte) * u64::from(factor))
}

#[pipeline(for I in [u32, i64])]
pub fn looked_up<I: Integer>(indices: Slice<I>, table: Slice<u64>) -> impl Sequence<u64> {
    indices.iter().gather(table)
}

#[pipeline]
pub fn below(items: Slice<u32>, limit: u32) -> impl Sequence<u32> {
    items.iter().filter(move |&item| item < limit)
}

#[pipeline]
pub fn odd_places(items: Slice<u8>) -> impl Sequence<(usize, [u32; 5])> {
    let odd = items.iter().enumerate().filter(|(_, item)| item % 2 == 1);
    odd.filter_map(|(index, item)| item.checked_sub(50).map(|rest| (index, rest)))
        .map(|(index, rest)| (index, [rest.into(); 5]))
}

#[pipeline]
pub fn first_few(items: Slice<u32>, count: Value<usize>) -> impl Sequence<u32> {
    items.iter().take(count).rev()
}

#[pipeline]
pub fn saxpy(y: SliceMut<f32>, a: f32, x: Slice<f32>) -> impl Effect {
    y.iter_mut().zip(x).for_each(move |(y, x)| *y += a * x)
}

#[pipeline]
pub fn swap_odd(left: SliceMut<u8>, right: SliceMut<u8>) -> impl Effect {
    zip((left, right.iter_mut().rev()))
        .filter(|(left, _)| **left % 2 == 1)
        .for_each(|(left, right)| core::mem::swap(left, right))
}

#[pipeline]
pub fn run_starts(items: Slice<[u16; 3]>) -> impl Sequence<(usize, [u16; 3])> {
    items.iter().enumerate().dedup_by_key(|(_, item)| (item[0], item[2]))
}

#[pipeline]
pub fn keep_run_starts(items: SliceMut<[u16; 3]>, indices: SliceMut<usize>) -> impl Scalar<usize> {
    (items, indices).dedup_by_key(|(item, _)| (item[0], item[2]))
}

#[pipeline]
pub fn count_rises(items: Slice<u32>) -> impl Scalar<usize> {
    doubled(items).with_previous().filter(|&(previous, item)| previous < Some(item)).count()
}

#[pipeline]
pub fn number(items: SliceMut<[u8; 3]>) -> impl Effect {
    items.fill_with(|index| [index as u8, (index >> 8) as u8, 7])
}

#[pipeline]
pub fn reverse(items: SliceMut<[u8; 3]>) -> impl Effect {
    items.reverse()
}

pub mod inner {
    use upthrust::gpu::*;

    /// It has the name of another in this file.
    #[pipeline]
    pub fn squares(end: u8) -> impl Sequence<u8> {
        range(0..end).map(|number| number.wrapping_mul(number))
    }
}
