//! Ending a launch, after telling the host why.

use core::arch::{asm, global_asm};
use core::panic::Location;

use crate::simt::PanicRecord;

// The address of the host's record, which it sets on loading the module; and whether a thread has claimed that.
global_asm!(".visible .global .align 8 .u64 upthrust_panic[2];");

#[panic_handler]
fn panicked(panic: &core::panic::PanicInfo<'_>) -> ! {
    // Formatting the message would bring all of `core::fmt` into each kernel.
    stop(panic.location())
}

/// Ends the launch, since the host and the device disagree about what it is to do.
#[inline(always)]
pub fn abandon_launch() -> ! {
    // Every pipeline has this path, so it calls no function.
    // SAFETY: the variable is declared above, and the line is the record's first field.
    unsafe {
        asm!(
            "{{ .reg .b64 record; .reg .pred is_set;",
            "ld.global.u64 record, [upthrust_panic];",
            "setp.ne.u64 is_set, record, 0;",
            "@is_set st.volatile.u32 [record], {abandoned};",
            "fence.acq_rel.sys;",
            "trap; }}",
            abandoned = const PanicRecord::ABANDONED,
            options(noreturn, nostack),
        )
    }
}

/// Panics, as indexing does.
#[inline(always)]
#[track_caller]
pub fn panic_out_of_bounds(_index: usize, _len: usize) -> ! {
    stop(Some(Location::caller()))
}

#[cold]
#[inline(never)]
fn stop(location: Option<&Location<'_>>) -> ! {
    let (record, was_claimed): (*mut PanicRecord, u64);
    // SAFETY: the variable is declared above. The record is the host's, and only the thread that claims it writes.
    unsafe {
        asm!("ld.global.u64 {}, [upthrust_panic];", "atom.global.exch.b64 {}, [upthrust_panic+8], 1;",
            out(reg64) record, out(reg64) was_claimed, options(nostack));
        // A trap now would cut the first thread's report short.
        if was_claimed != 0 {
            loop {
                super::back_off();
            }
        }
        if !record.is_null() {
            let file = location.map_or("", Location::file).as_bytes();
            let file = file.get(file.len().saturating_sub(PanicRecord::FILE_BYTES)..).unwrap_or_default();
            for (index, &byte) in file.iter().enumerate() {
                (&raw mut (*record).file).cast::<u8>().add(crate::simt::opaque(index)).write_volatile(byte);
            }
            asm!("fence.acq_rel.sys;", options(nostack));
            (&raw mut (*record).line).cast::<u32>().write_volatile(location.map_or(1, Location::line));
            asm!("fence.acq_rel.sys;", options(nostack));
        }
        asm!("trap;", options(noreturn))
    }
}
