//! Scatters a ranked tile from shared memory to a pass's output.
//!
//! The usual way, which is Onesweep's, gives consecutive slots to consecutive threads. A warp's store then straddles
//! cache lines. A tile with long bins is written a bin at a time instead, with each store aligned to the output's
//! lines. That second way is our own.

use super::tile::{RankedTile, SortTile};
use super::{DigitPlace, PassBuffers, Radix, ValueSink};
use crate::block::{DIGITS, DigitBin};
use crate::key::{Bits, Encoding};
use crate::simt::{LANES, Shared, SharedArena, ballot, keep_rolled, lane, opaque, thread_index, warp_index};
use crate::tuning::{BIN_START_COST, MIN_BIN_TO_ALIGN};

/// For each digit, where its bin lies in a ranked tile, and where it goes in the output.
pub struct BinOffsets {
    /// Adding a bin's entry to one of its slots gives the output index. The addition wraps.
    deltas: Shared<usize>,
    /// A bin's first slot is in the low half, and its end in the high half.
    bounds: Shared<u32>,
    is_skewed: Shared<bool>,
}

impl BinOffsets {
    #[inline(always)]
    pub fn new(arena: &mut SharedArena) -> Self {
        Self { deltas: arena.take(DIGITS), bounds: arena.take(DIGITS), is_skewed: arena.take(1) }
    }

    /// Records that the `bin` of this thread's digit goes to the output from index `start` on.
    #[inline(always)]
    pub unsafe fn set(&self, bin: DigitBin, start: usize) {
        self.deltas.offset(thread_index()).write(start.wrapping_sub(bin.start as usize));
        self.bounds.offset(thread_index()).write(bin.start | (bin.start + bin.count) << 16);
        if thread_index() == 0 {
            self.is_skewed.write(bin.is_skewed);
        }
    }

    #[inline(always)]
    unsafe fn bounds_of(&self, digit: u32) -> (u32, u32) {
        let bounds = self.bounds.offset(digit).read();
        (bounds & 0xffff, bounds >> 16)
    }
}

/// The scatter of the first `count` items of a ranked tile. Any items after those are padding.
pub struct TileScatter<'a, K, S, D: ValueSink, const SIZE: u8> {
    pub buffers: &'a PassBuffers<K, S, D>,
    pub ranked: &'a RankedTile<K, D::Item>,
    pub offsets: &'a BinOffsets,
    pub count: u32,
    pub radix: Radix<K>,
}

impl<K: Bits, S, D: ValueSink, const SIZE: u8> TileScatter<'_, K, S, D, SIZE> {
    const LEN: u32 = SortTile::<K, D::Item, SIZE>::LEN;
    const THREADS: u32 = SortTile::<K, D::Item, SIZE>::SHAPE.threads;

    /// Whether aligning each bin pays. With items under four bytes, a warp's store fills too little of a line.
    const ALIGNS_BINS: bool =
        Self::LEN / DIGITS >= MIN_BIN_TO_ALIGN && size_of::<K>() + size_of::<D::Item>() >= 4;

    /// The number of stores by a warp that covers nearly every bin of uniform keys.
    const BIN_ROWS: u32 = (Self::LEN / DIGITS).div_ceil(LANES) + 1;

    /// Writes the items in the quickest way that suits the tile, and decodes the keys with `encoding`.
    ///
    /// # Safety
    /// Collective over the block. The tile has been ranked by `place` and the offsets set, and a block barrier has
    /// followed.
    #[inline(always)]
    pub unsafe fn write(&self, place: DigitPlace, encoding: Encoding<K>) {
        // The usual cases have code of their own, in which a key needs no decoding and no test against `count`.
        if const { D::WRITES_IN_LOOP } {
            self.by_slots(place, encoding);
        } else if const { Self::ALIGNS_BINS } && !self.offsets.is_skewed.read() {
            if encoding.is_identity() { self.by_bins(Encoding::unsigned()) } else { self.by_bins(encoding) }
        } else if self.count == Self::LEN && encoding.is_identity() {
            let own = opaque(thread_index());
            unroll!(row in 0..Self::LEN / Self::THREADS => {
                self.write_slot(own, row * Self::THREADS, place, Encoding::unsigned());
            });
        } else {
            self.by_slots(place, encoding);
        }
    }

    /// Writes any tile, with the least code. The conditions are those of [`write`](Self::write).
    #[inline(always)]
    unsafe fn by_slots(&self, place: DigitPlace, encoding: Encoding<K>) {
        let mut slot = opaque(thread_index());
        while slot < self.count {
            self.write_slot(slot, 0, place, encoding);
            slot += Self::THREADS;
        }
    }

    /// Writes the item in slot `own + row_start`. The two stay apart so that a constant becomes an address's offset.
    #[inline(always)]
    unsafe fn write_slot(&self, own: u32, row_start: u32, place: DigitPlace, encoding: Encoding<K>) {
        let key = self.ranked.keys.offset(own).offset(row_start).read();
        let delta = self.offsets.deltas.offset(place.digit(self.radix.rank(key))).read();
        let index = delta.wrapping_add(own as usize).wrapping_add(row_start as usize);
        self.buffers.sorted_keys.offset(index).write(encoding.decode(key));
        self.buffers.sorted_values.write(index, self.ranked.values.offset(own).offset(row_start).read());
    }

    /// Writes a bin at a time. Each warp takes an equal range of the *work*, in which a slot counts as one unit and
    /// the start of a bin as [`BIN_START_COST`] units. Two warps may thus divide a bin between them.
    #[inline(always)]
    unsafe fn by_bins(&self, encoding: Encoding<K>) {
        let warp_work = const { (Self::LEN + DIGITS * BIN_START_COST).div_ceil(Self::THREADS / LANES) };
        let low = opaque(warp_index()) * warp_work;
        let mut digit = self.bin_at(low);
        while digit < DIGITS {
            keep_rolled();
            let ((start, end), overhead) = (self.offsets.bounds_of(digit), digit * BIN_START_COST);
            if start + overhead >= low + warp_work {
                break;
            }
            let (start, end) = (start.max(low.saturating_sub(overhead)), end.min(low + warp_work - overhead));
            let delta = self.offsets.deltas.offset(digit).read();
            self.write_bin(start, end.min(self.count).saturating_sub(start), delta, encoding);
            digit = opaque(digit + 1);
        }
    }

    /// The last digit whose bin starts within that much `work`. One ballot narrows the search to eight digits, and
    /// a second ends it.
    #[inline(always)]
    unsafe fn bin_at(&self, work: u32) -> u32 {
        const STRIDE: u32 = DIGITS / LANES;
        let has_started = |digit: u32| self.offsets.bounds_of(digit).0 + digit * BIN_START_COST <= work;
        let first = (ballot(has_started(opaque(lane()) * STRIDE)).count_ones() - 1) * STRIDE;
        first + ballot(has_started(first + lane() % STRIDE)).count_ones() / (LANES / STRIDE) - 1
    }

    /// Writes `count` slots of one bin from `start` on. Each of the warp's stores covers an aligned group of 32
    /// keys in the output, so the L2 cache gets fewer requests, and fewer partial sectors.
    #[inline(always)]
    unsafe fn write_bin(&self, start: u32, count: u32, delta: usize, encoding: Encoding<K>) {
        let (Self { buffers, ranked, .. }, first) = (self, delta.wrapping_add(start as usize));
        let lead = (buffers.sorted_keys.offset(first).address() as u32 / size_of::<K>() as u32) % LANES;
        // The first `lead` lanes start before the bin, and the unsigned test below skips them.
        let mut at = lane() as i32 - lead as i32;
        while at < count as i32 {
            keep_rolled();
            let (slot, index) = (start.wrapping_add_signed(at), first.wrapping_add_signed(at as isize));
            let from = (opaque(ranked.keys.offset(slot)), opaque(ranked.values.offset(slot)));
            let to = (opaque(buffers.sorted_keys.offset(index)), buffers.sorted_values.starting_at(index));
            unroll!(row in 0..Self::BIN_ROWS => {
                if (at as u32).wrapping_add(row * LANES) < count {
                    let (key, value) = (from.0.offset(row * LANES).read(), from.1.offset(row * LANES).read());
                    to.0.offset((row * LANES) as usize).write(encoding.decode(key));
                    to.1.write((row * LANES) as usize, value);
                }
            });
            at = opaque(at + (Self::BIN_ROWS * LANES) as i32);
        }
    }
}
