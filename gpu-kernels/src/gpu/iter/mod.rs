//! The methods of iterators and of columns, each of which builds an adaptor or a terminal operation.

mod bitmap;
mod columns;
mod effects;
mod gather;
mod groups;
mod indexed;
mod keyed;
mod kinds;
mod lazy;
mod methods;
mod serial;
mod slice_mut;
mod unsorted_groups;
mod zip;

pub use columns::Columns;
pub use groups::Groups;
pub use indexed::IndexedDeviceIterator;
pub use keyed::KeyedDeviceIterator;
pub use kinds::{Fused, Rereadable, Results};
pub use lazy::{adapted, expanding, produced};
pub use methods::DeviceIterator;
pub use zip::{IntoDeviceIterator, zip};
