use std::collections::HashSet;

use upthrust::prelude::*;

use crate::gpu::closures as gpu;
use crate::many;
use crate::support::*;

#[test]
fn a_closure_searches_and_indexes_a_slice() {
    check_property(3000, |len, offset, random| {
        let (stream, needles, mut sorted) =
            (stream(), many(500, random, |r| r.u32(..1010)), many(len, random, |r| r.u32(..1000)));
        sorted.sort();
        let (table, count) =
            (Guarded::new(&stream, &sorted, offset), DeviceValue::new(&stream, len - len / 3).unwrap());
        let found = gpu::lookups(&upload(&stream, &needles), &table.view().take(&count)).unzip().unwrap();
        let sorted = &sorted[..len - len / 3];
        let places =
            Vec::from_iter(needles.iter().map(|&needle| sorted.partition_point(|&item| item < needle)));
        assert!(
            found
                .1
                .to_vec()
                .unwrap()
                .into_iter()
                .eq(places.iter().map(|&place| *sorted.get(place).unwrap_or(&7)))
        );
        let before = |&place: &usize| *sorted[..place].last().unwrap_or(&(sorted.len() as u32));
        assert!(found.2.to_vec().unwrap().into_iter().eq(places.iter().map(before)));
        assert_eq!(found.0.to_vec().unwrap(), places);
    });
}

macro_rules! atomics {
    ($($type:ident),*) => {$(
        #[test]
        fn $type() {
            let (stream, random, len) = (stream(), &mut rng(), scaled(3000, 300_000));
            let (items, bins) = (whole::<$type>(len, random), many(len, random, |random| random.u8(..3)));
            let mut out = upload(&stream, &[<$type>::from_whole(5); 12]);
            gpu::summarise(&upload(&stream, &items), &upload(&stream, &bins), &mut out).run().unwrap();
            let expected = (0..3).flat_map(|bin| {
                let own = || items.iter().zip(&bins).filter(move |(_, of)| **of == bin).map(|(item, _)| item.to_whole());
                [5 + own().sum::<i128>(), 5 - own().sum::<i128>(), own().fold(5, i128::min), own().fold(5, i128::max)]
            });
            assert_eq!(out.to_vec().unwrap(), Vec::from_iter(expected.map(<$type>::from_whole)));
        }
    )*};
}

mod atomic_arithmetic {
    use super::*;
    atomics!(u32, i32, u64, i64, f32, f64);
}

#[test]
fn each_slot_is_claimed_once() {
    let (stream, items) =
        (stream(), many(scaled(3000, 300_000), &mut rng(), |random| random.u64(..) >> 1 | 1 << 9));
    let (mut bits, mut slots) = (upload(&stream, &[!0, 0, 0, 1]), DeviceVec::zeros(&stream, 37).unwrap());
    let (winners, swapped) = gpu::claim(&upload(&stream, &items), &mut bits, &mut slots).unzip().unwrap();
    let (winners, bits) = (winners.to_vec().unwrap(), bits.to_vec().unwrap());
    assert_eq!(bits[..3], [1 << 9, u64::MAX >> 1, items.iter().fold(0, |all, item| all ^ item)]);
    assert_eq!(
        (winners.len(), HashSet::<u64>::from_iter(winners.clone())),
        (37, HashSet::from_iter(slots.to_vec().unwrap()))
    );
    // The swaps form one chain, from the first value to the last.
    let passed_on = swapped.to_vec().unwrap().into_iter().chain([bits[3]]);
    assert_eq!(HashSet::<u64>::from_iter(passed_on), HashSet::from_iter(winners.into_iter().chain([1])));
}

macro_rules! exact_maths {
    ($($type:ident),*) => {$(
        #[test]
        fn $type() {
            let (stream, random) = (stream(), &mut rng());
            let xs = [vec![1e9, 2.5, -2.5, 0.5, -7.0], mixed::<$type>(2000, random), many(2000, random, |r| r.$type() * 200.0 - 100.0)].concat();
            let ys = [vec![7.0, 2.0, 2.0, -3.0, 7.0], mixed::<$type>(2000, random), many(2000, random, |r| r.$type() * 20.0 - 10.0)].concat();
            let found = gpu::exact_maths(&upload(&stream, &xs), &upload(&stream, &ys)).to_vec().unwrap();
            assert_eq!(found[0][9], 6.0);
            for ((x, y), found) in xs.into_iter().zip(ys).zip(found) {
                let expected = [
                    x.floor(), x.ceil(), x.trunc(), x.round(), x.round_ties_even(), x.fract(), x.abs().sqrt(), x.mul_add(y, x),
                    x * y + x, x % y, x.rem_euclid(y), x.div_euclid(y), x.min(y), x.max(y),
                ];
                let agrees = |(a, b): (&$type, $type)| *a == b || (a.is_nan() && b.is_nan());
                assert!(found.iter().zip(expected).all(agrees), "{x} and {y}: {found:?}, not {expected:?}");
            }
        }
    )*};
}

mod exact_maths_is_that_of_std {
    use super::*;
    exact_maths!(f32, f64);
}

#[test]
fn other_maths_is_close_to_that_of_std() {
    let (stream, xs) = (stream(), many(1000, &mut rng(), |random| random.f64() * 0.98 + 0.01));
    for (&x, found) in xs.iter().zip(gpu::rounded_maths(&upload(&stream, &xs)).to_vec().unwrap()) {
        let expected = gpu::rounded(x);
        assert!(
            found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-14 * b.abs()),
            "{x}: {found:?}, not {expected:?}"
        );
    }

    let xs = Vec::from_iter(xs.into_iter().map(|x| x as f32 * 3.0));
    for (&x, found) in xs.iter().zip(gpu::single_maths(&upload(&stream, &xs)).to_vec().unwrap()) {
        let expected = [x.exp(), x.ln(), x.sin(), x.cos()].repeat(2);
        assert!(
            found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 1e-6 * b.abs().max(1.0)),
            "{x}: {found:?}"
        );
    }
}

#[test]
fn random_numbers_depend_on_the_seed_and_the_index_alone() {
    let (stream, len) = (stream(), 20_000);
    let columns = gpu::draws(11, len).on(&stream).unzip().unwrap();
    let (words, longs, digits) =
        (columns.0.to_vec().unwrap(), columns.1.to_vec().unwrap(), columns.2.to_vec().unwrap());
    let (singles, doubles) = (columns.3.to_vec().unwrap(), columns.4.to_vec().unwrap());
    let (normal_singles, normals) = (columns.5.to_vec().unwrap(), columns.6.to_vec().unwrap());
    for at in 0..len {
        assert_eq!(
            (words[at], longs[at], digits[at], singles[at], doubles[at], normal_singles[at], normals[at]),
            gpu::draw(11, at)
        );
    }
    assert_eq!(
        HashSet::<u64>::from_iter(longs.into_iter().chain((0..len).map(|at| gpu::draw(12, at).1))).len(),
        2 * len
    );

    let has_moments = |samples: Vec<f64>, mean: f64, variance: f64| {
        let found = samples.iter().sum::<f64>() / len as f64;
        let spread = samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / len as f64;
        (found - mean).abs() < 0.03 * variance.sqrt() && (spread / variance - 1.0).abs() < 0.04
    };
    assert!(has_moments(digits.into_iter().map(|digit| digit as f64).collect(), 4.5, 8.25));
    assert!(
        has_moments(singles.into_iter().map(f64::from).collect(), 0.5, 1.0 / 12.0)
            && has_moments(doubles, 0.5, 1.0 / 12.0)
    );
    assert!(
        has_moments(normal_singles.into_iter().map(f64::from).collect(), 0.0, 1.0)
            && has_moments(normals, 0.0, 1.0)
    );
}

#[test]
fn slices_compare_and_wide_integers_divide() {
    let (stream, pattern) = (stream(), [128; 40]);
    let names = many(500, &mut rng(), |random| {
        [(); 40].map(|()| if random.u8(..16) == 0 { random.u8(..) } else { 128 })
    });
    for len in [0, 5, 40] {
        let found = gpu::with_prefix(&upload(&stream, &names), pattern, len).unzip().unwrap();
        assert!(
            found.0.to_vec().unwrap().into_iter().eq(names.iter().map(|name| name[..len] == pattern[..len]))
        );
        assert!(
            found
                .1
                .to_vec()
                .unwrap()
                .into_iter()
                .eq(names.iter().map(|name| name[..len].cmp(&pattern[..len]) as i8))
        );
        let quotient = |name: &[u8; 40]| {
            (u128::from_le_bytes(*name.first_chunk().unwrap()) / (len as u128 * 3 + 1)) as u64
        };
        assert!(found.2.to_vec().unwrap().into_iter().eq(names.iter().map(quotient)));
    }
}
