use std::ops::{Bound, RangeBounds};

use upthrust::Error;
use upthrust::prelude::*;

use crate::support::*;

for_each_number!(tests_compare_as_rust_does, filter_and_retain_match_std);

fn kept<T: Copy>(items: &[T], keeps: impl Fn(usize, &T) -> bool) -> Vec<T> {
    items.iter().enumerate().filter(|(index, item)| keeps(*index, item)).map(|(_, &item)| item).collect()
}

fn tests_compare_as_rust_does<T: TestNumber>() {
    let (stream, mut random) = (stream(), rng());
    let items = [T::specials(), mixed(60, &mut random)].concat();
    let on_device = upload(&stream, &items);
    let check = |test: Is<T>, passes: &dyn Fn(&T) -> bool| {
        let expected = kept(&items, |_, item| passes(item));
        assert_eq!(on_device.count(!test).get(), Ok(items.len() - expected.len()), "{test:?}");
        assert_same_bits(&on_device.filter(test).to_vec().unwrap(), &expected);
    };
    for &value in &items[..T::specials().len() + 2] {
        check(Is::eq(value), &|&item| item == value);
        check(Is::ne(value), &|&item| item != value);
        check(Is::lt(value), &|&item| item < value);
        check(Is::le(value), &|&item| item <= value);
        check(Is::gt(value), &|&item| item > value);
        check(Is::ge(value), &|&item| item >= value);
        let other = items[random.usize(..items.len())];
        for range in [
            (Bound::Included(value), Bound::Excluded(other)),
            (Bound::Excluded(other), Bound::Included(value)),
        ] {
            check(Is::in_range(range), &|item| range.contains(item));
        }
    }
    check(Is::in_range(..), &|_| true);
    check(Is::nan(), &|item| item.is_nan());
}

fn filter_and_retain_match_std<T: TestNumber>() {
    let stream = stream();
    let check = |len, offset, random: &mut fastrand::Rng| {
        let (items, bound) = (mixed::<T>(len, random), mixed::<T>(1, random)[0]);
        let expected = kept(&items, |_, &item| item <= bound);
        let (input, mut output) =
            (Guarded::new(&stream, &items, offset), Guarded::blank(&stream, len, offset / 2));
        let mut count = DeviceValue::new(&stream, 99).unwrap();

        input.view().filter(Is::le(bound)).write_to_counted(&mut output.view_mut(), &mut count).unwrap();
        output.assert_holds(&expected);
        assert_eq!(
            (count.get(), input.view().count(Is::le(bound)).get()),
            (Ok(expected.len()), Ok(expected.len()))
        );

        let mut vector = upload(&stream, &items);
        let address = vector.as_device_ptr();
        vector.retain(Is::le(bound)).unwrap();
        assert_same_bits(&vector.to_vec().unwrap(), &expected);
        assert_eq!((vector.as_device_ptr(), vector.capacity()), (address, len));
    };
    let mut random = rng();
    lengths_around(&[staged_tile::<T>()]).into_iter().for_each(|len| check(len, 0, &mut random));
    check_property(4 * staged_tile::<T>(), check);
}

#[test]
fn retain_moves_items_by_any_distance() {
    let stream = stream();
    let len = scaled(100_000, 20_000_000) as u32;
    for removed in [0, 1, 2047, len / 2, len - 1, len] {
        let mut vector = upload(&stream, &(0..len).collect::<Vec<_>>());
        vector.retain(Is::ge(removed)).unwrap();
        assert!(vector.to_vec().unwrap().into_iter().eq(removed..len));
    }
}

fn check_mask<T: upthrust::Element + bytemuck::Pod>(
    most: usize,
    make: impl Fn(usize, &mut fastrand::Rng) -> Vec<T>,
) {
    let stream = stream();
    check_property(most, |len, offset, random| {
        let share = [0, 1, 50, 99, 100][random.usize(..5)];
        let (items, mask) =
            (make(len, random), (0..len).map(|_| random.u8(..100) < share).collect::<Vec<_>>());
        let (input, mut output) =
            (Guarded::new(&stream, &items, offset), Guarded::blank(&stream, len, offset / 2));
        input.view().filter_by_mask(&upload(&stream, &mask)).write_to(&mut output.view_mut()).unwrap();
        output.assert_holds(&kept(&items, |index, _| mask[index]));
    });
}

#[test]
fn a_mask_filters_numbers() {
    check_mask(30_000, mixed::<u8>);
    check_mask(20_000, mixed::<i16>);
    check_mask(10_000, mixed::<f32>);
    check_mask(5_000, mixed::<u64>);
}

#[test]
fn a_mask_filters_items_of_any_size() {
    check_mask(5_000, records::<3>);
    check_mask(5_000, records::<4>);
    check_mask(5_000, records::<12>);
    check_mask(5_000, records::<16>);
    check_mask(3_000, records::<9>);
    check_mask(1_000, records::<132>);
    check_mask(40, records::<4097>);
    check_mask(5_000, |len, _| vec![(); len]);
}

#[test]
fn large_items_are_kept_whole() {
    let stream = stream();
    let items: Vec<[u32; 33]> =
        (0..1000).map(|item| std::array::from_fn(|word| item * 33 + word as u32)).collect();
    let mask: Vec<bool> = (0..1000).map(|index| index % 3 != 1).collect();
    let filtered = upload(&stream, &items).filter_by_mask(&upload(&stream, &mask)).collect().unwrap();
    assert_eq!(filtered.to_vec().unwrap(), kept(&items, |index, _| mask[index]));
}

#[test]
fn a_mask_of_another_length_is_refused() {
    let stream = stream();
    let (items, mask) = (upload(&stream, &['a', 'b']), upload(&stream, &[true]));
    assert_eq!(items.filter_by_mask(&mask).to_vec(), Err(Error::LengthMismatch { expected: 2, found: 1 }));
}

#[test]
fn output_that_does_not_fit_is_reported_and_what_fits_is_written() {
    let stream = stream();
    let items: Vec<u32> = (0..20_000).collect();
    let (input, mut count) = (upload(&stream, &items), DeviceValue::new(&stream, 99).unwrap());
    for room in [0, 1, 5_000, 19_989] {
        let mut output = Guarded::blank(&stream, room, 1);
        input.filter(Is::ge(10)).write_to_counted(&mut output.view_mut(), &mut count).unwrap();
        assert_fault!(count.get(), OutputOverflowed { needed: 19_990, available: room });
        count.clear_fault().and_then(|()| output.view_mut().clear_fault()).unwrap();
        assert_eq!(count.get(), Ok(room));
        output.assert_holds(&items[10..10 + room]);
    }
}
