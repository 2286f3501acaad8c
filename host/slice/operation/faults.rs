//! What a call tells the device's log of its operands, and what it learns there of faults.

use std::any::TypeId;
use std::cell::RefMut;
use std::sync::Arc;

use super::Operation;
use crate::device::faults::{Access, AccessMode, LoggedCall};
use crate::device::queue::{Queue, QueueId};
use crate::launch::Mode;
use crate::slice::Region;
use crate::{Result, kind};

impl Operation<'_> {
    /// Has the call's kernels note how many items they write, for [`wrote_front`](Self::wrote_front).
    pub fn note_written(&self) {
        self.notes_written.set(true);
    }

    /// Notes that the work that has been queued replaces all of `region`, which is an operand, its front, or fresh memory.
    pub fn wrote(&self, region: &Region) {
        self.writes(region, AccessMode::Overwrite);
    }

    /// Notes that the work that has been queued replaces the front of each of `outputs`, and writes its length to `count`.
    pub fn wrote_front(&self, outputs: &[&Region], count: Option<&Region>) {
        outputs.iter().for_each(|output| self.writes(output, AccessMode::OverwriteFront));
        count.inspect(|count| self.writes(count, AccessMode::Count));
    }

    /// Whether the call's work is done, as the CPU's always is, and there is no taint for it to meet, leave or clear.
    pub(super) fn needs_no_entry(&self) -> bool {
        let device = self.stream.device();
        device.is_cpu() && self.mode == Mode::Run && self.record.is_clean() && device.log().is_blank()
    }

    /// The call's entry for the log, which starts with what the operands alone say.
    pub(super) fn entry(&self) -> RefMut<'_, LoggedCall> {
        RefMut::map(self.entry.borrow_mut(), |entry| {
            entry.get_or_insert_with(|| {
                let mode = |index| if index < self.updated { AccessMode::Update } else { AccessMode::Read };
                LoggedCall {
                    site: self.site,
                    record: self.record,
                    began: self.began,
                    queues: self
                        .stream
                        .queue_ids()
                        .chain(self.joined.iter().map(|queue| queue.id()))
                        .collect(),
                    owners: self.operands[..self.updated]
                        .iter()
                        .flat_map(|operand| self.other_owners(operand))
                        .collect(),
                    accesses: self
                        .operands
                        .iter()
                        .enumerate()
                        .filter_map(|(index, operand)| operand.access(mode(index)))
                        .collect(),
                    has_failed: false,
                }
            })
        })
    }

    /// The queues other than the call's own on which `synchronize` must report a fault in `region`.
    fn other_owners(&self, region: &Region) -> impl Iterator<Item = QueueId> {
        let own = (region.stream != *self.stream).then(|| region.stream.queue());
        own.into_iter().chain(region.lender()).map(Queue::id)
    }

    fn writes(&self, region: &Region, mode: AccessMode) {
        let Some(access) = region.access(mode) else { return };
        let LoggedCall { accesses, owners, .. } = &mut *self.entry();
        // What a call writes it has borrowed mutably, so no other operand with any items starts at that address.
        let is_same = |other: &&mut Access| {
            other.address == access.address
                && other.len >= access.len
                && Arc::ptr_eq(&other.taint, &access.taint)
        };
        match accesses.iter_mut().filter(is_same).min_by_key(|other| other.len) {
            Some(operand) => *operand = access,
            None => accesses.push(access),
        }
        owners.extend(self.other_owners(region));
    }

    /// Returns the call's own fault, or one in its inputs. The host must have waited for all that it has queued.
    pub fn check(&self) -> Result<()> {
        if self.needs_no_entry() {
            return Ok(());
        }
        let entry = &mut *self.entry();
        self.stream.device().log().check(entry).inspect_err(|_| entry.has_failed = true)
    }

    /// Makes sure that fresh memory has been filled with valid items of type `T`, before later kernels can see it.
    ///
    /// A panic leaves any bits there, which only a number can take. For other types this waits, if there can be one.
    pub fn check_fresh<T: 'static>(&self) -> Result<()> {
        if !self.can_panic.get() || self.mode != Mode::Run || kind::is_number(TypeId::of::<T>()) {
            return Ok(());
        }
        self.stream.queue().synchronize()?;
        if self.record.has_stopped() { self.check() } else { Ok(()) }
    }
}
