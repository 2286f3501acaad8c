//! How a fault reaches whoever reads its data: taint tracking, on the host.
//!
//! A call does not wait for its kernels, so when it returns nobody knows whether it will meet a fault. Each call
//! therefore gets a [`Record`] for its kernels to report in, and is logged with the ranges that it reads and writes.
//! Once the call is known to be done it is *retired*: its own fault, or else a fault in what it read, [taints](Taint)
//! what it wrote. A call that waits first retires all the calls before it, and then checks the taint of its inputs.
//!
//! Two calls that use the same items always have a stream in common, so they retire in the order in which they ran.
//!
//! Every call passes through here, so the path without faults allocates nothing. It takes the log's lock once for the
//! record and once to log the call, and a third time only if the call waits.

mod record;
mod taint;

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

pub use record::Record;
use smallvec::SmallVec;
pub use taint::{Access, AccessMode, DeviceCount, Taint};

use self::record::Records;
use self::taint::Fault;
use super::backend::Backend;
use super::queue::QueueId;
use crate::{CallSite, Result, lock};

/// The most faults that are kept for `synchronize` to report. Later ones still taint their data.
const MAX_UNREPORTED: usize = 1024;

/// The most operands that are remembered for one call site, over all of the application's own captures.
const MAX_CAPTURED_ACCESSES: usize = 64;

/// How many calls had been logged at some moment. All of those calls had been queued by then.
pub type LogPosition = u64;

/// One call, as the log sees it. The lists are inline, so logging a call with up to four operands allocates nothing.
#[derive(Clone)]
pub struct LoggedCall {
    pub site: CallSite,
    pub record: Record,
    /// The log's position before the call joined its queues.
    pub began: LogPosition,
    /// The queue that the call runs on, followed by the queues that were joined to that one before and after the call.
    pub queues: SmallVec<[QueueId; 2]>,
    /// The other queues that own what the call writes. `synchronize` reports the call's fault on those too.
    pub owners: SmallVec<[QueueId; 2]>,
    pub accesses: SmallVec<[Access; 4]>,
    /// Whether the call has returned its fault itself.
    pub has_failed: bool,
}

/// What becomes of a call's record when the call retires.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// An ordinary call: the record is read, and then freed.
    Once,
    /// One launch of a graph: the record is read, and the graph keeps it.
    Replay,
    /// The graph has been dropped: the record is only freed.
    Release,
}

struct Pending {
    call: LoggedCall,
    role: Role,
    /// The log's position just before the call was logged.
    logged: LogPosition,
    is_done: bool,
}

/// The calls of one device that may not be done.
pub struct CallLog {
    state: Mutex<LogState>,
    /// This is read without the lock, but changes only under it.
    position: AtomicU64,
    /// The taint of all the memory that belongs to no vector, such as raw views and cudarc's slices.
    pub lent_memory: Arc<Taint>,
}

struct LogState {
    pending: Vec<Pending>,
    records: Records,
    /// Until the first fault, no taint needs to be checked.
    has_met_fault: bool,
    unreported: VecDeque<(Fault, Vec<QueueId>)>,
    /// The calls so far of each capture that upthrust has begun.
    captures: BTreeMap<QueueId, Vec<LoggedCall>>,
    /// The calls in the application's own graphs. upthrust cannot see when those are launched or destroyed, so every
    /// wait polls their records, and all the captures of one call site on one queue share a record.
    in_foreign_graphs: BTreeMap<(QueueId, CallSite), LoggedCall>,
}

impl CallLog {
    pub fn new(backend: &Backend) -> Result<Self> {
        let state = LogState {
            pending: Vec::new(),
            records: Records::new(backend)?,
            has_met_fault: false,
            unreported: VecDeque::new(),
            captures: BTreeMap::new(),
            in_foreign_graphs: BTreeMap::new(),
        };
        Ok(Self { state: Mutex::new(state), position: AtomicU64::new(0), lent_memory: Arc::default() })
    }

    pub fn position(&self) -> LogPosition {
        self.position.load(Ordering::Acquire)
    }

    /// A clean record for a call that is about to run.
    pub fn take_record(&self) -> Result<Record> {
        lock(&self.state).records.take()
    }

    /// Whether every call that has been logged is known to have ended without a fault.
    pub fn is_blank(&self) -> bool {
        let state = lock(&self.state);
        !state.has_met_fault && state.pending.is_empty()
    }

    /// Frees the record of a call that is done, and needs no entry.
    pub fn put_back(&self, record: Record) {
        lock(&self.state).records.put_back(record);
    }

    /// Logs a call whose work has all been queued.
    pub fn push(&self, call: LoggedCall) {
        self.push_as(Role::Once, [call]);
    }

    fn push_as(&self, role: Role, calls: impl IntoIterator<Item = LoggedCall>) {
        let mut state = lock(&self.state);
        for call in calls {
            // The lock excludes other writers, so a plain store will do, and costs less than an atomic add.
            let logged = self.position.load(Ordering::Relaxed);
            self.position.store(logged + 1, Ordering::Release);
            state.pending.push(Pending { call, role, logged, is_done: false });
        }
    }

    /// Retires the calls that are known to be done, given that `queue` has done all that was logged before `position`.
    pub fn retire(&self, queue: QueueId, position: LogPosition) {
        lock(&self.state).retire(&[queue], position);
    }

    /// Returns the fault of `call` or of its inputs.
    ///
    /// The host must have waited for the call's queue, and the call must not have been logged yet.
    pub fn check(&self, call: &LoggedCall) -> Result<()> {
        let mut state = lock(&self.state);
        state.retire(&call.queues, call.began);
        let own = call.record.fault(call.site);
        Fault::most_severe(state.inherited(call).into_iter().chain(own))
            .map_or(Ok(()), |fault| Err(fault.report()))
    }

    /// Returns any fault that the retired calls have left in what `access` reads.
    pub fn check_access(&self, access: &Access) -> Result<()> {
        lock(&self.state)
            .has_met_fault
            .then(|| access.fault())
            .flatten()
            .map_or(Ok(()), |fault| Err(fault.report()))
    }

    /// Returns the oldest fault on `queue` that has not been reported.
    pub fn take_unreported(&self, queue: QueueId) -> Result<()> {
        let state = lock(&self.state);
        let mut on_queue = state.unreported.iter().filter(|(_, owners)| owners.contains(&queue));
        on_queue.find(|(fault, _)| !fault.is_reported()).map_or(Ok(()), |(fault, _)| Err(fault.report()))
    }

    /// Readies an idle queue for a new stream, which must not report the old stream's faults.
    pub fn recycle(&self, queue: QueueId) {
        let mut state = lock(&self.state);
        state.retire(&[queue], self.position());
        state.unreported.retain_mut(|(_, owners)| {
            owners.retain(|&owner| owner != queue);
            !owners.is_empty()
        });
    }
}

/// Calls that are captured into graphs.
impl CallLog {
    pub fn begin_capture(&self, queue: QueueId) {
        lock(&self.state).captures.insert(queue, Vec::new());
    }

    pub fn end_capture(&self, queue: QueueId) -> Vec<LoggedCall> {
        let mut calls = lock(&self.state).captures.remove(&queue).unwrap_or_default();
        // A graph's launch joins none of the other streams that took part in the capture.
        calls.iter_mut().for_each(|call| call.queues.truncate(1));
        calls
    }

    /// A record for a call on `queue`, which is being captured, and whether that capture is the application's own.
    pub fn take_captured_record(&self, queue: QueueId, site: CallSite) -> Result<(Record, bool)> {
        let mut state = lock(&self.state);
        let is_foreign = !state.captures.contains_key(&queue);
        match state.in_foreign_graphs.get(&(queue, site)).filter(|_| is_foreign) {
            Some(earlier) => Ok((earlier.record, true)),
            None => Ok((state.records.take()?, is_foreign)),
        }
    }

    pub fn push_captured(&self, mut call: LoggedCall) {
        let (mut state, queue) = (lock(&self.state), call.queues[0]);
        if let Some(calls) = state.captures.get_mut(&queue) {
            return calls.push(call);
        }
        if let Some(earlier) = state.in_foreign_graphs.remove(&(queue, call.site)) {
            call.accesses.extend(earlier.accesses.into_iter().take(MAX_CAPTURED_ACCESSES));
        }
        state.in_foreign_graphs.insert((queue, call.site), call);
    }

    /// Logs one launch of a graph, which was queued after the position `began`.
    pub fn push_replay(&self, calls: &[LoggedCall], began: LogPosition) {
        self.push_as(Role::Replay, calls.iter().map(|call| LoggedCall { began, ..call.clone() }));
    }

    /// Cleans the records of a graph, all of whose launches have retired.
    pub fn reset(&self, calls: &[LoggedCall]) -> Result<()> {
        let state = lock(&self.state);
        calls.iter().try_for_each(|call| state.records.reset(call.record))
    }

    /// Frees the records of a dropped graph, once its launches are done.
    pub fn release(&self, calls: Vec<LoggedCall>) {
        self.push_as(Role::Release, calls);
    }
}

impl LogState {
    /// Retires the calls that are known to be done, given that each of `queues` has done all that was logged before
    /// `position`.
    fn retire(&mut self, queues: &[QueueId], position: LogPosition) {
        // A call that is done has waited for all the queues that it joined, so those have done all that was logged
        // before it began. The calls are visited newest first, so that this knowledge reaches the older ones.
        let mut joined = SmallVec::<[(QueueId, LogPosition); 4]>::new();
        for Pending { call, logged, is_done, .. } in self.pending.iter_mut().rev() {
            let has_done = |queue: &QueueId, wanted: LogPosition| {
                (wanted <= position && queues.contains(queue))
                    || joined.iter().any(|(known, reached)| known == queue && wanted <= *reached)
            };
            *is_done = call.queues.iter().any(|queue| has_done(queue, *logged + 1));
            if *is_done {
                let newly_known = call.queues.iter().filter(|queue| !has_done(queue, call.began));
                joined.extend(newly_known.map(|&queue| (queue, call.began)).collect::<SmallVec<[_; 4]>>());
            }
        }
        let mut pending = std::mem::take(&mut self.pending);
        for Pending { call, role, .. } in pending.extract_if(.., |each| each.is_done) {
            if role != Role::Release {
                self.apply(&call, call.record.fault(call.site));
            }
            if role != Role::Replay {
                self.records.put_back(call.record);
            }
        }
        self.pending = pending;
        self.poll_foreign_graphs();
    }

    /// Applies the faults that the application's own graphs have recorded.
    ///
    /// An unseen later launch may have overwritten the faulty data, so such a fault is reported only once.
    fn poll_foreign_graphs(&mut self) {
        let faulty = self.in_foreign_graphs.values().filter(|call| !call.record.is_clean());
        for call in faulty.cloned().collect::<Vec<_>>() {
            let fault = call.record.fault(call.site).inspect(Fault::make_transient);
            call.record.clear();
            self.apply(&call, fault);
        }
    }

    /// The most severe fault in what `call` reads.
    fn inherited(&self, call: &LoggedCall) -> Option<Fault> {
        self.has_met_fault
            .then(|| Fault::most_severe(call.accesses.iter().filter_map(Access::fault)))
            .flatten()
    }

    /// Taints what `call` has written, or clears its taint if the call and its inputs have no fault.
    fn apply(&mut self, call: &LoggedCall, own: Option<Fault>) {
        self.has_met_fault |= own.is_some();
        if !self.has_met_fault {
            return;
        }
        // An inherited fault comes first, since it is the likely cause of the call's own.
        let fault = Fault::most_severe(self.inherited(call).into_iter().chain(own.clone()));
        let needs_written = fault.is_none() && call.accesses.iter().any(Access::needs_written);
        let written = needs_written.then(|| self.records.written(call.record)).flatten();
        call.accesses.iter().for_each(|access| access.apply(fault.as_ref(), written));

        let Some(own) = own.filter(|own| Some(own) == fault.as_ref()) else { return };
        if call.has_failed {
            own.report();
        }
        self.unreported.retain(|(fault, _)| !fault.is_reported());
        if self.unreported.len() < MAX_UNREPORTED {
            self.unreported.push_back((own, [&call.queues[..1], &call.owners[..]].concat()));
        }
    }
}
