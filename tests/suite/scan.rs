use upthrust::Error;
use upthrust::prelude::*;

use crate::support::oracles::running_sums;
use crate::support::*;

for_each_number!(sums_match_std);

fn sums_match_std<T: TestNumber>() {
    let stream = stream();
    let check = |len, offset, random: &mut fastrand::Rng| {
        let items = whole::<T>(len, random);
        let sums = running_sums(&items);
        let (mut input, mut output) =
            (Guarded::new(&stream, &items, offset), Guarded::blank(&stream, len + 2, offset / 2));

        input.view().inclusive_sum().write_to(&mut output.view_mut()).unwrap();
        output.assert_holds(&sums[1..]);
        input.view_mut().exclusive_sum_in_place().unwrap();
        input.assert_holds(&sums[..len]);
    };
    lengths_around(&[staged_tile::<T>()]).into_iter().for_each(|len| check(len, 0, &mut rng()));
    check_property(4 * staged_tile::<T>(), check);
}

#[test]
fn tiles_of_every_size_work() {
    let stream = stream();
    // Tiles grow from 1 run a thread to 7, so that there are at most 128.
    for runs in if stream.device().is_emulator() { vec![3, 5, 8] } else { (1..=9).collect() } {
        let items = whole::<u32>(runs * 128 * 512 * 4 - 3, &mut rng());
        let mut on_device = upload(&stream, &items);
        on_device.inclusive_sum_in_place().unwrap();
        assert_same_bits(&on_device.to_vec().unwrap(), &running_sums(&items)[1..]);
    }
}

#[test]
fn every_way_to_take_the_result_agrees() {
    let stream = stream();
    let items = upload(&stream, &[5u32, 8, 13]);
    assert_eq!(items.exclusive_sum().to_vec().unwrap(), [0, 5, 13]);
    assert_eq!(items.inclusive_sum().collect().unwrap().to_vec().unwrap(), [5, 13, 26]);
    let (mut out, mut count) = (upload(&stream, &[7; 4]), DeviceValue::new(&stream, 99).unwrap());
    items.exclusive_sum().write_to_counted(&mut out, &mut count).unwrap();
    assert_eq!((out.to_vec().unwrap(), count.get().unwrap()), (vec![0, 5, 13, 7], 3));
}

#[test]
fn a_short_output_is_refused_untouched() {
    let stream = stream();
    let (items, mut out) = (upload(&stream, &[1u8, 2, 3]), upload(&stream, &[9, 9]));
    assert_eq!(
        items.inclusive_sum().write_to(&mut out),
        Err(Error::OutputTooShort { needed: 3, available: 2 })
    );
    assert_eq!(out.to_vec().unwrap(), [9, 9]);
}

#[test]
fn a_float_scan_gives_the_same_bits_every_time() {
    let stream = stream();
    let items = vec![0.1f64; 250_000];
    let reference = upload(&Device::emulator().stream(), &items).inclusive_sum().to_vec().unwrap();
    for (index, sum) in reference.iter().enumerate() {
        assert!((sum / (0.1 * (index + 1) as f64) - 1.0).abs() < 1e-12);
    }
    for run in 0..scaled(4, 100) {
        assert_same_bits(
            &Guarded::new(&stream, &items, run % 2).view().inclusive_sum().to_vec().unwrap(),
            &reference,
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_long_float_scan_gives_the_same_bits_every_time() {
    let (stream, mut random) = (gpu_stream(), rng());
    let items = upload(&stream, &(0..50_000_001).map(|_| random.f32() - 0.4).collect::<Vec<_>>());
    let reference = items.inclusive_sum().to_vec().unwrap();
    for _ in 0..10 {
        assert!(items.inclusive_sum().to_vec().unwrap() == reference);
    }
}
