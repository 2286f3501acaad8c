//! The attributes and derives of `upthrust::gpu`, which re-exports and documents them.

mod arguments;
mod code;
mod derive;
mod function;
mod generate;
mod parameter;
mod result;

use proc_macro::TokenStream;
use quote::quote;
use syn::{DeriveInput, parse_macro_input};

/// Makes a function that describes its work with iterators callable from the host.
///
/// The function's file must be given to `upthrust_build::Builder::module`, which compiles it for the GPU.
///
/// | It takes | The host passes |
/// |---|---|
/// | `Slice<T>` | `&DeviceSlice<T>` |
/// | `SliceMut<T>` | `&mut DeviceSlice<T>` |
/// | `Value<T>` | `&DeviceValue<T>` |
/// | any `Element` | the same |
/// | `Table<'_>`, a struct that derives [`Arguments`] | a `TableArgs` |
///
/// It returns `impl Scalar<T>`, `impl Sequence<T>` or `impl Effect`, and the host gets the lazy job of that name.
/// The macro goes by these spellings, so do not hide them behind an alias.
///
/// A generic function names the types to compile it for: `#[pipeline(for T in [f32, f64])]`, or
/// `#[pipeline(for (K, V) in [(u32, f32), (u64, f64)])]`. A const parameter is listed alike, as in `for N in [2, 3]`.
#[proc_macro_attribute]
pub fn pipeline(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(function::Kind::Pipeline, options, item)
}

/// Makes a function the body of a kernel, which every thread of a grid runs: `#[kernel(threads = 256)]`.
///
/// Its parameters are those of a [`pipeline`](macro@pipeline), followed by any that are marked `#[shared]`: a
/// `SharedArray`, or a primitive of `upthrust::gpu::block`. It can be generic in the same way, with
/// `#[kernel(threads = 256, for T in [..])]`.
///
/// In a file that is given to `Builder::module`, the host gets a function that takes the number of blocks and then
/// the arguments, and returns an `upthrust::Effect`. That function is `unsafe` if this one is.
///
/// In a crate that is given to `Builder::krate`, it becomes an entry point of the same name, for any loader to
/// launch with `threads` threads and no dynamic shared memory. Each slice is passed as a pointer and a 64-bit
/// length. An index that is out of range traps there.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(function::Kind::Kernel, options, item)
}

fn expand(kind: function::Kind, options: TokenStream, item: TokenStream) -> TokenStream {
    let function = function::Function::parse(kind, options.into(), item.into());
    function.map_or_else(syn::Error::into_compile_error, |function| generate::both_sides(&function)).into()
}

/// Implements `Element` for a `repr(C)` struct of elements or arrays of them, or for an enum without fields that
/// has an integer `repr`. A type that derives `bytemuck::Pod` is an element already.
#[proc_macro_derive(Element)]
pub fn derive_element(item: TokenStream) -> TokenStream {
    derive::element(parse_macro_input!(item as DeriveInput))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Lets a struct of `Slice`s, `SliceMut`s, `Value`s, `Element`s and other such structs be one parameter of a pipeline.
///
/// The struct has one lifetime, which a parameter must show, as in `table: Table<'_>`. The host passes a `TableArgs`, which this
/// defines: it has the same fields, with the types that the host passes for parameters.
#[proc_macro_derive(Arguments)]
pub fn derive_arguments(item: TokenStream) -> TokenStream {
    arguments::derive(parse_macro_input!(item as DeriveInput))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Implements `SortKey` for a struct of keys or an enum without fields, in the order that `derive(Ord)` gives.
#[proc_macro_derive(SortKey)]
pub fn derive_sort_key(item: TokenStream) -> TokenStream {
    derive::sort_key(parse_macro_input!(item as DeriveInput))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Where this crate's source is, for the builder to compile the very same for the device build.
#[doc(hidden)]
#[proc_macro]
pub fn source_dir(_: TokenStream) -> TokenStream {
    let folder = env!("CARGO_MANIFEST_DIR");
    quote!(#folder).into()
}
