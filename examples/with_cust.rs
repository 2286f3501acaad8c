//! Inside a cust program. It needs a GPU: `cargo run --features cust --example with_cust`.

use cust::context::legacy::{Context, ContextFlags, CurrentContext};
use cust::launch;
use cust::memory::{CopyDestination, DeviceBuffer};
use cust::module::Module;
use cust::stream::StreamFlags;
use upthrust::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    // cust's usual context is the primary one, and `Context::create_and_push` makes another. Both work.
    let _primary = cust::quick_init()?;
    in_current_context()?;
    let _own = Context::create_and_push(ContextFlags::MAP_HOST, CurrentContext::get_device()?)?;
    in_current_context()
}

fn in_current_context() -> Result<()> {
    let module = Module::from_ptx(include_str!("double.ptx"), &[])?;
    let theirs = cust::stream::Stream::new(StreamFlags::DEFAULT, None)?;
    let mut buffer = DeviceBuffer::from_slice(&[13u32, 0, 5, 8])?;

    // SAFETY: `theirs` and the context outlive all that is made here, and only that stream uses the buffer.
    unsafe {
        // Our algorithms on their buffer and their stream.
        let stream = Stream::from_cust(&theirs)?;
        stream.view_cust_mut(&mut buffer)?.sort()?;
        let sums = stream.view_cust(&buffer.index(1..))?.inclusive_sum().collect()?;

        // Their kernel, which takes a pointer to an item for each thread, on our vector.
        launch!(module.double_each<<<1, 3, 0, theirs>>>(sums.as_cust_ptr()))?;
        assert_eq!(sums.to_vec()?, [10, 26, 52]);
        println!("on {}: {:?}", stream.device(), sums.to_vec()?);
    }
    let mut sorted = [0; 4];
    buffer.copy_to(&mut sorted)?;
    assert_eq!(sorted, [0, 5, 8, 13]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn runs() {
    main().unwrap();
}
