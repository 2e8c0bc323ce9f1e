//! Spans: where rustc shows an error, which lints apply, and which names generated code can see.

use std::fmt::Display;

use proc_macro2::{Ident, Span};
use quote::ToTokens;

/// The two ends of some of the user's tokens.
///
/// Stable Rust cannot join spans, but an expression that starts with `first` and ends with `last`
/// is underlined from one to the other.
#[derive(Clone, Copy)]
pub struct SpanRange {
    pub first: Span,
    pub last: Span,
}

impl SpanRange {
    pub fn at(span: Span) -> Self {
        Self {
            first: span,
            last: span,
        }
    }

    pub fn of(tokens: impl ToTokens) -> Self {
        let mut spans = tokens.into_token_stream().into_iter().map(|t| t.span());
        let first = spans.next().unwrap_or_else(Span::call_site);
        let last = spans.last().unwrap_or(first);
        Self { first, last }
    }
}

/// The place of `span`, marked as the macro's output. Most lints skip such code.
pub fn generated(span: Span) -> Span {
    Span::call_site().located_at(span)
}

/// The name of a generated variable.
///
/// Hygiene hides it from the user's expressions. It does not hide the user's constants and unit
/// structs, which would turn the binding into a pattern, so the name has a prefix too.
pub fn local(name: impl Display) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}
