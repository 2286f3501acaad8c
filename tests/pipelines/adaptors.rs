use upthrust::prelude::*;

use crate::gpu::adaptors as gpu;
use crate::many;
use crate::support::*;

#[test]
fn a_range_counts_from_its_start() {
    let stream = stream();
    for (start, end) in
        [(0, 0), (5, -5), (-3, 4), (-4000, 5001), (i32::MAX - 2, i32::MAX), (i32::MIN, i32::MIN + 2)]
    {
        let expected: Vec<_> = (start..end).map(|number| i64::from(number).pow(2)).collect();
        assert_eq!(gpu::squares(start, end).on(&stream).to_vec().unwrap(), expected);
    }
}

#[test]
fn functions_of_one_name_are_told_apart() {
    assert_eq!(gpu::inner::squares(4).on(&stream()).to_vec().unwrap(), [0, 1, 4, 9]);
}

#[test]
fn chain_and_repeat() {
    check_property(5000, |len, offset, random| {
        let (items, count) = (many(len, random, |random| random.u16(..)), random.usize(..70));
        let on_device = Guarded::new(&stream(), &items, offset);
        assert!(
            gpu::padded(&on_device.view(), 7, count).to_vec().unwrap()
                == [vec![7; count], items, vec![7; count]].concat()
        );
    });
}

#[test]
fn skip_and_take() {
    check_property(20_000, |len, offset, random| {
        let (stream, items) = (stream(), many(len, random, |random| random.u32(..)));
        let on_device = Guarded::new(&stream, &items, offset);
        for (skip, take) in [
            (0, len),
            (4 - offset % 4, usize::MAX),
            (random.usize(..=len), random.usize(..=len)),
            (usize::MAX, 1),
        ] {
            let mut out = Guarded::blank(&stream, len, offset / 8);
            gpu::window(&on_device.view(), skip, take).write_to(&mut out.view_mut()).unwrap();
            out.assert_holds(&items.iter().copied().skip(skip).take(take).collect::<Vec<_>>());
        }
    });
}

#[test]
fn enumerate_rev_and_step_by() {
    check_property(9000, |len, offset, random| {
        let items = many(len, random, |random| random.u32(..));
        let on_device = Guarded::new(&stream(), &items, offset);
        for step in [1, 2, 7, usize::MAX] {
            let (indices, values) = gpu::backwards(&on_device.view(), offset, step).unzip().unwrap();
            let expected = items.iter().copied().enumerate().rev().skip(offset).step_by(step).unzip();
            assert!((indices.to_vec().unwrap(), values.to_vec().unwrap()) == expected);
        }
    });
}

#[test]
fn pairs_are_neighbours() {
    let stream = stream();
    for len in lengths_around(&[2048]) {
        let items = many(len, &mut rng(), |random| random.u32(..));
        let expected: Vec<_> =
            items.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]).wrapping_mul(2)).collect();
        assert!(gpu::differences(&upload(&stream, &items)).to_vec().unwrap() == expected);
    }
}

#[test]
fn eight_columns_zip_and_unzip() {
    let (stream, random) = (stream(), &mut rng());
    for len in [0, 1, 1000, scaled(3001, 300_001)] {
        let (bytes, words, longs) = (
            many(len, random, |r| r.u8(..)),
            many(len, random, |r| r.u32(..)),
            many(len, random, |r| r.u64(..)),
        );
        let inputs = (upload(&stream, &bytes), upload(&stream, &words), upload(&stream, &longs));
        let out = gpu::eight_wide(&inputs.0, &inputs.1, &inputs.2).unzip().unwrap();
        assert!(
            out.0.to_vec().unwrap() == bytes
                && out.1.to_vec().unwrap() == words
                && out.2.to_vec().unwrap() == longs
        );
        assert!(out.3.to_vec().unwrap().into_iter().eq(words.iter().map(|word| word.wrapping_mul(2))));
        assert!(out.4.to_vec().unwrap().into_iter().eq(0..len) && out.5.to_vec().unwrap() == vec![true; len]);
        assert!(out.6.to_vec().unwrap().iter().eq(bytes.iter().rev()) && out.7.to_vec().unwrap() == longs);
    }
}

#[test]
fn zipped_slices_may_differ_in_size_and_alignment() {
    let (stream, random, len) = (stream(), &mut rng(), scaled(4100, 1_000_003));
    let (bytes, factors) = (many(len, random, |r| r.u8(..)), many(len, random, |r| r.u32(..)));
    let expected: Vec<_> =
        bytes.iter().zip(&factors).map(|(&byte, &factor)| u64::from(byte) * u64::from(factor)).collect();
    for [first, second, third] in [[0, 0, 0], [4, 4, 2], [1, 0, 0], [0, 2, 0], [0, 0, 1]] {
        let (bytes, factors) =
            (Guarded::new(&stream, &bytes, first), Guarded::new(&stream, &factors, second));
        let mut out = Guarded::blank(&stream, len, third);
        gpu::scaled_bytes(&bytes.view(), &factors.view()).write_to(&mut out.view_mut()).unwrap();
        out.assert_holds(&expected);
    }
}

#[test]
fn gather() {
    check_property(9000, |len, offset, random| {
        let (stream, table) = (stream(), many(1 + offset * 50, random, |random| random.u64(..)));
        let indices = many(len, random, |random| random.u32(..table.len() as u32));
        let (expected, table): (Vec<_>, _) =
            (indices.iter().map(|&index| table[index as usize]).collect(), upload(&stream, &table));
        assert!(
            gpu::looked_up(&Guarded::new(&stream, &indices, offset / 4 * 2).view(), &table).to_vec().unwrap()
                == expected
        );
        let signed: Vec<_> = indices.into_iter().map(i64::from).collect();
        assert!(gpu::looked_up(&upload(&stream, &signed), &table).to_vec().unwrap() == expected);
    });
}

#[test]
fn filter_keeps_order() {
    let stream = stream();
    for (len, limit) in
        lengths_around(&[512, 4096]).into_iter().zip([0, u32::MAX, 1 << 31, 1 << 25].into_iter().cycle())
    {
        let mut items = many(len, &mut rng(), |random| random.u32(..));
        let on_device = upload(&stream, &items);
        items.retain(|&item| item < limit);
        assert!(gpu::below(&on_device, limit).to_vec().unwrap() == items);
        assert!(gpu::below(&on_device, limit).collect().unwrap().to_vec().unwrap() == items);
    }
}

#[test]
fn what_is_kept_may_be_larger_than_what_is_read() {
    check_property(9000, |len, offset, random| {
        let items = many(len, random, |random| random.u8(..));
        let (indices, rests) =
            gpu::odd_places(&Guarded::new(&stream(), &items, offset).view()).unzip().unwrap();
        let kept = items.iter().enumerate().filter(|&(_, &item)| item % 2 == 1 && item >= 50);
        let expected = kept.map(|(index, &item)| (index, [u32::from(item) - 50; 5])).unzip();
        assert!((indices.to_vec().unwrap(), rests.to_vec().unwrap()) == expected);
    });
}

#[test]
fn iter_mut_changes_items_in_place() {
    check_property(9000, |len, offset, random| {
        let (stream, x, y) =
            (stream(), many(len, random, fastrand::Rng::f32), many(len, random, fastrand::Rng::f32));
        for offset in [0, offset] {
            let mut on_device = Guarded::new(&stream, &y, offset);
            gpu::saxpy(&mut on_device.view_mut(), 0.3, &upload(&stream, &x)).run().unwrap();
            on_device.assert_holds(&y.iter().zip(&x).map(|(y, x)| y + 0.3 * x).collect::<Vec<_>>());
        }
    });
}

#[test]
fn mutable_items_take_adaptors_too() {
    check_property(9000, |len, offset, random| {
        let (stream, mut left, mut right) =
            (stream(), many(len, random, |r| r.u8(..)), many(len, random, |r| r.u8(..)));
        let mut on_device = (Guarded::new(&stream, &left, offset), Guarded::new(&stream, &right, 0));
        gpu::swap_odd(&mut on_device.0.view_mut(), &mut on_device.1.view_mut()).run().unwrap();
        left.iter_mut()
            .zip(right.iter_mut().rev())
            .filter(|(left, _)| **left % 2 == 1)
            .for_each(|(a, b)| std::mem::swap(a, b));
        on_device.0.assert_holds(&left);
        on_device.1.assert_holds(&right);
    });
}

#[test]
fn the_first_of_a_run_survives() {
    check_property(9000, |len, _, random| {
        let (stream, items) =
            (stream(), many(len, random, |random| [random.u16(..2), random.u16(..), random.u16(..9) / 8]));
        let (mut on_device, mut indices) =
            (upload(&stream, &items), upload(&stream, &Vec::from_iter(0..len)));
        let mut expected = Vec::from_iter(items.into_iter().enumerate());
        expected.dedup_by_key(|(_, item)| (item[0], item[2]));
        let expected = expected.into_iter().unzip();

        let (starts, firsts) = gpu::run_starts(&on_device).unzip().unwrap();
        assert!((starts.to_vec().unwrap(), firsts.to_vec().unwrap()) == expected);
        let kept = gpu::keep_run_starts(&mut on_device, &mut indices).get().unwrap();
        assert!(
            (indices.slice(..kept).to_vec().unwrap(), on_device.slice(..kept).to_vec().unwrap()) == expected
        );
    });
}

#[test]
fn only_the_first_item_has_no_previous() {
    check_property(20_000, |len, offset, random| {
        let items = many(len, random, |random| random.u32(..1 << 31));
        let rises = items.windows(2).filter(|pair| pair[0] < pair[1]).count() + usize::from(len > 0);
        assert_eq!(gpu::count_rises(&Guarded::new(&stream(), &items, offset / 8).view()).get(), Ok(rises));
    });
}

#[test]
fn any_type_is_filled_and_reversed() {
    check_property(9000, |len, offset, _| {
        let mut items = Guarded::blank(&stream(), len, offset / 8);
        gpu::number(&mut items.view_mut()).run().unwrap();
        gpu::reverse(&mut items.view_mut()).run().unwrap();
        items.assert_holds(&Vec::from_iter((0..len).rev().map(|index| [index as u8, (index >> 8) as u8, 7])));
    });
}
