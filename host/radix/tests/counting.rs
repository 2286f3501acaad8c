//! The counting sort.

use super::*;
use crate::radix::passes::Method;

#[test]
fn common_keys_and_rare_ones_are_counted() {
    let is_counted = |passes: &mut Passes, _, _| assert!(matches!(passes.method, Method::Counting));
    let spreads = [
        draws(140_001, |random, _| random.u64(..)),
        draws(140_015, |random, _| [0, u64::MAX, u64::MAX, random.u64(..)][random.usize(..4)]),
        draws(133_333, |_, _| 0x4100),
    ];
    for (index, keys) in spreads.iter().enumerate() {
        check::<u8, _>(keys, &key_of::<u8>(index == 1), |_| (), is_counted);
        check::<u16, _>(keys, &key_of::<u16>(index == 0), |_| (), is_counted);
    }
}
