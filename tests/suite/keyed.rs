//! Aggregation by unsorted keys, `unique` and joins. The soak has more types, views and outputs.

use itertools::Itertools;
use upthrust::Error;
use upthrust::prelude::*;

use crate::support::oracles::*;
use crate::support::*;

for_types!(keys_are_grouped: i16, u32, f64);
for_types!(rows_are_joined: f16, i64);

fn keys_are_grouped<K: TestNumber>() {
    check_property(20_000, |len, offset, random| {
        let (stream, keys, terms, values) =
            (stream(), mixed::<K>(len, random), whole::<i64>(len, random), mixed::<f32>(len, random));
        let (on_keys, groups, mut places) =
            (Guarded::new(&stream, &keys, offset), by_key(&keys), Guarded::blank(&stream, len, offset));
        let (distinct, counts) = on_keys.view().unique_with_inverse(&mut places.view_mut()).unzip().unwrap();
        assert_same_bits(&distinct.to_vec().unwrap(), &groups.iter().map(|group| group.0).collect_vec());
        assert_same_bits(&counts.to_vec().unwrap(), &groups.iter().map(|group| group.1.len()).collect_vec());
        places.assert_holds(&inverse(&groups));

        let (_, sums) = upload(&stream, &terms).group_by_key(&on_keys.view()).sum().unzip().unwrap();
        assert_same_bits(
            &sums.to_vec().unwrap(),
            &groups.iter().map(|(_, rows)| sum(&gather(&terms, rows))).collect_vec(),
        );
        let minima = upload(&stream, &values).group_by_key(&on_keys.view()).min().to_vec().unwrap();
        for ((_, found), (_, rows)) in minima.into_iter().zip_eq(&groups) {
            let least =
                gather(&values, rows).into_iter().filter(|value| !value.is_nan()).min_by(f32::total_cmp);
            assert_eq!(
                Some(found).filter(|found| !found.is_nan()).map(f32::to_bits),
                least.map(f32::to_bits)
            );
        }
    });
}

fn rows_are_joined<K: TestNumber>() {
    check_property(10_000, |len, offset, random| {
        let (stream, mut left) = (stream(), mixed::<K>(len, random));
        let right = left.split_off(len - (len >> (offset % 8 + 1)));
        let pairs = left_join(&left, &right, 4 * len + 1);
        left.truncate(pairs.last().map_or(0, |&(row, _)| row + 1));
        let (left, right) = (Guarded::new(&stream, &left, offset), upload(&stream, &right));
        assert!(left.view().join(&right).left().to_vec().unwrap() == pairs);
        let matched = pairs.into_iter().filter(|&(_, other)| other != usize::MAX).collect_vec();
        assert!(left.view().join(&right).inner().to_vec().unwrap() == matched);
        assert!(
            left.view()
                .join(&right)
                .semi()
                .to_vec()
                .unwrap()
                .into_iter()
                .eq(matched.iter().map(|pair| pair.0).dedup())
        );
    });
}

#[test]
fn a_join_too_large_for_memory_is_refused() {
    let (stream, len) = (unchecked_device().new_stream().unwrap(), 300_000);
    let keys = upload(&stream, &vec![7u8; len]);
    assert!(matches!(keys.join(&keys).inner().unzip(), Err(Error::OutOfMemory { .. })));
    assert_eq!((keys.count(Is::eq(7)).get(), stream.synchronize()), (Ok(len), Ok(())));
}

#[test]
fn columns_must_be_equally_long() {
    let stream = stream();
    let (keys, values, mut inverse) =
        (upload(&stream, &[1u8, 2]), upload(&stream, &[1.0f32]), upload(&stream, &[9; 3]));
    assert!(matches!(values.group_by_key(&keys).sum().to_vec(), Err(Error::LengthMismatch { .. })));
    assert!(matches!(keys.weighted_histogram(0..4, 2, &values).to_vec(), Err(Error::LengthMismatch { .. })));
    assert!(matches!(keys.unique_with_inverse(&mut inverse).to_vec(), Err(Error::LengthMismatch { .. })));
    assert!(matches!(values.filter_by_bitmap(&keys, 16).to_vec(), Err(Error::OutOfBounds { .. })));
    assert_eq!(inverse.to_vec(), Ok(vec![9; 3]));
}

#[test]
fn float_sums_by_key_repeat() {
    let (stream, mut random, len) = (stream(), rng(), scaled(6000, 5_000_000));
    let terms = upload(&stream, &(0..len).map(|_| (30.0 * random.f32()).exp()).collect_vec());
    for distinct in [3f64, 3000.0, 1e7] {
        let keys = upload(&stream, &(0..len).map(|_| distinct.powf(random.f64()) as u32).collect_vec());
        let sums = || terms.group_by_key(&keys).sum().unzip().unwrap().1.to_vec().unwrap();
        assert_same_bits(&sums(), &sums());
    }
}
