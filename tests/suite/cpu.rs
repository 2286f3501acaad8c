//! What is particular to the CPU back end: lending, rayon's pools, its memory, and the sort's own paths.

use std::sync::Arc;

use fastrand::Rng;
use itertools::Itertools;
use rayon::prelude::*;
use upthrust::prelude::*;
use upthrust::resources::StreamOrderedPool;

use crate::support::*;

fn cpu() -> Stream {
    Device::cpu().new_stream().unwrap()
}

#[test]
fn a_slice_is_lent_to_any_device_and_the_cpu_needs_no_copy() {
    for stream in [cpu(), stream()] {
        let (mut items, is_cpu) = (vec![5u16, 9, 1, 4], *stream.device() == Device::cpu());
        let address = items[1..].as_ptr().addr() as u64;
        assert_eq!(
            stream.lend(&items[1..], |lent| Ok((lent.as_device_ptr() == address, lent.sum().get()?))),
            Ok((is_cpu, 14))
        );
        assert_eq!(
            stream.lend_mut(&mut items[1..], |lent| lent.sort().map(|()| lent.as_device_ptr() == address)),
            Ok(is_cpu)
        );
        assert_eq!(items, [5, 1, 4, 9]);
        assert_eq!(stream.lend_mut(&mut items[..0], |lent| lent.sort()), Ok(()));
    }
}

#[test]
fn a_fault_in_a_lent_slice_is_returned() {
    for stream in [cpu(), stream()] {
        let (indices, values) = (upload(&stream, &[7u32]), upload(&stream, &[1u8]));
        assert_fault!(
            stream.lend_mut(&mut [0u8; 2], |lent| lent.scatter(&indices, &values)),
            IndexOutOfRange { index: 7, len: 2 }
        );
        assert_eq!(stream.synchronize(), Ok(()));
    }
}

#[test]
fn a_vec_is_handed_over_and_taken_back() {
    let mut items = Vec::with_capacity(9);
    items.extend([3u64, 1, 2]);
    let address = items.as_ptr();
    let mut vector = DeviceVec::from_vec(&cpu(), items).unwrap();
    vector.extend_from_slice(&[0]).and_then(|()| vector.sort()).unwrap();
    let (copy, items) = (vector.try_clone().unwrap(), vector.into_vec().unwrap());
    assert_eq!((items.as_ptr(), items.capacity(), &items[..]), (address, 9, &[0, 1, 2, 3][..]));
    assert_eq!(copy.into_vec(), Ok(items.clone()));

    for stream in [cpu(), stream()] {
        let mut grown = DeviceVec::from_vec(&stream, items.clone()).unwrap();
        grown.resize(1000, 7).and_then(|()| grown.shrink_to_fit()).unwrap();
        assert_eq!(grown.into_vec().unwrap()[2..6], [2, 3, 7, 7]);
        assert_eq!(DeviceVec::from_vec(&stream, vec![(); 3]).and_then(DeviceVec::into_vec), Ok(vec![(); 3]));
        assert_eq!(DeviceVec::<u8>::from_vec(&stream, vec![]).and_then(DeviceVec::into_vec), Ok(vec![]));
    }
}

#[test]
fn a_vec_with_a_fault_is_not_given_back() {
    let stream = cpu();
    let mut vector = DeviceVec::from_vec(&stream, vec![0u8; 2]).unwrap();
    vector.scatter(&upload(&stream, &[2u32]), &upload(&stream, &[1])).unwrap();
    assert_fault!(vector.into_vec(), IndexOutOfRange { index: 2, len: 2 });
}

/// A thread that waits within one call steals the tasks that make the others.
#[test]
fn the_tasks_of_one_pool_share_a_stream() {
    let (stream, pool) = (cpu(), rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap());
    let items = upload(&stream, &Vec::from_iter(0..300_000u64));
    pool.install(|| {
        (0..64u64).into_par_iter().for_each(|bound| {
            let mut kept = items.filter(Is::ge(bound)).collect().unwrap();
            kept.inclusive_sum_in_place().and_then(|()| kept.sort_in(Order::descending())).unwrap();
            assert_eq!(
                (kept.len(), kept.max().get()),
                (300_000 - bound as usize, Ok(Some((bound..300_000).sum())))
            );
        });
    });
}

#[test]
fn a_pool_holds_no_more_than_was_once_in_use() {
    let (stream, pool) = (cpu(), Arc::new(StreamOrderedPool::new(&Device::cpu()).unwrap()));
    let address_of = |megabytes: usize| {
        let mut vector = DeviceVec::<u8>::new_in(&stream, pool.clone());
        vector.reserve(megabytes << 20).map(|()| vector.as_device_ptr()).unwrap()
    };
    assert_eq!(address_of(16), address_of(16));
    (1..16).for_each(|megabytes| _ = address_of(megabytes));
    assert!((15 << 20..=16 << 20).contains(&pool.reserved_bytes().unwrap()));
    assert_eq!(pool.trim().and_then(|()| pool.reserved_bytes()), Ok(0));
}

#[test]
fn scratch_stays_within_a_gpus() {
    fn needs<T: TestNumber>(stream: &Stream, len: usize) -> Vec<(&'static str, usize)> {
        // No call reads the items, so their memory need not exist.
        let mut vectors =
            (DeviceVec::<T>::new(stream), DeviceVec::<f32>::new(stream), DeviceVec::<[u8; 12]>::new(stream));
        vectors
            .0
            .resize(len, bytemuck::Zeroable::zeroed())
            .and(vectors.1.resize(len, 0.0))
            .and(vectors.2.resize(len, [0; 12]))
            .unwrap();
        let ((keys, floats, records), order, offsets) =
            (vectors, Order::ascending(), upload(stream, &[0, len]));
        let needs = [
            ("sort", keys.sort_scratch_bytes(order)),
            ("sort with words", keys.sort_with_values_scratch_bytes(&floats, order)),
            ("sort with records", keys.sort_with_values_scratch_bytes(&records, order)),
            ("argsort", keys.argsort().scratch_bytes()),
            ("argsort of groups", keys.chunks_at(&offsets).argsort().scratch_bytes()),
            ("argsort of chunks", keys.chunks(100).argsort().scratch_bytes()),
            ("top 10", keys.k_smallest(10).scratch_bytes()),
            ("top half", keys.k_smallest(len / 2).scratch_bytes()),
            ("select_nths", keys.select_nths(&[0, 1]).scratch_bytes()),
            ("scan", keys.inclusive_sum().scratch_bytes()),
            ("scan of groups", keys.chunks_at(&offsets).inclusive_sum().scratch_bytes()),
            ("sums along an axis", keys.along(&[len / 4, 4], 0).sum().scratch_bytes()),
            ("unique", keys.unique().scratch_bytes()),
            ("sum by key", floats.group_by_key(&keys).sum().scratch_bytes()),
            ("join", keys.join(&keys).semi().scratch_bytes()),
        ];
        needs.map(|(name, bytes)| (name, bytes.unwrap())).into()
    }
    for needs in [needs::<u8>, needs::<i16>, needs::<f32>, needs::<i64>] {
        for len in [1000, 8000, 8196, 100_000] {
            for ((name, on_cpu), (_, on_gpu)) in
                needs(&cpu(), len).into_iter().zip(needs(&Device::emulator().stream(), len))
            {
                assert!(on_cpu <= on_gpu, "{name} of {len} takes {on_cpu} bytes, and {on_gpu} on a GPU");
            }
        }
    }
}

#[test]
fn keys_of_any_spread_are_sorted_stably() {
    let spreads: [fn(u64, &mut Rng) -> u64; 14] = [
        |_, random| random.u64(..),
        |_, random| random.u64(..700),
        |_, random| random.u64(..) >> random.u32(..64),
        |_, random| u64::MAX - (random.u64(..) >> random.u32(..64)),
        |_, random| random.u64(..3) << 62 | random.u64(..3) << 31 | random.u64(..1 << 12),
        |_, random| if random.u8(..10) == 0 { random.u64(..) } else { 1 << 40 },
        |_, random| random.u64(..16).wrapping_mul(0x1234_5678_9abc_def1),
        // Some of these are common enough to be counted, and some of those want the same slot.
        |_, random| random.u64(..300).pow(7),
        |_, random| {
            if random.bool() {
                [0, 77, u64::MAX][random.usize(..3)]
            } else {
                random.u64(..) >> random.u32(..64)
            }
        },
        |index, _| if index == 4321 { u64::MAX } else { 5 },
        |index, _| index / 3,
        |index, _| !index,
        |index, _| !index / 3,
        |index, random| if random.u8(..100) == 0 { random.u64(..) } else { index << 20 },
    ];
    let (stream, random) = (cpu(), &mut rng());
    for (spread, len) in itertools::iproduct!(spreads, [7, 21, 128, 129, 9000, 400_003]) {
        let keys = Vec::from_iter((0..len).map(|index| spread(index, random)));
        let mut expected = Vec::from_iter(0..keys.len());
        expected.sort_by_key(|&index| keys[index]);
        let mut vector = upload(&stream, &keys);
        assert!(vector.argsort().to_vec().unwrap() == expected);
        vector.sort().unwrap();
        assert!(vector.to_vec().unwrap() == Vec::from_iter(expected.iter().map(|&index| keys[index])));
    }
}

#[test]
fn masked_logits_are_sorted_by_their_bits_either_way() {
    let (stream, random) = (cpu(), &mut rng());
    let common = [f32::NEG_INFINITY, f32::NEG_INFINITY, f32::NEG_INFINITY, f32::NAN, -f32::NAN, 0.0, -0.0];
    let draw = |_| common.get(random.usize(..9)).copied().unwrap_or_else(|| random.f32() - 0.5);
    let logits = Vec::from_iter((0..300_001).map(draw));
    let bits = |floats: &[f32]| Vec::from_iter(floats.iter().map(|float| float.to_bits()));
    let mut expected = logits.clone();
    expected.sort_by(f32::total_cmp);
    for order in [Order::ascending(), Order::descending()] {
        let mut sorted = logits.clone();
        stream.lend_mut(&mut sorted, |logits| logits.sort_in(order)).unwrap();
        assert!(bits(&sorted) == bits(&expected));
        expected.reverse();
    }
}

#[test]
fn threads_share_a_long_group_of_bytes() {
    let (stream, random) = (cpu(), &mut rng());
    let keys = Vec::from_iter((0..300_010).map(|_| random.u8(..)));
    let (items, offsets) = (upload(&stream, &keys), upload(&stream, &[0, 10, keys.len()]));
    let order_of = |group: &[u8]| Vec::from_iter((0..group.len()).sorted_by_key(|&index| group[index]));
    assert!(
        items.chunks_at(&offsets).local_indices().argsort().to_vec().unwrap()
            == [order_of(&keys[..10]), order_of(&keys[10..])].concat()
    );
}

/// From about a million items on, a scan of floats takes whole threads at a time.
#[test]
fn long_running_sums_of_whole_numbers_are_exact() {
    let (stream, random) = (cpu(), &mut rng());
    let terms = Vec::from_iter((0..1_200_007).map(|_| f32::from(random.i8(-8..=8))));
    let mut sums = vec![0.0];
    terms.iter().for_each(|term| sums.push(sums[sums.len() - 1] + term));
    let items = upload(&stream, &terms);
    assert!(items.inclusive_sum().to_vec().unwrap() == sums[1..]);
    assert!(items.exclusive_sum().to_vec().unwrap() == sums[..terms.len()]);
}

/// The sort reverses such keys as it checks them, in batches of 8,192 from both ends.
#[test]
fn one_rise_anywhere_among_falling_keys_is_found() {
    let stream = cpu();
    for len in [40_000, 40_001] {
        let joints = [8192, 16_384, len / 2, len - 16_384, len - 8192, len - 2];
        for place in joints.into_iter().flat_map(|joint| [joint - 1, joint, joint + 1]) {
            let mut keys = Vec::from_iter((0..len as u32).rev());
            keys.swap(place - 1, place);
            stream.lend_mut(&mut keys, |keys| keys.sort()).unwrap();
            assert!(keys.into_iter().eq(0..len as u32), "a rise at {place} of {len}");
        }
    }
}
