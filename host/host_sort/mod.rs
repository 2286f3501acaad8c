//! Sorting a host slice that need not fit on the device.
//!
//! It is an external merge sort in which the device does all the sorting. The first pass sorts each *piece* of the slice. A later pass cuts a merge
//! of many runs into pieces, and sorts those too, which costs the device less than the bus takes to bring them. One piece is uploaded and
//! sorted while the one before it is downloaded.

mod geometry;
mod pages;
mod pieces;

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Mutex;

use self::geometry::{Geometry, USUAL_PIECE_BYTES};
use self::pages::{Extents, Pages, Piece};
use crate::resources::ArenaResource;
use crate::slice::Region;
use crate::threads::side_by_side;
use crate::{DeviceSlice, DeviceVec, Element, Error, Number, Order, Result, Stream, lock};

/// A sort of the host's own slices, which [`Stream::sort_host`] begins. [`run`](Self::run) carries it out.
#[must_use = "nothing is sorted until `run` is called"]
pub struct HostSort<'a, K, V = ()> {
    stream: &'a Stream,
    keys: &'a mut [K],
    values: Option<&'a mut [V]>,
    order: Order,
    budget: Option<usize>,
    on_progress: Box<dyn FnMut(Progress) -> ControlFlow<()> + 'a>,
}

/// How far a [`HostSort`] has got. Each pass counts each row once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The rows that have come back from the device.
    pub done: usize,
    /// What `done` will be at the end.
    pub total: usize,
}

impl Stream {
    /// Sorts a slice of the host's, however much longer it is than the device's memory. It may be a memory-mapped file. The sort is stable.
    ///
    /// After any error, and after a panic, the slices still hold every row, in some order. While the sort runs, some rows are only in its spare
    /// memory, which has 1.25 times the rows of a piece: at most 640 MiB, or for longer slices 2% of them.
    ///
    /// ```
    /// # use upthrust::prelude::*;
    /// # let stream = Device::auto()?.stream();
    /// let (mut keys, mut rows) = (Vec::from_iter((0..20_000u32).map(|row| row % 7)), Vec::from_iter(0..20_000u64));
    /// stream.sort_host(&mut keys).with_values(&mut rows).in_order(Order::descending()).budget(200_000).run()?;
    /// assert_eq!((&keys[..2], &rows[..2]), (&[6, 6][..], &[6, 13][..]));
    /// # Ok::<(), upthrust::Error>(())
    /// ```
    pub fn sort_host<'a, K: Number>(&'a self, keys: &'a mut [K]) -> HostSort<'a, K> {
        let on_progress = Box::new(|_| ControlFlow::Continue(()));
        HostSort { stream: self, keys, values: None, order: Order::ascending(), budget: None, on_progress }
    }
}

impl<'a, K: Number> HostSort<'a, K> {
    /// Moves each of `values` with its key. They must be equally many.
    pub fn with_values<V: Element>(self, values: &'a mut [V]) -> HostSort<'a, K, V> {
        let Self { stream, keys, order, budget, on_progress, .. } = self;
        HostSort { stream, keys, values: Some(values), order, budget, on_progress }
    }
}

impl<'a, K: Number, V: Element> HostSort<'a, K, V> {
    /// Sorts in this order, instead of the ascending one.
    pub fn in_order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Asks the device's resource for at most so many bytes, instead of nine tenths of what is free. A budget that does not allow pieces of
    /// 1,024 rows gives [`Error::OutOfMemory`], with the least that would.
    pub fn budget(self, bytes: usize) -> Self {
        Self { budget: Some(bytes), ..self }
    }

    /// Calls `report` on this thread after each piece. If that breaks, the sort ends with [`Error::Cancelled`].
    pub fn on_progress(self, report: impl FnMut(Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { on_progress: Box::new(report), ..self }
    }

    /// Sorts the slices. It waits.
    pub fn run(mut self) -> Result<()> {
        let len = self.keys.len();
        self.order.check::<K>()?;
        Error::check_lengths(len, self.values.as_ref().map_or(len, |values| values.len()))?;
        self.stream.queue().check_can_wait()?;
        if len < 2 {
            return Ok(());
        }
        let budget = self.budget.map_or_else(|| self.usable_bytes(), Ok)?;
        let geometry =
            Geometry::new(len, size_of::<K>() + size_of::<V>(), budget, |len| self.scratch_for(len))?;
        let Geometry { piece_len, page_len, fan_in, .. } = geometry;
        let sorter = Sorter::<K, V>::new(self.stream, self.order, len, geometry)?;
        let mut pages =
            Pages::new(self.keys, self.values.unwrap_or_default(), page_len, geometry.spare_pages())?;

        let (mut progress, rank) = (
            Progress { done: 0, total: len * (1 + geometry.run_lens(len).count()) },
            self.order.rank_on_host::<K>(),
        );
        let mut report = |rows| {
            progress.done += rows;
            let goes_on = (self.on_progress)(progress).is_continue() || progress.done == progress.total;
            if goes_on { Ok(()) } else { Err(Error::Cancelled) }
        };
        let neighbours = (0..len)
            .step_by(piece_len)
            .map(|start| Piece::from_iter(std::iter::once(start..len.min(start + piece_len))));
        sorter.pass(&mut pages, neighbours.collect(), &mut report)?;
        for run_len in geometry.run_lens(len) {
            // SAFETY: a page holds valid keys, and nothing writes them between two passes.
            let rank_at = |row| rank(unsafe { pages.key_at(row).cast::<K>().read() });
            let pieces = pieces::of_merges(len, [piece_len, run_len, fan_in], &rank_at);
            sorter.pass(&mut pages, pieces, &mut report)?;
        }
        Ok(())
    }

    fn usable_bytes(&self) -> Result<usize> {
        let device = self.stream.device();
        if device.memory()?.free < 4 * USUAL_PIECE_BYTES {
            device.default_pool().trim()?;
        }
        Ok(device.memory()?.free / 10 * 9)
    }

    fn scratch_for(&self, len: usize) -> Result<usize> {
        let [keys, values] =
            [size_of::<K>(), size_of::<V>()].map(|item_bytes| Region::new(self.stream, 0, len, item_bytes));
        // SAFETY: measuring a sort reads no item.
        unsafe {
            DeviceSlice::<K>::from_region(&keys)
                .sort_with_values_scratch_bytes(DeviceSlice::<V>::from_region(&values), self.order)
        }
    }
}

/// The device's side of a sort: room for two pieces, each on a stream of its own, and the scratch that they share.
struct Sorter<K, V> {
    buffers: Vec<Mutex<(DeviceVec<K>, DeviceVec<V>)>>,
    scratch: ArenaResource<'static>,
    order: Order,
}

impl<K: Number, V: Element> Sorter<K, V> {
    fn new(stream: &Stream, order: Order, len: usize, geometry: Geometry) -> Result<Self> {
        let buffer = |_| {
            let (stream, capacity) = (stream.device().new_stream()?, geometry.piece_len.min(len));
            Ok(Mutex::new((
                DeviceVec::with_capacity(&stream, capacity)?,
                DeviceVec::with_capacity(&stream, capacity)?,
            )))
        };
        let buffers = (0..len.div_ceil(geometry.piece_len).min(2)).map(buffer).collect::<Result<_>>()?;
        Ok(Self { buffers, scratch: ArenaResource::new(stream, geometry.scratch_bytes)?, order })
    }

    /// Sorts each piece, and calls `report` with its length once it is back.
    fn pass(
        &self,
        pages: &mut Pages<'_>,
        pieces: Vec<Piece>,
        mut report: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let lens =
            Vec::from_iter(pieces.iter().map(|piece| piece.iter().map(|rows| rows.len()).sum::<usize>()));
        pages.begin_pass(pieces);
        // SAFETY: a piece's input holds so many valid rows until it is committed. The output of the one before it lies in free pages.
        unsafe {
            self.send(0, lens[0], &pages.input(0))?;
            for (piece, &len) in lens.iter().enumerate() {
                let (output, next) =
                    (pages.next_output(), lens.get(piece + 1).map(|&len| (len, pages.input(piece + 1))));
                side_by_side(1 + usize::from(next.is_some()), |nth| match &next {
                    Some((len, input)) if nth == 1 => self.send(piece + 1, *len, input),
                    _ => self.receive(piece, &output),
                })?;
                pages.commit();
                report(len)?;
            }
        }
        Ok(())
    }

    /// Uploads a piece, and queues its sort.
    ///
    /// # Safety
    /// The extents hold `len` valid rows.
    unsafe fn send(&self, piece: usize, len: usize, [from_keys, from_values]: &Extents) -> Result<()> {
        let (keys, values) = &mut *lock(&self.buffers[piece % 2]);
        keys.clear();
        values.clear();
        // SAFETY: each upload writes all the `len` spare items, from extents that the caller vouches for.
        unsafe {
            keys.append(len, |spare| spare.upload_from(from_keys).map(|()| len))?;
            values.append(len, |spare| spare.upload_from(from_values).map(|()| len))?;
        }
        keys.with_scratch(&self.scratch).sort_with_values_in(values, self.order)
    }

    /// Waits for a piece's sort, and downloads it.
    ///
    /// # Safety
    /// The extents are as long as the piece, and nothing else uses them.
    unsafe fn receive(&self, piece: usize, [to_keys, to_values]: &Extents) -> Result<()> {
        let (keys, values) = &*lock(&self.buffers[piece % 2]);
        // SAFETY: the caller vouches for the extents.
        unsafe { keys.region().download_to(to_keys).and_then(|()| values.region().download_to(to_values)) }
    }
}

impl<K, V> fmt::Debug for HostSort<'_, K, V> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("HostSort")
            .field("len", &self.keys.len())
            .field("budget", &self.budget)
            .finish_non_exhaustive()
    }
}
