//! Items that have been brought into shared memory.

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use super::span::Rows;
use super::{ENDLESS, Pattern, Source, run_for};
use crate::simt::{Registers, RunLength, Shared};

/// Neighbouring items of type `T`, from a 16-byte boundary on. Their reader knows how many there are.
pub struct Staged<T>(Shared<u8>, PhantomData<T>);

struct Single;

impl RunLength for Single {
    const ITEMS: u32 = 1;
}

impl<T> Staged<T> {
    /// The items that start at `first`.
    #[inline(always)]
    pub fn at(first: Shared<u8>) -> Self {
        Self(first, PhantomData)
    }

    #[inline(always)]
    fn place(&self, index: usize) -> Shared<u8> {
        self.0.offset(index as u32 * size_of::<T>() as u32)
    }
}

impl<T> Source for Staged<T> {
    type Item = T;
    const RUN: u32 = run_for(size_of::<T>());

    #[inline(always)]
    fn capacity(&self) -> usize {
        ENDLESS
    }

    #[inline(always)]
    unsafe fn read(&self, index: usize) -> T {
        let mut item = MaybeUninit::uninit();
        self.place(index).read_run::<T, Single>(item.as_mut_ptr());
        item.assume_init()
    }

    #[inline(always)]
    fn is_aligned(&self, first: usize, run: u32) -> bool {
        first.is_multiple_of(run as usize)
    }

    #[inline(always)]
    unsafe fn read_batch<P: Pattern>(&self, first: usize) -> Registers<T> {
        let mut items = Registers::uninit();
        Rows::<P>::for_each(
            #[inline(always)]
            |row| {
                self.place(first + P::offset(row * P::RUN)).read_run::<T, Rows<P>>(items.slot(row * P::RUN))
            },
        );
        items
    }
}
