//! The host's rows as equal *pages*, which may lie anywhere in the slice or in a little spare memory.
//!
//! A pass writes each piece to pages that are free, and only then frees those that it has read. So the host has every row at all times,
//! and needs no second copy of the slice. At the end, each page is moved to its own place.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use upthrust_kernels::grid::cpu::{Work, copy_bytes};

use crate::device::cpu::heap::pointer;
use crate::driver::Extent;
use crate::resources::PlainResource;
use crate::{Device, DeviceVec, Result};

/// The last moves keep about this many threads busy.
const MIN_MOVES_AT_ONCE: usize = 32;

/// The ranges of rows that make up one piece, in order.
pub type Piece = Vec<Range<usize>>;

/// Some rows, as extents of the keys and of the values.
pub type Extents = [Vec<Extent>; 2];

/// The keys or the values.
struct Column {
    address: usize,
    item_bytes: usize,
    spare: DeviceVec<u8>,
}

/// The state of one pass. Its output starts at the first row, and its pieces are whole pages but for the last.
#[derive(Default)]
struct Pass {
    pieces: Vec<Piece>,
    /// How many pieces have been written.
    written: usize,
    /// The slots of the output so far.
    output: Vec<usize>,
    /// For each page of the input, how many of its rows belong to pieces that have yet to be written.
    unread: Vec<usize>,
}

/// Dropping the value puts all the rows back in the slices, even half-way through a pass.
pub struct Pages<'a> {
    columns: [Column; 2],
    len: usize,
    page_len: usize,
    /// The *slot* that holds each page. The slices have a slot for each page, of which the last may be short. The spare slots follow.
    slots: Vec<usize>,
    /// The whole slots that hold no page.
    free: Vec<usize>,
    pass: Pass,
    borrowed: PhantomData<&'a mut ()>,
}

impl<'a> Pages<'a> {
    /// The `values` must be as many as the keys, unless they have no size.
    pub fn new<K, V>(
        keys: &'a mut [K],
        values: &'a mut [V],
        page_len: usize,
        spare_pages: usize,
    ) -> Result<Self> {
        let column = |start: *mut u8, item_bytes| -> Result<_> {
            let mut spare = DeviceVec::new_in(&Device::cpu().stream(), Arc::new(PlainResource));
            let bytes = spare_pages * page_len * item_bytes;
            spare.reserve(bytes).map_err(|_| crate::Error::OutOfHostMemory { bytes })?;
            Ok(Column { address: start.expose_provenance(), item_bytes, spare })
        };
        let columns = [
            column(keys.as_mut_ptr().cast(), size_of::<K>())?,
            column(values.as_mut_ptr().cast(), size_of::<V>())?,
        ];
        let (len, pages) = (keys.len(), keys.len().div_ceil(page_len));
        let (slots, free) = ((0..pages).collect(), (pages..pages + spare_pages).collect());
        Ok(Self { columns, len, page_len, slots, free, pass: Pass::default(), borrowed: PhantomData })
    }

    fn len_of(&self, page: usize) -> usize {
        self.page_len.min(self.len - page * self.page_len)
    }

    /// The extent of these `rows` of a slot.
    fn extent(&self, column: &Column, slot: usize, rows: Range<usize>) -> Extent {
        let (base, slot) = match slot.checked_sub(self.slots.len()) {
            Some(spare) => (column.spare.as_device_ptr() as usize, spare),
            None => (column.address, slot),
        };
        let [start, end] =
            [rows.start, rows.end].map(|row| base + (slot * self.page_len + row) * column.item_bytes);
        start..end
    }

    /// The address of a row's key, between two passes.
    pub fn key_at(&self, row: usize) -> *const u8 {
        let within = row % self.page_len;
        pointer(self.extent(&self.columns[0], self.slots[row / self.page_len], within..within).start as u64)
    }

    /// Begins a pass whose `pieces` have each row once.
    pub fn begin_pass(&mut self, pieces: Vec<Piece>) {
        let unread = (0..self.slots.len()).map(|page| self.len_of(page)).collect();
        self.pass = Pass { pieces, written: 0, output: Vec::new(), unread };
    }

    /// The pages that a piece reads, and its rows of each.
    fn parts_of(&self, piece: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
        let page_len = self.page_len;
        self.pass.pieces[piece].iter().filter(|rows| !rows.is_empty()).flat_map(move |rows| {
            (rows.start / page_len..rows.end.div_ceil(page_len)).map(move |page| {
                let first = page * page_len;
                (page, rows.start.saturating_sub(first)..page_len.min(rows.end - first))
            })
        })
    }

    /// Where the rows of a piece are, until it has been written.
    pub fn input(&self, piece: usize) -> Extents {
        let extents = |column| {
            self.parts_of(piece).map(|(page, rows)| self.extent(column, self.slots[page], rows)).collect()
        };
        self.columns.each_ref().map(extents)
    }

    /// The pages of the output that the next piece fills.
    fn next_pages(&self) -> Range<usize> {
        let len: usize = self.pass.pieces[self.pass.written].iter().map(Range::len).sum();
        self.pass.output.len()..self.pass.output.len() + len.div_ceil(self.page_len)
    }

    /// Where the next piece is to be written.
    pub fn next_output(&self) -> Extents {
        let slots = &self.free[self.free.len() - self.next_pages().len()..];
        let extents = |column| {
            self.next_pages()
                .zip(slots)
                .map(|(page, &slot)| self.extent(column, slot, 0..self.len_of(page)))
                .collect()
        };
        self.columns.each_ref().map(extents)
    }

    /// Notes that the next piece has been written, and frees the pages that no later piece reads.
    pub fn commit(&mut self) {
        let filled = self.free.split_off(self.free.len() - self.next_pages().len());
        self.pass.output.extend(filled);
        for (page, rows) in Vec::from_iter(self.parts_of(self.pass.written)) {
            self.pass.unread[page] -= rows.len();
            let slot = self.slots[page];
            if self.pass.unread[page] == 0 && (slot >= self.slots.len() || self.len_of(slot) == self.page_len)
            {
                self.free.push(slot);
            }
        }
        self.pass.written += 1;
        if self.pass.written == self.pass.pieces.len() {
            self.slots = std::mem::take(&mut self.pass).output;
        }
    }

    /// Ends a pass that has stopped early, by copying its other pieces as they are.
    fn abandon_pass(&mut self) {
        while self.pass.written > 0 {
            for (input, output) in self.input(self.pass.written).into_iter().zip(self.next_output()) {
                let (mut places, mut place) = (output.into_iter(), 0..0);
                for mut rows in input {
                    while !rows.is_empty() {
                        place = if place.is_empty() {
                            places.next().expect("the output is as long as the input")
                        } else {
                            place
                        };
                        let bytes = rows.len().min(place.len());
                        // SAFETY: both lie in the slices or the spare memory, and the place is in a free slot.
                        unsafe { copy_bytes(pointer(place.start as u64), pointer(rows.start as u64), bytes) };
                        (rows.start, place.start) = (rows.start + bytes, place.start + bytes);
                    }
                }
            }
            self.commit();
        }
    }

    /// Moves each page to its own slot. A move frees another page's slot, so the moves form chains, of which many are followed at once.
    fn move_to_own_slots(&mut self) {
        let (pages, mut is_taken) = (self.slots.len(), vec![false; self.slots.len()]);
        self.slots.iter().filter(|&&slot| slot < pages).for_each(|&slot| is_taken[slot] = true);
        self.free.retain(|&slot| slot >= pages);
        let (mut moves, mut candidates) =
            (Vec::from_iter((0..pages).filter(|&page| !is_taken[page]).map(|page| (page, page))), 0..pages);
        loop {
            // Moving a page to a spare slot cuts a chain or a cycle.
            while moves.len() < MIN_MOVES_AT_ONCE
                && !self.free.is_empty()
                && let Some(page) = candidates
                    .find(|&page| is_taken[page] && self.slots[page] != page && self.slots[page] < pages)
            {
                moves.extend(self.free.pop().map(|spare| (page, spare)));
            }
            if moves.is_empty() {
                return;
            }
            self.copy_pages(&moves);
            for (page, slot) in std::mem::take(&mut moves) {
                if let Some(is_taken) = is_taken.get_mut(slot) {
                    *is_taken = true;
                }
                match std::mem::replace(&mut self.slots[page], slot) {
                    spare if spare >= pages => self.free.push(spare),
                    freed => {
                        is_taken[freed] = false;
                        moves.push((freed, freed));
                    }
                }
            }
        }
    }

    /// Copies each page to a free slot of its own.
    fn copy_pages(&self, moves: &[(usize, usize)]) {
        let copy = |&(page, slot): &(usize, usize)| {
            for column in &self.columns {
                let [from, to] =
                    [self.slots[page], slot].map(|slot| self.extent(column, slot, 0..self.len_of(page)));
                // SAFETY: the slots differ and lie in the slices or the spare memory. Only this move writes the free one.
                unsafe {
                    pointer(to.start as u64).copy_from_nonoverlapping(pointer(from.start as u64), to.len())
                };
            }
        };
        // SAFETY: the moves write different slots, which none reads.
        unsafe {
            Work::parts(moves.len(), moves.len() * self.page_len)
                .at_most(1)
                .for_each(|one| moves[one].iter().for_each(copy))
        };
    }
}

impl Drop for Pages<'_> {
    fn drop(&mut self) {
        self.abandon_pass();
        self.move_to_own_slots();
    }
}
