//! Shuffles and random fills.

use itertools::Itertools;
use upthrust::gpu::Random;
use upthrust::prelude::*;
use upthrust::{Error, bf16, f16};

use crate::support::*;

for_types!(a_shuffle_moves_all_types_alike: u8, f16, f32, u64);
for_types!(integers_follow_the_generator: i8, u16, i32, u64);

fn a_shuffle_moves_all_types_alike<T: TestNumber>() {
    check_property(9000, |len, offset, random| {
        let (stream, items, seed) = (stream(), mixed::<T>(len, random), random.u64(..));
        let order = upload(&stream, &(0..len).collect_vec()).shuffled(seed).to_vec().unwrap();
        assert!(order.iter().copied().sorted().eq(0..len));
        assert!(order.iter().enumerate().filter(|(place, index)| place == *index).count() < 12);
        let (mut on_device, expected) =
            (Guarded::new(&stream, &items, offset), order.iter().map(|&index| items[index]).collect_vec());
        assert_same_bits(&on_device.view().shuffled(seed).to_vec().unwrap(), &expected);
        on_device.view_mut().shuffle(seed).unwrap();
        on_device.assert_holds(&expected);
    });
}

/// Pearson's statistic, for counts that should all be alike.
fn chi_squared(counts: impl Iterator<Item = usize> + Clone, kinds: usize) -> f64 {
    let expected = counts.clone().sum::<usize>() as f64 / kinds as f64;
    assert_eq!(counts.clone().count(), kinds);
    counts.map(|count| (count as f64 - expected).powi(2) / expected).sum()
}

#[test]
fn every_order_of_a_few_items_is_about_as_likely() {
    let items = upload(&stream(), &[0u8, 1, 2, 3]);
    let orders = (0..scaled(1200, 24_000)).map(|seed| items.shuffled(seed as u64).to_vec().unwrap()).counts();
    // With 23 degrees of freedom, 57 is passed once in 10,000.
    assert!(chi_squared(orders.values().copied(), 24) < 57.0);
}

#[test]
fn neighbours_are_sent_anywhere() {
    let order = upload(&stream(), &(0..1u64 << 16).collect_vec()).shuffled(seed()).to_vec().unwrap();
    for shift in [0, 13] {
        let cells = order.iter().tuples().map(|(a, b)| (a >> shift & 7, b >> shift & 7)).counts();
        assert!(chi_squared(cells.values().copied(), 64) < 120.0);
    }
}

fn integers_follow_the_generator<T: TestNumber>() {
    check_property(9000, |len, offset, random| {
        let (first, last) =
            mixed::<T>(3, random).into_iter().map(T::to_whole).minmax().into_option().unwrap();
        let (mut items, seed) = (Guarded::blank(&stream(), len, offset), random.u64(..));
        items.view_mut().fill_uniform(T::from_whole(first)..=T::from_whole(last), seed).unwrap();
        let draw = |index| (u128::from(Random::new(seed, index).u64()) * (last + 1 - first) as u128) >> 64;
        items.assert_holds(&(0..len).map(|index| T::from_whole(first + draw(index) as i128)).collect_vec());
    });
}

fn check_floats<T: TestNumber + upthrust::Real + Into<f64>>() {
    let (mut items, whole) = (DeviceVec::<T>::zeros(&stream(), 40_000).unwrap(), T::from_whole);
    items.fill_uniform(whole(-3)..whole(5), seed()).unwrap();
    let uniform = items.to_vec().unwrap().into_iter().map(Into::<f64>::into).collect_vec();
    assert!(uniform.iter().all(|number| (-3.0..5.0).contains(number)));
    assert!(
        chi_squared(uniform.iter().map(|number| number.floor() as i32).counts().values().copied(), 8) < 40.0
    );

    items.fill_normal(whole(1), whole(2), seed()).unwrap();
    let normal = items.to_vec().unwrap().into_iter().map(|number| (number.into() - 1.0) / 2.0).collect_vec();
    for (deviations, share) in [(-3.0, 0.00135), (-1.0, 0.15866), (0.0, 0.5), (0.5, 0.69146), (2.0, 0.97725)]
    {
        let found = normal.iter().filter(|&&number| number < deviations).count() as f64 / 40_000.0;
        assert!(
            (found - share).abs() < 5.0 * (share * (1.0 - share) / 40_000.0f64).sqrt(),
            "{found} below {deviations}"
        );
    }
}

#[test]
fn floats_have_their_distributions() {
    check_floats::<f16>();
    check_floats::<bf16>();
    check_floats::<f32>();
    check_floats::<f64>();
}

#[test]
fn the_widest_and_the_senseless_ranges() {
    let mut items = upload(&stream(), &[7.0f32; 99]);
    for refused in [
        items.fill_uniform(1.0..1.0, 0),
        items.fill_uniform(.., 0),
        items.fill_normal(0.0, -1.0, 0),
        items.fill_normal(f32::NAN, 1.0, 0),
    ] {
        assert!(matches!(refused, Err(Error::BadParameter { .. })));
    }
    assert_eq!(items.to_vec(), Ok(vec![7.0; 99]));
    items.fill_uniform(f32::MIN..=f32::MAX, 0).unwrap();
    assert!(items.to_vec().unwrap().iter().map(|number| number.to_bits()).all_unique());
}
