//! Paths that a sort takes by itself only for millions or billions of keys, forced on.

use upthrust_kernels::key::Bits;

use crate::element::Kind;
use crate::radix::{
    AnySize, Buffers, NoValues, Passes, Path, Sortable, Values, Words, buckets, sort_in_place,
};
use crate::slice::Operation;
use crate::test_support::{stream, upload};
use crate::{DeviceValue, DeviceVec, Element, Number, Order};

fn check<K: Bits + Number, V: Values, Item: Element + PartialEq>(value: impl Fn(u32) -> Item)
where
    Passes<K, V>: Sortable,
{
    let (stream, mut random) = (stream(), fastrand::Rng::with_seed(1));
    let (len, count) = (70_001, 55_555);
    // Few values for each digit, so that stability shows.
    let keys: Vec<K> = (0..len).map(|_| K::truncate(random.u64(..) & 0xc181_0000_8100_81c3)).collect();
    let values: Vec<Item> = (0..len as u32).map(value).collect();
    let mut expected: Vec<_> = keys.iter().copied().zip(values.iter().copied()).collect();
    expected[..count].sort_by_key(|&(key, _)| std::cmp::Reverse(key));

    for path in [Path::SmallTiles, Path::MediumTiles, Path::LargeTiles] {
        let (keys, values, count) =
            (upload(&stream, &keys), upload(&stream, &values), DeviceValue::new(&stream, count).unwrap());
        let counted = keys.take(&count);
        let operation = Operation::in_place("test", &[counted.region()]).unwrap();
        let radix = Order::descending().radix(Kind::of::<K>()).unwrap().unwrap();
        // A GPU with too little shared memory keeps to smaller tiles.
        let longest = Passes::<K, V>::choose(&operation, radix, usize::MAX).path;
        let mut passes = Passes::<K, V>::choose(&operation, radix, len);
        (passes.path, passes.portion_len) = (path.min(longest), 25_000);

        // SAFETY: nothing else uses the vectors, and the passes are for their types and length.
        unsafe { sort_in_place(&operation, &passes, counted.region(), values.region()).unwrap() };
        let sorted = keys.to_vec().unwrap().into_iter().zip(values.to_vec().unwrap());
        assert!(sorted.eq(expected.iter().copied()), "{path:?}");
    }
}

macro_rules! tests {
    ($($name:ident: $key:ty),*) => {$(
        #[test]
        fn $name() {
            check::<$key, NoValues, _>(|_| ());
            check::<$key, Words<u32>, _>(|index| index);
            check::<$key, Words<u64>, _>(|index| [u64::from(index) * 0x1_0000_0001]);
            check::<$key, AnySize, _>(|index| [index, 1, !index]);
        }
    )*};
}

tests!(portions_of_u8: u8, portions_of_u16: u16, portions_of_u32: u32, portions_of_u64: u64);

/// Sorts `keys` with their indices and without, on a device that may try buckets, and says whether it chose them.
fn sort_by_buckets<K: Bits + Number>(keys: &[u64], order: Order) -> bool
where
    Passes<K, NoValues>: Sortable,
    Passes<K, Words<u32>>: Sortable,
    Passes<K, Words<u64>>: Sortable,
{
    let keys: Vec<K> = keys.iter().map(|&key| K::truncate(key)).collect();
    let chosen = [
        check_buckets::<K, NoValues, _>(&keys, order, |_| ()),
        check_buckets::<K, Words<u32>, _>(&keys, order, |index| index),
        check_buckets::<K, Words<u64>, _>(&keys, order, |index| [u64::from(index) * 0x1_0000_0001]),
    ];
    assert_eq!(chosen[1], chosen[2]);
    chosen[1]
}

fn check_buckets<K: Bits + Number, V: Values, Item: Element + PartialEq>(
    keys: &[K],
    order: Order,
    value: impl Fn(u32) -> Item,
) -> bool
where
    Passes<K, V>: Sortable,
{
    let (stream, radix) = (stream(), order.radix::<K>(Kind::of::<K>()).unwrap().unwrap());
    let values: Vec<Item> = (0..keys.len() as u32).map(value).collect();
    let mut expected: Vec<_> = keys.iter().copied().zip(values.iter().copied()).collect();
    expected.sort_by_key(|&(key, _)| {
        radix.encoding.encode(key).into() << (64 - radix.end_bit) >> (64 - radix.end_bit + radix.first_bit)
    });

    // The keys are misaligned, and followed by some that do not count.
    let pad = |len| (0..len).map(|_| K::ONES);
    let keys = upload(&stream, &Vec::from_iter(pad(1).chain(keys.iter().copied()).chain(pad(5000))));
    let values = upload(&stream, &Vec::from_iter(values.iter().copied().chain((0..5000).map(|_| values[0]))));
    let (keys, count) = (keys.slice(1..), DeviceValue::new(&stream, expected.len()).unwrap());
    let (counted, spy) = (keys.take(&count), DeviceVec::<u32>::zeros(&stream, 1 << 20).unwrap());
    let (spare_keys, spare_values) = (keys.to_device_vec().unwrap(), values.to_device_vec().unwrap());
    let spare_keys = spare_keys.take(&count);
    let operation = Operation::in_place("test", &[counted.region()]).unwrap();
    let mut passes = Passes::<K, V>::choose(&operation, radix, keys.len());
    passes.tries_buckets =
        buckets::are_possible::<K, V>(&radix, keys.len(), stream.device().backend().shared_bytes());

    let mut buffers = [(&counted, &values), (&spare_keys, &spare_values)]
        .map(|(keys, values)| Buffers { keys: keys.region().clone(), values: values.region().clone() });
    if passes.count() % 2 == 1 {
        buffers.reverse();
    }
    // SAFETY: nothing else uses the vectors, the passes are for their types and length, and `spy` is larger than their states.
    unsafe { passes.run(&operation, &buffers[0], [&buffers[1], &buffers[0]], spy.as_device_ptr()).unwrap() };
    drop(operation);
    let sorted = keys.to_vec().unwrap().into_iter().zip(values.to_vec().unwrap());
    assert!(sorted.clone().take(expected.len()).eq(expected.iter().copied()));
    assert!(sorted.skip(expected.len()).all(|(key, _)| key == K::ONES));
    // The fourth word of the scratch is the verdict.
    passes.tries_buckets && spy.read(3).unwrap() == 2
}

/// A GPU that is kept to 64 KiB of shared memory never chooses them.
fn has_room_for_buckets() -> bool {
    stream().device().backend().shared_bytes() > 128 << 10
}

fn draws(len: usize, mut key: impl FnMut(&mut fastrand::Rng, usize) -> u64) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(2);
    (0..len).map(|index| key(&mut random, index)).collect()
}

#[test]
fn keys_that_are_spread_go_by_buckets() {
    let (can, any) = (has_room_for_buckets(), draws(20_481, |random, _| random.u64(..)));
    assert_eq!(sort_by_buckets::<u32>(&any, Order::descending()), can);
    assert_eq!(sort_by_buckets::<u64>(&any[..8192], Order::ascending()), can);
    // An odd number of passes, with ties, and bits on both sides that do not count.
    let ties = draws(9000, |random, _| {
        random.u64(..) & !0x0000_0000_7fff_f800 & !0x000f_f000_0000_0000 | random.u64(..4) << 30
    });
    assert_eq!(sort_by_buckets::<u64>(&ties, Order::descending().bits(11..50)), can);
}

#[test]
fn full_buckets_and_crowded_bins_are_sorted() {
    // Buckets of every size up to the most, of which some hold few distinct keys.
    let keys = draws(30_000, |random, index| match index % 10 {
        _ if index < 6144 => 0x5000_0000 | random.u64(..1 << 16),
        0..=1 => 0x5001_0000 | random.u64(..1 << 16),
        2 => 0x9000_0000 | random.u64(..5) << 7,
        3 => random.u64(..200) * 0x0123_4567,
        _ => random.u64(0x6000_0000..1 << 32),
    });
    assert_eq!(sort_by_buckets::<u32>(&keys, Order::ascending()), has_room_for_buckets());
    let wide = Vec::from_iter(keys.iter().map(|key| 0xab << 56 | key << 20 | (key % 3)));
    assert_eq!(sort_by_buckets::<u64>(&wide, Order::ascending()), has_room_for_buckets());
}

#[test]
fn a_bucket_that_does_not_fit_or_a_key_that_the_sample_missed_brings_back_the_passes() {
    let overfull =
        draws(
            9000,
            |random, index| if index < 6145 { random.u64(..1 << 16) } else { random.u64(1 << 16..1 << 32) },
        );
    assert!(!sort_by_buckets::<u32>(&overfull, Order::ascending()));
    // As many as a counter holds, which makes it read as none.
    let wrapping =
        draws(66_000, |random, index| if index < 1 << 16 { 7 } else { random.u64(1 << 16..1 << 32) });
    assert!(!check_buckets::<u32, NoValues, _>(
        &Vec::from_iter(wrapping.iter().map(|&key| key as u32)),
        Order::ascending(),
        |_| ()
    ));
    // The sample cannot hold three neighbours.
    let with_outlier_at = |place| {
        let keys =
            draws(40_000, |random, index| if index == place { 1 << 31 } else { random.u64(..1 << 24) });
        check_buckets::<u32, NoValues, _>(
            &Vec::from_iter(keys.iter().map(|&key| key as u32)),
            Order::ascending(),
            |_| (),
        )
    };
    assert!(!(500..503).all(with_outlier_at));
}
