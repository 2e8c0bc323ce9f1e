//! Keeps `examples/expanded/output` equal to what the macros make of `examples/expanded/input`.
//!
//! Stable Rust cannot print an expansion, so this test compiles the macros' own source as a module
//! and calls it. `QB_REFRESH=1` makes it write the files instead of comparing them.

#[path = "../qb-macros/src/expand/mod.rs"]
mod expand;

use std::path::Path;
use std::{env, fs};

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Item, Meta};

const REFRESH: &str = "QB_REFRESH=1 cargo test --test expanded";

fn expand_item(mut item: Item) -> TokenStream {
    let attrs = match &mut item {
        Item::Struct(item) => &mut item.attrs,
        Item::Enum(item) => &mut item.attrs,
        Item::Impl(item) => &mut item.attrs,
        _ => return item.into_token_stream(),
    };
    let is_ours = |path: &syn::Path| path.is_ident("event") || path.is_ident("actor");
    let Some(attr) = attrs.extract_if(.., |attr| is_ours(attr.path())).next() else {
        return item.into_token_stream();
    };
    let args = match &attr.meta {
        Meta::List(list) => list.tokens.clone(),
        _ => TokenStream::new(),
    };
    if attr.path().is_ident("event") {
        expand::event(args, item.into_token_stream())
    } else {
        expand::actor(args, item.into_token_stream())
    }
}

/// The file with its macros expanded, and a blank line between items.
fn expand_file(name: &str, source: &str) -> String {
    let items = syn::parse_file(source).unwrap().items;
    let expanded: syn::File = syn::parse2(items.into_iter().map(expand_item).collect()).unwrap();
    let mut text = format!("// input/{name}, expanded. Refresh with: {REFRESH}\n");
    for item in expanded.items {
        text.push('\n');
        text.push_str(&prettyplease::unparse(&syn::parse_quote!(#item)));
    }
    text
}

#[test]
fn the_expanded_examples_are_what_the_macros_generate() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/expanded");
    for name in ["event.rs", "actor.rs", "states.rs", "aggregator.rs"] {
        let input = fs::read_to_string(root.join("input").join(name)).unwrap();
        let generated = expand_file(name, &input);
        let output = root.join("output").join(name);
        if env::var_os("QB_REFRESH").is_some() {
            fs::write(output, generated).unwrap();
        } else {
            let kept = fs::read_to_string(output).unwrap();
            assert!(
                kept.lines().eq(generated.lines()),
                "output/{name} is out of date: run `{REFRESH}`"
            );
        }
    }
}
