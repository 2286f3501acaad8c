//! A memory resource that makes mistakes show.

use std::alloc::Layout;
use std::collections::HashMap;
use std::sync::Mutex;

use upthrust::prelude::*;
use upthrust::{Error, MemoryResource, Result};

const GUARD_BYTES: usize = 256;

/// Hands out blocks full of 0xFF between guards, records the requests, and can refuse one.
#[derive(Default)]
pub struct Watched {
    /// Which request to refuse, counted from 0.
    refused: Option<usize>,
    requests: Mutex<Vec<usize>>,
    live: Mutex<HashMap<u64, DeviceVec<u8>>>,
}

impl Watched {
    pub fn refusing(request: usize) -> Self {
        Self { refused: Some(request), ..Self::default() }
    }

    /// The size of each request so far.
    pub fn requests(&self) -> Vec<usize> {
        self.requests.lock().unwrap().clone()
    }

    pub fn live_blocks(&self) -> usize {
        self.live.lock().unwrap().len()
    }
}

// SAFETY: each block is the middle of a vector on the same stream, which is kept until the block is freed.
unsafe impl MemoryResource for Watched {
    fn allocate(&self, stream: &Stream, layout: Layout) -> Result<u64> {
        assert!(layout.size() > 0 && layout.align() <= 256);
        let mut requests = self.requests.lock().unwrap();
        requests.push(layout.size());
        if self.refused == Some(requests.len() - 1) {
            return Err(Error::OutOfMemory { bytes: layout.size() });
        }
        let block = DeviceVec::filled(stream, 0xff, layout.size() + 2 * GUARD_BYTES)?;
        let address = block.as_device_ptr() + GUARD_BYTES as u64;
        self.live.lock().unwrap().insert(address, block);
        Ok(address)
    }

    unsafe fn deallocate(&self, stream: &Stream, address: u64, layout: Layout) {
        let block =
            self.live.lock().unwrap().remove(&address).expect("the block is live, and is this resource's");
        assert_eq!((block.stream(), block.len()), (stream, layout.size() + 2 * GUARD_BYTES));
        for guard in [block.slice(..GUARD_BYTES), block.slice(block.len() - GUARD_BYTES..)] {
            assert_eq!(guard.to_vec().unwrap(), [0xff; GUARD_BYTES]);
        }
    }
}
