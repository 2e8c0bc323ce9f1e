//! The user's items may have the names that generated code would like for itself.

#![allow(non_upper_case_globals)]

use actors::{Exit, Unhandled};

macro_rules! constants {
    ($($name:ident)*) => {$(
        /// Would turn a generated binding of this name into a pattern.
        pub const $name: () = ();
    )*};
}

constants!(actor event exit turn duty responder returned param0 param1 part0);
constants!(ask f limit ctx callback destination wrap reply);

/// Has the names of methods that generated code calls.
pub trait Everywhere: Sized {
    /// Of the actor in an async handler.
    fn claim(&self) {}
    /// Of the reply's owner.
    fn finish(self) {}
    /// Of a part.
    fn plan(self) {}
    /// Of an ask.
    fn into_part(self) {}
}

impl<T> Everywhere for T {}

/// Is named like the builder of `Report`.
#[derive(Debug)]
pub struct ReportBuilder;

/// Holds the user's own `ReportBuilder`.
#[actors::actor(aggregate)]
#[derive(Debug)]
pub struct Report<P> {
    /// Not the generated builder.
    pub draft: ReportBuilder,
    /// Of a parameter with a common name.
    pub page: P,
}

/// Gathers a report.
pub fn report() -> impl actors::Ask<Reply = Report<u8>> {
    Report::gather()
        .draft(actors::ask::ready(ReportBuilder))
        .page(actors::ask::ready(1))
}

/// Is named like the builder of `Letter`.
#[derive(Debug)]
pub struct LetterBuilder;

macro_rules! draft {
    () => {
        LetterBuilder
    };
}

/// Names the user's own `LetterBuilder` through a macro.
#[actors::actor(aggregate)]
#[derive(Debug)]
pub struct Letter {
    /// Not the generated builder.
    pub draft: draft!(),
}

/// A request.
#[actors::event(reply = u8)]
#[derive(Debug)]
pub struct Get;

/// Makes the macro use each of its variables.
#[actors::actor]
#[derive(Debug)]
pub struct Busy(u8);

#[actors::actor]
impl Busy {
    #[on]
    async fn get(&self, _: Get, answer: actors::Reply<u8>, _: &mut actors::Ctx<Self>) {
        answer.send(actors::ask::ready(self.0).await.unwrap_or(0));
    }

    #[call]
    async fn handle(&self, r#type: u8, r#gen: u8, #[ctx] _: &actors::Ctx<Self>) -> u8 {
        actors::ask::ready(r#type + r#gen).await.unwrap_or(self.0)
    }

    #[on_unhandled]
    fn other(&self, _: Unhandled) {}

    #[on_stop]
    fn stop(&self, _: &Exit) {}
}
