//! Devices and their streams.

pub(crate) mod backend;
mod choice;
mod mailbox;
mod stream;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

pub use stream::Stream;
use upthrust_emulator::Emulator;

use self::backend::{Backend, Pool};
use self::choice::Choice;
use self::stream::StreamState;
use crate::driver::{self, Context};
use crate::{Error, Result, lock};

/// A GPU, or the emulator that stands in for one. A clone is another handle to the same device.
///
/// It displays as, for example, `cuda:0 (NVIDIA H100 80GB HBM3)` or `emulator`.
#[derive(Clone)]
pub struct Device(Arc<DeviceState>);

struct DeviceState {
    name: String,
    /// Every stream ever made, the default one first. One that only this list holds is free for reuse.
    streams: Mutex<Vec<Arc<StreamState>>>,
    default_pool: Pool,
    backend: Backend,
}

impl Device {
    /// The first GPU, or the emulator if there is no driver or no GPU. Any other failure is returned.
    ///
    /// The variable `UPTHRUST_DEVICE`, set to `cuda:N` or `emulator`, forces the choice.
    pub fn auto() -> Result<Self> {
        match Choice::from_environment()? {
            Choice::Cuda(ordinal) => Self::cuda(ordinal),
            Choice::Emulator => Ok(Self::emulator()),
            Choice::Any => match driver::device_count() {
                Ok(0) | Err(Error::NoDriver) => Ok(Self::emulator()),
                _ => Self::cuda(0),
            },
        }
    }

    /// The GPU with this number, in its primary context. Each call gives the same device.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        static OPENED: Mutex<BTreeMap<usize, Device>> = Mutex::new(BTreeMap::new());
        let mut opened = lock(&OPENED);
        if let Some(device) = opened.get(&ordinal) {
            return Ok(device.clone());
        }
        let context = Context::open(ordinal, choice::wants_baseline()?)?;
        let device =
            Self::new(format!("cuda:{ordinal} ({})", context.name), Backend::Cuda(Arc::new(context)))?;
        Ok(opened.entry(ordinal).or_insert(device).clone())
    }

    /// The emulator, which runs the same kernels on one CPU core. Each call gives the same device.
    pub fn emulator() -> Self {
        static SHARED: OnceLock<Device> = OnceLock::new();
        SHARED.get_or_init(|| Self::emulated("emulator".to_owned(), Emulator::new(false, 0))).clone()
    }

    /// A new emulator that checks every access, and schedules blocks as `seed` says.
    ///
    /// A call fails with [`Error::Emulator`] at an access that is out of bounds or misaligned, a read of
    /// unwritten memory, or a race in shared memory.
    pub fn checking_emulator(seed: u64) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let number = MADE.fetch_add(1, Ordering::Relaxed) + 1;
        Self::emulated(format!("checking emulator {number} (seed {seed})"), Emulator::new(true, seed))
    }

    fn emulated(name: String, emulator: Emulator) -> Self {
        Self::new(name, Backend::Emulator(Arc::new(emulator))).expect("the heap has room for one stream")
    }

    fn new(name: String, backend: Backend) -> Result<Self> {
        let streams = Mutex::new(vec![Arc::new(StreamState::new(&backend)?)]);
        Ok(Self(Arc::new(DeviceState { name, streams, default_pool: backend.new_pool()?, backend })))
    }

    /// Whether kernels run on the CPU.
    pub fn is_emulator(&self) -> bool {
        matches!(self.0.backend, Backend::Emulator(_))
    }

    /// The device's default stream. Each call gives the same one; it is not CUDA's legacy null stream.
    pub fn stream(&self) -> Stream {
        Stream { device: self.clone(), state: Arc::clone(&lock(&self.0.streams)[0]) }
    }

    /// A stream of its own, whose work may overlap that of the others.
    pub fn new_stream(&self) -> Result<Stream> {
        let mut streams = lock(&self.0.streams);
        for state in &streams[1..] {
            if Arc::strong_count(state) == 1 && state.queue.is_idle()? {
                // A fault that nobody waited for belongs to the stream's last owner.
                let _ = state.mailbox.take_fault();
                return Ok(Stream { device: self.clone(), state: Arc::clone(state) });
            }
        }
        let state = Arc::new(StreamState::new(&self.0.backend)?);
        streams.push(Arc::clone(&state));
        Ok(Stream { device: self.clone(), state })
    }

    pub(crate) fn backend(&self) -> &Backend {
        &self.0.backend
    }

    pub(crate) fn default_pool(&self) -> &Pool {
        &self.0.default_pool
    }

    pub(crate) fn check_same(&self, other: &Self) -> Result<()> {
        if self == other {
            return Ok(());
        }
        Err(Error::DifferentDevices { expected: self.to_string(), found: other.to_string() })
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0.name)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
