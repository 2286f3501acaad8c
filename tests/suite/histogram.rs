//! Histograms.

use itertools::Itertools;
use upthrust::prelude::*;
use upthrust::{Error, f16};

use crate::support::oracles::*;
use crate::support::*;

for_types!(integers_are_binned_exactly: u8, i16, i32, u64, i64);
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

#[test]
fn floats_on_either_side_of_an_edge() {
    let (stream, mut random) = (stream(), rng());
    for (start, end) in [(0.0, 1.0), (-3.7, 11.1), (1e15, 1e15 + 8.0), (-1e-310, 1e-310), (-1e290, 3e300)] {
        for bins in [1, 10, 3000, 100_003] {
            let edges = (0..bins).map(|bin| start + (end - start) * bin as f64 / bins as f64).collect_vec();
            let near = (0..2000).flat_map(|_| {
                Some(edges[random.usize(..bins)]).map(|edge: f64| [edge.next_down(), edge, edge.next_up()])
            });
            let items =
                near.flatten().chain([end, end.next_down(), f64::NAN, f64::INFINITY, -0.0]).collect_vec();
            let expected = |items: &[f64], end: f64| {
                let inside = items.iter().filter(|item| (start..end).contains(item));
                counts(bins, inside.map(|item| edges.partition_point(|edge| edge <= item) - 1))
            };
            assert_same_bits(
                &upload(&stream, &items).histogram(start..end, bins).to_vec().unwrap(),
                &expected(&items, end),
            );
            assert_same_bits(
                &upload(&stream, &items).histogram(start..=end, bins).to_vec().unwrap(),
                &expected(&items, end.next_up()),
            );
        }
    }
}

#[test]
fn narrow_floats_are_binned_as_f64() {
    let stream = stream();
    // As an `f32`, 0.7 is below seven tenths, and 0.3 above three.
    assert_eq!(
        upload(&stream, &[0.7f32, 0.3, 1.0]).histogram(0.0..1.0, 10).to_vec(),
        Ok(vec![0, 0, 0, 1, 0, 0, 1, 0, 0, 0])
    );
    let halves = upload(&stream, &[-0.0, 0.5, 1.0, 2.0].map(f16::from_f32));
    assert_eq!(halves.histogram(f16::ZERO..=f16::ONE, 2).to_vec(), Ok(vec![1, 2]));
    assert_eq!(upload(&stream, &[2.0f32, 3.0]).histogram(2.0..=2.0, 2).to_vec(), Ok(vec![0, 1]));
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
        floats.histogram(f64::MIN..f64::MAX, 2).to_vec(),
    ] {
        assert!(matches!(refused, Err(Error::BadParameter { .. })), "{refused:?}");
    }
    assert!(matches!(whole.histogram(.., usize::MAX).to_vec(), Err(Error::CapacityOverflow { .. })));
    assert_eq!(whole.histogram(.., 2).to_vec(), Ok(vec![1, 0]));
}
