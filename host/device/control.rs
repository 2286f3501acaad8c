//! The host's side of a stream's control block.

use std::sync::{Mutex, MutexGuard};

use upthrust_kernels::grid::{Control, TileStates};
use upthrust_kernels::simt::Global;

use super::backend::Backend;
use super::queue::Queue;
use crate::driver::Placement;
use crate::{Result, lock};

/// A stream's control block, which lasts as long as its device's context.
pub struct ControlBlock {
    block: Control,
    /// The epoch last used in the block. Its lock is the right to use the block.
    epoch: Mutex<u32>,
}

impl ControlBlock {
    /// The block is ready in the order of `queue`.
    pub fn new(backend: &Backend, queue: &Queue) -> Result<Self> {
        let address = backend.allocate(Placement::Device, Control::BYTES)?;
        // SAFETY: the block has just been allocated.
        unsafe { queue.zero(address, Control::BYTES)? };
        Ok(Self { block: Control(Global::at(address)), epoch: Mutex::new(0) })
    }

    /// Takes the right to use the block from `queue`, with a fresh epoch left.
    pub fn lock(&self, queue: &Queue) -> Result<ControlGuard<'_>> {
        let mut epoch = lock(&self.epoch);
        if *epoch == TileStates::LAST_EPOCH {
            // SAFETY: the words are part of the block, which only this queue uses.
            unsafe { queue.zero(self.block.tile_words().address(), Control::TILE_WORDS * size_of::<u64>())? };
            *epoch = 0;
        }
        Ok(ControlGuard { block: self.block, epoch })
    }
}

/// The sole right to queue work that uses a stream's control block.
pub struct ControlGuard<'a> {
    pub block: Control,
    /// The epoch last used in the block.
    pub epoch: MutexGuard<'a, u32>,
}

#[cfg(test)]
mod tests {
    use crate::prelude::*;
    use crate::test_support::stream;

    #[test]
    fn stale_states_do_not_come_back_when_the_epoch_wraps() {
        let stream = stream();
        for value in 1..4u32 {
            // Each scan is the first of a cycle, so all have the same epoch.
            *stream.lock_control().unwrap().epoch = super::TileStates::LAST_EPOCH;
            let sums = DeviceVec::filled(&stream, value, 100_000).unwrap().inclusive_sum().to_vec().unwrap();
            assert!(sums.into_iter().eq((1..=100_000).map(|count| count * value)));
        }
    }

    #[test]
    fn the_epoch_may_wrap_at_any_launch_of_any_family() {
        let stream = stream();
        let items =
            crate::test_support::upload(&stream, &Vec::from_iter((0..30_000u32).map(|index| index / 3)));
        for launches_left in 0..4 {
            *stream.lock_control().unwrap().epoch = super::TileStates::LAST_EPOCH - launches_left;
            let first = 1000 * launches_left;
            let (kept, rest) = (items.filter(Is::ge(first)).collect().unwrap(), 10_000 - first as usize);
            assert_eq!(kept.count(Is::ge(0)).get(), Ok(3 * rest));
            assert!(
                kept.run_lengths().to_vec().unwrap().into_iter().eq((first..10_000).map(|item| (item, 3)))
            );
            assert_eq!(kept.deduped().to_vec().unwrap().len(), rest);
            assert!(*stream.lock_control().unwrap().epoch <= 4);
        }
    }
}
