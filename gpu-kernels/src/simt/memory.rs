//! Typed addresses in global and shared memory.
//!
//! Rust's pointers carry no address space, so every access goes through these handles. That gives the
//! PTX instructions of the right space, and lets the emulator check each access.

use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ptr::{dangling_mut, slice_from_raw_parts_mut, with_exposed_provenance_mut};

use super::{Chunk, LINE_BYTES, backend};

/// The size of a CPU's cache line.
pub const CPU_LINE_BYTES: usize = 64;

/// The number of threads with which the CPU back end asks for a prefetch.
pub const NO_BLOCK: u32 = 0;

/// How global memory is reached.
pub trait Memory {
    /// Whether the accesses are plain ones, which the compiler can vectorise and the emulator does not see.
    const IS_NATIVE: bool;
}

/// The accesses of a kernel's thread. Outside an emulated launch they are plain too, but each first has to find that out.
pub struct Simt;

/// The accesses of the CPU back end.
pub struct Native;

impl Memory for Simt {
    const IS_NATIVE: bool = false;
}

impl Memory for Native {
    const IS_NATIVE: bool = true;
}

/// The address of a `T` in global memory.
#[repr(transparent)]
pub struct Global<T>(pub(super) u64, PhantomData<fn() -> T>);

/// An address is `Copy` whatever its item is, which the derive would not allow.
macro_rules! copy {
    ($($address:ident),*) => {$(
        impl<T> Clone for $address<T> {
            #[inline(always)]
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $address<T> {}
    )*};
}

copy!(Global, Shared);

impl<T> Global<T> {
    pub const NULL: Self = Self::at(0);

    #[inline(always)]
    pub const fn at(address: u64) -> Self {
        Self(address, PhantomData)
    }

    #[inline(always)]
    pub const fn address(self) -> u64 {
        self.0
    }

    #[inline(always)]
    pub const fn is_null(self) -> bool {
        self.0 == 0
    }

    /// The address `count` items on.
    #[inline(always)]
    pub const fn offset(self, count: usize) -> Self {
        Self::at(self.0.wrapping_add(count.wrapping_mul(size_of::<T>()) as u64))
    }

    #[inline(always)]
    pub const fn cast<U>(self) -> Global<U> {
        Global::at(self.0)
    }

    /// Reads the item.
    ///
    /// # Safety
    /// The address is aligned and holds a `T` that no other thread is writing. Unless that is `Copy`, it is read once.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read(self) -> T {
        backend::load_global(self.0)
    }

    /// Writes the item.
    ///
    /// # Safety
    /// The address is aligned and allocated, and no other thread is using it.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write(self, value: T) {
        backend::store_global(self.0, ManuallyDrop::new(value));
    }

    /// The host's pointer to the item. LLVM vectorises a loop only if its addresses are offsets from such a pointer.
    #[inline(always)]
    pub fn pointer(self) -> *mut T {
        if size_of::<T>() == 0 { dangling_mut() } else { with_exposed_provenance_mut(self.0 as usize) }
    }

    /// Reads the item `index` places on.
    ///
    /// # Safety
    /// That item meets the conditions of [`read`](Self::read).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read_in<Mem: Memory>(self, index: usize) -> T {
        if const { Mem::IS_NATIVE } { self.pointer().add(index).read() } else { self.offset(index).read() }
    }

    /// Writes the item `index` places on.
    ///
    /// # Safety
    /// That item meets the conditions of [`write`](Self::write).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write_in<Mem: Memory>(self, index: usize, value: T) {
        if const { Mem::IS_NATIVE } {
            self.pointer().add(index).write(value)
        } else {
            self.offset(index).write(value)
        }
    }

    /// Asks a CPU that has such a hint for the item's cache line, which need not be allocated.
    #[inline(always)]
    pub fn prefetch_on_cpu(self) {
        // SAFETY: a prefetch has no effect that a program can see, whatever its address.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            use core::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T1>(self.pointer().cast());
        }
    }

    /// A pointer through which the item is read.
    ///
    /// # Safety
    /// The conditions of [`read`](Self::read) hold while the pointer is used.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn to_read(self) -> *const T {
        backend::global_pointer(self.0, false)
    }

    /// A pointer through which the item is read and written.
    ///
    /// # Safety
    /// The address is aligned and holds a `T`.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn to_update(self) -> *mut T {
        backend::global_pointer(self.0, true)
    }

    /// A pointer to the `len` items from here on, through which they are read, and also written if it `updates` them.
    ///
    /// # Safety
    /// The address is aligned, and holds that many `T`s.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn to_slice(self, len: usize, updates: bool) -> *mut [T] {
        if len == 0 || size_of::<T>() == 0 {
            return slice_from_raw_parts_mut(dangling_mut(), len);
        }
        // The emulator checks only the two ends, since a closure may borrow a long slice for each item.
        backend::global_pointer::<T>(self.offset(len - 1).0, updates);
        slice_from_raw_parts_mut(backend::global_pointer(self.0, updates), len)
    }

    /// Asks for the item's cache line to be brought into the L2 cache.
    ///
    /// # Safety
    /// The item has been written.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn prefetch_line(self) {
        backend::prefetch(self.0);
    }

    /// Asks for `count` items to be brought into the L2 cache. All the block's `threads` pass the same arguments.
    ///
    /// # Safety
    /// The items have been written, unless the CPU back end asks, with [`NO_BLOCK`].
    #[inline(always)]
    #[track_caller]
    pub unsafe fn prefetch(self, count: u32, threads: u32) {
        #[cfg(not(target_arch = "nvptx64"))]
        if threads == NO_BLOCK {
            let lines = (count as usize * size_of::<T>()).div_ceil(CPU_LINE_BYTES);
            return (0..lines)
                .for_each(|line| self.cast::<[u8; CPU_LINE_BYTES]>().offset(line).prefetch_on_cpu());
        }
        let mut offset = backend::thread_index() * LINE_BYTES;
        while offset < count * size_of::<T>() as u32 {
            backend::keep_rolled();
            backend::prefetch(self.0 + u64::from(offset));
            offset += threads * LINE_BYTES;
        }
    }
}

/// The address of a `T` in the block's shared memory.
#[repr(transparent)]
pub struct Shared<T>(pub(super) u32, PhantomData<fn() -> T>);

impl<T> Shared<T> {
    #[inline(always)]
    pub(super) const fn at(address: u32) -> Self {
        Self(address, PhantomData)
    }

    /// The address `count` items on.
    #[inline(always)]
    pub const fn offset(self, count: u32) -> Self {
        Self::at(self.0.wrapping_add(count.wrapping_mul(size_of::<T>() as u32)))
    }

    #[inline(always)]
    pub const fn cast<U>(self) -> Shared<U> {
        Shared::at(self.0)
    }

    /// Reads the item.
    ///
    /// # Safety
    /// The address is aligned and holds a `T`. A barrier lies between this and any other thread's write.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read(self) -> T {
        backend::load_shared(self.0)
    }

    /// Writes the item.
    ///
    /// # Safety
    /// The address is aligned and in bounds. A barrier lies between this and any other thread's access.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write(self, value: T) {
        backend::store_shared(self.0, ManuallyDrop::new(value));
    }

    /// A pointer through which the item is updated atomically.
    ///
    /// # Safety
    /// The address is aligned and holds a `T`.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn to_update(self) -> *mut T {
        backend::shared_pointer(self.0)
    }
}

impl Shared<u32> {
    /// Writes the word if `wanted`. A plain `if` becomes a branch, which costs more in a tight loop.
    ///
    /// # Safety
    /// If `wanted`, the conditions of [`write`](Self::write) hold.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write_if(self, wanted: bool, value: u32) {
        backend::store_shared_if(self.0, wanted, value);
    }
}

impl Shared<Chunk> {
    /// Starts an asynchronous copy (`cp.async`), which is complete once this thread has called [`finish_copies`](super::finish_copies).
    ///
    /// # Safety
    /// The GPU [has such copies](super::has_async_copy). Until the copy is complete, the conditions of
    /// [`Global::read`] hold for `source`, and those of [`Shared::write`] for `self`.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn start_copy(self, source: Global<Chunk>) {
        backend::start_copy(self.0, source.0);
    }
}
