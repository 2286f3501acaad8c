//! Paths that a sort takes by itself only for millions or billions of keys, forced on.

use upthrust_kernels::key::Bits;

use super::passes::{Passes, Path, Sortable};
use super::sort_in_place;
use super::values::{AnySize, NoValues, Values, Words};
use crate::element::Kind;
use crate::slice::Operation;
use crate::test_support::{stream, upload};
use crate::{DeviceValue, Element, Number, Order};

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
