//! Sources, destinations and selections that wrap others. The [parent module](super) says what they must forward.

mod chained;
mod dense;
mod masked;
mod reversed;
mod select;
mod selected;
mod shuffled;
mod stepped;
mod window;
mod with_previous;

pub use chained::Chained;
pub use dense::Dense;
pub use masked::Masked;
pub use reversed::Reversed;
pub use select::{Composed, Filter, FilterMap, Identity, Map};
pub use selected::{Selected, mapped};
pub use shuffled::{Shuffled, scramble};
pub use stepped::Stepped;
pub use window::Window;
pub use with_previous::WithPrevious;

use super::{ENDLESS, Source, ValidationError};

/// Validates `source`, and refuses it if it is endless.
pub fn check_finite(source: &impl Source) -> Result<(), ValidationError> {
    source.check().and(if source.capacity() == ENDLESS { Err(ValidationError::Endless) } else { Ok(()) })
}

#[inline(always)]
fn count_of(source: &impl Source) -> usize {
    // SAFETY: adaptors wrap only a pipeline's sources. Those hold their count in a field, so asking for it reads no memory.
    unsafe { source.count() }
}

/// Shortens a length, unless there is no end.
#[inline(always)]
fn if_finite(len: usize, shorten: impl FnOnce(usize) -> usize) -> usize {
    if len == ENDLESS { ENDLESS } else { shorten(len) }
}
