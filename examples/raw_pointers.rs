//! Memory that someone else has allocated. It needs a GPU.

use std::sync::Arc;

use cudarc::driver::{CudaContext, result};
use upthrust::RawParts;
use upthrust::prelude::*;
use upthrust::resources::PlainResource;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stream = Device::cuda(0)?.stream();
    let floats: Vec<f32> = (0..1024u16).rev().map(f32::from).collect();

    // The application's side: plain `cuMemAlloc` and `cuMemcpy`.
    let context = CudaContext::new(0)?;
    // SAFETY: the context is current, and the first block has room for the floats.
    let (items, total) = unsafe {
        let blocks = (result::malloc_sync(4096)?, result::malloc_sync(4)?);
        result::memcpy_htod_sync(blocks.0, &floats)?;
        blocks
    };
    context.synchronize()?;

    // SAFETY: the blocks hold floats, and only this stream uses them until they are freed below.
    unsafe {
        // Neither line copies or waits.
        stream.view_raw_mut::<f32>(items, 1024)?.sort()?;
        stream.view_raw::<f32>(items, 1024)?.sum().write_to(&mut *stream.view_raw_mut(total, 1)?)?;

        for (address, len) in [(0, 1), (items + 1, 1), (floats.as_ptr() as u64, 1), (items, 1025)] {
            println!("refused: {}", stream.view_raw::<f32>(address, len).expect_err("the pointer is bad"));
        }
    }

    // A vector can take a block over, and then frees it.
    let adopt = |address, len| {
        let parts = RawParts {
            address,
            len,
            capacity: len,
            stream: stream.clone(),
            resource: Arc::new(PlainResource),
        };
        // SAFETY: `cuMemAlloc` gave the block, which holds that many floats and has no other owner.
        unsafe { DeviceVec::<f32>::from_raw_parts(parts) }
    };
    assert!(adopt(items, 1024)?.to_vec()?.iter().eq(floats.iter().rev()));
    assert_eq!(adopt(total, 1)?.to_vec()?, [523_776.0]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn runs() {
    main().unwrap();
}
