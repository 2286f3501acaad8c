use core::cmp::Reverse;

use upthrust::gpu::*;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
pub struct Row {
    pub wide: i128,
    pub real: f64,
    pub single: f32,
    pub name: [u8; 11],
    pub flag: bool,
    pub small: i16,
    pub letter: char,
    pub level: Level,
    pub id: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Element, SortKey)]
#[repr(i8)]
pub enum Level {
    High = 9,
    Low = -4,
    Middle = 0,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, SortKey)]
pub struct Rank<T> {
    pub level: Reverse<Level>,
    pub detail: Option<T>,
}

pub fn rank(row: &Row) -> Rank<(char, i16)> {
    Rank { level: Reverse(row.level), detail: row.flag.then_some((row.letter, row.small)) }
}

macro_rules! sorts {
    ($($name:ident: $key:expr;)*) => {$(
        #[pipeline]
        pub fn $name(rows: SliceMut<Row>) -> impl Effect {
            rows.sort_by_key($key)
        }
    )*};
}

sorts! {
    by_flag: |row| row.flag;
    by_small: |row| row.small;
    by_single: |row| row.single;
    by_real_descending: |row| Reverse(row.real);
    by_wide: |row| row.wide;
    by_name: |row| row.name;
    by_many: |row| (row.flag, Reverse((row.small, Reverse(row.wide as u128))), row.id % 3);
    by_rank: rank;
    by_nothing: |_| ();
}

#[pipeline(for (T, K) in [(u32, u8), (u32, u16), (u64, u32)])]
pub fn by_low_bits<T: Into<u64>, K: SortKey + TryFrom<u64>>(items: SliceMut<T>, mask: u64) -> impl Effect {
    items.sort_by_key(move |&item| K::try_from(item.into() & mask).unwrap_or_else(|_| unreachable!()))
}

#[pipeline]
pub fn by_group(groups: SliceMut<u8>, prices: SliceMut<f16>, payloads: SliceMut<[u32; 96]>) -> impl Effect {
    (groups, prices, payloads).sort_by_key(|&(group, price, _)| (group, Reverse(price)))
}

#[pipeline]
pub fn by_table(indices: SliceMut<u32>, keys: Slice<u32>, calls: SliceMut<u32>) -> impl Effect {
    let calls = calls.into_atomic();
    indices.sort_by_key(move |&index| {
        calls.fetch_add(index as usize, 1);
        keys[index as usize]
    })
}

#[pipeline]
pub fn counting_bytes(len: usize) -> impl Sequence<u8> {
    range(0..len).map(|index| (index % 254) as u8)
}

#[pipeline]
pub fn by_parity(items: SliceMut<u8>) -> impl Effect {
    items.sort_by_key(|item| item % 2 == 1)
}

/// Checks what `by_parity` makes of an even number of `counting_bytes`.
#[pipeline]
pub fn first_misplaced(items: Slice<u8>) -> impl Scalar<Option<usize>> {
    let half = items.len() / 2;
    items
        .iter()
        .enumerate()
        .position(move |(index, item)| usize::from(item) != index % half * 2 % 254 + index / half)
}
