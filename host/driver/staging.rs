//! Long transfers of ordinary host memory.
//!
//! The bus can reach only pinned memory. The driver stages any other on one thread, whose `memcpy` is several times slower than the
//! bus. Here several threads each copy chunks through two pinned buffers of their own, so that one is filled while the other is in flight.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{iter, ptr, thread};

use cudarc::driver::sys;

use super::{Context, CudaStream, Handle, Placement};
use crate::threads::side_by_side;
use crate::{Result, lock};

/// With shorter chunks the driver's calls hold the threads up, and longer ones no longer stay in the cache.
const CHUNK_BYTES: usize = 2 << 20;

/// So many threads fill a PCIe 5 bus in one direction.
const MAX_THREADS: usize = 8;

/// Below this, starting the threads costs as much as they gain.
const MIN_STAGED_BYTES: usize = 16 << 20;

/// A range of the host's addresses, whose provenance has been exposed.
pub type Extent = Range<usize>;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToDevice,
    ToHost,
}

/// One thread's two buffers, and for each an event that follows its last copy.
struct DoubleBuffer {
    address: u64,
    events: [Handle<sys::CUevent>; 2],
}

/// A context's double buffers. They are made as they are first needed, and kept.
#[derive(Default)]
pub struct Staging {
    idle: Mutex<Vec<DoubleBuffer>>,
    made: AtomicUsize,
}

impl Context {
    /// A double buffer, unless all that there may be are in use, or there is no pinned memory for another.
    fn take_staging(&self) -> Option<DoubleBuffer> {
        if let Some(pair) = lock(&self.staging.idle).pop() {
            return Some(pair);
        }
        let made = &self.staging.made;
        made.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |made| {
            (made < 2 * MAX_THREADS).then_some(made + 1)
        })
        .ok()?;
        let allocate = || -> Result<DoubleBuffer> {
            let address = self.allocate(Placement::Pinned, 2 * CHUNK_BYTES)?;
            Ok(DoubleBuffer { address, events: [self.new_untimed_event()?, self.new_untimed_event()?] })
        };
        allocate().inspect_err(|_| _ = made.fetch_sub(1, Ordering::Relaxed)).ok()
    }

    pub(super) fn free_staging(&self) {
        for DoubleBuffer { address, events } in lock(&self.staging.idle).drain(..) {
            // SAFETY: no copy uses idle buffers. A failure can only leak.
            unsafe {
                let _ = self.enter(|| events.iter().try_for_each(|event| cuda!(cuEventDestroy_v2(event.0))));
                let _ = self.free(Placement::Pinned, address);
            }
        }
    }
}

/// A transfer between a range of device memory and some extents, which the threads take a chunk at a time.
struct Transfer<'a> {
    stream: &'a CudaStream,
    direction: Direction,
    address: u64,
    extents: &'a [Extent],
    /// Where each extent ends in the device's range.
    ends: Vec<usize>,
    bytes: usize,
    taken: AtomicUsize,
}

impl CudaStream {
    /// Copies between the bytes from `address` on and the `extents`, one after another, and waits until that is done.
    ///
    /// # Safety
    /// The extents are good for the copy, and the device's range is as long as they are and is allocated in the stream's order.
    pub unsafe fn transfer(&self, direction: Direction, address: u64, extents: &[Extent]) -> Result<()> {
        let bytes: usize = extents.iter().map(Extent::len).sum();
        let pairs = self.staging_for(extents, bytes)?;
        // SAFETY: the caller vouches for both sides, and the wait below keeps the extents borrowed until the copies end.
        let queued = unsafe {
            if pairs.is_empty() {
                let each = extents.iter().try_fold(address, |address, extent| {
                    self.copy_with_host(direction, address, extent.clone())
                        .map(|()| address + extent.len() as u64)
                });
                each.map(drop)
            } else {
                let ends = extents.iter().scan(0, |end, extent| {
                    *end += extent.len();
                    Some(*end)
                });
                let transfer = Transfer {
                    stream: self,
                    direction,
                    address,
                    extents,
                    ends: ends.collect(),
                    bytes,
                    taken: 0.into(),
                };
                // The threads would otherwise all spin until the stream's earlier work was done.
                self.synchronize().and_then(|()| side_by_side(pairs.len(), |nth| transfer.work(&pairs[nth])))
            }
        };
        let done = self.synchronize();
        if !pairs.is_empty() {
            lock(&self.context.staging.idle).extend(pairs);
        }
        queued.and(done)
    }

    /// The double buffers for a transfer, or none if the driver is to make it alone.
    fn staging_for(&self, extents: &[Extent], bytes: usize) -> Result<Vec<DoubleBuffer>> {
        // The driver knows only memory that is pinned or managed.
        if bytes < MIN_STAGED_BYTES || self.context.pointer_info(extents[0].start as u64)?.is_some() {
            return Ok(Vec::new());
        }
        let threads = (bytes / (2 * CHUNK_BYTES))
            .min(MAX_THREADS)
            .min(thread::available_parallelism().map_or(1, usize::from));
        Ok(iter::from_fn(|| self.context.take_staging()).take(threads).collect())
    }

    /// Queues one copy. The driver may read or write the extent at any time until the stream has passed it.
    ///
    /// # Safety
    /// The extent is good for the copy until then, and the device's range is allocated in the stream's order.
    pub unsafe fn copy_with_host(&self, direction: Direction, address: u64, extent: Extent) -> Result<()> {
        let (host, bytes) = (ptr::with_exposed_provenance_mut(extent.start), extent.len());
        // SAFETY: the stream is live, and the caller vouches for both ranges.
        self.queue(|| unsafe {
            match direction {
                _ if bytes == 0 => Ok(()),
                Direction::ToDevice => cuda!(cuMemcpyHtoDAsync_v2(address, host, bytes, self.raw())),
                Direction::ToHost => cuda!(cuMemcpyDtoHAsync_v2(host, address, bytes, self.raw())),
            }
        })
    }
}

impl Transfer<'_> {
    /// Moves chunks until none is left. An upload may still be in flight when this returns.
    ///
    /// # Safety
    /// The conditions of [`CudaStream::transfer`] hold, and no other thread uses the double buffer.
    unsafe fn work(&self, pair: &DoubleBuffer) -> Result<()> {
        let next_chunk = || {
            let start = self.taken.fetch_add(CHUNK_BYTES, Ordering::Relaxed);
            (start < self.bytes).then(|| start..self.bytes.min(start + CHUNK_BYTES))
        };
        let mut in_flight: [Option<Range<usize>>; 2] = [None, None];
        for half in [0, 1].into_iter().cycle() {
            let (buffer, event) = (pair.address as usize + half * CHUNK_BYTES, pair.events[half].0);
            // SAFETY: the host touches a buffer only after its event has shown that its last copy is done. The caller vouches for the rest.
            unsafe {
                if let Some(chunk) = in_flight[half].take() {
                    self.stream.context.enter_relaxed(|| cuda!(cuEventSynchronize(event)))?;
                    if self.direction == Direction::ToHost {
                        self.copy_on_host(chunk, buffer);
                    }
                }
                match next_chunk() {
                    Some(chunk) => {
                        if self.direction == Direction::ToDevice {
                            self.copy_on_host(chunk.clone(), buffer);
                        }
                        self.stream.copy_with_host(
                            self.direction,
                            self.address + chunk.start as u64,
                            buffer..buffer + chunk.len(),
                        )?;
                        self.stream.queue(|| cuda!(cuEventRecord(event, self.stream.raw())))?;
                        in_flight[half] = Some(chunk);
                    }
                    None if in_flight[1 - half].is_none() => break,
                    None => {}
                }
            }
        }
        Ok(())
    }

    /// Copies between a pinned `buffer` and those parts of the extents that belong to `chunk`.
    ///
    /// # Safety
    /// The extents are good for the copy, and nothing else uses the buffer.
    unsafe fn copy_on_host(&self, chunk: Range<usize>, buffer: usize) {
        let (first, mut at) = (self.ends.partition_point(|&end| end <= chunk.start), chunk.start);
        for (extent, &end) in self.extents[first..].iter().zip(&self.ends[first..]) {
            let bytes = end.min(chunk.end) - at;
            let [own, pinned] = [extent.end - (end - at), buffer + (at - chunk.start)]
                .map(ptr::with_exposed_provenance_mut::<u8>);
            let (to, from) = if self.direction == Direction::ToHost { (own, pinned) } else { (pinned, own) };
            // SAFETY: the bytes lie within both the extent and the buffer, and each chunk is one thread's.
            unsafe { to.copy_from_nonoverlapping(from, bytes) };
            at += bytes;
            if at == chunk.end {
                return;
            }
        }
    }
}
