//! The sample sort, with each number of levels and each shape, and with buckets that are far too long.

use super::*;
use crate::radix::passes::Method;
use crate::radix::samples::SampleSort;

type Draw = fn(&mut fastrand::Rng, usize) -> u64;

fn scattered(number: u64) -> u64 {
    fastrand::Rng::with_seed(number).u64(..)
}

/// Keys for each classifier, and for each method of the block sort. Their two halves are alike, so both widths see the pattern.
const SPREADS: [Draw; 12] = [
    |random, _| random.u64(..),
    // A narrow range, and one with outliers.
    |random, _| random.u64(..9) + 1000,
    |random, index| if index % 9001 == 7 { random.u64(..) } else { random.u64(..3000) + (1 << 20) },
    // Common keys, the greatest and the least among them.
    |random, _| [0, u64::MAX, u64::MAX, 5, random.u64(..)][random.usize(..5)],
    |random, _| scattered(2f64.powf(12.0 * random.f64()) as u64),
    // Some copies of each key, and many.
    |random, _| scattered(random.u64(..3000)),
    |random, _| scattered(random.u64(..150)),
    // Small clusters, and large ones.
    |random, _| scattered(random.u64(..6000)) ^ random.u64(..4),
    |random, _| scattered(random.u64(..100)) ^ random.u64(..300),
    // Every magnitude, and few set bits.
    |random, _| random.u64(..) >> random.u32(..64),
    |random, _| (0..4).fold(u64::MAX, |key, _| key & random.u64(..)),
    // Nearly in order, which leaves long runs and runs of one item.
    |random, index| if index % 50 == 0 { random.u64(..) } else { index as u64 * 0x0001_0000_0001_0000 },
];

/// Sorts `keys` alone and with each kind of value, in both widths.
fn check_all(keys: &[u64], change_key: impl Fn(SortKey) -> SortKey, change: impl Fn(&mut SampleSort)) {
    let force = |passes: &mut Passes, _, _| match &mut passes.method {
        Method::Samples(sort) => change(sort),
        _ => panic!("these keys should take the sample sort"),
    };
    let (narrow, broad) = (change_key(key_of::<u32>(false)), change_key(key_of::<u64>(true)));
    check::<u32, _>(keys, &narrow, |_| (), force);
    check::<u64, _>(keys, &broad, |_| (), force);
    check::<u32, _>(keys, &narrow, |index| index, force);
    match keys[0] % 3 {
        0 => check::<u64, _>(keys, &broad, wide, force),
        1 => check::<u64, _>(keys, &broad, |index| [index, 1, !index], force),
        _ => check::<u32, _>(keys, &narrow, |index| [index as u8, (index >> 8) as u8, 3], force),
    };
}

fn with_levels(levels: u32, fan_out: u32) -> impl Fn(&mut SampleSort) {
    move |sort| (sort.levels, sort.fan_out) = (levels, fan_out)
}

#[test]
fn each_shape_sorts_any_keys() {
    for (index, draw) in SPREADS.into_iter().enumerate() {
        let sizes = ((index % 3) as u8, (index / 3 % 2) as u8, (index / 6 * 2) as u8);
        check_all(
            &draws(17_000 - 211 * index, draw),
            |key| key,
            |sort| {
                // The smaller cards cannot launch the larger shapes.
                if stream().device().backend().shared_bytes() >= 163 << 10 {
                    (sort.partition_size, sort.local_size, sort.sample_size) = sizes;
                }
            },
        );
    }
}

#[test]
fn one_level_sorts_any_keys() {
    SPREADS.into_iter().for_each(|draw| check_all(&draws(20_001, draw), |key| key, with_levels(1, 0)));
}

#[test]
fn two_levels_sort_any_keys() {
    SPREADS.into_iter().for_each(|draw| check_all(&draws(30_000, draw), |key| key, with_levels(2, 5)));
}

#[test]
fn three_levels_sort_any_keys() {
    [0, 3, 11]
        .into_iter()
        .for_each(|spread| check_all(&draws(33_333, SPREADS[spread]), |key| key, with_levels(3, 3)));
}

#[test]
fn a_segment_can_have_all_the_buckets_and_more_entries() {
    for spread in [0, 3, 4] {
        check_all(
            &draws(12_000, SPREADS[spread]),
            |key| key,
            |sort| (sort.bucket_len, sort.oversampling) = (40, 8),
        );
    }
}

#[test]
fn buckets_that_are_far_too_long_are_sorted() {
    for spread in [0, 6, 8] {
        check_all(
            &draws(22_000, SPREADS[spread]),
            |key| key,
            |sort| (sort.bucket_len, sort.oversampling) = (9000, 1),
        );
    }
}

#[test]
fn bits_that_do_not_count_leave_ties_in_order() {
    for spread in [0, 4] {
        check_all(
            &draws(20_000, SPREADS[spread]),
            |key| SortKey { bits: 3..key.bits.end - 9, ..key },
            with_levels(2, 3),
        );
    }
}

#[test]
fn a_key_out_of_place_is_seen_wherever_it_is() {
    let len = 9000;
    for place in [0, 1, 31, 32, 255, 256, 257, 4000, len - 258, len - 257, len - 33, len - 2] {
        let mut keys = draws(len, |_, index| 3 * index as u64);
        keys.swap(place, place + 1);
        check::<u32, _>(&keys, &key_of::<u32>(place % 2 == 0), |_| (), |_, _, _| ());
    }
    // Reversing would swap the values of a tie.
    let mut keys = draws(len + 1, |_, index| 3 * index as u64);
    check_all(&keys, |key| key, |_| ());
    keys[5001] = keys[5000];
    check_all(&keys, |key| key, |_| ());
}
