//! What the impls for events, actors and aggregators do alike with the user's generics.

use proc_macro2::TokenStream;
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
