//! The names that are made for calls, and those that a call cannot have.

use proc_macro2::Ident;
use syn::ext::IdentExt;
use syn::{Error, Type};

use super::super::super::span::generated;

/// The methods of `Addr`, with those that it has from the traits of the standard prelude.
const OF_ADDR: [&str; 19] = [
    "ask",
    "id",
    "kill",
    "recipient",
    "send",
    "send_async",
    "send_blocking",
    "started",
    "stop",
    "stopped",
    "try_send",
    "clone",
    "clone_from",
    "clone_into",
    "eq",
    "into",
    "ne",
    "to_owned",
    "try_into",
];

/// The methods that `Entity` has beyond those.
const OF_ENTITY: [&str; 2] = ["entities", "key"];

/// Refuses a name for which `addr.name(..)` would not reach the call.
pub fn check_not_taken(call: &Ident) -> syn::Result<()> {
    let name = call.unraw().to_string();
    let owner = if OF_ADDR.contains(&name.as_str()) {
        "Addr"
    } else if OF_ENTITY.contains(&name.as_str()) {
        "Entity"
    } else {
        return Ok(());
    };
    let message = format!(
        "`{name}` is a method of `{owner}`, and would hide this call: give the call another name"
    );
    Err(Error::new(call.span(), message))
}

/// `Stack`, for `collections::Stack<T>`.
pub fn actor_name(actor: &Type) -> String {
    match actor {
        Type::Group(group) => actor_name(&group.elem),
        Type::Paren(paren) => actor_name(&paren.elem),
        Type::Path(path) if let Some(last) = path.path.segments.last() => {
            last.ident.unraw().to_string()
        }
        // rustc refuses an actor of any other type.
        _ => "Actor".to_owned(),
    }
}

/// `CounterAddAll`, for the call `add_all` of `Counter`.
pub fn event_name(actor: &str, call: &Ident) -> Ident {
    let mut name = actor.to_owned();
    for word in call.unraw().to_string().split('_') {
        let mut letters = word.chars();
        name.extend(letters.next().into_iter().flat_map(char::to_uppercase));
        name.extend(letters);
    }
    Ident::new(&name, generated(call.span()))
}

/// A name of the user's, for generated code to declare again without repeating its warnings.
pub fn repeated(name: &Ident) -> Ident {
    let span = generated(name.span());
    // The new span has the macro's edition, in which this is a keyword.
    if name == "gen" {
        return Ident::new_raw("gen", span);
    }
    let mut name = name.clone();
    name.set_span(span);
    name
}
