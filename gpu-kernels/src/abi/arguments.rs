//! A pipeline's arguments, in the form in which they cross to the device.

use super::Scope;
use crate::access::{Length, Span};
use crate::simt::hash_combine;
use crate::simt::{Global, LayoutHash};

/// An argument, or a list of them, in the form that crosses to the device.
pub trait Argument: Copy + LayoutHash {
    /// What the function takes.
    type Bound<'a>;

    /// # Safety
    /// In a launch, the memory that it describes is live and is the launch's to use.
    unsafe fn bind(self, scope: Scope<'_>) -> Self::Bound<'_>;

    /// The argument, with what `change` makes of the length of each slice.
    fn with_lengths(self, _change: &dyn Fn(Length) -> Length) -> Self {
        self
    }
}

macro_rules! arguments {
    ($($(#[$doc:meta])* $name:ident($field:ty) = $kind:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct $name<T>(pub $field);

        impl<T> LayoutHash for $name<T> {
            const VALUE: u64 = hash_combine(&[$kind, size_of::<T>() as u64, align_of::<T>() as u64]);
        }
    )*};
}

arguments! {
    /// An element, by value.
    Plain(T) = 1;
    /// A `Slice`.
    Readable(Span<T>) = 2;
    /// A `SliceMut`.
    Mutable(Span<T>) = 3;
    /// A `Value`.
    Single(Global<T>) = 4;
}

/// One thing, and then the rest of a list.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Cons<A, Rest>(pub A, pub Rest);

/// The end of a list.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Nil;

impl<A: LayoutHash, Rest: LayoutHash> LayoutHash for Cons<A, Rest> {
    const VALUE: u64 = hash_combine(&[A::VALUE, Rest::VALUE]);
}

impl LayoutHash for Nil {
    const VALUE: u64 = 0;
}

impl<A: Argument, Rest: Argument> Argument for Cons<A, Rest> {
    type Bound<'a> = Cons<A::Bound<'a>, Rest::Bound<'a>>;

    #[inline(always)]
    unsafe fn bind(self, scope: Scope<'_>) -> Self::Bound<'_> {
        Cons(self.0.bind(scope), self.1.bind(scope))
    }

    fn with_lengths(self, change: &dyn Fn(Length) -> Length) -> Self {
        Self(self.0.with_lengths(change), self.1.with_lengths(change))
    }
}

impl Argument for Nil {
    type Bound<'a> = Self;

    #[inline(always)]
    unsafe fn bind(self, _: Scope<'_>) -> Self {
        self
    }
}

/// A struct of arguments, for which `#[derive(Arguments)]` writes this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` borrows something, so it can be a parameter only as a struct of arguments",
    note = "add `#[derive(Arguments)]` to the struct"
)]
pub trait Arguments {
    /// The list of the fields, as they cross to the device.
    type Fields: Argument;

    /// The struct, with another lifetime.
    type Within<'a>;

    fn assemble<'a>(fields: <Self::Fields as Argument>::Bound<'a>) -> Self::Within<'a>;
}

/// A struct of arguments, as it crosses to the device.
#[repr(transparent)]
pub struct Packed<A: Arguments>(pub A::Fields);

impl<A: Arguments> Clone for Packed<A> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: Arguments> Copy for Packed<A> {}

impl<A: Arguments> LayoutHash for Packed<A> {
    const VALUE: u64 = hash_combine(&[7, A::Fields::VALUE]);
}

impl<A: Arguments> Argument for Packed<A> {
    type Bound<'a> = A::Within<'a>;

    #[inline(always)]
    unsafe fn bind(self, scope: Scope<'_>) -> Self::Bound<'_> {
        A::assemble(self.0.bind(scope))
    }

    fn with_lengths(self, change: &dyn Fn(Length) -> Length) -> Self {
        Self(self.0.with_lengths(change))
    }
}
