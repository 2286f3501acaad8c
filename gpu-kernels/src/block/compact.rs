//! Stream compaction of a warp tile into shared memory.
//!
//! Each lane loads a batch, selects from it in registers, and counts what it keeps in each row. One warp scan of those counts,
//! packed into a word, gives each kept item its place, in order. Plain items are first copied to the shared tile and then
//! compacted in place, so that the whole tile's loads are in flight at once.

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use super::SharedTile;
use crate::access::{
    Arrangement, ENDLESS, InShared, Length, Source, Span, fit_rows, fit_vector_width, for_each_row,
};
use crate::operator::Select;
use crate::simt::{
    Global, LANES, Registers, Shared, ballot, earlier_lanes, lane, opaque, shuffle, sync_warp,
};
use crate::tuning::COMPACT_BATCH_BYTES;
use crate::warp;

/// How a warp reads a source `S` and compacts what `F` keeps of it. As an arrangement, this is one thread's batch.
pub struct WarpCompact<S, F>(PhantomData<(S, F)>);

/// What a thread keeps of a batch.
struct Kept<T> {
    items: Registers<MaybeUninit<T>>,
    /// One bit for each slot that is set.
    slots: u32,
}

impl<S: Source, F: Select<S::Item>> Arrangement for WarpCompact<S, F> {
    const VECTOR_WIDTH: u32 = fit_vector_width(S::VECTOR_WIDTH, Self::ITEM_BYTES);
    const ROWS: u32 = fit_rows(Self::VECTOR_WIDTH, Self::ITEM_BYTES, COMPACT_BATCH_BYTES);
    const STRIDE: u32 = LANES * Self::VECTOR_WIDTH;
}

impl<S: Source, F: Select<S::Item>> WarpCompact<S, F> {
    /// The size of an item as it is read or as it is kept, whichever is larger.
    pub const ITEM_BYTES: usize =
        if S::ITEM_BYTES > size_of::<F::Output>() { S::ITEM_BYTES } else { size_of::<F::Output>() };

    /// The counts of all the rows share one word, so that one scan serves them. Each count gets this many bits.
    const COUNT_BITS: u32 = {
        let bits = if Self::ROWS > 2 { 8 } else { 16 };
        assert!(Self::ROWS * bits <= u32::BITS && Self::STRIDE < 1 << bits);
        bits
    };
}

impl<S: Source, F: Select<S::Item>> WarpCompact<S, F> {
    /// Whether all the items are copied to shared memory first.
    const IS_IN_PLACE: bool = S::IS_PLAIN
        && 16usize.is_multiple_of(size_of::<F::Output>())
        && size_of::<S::Item>() == size_of::<F::Output>();

    /// Writes what `select` keeps of the `count` items from `start` on to `tile`.
    ///
    /// # Safety
    /// Collective over the warp. The source has those items, and all would fit in `tile`. `start` is a whole number of
    /// vectors.
    #[inline(always)]
    pub unsafe fn compact(
        source: &S,
        select: &F,
        start: usize,
        count: u32,
        tile: Shared<F::Output>,
    ) -> SharedTile<F::Output> {
        if const { Self::IS_IN_PLACE } {
            with_unit!(align_of::<S::Item>(), Unit => {
                let units = size_of::<S::Item>() / size_of::<Unit>();
                let all = Span { start: Global::<Unit>::at(source.address()), length: Length::exactly(ENDLESS) };
                SharedTile { items: tile.cast(), count: count * units as u32 }.load(&all, start * units);
            });
            WarpCompact::<InShared<S::Item>, F>::compact_batches(
                &InShared::at(tile.cast()),
                select,
                0,
                count,
                tile,
            )
        } else {
            Self::compact_batches(source, select, start, count, tile)
        }
    }

    #[inline(always)]
    unsafe fn compact_batches(
        source: &S,
        select: &F,
        start: usize,
        count: u32,
        tile: Shared<F::Output>,
    ) -> SharedTile<F::Output> {
        let (mut done, mut kept) = (0, 0);
        while source.is_aligned(0, Self::VECTOR_WIDTH) && count - done >= LANES * Self::LEN {
            let items = source.read_batch::<Self>(start + (done + lane() * Self::VECTOR_WIDTH) as usize);
            kept += Self::place(&Self::select_batch(select, &items), tile.offset(kept));
            done += LANES * Self::LEN;
        }
        // The rest, or all if the source is not aligned, is read in rows of one item for each lane, and placed by ballots.
        for_each_row::<SharedTile<S::Item>, S>(
            source,
            start + done as usize,
            count - done,
            #[inline(always)]
            |_, item| {
                let item = match item {
                    Some(item) => select.select(item),
                    None => None,
                };
                let keepers = ballot(item.is_some());
                // The row may have been read from where it now goes.
                sync_warp();
                if let Some(item) = item {
                    tile.offset(kept + (keepers & earlier_lanes()).count_ones()).write(item);
                }
                kept += keepers.count_ones();
            },
        );
        SharedTile { items: tile, count: kept }
    }

    #[inline(always)]
    unsafe fn select_batch(select: &F, items: &Registers<S::Item>) -> Kept<F::Output> {
        let mut kept = Kept { items: Registers::uninit(), slots: 0 };
        Self::for_each(
            #[inline(always)]
            |slot| {
                let item = select.select(items.take(slot));
                kept.slots |= u32::from(item.is_some()) << slot;
                // A slot that was set only in a branch would keep its last value, at the cost of a register and a choice.
                kept.items.set(slot, item.map_or(MaybeUninit::uninit(), MaybeUninit::new));
            },
        );
        kept.slots = opaque(kept.slots);
        kept
    }

    /// Writes the warp's kept items of one batch from `to` on, and says how many there are.
    #[inline(always)]
    unsafe fn place(kept: &Kept<F::Output>, to: Shared<F::Output>) -> u32 {
        let of_row = |counts: u32, row| counts >> (row * Self::COUNT_BITS) & ((1 << Self::COUNT_BITS) - 1);
        let mut own = 0;
        for row in 0..Self::ROWS {
            let slots = kept.slots >> (row * Self::VECTOR_WIDTH) & ((1 << Self::VECTOR_WIDTH) - 1);
            own |= slots.count_ones() << (row * Self::COUNT_BITS);
        }
        let through = warp::inclusive_scan(own, |a, b| a + b);
        let (before, row_counts) = (through - own, shuffle(through, LANES - 1));

        // The batch may have been read from where it now goes.
        sync_warp();
        let (mut placed, mut next) = (0, to);
        Self::for_each(
            #[inline(always)]
            |slot| {
                if slot.is_multiple_of(Self::VECTOR_WIDTH) {
                    next = to.offset(placed + of_row(before, slot / Self::VECTOR_WIDTH));
                    placed += of_row(row_counts, slot / Self::VECTOR_WIDTH);
                }
                if kept.slots & 1 << slot != 0 {
                    next.write(kept.items.take(slot).assume_init());
                    next = next.offset(1);
                }
                next = opaque(next);
            },
        );
        placed
    }
}
