//! `#[actor]` on the `impl` block: parse it, find and check the marked methods, generate the impls.

mod branches;
mod calls;
mod durable;
mod features;
mod generate;
mod index;
mod marker;
mod model;
mod parse;
mod signature;
mod state;
mod workflow;

use proc_macro2::TokenStream;
use quote::quote;

use super::args::{Args, Key};
use super::cfg::Cfg;
use super::errors::Errors;
use super::lints::Lints;
use model::Model;
use parse::Block;

pub fn expand(
    args: &Args,
    mut block: Block,
    item: &TokenStream,
    mut errors: Errors,
) -> TokenStream {
    args.allow(
        &[
            Key::State,
            Key::Durable,
            Key::Rows,
            Key::Version,
            Key::Upgrade,
            Key::Downgrade,
            Key::WriteVersion,
        ],
        &mut errors,
    );
    let mut cfg = Cfg::take_from(&mut block.attrs);
    let methods = marker::take_marked(&mut block, &args.runtime(), &mut cfg, &mut errors);
    if let Some(second_pass) = cfg.second_pass(args, item) {
        return second_pass;
    }
    if let Some(name) = &block.trait_name {
        errors.at(
            name,
            "`#[actor]` goes on the actor's own `impl` block, not on the impl of a trait",
        );
        return quote!(#block #errors);
    }
    let model = Model::new(args, &block, methods, &mut errors);
    let runtime = args.runtime();
    let calls = calls::items(&runtime, &model.calls, &Lints::of_item(&block.attrs));
    let impls = generate::impls(&runtime, &block, &model);
    let indexes = index::queries(&runtime, &block, &model);
    quote!(#block #calls #impls #indexes #errors)
}
