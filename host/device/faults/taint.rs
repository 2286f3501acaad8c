//! Which bytes of a buffer come from a call that met a fault, and how a call passes that on.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rangemap::RangeMap;

use crate::{Error, lock};

/// One fault of one call. Every buffer that it has reached holds a clone.
#[derive(Clone)]
pub struct Fault(Arc<FaultState>);

struct FaultState {
    error: Error,
    is_fatal: bool,
    is_reported: AtomicBool,
    is_transient: AtomicBool,
}

impl Fault {
    /// A fault is fatal if the call stopped early, so that its outputs may be unwritten or have lost rows.
    pub fn new(error: Error, is_fatal: bool) -> Self {
        Self(Arc::new(FaultState { error, is_fatal, is_reported: false.into(), is_transient: false.into() }))
    }

    /// Marks the fault as reported, and returns its error.
    pub fn report(&self) -> Error {
        self.0.is_reported.store(true, Ordering::Relaxed);
        self.0.error.clone()
    }

    pub fn is_reported(&self) -> bool {
        self.0.is_reported.load(Ordering::Relaxed)
    }

    /// Makes the fault lapse once it has been reported.
    pub fn make_transient(&self) {
        self.0.is_transient.store(true, Ordering::Relaxed);
    }

    fn has_lapsed(&self) -> bool {
        self.0.is_transient.load(Ordering::Relaxed) && self.is_reported()
    }

    /// The first fatal fault among `faults`, or else the first fault.
    pub fn most_severe(faults: impl Iterator<Item = Self>) -> Option<Self> {
        faults.min_by_key(|fault| !fault.0.is_fatal)
    }
}

impl PartialEq for Fault {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Fault {}

/// The faults in one vector's memory, or in all the memory that a device has been lent.
#[derive(Default)]
pub struct Taint(Mutex<TaintState>);

#[derive(Default)]
struct TaintState {
    /// The map's ranges come from [`keys`].
    faults: RangeMap<u64, Fault>,
    /// The address and the value of a count that a kernel has written here, if the host has looked it up.
    count: Option<(u64, usize)>,
}

/// The map's keys for a range of addresses.
///
/// An empty output can overflow too, so an empty range needs a key. Byte `n` has the key `2n + 1`, and the empty range
/// before it has `2n`.
fn keys(Range { start, end }: Range<u64>) -> Range<u64> {
    if start == end { 2 * start..2 * start + 1 } else { 2 * start + 1..2 * end }
}

impl Taint {
    fn find(&self, bytes: Range<u64>) -> Option<Fault> {
        let state = lock(&self.0);
        let faults = state.faults.overlapping(keys(bytes)).map(|(_, fault)| fault);
        Fault::most_severe(faults.filter(|fault| !fault.has_lapsed()).cloned())
    }

    fn clear(&self, bytes: Range<u64>) {
        lock(&self.0).faults.remove(2 * bytes.start..keys(bytes).end);
    }

    /// Taints `bytes` with `fault`. Older fatal faults stay, since the call may not have overwritten all their bytes.
    fn add(&self, bytes: Range<u64>, fault: &Fault) {
        let (faults, keys) = (&mut lock(&self.0).faults, keys(bytes));
        let fatal = faults.overlapping(&keys).filter(|(_, old)| old.0.is_fatal && !old.has_lapsed());
        let fatal: Vec<_> = fatal.map(|(keys, old)| (keys.clone(), old.clone())).collect();
        faults.insert(keys, fault.clone());
        faults.extend(fatal);
    }

    /// Forgets the reported faults in `bytes` and in the empty ranges at both its ends.
    pub fn forget_reported(&self, bytes: Range<u64>) {
        let faults = &mut lock(&self.0).faults;
        let reported =
            faults.overlapping(2 * bytes.start..2 * bytes.end + 1).filter(|(_, fault)| fault.is_reported());
        let reported: Vec<_> = reported.map(|(keys, _)| keys.clone()).collect();
        reported.into_iter().for_each(|keys| faults.remove(keys));
    }

    /// Forgets the faults in `bytes`, unless one is fatal.
    pub fn accept(&self, bytes: Range<u64>) -> Result<(), Error> {
        if let Some(fatal) = self.find(bytes.clone()).filter(|fault| fault.0.is_fatal) {
            return Err(fatal.report());
        }
        self.clear(bytes);
        Ok(())
    }
}

/// What a call does with an operand.
#[derive(Clone, Copy, PartialEq)]
pub enum AccessMode {
    Read,
    /// The call may read and write any of the items.
    Update,
    /// The call replaces all the items, and reads none.
    Overwrite,
    /// The call replaces as many items at the front as its kernel notes in the status.
    OverwriteFront,
    /// The operand is one `usize`, which the call replaces with the number that its kernel notes in the status.
    Count,
}

/// One operand of one call.
#[derive(Clone)]
pub struct Access {
    pub taint: Arc<Taint>,
    pub address: u64,
    /// The length, or its upper bound if there is a `device_count`.
    pub len: usize,
    pub item_bytes: usize,
    pub device_count: Option<DeviceCount>,
    pub mode: AccessMode,
}

/// The count in device memory at which a view from `take` ends.
#[derive(Clone)]
pub struct DeviceCount {
    pub taint: Arc<Taint>,
    pub address: u64,
    /// How many counted items lie before the view's start.
    pub skipped: usize,
}

impl Access {
    /// The addresses of the first `len` items.
    fn first(&self, len: usize) -> Range<u64> {
        self.address..self.address + (len.min(self.len) * self.item_bytes) as u64
    }

    /// The view's length, if the host knows it.
    fn known_len(&self) -> Option<usize> {
        let Some(DeviceCount { taint, address, skipped }) = &self.device_count else { return Some(self.len) };
        let count = lock(&taint.0).count.filter(|(known, _)| known == address);
        count.map(|(_, count)| count.saturating_sub(*skipped))
    }

    /// The fault in what the call reads of this operand.
    pub fn fault(&self) -> Option<Fault> {
        let in_count = self
            .device_count
            .as_ref()
            .and_then(|DeviceCount { taint, address, .. }| taint.find(*address..address + 1));
        let is_read = matches!(self.mode, AccessMode::Read | AccessMode::Update);
        let in_items = is_read.then(|| self.taint.find(self.first(self.known_len().unwrap_or(self.len))));
        Fault::most_severe(in_count.into_iter().chain(in_items.flatten()))
    }

    /// Whether the call's effect on a fault here depends on how many items it wrote.
    pub fn needs_written(&self) -> bool {
        self.mode == AccessMode::OverwriteFront && self.taint.find(self.first(self.len)).is_some()
    }

    /// Updates this operand's taint for a call that is done. `fault` is the call's own, or that of an input.
    pub fn apply(&self, fault: Option<&Fault>, written: Option<usize>) {
        let replaced = match self.mode {
            AccessMode::Read => return,
            AccessMode::Update => None,
            AccessMode::Overwrite | AccessMode::Count => self.known_len(),
            AccessMode::OverwriteFront => written,
        };
        lock(&self.taint.0).count =
            written.filter(|_| self.mode == AccessMode::Count).map(|count| (self.address, count));
        if let Some(len) = replaced {
            self.taint.clear(self.first(len));
        }
        if let Some(fault) = fault {
            self.taint.add(self.first(self.len), fault);
        }
    }
}
