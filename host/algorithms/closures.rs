//! What the compiler says to someone who hands a closure to a vector.

use super::Is;
use crate::DeviceSlice;

/// A test that the built-ins can run: an [`Is`].
#[diagnostic::on_unimplemented(
    message = "a built-in takes a test such as `Is::gt(6)`, and this is not one",
    label = "not an `Is<{T}>`",
    note = "a closure runs on the GPU only in a `#[pipeline]` function, as in `items.iter().filter(|item| ..)`"
)]
pub trait Test<T>: Into<Is<T>> {}

impl<T> Test<T> for Is<T> {}

#[diagnostic::on_unimplemented(
    message = "a device vector has no iterator and takes no closure on the host",
    label = "this belongs in a pipeline",
    note = "write it in a `#[pipeline]` function that takes a `Slice` or a `SliceMut`, or copy the items with `to_vec`"
)]
pub trait InPipeline<T> {}

/// Nothing implements the bounds of these methods, so a call gives that message rather than "no such method".
#[doc(hidden)]
impl<T> DeviceSlice<T> {
    pub fn iter(&self) -> std::iter::Empty<T>
    where
        (): InPipeline<T>,
    {
        std::iter::empty()
    }

    pub fn iter_mut(&mut self) -> std::iter::Empty<&mut T>
    where
        (): InPipeline<T>,
    {
        std::iter::empty()
    }

    pub fn sort_by_key<K>(&mut self, _: impl Fn(&T) -> K) -> crate::Result<()>
    where
        (): InPipeline<T>,
    {
        unreachable!("no type meets the bound")
    }
}
