use upthrust::prelude::*;
use upthrust::{Element, Error};

use crate::support::*;

/// Applies the same random calls to a `DeviceVec` and a `Vec`.
fn behaves_like_vec<T: Element + bytemuck::Pod>(make: impl Fn(usize, &mut fastrand::Rng) -> Vec<T>) {
    let (stream, mut random) = (stream(), rng());
    let (mut vector, mut model) = (DeviceVec::new(&stream), Vec::new());
    for _ in 0..150 {
        let (value, amount) = (make(1, &mut random)[0], random.usize(..600));
        let end = random.usize(..=model.len());
        let range = random.usize(..=end)..end;
        match random.u8(..9) {
            0 => {
                let more = make(amount, &mut random);
                vector.extend_from_slice(&more).unwrap();
                model.extend(more);
            }
            1 => {
                vector.resize(amount * 4, value).unwrap();
                model.resize(amount * 4, value);
            }
            2 => {
                vector.truncate(amount);
                model.truncate(amount);
            }
            3 => {
                vector.slice_mut(range.clone()).fill(value).unwrap();
                model[range].fill(value);
            }
            4 => {
                let items = make(range.len(), &mut random);
                vector.slice_mut(range.clone()).copy_from_slice(&items).unwrap();
                model[range].copy_from_slice(&items);
            }
            5 if end > 0 => {
                assert_same_bits(&[vector.read(end - 1).unwrap()], &model[end - 1..end]);
                vector.write(end - 1, value).unwrap();
                model[end - 1] = value;
            }
            6 => {
                let (mut front, back) = vector.split_at_mut(end / 2);
                front.copy_from(&back.slice(..end / 2)).unwrap();
                model.copy_within(end / 2..end / 2 * 2, 0);
            }
            7 => vector = vector.try_clone().unwrap(),
            _ => {
                vector.reserve(amount).unwrap();
                assert!(vector.capacity() >= model.len() + amount);
            }
        }
        let mut copy = vec![value; vector.len()];
        vector.copy_to_slice(&mut copy).unwrap();
        assert_same_bits(&copy, &model);
    }
    vector.clear();
    assert!(vector.is_empty() && vector.to_vec().unwrap().is_empty());
}

#[test]
fn numbers_behave_as_in_a_vec() {
    behaves_like_vec(mixed::<u8>);
    behaves_like_vec(mixed::<i16>);
    behaves_like_vec(mixed::<f32>);
    behaves_like_vec(mixed::<u64>);
}

#[test]
fn items_of_any_size_behave_as_in_a_vec() {
    behaves_like_vec(|len, _| vec![(); len]);
    behaves_like_vec(records::<3>);
    behaves_like_vec(records::<6>);
    behaves_like_vec(records::<12>);
    behaves_like_vec(records::<16>);
    behaves_like_vec(records::<24>);
    behaves_like_vec(records::<48>);
}

#[test]
fn constructors_give_what_they_say() {
    let stream = stream();
    assert_eq!(DeviceVec::<i32>::zeros(&stream, 3).unwrap().to_vec().unwrap(), [0; 3]);
    assert_eq!(DeviceVec::filled(&stream, 'é', 3).unwrap().to_vec().unwrap(), ['é'; 3]);
    let roomy = DeviceVec::<u64>::with_capacity(&stream, 1000).unwrap();
    assert_eq!((roomy.len(), roomy.capacity(), roomy.stream()), (0, 1000, &stream));
    let mut value = DeviceValue::new(&stream, true).unwrap();
    assert_eq!(value.get(), Ok(true));
    value.set(false).unwrap();
    assert_eq!(value.get(), Ok(false));
}

#[test]
fn a_clone_is_independent() {
    let mut original = upload(&stream(), &[1u8, 2]);
    let (clone, part) = (original.try_clone().unwrap(), original.slice(1..).to_device_vec().unwrap());
    original.fill(0).unwrap();
    assert_eq!((clone.to_vec().unwrap(), part.to_vec().unwrap()), (vec![1, 2], vec![2]));
}

#[test]
fn an_upload_has_finished_with_the_host_slice_when_it_returns() {
    let mut items = vec![1u32; scaled(1000, 10_000_000)];
    let vector = upload(&stream(), &items);
    items.fill(2);
    assert_eq!(vector.count(Is::eq(1)).get(), Ok(items.len()));
}

#[test]
fn bad_ranges_and_lengths_name_their_figures() {
    let mut vector = upload(&stream(), &[1u8, 2, 3]);
    let out_of_bounds = |start, end| Error::OutOfBounds { start, end, len: 3 };
    assert_eq!(vector.try_slice(2..4).unwrap_err(), out_of_bounds(2, 4));
    assert_eq!(vector.try_slice_mut(4..).unwrap_err(), out_of_bounds(4, 3));
    assert_eq!(vector.try_slice(..=usize::MAX).unwrap_err(), out_of_bounds(0, usize::MAX));
    assert_eq!(vector.try_split_at_mut(4).unwrap_err(), out_of_bounds(0, 4));
    assert_eq!(vector.read(3), Err(out_of_bounds(3, 4)));
    assert_eq!(vector.write(usize::MAX, 0), Err(out_of_bounds(usize::MAX, usize::MAX)));

    let mismatch = Err(Error::LengthMismatch { expected: 3, found: 2 });
    assert_eq!(vector.copy_from_slice(&[0; 2]), mismatch);
    assert_eq!(vector.copy_to_slice(&mut [0; 2]), mismatch);
    let shorter = upload(vector.stream(), &[0; 2]);
    assert_eq!(vector.copy_from(&shorter), mismatch);
    assert_eq!(vector.to_vec().unwrap(), [1, 2, 3]);
}

#[test]
#[should_panic(expected = "1..5 is not a range within 3 items")]
fn slicing_out_of_bounds_panics_as_indexing_does() {
    upload(&stream(), &[0u8; 3]).slice(1..5);
}

#[test]
fn debug_is_short() {
    let stream = Device::emulator().stream();
    let (vector, count) =
        (DeviceVec::<u32>::zeros(&stream, 100_000).unwrap(), DeviceValue::new(&stream, 1).unwrap());
    assert_eq!(format!("{vector:?}"), "DeviceVec<u32> { len: 100000, device: emulator }");
    assert_eq!(format!("{:?}", vector.take(&count)), "View<u32> { max_len: 100000, device: emulator }");
    assert_eq!(format!("{count:?}"), "DeviceValue<usize> { device: emulator }");
}

#[test]
fn every_algorithm_takes_an_empty_input() {
    let (stream, scratch) = (stream(), Watched::default());
    let (mut empty, mask) = (DeviceVec::<usize>::new(&stream), DeviceVec::new(&stream));
    let mut out = DeviceVec::new(&stream);
    let mut counts = upload(&stream, &[99; 6]);

    empty.sum().write_to(&mut counts.slice_mut(0..1)).unwrap();
    empty.count(Is::eq(0)).write_to(&mut counts.slice_mut(1..2)).unwrap();
    empty.exclusive_sum().write_to_counted(&mut out, &mut counts.slice_mut(2..3)).unwrap();
    empty.filter(Is::eq(0)).write_to_counted(&mut out, &mut counts.slice_mut(3..4)).unwrap();
    empty.filter_by_mask(&mask).write_to_counted(&mut out, &mut counts.slice_mut(4..5)).unwrap();
    empty.argsort().write_to_counted(&mut out, &mut counts.slice_mut(5..6)).unwrap();
    assert_eq!(counts.to_vec().unwrap(), [0; 6]);

    empty.with_scratch(&scratch).sort_with_values(&mut out).unwrap();
    empty.with_scratch(&scratch).inclusive_sum_in_place().unwrap();
    empty.with_scratch(&scratch).retain(Is::eq(0)).unwrap();
    assert_eq!(empty.argsort().with_scratch(&scratch).to_vec().unwrap(), []);
    assert_eq!((empty.try_clone().unwrap().len(), scratch.requests()), (0, vec![]));
}

#[test]
fn long_fills_of_odd_and_large_items_write_each_byte_once() {
    fn check<const BYTES: usize>(len: usize, offset: usize) {
        let (item, stream) = (records::<BYTES>(1, &mut rng())[0], stream());
        let mut bytes = Guarded::<u8>::blank(&stream, len * BYTES, offset);
        bytes.view_mut().cast_mut().unwrap().fill(item).unwrap();
        bytes.assert_holds(&item.repeat(len));
    }
    check::<3>(700_007, 1);
    check::<65>(32_800, 0);
    check::<4097>(527, 15);
    check::<20_001>(2, 3);
}
