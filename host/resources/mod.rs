//! Memory resources, adaptors around them, and tools for your own.
//!
//! | Resource | Memory | Freeing a block |
//! |---|---|---|
//! | [`StreamOrderedPool`] | the driver's pool; the default | does not wait |
//! | [`CachingResource`] | another resource's, kept for reuse | does not wait, or call the driver |
//! | [`ArenaResource`] | one buffer, its own or yours | does not wait, or call the driver |
//! | [`PlainResource`] | `cuMemAlloc` | waits for the stream |
//! | [`VirtualResource`] | mapped in granules, so that it grows and shrinks in place | waits for the stream |
//! | [`PinnedResource`] | page-locked host memory | waits for the stream |
//! | [`ManagedResource`] | managed memory | waits for the stream |
//!
//! ```
//! use std::sync::Arc;
//! use upthrust::prelude::*;
//! use upthrust::resources::{ManagedResource, PinnedResource, PlainResource};
//!
//! let stream = Device::auto()?.stream();
//! for resource in [Arc::new(PlainResource) as _, Arc::new(PinnedResource) as _, Arc::new(ManagedResource) as _] {
//!     let mut v = DeviceVec::new_in(&stream, resource);
//!     v.extend_from_slice(&[2, 1])?;
//!     assert_eq!(v.sum().get()?, 3);
//! }
//! # Ok::<(), upthrust::Error>(())
//! ```

mod adaptors;
mod allocator;
mod arena;
mod caching;
mod conformance;
mod direct;
mod pinned_buffer;
mod virtual_memory;

pub use adaptors::{LimitAdaptor, LoggingAdaptor, Statistics, StatisticsAdaptor};
pub use allocator::Allocator;
pub use arena::ArenaResource;
pub use caching::CachingResource;
pub use conformance::check_conformance;
pub use direct::{ManagedResource, PinnedResource, PlainResource};
pub use pinned_buffer::PinnedBuffer;
pub use virtual_memory::VirtualResource;

pub use crate::memory::{PerDevice, StreamOrderedPool};
