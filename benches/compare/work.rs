//! One piece of work, done by each contender on the same buffers.

use std::alloc::Layout;
use std::sync::atomic::{AtomicUsize, Ordering};

use upthrust::MemoryResource;
use upthrust::prelude::*;
use upthrust::resources::StreamOrderedPool;

use crate::peers::{Call, Function, Peers};
use crate::support::{Result, samples};
use crate::task::{Buffers, Item, Shape, Task, cast};

/// What an output holds before each run that is compared.
pub const POISON: u8 = 0xee;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contender {
    Upthrust,
    /// CUB with a 32-bit count.
    Cub32,
    Cub64,
    Thrust,
    /// Thrust with its own allocation.
    PlainThrust,
    Copy,
}

/// The bytes of all that a run has produced. No input makes a NaN or a negative zero, so equal numbers have equal bits.
pub struct Outcome(Vec<DeviceVec<u8>>);

impl Outcome {
    pub fn equals(&self, other: &Self) -> Result<bool> {
        for (own, other) in self.0.iter().zip(&other.0) {
            if own.len() != other.len() || !own.equals(other).get()? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn bytes_of<T: Item>(items: &mut DeviceSlice<T>, most: usize) -> upthrust::Result<DeviceVec<u8>> {
    match most.min(items.len()) {
        0 => Ok(DeviceVec::new(items.stream())),
        len => cast(&mut items.slice_mut(..len))?.to_device_vec(),
    }
}

pub struct Work<'a, T> {
    task: &'a Task<T>,
    peers: Vec<(Contender, Function<'a>)>,
    buffers: Buffers<T>,
    host_count: usize,
    peer_scratch: DeviceVec<u8>,
    /// Whether CUB's sort has ended in `output`.
    flipped: bool,
}

impl<'a, T: Item> Work<'a, T> {
    pub fn new(stream: &Stream, task: &'a Task<T>, len: usize, peers: Option<&'a Peers>) -> Result<Self> {
        let inputs = |len| -> Result<DeviceVec<T>> {
            let Some(item) = task.item else {
                let mut items = DeviceVec::zeros(stream, len)?;
                cast::<T, u32>(&mut items)?.fill_uniform(.., fastrand::u64(..))?;
                return Ok(items);
            };
            samples(stream, len, item)
        };
        let value_len = if task.has_values { (len * task.value_bytes).div_ceil(size_of::<T>()) } else { 0 };
        let (input, input_values) = (inputs(len)?, inputs(value_len)?);
        let bytes = (len + input_values.len()) * size_of::<T>();
        let has_indices = task.item.is_none() && !task.name.starts_with("sort");
        let mut buffers = Buffers {
            items: input.try_clone()?,
            output: input.try_clone()?,
            values: input_values.try_clone()?,
            spare_values: input_values.try_clone()?,
            input,
            input_values,
            offsets: DeviceVec::zeros(stream, 1)?,
            figure: task.figure,
            indices: DeviceVec::zeros(stream, if has_indices { len.max(task.figure) } else { 1 })?,
            count: DeviceValue::new(stream, 0)?,
            pair: DeviceValue::new(stream, [T::zeroed(); 2])?,
            lens: DeviceValue::new(stream, [0; 3])?,
            on_host: [T::zeroed(); 2],
        };
        (task.prepare)(&mut buffers)?;
        buffers.values.copy_from(&buffers.input_values)?;
        let peers = peers.map_or(Vec::new(), |peers| Self::functions(task, peers));
        let peer_scratch = DeviceVec::zeros(stream, bytes + (2 * bytes).min(8 << 30) + (1 << 20))?;
        let mut work = Self { task, peers, buffers, host_count: 0, peer_scratch, flipped: false };
        if work.peers().contains(&Contender::Cub32) {
            let needed = work.call(Contender::Cub32, 0)?.scratch_bytes;
            work.peer_scratch.resize(needed.max(work.peer_scratch.len()), 0)?;
        }
        Ok(work)
    }

    fn functions(task: &Task<T>, peers: &'a Peers) -> Vec<(Contender, Function<'a>)> {
        use Contender::*;
        let prefixes = match task.shape {
            Shape::ToHost => vec![(Thrust, "thrust"), (PlainThrust, "plain_thrust")],
            _ => vec![(Cub32, "cub32"), (Cub64, "cub64"), (Thrust, "thrust")],
        };
        let name = task.name.split('/').next().unwrap_or_default().replace("_to_host", "");
        let function =
            |(contender, prefix)| Some((contender, peers.function(&format!("{prefix}_{name}")).ok()?));
        prefixes.into_iter().filter_map(function).collect()
    }

    pub fn peers(&self) -> Vec<Contender> {
        self.peers.iter().map(|&(contender, _)| contender).collect()
    }

    pub fn data_bytes(&self) -> usize {
        (self.buffers.input.len() + self.buffers.values.len()) * size_of::<T>()
    }

    /// Puts the input back.
    pub fn reset(&mut self) -> Result<()> {
        let Buffers { input, input_values, items, values, .. } = &mut self.buffers;
        if self.task.shape == Shape::InPlace {
            items.copy_from(input)?;
            values.copy_from(input_values)?;
        }
        self.flipped = false;
        Ok(())
    }

    pub fn run(&mut self, contender: Contender) -> Result<()> {
        let buffers = &mut self.buffers;
        match contender {
            Contender::Upthrust => {
                (self.task.ours)(buffers, &StreamOrderedPool::default_for(buffers.input.device()))?
            }
            Contender::Copy => buffers
                .output
                .copy_from(&buffers.input)
                .and(buffers.spare_values.copy_from(&buffers.values))?,
            _ => self.flipped = self.call(contender, self.peer_scratch.as_device_ptr())?.flipped == 1,
        }
        Ok(())
    }

    fn call(&mut self, contender: Contender, scratch: u64) -> Result<Call> {
        let (on_host, buffers) = (self.returns_to_host(contender), &mut self.buffers);
        let mut call = Call {
            stream: buffers.input.stream().as_raw().ok_or("the peers need a GPU")?,
            len: buffers.input.len().try_into()?,
            items: if self.task.shape == Shape::InPlace { &buffers.items } else { &buffers.input }
                .as_device_ptr(),
            output: buffers.output.as_device_ptr(),
            values: buffers.values.as_device_ptr(),
            spare_values: buffers.spare_values.as_device_ptr(),
            flipped: 0,
            result: match (self.task.shape, on_host) {
                (Shape::Selected | Shape::Index | Shape::Mapped, true) => &raw mut self.host_count as u64,
                (_, true) => &raw mut buffers.on_host as u64,
                (Shape::Selected | Shape::Index | Shape::Mapped, false) => buffers.count.as_device_ptr(),
                (Shape::Pair, false) => buffers.pair.as_device_ptr(),
                (_, false) => buffers.output.as_device_ptr(),
            },
            offsets: buffers.offsets.as_device_ptr(),
            groups: (buffers.offsets.len() - 1).try_into()?,
            figure: buffers.figure.try_into()?,
            indices: buffers.indices.as_device_ptr(),
            pair: buffers.lens.as_device_ptr(),
            scratch,
            scratch_bytes: self.peer_scratch.len(),
        };
        let (_, function) = self.peers.iter().find(|(peer, _)| *peer == contender).ok_or("no such peer")?;
        // SAFETY: the buffers have the call's length and the function's type, and are borrowed mutably.
        unsafe { function.call(&mut call)? };
        Ok(call)
    }

    fn returns_to_host(&self, contender: Contender) -> bool {
        contender == Contender::Thrust || self.task.shape == Shape::ToHost
    }

    fn poison_outputs(&mut self) -> Result<()> {
        let (poison, buffers) =
            (bytemuck::pod_read_unaligned(&vec![POISON; size_of::<T>()]), &mut self.buffers);
        buffers.output.fill(poison)?;
        buffers.spare_values.fill(poison)?;
        cast(&mut buffers.indices)?.fill(POISON)?;
        buffers.pair.set([poison; 2])?;
        buffers.count.set(usize::MAX)?;
        (buffers.on_host, self.host_count) = ([poison; 2], usize::MAX);
        self.reset()
    }

    /// Runs `contender` on poisoned outputs, and keeps what it produced.
    pub fn outcome(&mut self, contender: Contender) -> Result<Outcome> {
        self.poison_outputs()?;
        self.run(contender)?;
        let (on_host, buffers) = (self.returns_to_host(contender), &mut self.buffers);
        if on_host {
            buffers.count.set(self.host_count)?;
            buffers.pair.set(buffers.on_host)?;
        }
        (self.task.settle)(buffers, contender != Contender::Upthrust)?;
        let (all, count) = (usize::MAX, buffers.count.get()?);
        let Buffers { items, values, output, spare_values, indices, pair, .. } = buffers;
        let parts = match self.task.shape {
            Shape::InPlace if self.flipped => {
                let moves_values = self.task.name.contains("pairs");
                vec![bytes_of(output, all)?, bytes_of(if moves_values { spare_values } else { values }, all)?]
            }
            Shape::InPlace => vec![bytes_of(items, all)?, bytes_of(values, all)?],
            Shape::Mapped | Shape::Selected => {
                let most = if self.task.shape == Shape::Mapped { all } else { count };
                vec![bytes_of(output, most)?, bytes_of(spare_values, most)?, bytes_of(indices, most)?]
            }
            Shape::Index => vec![bytes_of(&mut buffers.count, 1)?],
            Shape::Pair => vec![bytes_of(pair, 1)?],
            Shape::Single | Shape::ToHost if on_host => vec![bytes_of::<T>(&mut *cast(pair)?, 1)?],
            Shape::Single | Shape::ToHost => vec![bytes_of(output, 1)?],
        };
        Ok(Outcome(parts))
    }

    pub fn our_scratch_bytes(&mut self) -> Result<usize> {
        let tally =
            CountingPool(StreamOrderedPool::default_for(self.buffers.input.device()), AtomicUsize::new(0));
        (self.task.ours)(&mut self.buffers, &tally)?;
        Ok(tally.1.into_inner())
    }

    /// CUB's scratch. For a radix sort this includes the alternate buffer, as upthrust's figure does.
    pub fn cub_scratch_bytes(&mut self) -> Result<usize> {
        let has_two = self.task.name.contains("sort") && !self.task.name.contains("sort_by");
        Ok(self.call(Contender::Cub32, 0)?.scratch_bytes + if has_two { self.data_bytes() } else { 0 })
    }
}

/// Adds up the requests that it passes on.
struct CountingPool(StreamOrderedPool, AtomicUsize);

// SAFETY: every allocation comes from the pool, and goes back to it unchanged.
unsafe impl MemoryResource for CountingPool {
    fn allocate(&self, stream: &Stream, layout: Layout) -> upthrust::Result<u64> {
        self.1.fetch_add(layout.size(), Ordering::Relaxed);
        self.0.allocate(stream, layout)
    }

    unsafe fn deallocate(&self, stream: &Stream, address: u64, layout: Layout) {
        // SAFETY: `allocate` got this address from the pool, with this layout.
        unsafe { self.0.deallocate(stream, address, layout) }
    }
}
