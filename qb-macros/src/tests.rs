//! Keeps `examples/expanded/output` equal to what the macros make of `examples/expanded/input`.
//!
//! Stable Rust cannot print an expansion, so this test calls the macros as functions.
//! `QB_REFRESH=1` makes it write the files instead of comparing them.
//! The names that the macros refuse for calls are checked against the runtime in the same way.

use std::path::Path;
use std::{env, fs};

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{ImplItem, Item, Meta, Type, Visibility};

use crate::expand;

const REFRESH: &str = "QB_REFRESH=1 cargo test -p qb-macros";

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

/// Expands the runtime's `with_store!` as it does with the feature `store`: to its first group.
fn with_store(tokens: TokenStream) -> TokenStream {
    let call = quote!(::qb_runtime::__private::with_store!).into_iter();
    let call: Vec<_> = call.map(|token| token.to_string()).collect();
    let mut expanded = Vec::<TokenTree>::new();
    for token in tokens {
        let TokenTree::Group(group) = token else {
            expanded.push(token);
            continue;
        };
        let start = expanded.len().saturating_sub(call.len());
        let is_call = expanded[start..]
            .iter()
            .map(ToString::to_string)
            .eq(call.iter().cloned());
        match group.stream().into_iter().next() {
            Some(TokenTree::Group(first)) if is_call => {
                expanded.truncate(start);
                expanded.extend(first.stream());
            }
            _ => expanded.push(Group::new(group.delimiter(), with_store(group.stream())).into()),
        }
    }
    expanded.into_iter().collect()
}

/// The file with its macros expanded, and a blank line between items.
fn expand_file(name: &str, source: &str) -> String {
    let items = syn::parse_file(source).unwrap().items;
    let expanded: syn::File =
        syn::parse2(with_store(items.into_iter().map(expand_item).collect())).unwrap();
    let mut text = format!("// input/{name}, expanded. Refresh with: {REFRESH}\n");
    for item in expanded.items {
        text.push('\n');
        text.push_str(&prettyplease::unparse(&syn::parse_quote!(#item)));
    }
    text
}

#[test]
fn the_expanded_examples_are_what_the_macros_generate() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/expanded");
    for name in [
        "event.rs",
        "actor.rs",
        "states.rs",
        "calls.rs",
        "aggregator.rs",
        "durable.rs",
        "data.rs",
        "workflow.rs",
    ] {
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

/// The public methods of `Addr` and `Entity` in the Rust files under `path`.
fn methods_of_handles(path: &Path) -> Vec<syn::Ident> {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        return entries
            .flat_map(|entry| methods_of_handles(&entry.unwrap().path()))
            .collect();
    }
    if path.extension().is_none_or(|ending| ending != "rs") {
        return Vec::new();
    }
    let is_handle = |ty: &Type| matches!(ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == "Addr" || last.ident == "Entity"));
    let file = syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap();
    let members = file.items.into_iter().flat_map(|item| match item {
        Item::Impl(block) if is_handle(&block.self_ty) => block.items,
        _ => Vec::new(),
    });
    let methods = members.filter_map(|member| match member {
        ImplItem::Fn(method) if matches!(method.vis, Visibility::Public(_)) => Some(method.sig),
        _ => None,
    });
    methods
        .filter(|sig| sig.receiver().is_some())
        .map(|sig| sig.ident)
        .collect()
}

/// A new method on either type would hide the calls of that name in users' programs.
#[test]
fn no_call_can_have_the_name_of_a_method_of_a_handle() {
    let runtime = Path::new(env!("CARGO_MANIFEST_DIR")).join("../qb-runtime/src");
    let methods = methods_of_handles(&runtime);
    assert!(methods.iter().any(|name| name == "send"), "{methods:?}");
    for name in methods {
        let block = quote!(impl Counter { #[call] fn #name(&self) {} });
        let expanded = expand::actor(TokenStream::new(), block).to_string();
        assert!(expanded.contains("would hide this call"), "`{name}`");
    }
}
