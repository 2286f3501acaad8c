//! Reporting what only a kernel can see, without losing the context to a trap.

use core::mem::offset_of;
use core::sync::atomic::AtomicU64;

use crate::simt::{Global, block_index, thread_index};

/// The faults on a stream since the host last looked. It lives in host memory that the GPU can reach.
#[derive(Default)]
#[repr(C, align(16))]
pub struct FaultRecord {
    /// An index that was out of range, and one more than the length of its slice. The second is zero if none was.
    pub bad_index: [AtomicU64; 2],
    /// One more than the index of an offset that was wrong, or zero.
    pub bad_offset: AtomicU64,
    /// How many units the first output that overflowed had. Zero if none did; set last and cleared last.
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
    /// For a kernel that is not run, or has nothing to report.
    pub const NOWHERE: Self = Self { record: Global::NULL, units_per_item: 1 };

    /// Records that `index` is not below `len`. Any number of threads may do so, and one of them wins.
    ///
    /// # Safety
    /// The record is live.
    #[inline(always)]
    pub unsafe fn note_index(self, index: usize, len: usize) {
        // Reading first would take a round trip to the host for each bad index.
        let place = self.record.offset(offset_of!(FaultRecord, bad_index)).cast::<[u64; 2]>();
        place.store_to_host([index as u64, (len as u64).saturating_add(1)]);
    }

    /// Records that the offset at `index` is wrong. Any number of threads may do so, and one of them wins.
    ///
    /// # Safety
    /// The record is live.
    #[inline(always)]
    pub unsafe fn note_offset(self, index: usize) {
        self.record
            .offset(offset_of!(FaultRecord, bad_offset))
            .cast::<u64>()
            .release_to_host(index as u64 + 1);
    }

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
