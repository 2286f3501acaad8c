//! Histograms.

use std::ops::Bound::{Excluded, Included};

use itertools::Itertools;
use upthrust::prelude::*;
use upthrust::{Error, f16};

use crate::support::floats::*;
use crate::support::oracles::*;
use crate::support::*;

for_types!(integers_are_binned_exactly: u8, i16, i32, u64, i64);
for_types!(floats_on_either_side_of_an_edge: f16, bf16, f32, f64);
for_types!(given_edges_compare_as_operators_do: i8, bf16, f32, u64);

fn any_bins(random: &mut fastrand::Rng) -> usize {
    [1, 2, 7, 256, 5000, 16_383, 16_384, scaled(70_001, 3_000_001)][random.usize(..8)]
}

fn integers_are_binned_exactly<T: TestNumber>() {
    check_property(40_000, |len, offset, random| {
        let (stream, bins, mut items) = (stream(), any_bins(random), mixed::<T>(len, random));
        let (first, last) =
            mixed::<T>(3, random).into_iter().map(T::to_whole).minmax().into_option().unwrap();
        let width = last + 1 - first;
        for item in items.iter_mut().step_by(2) {
            let edge =
                first + (random.i128(..=i128::MAX).rem_euclid(bins as i128 + 1) * width) / bins as i128;
            *item = T::from_whole(edge + random.i128(-1..=1));
        }
        let inside = items.iter().map(|item| item.to_whole()).filter(|item| (first..=last).contains(item));
        let expected = counts(bins, inside.map(|item| ((item - first) * bins as i128 / width) as usize));
        let input = Guarded::new(&stream, &items, offset / 4);
        assert_same_bits(
            &input.view().histogram(T::from_whole(first)..=T::from_whole(last), bins).to_vec().unwrap(),
            &expected,
        );
    });
}

fn floats_on_either_side_of_an_edge<T: TestFloat>() {
    let (stream, mut random) = (stream(), rng());
    let (least, most) = (T::zeroed().next(true).into(), T::near(f64::INFINITY).next(false).into());
    let narrow = 1000.0 * (1.0 + 64.0 * T::STEP);
    let ranges = [
        [0.0, 1.0],
        [-3.7, 11.1],
        [-narrow, -1000.0],
        [-90.0 * least, 70.0 * least],
        [-most / 3e9, most / 1e6],
        [-256.0, 256.0],
    ];
    for (ends @ [start, end], bins) in
        ranges.map(|ends| ends.map(T::near)).into_iter().cartesian_product([1, 10, 1024, 20_003])
    {
        let edges = even_edges(ends, bins);
        let chosen = (0..500).map(|_| edges[random.usize(..bins)]).chain(ends);
        let near =
            chosen.flat_map(|edge| [edge.next(false), edge, edge.next(true), edge.next(true).next(true)]);
        let items = near.chain(T::specials()).collect_vec();
        let on_device = upload(&stream, &items);
        for range in [(Included(start), Excluded(end)), (Excluded(start), Included(end))] {
            assert_same_bits(
                &on_device.histogram(range, bins).to_vec().unwrap(),
                &counts_from(&items, &edges, range),
            );
        }
    }
}

#[test]
fn edges_are_in_the_items_type() {
    let stream = stream();
    // As an `f32`, 0.7 is below seven tenths, and 0.9 below nine.
    for len in [11, 4095, 4096, 4097, 50_000] {
        let tenths = (0..len).map(|index| (index % 11) as f32 / 10.0).collect_vec();
        let expected = counts(10, (0..len).map(|index| (index % 11).min(9)));
        assert_eq!(upload(&stream, &tenths).histogram(0.0..=1.0, 10).to_vec(), Ok(expected));
    }
    let halves = upload(&stream, &[-0.0, 0.5, 1.0, 2.0].map(f16::from_f32));
    assert_eq!(halves.histogram(f16::ZERO..=f16::ONE, 2).to_vec(), Ok(vec![1, 2]));
    assert_eq!(upload(&stream, &[2.0f32, 3.0]).histogram(2.0..=2.0, 2).to_vec(), Ok(vec![0, 1]));
}

#[test]
fn no_finite_range_is_too_wide() {
    let stream = stream();
    let counted = upload(&stream, &[0.0, 1e308]).histogram(0.0..=1e308, 10).to_vec();
    assert_eq!(counted, Ok(vec![1, 0, 0, 0, 0, 0, 0, 0, 0, 1]));
    let half = f64::MAX / 2.0;
    let items = [
        f64::MIN,
        (-half).next_down(),
        -half,
        -5e-324,
        0.0,
        half * 0.999,
        half * 1.001,
        f64::MAX,
        f64::INFINITY,
    ];
    assert_eq!(upload(&stream, &items).histogram(f64::MIN..=f64::MAX, 4).to_vec(), Ok(vec![2; 4]));
    let items = [f32::MIN, -1e-45, 0.0, f32::MAX.next_down(), f32::MAX];
    assert_eq!(upload(&stream, &items).histogram(f32::MIN..=f32::MAX, 2).to_vec(), Ok(vec![2, 3]));
}

#[test]
fn edges_that_fall_or_are_nan_are_a_fault() {
    fn fault<T: TestNumber>(items: &[T], edges: &[T]) -> usize {
        let stream = stream();
        match upload(&stream, items).histogram_between(&upload(&stream, edges)).to_vec() {
            Err(Error::NotSorted { input: 1, index, .. }) => index,
            other => panic!("{other:?}"),
        }
    }
    assert_eq!(fault(&[2i8], &[1, 3, 1]), 2);
    assert_eq!(fault(&[], &[1i8, -1]), 1);
    for len in [2, 2048, 2049, 2050, 20_000] {
        for (index, wrong) in [(0, -f32::NAN), (len / 2, -1.0), (len - 1, f32::NAN), (len - 1, -1.0)] {
            let mut edges = (0..len).map(|edge| edge as f32).collect_vec();
            edges[index] = wrong;
            assert_eq!(fault(&[0.5], &edges), index);
        }
    }

    // The zeros are equal, and edges past a length on the device do not count.
    let stream = stream();
    let (edges, len) = (upload(&stream, &[0.0f32, -0.0, 2.0, 1.0]), DeviceValue::new(&stream, 3).unwrap());
    assert_eq!(upload(&stream, &[0.0]).histogram_between(&edges.take(&len)).to_vec(), Ok(vec![0, 1, 0]));
}

fn given_edges_compare_as_operators_do<T: TestNumber>() {
    check_property(20_000, |len, offset, random| {
        let (stream, bins, items) = (stream(), any_bins(random).min(20_000), mixed::<T>(len, random));
        let edges =
            [mixed::<T>(bins, random), T::specials(), items.iter().copied().take(9).collect()].concat();
        let edges = sorted(&edges.into_iter().filter(|edge| !edge.is_nan()).collect_vec());
        let expected = counts_between(&items, &edges);
        let input = Guarded::new(&stream, &items, offset / 4);
        assert_same_bits(
            &input.view().histogram_between(&upload(&stream, &edges)).to_vec().unwrap(),
            &expected,
        );
    });
}

#[test]
fn senseless_bins_are_refused() {
    let stream = stream();
    let (whole, floats) = (upload(&stream, &[1u8]), upload(&stream, &[1.0f64]));
    for refused in [
        whole.histogram(0..4, 0).to_vec(),
        whole.histogram(4..4, 2).to_vec(),
        whole.histogram_between(&whole).to_vec(),
        floats.histogram(0.0.., 2).to_vec(),
        floats.histogram(0.0..f64::NAN, 2).to_vec(),
    ] {
        assert!(matches!(refused, Err(Error::BadParameter { .. })), "{refused:?}");
    }
    assert!(matches!(whole.histogram(.., usize::MAX).to_vec(), Err(Error::CapacityOverflow { .. })));
    assert_eq!(whole.histogram(.., 2).to_vec(), Ok(vec![1, 0]));
}

#[test]
fn hot_bins_are_counted_across_flushes_of_the_cache() {
    const BINS: u32 = 1 << 17;
    let (mut random, len) = (rng(), scaled(300_000, 40_000_000));
    // Cold bins come first, and then hot ones that agree in their low bits.
    let bin = |index| if index < len / 3 { random.u32(..BINS + 9) } else { random.u32(..8) << 14 };
    let (items, mut expected) = ((0..len).map(bin).collect_vec(), vec![0; BINS as usize]);
    items.iter().filter(|&&bin| bin < BINS).for_each(|&bin| expected[bin as usize] += 1);
    assert_same_bits(
        &upload(&stream(), &items).histogram(0..BINS, BINS as usize).to_vec().unwrap(),
        &expected,
    );
}
