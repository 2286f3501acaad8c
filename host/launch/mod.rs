//! From a call to its launches: the call is planned, then its kernels are loaded, and only then is anything queued.
//!
//! Loading a kernel takes device memory, and can fail. In this order a failure never leaves the user's items half done.

mod list;
#[cfg(test)]
mod residency;
#[cfg(test)]
pub mod tests;

pub use list::{LaunchList, Mode};

use crate::Result;
use crate::memory::ScratchLayout;

type ListLaunches<'a> = Box<dyn FnOnce(&mut LaunchList<'_>, u64) -> Result<()> + 'a>;

/// What a call will do: the scratch that it needs, and the launches that it makes with that scratch.
///
/// Making a plan touches neither the device nor a memory resource. Each function that makes one states what must hold
/// for the plan to be sound, and [`Operation::run`](crate::slice::Operation::run) asks for that.
#[must_use]
pub struct Plan<'a> {
    pub scratch: ScratchLayout,
    launches: ListLaunches<'a>,
}

impl<'a> Plan<'a> {
    /// `launches` is given the address of the scratch, which a kernel's parameters have to hold.
    pub fn new(
        scratch: ScratchLayout,
        launches: impl FnOnce(&mut LaunchList<'_>, u64) -> Result<()> + 'a,
    ) -> Self {
        Self { scratch, launches: Box::new(launches) }
    }

    pub fn without_scratch(launches: impl FnOnce(&mut LaunchList<'_>) -> Result<()> + 'a) -> Self {
        Self::new(ScratchLayout::EMPTY, |list, _| launches(list))
    }

    pub fn nothing() -> Self {
        Self::without_scratch(|_| Ok(()))
    }

    /// Appends the plan's launches to `list`, with their scratch at the address `scratch`.
    pub fn append_to(self, list: &mut LaunchList<'_>, scratch: u64) -> Result<()> {
        (self.launches)(list, scratch)
    }
}
