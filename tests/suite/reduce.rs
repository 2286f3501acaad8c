use upthrust::prelude::*;
use upthrust::{Error, SumAs, bf16, f16};

use crate::support::oracles::extreme;
use crate::support::*;

for_each_number!(sum_matches_fold, extremes_match_fold);

fn total<T: TestNumber, Wide: TestNumber>(items: &[T]) -> Wide {
    Wide::from_whole(items.iter().map(|item| item.to_whole()).sum())
}

fn sum_matches_fold<T: TestNumber>() {
    let stream = stream();
    let check = |len, offset, random: &mut _| {
        let items = whole::<T>(len, random);
        let sum = Guarded::new(&stream, &items, offset).view().sum().get().unwrap();
        assert_same_bits(&[sum], &[total(&items)]);
    };
    // A warp's batch, and a block's.
    let batch = if size_of::<T>() <= 2 { 1024 } else { 2048 } / size_of::<T>();
    lengths_around(&[batch, 16 * batch]).into_iter().for_each(|len| check(len, 0, &mut rng()));
    check_property(60_000, check);
}

fn extremes_match_fold<T: TestNumber>() {
    let stream = stream();
    check_property(60_000, |len, offset, random| {
        // Without the specials the extreme is a single item somewhere, not an infinity everywhere.
        let mut items = mixed::<T>(len, random);
        if random.bool() {
            items.retain(|item| !T::specials().contains(item));
        }
        let on_device = Guarded::new(&stream, &items, offset);
        assert_same_bits(on_device.view().min().get().unwrap().as_slice(), extreme(&items, false).as_slice());
        assert_same_bits(on_device.view().max().get().unwrap().as_slice(), extreme(&items, true).as_slice());
    });
}

#[test]
fn the_first_of_two_zeros_wins_wherever_they_are() {
    let stream = stream();
    for (len, first, second) in [(2, 0, 1), (600, 3, 4), (40_000, 130, 520), (40_000, 9_000, 39_999)] {
        for zero in [0.0f32, -0.0] {
            let mut items = vec![f32::NAN; len];
            (items[first], items[second]) = (zero, -zero);
            let items = upload(&stream, &items);
            assert_same_bits(
                &[items.min().get().unwrap().unwrap(), items.max().get().unwrap().unwrap()],
                &[zero; 2],
            );
        }
    }
}

#[test]
fn extremes_of_nothing_and_of_nan() {
    let stream = stream();
    let empty = DeviceVec::<f64>::new(&stream);
    assert_eq!((empty.min().get(), empty.max().get()), (Ok(None), Ok(None)));
    assert_eq!(empty.min().unwrap_or(-2.5).to_device().unwrap().get(), Ok(-2.5));
    assert_eq!(upload(&stream, &[4i8, -3]).min().unwrap_or(9).get(), Ok(-3));
    assert!(upload(&stream, &[f32::NAN; 3]).max().get().unwrap().unwrap().is_nan());
}

#[test]
fn sum_as_widens() {
    fn check<T: TestNumber + SumAs<Wide>, Wide: TestNumber>(stream: &Stream) {
        let items = whole::<T>(40_001, &mut rng());
        assert_eq!(upload(stream, &items).sum_as::<Wide>().get(), Ok(total(&items)));
    }
    macro_rules! check {
        ($($narrow:ty => $($wide:ty),*;)*) => {
            let stream = stream();
            $($(check::<$narrow, $wide>(&stream);)*)*
        };
    }
    check! {
        u8 => i8, u16, i32, u64; i8 => i16, u32, i64;
        u16 => u32, usize; i16 => i32, isize;
        u32 => u64, i64; i32 => i64, u64; i64 => u64;
        f16 => f16, f32, f64; bf16 => f32, f64; f32 => f64;
    }
}

#[test]
fn wide_float_sums_keep_what_narrow_ones_round_away() {
    let stream = stream();
    let items = upload(&stream, &[16_777_216f32, 1.0]);
    assert_eq!((items.sum().get(), items.sum_as::<f64>().get()), (Ok(16_777_216.0), Ok(16_777_217.0)));
    // Added as f16, the total would stop growing at 2,048.
    assert_eq!(
        DeviceVec::filled(&stream, f16::ONE, 60_000).unwrap().sum().get(),
        Ok(f16::from_f32(60_000.0))
    );
}

#[test]
fn float_sums_depend_only_on_the_items() {
    let (stream, mut random) = (stream(), rng());
    let items: Vec<f32> = (0..scaled(100_003, 10_000_003)).map(|_| random.f32()).collect();
    let reference = upload(&Device::emulator().stream(), &items).sum().get().unwrap();
    let exact: f64 = items.iter().map(|&item| f64::from(item)).sum();
    assert!((f64::from(reference) / exact - 1.0).abs() < 1e-6);
    for offset in 0..scaled(5, 20) {
        assert_eq!(Guarded::new(&stream, &items, offset).view().sum().get(), Ok(reference));
    }
}

#[test]
fn a_result_goes_only_to_its_slot() {
    let stream = stream();
    let (items, mut totals) = (upload(&stream, &[5u32, 8, 13]), upload(&stream, &[99u32; 4]));
    items.sum().write_to(&mut totals.slice_mut(2..3)).unwrap();
    items.slice(..0).sum().write_to(&mut totals.slice_mut(0..1)).unwrap();
    assert_eq!(items.sum().write_to(&mut totals), Err(Error::LengthMismatch { expected: 1, found: 4 }));
    assert_eq!(totals.to_vec().unwrap(), [0, 99, 26, 99]);
    assert_eq!(items.sum().to_device().unwrap().get(), Ok(26));
}

#[test]
fn results_in_quick_succession_are_whole_and_current() {
    let stream = stream();
    let mut value = DeviceValue::new(&stream, 0u64).unwrap();
    for round in 1..scaled(20, 20_000) as u64 {
        let both_words = round.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        value.set(both_words).unwrap();
        assert_eq!((value.sum().get(), value.slice(..0).max().get()), (Ok(both_words), Ok(None)));
    }
}
