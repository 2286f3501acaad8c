//! What the benchmarks need: inputs, and a stopwatch on the GPU.

use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::{CudaContext, CudaEvent, result, sys};
use upthrust::prelude::*;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Times work on a stream of the first GPU with CUDA events.
pub struct Stopwatch {
    pub stream: Stream,
    start: CudaEvent,
    stop: CudaEvent,
}

impl Stopwatch {
    pub fn new() -> Result<Self> {
        Self::on(&Device::cuda(0)?)
    }

    /// `device` must be on the first GPU.
    pub fn on(device: &Device) -> Result<Self> {
        let stream = device.stream();
        let context: Arc<CudaContext> = CudaContext::new(0)?;
        let event = || context.new_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT));
        Ok(Self { stream, start: event()?, stop: event()? })
    }

    pub fn raw_stream(&self) -> sys::CUstream {
        self.stream.as_raw().expect("the stream is on a GPU").cast()
    }

    /// The stream is idle at the start, so the time includes what the host takes to queue the work.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        // SAFETY: the event and the stream are live, and in the same context.
        let record =
            |event: &CudaEvent| unsafe { result::event::record(event.cu_event(), self.raw_stream()) };
        self.stream.synchronize()?;
        record(&self.start)?;
        work()?;
        record(&self.stop)?;
        self.stream.synchronize()?;
        Ok(Duration::from_secs_f32(self.start.elapsed_ms(&self.stop)? / 1e3))
    }
}

/// A type of benchmark input.
pub trait Sample: upthrust::Number {
    /// A key: uniform over the type, or for floats over [-1, 1).
    fn key(random: &mut fastrand::Rng) -> Self;

    /// A term of a sum. Floats are small whole numbers, so that every order of adding gives the same bits.
    fn term(random: &mut fastrand::Rng) -> Self {
        Self::key(random)
    }
}

macro_rules! integers {
    ($($type:ident),*) => {$(
        impl Sample for $type {
            fn key(random: &mut fastrand::Rng) -> Self {
                random.$type(..)
            }
        }
    )*};
}

integers!(u8, u16, u32, u64);

impl Sample for f32 {
    fn key(random: &mut fastrand::Rng) -> Self {
        2.0 * random.f32() - 1.0
    }

    fn term(random: &mut fastrand::Rng) -> Self {
        random.i8(-8..=8).into()
    }
}

/// `len` samples, which are fresh on every run so that nothing is tuned to them.
pub fn samples<T: upthrust::Element>(
    stream: &Stream,
    len: usize,
    sample: fn(&mut fastrand::Rng) -> T,
) -> Result<DeviceVec<T>> {
    let mut random = fastrand::Rng::new();
    Ok(DeviceVec::from_slice(stream, &(0..len).map(|_| sample(&mut random)).collect::<Vec<T>>())?)
}
