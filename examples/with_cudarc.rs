//! Inside a cudarc program. It needs a GPU.

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use upthrust::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let theirs = CudaContext::new(0)?.new_stream()?;
    let double =
        theirs.context().load_module(include_str!("double.ptx").into())?.load_function("double_each")?;
    let mut slice = theirs.clone_htod(&[13u32, 0, 5, 8])?;

    // Our algorithms on their slice and their stream.
    let stream = Stream::from_cudarc(&theirs)?;
    stream.view_mut(&mut slice)?.sort()?;
    assert_eq!(theirs.clone_dtoh(&slice)?, [0, 5, 8, 13]);

    // Their kernel on our vector.
    let mut sums = stream.view(&slice)?.inclusive_sum().collect()?;
    let one_block = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (4, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: the kernel takes one pointer, to an item for each thread, and runs on the vector's stream.
    unsafe { theirs.launch_builder(&double).arg(&mut sums).launch(one_block)? };
    assert_eq!(sums.to_vec()?, [0, 10, 26, 52]);
    println!("on {}: {:?}", stream.device(), sums.to_vec()?);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn runs() {
    main().unwrap();
}
