//! The layout of a block's shared memory.

use super::{LINE_BYTES, Shared};

/// A bump allocator for a block's shared memory. Every thread makes the same calls, and so gets the same addresses.
#[derive(Clone, Default)]
pub struct SharedArena {
    base: u32,
    used: u32,
    peak: u32,
}

impl SharedArena {
    #[inline(always)]
    pub(super) fn at(base: u32) -> Self {
        Self { base, used: 0, peak: 0 }
    }

    /// How many bytes `take` needs.
    #[inline(always)]
    pub fn measure<T>(take: impl FnOnce(&mut Self) -> T) -> u32 {
        let mut arena = Self::default();
        take(&mut arena);
        arena.peak
    }

    /// Takes memory for `count` items, aligned for 16-byte accesses.
    #[inline(always)]
    pub fn take<T>(&mut self, count: u32) -> Shared<T> {
        let start = self.used;
        self.used += (count * size_of::<T>() as u32).next_multiple_of(16);
        self.peak = self.peak.max(self.used);
        Shared::at(self.base + start)
    }

    /// Takes memory that starts on a 128-byte line. Asynchronous copies to anywhere else read their source twice.
    #[inline(always)]
    pub fn take_lines<T>(&mut self, count: u32) -> Shared<T> {
        self.used = self.used.next_multiple_of(LINE_BYTES);
        self.take(count)
    }

    /// Takes storage that shares its memory with whatever is taken next. Put a block barrier between their uses.
    #[inline(always)]
    pub fn overlay<T>(&mut self, take: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.used;
        let storage = take(self);
        self.used = start;
        storage
    }

    /// Like [`overlay`](Self::overlay), but storage that is never used takes no memory.
    #[inline(always)]
    pub fn overlay_if<T>(&mut self, is_used: bool, take: impl FnOnce(&mut Self) -> T) -> T {
        if is_used { self.overlay(take) } else { take(&mut self.clone()) }
    }
}
