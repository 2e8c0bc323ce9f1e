//! The visibility of the items that are generated for calls.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Visibility, parse_quote};

use super::super::super::span::generated;

/// How far a visibility reaches.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// This many modules up from the present one.
    Up(usize),
    /// The module that is this deep in the crate.
    Depth(usize),
    Public,
}

impl Reach {
    fn of(vis: &Visibility) -> Self {
        let segments = match vis {
            Visibility::Inherited => return Self::Up(0),
            Visibility::Public(_) => return Self::Public,
            Visibility::Restricted(restricted) => &restricted.path.segments,
        };
        let count = |word| segments.iter().filter(|part| part.ident == word).count();
        if count("self") + count("super") == segments.len() {
            Self::Up(count("super"))
        } else {
            Self::Depth(segments.len() - 1)
        }
    }
}

pub fn is_private(vis: &Visibility) -> bool {
    Reach::of(vis) == Reach::Up(0)
}

/// The visibility that includes both.
pub fn wider(first: Visibility, second: &Visibility) -> Visibility {
    let keep_first = match (Reach::of(&first), Reach::of(second)) {
        (Reach::Public, _) | (_, Reach::Up(0)) => true,
        (_, Reach::Public) | (Reach::Up(0), _) => false,
        (Reach::Up(first), Reach::Up(second)) => first >= second,
        (Reach::Depth(first), Reach::Depth(second)) => first <= second,
        // A macro does not know its module, so it cannot compare `super` with `in crate::a`.
        _ => return parse_quote!(pub(crate)),
    };
    if keep_first { first } else { second.clone() }
}

/// The user's visibility, for an item whose privacy warnings would repeat those of the method.
pub fn repeated(vis: &Visibility) -> TokenStream {
    let respan = |mut token: proc_macro2::TokenTree| {
        token.set_span(generated(token.span()));
        token
    };
    vis.to_token_stream().into_iter().map(respan).collect()
}
