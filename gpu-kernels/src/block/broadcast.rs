//! One thread's value, given to the whole block.

use crate::simt::{Shared, SharedArena, sync_block, thread_index};

/// Storage for one broadcast.
pub struct Broadcast<T>(Shared<T>);

impl<T: Copy> Broadcast<T> {
    /// Takes the storage.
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
        if thread_index() == 0 {
            self.0.write(produce());
        }
        sync_block();
        self.0.read()
    }
}
