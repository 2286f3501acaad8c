//! The generic kernels' promises to operators, which the built-ins cannot show.

use std::alloc::Layout;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use upthrust_kernels::grid::{Control, Cooperative, Reduce, Scan, Start, TileStates};
use upthrust_kernels::operator::Operator;
use upthrust_kernels::plans::BuiltIn;
use upthrust_kernels::plans::probes::{Adjoin, Affine, TalliedOdd};
use upthrust_kernels::sequence::{Slot, Span};
use upthrust_kernels::simt::Global;

use super::compact::compact;
use crate::prelude::*;
use crate::slice::Operation;
use crate::test_support::{stream, upload};
use crate::{Element, MemoryResource};

fn reduce<T: Element + Default, Op>(items: &DeviceSlice<T>, operator: Op) -> T
where
    Op: Operator,
    Reduce<Span<T>, Op, Slot<T>>: BuiltIn + Cooperative,
{
    let result = DeviceValue::new(items.stream(), T::default()).unwrap();
    let operation = Operation::in_place("test", &[items.region()]).unwrap();
    let destination = Slot { place: result.region().span(), fallback: T::default(), host: Global::NULL };
    let (source, faults, states) = (items.region().span(), operation.faults(), TileStates::UNSET);
    // SAFETY: both operands are live, and on the operation's stream.
    unsafe {
        operation.launch_cooperative(Reduce { source, operator, destination, faults, states }).unwrap()
    };
    result.get().unwrap()
}

fn scan_in_place<T: Element, Op>(items: &mut DeviceSlice<T>, operator: Op, start: Start<T>) -> Vec<T>
where
    Op: Operator<Total = T>,
    Scan<Span<T>, Op, Span<T>>: BuiltIn + Cooperative,
{
    let operation = Operation::in_place("test", &[items.region()]).unwrap();
    let (span, faults, states) = (items.region().span(), operation.faults(), TileStates::UNSET);
    let kernel = Scan { source: span, operator, start, destination: span, faults, states };
    // SAFETY: the slice is borrowed mutably, and is on the operation's stream.
    unsafe { operation.launch_cooperative(kernel).unwrap() };
    items.to_vec().unwrap()
}

fn compose([a, b]: [u32; 2], [c, d]: [u32; 2]) -> [u32; 2] {
    [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
}

#[test]
fn operands_are_not_swapped() {
    assert_eq!(reduce(&upload(&stream(), &[[2, 1], [3, 0], [1, 5]]), Affine::default()), [6, 8]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 40,
        ..ProptestConfig::default()
    })]

    #[test]
    fn reduce_and_scan_keep_operand_order(
        len in prop_oneof![1..600usize, 1023..1026usize, 4095..4098usize, 1..60_000usize],
        offset in 0..3usize,
        seed: u64,
    ) {
        let (stream, mut random) = (stream(), fastrand::Rng::with_seed(seed));
        let len = if stream.device().is_emulator() || len < 5_000 { len } else { len * 100 };
        // An even factor would soon wipe out everything before it.
        let maps: Vec<[u32; 2]> = (0..offset + len).map(|_| [random.u32(..) | 1, random.u32(..)]).collect();
        let composed = |first| {
            let mut running = vec![first];
            maps[offset..].iter().for_each(|&map| running.push(compose(running[running.len() - 1], map)));
            running
        };
        let scan = |start| scan_in_place(&mut upload(&stream, &maps).slice_mut(offset..), Affine::default(), start);

        prop_assert_eq!(reduce(&upload(&stream, &maps).slice(offset..), Affine::default()), composed([1, 0])[len]);
        prop_assert!(scan(Start::INCLUSIVE) == composed([1, 0])[1..]);
        prop_assert!(scan(Start::exclusive([3, 4])) == composed([3, 4])[..len]);
    }
}

/// One block of 0xFF, for one request at a time.
struct Dirty(DeviceVec<u8>);

// SAFETY: the test makes one request, on the vector's stream.
unsafe impl MemoryResource for Dirty {
    fn allocate(&self, _: &Stream, layout: Layout) -> crate::Result<u64> {
        assert!(layout.size() <= self.0.len());
        Ok(self.0.as_device_ptr())
    }

    unsafe fn deallocate(&self, _: &Stream, _: u64, _: Layout) {}
}

fn check_intervals(stream: &Stream, len: u32, scratch: &dyn MemoryResource) {
    let complaints = DeviceValue::new(stream, 0u64).unwrap();
    let operator = Adjoin { complaints: Global::at(complaints.as_device_ptr()) };
    let mut items = upload(stream, &(0..len).map(|at| [Adjoin::TAG, at, at + 1]).collect::<Vec<_>>());
    assert_eq!(reduce(&items, operator), [Adjoin::TAG, 0, len]);
    let prefixes = scan_in_place(&mut items.with_scratch(scratch), operator, Start::INCLUSIVE);
    assert!(prefixes.into_iter().eq((1..=len).map(|end| [Adjoin::TAG, 0, end])));
    assert_eq!(complaints.get(), Ok(0));
}

#[test]
fn an_operator_sees_only_real_neighbours() {
    let stream = stream();
    let scratch = Dirty(DeviceVec::filled(&stream, 0xff, 1 << 20).unwrap());
    for len in [1, 2, 31, 33, 127, 129, 511, 512, 513, 2049, 100_001] {
        check_intervals(&stream, len, &scratch);
    }
}

#[test]
fn tile_states_in_dirty_scratch_are_cleared() {
    let stream = stream();
    let scratch = Dirty(DeviceVec::filled(&stream, 0xff, 1 << 20).unwrap());
    // One tile more than the stream's own states can serve, at three words and 3,840 items each.
    check_intervals(&stream, (Control::TILE_WORDS / 3 * 3840 + 1) as u32, &scratch);
    assert!(scratch.0.count(Is::ne(0xff)).get().unwrap() > 0);
}

#[test]
fn stale_states_do_not_come_back_when_the_epoch_wraps() {
    let stream = stream();
    for value in 1..4u32 {
        // Each scan is the first of a cycle, so all have the same epoch.
        stream.lock_control().skip_to_last_epoch();
        let sums = DeviceVec::filled(&stream, value, 100_000).unwrap().inclusive_sum().to_vec().unwrap();
        assert!(sums.into_iter().eq((1..=100_000).map(|count| count * value)));
    }
}

fn check_retain<const WORDS: usize>(len: usize)
where
    upthrust_kernels::grid::Compact<Span<[u32; WORDS]>, TalliedOdd, Span<[u32; WORDS]>>:
        BuiltIn + Cooperative,
{
    let (stream, mut random) = (stream(), fastrand::Rng::with_seed(1));
    let mut records: Vec<[u32; WORDS]> = (0..len).map(|_| std::array::from_fn(|_| random.u32(..))).collect();
    let (items, calls) = (upload(&stream, &records), DeviceVec::<u64>::zeros(&stream, len + 64).unwrap());
    let (operation, span) = (Operation::in_place("test", &[items.region()]).unwrap(), items.region().span());
    let predicate = TalliedOdd { calls: Global::at(calls.as_device_ptr()) };
    // SAFETY: all the operands are live and on the operation's stream, and nothing else uses them.
    let kept = unsafe {
        operation.await_count(|count| compact(&operation, span, predicate, span, count.address, true))
    };

    records.retain(|record| record[0] % 2 == 1);
    assert!(items.slice(..kept.unwrap()).to_vec().unwrap() == records);
    assert!(calls.to_vec().unwrap() == [vec![1; len], vec![0; 64]].concat());
}

#[test]
fn a_predicate_is_asked_once_for_each_item() {
    for len in [1, 255, 256, 257, 1_000, 2047, 2048, 2049, 20_001] {
        check_retain::<1>(len);
        check_retain::<33>(len);
    }
}
