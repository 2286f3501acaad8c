use itertools::Itertools;
use upthrust::Error;
use upthrust::prelude::*;

use crate::gpu::tables::{self as gpu, ColumnArgs, ScalingArgs};
use crate::many;
use crate::support::groups::*;
use crate::support::*;

#[test]
fn a_table_is_one_argument_and_a_bitmap_is_a_mask() {
    check_property(20_000, |len, offset, random| {
        let (stream, values) = (stream(), many(len, random, |random| random.u32(..)));
        let bytes = many((offset + len).div_ceil(8), random, |random| random.u8(..));
        let (on_device, validity) = (upload(&stream, &values), upload(&stream, &bytes));
        let (factor, mut out) = (DeviceValue::new(&stream, 3).unwrap(), Guarded::blank(&stream, len, offset));
        let column = ColumnArgs { values: &on_device, validity: &validity, offset };
        gpu::scale_valid(ScalingArgs { column, factor: &factor, out: &mut out.view_mut() }).run().unwrap();
        let valid = values.iter().zip(offset..).filter(|(_, bit)| bytes[bit / 8] >> (bit % 8) & 1 == 1);
        out.assert_holds(&valid.map(|(value, _)| value.wrapping_mul(3)).collect_vec());
    });
}

#[test]
fn a_short_bitmap_is_a_fault() {
    let stream = stream();
    let (values, validity, mut out) =
        (upload(&stream, &[1; 8]), upload(&stream, &[255]), upload(&stream, &[0; 8]));
    let (column, factor) = (
        ColumnArgs { values: &values, validity: &validity, offset: 1 },
        DeviceValue::new(&stream, 3).unwrap(),
    );
    gpu::scale_valid(ScalingArgs { column, factor: &factor, out: &mut out }).run().unwrap();
    assert_fault!(out.to_vec(), IndexOutOfRange { index: 1, len: 1 });
}

#[test]
fn a_constant_picks_its_instance() {
    let (mut single, mut triple) = (upload(&stream(), &[[1], [2]]), upload(&stream(), &[[1, 2, 3]]));
    gpu::reverse_each(&mut single).run().and(gpu::reverse_each(&mut triple).run()).unwrap();
    assert_eq!((single.to_vec(), triple.to_vec()), (Ok(vec![[1], [2]]), Ok(vec![[3, 2, 1]])));
}

fn add_up(items: &mut [u32], offsets: &[usize]) {
    for (index, row) in ranges(offsets).enumerate() {
        items[row].iter_mut().fold(index as u32, |total, item| {
            *item = total.wrapping_add(*item);
            *item
        });
    }
}

#[test]
fn each_row_is_written_once() {
    check_property(10_000, |len, offset, random| {
        let (stream, mut items, offsets) =
            (stream(), many(len, random, |random| random.u32(..)), sliced(&offsets(len, random), random));
        let mut on_device = Guarded::new(&stream, &items, offset);
        gpu::add_up_rows(&mut on_device.view_mut(), 1 + offset).run().unwrap();
        gpu::add_up_rows_at(&mut on_device.view_mut(), &upload(&stream, &offsets)).run().unwrap();
        add_up(&mut items, &every(1 + offset, len));
        add_up(&mut items, &offsets);
        on_device.assert_holds(&items);
    });
}

#[test]
fn rows_that_would_overlap_are_not_touched() {
    let stream = stream();
    let mut items = upload(&stream, &[1; 6]);
    assert!(matches!(gpu::add_up_rows(&mut items, 0).run(), Err(Error::BadParameter { .. })));
    for offsets in [[0, 4, 2, 6], [0, 2, 4, 7]] {
        gpu::add_up_rows_at(&mut items, &upload(&stream, &offsets)).run().unwrap();
        assert!(matches!(items.to_vec(), Err(Error::BadOffset { .. })));
        assert_eq!(items.clear_fault().and_then(|()| items.to_vec()), Ok(vec![1; 6]));
    }
}

#[test]
fn a_slice_is_a_slice_inside_a_closure() {
    check_property(5000, |len, offset, random| {
        let (stream, offsets) = (stream(), offsets(len, random));
        let [text, word] = [len, offset % 4].map(|len| many(len, random, |random| random.u8(..2)));
        let expected = ranges(&offsets).map(|range| &text[range]).map(|string| {
            let count = string.iter().enumerate().filter(|&(at, &letter)| letter == 1 || at > 0).count();
            (string.cmp(&word) as i8, count, string.ends_with(&word))
        });
        let found =
            gpu::study(&upload(&stream, &text), &upload(&stream, &offsets), &upload(&stream, &word)).to_vec();
        assert!(found.unwrap().into_iter().eq(expected));
    });
}

#[test]
fn a_tree_is_summed_from_its_leaves() {
    check_property(20_000, |len, _, random| {
        let (stream, leaves) = (stream(), many(len, random, |random| random.u32(..)));
        let (mut sums, mut visits) = (upload(&stream, &vec![0; 2 * len]), upload(&stream, &vec![0; len]));
        gpu::sum_tree(&upload(&stream, &leaves), &mut sums, &mut visits).run().unwrap();
        let mut expected = [vec![0; len], leaves].concat();
        (1..len)
            .rev()
            .for_each(|node| expected[node] = expected[2 * node].wrapping_add(expected[2 * node + 1]));
        assert_same_bits(&sums.to_vec().unwrap(), &expected);
    });
}
