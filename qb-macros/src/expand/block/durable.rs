//! `durable = self.field`, with its `version` and `upgrade`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprLit, Lit};

use super::super::args::Args;
use super::super::errors::Errors;
use super::super::runtime::Runtime;
use super::super::span::generated;
use super::super::wire;
use super::state::State;

pub struct Durable {
    /// `None` after an error. The actor still counts as durable, so that its uses give no errors of their own.
    field: Option<State>,
    version: Option<Expr>,
    upgrade: Option<Expr>,
    pub rows: Vec<State>,
    /// With its `write_version`.
    downgrade: Option<(Expr, Expr)>,
}

impl Durable {
    pub fn broken() -> Self {
        Self {
            field: None,
            version: None,
            upgrade: None,
            rows: Vec::new(),
            downgrade: None,
        }
    }

    pub fn of(args: &Args, errors: &mut Errors) -> Option<Self> {
        let Some(written) = &args.durable else {
            if let Some(stray) = args
                .version
                .as_ref()
                .or(args.upgrade.as_ref())
                .or(args.downgrade.as_ref())
                .or(args.write_version.as_ref())
                .filter(|_| !args.has_unparsed())
            {
                errors.at(
                    stray,
                    "only stored state has versions: add `durable = self.field`",
                );
            }
            if let Some(rows) = args.rows.as_ref().filter(|_| !args.has_unparsed()) {
                errors.at(rows, "rows are stored beside a state: add `durable = self.field`, which may be a `()`");
            }
            return (args.has_unparsed() || args.rows.is_some()).then(Self::broken);
        };
        let mut version = args.version.clone();
        let number = match &args.version {
            Some(Expr::Lit(ExprLit {
                lit: Lit::Int(number),
                ..
            })) => number.base10_parse::<u32>().ok(),
            Some(Expr::Lit(other)) => {
                errors.at(other, "a version is a whole number: write `version = 2`");
                version = None;
                None
            }
            Some(_) => None,
            None => Some(1),
        };
        match (number, &args.version, &args.upgrade) {
            (Some(0), Some(version), _) => errors.at(version, "versions begin at 1"),
            (Some(1), _, Some(upgrade)) => errors.at(upgrade, "no state is older than version 1, so this would never be called: add `version = 2`"),
            _ => {}
        }
        let not_a_field = || {
            Error::new_spanned(
                written,
                "what is stored is one field of the actor: write `durable = self.field`",
            )
        };
        let field = State::new(written)
            .ok()
            .filter(|state| !state.fields.is_empty())
            .ok_or_else(not_a_field);
        Some(Self {
            field: errors.check(field),
            version: version.filter(|_| number != Some(0)),
            upgrade: args.upgrade.clone(),
            rows: args
                .rows
                .as_ref()
                .and_then(|rows| errors.check(rows_in(rows)))
                .unwrap_or_default(),
            downgrade: errors.check(downgrade_in(args, number)).flatten(),
        })
    }

    /// The value of `Features::downgrade`.
    pub fn downgrade(&self, runtime: &Runtime) -> TokenStream {
        match (&self.downgrade, &self.version, &self.upgrade) {
            (Some((down, older)), Some(version), Some(up)) => {
                quote!(::core::option::Option::Some(#runtime::__private::stored::Downgrade::new(#version, #older, #down, #up)))
            }
            _ => quote!(::core::option::Option::None),
        }
    }

    /// The constant for the actor's impl of `Handlers`. `handlers` has an expression for each of its events.
    pub fn persistence(
        &self,
        runtime: &Runtime,
        checks_for_cells: bool,
        handlers: impl Iterator<Item = TokenStream>,
        features: &TokenStream,
    ) -> TokenStream {
        let Some(State {
            fields, written, ..
        }) = &self.field
        else {
            return TokenStream::new();
        };
        let (stored, span) = (
            quote!(#runtime::__private::stored),
            generated(written.span()),
        );
        let version = self
            .version
            .as_ref()
            .map_or_else(|| quote!(1), |version| quote!(#version));
        let upgrade = match &self.upgrade {
            Some(upgrade) => quote!({
                let __upgrade: #stored::Upgrade = #upgrade;
                ::core::option::Option::Some(__upgrade)
            }),
            None => quote!(::core::option::Option::None),
        };
        let place = quote_spanned!(span=> (*__actor) #(.#fields)*);
        let codec = quote_spanned!(span=> #stored::codec_of(&#place));
        let immutable =
            checks_for_cells.then(|| quote_spanned!(span=> #stored::immutable(&#place);));
        let save = quote_spanned!(span=> |__actor| { #immutable (#codec.write)(&#place) });
        let check = quote_spanned!(span=> |__actor, __json| (#codec.check)(&#place, __json));
        let load = quote_spanned! {span=>
            |__actor, __stored, __json| {
                #place = (#codec.read)(__json, __stored, #version, #upgrade)?;
                ::core::result::Result::Ok(())
            }
        };
        wire::if_store(
            runtime,
            quote! {
                const PERSISTENCE: ::core::option::Option<#stored::Persistence<Self>> =
                    #stored::persistence::<Self>(#version, #save, #check, #load, &const { [#(#handlers),*] }, &const { #features });
            },
        )
    }

    /// `marker` is the impl of `Durable`.
    pub fn require_store(&self, runtime: &Runtime, marker: TokenStream) -> TokenStream {
        match &self.field {
            Some(field) => {
                wire::with_store(runtime, field.written.span(), "a durable actor", marker)
            }
            None => wire::if_store(runtime, marker),
        }
    }
}

fn rows_in(written: &Expr) -> syn::Result<Vec<State>> {
    let malformed = |part| {
        Error::new_spanned(
            part,
            "`rows` lists fields of the actor: write `rows = [self.field, ..]`",
        )
    };
    let Expr::Array(list) = written else {
        return Err(malformed(written));
    };
    let mut rows = Vec::<State>::new();
    for item in &list.elems {
        let row = State::new(item)
            .ok()
            .filter(|row| !row.fields.is_empty())
            .ok_or_else(|| malformed(item))?;
        let spelling = |State { fields, .. }: &State| quote!(#(.#fields)*).to_string();
        if rows
            .iter()
            .any(|earlier| spelling(earlier) == spelling(&row))
        {
            return Err(Error::new_spanned(
                item,
                "this field is listed twice: remove one",
            ));
        }
        rows.push(row);
    }
    Ok(rows)
}

/// `today` is the actor's version, if that is a literal.
fn downgrade_in(args: &Args, today: Option<u32>) -> syn::Result<Option<(Expr, Expr)>> {
    let refuse = |part: &Expr, message| Err(Error::new_spanned(part, message));
    match (&args.downgrade, &args.write_version) {
        _ if args.has_unparsed() => Ok(None),
        (None, None) => Ok(None),
        (Some(down), None) => refuse(
            down,
            "a downgrade gives the version that is written: add `write_version = number`",
        ),
        (None, Some(older)) => refuse(
            older,
            "an older version is written by a function: add `downgrade = function`",
        ),
        (Some(down), _) if args.upgrade.is_none() => refuse(
            down,
            "what is downgraded must be read again: add `version = number` and `upgrade = function`",
        ),
        (
            _,
            Some(
                older @ Expr::Lit(ExprLit {
                    lit: Lit::Int(number),
                    ..
                }),
            ),
        ) if number
            .base10_parse::<u32>()
            .is_ok_and(|older| older == 0 || today.is_some_and(|today| older >= today)) =>
        {
            refuse(
                older,
                "`write_version` is an earlier version than `version`, from 1 on: to write today's, remove it and `downgrade`",
            )
        }
        (Some(down), Some(older)) => Ok(Some((down.clone(), older.clone()))),
    }
}
