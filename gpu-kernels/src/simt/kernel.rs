//! What a kernel is, and how it lays out its shared memory.

use super::{Shared, backend};

/// A kernel together with its arguments.
///
/// The value is copied to the GPU bit for bit, and the two sides may come from different compilers, so
/// the type and everything in it must be `repr(C)`.
pub trait Kernel: Copy {
    /// Threads in a block: a multiple of 32.
    const THREADS: u32;

    /// How many blocks should fit on a multiprocessor, which caps the registers of a thread.
    const RESIDENT_BLOCKS: u32;

    /// Handles to the block's shared memory.
    type Storage;

    /// Lays out shared memory. The host calls this too, to learn the size.
    fn storage(&self, arena: &mut SharedArena) -> Self::Storage;

    /// What each thread does.
    ///
    /// # Safety
    /// Collective over a grid of the size that the kernel asks for. The arguments describe live memory,
    /// and nothing else writes it, or reads what the kernel writes.
    unsafe fn run(&self, storage: Self::Storage);
}

/// Hands out a block's shared memory, front to back.
pub struct SharedArena {
    base: u32,
    used: u32,
    peak: u32,
}

impl SharedArena {
    /// How many bytes `take` needs.
    pub fn measure<T>(take: impl FnOnce(&mut Self) -> T) -> u32 {
        let mut arena = Self { base: 0, used: 0, peak: 0 };
        take(&mut arena);
        arena.peak
    }

    /// Room for `count` items, aligned for 16-byte accesses.
    #[inline(always)]
    pub fn take<T: Copy>(&mut self, count: u32) -> Shared<T> {
        let start = self.used;
        self.used += (count * size_of::<T>() as u32).next_multiple_of(16);
        self.peak = self.peak.max(self.used);
        Shared::at(self.base + start)
    }

    /// Takes storage that shares its memory with whatever is taken next. Put a block barrier between their uses.
    #[inline(always)]
    pub fn overlay<T>(&mut self, take: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.used;
        let storage = take(self);
        self.used = start;
        storage
    }
}

/// The body of an entry point.
///
/// # Safety
/// As for [`Kernel::run`], in blocks of `K::THREADS` threads with the shared memory that its storage takes.
#[inline(always)]
pub unsafe fn run_kernel<K: Kernel>(kernel: &K) {
    let mut arena = SharedArena { base: backend::enter::<K>(), used: 0, peak: 0 };
    kernel.run(kernel.storage(&mut arena));
}
