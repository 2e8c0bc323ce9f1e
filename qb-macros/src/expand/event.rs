//! `#[event]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{DeriveInput, parse_quote};

use super::args::{Args, Key};
use super::errors::Errors;
use super::generics::{assume, bounded, refuse_lifetimes};
use super::lints::Lints;
use super::wire;

pub fn expand(args: &Args, input: &DeriveInput, errors: &mut Errors) -> TokenStream {
    args.allow(&[Key::Reply, Key::Wire], errors);
    refuse_lifetimes(&input.generics, "an event", errors);

    let runtime = args.runtime();
    let (name, lints) = (&input.ident, Lints::of_item(&input.attrs));
    let reply = match &args.reply {
        Some(reply) => reply.to_token_stream(),
        None => quote!(#runtime::NoReply),
    };
    let generics = bounded(&input.generics, || {
        let sent = [quote!(Self)]
            .into_iter()
            .chain(args.reply.as_ref().map(|_| reply.clone()));
        let sent: Vec<_> = sent.collect();
        let mut bounds = wire::bounds(&runtime, sent.iter().filter(|_| args.wire.is_some()));
        bounds.extend::<Vec<syn::WherePredicate>>(
            sent.iter()
                .map(|ty| parse_quote!(#ty: ::core::marker::Send + 'static))
                .collect(),
        );
        bounds
    });
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();

    let request = args.reply.is_some().then(|| {
        // Assuming the supertrait keeps an event that is not `Send` to one error.
        let mut generics = input.generics.clone();
        let assumption = assume(quote!(Self: #runtime::Event));
        generics.make_where_clause().predicates.push(assumption);
        let where_clause = &generics.where_clause;
        quote!(#lints impl #impl_generics #runtime::Request for #name #type_generics #where_clause {})
    });
    // With a stand-in for a name that was not understood, the event's uses give no errors of their own.
    let stand_in = args.has(Key::Wire).then(|| parse_quote!("unknown"));
    let (format, marker) = (args.wire.as_ref())
        .or(stand_in.as_ref())
        .map(|wire| {
            wire::check(wire, errors);
            (
                wire::format(&runtime, wire),
                wire::marker(&runtime, wire, name, &generics, &lints),
            )
        })
        .unzip();
    quote! {
        #lints
        impl #impl_generics #runtime::Event for #name #type_generics #where_clause {
            type Reply = #reply;
            #format
        }
        #request
        #marker
    }
}
