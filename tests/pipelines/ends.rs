use upthrust::f16;
use upthrust::prelude::*;

use crate::gpu::{compose, ends as gpu};
use crate::support::*;
use crate::{affine_maps, many, running};

macro_rules! sums {
    ($($type:ident),*) => {$(
        #[test]
        fn $type() {
            check_property(20_000, |len, offset, random| {
                let (stream, items, flags) = (stream(), whole::<$type>(len, random), many(len, random, fastrand::Rng::bool));
                let total = items.iter().zip(&flags).filter(|(_, flag)| **flag).map(|(item, _)| item.to_whole()).sum();
                let sum = gpu::dot(&Guarded::new(&stream, &items, offset / 4 * 4).view(), &upload(&stream, &flags)).get();
                assert_eq!(sum, Ok(<$type>::from_whole(total)));
            });
        }
    )*};
}

mod one_pipeline_sums_each_of_its_types {
    use super::*;
    sums!(f32, f64, u8, i64, f16);
}

#[test]
fn product_and_count_see_only_what_is_kept() {
    let stream = stream();
    for len in lengths_around(&[4096]) {
        let items = many(len, &mut rng(), |random| random.u64(..));
        let product = items
            .iter()
            .filter(|item| *item % 2 == 1)
            .fold(1u64, |product, &item| product.wrapping_mul(item));
        assert_eq!(gpu::odd_product(&upload(&stream, &items)).get(), Ok(product));
        assert_eq!(gpu::count_multiples(len, 7).on(&stream).get(), Ok(len.div_ceil(7)));
    }
    assert_eq!(gpu::odd_product(&upload(&stream, &[2, 4])).get(), Ok(1));
}

#[test]
#[ignore = "needs a GPU"]
fn a_range_may_be_longer_than_32_bits() {
    assert_eq!(gpu::count_multiples((1 << 33) + 1, 2).on(&gpu_stream()).get(), Ok((1 << 32) + 1));
}

#[test]
fn operands_are_not_swapped() {
    assert_eq!(gpu::composed(&upload(&stream(), &[[2, 1], [3, 0], [1, 5]])).get(), Ok(Some([6, 8])));
}

#[test]
fn reduce_and_scan_keep_operand_order() {
    check_property(40_000, |len, offset, random| {
        let (stream, maps) = (stream(), affine_maps(len, random));
        let (on_device, expected) =
            (Guarded::new(&stream, &maps, offset % 3), running([1, 0], &maps, compose));
        assert_eq!(gpu::composed(&on_device.view()).get(), Ok((len > 0).then(|| expected[len])));
        assert!(gpu::compositions(&on_device.view()).to_vec().unwrap() == expected[1..]);
        let some = maps.iter().copied().filter(|map| map[1] % 3 == 0).fold([1, 0], compose);
        assert_eq!(gpu::some_composed(&on_device.view()).get(), Ok(some));
    });
}

#[test]
fn a_scan_takes_maps_before_and_after_it() {
    check_property(9000, |len, _, random| {
        let (stream, maps) = (stream(), affine_maps(len, random));
        let (factors, terms): (Vec<_>, Vec<_>) = maps.iter().map(|&[factor, term]| (factor, term)).unzip();
        let (words, bytes) =
            gpu::earlier_compositions(&upload(&stream, &factors), &upload(&stream, &terms), [3, 4])
                .unzip()
                .unwrap();
        let expected =
            running([3, 4], &maps, compose)[..len].iter().map(|&[factor, term]| (term, factor as u8)).unzip();
        assert!((words.to_vec().unwrap(), bytes.to_vec().unwrap()) == expected);
    });
}

#[test]
fn a_pipeline_can_write_to_its_own_argument() {
    check_property(9000, |len, offset, random| {
        let (stream, lengths) = (stream(), many(len, random, |random| random.u8(..)));
        let mut out = Guarded::blank(&stream, len + 3, offset);
        gpu::offsets(&upload(&stream, &lengths), &mut out.view_mut()).run().unwrap();
        out.assert_holds(
            &running(0, &lengths.into_iter().map(u64::from).collect::<Vec<_>>(), |a, b| a + b)[..len],
        );
    });
}

#[test]
fn a_float_scan_repeats_its_bits_at_any_address() {
    let (stream, len) = (stream(), scaled(30_000, 250_000));
    let items = DeviceVec::filled(&stream, 0.1, len + 1).unwrap();
    let first = gpu::running_sum(&items.slice(..len)).to_vec().unwrap();
    assert!((first[len - 1] - len as f64 / 10.0).abs() < 1e-6);
    for run in 0..scaled(2, 100) {
        assert_same_bits(&gpu::running_sum(&items.slice(run % 2..len + run % 2)).to_vec().unwrap(), &first);
    }
}

#[test]
fn a_result_may_hold_tuples_and_options() {
    let stream = stream();
    assert_eq!(
        gpu::mean_and_count(&upload(&stream, &[1, 2, 6, u32::MAX])).get(),
        Ok((Some(1_073_741_826.0), 4))
    );
    assert_eq!(gpu::mean_and_count(&upload(&stream, &[])).get(), Ok((None, 0)));
}

#[test]
fn the_first_of_equal_extremes_wins() {
    check_property(20_000, |len, offset, random| {
        let items = mixed::<f32>(len, random);
        let on_device = Guarded::new(&stream(), &items, offset);
        let bits = |found: Option<(usize, f32)>| found.map(|(index, item)| (index, item.to_bits()));
        let all = || items.iter().copied().enumerate();
        assert_eq!(
            bits(gpu::least(&on_device.view()).get().unwrap()),
            bits(all().min_by(|a, b| a.1.total_cmp(&b.1)))
        );
        assert_eq!(
            bits(gpu::greatest(&on_device.view()).get().unwrap()),
            bits(all().min_by(|a, b| b.1.total_cmp(&a.1)))
        );
    });
}

#[test]
fn searches_give_the_first_match() {
    check_property(20_000, |len, _, random| {
        let items = many(len, random, |random| random.u32(..));
        let on_device = upload(&stream(), &items);
        for limit in [0, u32::MAX / (len as u32 + 1), 1 << 26] {
            let position = items.iter().position(|&item| item < limit);
            assert_eq!(gpu::position_below(&on_device, limit).get(), Ok(position));
            assert_eq!(gpu::find_below(&on_device, limit).get(), Ok(position.map(|index| items[index])));
            assert_eq!(gpu::any_below(&on_device, limit).get(), Ok(position.is_some()));
            assert_eq!(gpu::all_from(&on_device, limit).get(), Ok(position.is_none()));
        }
    });
}

#[test]
fn scatter_leaves_other_places_alone() {
    check_property(9000, |len, offset, random| {
        let (stream, values, mut indices) =
            (stream(), many(len, random, |random| random.u16(..)), Vec::from_iter(0..len as u32));
        random.shuffle(&mut indices);
        let (mut out, mut expected) = (Guarded::new(&stream, &vec![1; len], offset), vec![1; len]);
        gpu::scatter_even(&upload(&stream, &indices), &upload(&stream, &values), &mut out.view_mut())
            .run()
            .unwrap();
        indices
            .iter()
            .zip(&values)
            .filter(|(_, value)| *value % 2 == 0)
            .for_each(|(&index, &value)| expected[index as usize] = value);
        out.assert_holds(&expected);
    });
}

#[test]
fn one_value_of_a_repeated_index_wins() {
    let stream = stream();
    let mut out = upload(&stream, &[1, 1]);
    gpu::scatter_even(&upload(&stream, &[1, 1, 1]), &upload(&stream, &[2, 4, 6]), &mut out).run().unwrap();
    assert!(matches!(out.to_vec().unwrap()[..], [1, 2 | 4 | 6]));
}

#[test]
fn a_predicate_is_asked_once_for_each_item() {
    let stream = stream();
    for len in lengths_around(&[128, 4096]) {
        let mut random = rng();
        let mut items: Vec<_> = (0..len as u32).map(|index| index << 1 | u32::from(random.bool())).collect();
        let (mut on_device, mut calls) =
            (upload(&stream, &items), DeviceVec::zeros(&stream, len + 64).unwrap());
        let kept = gpu::retain_odd(&mut on_device, &mut calls).get().unwrap();
        items.retain(|item| item % 2 == 1);
        assert!(on_device.slice(..kept).to_vec().unwrap() == items);
        assert!(calls.to_vec().unwrap() == [vec![1; len], vec![0; 64]].concat());
    }
}

#[test]
fn retain_moves_columns_together() {
    check_property(9000, |len, _, random| {
        let stream = stream();
        let rows =
            many(len, random, |random| (random.bool(), ([0; 3].map(|_| random.u32(..)), random.u16(..))));
        let (alive, (places, ages)): (Vec<_>, (Vec<_>, Vec<_>)) = rows.iter().copied().unzip();
        let (mut alive, mut places, mut ages) =
            (upload(&stream, &alive), upload(&stream, &places), upload(&stream, &ages));
        let kept = gpu::retain_alive(&mut alive, &mut places, &mut ages).to_device().unwrap();
        let expected = rows.into_iter().filter(|row| row.0).unzip();
        let found = (places.take(&kept).to_vec().unwrap(), ages.take(&kept).to_vec().unwrap());
        assert!((alive.take(&kept).to_vec().unwrap(), found) == expected);
    });
}

#[test]
fn an_operator_sees_only_real_neighbours() {
    let stream = stream();
    for len in [1, 2, 31, 33, 255, 257, 511, 512, 513, 4097, 100_001] {
        let intervals = upload(&stream, &(0..len).map(|at| [gpu::TAG, at, at + 1]).collect::<Vec<_>>());
        let mut complaints = DeviceValue::new(&stream, 0).unwrap();
        assert_eq!(gpu::whole_interval(&intervals, &mut complaints).get(), Ok(Some([gpu::TAG, 0, len])));
        let prefixes = gpu::growing_intervals(&intervals, &mut complaints)
            .with_scratch(&Watched::default())
            .to_vec()
            .unwrap();
        assert!(prefixes.into_iter().eq((1..=len).map(|end| [gpu::TAG, 0, end])));
        assert_eq!(complaints.get(), Ok(0));
    }
}
