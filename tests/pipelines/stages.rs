use std::cmp::Reverse;

use itertools::Itertools;
use upthrust::Error;
use upthrust::prelude::*;

use crate::gpu::{compose, stages as gpu};
use crate::support::groups::*;
use crate::support::*;
use crate::{affine_maps, many, running};

fn round_totals(items: &[u32]) -> Vec<(usize, u32)> {
    let kept = items.iter().copied().filter(|item| item % 3 != 0).collect_vec();
    let totals = running(0, &kept, u32::wrapping_add).into_iter().skip(1);
    totals.enumerate().filter(|(_, total)| total % 4 == 0).collect()
}

#[test]
fn anything_can_follow_a_filter() {
    check_property(20_000, |len, offset, random| {
        let (stream, mask) = (stream(), [!0, !0, !1, 0][offset % 4]);
        let items = many(len, random, |random| random.u32(..) & mask);
        let on_device = Guarded::new(&stream, &items, offset);
        let (odd, even): (Vec<u32>, Vec<u32>) = items.iter().partition(|&item| item % 2 == 1);
        let greatest = odd.iter().copied().enumerate().sorted_by_key(|&(_, item)| Reverse(item as u8));
        assert_eq!(
            gpu::greatest_odd(&on_device.view(), 9 * offset).to_vec(),
            Ok(greatest.take(9 * offset).collect())
        );
        assert!(gpu::round_totals(&on_device.view()).to_vec().unwrap() == round_totals(&items));
        let pairs = odd.into_iter().zip(even.into_iter().rev());
        assert!(gpu::odd_beside_even(&on_device.view()).to_vec().unwrap().into_iter().eq(pairs));
    });
}

#[test]
fn groups_come_before_and_after_other_stages() {
    check_property(20_000, |len, _, random| {
        let (stream, maps, (runs, labels)) =
            (stream(), affine_maps(len, random), labelled(&offsets(len, random)));
        let longest =
            ranges(&runs).map(|run| (labels[run.start], run.len())).min_by_key(|&(_, len)| Reverse(len));
        assert_eq!(gpu::longest_run(&upload(&stream, &labels)).get(), Ok(longest));

        let kept = labels.iter().copied().zip(maps.iter().copied()).filter(|(_, map)| map[1] % 4 != 0);
        let totals =
            kept.coalesce(|a, b| if a.0 == b.0 { Ok((a.0, compose(a.1, b.1))) } else { Err((a, b)) });
        let found =
            gpu::compositions_of_kept_runs(&upload(&stream, &labels), &upload(&stream, &maps)).to_vec();
        assert!(found.unwrap().into_iter().eq(totals));
    });
}

#[test]
fn anything_can_follow_a_flat_map() {
    check_property(20_000, |len, _, random| {
        let (stream, ends) = (stream(), ranges(&offsets(len, random)).map(|range| range.len()).collect_vec());
        let (on_device, counts) = (upload(&stream, &ends), ends.iter().flat_map(|&end| 0..end).collect_vec());
        let narrow = upload(&stream, &ends.iter().map(|&end| end as u32).collect_vec());
        let odd = counts.iter().filter(|&count| count % 2 == 1);
        assert_eq!(gpu::sum_of_odd_below(&narrow).get(), Ok(odd.sum::<usize>() as u64));
        assert!(gpu::running_counts(&on_device).to_vec().unwrap() == running(0, &counts, |a, b| a + b)[1..]);
        let most = random.usize(..=2 * len);
        assert!(
            gpu::first_counts_backwards(&on_device, most)
                .to_vec()
                .unwrap()
                .iter()
                .eq(counts.iter().take(most).rev())
        );
    });
}

#[test]
fn stages_share_one_request_for_scratch() {
    let (stream, scratch, items) =
        (stream(), Watched::default(), many(9000, &mut rng(), |random| random.u32(..)));
    let (on_device, mut count) = (upload(&stream, &items), DeviceValue::new(&stream, 0).unwrap());
    let mut out = (upload(&stream, &[0; 9000]), upload(&stream, &[0; 9000]));
    let job = || gpu::round_totals(&on_device);
    job().with_scratch(&scratch).write_to_counted((&mut out.0, &mut out.1), &mut count).unwrap();
    assert_eq!(count.get(), Ok(round_totals(&items).len()));
    assert_eq!((scratch.requests(), scratch.live_blocks()), (vec![job().scratch_bytes().unwrap()], 0));
}

/// A capture refuses any wait.
#[test]
fn stages_fit_a_graph() {
    let (_turn, stream, len) = (capture_turn(), stream(), 5000);
    let (mut items, mut ends) = (upload(&stream, &vec![0; len]), upload(&stream, &[0; 3]));
    let (mut places, mut totals) = (upload(&stream, &vec![0; len]), upload(&stream, &vec![0; len]));
    let (mut count, mut sum) = (DeviceValue::new(&stream, 0).unwrap(), DeviceValue::new(&stream, 0).unwrap());
    let (mut lens, mut counts) = (upload(&stream, &[0; 2]), upload(&stream, &[0; 4]));
    // SAFETY: the stream is the test's own.
    let graph = unsafe {
        stream.capture(|| {
            gpu::round_totals(&items).write_to_counted((&mut places, &mut totals), &mut count)?;
            gpu::sum_of_odd_below(&ends).write_to(&mut sum)?;
            gpu::first_counts_backwards(&lens, 4).write_to(&mut counts)
        })
    };
    let (mut graph, mut random) = (graph.unwrap(), rng());
    for (end, expected_counts) in [(3000, [3, 2, 1, 0]), (0, [3, 2, 1, 0]), (2, [1, 0, 1, 0])] {
        let input = many(len, &mut random, |random| random.u32(..=end));
        items
            .copy_from_slice(&input)
            .and(ends.fill(end))
            .and(lens.copy_from_slice(&[end as usize, 9]))
            .unwrap();
        // SAFETY: all the vectors are alive and where they were.
        unsafe { graph.launch().unwrap() };
        let found =
            places.take(&count).to_vec().unwrap().into_iter().zip(totals.take(&count).to_vec().unwrap());
        assert!(found.eq(round_totals(&input)));
        assert_eq!(
            (sum.get(), counts.to_vec()),
            (Ok(3 * u64::from(end / 2).pow(2)), Ok(expected_counts.to_vec()))
        );
    }
}

#[test]
fn results_with_no_bound_are_refused_quickly_where_they_cannot_be_held() {
    let (_turn, stream) = (capture_turn(), stream());
    let (ends, mut out) = (upload(&stream, &[1 << 42, 5]), upload(&stream, &[7; 4]));
    assert!(matches!(gpu::running_counts(&ends).collect(), Err(Error::OutOfMemory { .. })));
    assert!(matches!(gpu::running_counts(&ends).scratch_bytes(), Err(Error::Unsupported { .. })));
    // SAFETY: the stream is the test's own.
    let graph = unsafe { stream.capture(|| gpu::running_counts(&ends).write_to(&mut out)) };
    assert!(matches!(graph.map(drop), Err(Error::Capturing { .. })));
    let endless = upload(&stream, &[usize::MAX, 2]);
    assert!(matches!(gpu::running_counts(&endless).to_vec(), Err(Error::TooManyResults { .. })));
    assert_eq!((ends.to_vec(), out.to_vec()), (Ok(vec![1 << 42, 5]), Ok(vec![7; 4])));
    assert_eq!(gpu::running_counts(&ends.slice(1..)).to_vec(), Ok(vec![0, 1, 3, 6, 10]));
}

#[test]
fn a_short_result_does_not_keep_a_long_capacity() {
    let mut items = vec![3; 50_000];
    items[777] = 4;
    let (places, totals) = gpu::round_totals(&upload(&stream(), &items)).unzip().unwrap();
    assert_eq!((places.to_vec(), places.capacity(), totals.capacity()), (Ok(vec![0]), 1, 1));
}
