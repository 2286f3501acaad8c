//! Your own allocator for the algorithms' temporary memory, apart from the vectors'.

use std::alloc::Layout;
use std::sync::{Arc, Mutex};

use upthrust::prelude::*;
use upthrust::resources::{ArenaResource, PlainResource, StatisticsAdaptor};
use upthrust::{MemoryResource, Result};

/// Keeps freed blocks, and hands each out again to the stream that freed it.
struct Cache<R: MemoryResource> {
    upstream: R,
    free: Mutex<Vec<(Stream, Layout, u64)>>,
}

// SAFETY: a stream runs its work in order, so it may reuse at once what it has freed.
unsafe impl<R: MemoryResource> MemoryResource for Cache<R> {
    fn allocate(&self, stream: &Stream, layout: Layout) -> Result<u64> {
        let mut free = self.free.lock().unwrap();
        match free.iter().position(|(freed_on, size, _)| freed_on == stream && *size == layout) {
            Some(index) => Ok(free.swap_remove(index).2),
            None => self.upstream.allocate(stream, layout),
        }
    }

    unsafe fn deallocate(&self, stream: &Stream, address: u64, layout: Layout) {
        self.free.lock().unwrap().push((stream.clone(), layout, address));
    }
}

impl<R: MemoryResource> Drop for Cache<R> {
    fn drop(&mut self) {
        for (stream, layout, address) in self.free.get_mut().unwrap().drain(..) {
            // SAFETY: the block came from upstream with this layout, and was last used on this stream.
            unsafe { self.upstream.deallocate(&stream, address, layout) };
        }
    }
}

fn main() -> Result<()> {
    let stream = Device::auto()?.new_stream()?;
    let mut keys = DeviceVec::from_slice(&stream, &(0..20_000u32).collect::<Vec<_>>())?;
    let cache = Arc::new(Cache { upstream: StatisticsAdaptor::new(PlainResource), free: Mutex::default() });

    // For one call, for a stream, and for a device.
    keys.with_scratch(&cache).sort_in(Order::descending())?;
    stream.set_scratch_resource(Some(cache.clone()));
    keys.sort()?;
    stream.set_scratch_resource(None);
    stream.device().set_scratch_resource(Some(cache.clone()));
    keys.sort_in(Order::descending())?;
    stream.device().set_scratch_resource(None);
    assert_eq!((keys.read(0)?, cache.upstream.statistics().allocations), (19_999, 1));
    println!("three sorts made one allocation, of {} bytes", cache.upstream.statistics().peak_bytes);

    // Or ask beforehand, and lend a buffer that you already have.
    let mut buffer = DeviceVec::<u8>::zeros(&stream, keys.sort_scratch_bytes(Order::ascending())?)?;
    keys.with_scratch(&ArenaResource::over(&mut buffer)?).sort()?;
    assert_eq!(keys.read(0)?, 0);
    println!("a fourth ran in a buffer of {} bytes", buffer.len());

    upthrust::resources::check_conformance(stream.device(), cache)
}

#[test]
fn runs() {
    main().unwrap();
}
