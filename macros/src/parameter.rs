//! The parameters of a pipeline or a kernel.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    Error, GenericArgument, Ident, Lifetime, Pat, PatType, PathArguments, PathSegment, Result, Type,
    parse_quote,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Passing {
    Plain,
    Slice,
    SliceMut,
    Value,
    /// A struct with `#[derive(Arguments)]`, which is known by its lifetime.
    Struct,
    /// Not passed at all: a kernel's shared memory.
    Shared,
}

pub struct Parameter {
    pub passing: Passing,
    /// What the host's function calls it.
    pub name: Ident,
    /// The type of its items, or its own. A struct's lifetime is `'static` here.
    pub item: Type,
    /// As it was written, with the launch's lifetime filled in.
    pub declaration: PatType,
}

/// The last part of a type's path.
pub fn last_segment(written: &Type) -> Option<&PathSegment> {
    match written {
        Type::Path(path) if path.qself.is_none() => path.path.segments.last(),
        Type::Group(group) => last_segment(&group.elem),
        Type::Paren(inner) => last_segment(&inner.elem),
        _ => None,
    }
}

/// The first type between a segment's angle brackets.
pub fn type_argument(segment: &PathSegment) -> Option<&Type> {
    let PathArguments::AngleBracketed(list) = &segment.arguments else { return None };
    list.args
        .iter()
        .find_map(|argument| if let GenericArgument::Type(item) = argument { Some(item) } else { None })
}

impl Parameter {
    pub fn parse(index: usize, mut declaration: PatType) -> Result<Self> {
        let name = match &*declaration.pat {
            Pat::Ident(pattern) => pattern.ident.clone(),
            _ => format_ident!("argument_{index}"),
        };
        if let Some(condition) = declaration.attrs.iter().find(|attribute| attribute.path().is_ident("cfg")) {
            return Err(Error::new_spanned(
                condition,
                "the host and the GPU must take the same arguments: remove this `cfg`",
            ));
        }
        if declaration.attrs.extract_if(.., |attribute| attribute.path().is_ident("shared")).count() > 0 {
            return Ok(Self { passing: Passing::Shared, name, item: (*declaration.ty).clone(), declaration });
        }

        refuse_host_types(&declaration.ty)?;
        let wrapped = last_segment(&declaration.ty).and_then(|segment| {
            let kinds =
                [("Slice", Passing::Slice), ("SliceMut", Passing::SliceMut), ("Value", Passing::Value)];
            Some((
                kinds.into_iter().find(|(word, _)| segment.ident == word)?.1,
                type_argument(segment)?.clone(),
            ))
        });
        let Some((passing, item)) = wrapped else {
            let mut item = (*declaration.ty).clone();
            if let Some(lifetime) = lifetime_in(&mut item) {
                *lifetime = parse_quote!('static);
                lifetime_in(&mut declaration.ty)
                    .into_iter()
                    .for_each(|lifetime| *lifetime = parse_quote!('launch));
                return Ok(Self { passing: Passing::Struct, name, item, declaration });
            }
            return Ok(Self { passing: Passing::Plain, name, item: (*declaration.ty).clone(), declaration });
        };
        set_lifetime(&mut declaration.ty, &item);
        Ok(Self { passing, name, item, declaration })
    }

    /// The parameter's type in the host's function.
    pub fn host_type(&self) -> TokenStream {
        let item = &self.item;
        match self.passing {
            Passing::Slice => quote!(&'job ::upthrust::DeviceSlice<#item>),
            Passing::SliceMut => quote!(&'job mut ::upthrust::DeviceSlice<#item>),
            Passing::Value => quote!(&'job ::upthrust::DeviceValue<#item>),
            Passing::Struct => {
                quote_spanned!(item.span()=> <#item as ::upthrust::__private::HostArguments<'job>>::Host)
            }
            Passing::Plain | Passing::Shared => quote!(#item),
        }
    }

    /// The parameter's type as it crosses to the device.
    pub fn crossing_type(&self) -> TokenStream {
        let (wrapper, item) = (Ident::new(self.names().0, Span::call_site()), &self.item);
        quote!(::upthrust::__private::#wrapper<#item>)
    }

    /// The expression that makes that of the host's argument, and notes its memory in `operands`.
    pub fn crossing_value(&self, operands: &Ident) -> TokenStream {
        let (method, name, item) = (Ident::new(self.names().1, self.item.span()), &self.name, &self.item);
        quote_spanned!(item.span()=> #operands.#method::<#item>(#name))
    }

    fn names(&self) -> (&'static str, &'static str) {
        match self.passing {
            Passing::Slice => ("Readable", "readable"),
            Passing::SliceMut => ("Mutable", "mutable"),
            Passing::Value => ("Single", "single"),
            Passing::Struct => ("Packed", "packed"),
            Passing::Plain | Passing::Shared => ("Plain", "plain"),
        }
    }
}

/// The first argument of the type, if that is a lifetime.
fn lifetime_in(written: &mut Type) -> Option<&mut Lifetime> {
    match written {
        Type::Group(group) => lifetime_in(&mut group.elem),
        Type::Paren(inner) => lifetime_in(&mut inner.elem),
        Type::Path(path) => {
            let PathArguments::AngleBracketed(list) = &mut path.path.segments.last_mut()?.arguments else {
                return None;
            };
            if let GenericArgument::Lifetime(lifetime) = list.args.first_mut()? {
                Some(lifetime)
            } else {
                None
            }
        }
        _ => None,
    }
}

fn set_lifetime(wrapper: &mut Type, item: &Type) {
    match wrapper {
        Type::Group(group) => set_lifetime(&mut group.elem, item),
        Type::Paren(inner) => set_lifetime(&mut inner.elem, item),
        Type::Path(path) => {
            if let Some(segment) = path.path.segments.last_mut() {
                segment.arguments = PathArguments::AngleBracketed(parse_quote!(<'launch, #item>));
            }
        }
        _ => {}
    }
}

fn refuse_host_types(written: &Type) -> Result<()> {
    let word = last_segment(written).map(|segment| segment.ident.to_string());
    let message = match (written, word.as_deref()) {
        (Type::Group(group), _) => return refuse_host_types(&group.elem),
        (Type::Reference(_) | Type::Ptr(_), _) => {
            "a reference cannot be passed to the device: take a `Slice<T>`, a `SliceMut<T>`, or a `Copy` value"
        }
        (Type::ImplTrait(_) | Type::BareFn(_), _) => {
            "a closure or a function cannot be passed to the device: write it in the pipeline, and pass what it captures"
        }
        (Type::Tuple(_), _) => "a tuple has no fixed layout: pass its parts as separate arguments",
        (_, Some("Vec" | "Box" | "String" | "DeviceVec" | "DeviceSlice" | "View" | "ViewMut")) => {
            "this type exists only on the host: take a `Slice<T>` or a `SliceMut<T>`, and pass a `DeviceVec` for it"
        }
        (_, Some("DeviceValue")) => {
            "this type exists only on the host: take a `Value<T>`, and pass a `DeviceValue` for it"
        }
        _ => return Ok(()),
    };
    Err(Error::new_spanned(written, message))
}
