use fastrand::Rng;
use upthrust::prelude::*;
use upthrust::{Element, Error};

use crate::support::oracles::*;
use crate::support::*;

for_each_number!(sort_matches_std, argsort_matches_std);
for_types!(values_of_every_size_follow_their_keys: u8, i16, f32, u64);
for_types!(a_bit_range_ignores_the_other_bits: u8, u16, u32, u64);

fn order(descending: bool) -> Order {
    if descending { Order::descending() } else { Order::ascending() }
}

fn stable_order<T: TestNumber>(keys: &[T], descending: bool) -> Vec<usize> {
    argsorted(keys, |a, b| if descending { b.key_cmp(&a) } else { a.key_cmp(&b) })
}

fn sort_matches_std<T: TestNumber>() {
    let (stream, scratch) = (stream(), Watched::default());
    let check = |len, offset, random: &mut Rng| {
        let (keys, descending) = (mixed::<T>(len, random), random.bool());
        let mut on_device = Guarded::new(&stream, &keys, offset);
        on_device.view_mut().with_scratch(&scratch).sort_in(order(descending)).unwrap();
        on_device.assert_holds(&gather(&keys, &stable_order(&keys, descending)));
    };
    let mut random = rng();
    lengths_around(&[5120, 8192]).into_iter().for_each(|len| check(len, 0, &mut random));
    check_property(20_000, check);
}

fn argsort_matches_std<T: TestNumber>() {
    let (stream, scratch) = (stream(), Watched::default());
    check_property(10_000, |len, offset, random| {
        let (keys, descending) = (mixed::<T>(len, random), random.bool());
        let (input, mut output) =
            (Guarded::new(&stream, &keys, offset), Guarded::blank(&stream, len + 1, offset / 2));
        input
            .view()
            .argsort_in(order(descending))
            .with_scratch(&scratch)
            .write_to(&mut output.view_mut())
            .unwrap();
        output.assert_holds(&stable_order(&keys, descending));
        input.assert_holds(&keys);
    });
}

fn check_pairs<T: TestNumber, V: Element + bytemuck::Pod>(stream: &Stream, values: &[V], random: &mut Rng) {
    let (keys, descending) = (mixed::<T>(values.len(), random), random.bool());
    let mut device_keys = Guarded::new(stream, &keys, random.usize(..4));
    let mut device_values = Guarded::new(stream, values, random.usize(..4));
    let scratch = Watched::default();
    device_keys
        .view_mut()
        .with_scratch(&scratch)
        .sort_with_values_in(&mut device_values.view_mut(), order(descending))
        .unwrap();
    let indices = stable_order(&keys, descending);
    device_keys.assert_holds(&gather(&keys, &indices));
    device_values.assert_holds(&gather(values, &indices));
}

fn values_of_every_size_follow_their_keys<T: TestNumber>() {
    let (stream, random) = (stream(), &mut rng());
    for len in [0, 1, 777, 5120, 5121, scaled(9_001, 2_000_003)] {
        check_pairs::<T, _>(&stream, &whole::<u32>(len, random), random);
        check_pairs::<T, _>(&stream, &whole::<u64>(len, random), random);
        check_pairs::<T, _>(&stream, &records::<3>(len, random), random);
    }
    for len in [100, 8_193] {
        check_pairs::<T, _>(&stream, &vec![(); len], random);
        check_pairs::<T, _>(&stream, &whole::<u8>(len, random), random);
        check_pairs::<T, _>(&stream, &records::<12>(len, random), random);
        check_pairs::<T, _>(&stream, &records::<65>(len, random), random);
        check_pairs::<T, _>(&stream, &records::<384>(len / 4, random), random);
    }
}

fn a_bit_range_ignores_the_other_bits<T: TestNumber>() {
    let (stream, width) = (stream(), 8 * size_of::<T>() as u32);
    check_property(15_000, |len, _, random| {
        let (keys, descending, end) = (mixed::<T>(len, random), random.bool(), random.u32(..=width));
        let start = random.u32(..=end);
        let order = order(descending).bits(start..end);
        let field = |key: &T| (key.to_whole() >> start & ((1 << (end - start)) - 1)) as u64;
        let indices = stable_order(&keys.iter().map(field).collect::<Vec<_>>(), descending);

        let mut on_device = upload(&stream, &keys);
        assert_same_bits(&on_device.argsort_in(order).to_vec().unwrap(), &indices);
        on_device.sort_in(order).unwrap();
        assert_same_bits(&on_device.to_vec().unwrap(), &gather(&keys, &indices));
    });
}

#[test]
fn a_bit_range_counts_the_bits_of_the_ordered_key() {
    let mut keys = upload(&stream(), &[3i16, -1, 2, -300]);
    keys.sort_in(Order::ascending().bits(15..16)).unwrap();
    assert_eq!(keys.to_vec().unwrap(), [-1, -300, 3, 2]);
}

#[test]
fn nan_and_signed_zero_have_their_places_at_every_size() {
    let stream = stream();
    let six = [1.0, -f32::NAN, f32::NEG_INFINITY, f32::NAN, 0.0, -0.0];
    for copies in [1, 1365, 1366, scaled(3_000, 400_000)] {
        let mut keys = upload(&stream, &six.repeat(copies));
        let expected = [1, 2, 5, 4, 0, 3].into_iter().flat_map(|first| (first..6 * copies).step_by(6));
        assert!(keys.argsort().to_vec().unwrap().into_iter().eq(expected));
        keys.sort().unwrap();
        assert_same_bits(
            &keys.to_vec().unwrap(),
            &[1, 2, 5, 4, 0, 3].map(|index| vec![six[index]; copies]).concat(),
        );
    }
}

#[test]
fn equal_keys_leave_their_values_alone() {
    let stream = stream();
    let values: Vec<u32> = (0..1 << 20).collect();
    for bits in [0..0, 0..32] {
        let (mut keys, mut moved) =
            (DeviceVec::<u32>::zeros(&stream, values.len()).unwrap(), upload(&stream, &values));
        keys.sort_with_values_in(&mut moved, Order::ascending().bits(bits)).unwrap();
        assert_same_bits(&moved.to_vec().unwrap(), &values);
    }
}

#[test]
fn bad_arguments_are_refused_before_anything_moves() {
    let stream = stream();
    let (mut keys, mut values) = (upload(&stream, &[2u16, 1]), upload(&stream, &[true]));
    assert_eq!(keys.sort_with_values(&mut values), Err(Error::LengthMismatch { expected: 2, found: 1 }));
    for (start, end) in [(0, 17), (5, 4), (17, 17)] {
        let (order, error) =
            (Order::descending().bits(start..end), Error::BadBitRange { start, end, width: 16 });
        assert_eq!(keys.argsort_in(order).to_vec(), Err(error.clone()));
        assert_eq!(keys.slice_mut(..0).sort_in(order), Err(error.clone()));
        assert_eq!(keys.sort_in(order), Err(error));
    }
    assert_eq!(keys.to_vec().unwrap(), [2, 1]);
}

#[test]
fn digits_that_all_keys_share_are_skipped_harmlessly() {
    let (stream, mut random) = (stream(), rng());
    for varying in [0, 0xff, 0xff << 56, 0x0100_0000_00f0_0100, 0x00ff_ff00_ff00_ffff, !0xff00] {
        let keys = Vec::from_iter(
            (0..scaled(5000, 3_000_000)).map(|_| (random.u64(..) & varying ^ 0x8123_4567_89ab_cdef) as i64),
        );
        for (order, shift) in [(Order::ascending(), 0), (Order::ascending().bits(8..64), 8)] {
            let mut expected = Vec::from_iter(0..keys.len());
            expected.sort_by_key(|&index| keys[index] >> shift);
            assert_same_bits(&upload(&stream, &keys).argsort_in(order).to_vec().unwrap(), &expected);
        }
    }
}

/// So many random bits go by buckets, whatever numbers they stand for.
#[test]
#[ignore = "needs a GPU"]
fn millions_of_signed_keys_and_floats() {
    fn check<T: TestNumber>(len: usize) {
        let (stream, mut random) = (gpu_stream(), rng());
        let keys: Vec<T> = (0..len)
            .map(|_| bytemuck::pod_read_unaligned(&random.u64(..).to_le_bytes()[..size_of::<T>()]))
            .collect();
        let mut expected = Vec::from_iter(keys.iter().copied().zip(0..len));
        expected.sort_by(|a, b| b.0.key_cmp(&a.0));
        let (sorted, indices): (Vec<_>, Vec<_>) = expected.into_iter().unzip();

        let mut on_device = upload(&stream, &keys);
        assert_same_bits(&on_device.argsort_in(Order::descending()).to_vec().unwrap(), &indices);
        on_device.sort_in(Order::descending()).unwrap();
        assert_same_bits(&on_device.to_vec().unwrap(), &sorted);
    }
    check::<f32>((1 << 24) + 3);
    check::<f64>(3_000_001);
    check::<i64>(3_000_001);
}

#[test]
fn large_values_past_a_count_stay_where_they_are() {
    let (stream, random) = (stream(), &mut rng());
    let (keys, values) = (mixed::<u16>(9_000, random), records::<65>(9_000, random));
    let (mut device_keys, mut device_values) = (upload(&stream, &keys), upload(&stream, &values));
    let count = DeviceValue::new(&stream, 8_500).unwrap();
    device_keys.take_mut(&count).sort_with_values(&mut device_values).unwrap();
    let indices = Vec::from_iter(stable_order(&keys[..8_500], false).into_iter().chain(8_500..9_000));
    assert_same_bits(&device_keys.to_vec().unwrap(), &gather(&keys, &indices));
    assert_same_bits(&device_values.to_vec().unwrap(), &gather(&values, &indices));
}
