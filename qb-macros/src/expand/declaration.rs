//! `#[actor]` on the type: its defaults.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, Expr, ExprLit, Lit};

use super::args::{Args, Key};
use super::errors::Errors;
use super::generics::refuse_lifetimes;
use super::lints::Lints;
use super::span::SpanRange;

pub fn expand(args: &Args, input: &DeriveInput, errors: &mut Errors) -> TokenStream {
    args.allow(&[Key::Name, Key::Capacity, Key::Aggregate], errors);
    refuse_lifetimes(&input.generics, "an actor", errors);
    if let Some(Expr::Lit(ExprLit {
        lit: Lit::Int(capacity),
        ..
    })) = &args.capacity
        && capacity.base10_digits() == "0"
    {
        errors.at(
            capacity,
            "an actor with no capacity could receive nothing: give 1 or more, \
             or leave `capacity` out for no limit",
        );
    }

    let runtime = args.runtime();
    let (ident, lints) = (&input.ident, Lints::of_item(&input.attrs));
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    let (name, capacity) = (args.name.iter(), args.capacity.iter());
    // The block of a generic actor may have bounds of its own, so only its uses can be checked.
    let check = (input.generics.params.is_empty() && !args.has_unparsed()).then(|| {
        let has_block = runtime.private_at("has_block", SpanRange::of(ident));
        quote!(#lints const _: () = #has_block::<#ident>();)
    });
    quote! {
        #lints
        impl #impl_generics #runtime::__private::Declared for #ident #type_generics #where_clause {
            #(const NAME: #runtime::__private::Name = ::core::option::Option::Some(#name);)*
            #(const CAPACITY: #runtime::__private::Capacity = ::core::option::Option::Some(#capacity);)*
        }
        #check
    }
}
