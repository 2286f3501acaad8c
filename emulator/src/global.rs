//! Global memory. A device address is the host address of a heap block.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use upthrust_kernels::simt::machine::Effect;

use crate::violation::{Finding, Kind};

/// As on a GPU.
const ALIGNMENT: usize = 256;

/// The size of the emulated card. With overcommit, the heap would promise memory that it does not have.
const CAPACITY: usize = 16 << 30;

/// What fresh memory holds in checking mode.
const GARBAGE: u8 = 0xa5;

/// The memory of one emulated GPU.
pub struct GlobalMemory {
    checking: bool,
    heap: Mutex<Heap>,
}

#[derive(Default)]
struct Heap {
    allocations: BTreeMap<u64, Arc<Allocation>>,
    bytes: usize,
}

pub struct Allocation {
    start: u64,
    layout: Layout,
    /// For each byte, in checking mode.
    written: Box<[AtomicBool]>,
}

impl GlobalMemory {
    pub(crate) fn new(checking: bool) -> Self {
        Self { checking, heap: Mutex::default() }
    }

    pub(crate) fn is_checking(&self) -> bool {
        self.checking
    }

    fn heap(&self) -> MutexGuard<'_, Heap> {
        self.heap.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The address of `bytes` of unwritten memory, aligned to 256, unless there is not that much.
    pub fn allocate(&self, bytes: usize) -> Option<u64> {
        let layout = Layout::from_size_align(bytes.max(1), ALIGNMENT).ok()?;
        let mut heap = self.heap();
        if layout.size() > CAPACITY - heap.bytes {
            return None;
        }
        // SAFETY: the size is not zero.
        let block = ptr::NonNull::new(unsafe { alloc::alloc(layout) })?;
        let mut written = Vec::new();
        if self.checking {
            // SAFETY: the block has this size.
            unsafe { block.write_bytes(GARBAGE, layout.size()) };
            written.resize_with(bytes, AtomicBool::default);
        }
        let start = block.expose_provenance().get() as u64;
        heap.allocations.insert(start, Arc::new(Allocation { start, layout, written: written.into() }));
        heap.bytes += layout.size();
        Some(start)
    }

    /// Frees what [`allocate`](Self::allocate) gave.
    ///
    /// # Safety
    /// Nothing uses the memory afterwards.
    pub unsafe fn free(&self, address: u64) {
        let mut heap = self.heap();
        if let Some(allocation) = heap.allocations.remove(&address) {
            heap.bytes -= allocation.layout.size();
        }
    }

    /// The host's pointer to `bytes` at `address`, for a copy that has `effect` on them.
    ///
    /// In checking mode the copy is held to the same rules as a kernel.
    pub fn locate(&self, address: u64, bytes: usize, effect: Effect) -> Result<*mut u8, Kind> {
        if self.checking {
            self.find(address)
                .and_then(|found| found.check(address, bytes, effect))
                .map_err(|finding| finding.kind)?;
        }
        Ok(host_pointer(address))
    }

    pub(crate) fn find(&self, address: u64) -> Result<Arc<Allocation>, Finding> {
        let below = self.heap().allocations.range(..=address).next_back().map(|(_, found)| Arc::clone(found));
        below.ok_or_else(|| Finding {
            kind: Kind::OutOfBounds,
            detail: format!("nothing is allocated at {address:#x}"),
        })
    }
}

pub fn host_pointer(address: u64) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address as usize)
}

impl Allocation {
    pub fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.layout.size() as u64
    }

    /// Checks an access at or after the start, and notes what it writes.
    pub fn check(&self, address: u64, bytes: usize, effect: Effect) -> Result<(), Finding> {
        let offset = (address - self.start) as usize;
        let finding = |kind| {
            let detail =
                format!("{bytes} bytes at offset {offset} of an allocation of {}", self.written.len());
            Finding { kind, detail }
        };
        let written = self.written.get(offset..offset.saturating_add(bytes));
        let written = written.ok_or_else(|| finding(Kind::OutOfBounds))?;
        if effect == Effect::Write {
            written.iter().for_each(|byte| byte.store(true, Ordering::Relaxed));
        } else if !written.iter().all(|byte| byte.load(Ordering::Relaxed)) {
            return Err(finding(Kind::UnwrittenRead));
        }
        Ok(())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `allocate` got this block with this layout, and nothing else frees it.
        unsafe { alloc::dealloc(host_pointer(self.start), self.layout) };
    }
}
