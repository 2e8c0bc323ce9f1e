//! Spans that put rustc's own errors under the user's tokens.

use proc_macro2::Span;
use quote::ToTokens;

/// The two ends of some of the user's tokens.
///
/// Stable Rust cannot join spans, but an expression that starts with `first` and ends with `last`
/// is underlined from one to the other.
#[derive(Clone, Copy)]
pub struct Ends {
    pub first: Span,
    pub last: Span,
}

impl Ends {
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
