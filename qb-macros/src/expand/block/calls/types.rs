//! What the spelling of a call's types says. The event is declared with the same tokens.

use proc_macro2::{TokenStream, TokenTree};
use syn::{GenericArgument, Lifetime, Path, PathArguments, Type, TypeParamBound};

use super::super::signature::ungrouped;

/// Whether the type has a reference or a lifetime that is not `'static`.
///
/// The parameters of `fn(&str)` and `dyn Fn(&str)` do not count: such a value borrows nothing.
pub fn borrows(ty: &Type) -> bool {
    let is_short = |lifetime: &Lifetime| lifetime.ident != "static";
    match ty {
        Type::Reference(reference) => {
            reference.lifetime.as_ref().is_none_or(is_short) || borrows(&reference.elem)
        }
        Type::Array(array) => borrows(&array.elem),
        Type::Group(group) => borrows(&group.elem),
        Type::Paren(paren) => borrows(&paren.elem),
        Type::Slice(slice) => borrows(&slice.elem),
        Type::Tuple(tuple) => tuple.elems.iter().any(borrows),
        Type::Path(path) => arguments(&path.path).any(|argument| match argument {
            GenericArgument::Lifetime(lifetime) => is_short(lifetime),
            GenericArgument::Type(ty) => borrows(ty),
            _ => false,
        }),
        Type::TraitObject(object) => object
            .bounds
            .iter()
            .any(|bound| matches!(bound, TypeParamBound::Lifetime(lifetime) if is_short(lifetime))),
        _ => false,
    }
}

/// The `T` of `impl Ask<Reply = T>` or `BoxAsk<T>`. rustc checks that the trait is `Ask`.
pub fn reply_of_ask(ty: &Type) -> Option<&Type> {
    let Type::ImplTrait(opaque) = ungrouped(ty) else {
        return first_argument_of(ty, "BoxAsk");
    };
    opaque.bounds.iter().find_map(|bound| match bound {
        TypeParamBound::Trait(bound) => {
            arguments(&bound.path).find_map(|argument| match argument {
                GenericArgument::AssocType(binding) if binding.ident == "Reply" => {
                    Some(&binding.ty)
                }
                _ => None,
            })
        }
        _ => None,
    })
}

/// The `T` of `name<T, ..>`. rustc checks that it is the type which the name suggests.
pub fn first_argument_of<'a>(ty: &'a Type, name: &str) -> Option<&'a Type> {
    let Type::Path(path) = ungrouped(ty) else {
        return None;
    };
    path.path
        .segments
        .last()
        .filter(|last| last.ident == name)?;
    arguments(&path.path).find_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    })
}

/// Whether the type looks like `&mut Ctx<Self>`. This only chooses the words of an error.
pub fn looks_like_ctx(ty: &Type) -> bool {
    matches!(ungrouped(ty), Type::Reference(reference)
        if matches!(ungrouped(&reference.elem), Type::Path(path)
            if path.path.segments.last().is_some_and(|last| last.ident == "Ctx")))
}

/// Whether `word` stands in `tokens`, other than after a `::`.
pub fn has_word(tokens: TokenStream, word: &str) -> bool {
    let mut colons = 0;
    for token in tokens {
        match &token {
            TokenTree::Ident(ident) if colons < 2 && ident == word => return true,
            TokenTree::Group(group) if has_word(group.stream(), word) => return true,
            _ => {}
        }
        let is_colon = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':');
        colons = if is_colon { colons + 1 } else { 0 };
    }
    false
}

/// All that the path has between angle brackets.
fn arguments(path: &Path) -> impl Iterator<Item = &GenericArgument> {
    let bracketed = path
        .segments
        .iter()
        .filter_map(|segment| match &segment.arguments {
            PathArguments::AngleBracketed(bracketed) => Some(&bracketed.args),
            _ => None,
        });
    bracketed.flatten()
}
