//! Marks the branches that end a handler which returns `impl Ask`, so that different asks there give qb's own error.

use proc_macro2::{Group, Ident, Span};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Block, Expr, ReturnType, Signature, Stmt, Type};

use super::super::runtime::Runtime;
use super::calls::reply_of_ask;

/// `None` leaves the body as it was written.
pub fn checked_body(runtime: &Runtime, sig: &Signature, body: &Group) -> Option<Group> {
    let ReturnType::Type(_, returned) = &sig.output else {
        return None;
    };
    reply_of_ask(returned).filter(|_| matches!(**returned, Type::ImplTrait(_)))?;
    let mut statements = Block::parse_within.parse2(body.stream()).ok()?;
    let last =
        value_of(&mut statements).filter(|last| matches!(last, Expr::If(_) | Expr::Match(_)))?;
    let first = Ident::new("__first", Span::mixed_site());
    let mut count = 0;
    each_branch(last, &mut |ask| {
        count += 1;
        *ask = Expr::Verbatim(
            quote_spanned!(Span::mixed_site().located_at(ask.span())=> #runtime::__private::branch(#first, #ask)),
        );
    });
    let statements = statements.iter().map(ToTokens::to_token_stream);
    let mut checked = Group::new(
        body.delimiter(),
        quote!(let #first = ::core::marker::PhantomData; #(#statements)*),
    );
    checked.set_span(body.span());
    (count > 1).then_some(checked)
}

fn value_of(statements: &mut [Stmt]) -> Option<&mut Expr> {
    match statements.last_mut()? {
        Stmt::Expr(value, None) => Some(value),
        _ => None,
    }
}

fn each_branch(value: &mut Expr, visit: &mut dyn FnMut(&mut Expr)) {
    let branches: Vec<_> = match value {
        Expr::If(choice) => value_of(&mut choice.then_branch.stmts)
            .into_iter()
            .chain(choice.else_branch.as_mut().map(|(_, other)| &mut **other))
            .collect(),
        Expr::Match(choice) => choice.arms.iter_mut().map(|arm| &mut *arm.body).collect(),
        Expr::Block(block) => value_of(&mut block.block.stmts).into_iter().collect(),
        // Others may diverge, as `panic!` and `return` do.
        Expr::Call(_) | Expr::MethodCall(_) | Expr::Path(_) => return visit(value),
        _ => return,
    };
    branches
        .into_iter()
        .for_each(|branch| each_branch(branch, visit));
}
