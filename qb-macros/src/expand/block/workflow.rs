//! The body of a `#[workflow]`: each `.await` in it gets a check that it is for a step.

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::{FnArg, Pat, Signature};

use super::super::errors::Errors;
use super::super::runtime::Runtime;
use super::super::span::generated;
use super::super::wire;

pub fn checked_body(
    runtime: &Runtime,
    sig: &Signature,
    body: &Group,
    errors: &mut Errors,
) -> Group {
    let flow = match sig.inputs.first() {
        Some(FnArg::Typed(param)) if let Pat::Ident(binding) = &*param.pat => &binding.ident,
        _ => return body.clone(),
    };
    let checked = check_awaits(body.stream(), flow, errors);
    let import = wire::if_store(
        runtime,
        quote!(#[allow(unused_imports)] use #runtime::__private::stored::Awaited as _;),
    );
    // Inner attributes must stay first.
    let tokens: Vec<_> = checked.into_iter().collect();
    let attributes = 3 * tokens
        .chunks_exact(3)
        .take_while(|three| is_punct(&three[0], '#') && is_punct(&three[1], '!'))
        .count();
    let (attributes, rest) = tokens.split_at(attributes);
    with_stream(body, quote!(#(#attributes)* #import #(#rest)*))
}

fn with_stream(group: &Group, stream: TokenStream) -> Group {
    let mut changed = Group::new(group.delimiter(), stream);
    changed.set_span(group.span());
    changed
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

/// Whether these are the arguments of a call, and one of them is the flow itself. That helper is checked as it runs.
fn passes_flow(token: &TokenTree, flow: &Ident) -> bool {
    let TokenTree::Group(group) = token else {
        return false;
    };
    let tokens: Vec<_> = group
        .stream()
        .into_iter()
        .filter(|token| !is_punct(token, '&'))
        .collect();
    let is_flow = |argument: &[TokenTree]| match argument {
        [TokenTree::Ident(name)] => name == flow,
        [TokenTree::Ident(name), _, TokenTree::Ident(method), _] => {
            name == flow && method == "clone"
        }
        _ => false,
    };
    group.delimiter() == Delimiter::Parenthesis
        && tokens.split(|token| is_punct(token, ',')).any(is_flow)
}

fn check_awaits(stream: TokenStream, flow: &Ident, errors: &mut Errors) -> TokenStream {
    let tokens: Vec<_> = stream.into_iter().collect();
    // An async block or an inner function is not the body: it may be what a step runs.
    let (mut checked, mut skips_next_block) = (TokenStream::new(), false);
    for (place, token) in tokens.iter().enumerate() {
        let before = |distance: usize| place.checked_sub(distance).map(|place| &tokens[place]);
        match token {
            TokenTree::Ident(word) if word == "async" => skips_next_block = true,
            TokenTree::Ident(word)
                if word == "await"
                    && !skips_next_block
                    && before(1).is_some_and(|dot| is_punct(dot, '.'))
                    && !before(2).is_some_and(|arguments| passes_flow(arguments, flow)) =>
            {
                checked.extend(quote_spanned!(generated(word.span())=> __step().));
            }
            TokenTree::Group(group)
                if group.delimiter() == Delimiter::Brace
                    && std::mem::take(&mut skips_next_block) => {}
            TokenTree::Group(group) if !skips_next_block => {
                let name = before(2).filter(|_| before(1).is_some_and(|bang| is_punct(bang, '!')));
                let cure = match name.map(ToString::to_string).as_deref() {
                    Some("select" | "select_biased") => {
                        Some("`ask::any`, or a step's `.timeout(..)`")
                    }
                    Some("join" | "try_join") => {
                        Some("`ask::all`, or an `#[actor(aggregate)]` struct")
                    }
                    _ => None,
                };
                let Some((name, cure)) = name.zip(cure) else {
                    checked.extend([TokenTree::Group(with_stream(
                        group,
                        check_awaits(group.stream(), flow, errors),
                    ))]);
                    continue;
                };
                errors.at(name, format!("a replay could not repeat what `{name}!` does, so a workflow cannot use it: use {cure}"));
            }
            _ => {}
        }
        checked.extend([token.clone()]);
    }
    checked
}
