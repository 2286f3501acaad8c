//! One piece of work, done by each contender on the same buffers.

use std::alloc::Layout;
use std::sync::atomic::{AtomicUsize, Ordering};

use upthrust::MemoryResource;
use upthrust::prelude::*;
use upthrust::resources::StreamOrderedPool;

use crate::peers::{Call, Function, Peers};
use crate::support::{Result, samples};

pub trait Item: upthrust::Element + bytemuck::Pod {}

impl<T: upthrust::Element + bytemuck::Pod> Item for T {}

/// Where a piece of work leaves its result.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// In `items` and `values`, which start as copies of the inputs.
    InPlace,
    /// In all of `output`.
    Mapped,
    /// At the front of `output`, with its length in `count`.
    Selected,
    /// In the first item of `output`.
    Single,
    /// In `count`.
    Index,
    /// In `pair`.
    Pair,
    /// In `on_host`. It is timed by the wall clock.
    ToHost,
}

/// How upthrust does the work, with scratch from a resource.
pub type Ours<T> = fn(&mut Buffers<T>, &dyn MemoryResource) -> upthrust::Result<()>;

pub struct Task<T> {
    /// The peers' functions have this name, after their prefix.
    pub name: String,
    pub shape: Shape,
    pub item: fn(&mut fastrand::Rng) -> T,
    /// Whether there is a second input.
    pub has_values: bool,
    pub ours: Ours<T>,
    /// Changes the inputs once, before anything is run.
    pub prepare: fn(&mut Buffers<T>) -> upthrust::Result<()>,
}

impl<T> Task<T> {
    pub fn new(
        name: impl Into<String>,
        shape: Shape,
        item: fn(&mut fastrand::Rng) -> T,
        ours: Ours<T>,
    ) -> Self {
        Self { name: name.into(), shape, item, has_values: false, ours, prepare: |_| Ok(()) }
    }
}

pub struct Buffers<T> {
    pub input: DeviceVec<T>,
    pub input_values: DeviceVec<T>,
    pub items: DeviceVec<T>,
    pub values: DeviceVec<T>,
    pub output: DeviceVec<T>,
    spare_values: DeviceVec<T>,
    pub count: DeviceValue<usize>,
    pub pair: DeviceValue<[T; 2]>,
    pub on_host: [T; 2],
}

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

/// All that a run has produced. No input makes a NaN or a negative zero, so equal numbers have equal bits.
pub struct Outcome<T>([Vec<T>; 2], Option<usize>);

impl<T: Item> PartialEq for Outcome<T> {
    fn eq(&self, other: &Self) -> bool {
        self.1 == other.1
            && self
                .0
                .iter()
                .zip(&other.0)
                .all(|(own, other)| bytemuck::cast_slice::<T, u8>(own) == bytemuck::cast_slice(other))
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
        let (input, input_values) = (
            samples(stream, len, task.item)?,
            samples(stream, len * usize::from(task.has_values), task.item)?,
        );
        let bytes = (len + input_values.len()) * size_of::<T>();
        let mut buffers = Buffers {
            items: input.try_clone()?,
            output: input.try_clone()?,
            values: input_values.try_clone()?,
            spare_values: input_values.try_clone()?,
            input,
            input_values,
            count: DeviceValue::new(stream, 0)?,
            pair: DeviceValue::new(stream, [T::zeroed(); 2])?,
            on_host: [T::zeroed(); 2],
        };
        (task.prepare)(&mut buffers)?;
        buffers.values.copy_from(&buffers.input_values)?;
        Ok(Self {
            task,
            peers: peers.map_or(Ok(Vec::new()), |peers| Self::functions(task, peers))?,
            buffers,
            host_count: 0,
            peer_scratch: DeviceVec::zeros(stream, bytes + bytes / 2 + (1 << 20))?,
            flipped: false,
        })
    }

    fn functions(task: &Task<T>, peers: &'a Peers) -> Result<Vec<(Contender, Function<'a>)>> {
        use Contender::*;
        let prefixes = match task.shape {
            Shape::ToHost => vec![(Thrust, "thrust"), (PlainThrust, "plain_thrust")],
            _ => vec![(Cub32, "cub32"), (Cub64, "cub64"), (Thrust, "thrust")],
        };
        let function = |prefix| peers.function(&format!("{prefix}_{}", task.name.replace("_to_host", "")));
        // CUB lacks some algorithms, but Thrust has them all.
        function("thrust")?;
        Ok(prefixes
            .into_iter()
            .filter_map(|(contender, prefix)| Some((contender, function(prefix).ok()?)))
            .collect())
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
                (Shape::Selected | Shape::Index, true) => &raw mut self.host_count as u64,
                (_, true) => &raw mut buffers.on_host as u64,
                (Shape::Selected | Shape::Index, false) => buffers.count.as_device_ptr(),
                (Shape::Pair, false) => buffers.pair.as_device_ptr(),
                (_, false) => buffers.output.as_device_ptr(),
            },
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

    /// Runs `contender` on poisoned outputs, and fetches what it produced.
    pub fn outcome(&mut self, contender: Contender) -> Result<Outcome<T>> {
        let poison = bytemuck::pod_read_unaligned(&vec![0xee; size_of::<T>()]);
        self.buffers.output.fill(poison)?;
        self.buffers.pair.set([poison; 2])?;
        self.buffers.count.set(usize::MAX)?;
        (self.buffers.on_host, self.host_count) = ([poison; 2], usize::MAX);
        self.reset()?;
        self.run(contender)?;

        let (on_host, buffers) = (self.returns_to_host(contender), &self.buffers);
        let count = if on_host { self.host_count } else { buffers.count.get()? };
        let items = match self.task.shape {
            Shape::InPlace if !self.flipped => buffers.items.to_vec()?,
            Shape::InPlace | Shape::Mapped => buffers.output.to_vec()?,
            Shape::Selected => buffers.output.try_slice(..count)?.to_vec()?,
            Shape::Index => Vec::new(),
            Shape::Pair => if on_host { buffers.on_host } else { buffers.pair.get()? }.to_vec(),
            Shape::Single | Shape::ToHost => {
                vec![if on_host { buffers.on_host[0] } else { buffers.output.read(0)? }]
            }
        };
        Ok(Outcome(
            [items, if self.flipped { &buffers.spare_values } else { &buffers.values }.to_vec()?],
            (self.task.shape == Shape::Index).then_some(count),
        ))
    }

    pub fn our_scratch_bytes(&mut self) -> Result<usize> {
        let tally = Tally(StreamOrderedPool::default_for(self.buffers.input.device()), AtomicUsize::new(0));
        (self.task.ours)(&mut self.buffers, &tally)?;
        Ok(tally.1.into_inner())
    }

    /// With a sort's second buffer, to be like ours.
    pub fn cub_scratch_bytes(&mut self) -> Result<usize> {
        let second_buffer = if self.task.name.contains("sort") { self.data_bytes() } else { 0 };
        Ok(self.call(Contender::Cub32, 0)?.scratch_bytes + second_buffer)
    }
}

/// Adds up the requests that it passes on.
struct Tally(StreamOrderedPool, AtomicUsize);

// SAFETY: it passes the calls on.
unsafe impl MemoryResource for Tally {
    fn allocate(&self, stream: &Stream, layout: Layout) -> upthrust::Result<u64> {
        self.1.fetch_add(layout.size(), Ordering::Relaxed);
        self.0.allocate(stream, layout)
    }

    unsafe fn deallocate(&self, stream: &Stream, address: u64, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.0.deallocate(stream, address, layout) }
    }
}
