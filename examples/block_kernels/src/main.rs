//! A kernel made of upthrust's block primitives, launched with plain cust. It needs a GPU.
//!
//! `cargo run -p example-block-kernels --features cust`. The host does not depend on upthrust.

use cust::prelude::*;

const THREADS: u32 = 128;
const TILE: usize = 896;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let _context = cust::quick_init()?;
    let module = Module::from_ptx(include_str!(env!("KERNELS_PTX")), &[])?;
    let stream = Stream::new(StreamFlags::NON_BLOCKING, None)?;

    let mut expected: Vec<u32> = (0..100_000u32).map(|index| index.wrapping_mul(0x9e37_79b1)).collect();
    let (len, base) = (expected.len(), 5u64);
    let (keys, offsets) = (DeviceBuffer::from_slice(&expected)?, DeviceBuffer::from_slice(&vec![0u64; len])?);
    let blocks = len.div_ceil(TILE) as u32;
    // SAFETY: each slice is a pointer and a length, and the buffers outlive the wait.
    unsafe {
        launch!(module.sort_and_scan_tiles<<<blocks, THREADS, 0, stream>>>(
            keys.as_device_ptr(), len, offsets.as_device_ptr(), len, base
        ))?;
    }
    stream.synchronize()?;

    expected.chunks_mut(TILE).for_each(<[u32]>::sort);
    let advance = |sum: &mut u64, &key: &u32| Some(std::mem::replace(sum, *sum + u64::from(key)));
    let sums: Vec<_> = expected.chunks(TILE).flat_map(|tile| tile.iter().scan(base, advance)).collect();
    assert!(keys.as_host_vec()? == expected && offsets.as_host_vec()? == sums);
    println!("{blocks} tiles are sorted and scanned");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn runs() {
    main().unwrap();
}
