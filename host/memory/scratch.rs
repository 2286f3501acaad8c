//! An algorithm's temporary memory: described once, and asked for in one request.

use std::alloc::Layout;

use super::{MemoryResource, StreamOrderedPool, layout_for};
use crate::{Error, Result, Stream};

/// The parts that an algorithm needs.
pub struct ScratchPlan(Layout);

/// One part of a plan.
#[derive(Clone, Copy)]
pub struct Part(usize);

impl ScratchPlan {
    pub fn new() -> Self {
        Self(Layout::new::<()>())
    }

    /// Adds room for `items` of `item_bytes` each.
    pub fn add(&mut self, items: usize, item_bytes: usize) -> Result<Part> {
        let extended = self.0.extend(layout_for(items, item_bytes)?);
        let (whole, offset) = extended.map_err(|_| Error::CapacityOverflow { items, item_bytes })?;
        self.0 = whole;
        Ok(Part(offset))
    }

    /// Takes the memory from `resource`, or else from the device's pool. An empty plan asks for nothing.
    pub fn allocate<'a>(
        self,
        stream: &'a Stream,
        resource: Option<&'a dyn MemoryResource>,
    ) -> Result<Scratch<'a>> {
        let address = match self.0.size() {
            0 => 0,
            _ => with_resource(stream, resource, |resource| resource.allocate(stream, self.0))?,
        };
        Ok(Scratch { stream, resource, address, layout: self.0 })
    }
}

/// Dirty memory for work on one stream. It is freed, in that stream's order, when this is dropped.
pub struct Scratch<'a> {
    stream: &'a Stream,
    resource: Option<&'a dyn MemoryResource>,
    address: u64,
    layout: Layout,
}

impl Scratch<'_> {
    pub fn address(&self, part: Part) -> u64 {
        self.address + part.0 as u64
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        if self.layout.size() > 0 {
            // SAFETY: the block came from this resource with this layout, and is used only on this stream.
            with_resource(self.stream, self.resource, |resource| unsafe {
                resource.deallocate(self.stream, self.address, self.layout);
            });
        }
    }
}

fn with_resource<R>(
    stream: &Stream,
    chosen: Option<&dyn MemoryResource>,
    action: impl FnOnce(&dyn MemoryResource) -> R,
) -> R {
    action(chosen.unwrap_or(&StreamOrderedPool::default_for(stream.device())))
}
