//! `#[derive(Arguments)]`. Each field crosses to the device as a parameter of its type would.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Data, DeriveInput, Error, Fields, GenericParam, Result, parse_quote};

use crate::generate::{list, list_type, local};
use crate::parameter::{Parameter, Passing};

pub fn derive(item: DeriveInput) -> Result<TokenStream> {
    let DeriveInput { vis, ident: name, generics, data, .. } = &item;
    let fields = match data {
        Data::Struct(data)
            if matches!(data.fields, Fields::Named(_)) && generics.lifetimes().count() == 1 =>
        {
            &data.fields
        }
        _ => {
            let message = "arguments are a struct with named fields and one lifetime, as in `struct Table<'a> { ids: Slice<'a, u32> }`; \
                           for plain values alone, derive `Element`";
            return Err(Error::new_spanned(name, message));
        }
    };
    let as_parameter = |(index, syn::Field { ident, ty, .. }): (usize, &syn::Field)| {
        Parameter::parse(index, parse_quote!(#ident: #ty))
    };
    let parameters = fields.iter().enumerate().map(as_parameter).collect::<Result<Vec<_>>>()?;
    let names: Vec<_> = parameters.iter().map(|parameter| &parameter.name).collect();

    // The struct's lifetime comes first among its parameters.
    let others: Vec<_> = generics.params.iter().skip(1).collect();
    let other_names: Vec<_> = others
        .iter()
        .filter_map(|parameter| match parameter {
            GenericParam::Type(parameter) => Some(&parameter.ident),
            GenericParam::Const(parameter) => Some(&parameter.ident),
            GenericParam::Lifetime(_) => None,
        })
        .collect();
    let elements = parameters
        .iter()
        .filter(|parameter| parameter.passing != Passing::Struct)
        .map(|parameter| &parameter.item);
    let (types, own_bounds) = (
        generics.type_params().map(|parameter| &parameter.ident),
        generics.where_clause.iter().flat_map(|clause| &clause.predicates),
    );
    let bounds = quote!(where #(#elements: ::upthrust::gpu::Element,)* #(#types: ::core::marker::Copy + 'static,)* #(#own_bounds,)*);
    let (private, pattern) = (quote!(::upthrust::__private), list(names.iter().map(|name| quote!(#name))));
    let crossing = list_type(parameters.iter().map(Parameter::crossing_type));

    let (host, call) = (format_ident!("{name}Args"), local("call"));
    let doc = format!("What the host passes for a [`{name}`].");
    let host_fields = fields.iter().zip(&parameters).map(|(field, parameter)| {
        let (docs, name, host_type) = (
            field.attrs.iter().filter(|attribute| attribute.path().is_ident("doc")),
            &parameter.name,
            parameter.host_type(),
        );
        quote!(#(#docs)* pub #name: #host_type)
    });
    let is_shared =
        parameters.iter().all(|parameter| !matches!(parameter.passing, Passing::SliceMut | Passing::Struct));
    let copy = is_shared.then(|| quote!(#[derive(Clone, Copy)]));
    let values = list(parameters.iter().map(|parameter| parameter.crossing_value(&call)));
    Ok(quote! {
        #[automatically_derived]
        impl<#(#others),*> #private::Arguments for #name<'static, #(#other_names),*> #bounds {
            type Fields = #crossing;
            type Within<'launch> = #name<'launch, #(#other_names),*>;

            #[inline(always)]
            fn assemble<'launch>(#pattern: <Self::Fields as #private::Argument>::Bound<'launch>) -> Self::Within<'launch> {
                #name { #(#names),* }
            }
        }

        #private::sides! {
            host {
                #[doc = #doc]
                #copy
                #vis struct #host<'job, #(#others),*> #bounds { #(#host_fields),* }

                #[automatically_derived]
                unsafe impl<'job, #(#others),*> #private::HostArguments<'job> for #name<'static, #(#other_names),*> #bounds {
                    type Host = #host<'job, #(#other_names),*>;

                    fn cross(#host { #(#names),* }: Self::Host, #call: &mut #private::Call<'job>) -> Self::Fields {
                        #values
                    }
                }
            }
            module {}
            krate {}
        }
    })
}
