//! One piece of work, done by each contender on the same buffers.

use std::alloc::Layout;
use std::sync::atomic::{AtomicUsize, Ordering};

use upthrust::MemoryResource;
use upthrust::prelude::*;
use upthrust::resources::StreamOrderedPool;

use crate::peers::{Call, Function, Peers};
use crate::support::{Result, Sample, samples};

#[derive(Clone, Copy, PartialEq)]
pub enum Algorithm {
    Sort,
    SortPairs,
    Scan,
    /// Keeps the `u32` in the lower half of their range.
    Filter,
    Sum,
    /// A sum that is returned to the host, timed by the wall clock.
    SumToHost,
}

impl Algorithm {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sort => "sort",
            Self::SortPairs => "sort_pairs",
            Self::Scan => "scan",
            Self::Filter => "filter",
            Self::Sum => "sum",
            Self::SumToHost => "sum_to_host",
        }
    }

    fn sorts(self) -> bool {
        matches!(self, Self::Sort | Self::SortPairs)
    }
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
#[derive(PartialEq)]
pub struct Outcome<T>(Vec<T>, Vec<u32>);

pub struct Work<'a, T> {
    algorithm: Algorithm,
    peers: Vec<(Contender, Function<'a>)>,
    input: DeviceVec<T>,
    input_values: DeviceVec<u32>,
    /// What a sort works on.
    items: DeviceVec<T>,
    values: DeviceVec<u32>,
    output: DeviceVec<T>,
    spare_values: DeviceVec<u32>,
    count: DeviceValue<usize>,
    host_result: u64,
    peer_scratch: DeviceVec<u8>,
    /// Whether CUB's sort has ended in `output`.
    flipped: bool,
}

impl<'a, T: Sample> Work<'a, T> {
    pub fn new(stream: &Stream, algorithm: Algorithm, len: usize, peers: Option<&'a Peers>) -> Result<Self> {
        let input = samples(stream, len, if algorithm.sorts() { T::key } else { T::term })?;
        let input_values =
            samples(stream, if algorithm == Algorithm::SortPairs { len } else { 0 }, u32::key)?;
        let bytes = len * size_of::<T>() + input_values.len() * size_of::<u32>();
        Ok(Self {
            algorithm,
            peers: peers.map_or(Ok(Vec::new()), |peers| Self::functions(algorithm, peers))?,
            items: input.try_clone()?,
            output: input.try_clone()?,
            values: input_values.try_clone()?,
            spare_values: input_values.try_clone()?,
            input,
            input_values,
            count: DeviceValue::new(stream, 0)?,
            host_result: 0,
            peer_scratch: DeviceVec::zeros(stream, bytes + bytes / 2 + (1 << 20))?,
            flipped: false,
        })
    }

    fn functions(algorithm: Algorithm, peers: &'a Peers) -> Result<Vec<(Contender, Function<'a>)>> {
        use Contender::*;
        let (name, prefixes) = match algorithm {
            Algorithm::SumToHost => ("sum", vec![(Thrust, "thrust"), (PlainThrust, "plain_thrust")]),
            _ => (algorithm.name(), vec![(Cub32, "cub32"), (Cub64, "cub64"), (Thrust, "thrust")]),
        };
        let function = |prefix| peers.function(&format!("{prefix}_{name}_{}", std::any::type_name::<T>()));
        prefixes.into_iter().map(|(contender, prefix)| Ok((contender, function(prefix)?))).collect()
    }

    pub fn peers(&self) -> Vec<Contender> {
        self.peers.iter().map(|&(contender, _)| contender).collect()
    }

    pub fn data_bytes(&self) -> usize {
        self.input.len() * size_of::<T>() + self.values.len() * size_of::<u32>()
    }

    /// Puts the unsorted input back.
    pub fn reset(&mut self) -> Result<()> {
        if self.algorithm.sorts() {
            self.items.copy_from(&self.input)?;
            self.values.copy_from(&self.input_values)?;
        }
        self.flipped = false;
        Ok(())
    }

    pub fn run(&mut self, contender: Contender) -> Result<()> {
        match contender {
            Contender::Upthrust => self.run_ours(&StreamOrderedPool::default_for(self.input.device())),
            Contender::Copy => {
                Ok(self.output.copy_from(&self.input).and(self.spare_values.copy_from(&self.values))?)
            }
            _ => {
                let call = self.call(contender, self.peer_scratch.as_device_ptr())?;
                self.flipped = call.flipped == 1;
                Ok(())
            }
        }
    }

    fn run_ours(&mut self, scratch: &dyn MemoryResource) -> Result<()> {
        let Self { input, items, values, output, count, .. } = self;
        match self.algorithm {
            Algorithm::Sort => items.with_scratch(scratch).sort()?,
            Algorithm::SortPairs => items.with_scratch(scratch).sort_with_values(values)?,
            Algorithm::Scan => input.inclusive_sum().with_scratch(scratch).write_to(output)?,
            Algorithm::Filter => {
                let half = bytemuck::pod_read_unaligned(&(1u32 << 31).to_le_bytes());
                input.filter(Is::lt(half)).with_scratch(scratch).write_to_counted(output, count)?;
            }
            Algorithm::Sum => input.sum().with_scratch(scratch).write_to(&mut output.slice_mut(..1))?,
            Algorithm::SumToHost => {
                let sum = input.sum().with_scratch(scratch).get()?;
                bytemuck::bytes_of_mut(&mut self.host_result)[..size_of::<T>()]
                    .copy_from_slice(bytemuck::bytes_of(&sum));
            }
        }
        Ok(())
    }

    fn call(&mut self, contender: Contender, scratch: u64) -> Result<Call> {
        let mut call = Call {
            stream: self.input.stream().as_raw().ok_or("the peers need a GPU")?,
            len: self.input.len().try_into()?,
            items: if self.algorithm.sorts() { &self.items } else { &self.input }.as_device_ptr(),
            output: self.output.as_device_ptr(),
            values: self.values.as_device_ptr(),
            spare_values: self.spare_values.as_device_ptr(),
            flipped: 0,
            result: match self.algorithm {
                _ if self.returns_to_host(contender) => &raw mut self.host_result as u64,
                Algorithm::Filter => self.count.as_device_ptr(),
                _ => self.output.as_device_ptr(),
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
        contender == Contender::Thrust || self.algorithm == Algorithm::SumToHost
    }

    /// Runs `contender` on poisoned outputs, and fetches what it produced.
    pub fn outcome(&mut self, contender: Contender) -> Result<Outcome<T>> {
        self.output.fill(bytemuck::pod_read_unaligned(&[0xee; 8][..size_of::<T>()]))?;
        self.count.set(usize::MAX)?;
        self.host_result = u64::MAX;
        self.reset()?;
        self.run(contender)?;
        let on_host = self.returns_to_host(contender);
        let items = match self.algorithm {
            Algorithm::Sort | Algorithm::SortPairs if !self.flipped => self.items.to_vec()?,
            Algorithm::Sort | Algorithm::SortPairs | Algorithm::Scan => self.output.to_vec()?,
            Algorithm::Filter => {
                let count = if on_host { self.host_result as usize } else { self.count.get()? };
                self.output.try_slice(..count)?.to_vec()?
            }
            _ if on_host => {
                vec![bytemuck::pod_read_unaligned(&self.host_result.to_le_bytes()[..size_of::<T>()])]
            }
            _ => vec![self.output.read(0)?],
        };
        Ok(Outcome(items, if self.flipped { &self.spare_values } else { &self.values }.to_vec()?))
    }

    pub fn our_scratch_bytes(&mut self) -> Result<usize> {
        let tally = Tally(StreamOrderedPool::default_for(self.input.device()), AtomicUsize::new(0));
        self.run_ours(&tally)?;
        Ok(tally.1.into_inner())
    }

    /// With a sort's second buffer, to be like ours.
    pub fn cub_scratch_bytes(&mut self) -> Result<usize> {
        let second_buffer = if self.algorithm.sorts() { self.data_bytes() } else { 0 };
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
