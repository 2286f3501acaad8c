//! The least and greatest items, of a slice and of its groups, and the item at one place in the order.

use itertools::Itertools;
use upthrust::Error;
use upthrust::prelude::*;

use crate::support::groups::*;
use crate::support::oracles::*;
use crate::support::*;

for_types!(as_a_stable_sort_has_them: u8, f16, f32, i64);

fn as_a_stable_sort_has_them<T: TestNumber>() {
    check_property(scaled(60_000, 10_000), |len, offset, random| {
        let (stream, mut items, (order, compare)) =
            (stream(), mixed::<T>(len, random), any_order::<T>(random));
        // Then all the least items are in a few neighbouring tiles.
        if offset % 4 == 0 {
            sort_in_place(&mut items);
            items.reverse();
        }
        let (input, sorted) = (Guarded::new(&stream, &items, offset), argsorted(&items, compare));
        for k in [random.usize(..3), random.usize(..200), random.usize(..len + 9) / [1, 20][offset % 2]] {
            let (indices, values) = input.view().k_smallest_in(k, order).unzip().unwrap();
            assert_same_bits(&indices.to_vec().unwrap(), &sorted[..k.min(len)]);
            assert_same_bits(
                &values.to_vec().unwrap(),
                &sorted.iter().take(k).map(|&index| items[index]).collect_vec(),
            );
        }
        sort_in_place(&mut items);
        for index in [0, random.usize(..=len), len.saturating_sub(1)].into_iter().filter(|&index| index < len)
        {
            assert_same_bits(&[input.view().select_nth(index).get().unwrap()], &[items[index]]);
        }
    });
}

/// Logits as users have them: normal, rising, mostly masked, all equal, or with NaNs and zeros of both signs.
fn logits(kind: usize, len: usize, random: &mut fastrand::Rng) -> Vec<f32> {
    let odd = [f32::NAN, -f32::NAN, 0.0, -0.0, -1.0];
    Vec::from_iter((0..len).map(|index| match kind % 5 {
        0 => (0..4).map(|_| random.f32() - 0.5).sum::<f32>() * 5.0,
        1 => index as f32,
        2 => [f32::NEG_INFINITY, random.f32()][usize::from(random.u8(..) == 0)],
        3 => 0.25,
        _ => odd[random.usize(..5)],
    }))
}

#[track_caller]
fn check_largest(groups: upthrust::Groups<'_, f32>, items: &[f32], offsets: &[usize], k: usize) {
    let expected = argsorted_groups(items, offsets, k, |a, b| b.total_cmp(&a));
    let starts = ranges(offsets).flat_map(|group| std::iter::repeat_n(group.start, group.len().min(k)));
    let (indices, values) = groups.local_indices().k_largest(k).unzip().unwrap();
    assert_same_bits(
        &indices.to_vec().unwrap(),
        &expected.iter().zip(starts).map(|(at, start)| at - start).collect_vec(),
    );
    assert_same_bits(&values.to_vec().unwrap(), &gather(items, &expected));
}

/// On both sides of each length and `k` at which a thread, a warp, a block, several blocks or a radix select takes over.
#[test]
fn rows_of_logits() {
    let (stream, mut random) = (stream(), rng());
    let shapes: [(usize, &[usize]); 8] = [
        (2, &[1, 2]),
        (32, &[8, 9]),
        (33, &[1, 33]),
        (1024, &[8, 50, 256, 257]),
        (1025, &[1, 1025]),
        (2049, &[2048, 2049]),
        (9001, &[50, 256, 2049]),
        (scaled(27_003, 151_936), &[8, 2048, 5000]),
    ];
    let mut kind = random.usize(..5);
    for (row_len, ks) in shapes {
        for &k in ks {
            for _ in 0..scaled(1, 5) {
                kind += 1;
                let rows = (scaled(2_000, 1_500_000) / row_len).clamp(1, 5000);
                let items = logits(kind, rows * row_len + random.usize(..row_len), &mut random);
                let input = Guarded::new(&stream, &items, kind % 2);
                check_largest(input.view().chunks(row_len), &items, &every(row_len, items.len()), k);
            }
        }
    }
}

/// Among so many rows, a thread or a warp takes each. A length on the device leaves the plan to the device.
#[test]
fn thousands_of_rows() {
    let (stream, mut random) = (unchecked_device().new_stream().unwrap(), rng());
    let shapes = [
        (8200, 5, 3),
        (300, 70, 16),
        (1100, 300, 50),
        (1100, 33, 33),
        (4100, scaled(40, 5001), 8),
        (scaled(1, 1100), 1000, 256),
    ];
    for (kind, (rows, row_len, k)) in shapes.into_iter().enumerate() {
        let items = logits(kind, rows * row_len - random.usize(..row_len), &mut random);
        let (input, count) = (upload(&stream, &items), DeviceValue::new(&stream, items.len()).unwrap());
        check_largest(input.chunks(row_len), &items, &every(row_len, items.len()), k);
        if scaled(kind, 0) < 2 {
            check_largest(input.take(&count).chunks(row_len), &items, &every(row_len, items.len()), k);
        }
    }
}

/// A sample of just the greatest items admits too few, and a sample of the least fills a block's buffer again and again.
#[test]
fn a_row_may_be_built_to_fool_the_sample() {
    let (stream, mut random) = (stream(), rng());
    for (len, sampled) in [9000, 30_000].into_iter().cartesian_product([100.0, -100.0]) {
        let mut items = logits(0, len, &mut random);
        for nth in 0..1024 {
            items[upthrust_kernels::grid::select::sampled_index(nth, 10, len as u32, 0) as usize] += sampled;
        }
        check_largest(upload(&stream, &items).chunks(len), &items, &[0, len], 300);
    }
}

#[test]
fn groups_of_every_size_side_by_side() {
    let (stream, mut random) = (stream(), rng());
    let lens = [3, 0, 8200, 1, 40, 1500, 0, 300, scaled(19_000, 3_000_000), 2, 2400];
    let offsets = Vec::from_iter(lens.iter().scan(0, |end, len| {
        *end += len;
        Some(*end)
    }));
    let cuts = upload(&stream, &offsets);
    for (kind, k) in [(0, 5), (1, 50), (3, 300), (4, 2048), (2, 2049), (0, 9000)] {
        let items = logits(kind, offsets[offsets.len() - 1] + 7, &mut random);
        check_largest(upload(&stream, &items).chunks_at(&cuts), &items, &offsets, k);
    }
}

/// Such a row has a round that combines splits, or a filter of candidates. With a length on the device, the sample
/// can be too short for that filter.
#[test]
fn one_long_row() {
    let (stream, mut random) = (unchecked_device().new_stream().unwrap(), rng());
    let (short, long) = (scaled(170_000, 9_000_000), scaled(1 << 21, 1 << 24) + 77);
    let cases = [
        (0, short, short, 2048),
        (2, long, long, 40),
        (0, long, long, 3000),
        (1, long, 50_000, 3000),
        (3, long, 99_000, 2500),
        (4, long, 4000, 3000),
    ];
    for (kind, capacity, len, k) in cases {
        let items = logits(kind, capacity, &mut random);
        let (input, count) = (upload(&stream, &items), DeviceValue::new(&stream, len).unwrap());
        let first = (0..len).k_smallest_by(k, |&a, &b| items[b].total_cmp(&items[a]).then(a.cmp(&b)));
        let (indices, _) = input.take(&count).k_largest(k).unzip().unwrap();
        assert_same_bits(&indices.to_vec().unwrap(), &first.collect_vec());
    }
}

#[test]
fn scratch_follows_k_and_not_the_input() {
    let items = DeviceVec::<f32>::zeros(&stream(), 1 << 22).unwrap();
    for (row_len, k, most) in
        [(2, 1, 0), (4096, 2048, 0), (1 << 16, 50, 1 << 20), (1 << 22, 1, 1 << 14), (1 << 22, 4096, 1 << 21)]
    {
        assert!(items.chunks(row_len).k_largest(k).scratch_bytes().unwrap() <= most, "{row_len}, {k}");
    }
}

#[test]
fn a_length_on_the_device_may_be_below_k() {
    let stream = stream();
    let items = upload(&stream, &(0..20_000i64).collect_vec());
    for (len, expected) in
        [(0, vec![]), (2, vec![(1, 1), (0, 0)]), (9001, vec![(9000, 9000), (8999, 8999), (8998, 8998)])]
    {
        assert_eq!(items.take(&DeviceValue::new(&stream, len).unwrap()).k_largest(3).to_vec(), Ok(expected));
    }
    assert_eq!(
        items.select_nth(20_000).get(),
        Err(Error::OutOfBounds { start: 20_000, end: 20_001, len: 20_000 })
    );
    let count = DeviceValue::new(&stream, 7).unwrap();
    assert_fault!(items.take(&count).select_nth(7).get(), IndexOutOfRange { index: 7, len: 7 });
    assert_eq!(items.slice(..3).k_smallest(usize::MAX).to_vec().unwrap().len(), 3);
}
