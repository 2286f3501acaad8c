//! A resource that is dirty, guarded, and sometimes refuses. Each thread has a ledger of its own.

use std::alloc::Layout;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use upthrust::prelude::*;
use upthrust::resources::StreamOrderedPool;
use upthrust::{Error, MemoryResource, Result};

const GUARD_BYTES: usize = 256;

#[derive(Default)]
struct Ledger {
    /// What blocks and their guards are full of. Without it they are bare, and the emulator sees them as unwritten.
    dirt: Option<u8>,
    /// How many requests to grant before one is refused.
    grants: Option<usize>,
    has_refused: bool,
    live: HashMap<u64, DeviceVec<u8>>,
    /// These are looked at later, since a wait here would hide a missing join.
    returned: Vec<DeviceVec<u8>>,
}

thread_local!(static LEDGER: RefCell<Ledger> = RefCell::default());

pub struct Hostile;

impl Hostile {
    pub fn begin(dirt: Option<u8>) {
        LEDGER.set(Ledger { dirt, ..Ledger::default() });
    }

    /// Runs `call` with the request after that many refused, and says whether it came to that.
    pub fn granting<R>(grants: Option<usize>, call: impl FnOnce() -> R) -> (R, bool) {
        LEDGER.with_borrow_mut(|ledger| (ledger.grants, ledger.has_refused) = (grants, false));
        let outcome = call();
        LEDGER.with_borrow_mut(|ledger| {
            ledger.grants = None;
            (outcome, ledger.has_refused)
        })
    }

    /// Checks that every block has come back, with its guards whole.
    pub fn audit() {
        let Ledger { dirt, live, returned, .. } = LEDGER.take();
        assert_eq!(live.len(), 0, "blocks have leaked");
        for block in returned {
            for guard in [block.slice(..GUARD_BYTES), block.slice(block.len() - GUARD_BYTES..)] {
                assert_eq!(guard.to_vec().unwrap(), [dirt.unwrap(); GUARD_BYTES]);
            }
        }
    }
}

// SAFETY: each block is within a vector on the same stream, which is kept at least until the block is freed.
unsafe impl MemoryResource for Hostile {
    fn allocate(&self, stream: &Stream, layout: Layout) -> Result<u64> {
        LEDGER.with_borrow_mut(|ledger| {
            let grants = ledger.grants.take();
            if grants == Some(0) {
                ledger.has_refused = true;
                return Err(Error::OutOfMemory { bytes: layout.size() });
            }
            ledger.grants = grants.map(|grants| grants - 1);
            let mut block =
                DeviceVec::new_in(stream, Arc::new(StreamOrderedPool::default_for(stream.device())));
            match ledger.dirt {
                Some(dirt) => block.resize(layout.size() + 2 * GUARD_BYTES, dirt)?,
                None => block.reserve(layout.size())?,
            }
            let address = block.as_device_ptr() + ledger.dirt.map_or(0, |_| GUARD_BYTES as u64);
            ledger.live.insert(address, block);
            Ok(address)
        })
    }

    unsafe fn deallocate(&self, stream: &Stream, address: u64, _: Layout) {
        LEDGER.with_borrow_mut(|ledger| {
            let block = ledger.live.remove(&address).expect("the block is live");
            assert_eq!(block.stream(), stream);
            ledger.returned.extend(ledger.dirt.map(|_| block));
        });
    }
}
