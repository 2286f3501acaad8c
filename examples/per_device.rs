//! One memory resource for each device.

use upthrust::prelude::*;
use upthrust::resources::{Allocator, CachingResource};

fn main() -> upthrust::Result<()> {
    for device in Device::all()? {
        // The device's one instance of this type, made on first use.
        let cache = device.resource_of::<CachingResource>()?;
        let previous = device.set_resource(cache.clone());
        let items = DeviceVec::filled(&device.stream(), 1.5f32, 1024)?;
        device.set_resource(previous);

        // A typed handle, for memory that is no vector's.
        let floats = Allocator::<f32>::new(cache.clone());
        let address = floats.allocate(&device.stream(), 256)?;
        // SAFETY: an equal allocator gave the block for as many bytes, and nothing has used it.
        unsafe { floats.cast::<u8>().deallocate(&device.stream(), address, 1024) };
        assert_eq!(floats, Allocator::<f32>::new(items.resource().clone()));

        // The vector goes back to the resource that it came from, whichever thread drops it.
        std::thread::spawn(move || drop(items)).join().expect("dropping does not panic");
        assert_eq!(cache.cached_bytes(), 4096 + 1024);
        println!("{device}: {cache:?}");
    }
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
