//! An algorithm's temporary memory: described once, and asked for in one request.

use std::alloc::Layout;
use std::sync::Arc;

use super::{MemoryResource, layout_for};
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
        if items == 0 || item_bytes == 0 {
            return Ok(Part(0));
        }
        let extended = self.0.extend(layout_for(items, item_bytes)?);
        let (whole, offset) = extended.map_err(|_| Error::CapacityOverflow { items, item_bytes })?;
        self.0 = whole;
        Ok(Part(offset))
    }

    /// Takes the memory from what `choose` gives for that many bytes. An empty plan asks for nothing.
    pub fn allocate<'a>(
        self,
        stream: &'a Stream,
        choose: impl FnOnce(usize) -> Result<Supplier<'a>>,
    ) -> Result<Scratch<'a>> {
        let supplier = (self.0.size() > 0).then(|| choose(self.0.size())).transpose()?;
        let address =
            supplier.as_ref().map_or(Ok(0), |supplier| supplier.resource().allocate(stream, self.0))?;
        Ok(Scratch { stream, supplier, address, layout: self.0 })
    }
}

/// The resource that a call's scratch comes from.
pub enum Supplier<'a> {
    Borrowed(&'a dyn MemoryResource),
    Shared(Arc<dyn MemoryResource>),
}

impl Supplier<'_> {
    fn resource(&self) -> &dyn MemoryResource {
        match self {
            Self::Borrowed(resource) => *resource,
            Self::Shared(resource) => resource,
        }
    }
}

/// Dirty memory for work on one stream. It is freed, in that stream's order, when this is dropped.
pub struct Scratch<'a> {
    stream: &'a Stream,
    supplier: Option<Supplier<'a>>,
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
        if let Some(supplier) = &self.supplier {
            // SAFETY: the block came from this resource with this layout, and is used only on this stream.
            unsafe { supplier.resource().deallocate(self.stream, self.address, self.layout) };
        }
    }
}
