//! What all lazy jobs have in common.

use crate::slice::{Operation, Region};
use crate::{MemoryResource, Result, Stream};

/// Keeps the job traits from being implemented outside this crate.
pub trait Sealed {}

/// A job's inputs, and the user's choices of where it runs.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// What a profiler shows.
    pub name: &'static str,
    pub input: &'a Region,
    /// A second input that is paired with the first, item by item.
    pub companion: Option<&'a Region>,
    pub stream: Option<&'a Stream>,
    pub scratch: Option<&'a dyn MemoryResource>,
}

impl<'a> Job<'a> {
    pub fn on_input(name: &'static str, input: &'a Region) -> Self {
        Self { name, input, companion: None, stream: None, scratch: None }
    }

    /// Where it runs, and where its result belongs, when it is given no output.
    pub fn home(&self) -> &'a Stream {
        self.stream.unwrap_or(&self.input.stream)
    }

    /// Starts the job, with up to two outputs. It runs on the stream of the first, unless one was chosen.
    pub fn begin(&self, outputs: &[&'a Region]) -> Result<Operation<'a>> {
        let stream = self.stream.or(outputs.first().map(|output| &output.stream)).unwrap_or(self.home());
        // The input stands in for operands that are absent: it is joined only once.
        let output = |index| outputs.get(index).copied().unwrap_or(self.input);
        Operation::begin(
            self.name,
            stream,
            self.scratch,
            &[self.input, self.companion.unwrap_or(self.input), output(0), output(1)],
        )
    }
}
