//! Every way that a sort can go, forced on or provoked, with a look at which it took.

use std::mem::MaybeUninit;

use upthrust_kernels::grid::sort::{FinishMode, Round};
use upthrust_kernels::key::Bits;
use upthrust_kernels::simt::Global;
use upthrust_kernels::tuning::max_long_bucket;

use crate::kind::Kind;
use crate::radix::{Passes, Path, ValueKind, plan_in_place};
use crate::slice::Operation;
use crate::test_support::{stream, upload};
use crate::{DeviceValue, Element, Number, Order};

/// The passes of the first round, what was left after it, and the passes of the second.
type Course = (u32, FinishMode, u32);

/// # Safety
/// `place` is in the control block of the operation's stream, where a sort has written a `T`.
unsafe fn peek<T: Copy>(operation: &Operation<'_>, place: Global<T>) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: the download waits for the sort, and fills the value with the `T` that the sort has written.
    unsafe {
        operation.queue().download(value.as_mut_ptr().cast(), place.address(), size_of::<T>()).unwrap();
        value.assume_init()
    }
}

fn passes<K: Number>(order: Order, values: ValueKind, len: usize) -> Passes {
    let key = order.sort_key(Kind::of::<K>(), order.bit_range(Kind::of::<K>()).unwrap());
    Passes::choose(stream().device(), key, values, len)
}

/// Sorts `keys`, which are misaligned and followed by some that do not count, and compares the result with std's.
fn check<K: Bits + Number, Item: Element + PartialEq>(
    keys: &[u64],
    order: Order,
    path: Path,
    value: impl Fn(u32) -> Item,
) -> Course {
    let (stream, bits, len) = (stream(), order.bit_range(Kind::of::<K>()).unwrap(), keys.len());
    let padded = [7].iter().chain(keys).chain(&[9; 5000]).map(|&key| K::truncate(key));
    let (keys, values): (Vec<_>, Vec<_>) = padded.zip((0..).map(value)).unzip();
    let mut expected: Vec<_> = keys.iter().copied().zip(values.iter().copied()).collect();
    expected[1..=len].sort_by_key(|&(key, _)| {
        order.encoding::<K>().encode(Bits::truncate(key.into())).into() << (64 - bits.end)
            >> (64 - bits.end + bits.start)
    });

    let (keys, values, count) =
        (upload(&stream, &keys), upload(&stream, &values), DeviceValue::new(&stream, len).unwrap());
    let (own_keys, own_values) = (keys.slice(1..), values.slice(1..));
    let counted = own_keys.take(&count);
    let operation = Operation::in_place("test", &[counted.region()]).unwrap();
    // A GPU with too little shared memory keeps to smaller tiles.
    let value_kind = ValueKind::of(own_values.region().address, size_of::<Item>());
    let longest = passes::<K>(order, value_kind, usize::MAX);
    let mut passes = passes::<K>(order, value_kind, own_keys.len());
    (passes.path, passes.portion_len, passes.tries_buckets) =
        (path.min(longest.path), 33_000, longest.tries_buckets);
    // SAFETY: nothing else uses the vectors, the passes are for their types and length, and the sort fills the control block.
    let course = unsafe {
        operation.run(plan_in_place(passes, counted.region(), own_values.region()).unwrap()).unwrap();
        let control = stream.lock_control().unwrap().block.sort();
        let passes_of = |round| peek(&operation, control.schedule(round).passes());
        (passes_of(Round::Main), peek(&operation, control.finish_params()).mode, passes_of(Round::Fallback))
    };
    let sorted = keys.to_vec().unwrap().into_iter().zip(values.to_vec().unwrap());
    assert!(sorted.eq(expected), "{path:?} {course:?}");
    course
}

fn draws(len: usize, mut key: impl FnMut(&mut fastrand::Rng, usize) -> u64) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(2);
    (0..len).map(|index| key(&mut random, index)).collect()
}

fn wide(index: u32) -> [u64; 1] {
    [u64::from(index) * 0x1_0000_0001]
}

macro_rules! tests {
    ($($name:ident: $key:ty),*) => {$(
        #[test]
        fn $name() {
            // Few values for most digits, so that stability shows, and many for the first, so that keys alone may swap.
            let keys = draws(70_001, |random, _| random.u64(..) & 0xc100_0000_8100_81ff);
            for path in [Path::SmallTiles, Path::MediumTiles, Path::LargeTiles] {
                let order = Order::descending();
                check::<$key, _>(&keys, order, path, |_| ());
                check::<$key, _>(&keys, order, path, |index| index);
                check::<$key, _>(&keys[..40_000], order, path, wide);
                check::<$key, _>(&keys[..40_000], order, path, |index| [index, 1, !index]);
            }
        }
    )*};
}

tests!(portions_of_u8: u8, portions_of_u16: u16, portions_of_u32: u32, portions_of_u64: u64);

/// Sorts `keys` alone and with both sizes of values, and expects each to take the same `course`, if it can.
#[track_caller]
fn check_course<K: Bits + Number>(keys: &[u64], order: Order, course: Course) {
    let path = Path::SmallTiles;
    for (taken, values) in [
        (check::<K, _>(keys, order, path, |_| ()), ValueKind::None),
        (check::<K, _>(keys, order, path, |index| index), ValueKind::Words32),
        (check::<K, _>(keys, order, path, wide), ValueKind::Words64),
    ] {
        let has_buckets = passes::<K>(order, values, usize::MAX).tries_buckets;
        assert_eq!(
            taken,
            if has_buckets || course.1 == FinishMode::Nothing {
                course
            } else {
                (taken.0, FinishMode::Nothing, 0)
            }
        );
    }
}

#[test]
fn keys_in_order_take_no_pass_and_reversed_ones_are_only_moved() {
    let (up, down) = (Order::ascending(), Order::descending());
    let rising = draws(20_000, |_, index| index as u64 * 0x0001_2345);
    check_course::<u32>(&rising, up, (0, FinishMode::Nothing, 0));
    check_course::<u64>(&rising, down, (2, FinishMode::Nothing, 0));
    // One key out of place, wherever it is among the chunks and batches that are read.
    for place in [1, 3, 4, 7, 2051, 8195, 16_387, 19_999] {
        let mut keys = draws(20_000, |_, index| 1 + index as u64 / 100);
        keys[place] = 0;
        assert_eq!(check::<u32, _>(&keys, up, Path::SmallTiles, |_| ()).0, 2);
    }
    // Reversing would swap the values of a tie.
    let mut tied = rising;
    tied[9001] = tied[9000];
    let reversal = (2, FinishMode::Nothing, 0);
    assert_eq!(check::<u32, _>(&tied, down, Path::SmallTiles, |_| ()), reversal);
    assert_ne!(check::<u32, _>(&tied, down, Path::SmallTiles, |index| index), reversal);
}

#[test]
fn spread_keys_take_as_few_passes_as_make_the_buckets_fit() {
    let any = draws(20_481, |random, _| random.u64(..));
    check_course::<u32>(&any, Order::descending(), (1, FinishMode::Buckets, 0));
    check_course::<u64>(&any[..8192], Order::ascending(), (1, FinishMode::Buckets, 0));
    // The top digit has two values, and the next only one.
    let halves = Vec::from_iter(any.iter().map(|key| key & 0x8000_ffff_ffff_ffff));
    check_course::<u64>(&halves, Order::ascending(), (2, FinishMode::Buckets, 0));
    // Ties, and bits on both sides that do not count.
    let ties = draws(9000, |random, _| random.u64(..) & !0x000f_f000_7fff_f800 | random.u64(..4) << 30);
    check_course::<u64>(&ties, Order::descending().bits(11..50), (1, FinishMode::Buckets, 0));
}

#[test]
fn crowded_bins_are_sorted() {
    // Each bucket has a clump of keys that are close, of every size up to more than a bin takes.
    let keys = draws(40_000, |random, index| match (index % 160, index / 160) {
        (size, count) if count <= size => (size as u64) << 24 | 1 << 20 | random.u64(..1 << 9),
        _ => random.u64(..1 << 32),
    });
    check_course::<u32>(&keys, Order::ascending(), (1, FinishMode::Buckets, 0));
    // These fill bins that are long, but not crowded.
    let clumps =
        draws(40_000, |random, index| ((index % 1009) as u64 * 0x0040_f4a7) ^ (random.u64(..) >> 59));
    check_course::<u32>(&clumps, Order::descending(), (1, FinishMode::Buckets, 0));
    let keys = Vec::from_iter(keys.iter().map(|key| 0xab << 56 | key << 16 | (key % 3)));
    check_course::<u64>(&keys, Order::descending(), (1, FinishMode::Buckets, 0));
}

/// Eight common keys, with a top digit each. `change` alters a few, and no digit gains more values than that.
fn repeats(len: usize, change: impl Fn(usize, u64) -> u64) -> Vec<u64> {
    draws(len, |random, index| change(index, 0x1111_1111_1111_1111 * random.u64(1..=8)))
}

#[test]
fn a_few_keys_repeated_take_one_pass() {
    for len in [9000, 60_000] {
        check_course::<u32>(&repeats(len, |_, key| key), Order::ascending(), (1, FinishMode::Duplicates, 0));
    }
}

#[test]
fn a_stranger_that_the_sample_missed_is_sorted_by_one_block_or_by_a_second_round() {
    let with_stranger = |place| move |index, key| if index == place { 0x3333_3333_3311_3333 } else { key };
    for len in [9000, 60_000] {
        check_course::<u32>(
            &repeats(len, with_stranger(800)),
            Order::descending(),
            (1, FinishMode::Duplicates, 0),
        );
        check_course::<u64>(
            &repeats(len, with_stranger(800)),
            Order::ascending(),
            (1, FinishMode::Duplicates, 0),
        );
    }
    // With two common keys, a bucket is too long for one block.
    let len = 2 * max_long_bucket(60_000) + 999;
    let halves = |stranger: usize| {
        draws(len, |_, index| [0x1111_1111, 0x2222_2222][index % 2] ^ (u64::from(index == stranger) * 0x33))
    };
    // The stranger comes to be the last of a window, or of all.
    for stranger in [2 * 4095, len - 2] {
        check_course::<u32>(&halves(stranger), Order::ascending(), (1, FinishMode::Duplicates, 4));
    }
    check_course::<u64>(&halves(999), Order::ascending().bits(0..30), (1, FinishMode::Duplicates, 4));
}

#[test]
fn strangers_move_between_the_warps_in_every_pass_over_a_long_bucket() {
    // The strangers come last, so that the next pass starts on what other warps have only just written.
    let (len, strangers) = (60_000, 100);
    let keys = draws(len, |random, index| {
        let mut common = || 0x1111_1111_1111_1111 * random.u64(1..=8);
        if index < len - strangers {
            common()
        } else {
            0x3333_3333_3300_0000 | common() & 0xff_0000 | common() & 0xff00 | common() & 0xff
        }
    });
    check_course::<u32>(&keys, Order::ascending(), (1, FinishMode::Duplicates, 0));
    check_course::<u64>(&keys, Order::descending(), (1, FinishMode::Duplicates, 0));
}

#[test]
fn skewed_keys_take_a_pass_for_each_digit_that_varies() {
    let sparse = draws(30_000, |random, _| (0..4).fold(0xffff_00ff_ff00_00ff, |key, _| key & random.u64(..)));
    check_course::<u64>(&sparse, Order::ascending(), (6, FinishMode::Nothing, 0));
}

#[test]
fn mixtures_of_clusters_are_sorted_whatever_the_strategy() {
    let mut random = fastrand::Rng::with_seed(3);
    let courses = [4, 12, 20, 30, 80].repeat(3).into_iter().map(|tightest| {
        let clusters =
            Vec::from_iter((0..random.usize(1..40)).map(|_| (random.u64(..), random.u32(..tightest))));
        let keys = Vec::from_iter((0..random.usize(1..40_000)).map(|_| {
            let &(centre, narrowing) = random.choice(&clusters).unwrap();
            centre.wrapping_add(random.u64(..).unbounded_shr(narrowing))
        }));
        let (order, halves) = (Order::descending(), Vec::from_iter(keys.iter().map(|key| key >> 32)));
        check::<u32, _>(&halves, order, Path::SmallTiles, |_| ());
        check::<u64, _>(&keys, order, Path::SmallTiles, |index| index).1
    });
    let with_buckets = courses.filter(|&rest| rest != FinishMode::Nothing).count();
    let has_buckets = passes::<u64>(Order::descending(), ValueKind::Words32, usize::MAX).tries_buckets;
    assert_eq!(with_buckets > 5, has_buckets);
}
