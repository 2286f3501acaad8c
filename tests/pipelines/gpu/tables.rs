//! Rows to write, slices inside closures, and structs of arguments.

use core::sync::atomic::Ordering::AcqRel;

use upthrust::gpu::*;

#[derive(Arguments)]
pub struct Column<'a, T> {
    pub values: Slice<'a, T>,
    pub validity: Slice<'a, u8>,
    pub offset: usize,
}

#[derive(Arguments)]
pub struct Scaling<'a> {
    pub column: Column<'a, u32>,
    pub factor: Value<'a, u32>,
    pub out: SliceMut<'a, u32>,
}

#[pipeline]
pub fn scale_valid(scaling: Scaling<'_>) -> impl Effect {
    let Scaling { column: Column { values, validity, offset }, factor, out } = scaling;
    let valid = values.iter().filter_by_mask(validity.bits(offset..offset + values.len()));
    valid.map(move |value| value.wrapping_mul(factor.get())).write_to(out)
}

#[pipeline(for N in [1, 3])]
pub fn reverse_each<const N: usize>(rows: SliceMut<[u8; N]>) -> impl Effect {
    rows.iter_mut().for_each(|row| row.reverse())
}

fn add_up(index: usize, row: &mut [u32]) {
    let mut total = index as u32;
    for item in row {
        total = total.wrapping_add(*item);
        *item = total;
    }
}

#[pipeline]
pub fn add_up_rows(items: SliceMut<u32>, len: usize) -> impl Effect {
    items.chunks_mut(len).enumerate().for_each(|(index, row)| add_up(index, row))
}

#[pipeline]
pub fn add_up_rows_at(items: SliceMut<u32>, offsets: Slice<usize>) -> impl Effect {
    items.chunks_at_mut(offsets).enumerate().for_each(|(index, row)| add_up(index, row))
}

/// For each string, how it compares with `word`, its number of ones and of later zeros, and whether it ends with `word`.
#[pipeline]
pub fn study(text: Slice<u8>, offsets: Slice<usize>, word: Slice<u8>) -> impl Sequence<(i8, usize, bool)> {
    offsets.iter().pairs().map(move |(start, end)| {
        let (string, mut ones) = (text.slice(start..end), 0);
        for letter in string {
            ones += usize::from(letter == 1);
        }
        (
            string.cmp(&word) as i8,
            ones + string.into_iter().skip(1).filter(|&letter| letter == 0).count(),
            text[start..end].ends_with(&word),
        )
    })
}

/// Sums a binary heap from its leaves. The second child to reach a node adds up both.
#[pipeline]
pub fn sum_tree(leaves: Slice<u32>, sums: SliceMut<u32>, visits: SliceMut<u32>) -> impl Effect {
    let (sums, visits, len) = (sums.into_atomic(), visits.into_atomic().ordered(AcqRel), leaves.len());
    leaves.iter().enumerate().for_each(move |(leaf, value)| {
        let mut node = len + leaf;
        sums.store(node, value);
        while node > 1 && visits.fetch_add(node / 2, 1) == 1 {
            node /= 2;
            sums.store(node, sums.load(2 * node).wrapping_add(sums.load(2 * node + 1)));
        }
    })
}
