//! The code that reads an actor's state field.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Pat;

use super::super::super::runtime::Runtime;
use super::super::super::span::{SpanRange, generated};
use super::super::model::Handled;
use super::super::signature::Invocation;
use super::super::state::{Condition, State};

/// The method by which the runtime notices that the state has changed to another variant.
pub fn variant(runtime: &Runtime, state: &State) -> TokenStream {
    let fields = &state.fields;
    let SpanRange { first, last } = SpanRange::of(&state.written);
    // With the user's spans, rustc's lint refuses a state that is no enum.
    let place = quote!(&(*self) #(.#fields)*);
    let function = quote_spanned!(first=> ::core::mem::discriminant);
    let discriminant = quote_spanned!(last=> #function(#place));
    quote! {
        #[inline]
        fn variant(&self) -> #runtime::__private::Variant {
            #runtime::__private::Variant::of(#discriminant)
        }
    }
}

/// For an event that is postponed, the method that says whether a handler would take it now.
pub fn is_ready(handled: &Handled, state: Option<&State>) -> Option<TokenStream> {
    handled.postpone()?;
    let body = match_state(state?, handled, |_| quote!(true), &quote!(false));
    Some(quote!(#[inline] fn is_ready(&self) -> ::core::primitive::bool { #body }))
}

/// A `match` on the state, with an arm for each handler that has a pattern.
pub fn match_state(
    State { fields, .. }: &State,
    handled: &Handled,
    arm: impl Fn(&Invocation) -> TokenStream,
    otherwise: &TokenStream,
) -> TokenStream {
    let arms = handled.in_states.iter().map(|(condition, method)| {
        let Condition { pattern, guard, .. } = condition;
        let (pattern, guard, body) = (refutable(pattern), guard.iter(), arm(method));
        quote!(#pattern #(if #guard)* => { #body })
    });
    quote!(match &(*self) #(.#fields)* { #(#arms)* _ => { #otherwise } })
}

/// Makes a lone name such as `Idle` an error unless it is a variant in scope. Left as it is, it
/// would bind a variable and match every state.
fn refutable(pattern: &Pat) -> TokenStream {
    match pattern {
        Pat::Ident(lone) if lone.subpat.is_none() => {
            let variant = &lone.ident;
            quote_spanned!(generated(variant.span())=> #variant { .. })
        }
        Pat::Or(or) => {
            let cases = or.cases.iter().map(refutable);
            quote!(#(#cases)|*)
        }
        pattern => pattern.to_token_stream(),
    }
}
