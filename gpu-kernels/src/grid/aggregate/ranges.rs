//! Dividing the items into a range for each warp's table, and reading a range in order.

use core::marker::PhantomData;
use core::ops::Range;

use crate::access::{Arrangement, Source};
use crate::simt::{EntryPoint, LANES, block_index, keep_rolled, lane, warp_index};
use crate::tuning::{
    MAX_PAIRED_TABLE_BYTES, MIN_TABLE_RANGE, TABLE_GRID, TABLE_WARPS, table_min_blocks_per_sm, table_rows,
};

/// How a warp reads a source `S`, whose items become `T`s. As an arrangement, this is one thread's batch.
pub struct TableRows<S, T>(PhantomData<(S, T)>);

impl<S: Source, T> TableRows<S, T> {
    const ITEM_BYTES: usize = if S::ITEM_BYTES > size_of::<T>() { S::ITEM_BYTES } else { size_of::<T>() };

    /// Calls `add` with what `select` makes of each row of `range`, in order. A lane past the end has no item.
    ///
    /// The next batch is loaded while the rows of one are added.
    ///
    /// # Safety
    /// Collective over the warp. The source has those items.
    #[inline(always)]
    pub unsafe fn for_each_row<A>(
        source: &S,
        Range { mut start, end }: Range<usize>,
        select: impl Fn(Option<S::Item>) -> A,
        mut add: impl FnMut(A),
    ) {
        let batch_len = (Self::LEN * LANES) as usize;
        if end - start >= batch_len {
            let mut items = source.read_batch::<Self>(start + lane() as usize);
            loop {
                keep_rolled();
                let selected = Self::collect(
                    #[inline(always)]
                    |row| select(Some(items.take(row))),
                );
                start += batch_len;
                let has_next = end - start >= batch_len;
                if has_next {
                    items = source.read_batch::<Self>(start + lane() as usize);
                }
                Self::for_each(
                    #[inline(always)]
                    |row| add(selected.take(row)),
                );
                if !has_next {
                    break;
                }
            }
        }
        while start < end {
            keep_rolled();
            let index = start + lane() as usize;
            add(select(if index < end { Some(source.read(index)) } else { None }));
            start += LANES as usize;
        }
    }
}

impl<S: Source, T> Arrangement for TableRows<S, T> {
    const VECTOR_WIDTH: u32 = 1;
    const ROWS: u32 = table_rows(Self::ITEM_BYTES);
    const STRIDE: u32 = LANES;
}

impl<S: Source, T> EntryPoint for TableRows<S, T> {
    const TAG: u8 = 0;
    const THREADS: u32 = TABLE_WARPS * LANES;
    const MIN_BLOCKS_PER_SM: u32 = table_min_blocks_per_sm(Self::ITEM_BYTES);
}

/// The ranges for tables of one size. Their edges depend only on that and on the number of items.
pub struct Ranges {
    /// How many of a block's warps have a table.
    pub warps: u32,
    max_ranges: usize,
    min_len: usize,
}

impl Ranges {
    /// A range is a whole number of these many items, and so of batches.
    const GRAIN: usize = 256;

    /// The ranges for a stage at the entry point `E`, whose tables have so many `slots` in so many `bytes`.
    #[inline(always)]
    pub fn new<E: EntryPoint>(slots: u32, bytes: u32) -> Self {
        let (warps, (multiprocessors, shared_bytes)) =
            (if bytes <= MAX_PAIRED_TABLE_BYTES { TABLE_WARPS } else { 1 }, TABLE_GRID);
        // CUDA takes 1 KiB for each block.
        let resident =
            (shared_bytes / (warps * bytes).saturating_add(1 << 10)).clamp(1, E::MIN_BLOCKS_PER_SM);
        Self {
            warps,
            max_ranges: (multiprocessors * resident * warps) as usize,
            min_len: MIN_TABLE_RANGE.max(slots as usize),
        }
    }

    /// The size of a grid that is enough for up to `capacity` items.
    #[inline(always)]
    pub fn blocks(&self, capacity: usize) -> usize {
        capacity
            .div_ceil(self.min_len.max(1))
            .clamp(1, self.max_ranges.max(1))
            .div_ceil(self.warps.max(1) as usize)
    }

    /// How many of `len` items each range has, but for the last.
    #[inline(always)]
    pub fn range_len(&self, len: usize) -> usize {
        len.div_ceil(self.max_ranges.max(1)).max(self.min_len).next_multiple_of(Self::GRAIN).max(1)
    }

    /// How many blocks have any of `len` items.
    #[inline(always)]
    pub fn busy_blocks(&self, len: usize) -> usize {
        len.div_ceil((self.range_len(len) * self.warps as usize).max(1))
    }

    /// The index of this warp's range, and its share of `len` items, unless the warp has no table.
    #[inline(always)]
    pub fn own(&self, len: usize) -> Option<(usize, Range<usize>)> {
        let (index, range_len) = ((block_index() * self.warps + warp_index()) as usize, self.range_len(len));
        (warp_index() < self.warps)
            .then_some((index, (index * range_len).min(len)..((index + 1) * range_len).min(len)))
    }
}
