//! Lengths past 32 bits, and the paths that only long inputs take. They need about 40 GB on the GPU.

use std::sync::Mutex;

use upthrust::prelude::*;

use crate::support::*;

const LEN: usize = (1 << 32) + 256;

/// Keeps these tests from needing their memory all at once.
static TURN: Mutex<()> = Mutex::new(());

/// `x[i] = i % 256`.
fn ramp(stream: &Stream) -> DeviceVec<u8> {
    let mut items = DeviceVec::filled(stream, 1u8, LEN).unwrap();
    items.exclusive_sum_in_place().unwrap();
    items
}

#[test]
#[ignore = "needs a GPU"]
fn scan_and_reduce_past_32_bits() {
    let (_turn, stream) = (TURN.lock(), gpu_stream());
    let mut items = ramp(&stream);
    assert!(items.slice(LEN - 1024..).to_vec().unwrap().into_iter().eq((0..=255).cycle().take(1024)));
    assert_eq!(items.sum_as::<u64>().get(), Ok((LEN as u64 / 256) * (255 * 128)));
    assert_eq!(items.count(Is::ge(0)).get(), Ok(LEN));
    items.fill(1).unwrap();
    items.write(LEN - 2, 0).unwrap();
    assert_eq!(items.min().get(), Ok(Some(0)));
}

#[test]
#[ignore = "needs a GPU"]
fn long_float_sums_stay_accurate() {
    let (_turn, stream, len) = (TURN.lock(), gpu_stream(), 1 << 28);
    let (items, keys) =
        (DeviceVec::filled(&stream, 0.1f32, len).unwrap(), DeviceVec::<u8>::zeros(&stream, len).unwrap());
    let (chunks, runs) = (items.chunks(len), items.chunk_by_key(&keys));
    let last = |sums: upthrust::Result<DeviceVec<f32>>| {
        let sums = sums.unwrap();
        assert_eq!(sums.is_sorted().get(), Ok(true));
        sums.read(len - 1).unwrap()
    };
    let sums = [
        last(items.inclusive_sum().collect()),
        last(items.exclusive_sum().collect()),
        last(chunks.inclusive_sum().collect()),
        last(runs.inclusive_sum().collect()),
        chunks.sum().to_vec().unwrap()[0],
        runs.sum().to_vec().unwrap()[0].1,
    ];
    let exact = f64::from(0.1f32) * len as f64;
    assert!(sums.iter().all(|&sum| (f64::from(sum) / exact - 1.0).abs() < 1e-6), "{sums:?}");

    let items = DeviceVec::filled(&stream, 0.1f64, len).unwrap();
    assert!(
        (items.inclusive_sum().collect().unwrap().read(len - 1).unwrap() / (0.1 * len as f64) - 1.0).abs()
            < 2e-15
    );
}

#[test]
#[ignore = "needs a GPU"]
fn sort_past_32_bits() {
    let (_turn, stream) = (TURN.lock(), gpu_stream());
    let mut items = ramp(&stream);
    items.sort().unwrap();
    let each = (1 << 24) + 1;
    for value in 0..=255 {
        let start = usize::from(value) * each;
        assert_eq!(items.slice(start..start + each).count(Is::eq(value)).get(), Ok(each));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn every_u32_sorts_past_32_bits() {
    let (_turn, stream) = (TURN.lock(), gpu_stream());
    // Multiples of an odd number: every key once, and the first 256 again.
    let mut keys = DeviceVec::filled(&stream, 0x9e37_79b1u32, LEN).unwrap();
    keys.exclusive_sum_in_place().unwrap();
    let total = keys.sum_as::<u64>().get();
    keys.sort().unwrap();
    assert_eq!((keys.is_sorted().get(), keys.sum_as::<u64>().get()), (Ok(true), total));
    keys.dedup().unwrap();
    assert_eq!(keys.len(), 1 << 32);
}

#[test]
#[ignore = "needs a GPU"]
fn moves_and_searches_past_32_bits() {
    let (_turn, stream) = (TURN.lock(), gpu_stream());
    let (mut items, places) = (ramp(&stream), upload(&stream, &[LEN - 1, 3, 1 << 32]));
    assert_eq!(items.gather(&places).to_vec(), Ok(vec![255, 3, 0]));
    items.reverse().and_then(|()| items.scatter(&places, &upload(&stream, &[7, 8, 9]))).unwrap();
    assert_eq!(items.slice(LEN - 257..).to_vec().unwrap()[..3], [0, 9, 254]);
    assert_eq!((items.read(LEN - 1), items.differences().collect().unwrap().read(LEN - 1)), (Ok(7), Ok(6)));

    items.fill_uniform(1..=2, 5).and_then(|()| items.write(LEN - 9, 0)).unwrap();
    assert!(items.slice(1 << 32..).to_vec().unwrap() != items.slice(..256).to_vec().unwrap());
    assert_eq!(items.position_min().get(), Ok(Some(LEN - 9)));
    items.fill(1).and_then(|()| items.slice_mut(LEN - 5..).fill(3)).unwrap();
    assert_eq!(items.lower_bounds(&upload(&stream, &[1, 2, 4])).to_vec(), Ok(vec![0, LEN - 5, LEN]));
    items.write(LEN - 2, 0).unwrap();
    assert_eq!(items.sorted_len().get(), Ok(LEN - 2));
    assert_eq!(items.chunk_by_key(&items).count().to_vec(), Ok(vec![(1, LEN - 5), (3, 3), (0, 1), (3, 1)]));
}

#[test]
#[ignore = "needs a GPU"]
fn compact_past_32_bits() {
    let (_turn, stream) = (TURN.lock(), gpu_stream());
    let (mut items, scratch) = (ramp(&stream), Watched::default());
    let kept = items.filter(Is::lt(2)).collect().unwrap();
    assert!(kept.to_vec().unwrap() == [0, 1].repeat(LEN / 256));

    items.slice_mut(..LEN - 256).fill(7).unwrap();
    items.with_scratch(&scratch).retain(Is::ne(0)).unwrap();
    assert_eq!(items.len(), LEN - 1);
    assert!(items.slice(LEN - 257..).to_vec().unwrap().into_iter().eq([7].into_iter().chain(1..=255)));
    assert!(matches!(scratch.requests()[..], [bytes] if bytes < LEN / 1000));
}

#[test]
#[ignore = "needs a GPU"]
fn a_billion_keys_sort_in_three_levels() {
    let (_turn, stream) = (TURN.lock(), gpu_stream());
    // Multiples of an odd number, so the keys are distinct.
    let (len, step) = ((1 << 30) + 12_345, 0x9e37_79b1u32);
    let counting = |step| {
        let mut items = DeviceVec::filled(&stream, step, len).unwrap();
        items.exclusive_sum_in_place().unwrap();
        items
    };
    let (mut keys, mut indices) = (counting(step), counting(1));
    keys.sort_with_values(&mut indices).unwrap();
    let (keys, indices) = (keys.to_vec().unwrap(), indices.to_vec().unwrap());
    assert!(keys.is_sorted_by(|a, b| a < b));
    assert!(
        keys.iter()
            .zip(indices)
            .all(|(&key, index)| (index as usize) < len && index.wrapping_mul(step) == key)
    );
}

#[test]
#[ignore = "needs a GPU"]
fn groups_past_32_bits() {
    let (_turn, stream) = (TURN.lock(), gpu_stream());
    let (mut items, offsets) = (ramp(&stream), upload(&stream, &[0, 3, LEN - 2, LEN]));
    assert_eq!(items.chunks_at(&offsets).count().to_vec(), Ok(vec![3, LEN - 5, 2]));
    assert_eq!(items.chunks_at(&offsets).max_or(0).to_vec(), Ok(vec![2, 255, 255]));
    assert_eq!(
        items.chunks_at(&offsets).inclusive_sum().collect().unwrap().slice(LEN - 3..).to_vec(),
        Ok(vec![128, 254, 253])
    );
    items.chunks_at_mut(&offsets).sort().unwrap();
    let runs = items.run_lengths();
    let (mut keys, mut lens, mut count) =
        (upload(&stream, &[0; 300]), upload(&stream, &[0; 300]), DeviceValue::new(&stream, 0).unwrap());
    runs.write_to_counted((&mut keys, &mut lens), &mut count).unwrap();
    assert!(keys.take(&count).to_vec().unwrap().into_iter().eq((0..3).chain(0..=255).chain(254..=255)));
    assert_eq!((lens.read(100), lens.sum().get()), (Ok(LEN / 256), Ok(LEN)));
    assert_eq!(
        keys.take(&count).repeat_each(&lens.take(&count)).collect().unwrap().equals(&items).get(),
        Ok(true)
    );
}

#[test]
#[ignore = "needs a GPU"]
fn the_number_of_groups_may_be_past_32_bits() {
    let (_turn, stream) = (TURN.lock(), gpu_stream());
    let items = ramp(&stream);
    let (keys, sums) = items.chunk_by_key(&items).sum().unzip().unwrap();
    assert_eq!((keys.len(), keys.equals(&items).get(), sums.equals(&items).get()), (LEN, Ok(true), Ok(true)));
}

#[test]
#[ignore = "needs a GPU"]
fn selections_and_merges_past_32_bits() {
    let (_turn, stream) = (TURN.lock(), gpu_stream());
    let (mut items, each) = (ramp(&stream), LEN / 256);
    assert_eq!(items.histogram(.., 2).to_vec(), Ok(vec![LEN / 2; 2]));
    assert_eq!(items.select_nth(LEN - each - 1).get(), Ok(254));
    assert_eq!(items.partition(Is::lt(255)).get(), Ok(LEN - each));
    assert_eq!(items.position(Is::eq(255)).get(), Ok(Some(LEN - each)));
    items.replace(Is::eq(255), 254).and_then(|()| items.write(LEN - 1, 255)).unwrap();
    assert_eq!(items.k_largest(2).to_vec(), Ok(vec![(LEN - 1, 255), (254, 254)]));

    items.sort().unwrap();
    let few = upload(&stream, &[0, 255, 255]);
    assert_eq!(items.merge(&few).collect().unwrap().slice(LEN - 1..).to_vec(), Ok(vec![254, 255, 255, 255]));
    assert_eq!(items.difference(&few).collect().unwrap().len(), LEN - 2);
    assert_eq!(items.shuffled(1).collect().unwrap().sum_as::<u64>().get(), items.sum_as::<u64>().get());
}

#[test]
#[ignore = "needs a GPU"]
fn axes_past_32_bits() {
    let (_turn, stream) = (TURN.lock(), gpu_stream());
    let (mut items, shape) = (ramp(&stream), [LEN / 256, 256]);
    let sums = items.along(&shape, 0).sum_as::<u64>().to_vec().unwrap();
    assert!(sums.into_iter().eq((0..256).map(|column| column * shape[0] as u64)));
    assert_eq!(
        items.along(&shape, 1).position_max().collect().unwrap().count(Is::eq(255)).get(),
        Ok(shape[0])
    );
    items.replace(Is::eq(255), 0).and_then(|()| items.write(LEN - 2, 255)).unwrap();
    assert_eq!(items.along(&[LEN], 0).position_max().to_vec(), Ok(vec![LEN - 2]));
    assert_eq!(items.k_largest(3000).to_vec().unwrap()[..2], [(LEN - 2, 255), (254, 254)]);
    items.along_mut(&shape, 0).inclusive_sum_in_place().unwrap();
    assert_eq!(items.read(LEN - 256 + 3), Ok((3 * shape[0]) as u8));
}
