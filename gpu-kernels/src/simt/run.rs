//! The items that one memory access moves.

use core::mem::MaybeUninit;

use super::{Global, Shared, Word};

/// Sixteen bytes: the widest access that a thread can make.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Chunk(pub [Word; 4]);

/// Neighbouring items: a [`Chunk`] of them if they pack into one, and otherwise just one.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Run<T: Copy> {
    chunk: Chunk,
    single: MaybeUninit<T>,
}

impl<T: Copy> Run<T> {
    /// Whether a run is exactly a chunk.
    pub const PACKED: bool = 16usize.is_multiple_of(size_of::<T>());

    /// Items in a run.
    pub const LEN: u32 = if Self::PACKED { 16 / size_of::<T>() as u32 } else { 1 };

    /// A run with no item set.
    #[inline(always)]
    pub fn uninit() -> Self {
        Self { single: MaybeUninit::uninit() }
    }

    /// `address`, if runs can be moved there a chunk at a time.
    #[inline(always)]
    pub fn chunks_at(address: Global<T>) -> Option<Global<T>> {
        (Self::PACKED && address.address().is_multiple_of(16)).then_some(address)
    }

    /// One item.
    ///
    /// # Safety
    /// `index < LEN`, and the item has been set.
    #[inline(always)]
    pub unsafe fn get(&self, index: u32) -> T {
        (&raw const *self).cast::<T>().add(index as usize).read()
    }

    /// Sets one item.
    ///
    /// # Safety
    /// `index < LEN`.
    #[inline(always)]
    pub unsafe fn set(&mut self, index: u32, item: T) {
        (&raw mut *self).cast::<T>().add(index as usize).write(item);
    }

    /// The run that starts at `first`.
    ///
    /// # Safety
    /// As for [`Global::read`], at a whole number of runs from what [`chunks_at`](Self::chunks_at) gave.
    #[inline(always)]
    pub unsafe fn read_global(first: Global<T>) -> Self {
        Self { chunk: first.cast().read() }
    }

    /// The run that starts at `first`.
    ///
    /// # Safety
    /// As for [`Shared::read`], at a whole number of runs from a 16-byte boundary.
    #[inline(always)]
    pub unsafe fn read_shared(first: Shared<T>) -> Self {
        if const { Self::PACKED } {
            Self { chunk: first.cast().read() }
        } else {
            Self { single: first.cast().read() }
        }
    }

    /// Writes the run from `first` on.
    ///
    /// # Safety
    /// As for [`Shared::write`], at a whole number of runs from a 16-byte boundary.
    #[inline(always)]
    pub unsafe fn write_shared(&self, first: Shared<T>) {
        if const { Self::PACKED } { first.cast().write(self.chunk) } else { first.cast().write(self.single) }
    }
}
