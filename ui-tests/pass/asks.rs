//! Ways to write an ask that depend on its exact signatures.

use actors::prelude::*;
use actors::AskError;

/// A request whose type may have a lifetime in it.
#[event(reply = u8)]
#[derive(Debug)]
pub struct Put<T>(pub T);

/// Takes such a request.
#[actor]
#[derive(Debug)]
pub struct Shelf(u8);

#[actor]
impl Shelf {
    #[on]
    fn put(&self, _: Put<&'static str>) -> u8 {
        self.0
    }

    fn note(&mut self, result: Result<u8, AskError>, _: &mut Ctx<Self>) {
        self.0 = result.unwrap_or(0);
    }
}

/// rustc forgets the lifetimes in a future, so it can prove this one `Send` only from the bounds of an opaque ask.
#[must_use]
pub fn put_twice(shelf: Addr<Shelf>) -> impl Send {
    let first = shelf.ask(Put("tea"));
    async move { first.await.is_ok() && shelf.ask(Put("rice")).await.is_ok() }
}

/// A callback may be a method, a parameter, or a closure whose return type is left to inference.
pub fn callbacks<F>(ctx: &mut Ctx<Shelf>, callback: F)
where
    F: FnOnce(&mut Shelf, Result<u8, AskError>, &mut Ctx<Shelf>) + 'static,
{
    ask::ready(1).on_reply(ctx, Shelf::note);
    ask::ready(2).on_reply::<Shelf, F>(ctx, callback);
    ask::ready(3).on_reply(ctx, |_, _, _| Default::default());
    ask::ready(4).on_reply(ctx, |_, _, _| unreachable!());
}
