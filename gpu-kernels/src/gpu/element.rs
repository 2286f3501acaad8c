//! The types that device memory can hold.

/// A type that can be stored on a device: its bytes are all there is to it.
///
/// Every [`bytemuck::NoUninit`] type is one. That covers numbers, `bool`, `char`, arrays of numbers, and
/// `repr(C)` structs that derive `Pod`. For any other `repr(C)` struct of elements, padded or not, and for
/// an enum without fields, use `#[derive(Element)]`.
///
/// A tuple is not one, since its layout is not fixed. Tuples exist in flight, and land as columns.
///
/// # Safety
///
/// A copy of a value's bytes must be a valid value, on any thread and on the GPU.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored on the device or passed to it",
    label = "not an `Element`",
    note = "for your own struct, add `#[derive(Clone, Copy, Element)]` and `#[repr(C)]`",
    note = "pass many items as a `Slice<T>`, and spell a tuple out in the signature to get it as columns",
    note = "for a struct of slices, add `#[derive(Arguments)]`, and show its lifetime: `table: Table<'_>`"
)]
pub unsafe trait Element: Copy + Send + Sync + 'static {}

// SAFETY: a `NoUninit` type is `Copy`, and has neither interior mutability nor pointers.
#[diagnostic::do_not_recommend]
unsafe impl<T: bytemuck::NoUninit + Send + Sync> Element for T {}
