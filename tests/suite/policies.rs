//! A card's policy and its number of multiprocessors change no result.

use upthrust::prelude::*;
use upthrust_kernels::tuning::{POLICIES, Tuning};

use crate::support::*;

/// Asserts that `work` gives the same under the smallest policy and two others, on cards of very different sizes.
fn assert_same_on_all_cards<T: PartialEq>(work: impl Fn(&Stream) -> T) {
    let on = |(policy, multiprocessors): (usize, u16)| {
        let device = unchecked_device()
            .retuned(|tuning| *tuning = Tuning { policy: POLICIES[policy], multiprocessors });
        work(&device.unwrap().stream())
    };
    let results = [(0, 1), (1, 24), (3, 170)].map(on);
    assert!(results[0] == results[1] && results[1] == results[2]);
}

/// Enough for the largest policy to take larger tiles than the others.
fn long_enough() -> usize {
    scaled(1_100_000, 30_000_000)
}

#[test]
fn float_sums_keep_their_bits() {
    let (mut random, len) = (rng(), long_enough());
    let items = Vec::from_iter((0..len).map(|_| (random.f32() - 0.4) * 10f32.powi(random.i32(-3..4))));
    let keys = Vec::from_iter((0..len as u32).map(|index| index / 30_011));
    assert_same_on_all_cards(|stream| {
        let (items, keys) = (upload(stream, &items), upload(stream, &keys));
        let sums = [
            vec![items.sum().get().unwrap()],
            items.inclusive_sum().to_vec().unwrap(),
            items.chunks(70_001).sum().to_vec().unwrap(),
            items.chunk_by_key(&keys).sum().to_vec().unwrap().into_iter().map(|(_, sum)| sum).collect(),
        ];
        Vec::from_iter(sums.concat().into_iter().map(f32::to_bits))
    });
}

#[test]
fn exact_work_follows_the_policy_and_keeps_its_results() {
    let mut random = rng();
    let items = Vec::from_iter((0..long_enough() / 2).map(|_| random.u64(..3000)));
    assert_same_on_all_cards(|stream| {
        let items = upload(stream, &items);
        (
            [items.inclusive_sum().to_vec().unwrap(), items.filter(Is::lt(2000)).to_vec().unwrap()],
            (items.sum().get().unwrap(), items.position(Is::eq(7)).get().unwrap()),
            items.histogram(0..3000, 100).to_vec().unwrap(),
            items.chunks(50_000).k_largest(50).to_vec().unwrap(),
        )
    });
}
