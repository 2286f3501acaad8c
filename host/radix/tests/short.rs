//! The rank sort, and the sort of one tile.

use super::*;
use crate::radix::passes::Method;

#[test]
fn ties_keep_their_order_even_at_the_greatest_key() {
    let force_rank_sort = |passes: &mut Passes, _, _| passes.method = Method::Ranks { fits_control: false };
    for len in [0, 1, 2, 31, 32, 33, 513, 2100] {
        let keys = draws(len, |random, _| [0, u64::MAX, u64::MAX - 1, random.u64(..)][random.usize(..4)]);
        check::<u8, _>(
            &keys,
            &key_of::<u8>(false),
            |index| [index as u8, (index >> 8) as u8, 3],
            force_rank_sort,
        );
        check::<u16, _>(&keys, &key_of::<u16>(true), |index| index as u16, force_rank_sort);
        check::<u32, _>(
            &keys,
            &SortKey { bits: 3..29, ..key_of::<u32>(false) },
            |index| [index; 17],
            force_rank_sort,
        );
        check::<u64, _>(&keys, &key_of::<u64>(len % 2 == 0), wide, force_rank_sort);
    }
}

#[test]
fn one_block_sorts_narrow_keys_and_leaves_its_padding_last() {
    let is_one_tile = |passes: &mut Passes, _, _| assert!(matches!(passes.method, Method::Tile));
    for len in [0, 1, 511, 512, 513, 4620] {
        let keys = draws(len, |random, _| [0, u64::MAX, random.u64(..)][random.usize(..3)]);
        check::<u8, _>(&keys, &key_of::<u8>(false), |index| index, is_one_tile);
        check::<u16, _>(&keys, &key_of::<u16>(true), |_| (), is_one_tile);
        check::<u16, _>(&keys, &SortKey { bits: 3..13, ..key_of::<u16>(false) }, wide, is_one_tile);
    }
}
