//! `#[index]`: a method whose value is stored with the state, and the trait with the queries for it.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, LitInt, Meta, ReturnType, Token, Type, Visibility};

use super::super::lints::Lints;
use super::super::runtime::Runtime;
use super::super::span::generated;
use super::super::wire;
use super::calls::{first_argument_of, visibility};
use super::marker::Marked;
use super::model::Model;
use super::parse::Block;
use super::signature::Invocation;

const MAX_NAME_BYTES: usize = 64;

pub struct Index {
    pub name: Ident,
    /// Its name and its version, as they are stored.
    pub label: String,
    pub value: Type,
    vis: Visibility,
}

impl Index {
    pub fn new(method: &Marked) -> syn::Result<Self> {
        let (invocation, sig) = (Invocation::new(method)?, &method.sig);
        let name = sig.ident.unraw().to_string();
        if invocation.mutates || invocation.is_async || sig.inputs.len() > 1 {
            let message =
                format!("an index only reads the state: write `fn {name}(&self) -> Option<V>`");
            return Err(Error::new(sig.ident.span(), message));
        }
        if name.len() > MAX_NAME_BYTES {
            return Err(Error::new(
                sig.ident.span(),
                format!("the name of an index has at most {MAX_NAME_BYTES} bytes"),
            ));
        }
        let value = match &sig.output {
            ReturnType::Type(_, returned) => first_argument_of(returned, "Option"),
            ReturnType::Default => None,
        };
        let no_option = || {
            Error::new(
                invocation.returned,
                "an index returns `Option<V>`, where `None` leaves the entity out: wrap its value in `Some`",
            )
        };
        let value = value.ok_or_else(no_option)?.clone();
        Ok(Self {
            name: sig.ident.clone(),
            label: format!("{name}:{}", version(&method.attr.meta)?),
            value,
            vis: method.vis.clone(),
        })
    }
}

fn version(meta: &Meta) -> syn::Result<u32> {
    let parse = |input: ParseStream| {
        let (key, _, number): (Ident, Token![=], LitInt) =
            (input.parse()?, input.parse()?, input.parse()?);
        number
            .base10_parse()
            .map(|number| (key == "version" && number > 0).then_some(number))
    };
    let version = match meta {
        Meta::Path(_) => Some(1),
        Meta::List(list) => list.parse_args_with(parse).ok().flatten(),
        Meta::NameValue(_) => None,
    };
    version.ok_or_else(|| {
        Error::new_spanned(
            meta,
            "write `#[index]`, or `#[index(version = 2)]` once its values have changed",
        )
    })
}

/// The trait `..Indexes`, and its impl for the actor's `Entities`.
pub fn queries(runtime: &Runtime, block: &Block, model: &Model) -> Option<TokenStream> {
    let vis = model
        .indexes
        .iter()
        .map(|index| index.vis.clone())
        .reduce(|one, other| visibility::wider(one, &other))?;
    let (actor, actor_name, lints) = (
        &model.calls.actor,
        &model.calls.actor_name,
        Lints::of_item(&block.attrs),
    );
    let (name, vis, generics) = (
        Ident::new(&format!("{actor_name}Indexes"), Span::call_site()),
        visibility::repeated(&vis),
        model.calls.generics(),
    );
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let methods = model.indexes.iter().map(|Index { name, label, value, .. }| {
        let (one, many) = (format_ident!("by_{}", name, span = generated(name.span())), format_ident!("by_{}_in", name, span = generated(name.span())));
        let docs = ["this value", "a value in this range"].map(|what| format!("The keys whose `{actor_name}::{}` is {what}.", name.unraw()));
        let ([one_doc, many_doc], query) = (docs, quote!(#runtime::store::Query));
        let entities = quote!(::core::borrow::Borrow::<#runtime::Entities<#actor>>::borrow(self));
        // The bound is checked where the index is read, so that a wrong type is one error.
        let bound = quote!(for<'__a> #value: #runtime::store::IndexValue + ::core::clone::Clone);
        quote! {
            #[doc = #one_doc]
            fn #one(&self, value: #value) -> #query where #bound {
                self.#many(::core::clone::Clone::clone(&value)..=value)
            }
            #[doc = #many_doc]
            fn #many(&self, range: impl ::core::ops::RangeBounds<#value>) -> #query where #bound {
                #runtime::__private::stored::by_index(#entities, #label, range)
            }
        }
    });
    let doc = format!("The indexes of `{actor_name}`, as methods of its `Entities`.");
    let items = quote! {
        #[doc = #doc]
        #lints
        #vis trait #name #impl_generics: ::core::borrow::Borrow<#runtime::Entities<#actor>> #where_clause { #(#methods)* }
        #lints
        impl #impl_generics #name #type_generics for #runtime::Entities<#actor> #where_clause {}
    };
    Some(wire::if_store(runtime, items))
}
