//! Under each policy, the quickest kernels must leave room for the resident blocks that they were designed for.

use std::cell::RefCell;

use upthrust_emulator::Emulator;

use crate::device::launch::LaunchHeader;
use crate::driver::Card;
use crate::prelude::*;
use crate::{Error, Result};

thread_local! {
    /// The launches of the call that is being looked at, if one is.
    static LAUNCHES: RefCell<Option<Vec<LaunchHeader>>> = const { RefCell::new(None) };
}

/// Keeps the launches of a call that is being looked at, and then stops the call before it runs.
pub fn intercept(launches: impl Iterator<Item = LaunchHeader>) -> Result<()> {
    LAUNCHES.with_borrow_mut(|kept| {
        kept.as_mut().map_or(Ok(()), |kept| {
            kept.extend(launches);
            if kept.is_empty() { Ok(()) } else { Err(Error::OutOfMemory { bytes: 0 }) }
        })
    })
}

/// For cards of 64, 99, 163 and 227 KiB, how many blocks fit on a multiprocessor, of the largest kernel whose name has this `prefix`.
fn resident_blocks(
    prefix: &str,
    call: impl Fn(&mut DeviceVec<u32>, &mut DeviceVec<u32>) -> Result<()>,
) -> [u32; 4] {
    // Since Ampere, a multiprocessor has one KiB more than a block may take, and reserves one for each block.
    [("sm_75", 1024, 0), ("sm_86", 1536, 1024), ("sm_80", 2048, 1024), ("sm_90", 2048, 1024)].map(
        |(name, threads, reserved)| {
            let card = Card::named(name).unwrap();
            let stream = Device::emulating(card, String::new(), Emulator::new(false, 1)).stream();
            let [mut first, mut second] = [(); 2].map(|()| DeviceVec::zeros(&stream, 1 << 25).unwrap());
            LAUNCHES.set(Some(Vec::new()));
            assert_eq!(call(&mut first, &mut second), Err(Error::OutOfMemory { bytes: 0 }));
            let shapes = LAUNCHES
                .take()
                .unwrap()
                .into_iter()
                .filter(|launch| launch.name.starts_with(prefix))
                .map(|launch| launch.shape);
            let largest = shapes.max_by_key(|shape| shape.shared_bytes).unwrap();
            assert!(largest.shared_bytes <= card.shared_bytes);
            ((card.shared_bytes + reserved) / (largest.shared_bytes + reserved))
                .min(threads / largest.threads)
        },
    )
}

/// The arrays are the table in docs/architecture.md.
#[test]
fn each_policy_keeps_its_blocks_resident() {
    let check = |least: [u32; 4], found: [u32; 4]| {
        assert!(
            least.iter().zip(found).all(|(&least, found)| found >= least),
            "{found:?} is short of {least:?}"
        )
    };
    let all = |call: fn(&mut DeviceVec<u32>, &mut DeviceVec<u32>) -> Result<()>| resident_blocks("", call);
    check([2, 3, 3, 3], all(|items, out| items.inclusive_sum().write_to(out)));
    check(
        [2, 3, 3, 3],
        all(|items, out| items.cast_mut::<u64>()?.inclusive_sum().write_to(&mut *out.cast_mut()?)),
    );
    check(
        [1, 2, 3, 3],
        all(|items, out| items.cast_mut::<f32>()?.inclusive_sum().write_to(&mut *out.cast_mut()?)),
    );
    check([3, 4, 4, 4], all(|items, _| items.retain(Is::lt(5))));
    check([4, 3, 4, 4], all(|items, keys| items.chunk_by_key(keys).inclusive_sum().collect().map(drop)));
    check([4; 4], all(|items, _| items.histogram(0..256, 256).collect().map(drop)));
    check([4; 4], all(|items, _| items.chunks(50_000).k_largest(50).to_vec().map(drop)));
    check([2, 2, 2, 2], resident_blocks("sort_partition", |keys, _| keys.sort()));
    check([2, 2, 3, 4], resident_blocks("sort_local", |keys, _| keys.sort()));
    check([1, 2, 2, 2], all(|keys, values| keys.sort_with_values(values)));
    check(
        [1, 2, 2, 2],
        all(|keys, values| keys.cast_mut::<u64>()?.sort_with_values(&mut *values.cast_mut::<u64>()?)),
    );
    check(
        [2, 2, 1, 1],
        all(|keys, values| keys.cast_mut::<u16>()?.slice_mut(..values.len()).sort_with_values(values)),
    );
}
