//! Loading all of a call's kernels before it runs any.
//!
//! A kernel takes device memory as it loads. If that failed between two launches, the user's items would be left half done.

#[cfg(test)]
pub mod tests;

use std::cell::Cell;

use crate::Result;

thread_local! {
    static IS_ON: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread's launches only load their kernels, and its copies do nothing.
pub fn is_on() -> bool {
    IS_ON.get()
}

/// Calls `work` as a rehearsal.
pub fn rehearse(work: impl FnOnce() -> Result<()>) -> Result<()> {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            IS_ON.set(self.0);
        }
    }

    let _restore = Restore(IS_ON.replace(true));
    work()
}
