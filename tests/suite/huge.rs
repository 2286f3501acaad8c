//! Lengths past 32 bits, and the paths that only long inputs take. They need about 25 GB on the GPU.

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
fn a_billion_keys_sort_in_several_portions_and_passes() {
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
