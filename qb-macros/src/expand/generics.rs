//! What the impls for events, actors and aggregators do alike with the user's generics.

use proc_macro2::{Group, Spacing, TokenStream, TokenTree};
use quote::{TokenStreamExt, quote};
use syn::{GenericParam, Generics, WherePredicate, parse_quote};

use super::errors::Errors;

/// The user's generics, with `bounds` added if there are any parameters.
///
/// A generic type thus has the impl for just those arguments that allow it, and the user need not
/// write `Send + 'static`. A concrete type that falls short gets rustc's error where it is declared.
pub fn bounded<I>(generics: &Generics, bounds: impl FnOnce() -> I) -> Generics
where
    I: IntoIterator<Item = WherePredicate>,
{
    let mut generics = generics.clone();
    if !generics.params.is_empty() {
        generics.make_where_clause().predicates.extend(bounds());
    }
    generics
}

/// Refuses a lifetime parameter. `what` is "an event", "an actor" or "an aggregator".
pub fn refuse_lifetimes(generics: &Generics, what: &str, errors: &mut Errors) {
    if let Some(GenericParam::Lifetime(param)) = generics.params.first() {
        errors.at(
            &param.lifetime,
            format!(
                "{what} outlives the code that makes it, so it cannot borrow: \
                 hold owned data, such as a `String`, a `Vec` or an `Arc`"
            ),
        );
    }
}

/// A bound that an impl takes for granted, because another impl reports it if it does not hold.
///
/// The binder stops rustc from checking a bound on a concrete type where it is written.
pub fn assume(bound: TokenStream) -> WherePredicate {
    parse_quote!(for<'__qb> #bound)
}

/// Spells out `Self` as `ty`, for tokens that are moved to where it would mean another type.
pub fn replace_self(tokens: TokenStream, ty: &TokenStream) -> TokenStream {
    let starts_path = |token: &TokenTree| match token {
        TokenTree::Punct(punct) => punct.as_char() == ':' && punct.spacing() == Spacing::Joint,
        _ => false,
    };
    let mut replaced = TokenStream::new();
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Ident(ident) if ident == "Self" => {
                // `Stack<T>::LIMIT` is no expression, but `<Stack<T>>::LIMIT` is.
                let is_qualifier = tokens.peek().is_some_and(starts_path);
                replaced.extend(if is_qualifier {
                    quote!(<#ty>)
                } else {
                    ty.clone()
                });
            }
            TokenTree::Group(group) => {
                let mut inner = Group::new(group.delimiter(), replace_self(group.stream(), ty));
                inner.set_span(group.span());
                replaced.append(inner);
            }
            token => replaced.append(token),
        }
    }
    replaced
}
