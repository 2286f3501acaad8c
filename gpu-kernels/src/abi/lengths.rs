//! Lengths that only the device knows, when a pipeline's function asks for one outside its closures.
//!
//! The host runs that code too, to shape the launch, so it needs an answer. It waits for the length if it can, and
//! otherwise answers with the capacity. The device may then have fewer items than the host found, but never more.

/// Answers such a question on the host.
pub trait HostLengths: Sync {
    /// The length of the argument that has this address and capacity.
    fn len_of(&self, address: u64, capacity: usize) -> usize;

    /// The number of results of the `nth` step that has no bound, if the host has waited for that, and otherwise zero.
    fn counted(&self, nth: usize) -> usize;

    /// Whether the function has asked for an argument's length.
    fn were_asked(&self) -> bool;
}

/// A reference to [`HostLengths`] that fits in the kernel parameters. Only the host follows it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct LengthSource(usize);

impl LengthSource {
    /// For parameters that are not measured.
    pub const NONE: Self = Self(0);

    /// # Safety
    /// `lengths` outlives every measurement with parameters that hold the result.
    pub unsafe fn new(lengths: &&dyn HostLengths) -> Self {
        Self(core::ptr::from_ref(lengths).expose_provenance())
    }

    pub(crate) fn get(&self) -> Option<&dyn HostLengths> {
        // SAFETY: the address is null, or `new` was promised that it is live whenever the host runs the function.
        unsafe { core::ptr::with_exposed_provenance::<&dyn HostLengths>(self.0).as_ref().copied() }
    }
}
