//! Which items a thread reads before it uses the first, so that its loads are wide and overlap.

use super::{Destination, Source};
use crate::simt::{LANES, Registers, lane, opaque, pick};

/// The vector width of a source or destination that touches no memory, and so goes with any other width.
pub const ANY_VECTOR_WIDTH: u32 = 32;

/// The most bytes in a vector. A longer one costs more registers than its wider loads are worth.
const MAX_VECTOR_BYTES: usize = 64;

/// Which items make up a thread's batch: `ROWS` vectors of `VECTOR_WIDTH` neighbours each.
///
/// A `STRIDE` of `VECTOR_WIDTH` gives CUB's *blocked* arrangement, and one of 32 vectors gives its *warp-striped* one. The
/// slots of the batch's registers count through the vectors in order.
pub trait Arrangement {
    /// Items in a vector.
    const VECTOR_WIDTH: u32;
    /// Vectors in a batch.
    const ROWS: u32;
    /// How many items the vectors start apart: a multiple of `VECTOR_WIDTH`.
    const STRIDE: u32;
    /// Items in a batch.
    const LEN: u32 = Self::VECTOR_WIDTH * Self::ROWS;

    /// How far the item in `slot` comes after the batch's first.
    #[inline(always)]
    fn offset(slot: u32) -> usize {
        (slot / Self::VECTOR_WIDTH * Self::STRIDE + slot % Self::VECTOR_WIDTH) as usize
    }

    /// Calls `visit` for each slot, in order and unrolled.
    #[inline(always)]
    fn for_each(mut visit: impl FnMut(u32)) {
        unroll!(slot in 0..Self::LEN => {
            visit(slot);
        });
    }

    /// A bit for each slot that passes `test`.
    #[inline(always)]
    fn mask(test: impl Fn(u32) -> bool) -> u32 {
        let mut mask = 0;
        Self::for_each(
            #[inline(always)]
            |slot| mask |= u32::from(test(slot)) << slot,
        );
        mask
    }

    /// The item in a slot that is known only at run time. A tree of selects keeps the batch in registers.
    ///
    /// # Safety
    /// The batch's slots are set, and their number is a power of two.
    #[inline(always)]
    unsafe fn choose<T: Copy>(batch: &Registers<T>, slot: u32) -> T {
        let mut tree = Registers::uninit();
        // Node `n` of the tree has the children `2n` and `2n + 1`, and the slots are its leaves.
        unroll!(step in 0..Self::LEN - 1 => {
            let node = Self::LEN.wrapping_sub(1 + step);
            let child = |n: u32| if n < Self::LEN { tree.get(n) } else { batch.get(n - Self::LEN) };
            let is_second = slot & (Self::LEN >> (node.ilog2() + 1)) != 0;
            tree.set(node, pick(is_second, child(2 * node + 1), child(2 * node)));
        });
        if Self::LEN == 1 { batch.get(0) } else { tree.get(1) }
    }

    /// A batch with `item(slot)` in each slot.
    #[inline(always)]
    fn collect<T>(mut item: impl FnMut(u32) -> T) -> Registers<T> {
        let mut items = Registers::uninit();
        Self::for_each(
            #[inline(always)]
            |slot| items.set(slot, item(slot)),
        );
        items
    }
}

/// The fewest items of this size that make a multiple of 16 bytes, as far as they fit in a vector.
pub const fn vector_width_for(item_bytes: usize) -> u32 {
    let zeros = item_bytes.trailing_zeros();
    fit_vector_width(if zeros < 4 { 16 >> zeros } else { 1 }, item_bytes)
}

/// Whether a thread's vector of items of this size takes more than four stores. The lanes are then so far apart
/// that each store fills little of a sector. Such items are written more quickly by way of shared memory.
pub const fn is_awkward_to_store(item_bytes: usize) -> bool {
    let vector_bytes = vector_width_for(item_bytes) as usize * item_bytes;
    vector_bytes >> (vector_bytes | 16).trailing_zeros() > 4
}

/// `width`, halved until a vector of items of this size is short enough. [`ANY_VECTOR_WIDTH`] becomes 1.
pub const fn fit_vector_width(mut width: u32, item_bytes: usize) -> u32 {
    while width > 1 && (width == ANY_VECTOR_WIDTH || width as usize * item_bytes > MAX_VECTOR_BYTES) {
        width = if width == ANY_VECTOR_WIDTH { 1 } else { width / 2 };
    }
    width
}

/// How many vectors make a batch of up to `batch_bytes`: at least one.
pub const fn fit_rows(width: u32, item_bytes: usize, batch_bytes: usize) -> u32 {
    // ptxas gives each small item a register of its own.
    let mut rows = match (width, item_bytes) {
        (16.., 2..) => 1,
        (8.., _) => 2,
        _ => 4,
    };
    while rows > 1 && (rows * width) as usize * item_bytes > batch_bytes {
        rows -= 1;
    }
    rows
}

/// What [`Source::read_batch`] gives, however the source is aligned.
///
/// # Safety
/// Each item meets the conditions of [`Source::read`].
#[inline(always)]
pub unsafe fn read_one_by_one<P: Arrangement, S: Source + ?Sized>(
    source: &S,
    first: usize,
) -> Registers<S::Item> {
    P::collect(
        #[inline(always)]
        |slot| source.read(first + P::offset(slot)),
    )
}

/// Reads a batch in vectors if the source is aligned for them, and otherwise item by item.
///
/// # Safety
/// Each item meets the conditions of [`Source::read`], and `first` is a whole number of vectors.
#[inline(always)]
pub unsafe fn read_at_any_alignment<P: Arrangement, S: Source>(
    source: &S,
    first: usize,
) -> Registers<S::Item> {
    if source.is_aligned(0, P::VECTOR_WIDTH) {
        source.read_batch::<P>(first)
    } else {
        read_one_by_one::<P, S>(source, first)
    }
}

/// What [`Destination::write_batch`] does, however the destination is aligned.
///
/// # Safety
/// Each place meets the conditions of [`Destination::write`]. `P`'s slots of `items` are set, and not used again.
#[inline(always)]
pub unsafe fn write_one_by_one<P: Arrangement, D: Destination + ?Sized>(
    destination: &D,
    first: usize,
    items: &Registers<D::Item>,
) {
    P::for_each(
        #[inline(always)]
        |slot| destination.write(first + P::offset(slot), items.take(slot)),
    );
}

/// Reads the `count` items from `start` on in rows of 32, and gives `visit` this lane's offset and item in each row.
///
/// All the lanes call `visit` equally often, with `None` past the end. Each item is read once.
///
/// # Safety
/// Each item meets the conditions of [`Source::read`]. `P` has vectors of one item, 32 apart.
#[inline(always)]
pub unsafe fn for_each_row<P: Arrangement, S: Source>(
    source: &S,
    start: usize,
    count: u32,
    mut visit: impl FnMut(u32, Option<S::Item>),
) {
    let mut done = 0;
    while count - done >= P::LEN * LANES {
        let first = opaque(done + lane());
        let items = source.read_batch::<P>(start + first as usize);
        P::for_each(
            #[inline(always)]
            |row| visit(first + row * LANES, Some(items.take(row))),
        );
        done += P::LEN * LANES;
    }
    // ptxas vectors out of predicates if more loads than this are conditional.
    const ROWS: u32 = 4;
    while done < count {
        let (first, mut items) = (opaque(done + lane()), Registers::uninit());
        unroll!(row in 0..(if P::LEN < ROWS { P::LEN } else { ROWS }) => {
            if first + row * LANES < count {
                items.set(row, source.read(start + (first + row * LANES) as usize));
            }
        });
        unroll!(row in 0..(if P::LEN < ROWS { P::LEN } else { ROWS }) => {
            visit(first + row * LANES, if first + row * LANES < count { Some(items.take(row)) } else { None });
        });
        done += P::LEN.min(ROWS) * LANES;
    }
}
