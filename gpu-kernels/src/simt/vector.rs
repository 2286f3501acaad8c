//! Vector loads and stores. A *vector* is a few neighbouring items that a thread moves with accesses of up to 16 bytes.

use core::mem::MaybeUninit;

use super::{Global, Shared, Word};

/// Sixteen bytes: the widest access that a thread can make.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Chunk(pub [Word; 4]);

impl Chunk {
    pub const ZEROS: Self = Self([Word::new(0); 4]);
}

/// Evaluates `$body` with `$unit` naming a type whose size and alignment are `$bytes`, and that takes any bits.
///
/// `$bytes` is a constant power of two, up to 16.
macro_rules! with_unit {
    ($bytes:expr, $unit:ident => $body:expr) => {
        with_unit!(@each $bytes, $unit, $body, 1 => u8, 2 => u16, 4 => u32, 8 => u64, 16 => $crate::simt::Chunk)
    };
    (@each $bytes:expr, $unit:ident, $body:expr, $($size:literal => $type:ty),*) => {{$(
        if const { $bytes == $size } {
            type $unit = core::mem::MaybeUninit<$type>;
            $body;
        }
    )*}};
}

/// The number of items in a vector, as a type.
pub trait VectorWidth {
    const ITEMS: u32;
}

/// The widest access that a vector of `items` can be cut into.
#[inline(always)]
const fn unit_bytes<T>(items: u32) -> usize {
    1 << ((items as usize * size_of::<T>()) | 16).trailing_zeros()
}

impl<T> Global<T> {
    /// Whether vectors of `items`, from here on, can be moved with the widest accesses that their size allows.
    #[inline(always)]
    pub fn is_aligned_for(self, items: u32) -> bool {
        unit_bytes::<T>(items) <= align_of::<T>()
            || self.address().is_multiple_of(unit_bytes::<T>(items) as u64)
    }

    /// Reads the vector that starts here.
    ///
    /// # Safety
    /// Each item meets the conditions of [`read`](Self::read), and the address [is aligned](Self::is_aligned_for) for the
    /// vector. `to` can be written for as many items.
    #[inline(always)]
    pub unsafe fn read_vector<L: VectorWidth>(self, to: *mut T) {
        with_unit!(unit_bytes::<T>(L::ITEMS), Unit => {
            for unit in 0..L::ITEMS as usize * size_of::<T>() / size_of::<Unit>() {
                to.cast::<Unit>().add(unit).write_unaligned(self.cast::<Unit>().offset(unit).read());
            }
        });
    }

    /// Writes the vector that starts here.
    ///
    /// # Safety
    /// Each item meets the conditions of [`write`](Self::write), and the address [is aligned](Self::is_aligned_for) for the
    /// vector. `from` holds as many items.
    #[inline(always)]
    pub unsafe fn write_vector<L: VectorWidth>(self, from: *const T) {
        with_unit!(unit_bytes::<T>(L::ITEMS), Unit => {
            for unit in 0..L::ITEMS as usize * size_of::<T>() / size_of::<Unit>() {
                self.cast::<Unit>().offset(unit).write(from.cast::<Unit>().add(unit).read_unaligned());
            }
        });
    }
}

impl Shared<u8> {
    /// Reads the vector of `T` that starts here.
    ///
    /// # Safety
    /// Each item meets the conditions of [`read`](Self::read), and the address is a whole number of vectors from a 16-byte
    /// boundary. `to` can be written for as many items.
    #[inline(always)]
    pub unsafe fn read_vector<T, L: VectorWidth>(self, to: *mut T) {
        with_unit!(unit_bytes::<T>(L::ITEMS), Unit => {
            for unit in 0..L::ITEMS * size_of::<T>() as u32 / size_of::<Unit>() as u32 {
                to.cast::<Unit>().add(unit as usize).write_unaligned(self.cast::<Unit>().offset(unit).read());
            }
        });
    }
}

/// A vector in registers: as many items as fill a [`Chunk`] if their size divides 16, and otherwise one item.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Vector<T: Copy> {
    chunk: Chunk,
    single: MaybeUninit<T>,
}

impl<T: Copy> VectorWidth for Vector<T> {
    const ITEMS: u32 = Self::LEN;
}

impl<T: Copy> Vector<T> {
    /// Whether a vector is exactly 16 bytes.
    pub const PACKED: bool = 16usize.is_multiple_of(size_of::<T>());

    /// Items in a vector.
    pub const LEN: u32 = if Self::PACKED { 16 / size_of::<T>() as u32 } else { 1 };

    /// A vector with no item set.
    #[inline(always)]
    pub fn uninit() -> Self {
        Self { single: MaybeUninit::uninit() }
    }

    /// The vector's first 16 bytes, which need not all be set.
    #[inline(always)]
    pub fn chunk(&self) -> Chunk {
        // SAFETY: a chunk takes any bytes, set or not.
        unsafe { self.chunk }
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

    /// The vector that starts at `first`.
    ///
    /// # Safety
    /// The vector is [`PACKED`](Self::PACKED), `first` is a multiple of 16, and each item meets the conditions of
    /// [`Global::read`].
    #[inline(always)]
    pub unsafe fn read_global(first: Global<T>) -> Self {
        Self { chunk: first.cast().read() }
    }

    /// The vector that starts at `first`.
    ///
    /// # Safety
    /// `first` is a whole number of vectors from a 16-byte boundary, and each item meets the conditions of [`Shared::read`].
    #[inline(always)]
    pub unsafe fn read_shared(first: Shared<T>) -> Self {
        let mut vector = Self::uninit();
        first.cast::<u8>().read_vector::<T, Self>((&raw mut vector).cast());
        vector
    }

    /// Writes the vector from `first` on.
    ///
    /// # Safety
    /// `first` is a whole number of vectors from a 16-byte boundary, and each item meets the conditions of [`Shared::write`].
    #[inline(always)]
    pub unsafe fn write_shared(&self, first: Shared<T>) {
        with_unit!(unit_bytes::<T>(Self::LEN), Unit => {
            for unit in 0..Self::LEN * size_of::<T>() as u32 / size_of::<Unit>() as u32 {
                first.cast::<Unit>().offset(unit).write((&raw const *self).cast::<Unit>().add(unit as usize).read());
            }
        });
    }
}
