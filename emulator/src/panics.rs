//! Turning a panic in a kernel into an error, as a GPU's trap is turned into one.
//!
//! A panic's payload does not say where it came from, so a hook notes that. It calls the hook that was there
//! before, so the message and the backtrace are printed as always.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::Failure;

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    static PLACE: RefCell<Option<(String, u32)>> = const { RefCell::new(None) };
}

/// The payload with which a launch is abandoned.
pub struct Abandoned;

/// Runs `launch`. If the program has replaced the hook since, a panic goes on unwinding.
pub fn catch_panic<T>(launch: impl FnOnce() -> T) -> Result<T, Failure> {
    static HOOK: Once = Once::new();
    if !std::thread::panicking() {
        HOOK.call_once(install_hook);
    }
    IS_CATCHING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(launch));
    IS_CATCHING.set(false);
    let place = PLACE.try_with(RefCell::take).ok().flatten();
    outcome.map_err(|payload| match place {
        _ if payload.is::<Abandoned>() => Failure::Abandoned,
        Some((file, line)) => Failure::Panicked { file, line },
        None => panic::resume_unwind(payload),
    })
}

fn install_hook() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if IS_CATCHING.get() {
            let place = panic.location().map(|place| (place.file().to_owned(), place.line()));
            let _ = PLACE.try_with(|slot| slot.replace(place));
        }
        previous(panic);
    }));
}
