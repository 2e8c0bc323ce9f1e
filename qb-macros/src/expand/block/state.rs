//! The state field of an actor, and the condition on it that a handler's marker gives.

use proc_macro2::{Ident, TokenStream};
use syn::parse::{ParseStream, Parser};
use syn::{Error, Expr, Member, Meta, Pat, Token};

use super::marker::Marked;

/// `state = self.field`.
pub struct State {
    pub written: Expr,
    /// What follows `self`.
    pub fields: Vec<Member>,
}

impl State {
    pub fn new(written: &Expr) -> syn::Result<Self> {
        let mut fields = Vec::new();
        let mut rest = written;
        loop {
            rest = match rest {
                Expr::Group(group) => &group.expr,
                Expr::Field(field) => {
                    fields.insert(0, field.member.clone());
                    &field.base
                }
                Expr::Path(base) if base.path.is_ident("self") => break,
                _ => {
                    let message = "the state is a field of the actor: write `state = self.field`";
                    return Err(Error::new_spanned(written, message));
                }
            };
        }
        let written = written.clone();
        Ok(Self { written, fields })
    }
}

/// The arguments of `#[on(Pattern if guard, else = postpone)]`.
pub struct Condition {
    pub pattern: Pat,
    /// It sees `self` and the pattern's bindings. It cannot name the event.
    pub guard: Option<Expr>,
    /// `else = postpone`, as it was written.
    pub postpone: Option<TokenStream>,
}

impl Condition {
    /// `None` for a bare marker.
    pub fn of(method: &Marked) -> syn::Result<Option<Self>> {
        let (meta, marker) = (&method.attr.meta, method.marker.name());
        let malformed = || {
            let message = format!(
                "write `#[{marker}]`, or `#[{marker}(Pattern)]` with one pattern of the state, \
                 such as `State::A | State::B`"
            );
            Error::new_spanned(meta, message)
        };
        let list = match meta {
            Meta::Path(_) => return Ok(None),
            Meta::List(list) => list,
            Meta::NameValue(_) => return Err(malformed()),
        };
        let (state, otherwise) = list.parse_args_with(arguments).map_err(|_| malformed())?;
        if let Some(otherwise) = &otherwise
            && else_postpone.parse2(otherwise.clone()).is_err()
        {
            let message = "`else` takes only `postpone`: write `else = postpone`, or handle \
                           the other states in a method with a bare `#[on]`";
            return Err(Error::new_spanned(otherwise, message));
        }
        let Some((pattern, guard)) = state else {
            let message = format!(
                "`else = postpone` follows the states in which the event is handled: \
                 write `#[{marker}(Pattern, else = postpone)]`"
            );
            return Err(Error::new_spanned(meta, message));
        };
        Ok(Some(Self {
            pattern,
            guard,
            postpone: otherwise,
        }))
    }
}

type Guarded = (Pat, Option<Expr>);

/// The pattern with its guard, and all that follows from `else` on. At least one is there.
fn arguments(input: ParseStream) -> syn::Result<(Option<Guarded>, Option<TokenStream>)> {
    let mut state = None;
    if !input.peek(Token![else]) {
        let pattern = Pat::parse_multi_with_leading_vert(input)?;
        let guard = input
            .parse::<Option<Token![if]>>()?
            .map(|_| input.parse())
            .transpose()?;
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
        state = Some((pattern, guard));
    }
    let otherwise = input.peek(Token![else]).then(|| input.parse());
    Ok((state, otherwise.transpose()?))
}

fn else_postpone(input: ParseStream) -> syn::Result<()> {
    input.parse::<Token![else]>()?;
    input.parse::<Token![=]>()?;
    if input.parse::<Ident>()? != "postpone" {
        return Err(input.error("expected `postpone`"));
    }
    input.parse::<Option<Token![,]>>().map(drop)
}
