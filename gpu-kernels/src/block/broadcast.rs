//! One thread's value, given to the whole block.

use core::mem::MaybeUninit;

use crate::simt::{Shared, SharedArena, opaque, sync_block, thread_index};

/// Storage for one broadcast: thread 0 writes a value to shared memory, and all read it after a barrier.
#[derive(Clone, Copy)]
pub struct Broadcast<T>(Shared<T>);

impl<T: Copy> Broadcast<T> {
    #[inline(always)]
    pub fn new(arena: &mut SharedArena) -> Self {
        Self(arena.take(1))
    }

    /// What `produce` gives on thread 0, which alone calls it.
    ///
    /// # Safety
    /// Collective over the block.
    #[inline(always)]
    pub unsafe fn share(self, produce: impl FnOnce() -> T) -> T {
        self.share_after(produce, || ())
    }

    /// Like [`share`](Self::share), but all the threads call `meanwhile` before any waits for `produce`'s loads.
    ///
    /// # Safety
    /// Collective over the block.
    #[inline(always)]
    pub unsafe fn share_after(self, produce: impl FnOnce() -> T, meanwhile: impl FnOnce()) -> T {
        let value = if thread_index() == 0 { MaybeUninit::new(produce()) } else { MaybeUninit::zeroed() };
        meanwhile();
        if opaque(thread_index()) == 0 {
            self.0.write(value.assume_init());
        }
        sync_block();
        self.0.read()
    }
}
