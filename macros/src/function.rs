//! A function with one of the two attributes, parsed and checked.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{
    Attribute, Error, Expr, FnArg, GenericArgument, GenericParam, Ident, Result, ReturnType, Signature,
    Token, Type, Visibility, bracketed, parenthesized,
};

use crate::parameter::{Parameter, Passing};
use crate::result::Outcome;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Pipeline,
    Kernel,
}

/// A function whose body is left to rustc, so that a slip in its syntax is reported once.
pub struct Item {
    pub attrs: Vec<Attribute>,
    pub vis: Visibility,
    pub sig: Signature,
    pub block: TokenStream,
}

impl Parse for Item {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        Ok(Self {
            attrs: input.call(Attribute::parse_outer)?,
            vis: input.parse()?,
            sig: input.parse()?,
            block: input.parse()?,
        })
    }
}

pub struct Function {
    pub item: Item,
    pub parameters: Vec<Parameter>,
    pub outcome: Outcome,
    /// A pipeline's `impl Trait`, as it was written.
    pub result_bound: Option<TokenStream>,
    /// A kernel's threads in a block.
    pub threads: Option<Expr>,
    /// Whether the function is one of upthrust's own: see `host/builtins`.
    pub is_built_in: bool,
    /// The type and const parameters.
    pub generics: Vec<Ident>,
    /// Their values for each entry point. Without generics there is one, which is empty.
    pub instances: Vec<Vec<Type>>,
}

#[derive(Default)]
struct Options {
    threads: Option<Expr>,
    is_built_in: bool,
    names: Vec<Ident>,
    instances: Vec<Vec<Type>>,
}

impl Options {
    fn parse(kind: Kind, input: ParseStream<'_>) -> Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            if input.parse::<Option<Token![for]>>()?.is_some() {
                options.parse_instances(input)?;
            } else if kind == Kind::Kernel
                && input.fork().parse::<Ident>().is_ok_and(|word| word == "threads")
            {
                input.parse::<Ident>()?;
                input.parse::<Token![=]>()?;
                options.threads = Some(input.parse()?);
            } else if input.fork().parse::<Ident>().is_ok_and(|word| word == "built_in") {
                options.is_built_in = input.parse::<Ident>().is_ok();
            } else {
                let threads = if kind == Kind::Kernel { "`threads = 256` or " } else { "" };
                return Err(input.error(format!("expected {threads}`for T in [f32, f64]`")));
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(options)
    }

    fn parse_instances(&mut self, input: ParseStream<'_>) -> Result<()> {
        let (group, list);
        let names: Vec<Ident> = if input.peek(syn::token::Paren) {
            parenthesized!(group in input);
            Punctuated::<Ident, Token![,]>::parse_terminated(&group)?.into_iter().collect()
        } else {
            vec![input.parse()?]
        };
        input.parse::<Token![in]>()?;
        let brackets = bracketed!(list in input);
        let instance = |input: ParseStream<'_>| {
            if names.len() == 1 {
                return Ok(vec![argument(input)?]);
            }
            let (parts, start);
            (start, _) = (input.span(), parenthesized!(parts in input));
            let parts: Vec<_> = parts.parse_terminated(argument, Token![,])?.into_iter().collect();
            if parts.len() == names.len() {
                Ok(parts)
            } else {
                Err(Error::new(start, format!("expected a tuple of {} types", names.len())))
            }
        };
        let mut instances = Vec::new();
        while !list.is_empty() {
            instances.push(instance(&list)?);
            if !list.is_empty() {
                list.parse::<Token![,]>()?;
            }
        }
        if instances.is_empty() {
            return Err(Error::new(brackets.span.join(), "list at least one type"));
        }
        // Several lists give every combination.
        let earlier =
            if self.names.is_empty() { vec![Vec::new()] } else { std::mem::take(&mut self.instances) };
        let extend = |first: Vec<Type>| instances.iter().map(move |rest| [first.as_slice(), rest].concat());
        self.instances = earlier.into_iter().flat_map(extend).collect();
        self.names.extend(names);
        Ok(())
    }
}

/// A type, or a constant, which is kept as it is written.
fn argument(input: ParseStream<'_>) -> Result<Type> {
    match input.parse()? {
        GenericArgument::Type(argument) => Ok(argument),
        constant => Ok(Type::Verbatim(constant.into_token_stream())),
    }
}

impl Function {
    pub fn parse(kind: Kind, options: TokenStream, item: TokenStream) -> Result<Self> {
        let options = (|input: ParseStream<'_>| Options::parse(kind, input)).parse2(options)?;
        let item: Item = syn::parse2(item)?;
        let signature = &item.sig;
        if signature.asyncness.is_some() || signature.constness.is_some() || signature.abi.is_some() {
            return Err(Error::new_spanned(
                signature.fn_token,
                "device code cannot be `async`, `const` or `extern`",
            ));
        }

        let parameter = |(index, input): (usize, &FnArg)| match input {
            FnArg::Typed(declaration) => Parameter::parse(index, declaration.clone()),
            FnArg::Receiver(_) => {
                Err(Error::new_spanned(input, "this must be a free function, not a method"))
            }
        };
        let parameters: Vec<_> = signature.inputs.iter().enumerate().map(parameter).collect::<Result<_>>()?;
        let (outcome, result_bound) = match kind {
            Kind::Pipeline => {
                if let Some(shared) = parameters.iter().find(|parameter| parameter.passing == Passing::Shared)
                {
                    return Err(Error::new_spanned(
                        &shared.declaration,
                        "only a `#[kernel]` has shared memory",
                    ));
                }
                Outcome::parse(&signature.ident, &signature.output)
                    .map(|(outcome, result_bound)| (outcome, Some(result_bound)))?
            }
            Kind::Kernel if options.threads.is_none() => {
                return Err(Error::new_spanned(
                    &signature.ident,
                    "give the size of a block: `#[kernel(threads = 256)]`",
                ));
            }
            Kind::Kernel if matches!(signature.output, ReturnType::Default) => (Outcome::Effect, None),
            Kind::Kernel => {
                return Err(Error::new_spanned(
                    &signature.output,
                    "a kernel returns nothing: write to a `SliceMut`",
                ));
            }
        };

        let generics = signature.generics.params.iter().map(name_of).collect::<Result<Vec<_>>>()?;
        if generics != options.names {
            let names = generics.iter().map(Ident::to_string).collect::<Vec<_>>().join(", ");
            let message = match generics.len() {
                0 => "this function has no type parameter to list types for".to_owned(),
                1 => format!(
                    "the GPU's code is compiled ahead of time: list the types, as in `for {names} in [f32, f64]`"
                ),
                _ => format!(
                    "the GPU's code is compiled ahead of time: list the types, as in `for ({names}) in [(..), (..)]`"
                ),
            };
            return Err(Error::new_spanned(&signature.ident, message));
        }
        let instances = if generics.is_empty() { vec![Vec::new()] } else { options.instances };
        Ok(Self {
            item,
            parameters,
            outcome,
            result_bound,
            threads: options.threads,
            is_built_in: options.is_built_in,
            generics,
            instances,
        })
    }

    /// The type of the generic parameter that has this `name`, if that is a constant.
    pub fn const_type(&self, name: &Ident) -> Option<&Type> {
        self.item
            .sig
            .generics
            .const_params()
            .find(|parameter| parameter.ident == *name)
            .map(|parameter| &parameter.ty)
    }

    /// The parameters that the host passes.
    pub fn passed(&self) -> impl DoubleEndedIterator<Item = &Parameter> {
        self.parameters.iter().filter(|parameter| parameter.passing != Passing::Shared)
    }

    pub fn shared(&self) -> impl DoubleEndedIterator<Item = &Parameter> {
        self.parameters.iter().filter(|parameter| parameter.passing == Passing::Shared)
    }
}

fn name_of(parameter: &GenericParam) -> Result<Ident> {
    match parameter {
        GenericParam::Type(parameter) => Ok(parameter.ident.clone()),
        GenericParam::Lifetime(_) => Err(Error::new_spanned(
            parameter,
            "leave the lifetime out: write `Slice<T>`, or `Table<'_>` for a struct",
        )),
        GenericParam::Const(parameter) => Ok(parameter.ident.clone()),
    }
}
