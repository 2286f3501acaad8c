//! Turns the driver's error after a trap into the panic that caused it. Only hand-written kernels trap.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use cudarc::driver::sys::CUresult;
use upthrust_kernels::simt::PanicRecord;

use super::has_code;
use crate::{CallSite, Error, lock};

/// The panic records of the kernels that can trap, by address, each with the last call that used it.
#[derive(Default)]
pub struct Panics(Mutex<BTreeMap<u64, CallSite>>);

impl Panics {
    /// # Safety
    /// `record` is the address of a [`PanicRecord`] in pinned memory that lasts as long as the context.
    pub unsafe fn watch(&self, record: u64, call: CallSite) {
        lock(&self.0).insert(record, call);
    }

    /// After a trap every driver call fails. This replaces such an error with the panic, if a record holds one.
    #[cold]
    #[inline(never)]
    pub fn explain(&self, error: Error) -> Error {
        let traps = [CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION, CUresult::CUDA_ERROR_LAUNCH_FAILED];
        if !traps.into_iter().any(|code| has_code(&error, code)) {
            return error;
        }
        let panicked = |(&address, &call): (&u64, &CallSite)| {
            // SAFETY: `watch` demands that the record last as long as the context, which owns `self`. All its fields
            // are atomic.
            panic_in(unsafe { &*ptr::with_exposed_provenance(address as usize) }, call)
        };
        lock(&self.0).iter().find_map(panicked).unwrap_or(error)
    }
}

/// The panic that `call` has left in its record, if any.
pub fn panic_in(record: &PanicRecord, call: CallSite) -> Option<Error> {
    let line = record.line.load(Ordering::Acquire);
    if line == 0 || line == PanicRecord::ABANDONED {
        return None;
    }
    let file = record.file.iter().map(|byte| byte.load(Ordering::Relaxed)).take_while(|&byte| byte != 0);
    let file = String::from_utf8_lossy(&file.collect::<Vec<_>>()).into_owned();
    Some(Error::Panicked { file, line, call })
}
