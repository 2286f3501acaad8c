//! Reporting what only a kernel can see, without losing the context to a trap.

use core::mem::offset_of;
use core::sync::atomic::AtomicU64;

use crate::simt::{Global, block_index, thread_index};

/// The first fault on a stream since the host last looked. It lives in host memory that the GPU can reach.
#[derive(Default)]
#[repr(C)]
pub struct FaultRecord {
    /// How many units had to be written. Zero if there is no fault; set last and cleared last.
    pub needed: AtomicU64,
    /// How many fitted.
    pub available: AtomicU64,
    /// How many units make one of the user's items.
    pub units_per_item: AtomicU64,
}

/// Where a kernel reports.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Faults {
    /// The device address of a [`FaultRecord`].
    pub record: Global<u8>,
    /// How many of the kernel's items make one of the user's.
    pub units_per_item: u64,
}

impl Faults {
    /// Records a fault if `needed` items do not fit in `available` places.
    ///
    /// # Safety
    /// The record is live, and only one thread of the launch calls this.
    #[inline(always)]
    pub unsafe fn check_room(self, needed: usize, available: usize) {
        let field = |offset| self.record.offset(offset).cast::<u64>();
        let needed_field = field(offset_of!(FaultRecord, needed));
        if needed > available && needed_field.load_from_host() == 0 {
            field(offset_of!(FaultRecord, available)).release_to_host(available as u64);
            field(offset_of!(FaultRecord, units_per_item)).release_to_host(self.units_per_item);
            needed_field.release_to_host(needed as u64);
        }
    }

    /// How many of `needed` items fit in `available` places. Records a fault if that is not all.
    ///
    /// # Safety
    /// The record is live, and all threads of the launch pass the same figures.
    #[inline(always)]
    pub unsafe fn fit(self, needed: usize, available: usize) -> usize {
        if block_index() == 0 && thread_index() == 0 {
            self.check_room(needed, available);
        }
        needed.min(available)
    }
}
