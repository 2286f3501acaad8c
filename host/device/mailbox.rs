//! Host memory that kernels write into, so that a result or a fault needs no copy to reach the host.

use std::cell::UnsafeCell;
use std::mem::{MaybeUninit, offset_of};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard};

use upthrust_kernels::grid::{FaultRecord, Faults};
use upthrust_kernels::simt::{Chunk, Global};

use super::backend::Backend;
use crate::driver::Placement;
use crate::{Error, Result, lock};

#[repr(C)]
struct Page {
    value: UnsafeCell<MaybeUninit<Chunk>>,
    found: UnsafeCell<u32>,
    fault: FaultRecord,
}

/// One stream's page. It must not outlive the backend that it came from.
pub struct Mailbox {
    page: NonNull<Page>,
    address: u64,
    result_turn: Mutex<()>,
    fault_turn: Mutex<()>,
}

// SAFETY: the fault record is atomic, and the rest of the page is used only under `result_turn`.
unsafe impl Send for Mailbox {}
// SAFETY: as above.
unsafe impl Sync for Mailbox {}

impl Mailbox {
    pub fn new(backend: &Backend) -> Result<Self> {
        let bytes = size_of::<Page>();
        let address = backend.allocate(Placement::Pinned, bytes)?;
        let page = NonNull::<Page>::new(ptr::with_exposed_provenance_mut(address as usize));
        let page = page.ok_or(Error::OutOfMemory { bytes })?;
        // SAFETY: the memory is fresh, aligned and large enough, and all zeros is a valid page.
        unsafe { page.write_bytes(0, 1) };
        Ok(Self { page, address, result_turn: Mutex::new(()), fault_turn: Mutex::new(()) })
    }

    fn page(&self) -> &Page {
        // SAFETY: the page lives as long as the backend, and all that kernels write in it is in cells.
        unsafe { self.page.as_ref() }
    }

    /// Where a kernel that moves whole items reports.
    pub fn faults(&self) -> Faults {
        Faults { record: Global::at(self.address + offset_of!(Page, fault) as u64), units_per_item: 1 }
    }

    /// Returns and forgets the recorded fault, if there is one.
    pub fn take_fault(&self) -> Result<()> {
        let _turn = lock(&self.fault_turn);
        let fault = &self.page().fault;
        let needed = fault.needed.load(Ordering::Acquire);
        if needed == 0 {
            return Ok(());
        }
        let available = fault.available.load(Ordering::Relaxed);
        let in_items = |units| (units / fault.units_per_item.load(Ordering::Relaxed)) as usize;
        let error = Error::OutputOverflowed { needed: in_items(needed), available: in_items(available) };
        fault.needed.store(0, Ordering::Release);
        Err(error)
    }

    /// Waits until no other thread is expecting a result.
    pub fn reserve(&self) -> Reservation<'_> {
        Reservation { mailbox: self, _turn: lock(&self.result_turn) }
    }
}

/// The sole use of a mailbox's place for a result.
pub struct Reservation<'a> {
    mailbox: &'a Mailbox,
    _turn: MutexGuard<'a, ()>,
}

impl Reservation<'_> {
    /// The device address for a value of up to 16 bytes.
    pub fn value_address(&self) -> u64 {
        self.mailbox.address + offset_of!(Page, value) as u64
    }

    /// Where to say whether there is a value.
    pub fn found_address(&self) -> Global<u32> {
        Global::at(self.mailbox.address + offset_of!(Page, found) as u64)
    }

    /// # Safety
    /// A kernel has written a `T`, and the host has waited for it.
    pub unsafe fn value<T: Copy>(&self) -> T {
        const { assert!(size_of::<T>() <= size_of::<Chunk>()) };
        // SAFETY: the caller's promise.
        unsafe { self.mailbox.page().value.get().cast::<T>().read_volatile() }
    }

    /// # Safety
    /// The host has waited for the kernel that writes the flag.
    pub unsafe fn found(&self) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.mailbox.page().found.get().read_volatile() != 0 }
    }
}
