//! A test binary of its own, since it takes all of the GPU's memory.

use std::sync::Arc;

use upthrust::Error;
use upthrust::prelude::*;
use upthrust::resources::PlainResource;

#[test]
#[ignore = "needs a GPU"]
fn a_filter_reaches_the_host_when_its_output_would_not_fit_on_the_gpu() {
    const LEN: u32 = 1 << 27;
    let stream = Device::cuda(0).unwrap().stream();
    let mut items = DeviceVec::filled(&stream, 1u32, LEN as usize).unwrap();
    items.exclusive_sum_in_place().unwrap();

    let ballast = |mebibytes: usize| {
        let mut block = DeviceVec::<u8>::new_in(&stream, Arc::new(PlainResource));
        block.reserve(mebibytes << 20).ok().map(|()| block)
    };
    let spare = ballast(96).unwrap();
    let _full: Vec<_> =
        [1024, 2].into_iter().flat_map(|size| std::iter::from_fn(move || ballast(size))).collect();
    drop(spare);

    assert!(matches!(items.filter(Is::ge(5)).collect(), Err(Error::OutOfMemory { .. })));
    assert!(items.filter(Is::ge(5)).to_vec().unwrap().into_iter().eq(5..LEN));
}
