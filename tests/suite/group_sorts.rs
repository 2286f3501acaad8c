//! Sorts and argsorts of groups.

use itertools::Itertools;
use upthrust::prelude::*;

use crate::support::groups::*;
use crate::support::oracles::*;
use crate::support::*;

for_types!(sorts: u8, f16, i32, f64);
for_types!(each_method_takes_its_lengths: i8, bf16, f32, u64);

fn sorts<T: TestNumber>() {
    check_property(22_000, |len, offset, random| {
        let (stream, items, listed) = (stream(), mixed::<T>(len, random), offsets(len, random));
        let ((runs, labels), chunk_len, kind) =
            (labelled(&listed), [2, 77, 6000][offset % 3], random.usize(..3));
        let (on_device, keys, offsets) = (
            upload(&stream, &listed),
            upload(&stream, &labels),
            [&listed, &runs, &every(chunk_len, len)][kind].clone(),
        );
        let (order, compare) = any_order::<T>(random);
        let expected = argsorted_groups(&items, &offsets, usize::MAX, compare);

        for value_bytes in [0, [4, 8][offset % 2]] {
            let mut sorted = Guarded::new(&stream, &items, offset);
            let mut view = sorted.view_mut();
            let groups = match kind {
                0 => view.chunks_at_mut(&on_device),
                1 => view.chunk_by_key_mut(&keys),
                _ => view.chunks_mut(chunk_len),
            };
            let indices = Vec::from_iter(0..len);
            let (mut wide, mut short) =
                (Guarded::new(&stream, &indices, 1), Guarded::new(&stream, &narrow(&indices), 1));
            match value_bytes {
                0 => groups.sort_in(order).unwrap(),
                4 => groups
                    .sort_with_values_in(&mut short.view_mut(), order)
                    .map(|()| short.assert_holds(&narrow(&expected)))
                    .unwrap(),
                _ => groups
                    .sort_with_values_in(&mut wide.view_mut(), order)
                    .map(|()| wide.assert_holds(&expected))
                    .unwrap(),
            }
            sorted.assert_holds(&Vec::from_iter(expected.iter().map(|&index| items[index])));
        }
    });
}

/// Around the lengths up to which a tile sorts by insertion, and a warp mends a group that two tiles share.
#[test]
fn short_groups_are_sorted_stably() {
    let (stream, mut random) = (stream(), rng());
    for chunk_len in [3, 20, 32, 33, 48, 49] {
        let items = Vec::from_iter((0..scaled(9000, 900_000)).map(|_| random.u32(..9)));
        let mut expected = Vec::from_iter(0..items.len());
        let (mut keys, mut indices) = (upload(&stream, &items), upload(&stream, &expected));
        keys.chunks_mut(chunk_len).sort_with_values(&mut indices).unwrap();
        expected.chunks_mut(chunk_len).for_each(|chunk| chunk.sort_by_key(|&index| items[index]));
        assert_same_bits(&indices.to_vec().unwrap(), &expected);
    }
}

/// Room for millions of items makes the sort find its cuts in a step of their own, however few of them count.
#[test]
fn a_tile_takes_part_in_the_merges_of_two_groups() {
    let (stream, room, chunk_len) = (stream(), 3_000_000, 11_003);
    let mut items = mixed::<u32>(scaled(40_000, room), &mut rng());
    let (mut on_device, count) = (upload(&stream, &items), DeviceValue::new(&stream, items.len()).unwrap());
    on_device.resize(room, 0).unwrap();
    on_device.take_mut(&count).chunks_mut(chunk_len).sort().unwrap();
    items.chunks_mut(chunk_len).for_each(<[u32]>::sort);
    assert_same_bits(&on_device.slice(..items.len()).to_vec().unwrap(), &items);
}

/// On both sides of the lengths at which a block's radix sort, and then Onesweep, take over. The last cuts have all three.
fn each_method_takes_its_lengths<T: TestNumber>() {
    let (stream, mut random, long) = (stream(), rng(), scaled(9001, 300_001));
    let ragged = [2, 0, 700, 3100, 1, 4096, long, 30, 4097, 0];
    let ragged = ragged.iter().scan(5, |end, len| Some(std::mem::replace(end, *end + len))).collect_vec();
    for chunk_len in [255, 256, 513, 1024, 3072, 3073, 4096, 4097, long, 0] {
        let len = if chunk_len == 0 {
            ragged[9] + 3
        } else {
            scaled(1, 37) * chunk_len + random.usize(..=chunk_len)
        };
        let (items, (order, compare)) = (mixed::<T>(len, &mut random), any_order::<T>(&mut random));
        let offsets = if chunk_len == 0 { with_lone_items(&ragged, len) } else { every(chunk_len, len) };
        let expected = argsorted_groups(&items, &offsets, usize::MAX, compare);
        let (mut on_device, cuts) = (Guarded::new(&stream, &items, len % 3), upload(&stream, &ragged));

        let (view, mut out) = (on_device.view(), Guarded::blank(&stream, len + 1, 1));
        let groups = if chunk_len == 0 { view.chunks_at(&cuts) } else { view.chunks(chunk_len) };
        if random.bool() {
            groups.argsort_in(order).write_to(&mut out.view_mut()).unwrap();
            out.assert_holds(&expected);
        } else {
            groups.local_indices().argsort_in(order).write_to(&mut out.view_mut()).unwrap();
            let starts = ranges(&offsets).flat_map(|group| std::iter::repeat_n(group.start, group.len()));
            out.assert_holds(&expected.iter().zip(starts).map(|(index, start)| index - start).collect_vec());
        }

        let (mut view, mut values) =
            (on_device.view_mut(), upload(&stream, &narrow(&(0..len).collect_vec())));
        let groups = if chunk_len == 0 { view.chunks_at_mut(&cuts) } else { view.chunks_mut(chunk_len) };
        if random.bool() {
            groups.sort_in(order).unwrap();
        } else {
            groups.sort_with_values_in(&mut values, order).unwrap();
            assert_same_bits(&values.to_vec().unwrap(), &narrow(&expected));
        }
        on_device.assert_holds(&gather(&items, &expected));
    }
}

/// Many chunks take narrow blocks, or a merge sort in place of counting. A block skips the bytes that do not vary in its chunk.
#[test]
fn many_chunks_whose_keys_vary_in_some_bytes() {
    let (stream, mut random) = (unchecked_device().new_stream().unwrap(), rng());
    for (chunks, chunk_len) in
        [(400, 513), (scaled(3, 900), 1024), (9, 2500), (scaled(9, 3000), 200), (scaled(9, 90_000), 7)]
    {
        let mut items = Vec::new();
        for _ in 0..chunks {
            let varying = u32::from_le_bytes([(); 4].map(|()| [0, 0, 0x80, 0xff][random.usize(..4)]));
            // Each run of a warp's length has bits of its own, so some bytes differ only between the warps.
            let (common, between) = (random.u32(..), [0, 0x100_0100][random.usize(..2)]);
            items.extend(
                (0..chunk_len as u32)
                    .map(|at| common ^ random.u32(..) & varying ^ (between * (at / 320 % 2))),
            );
        }
        items.truncate(items.len() - random.usize(..chunk_len));
        let expected = argsorted_groups(&items, &every(chunk_len, items.len()), usize::MAX, |a, b| a.cmp(&b));
        let mut on_device = upload(&stream, &items);
        assert_same_bits(&on_device.chunks(chunk_len).argsort().to_vec().unwrap(), &expected);
        on_device.chunks_mut(chunk_len).sort().unwrap();
        assert_same_bits(&on_device.to_vec().unwrap(), &gather(&items, &expected));
    }
}

#[test]
fn values_may_be_of_any_size() {
    fn check<const BYTES: usize>() {
        let (stream, mut random, len) = (stream(), rng(), scaled(6000, 500_000));
        let (keys, values) = (mixed::<i32>(len, &mut random), records::<BYTES>(len, &mut random));
        let cuts = offsets(len, &mut random);
        let (mut on_device, mut moved) = (upload(&stream, &keys), Guarded::new(&stream, &values, 1));
        let wrong = upload(&stream, &[0, len, 3]);
        on_device.chunks_at_mut(&wrong).sort_with_values(&mut moved.view_mut()).unwrap();
        assert_fault!(stream.synchronize(), BadOffset { index: 2 });
        on_device.clear_fault().and(moved.view_mut().clear_fault()).unwrap();
        moved.assert_holds(&values);

        on_device.chunks_at_mut(&upload(&stream, &cuts)).sort_with_values(&mut moved.view_mut()).unwrap();
        let expected = argsorted_groups(&keys, &cuts, usize::MAX, |a, b| a.cmp(&b));
        moved.assert_holds(&gather(&values, &expected));
        assert_same_bits(&on_device.to_vec().unwrap(), &gather(&keys, &expected));
    }
    check::<1>();
    check::<4>();
    check::<21>();
}
