//! Each form of parameters and of return type, for handlers and for hooks.

use actors::prelude::*;
use actors::{BoxError, Exit, Unhandled};

/// A plain event. Each `N` is an event of its own.
#[event]
#[derive(Debug)]
pub struct Tell<const N: u8>(pub String);

/// A request.
#[event(reply = usize)]
#[derive(Debug)]
pub struct Get<const N: u8>;

/// A request that may be declined.
#[event(reply = Result<usize, String>)]
#[derive(Debug)]
pub enum Try {
    /// Is answered.
    Politely,
    /// Is declined.
    Rudely,
}

type Context = Ctx<Forms>;
type Answer = Reply<usize>;
type Fallible<T> = Result<T, BoxError>;

/// Has a handler of each form.
#[actor(name = "forms", capacity = 4 * 1024)]
#[derive(Debug)]
pub struct Forms(String);

#[actor]
impl Forms {
    const DIGITS: u32 = 10;

    fn number(&self) -> Fallible<usize> {
        Ok(usize::from_str_radix(&self.0, Self::DIGITS)?)
    }

    #[on_start]
    async fn start(&mut self, ctx: &mut Ctx<Self>) -> Fallible<()> {
        self.0 = ask::ready(format!("{:?}", ctx.id())).await?;
        Ok(())
    }

    #[on_tick]
    fn tick(&self, ctx: &mut Context) {
        ctx.set_ticking(false);
    }

    #[on_unhandled]
    fn other(&mut self, event: Unhandled, ctx: &Ctx<Self>) {
        self.0 = format!("{} at {:?}", event.name(), ctx.id());
    }

    #[on_stop]
    fn stop(&mut self, exit: &Exit, ctx: &mut Ctx<Self>) -> Fallible<()> {
        self.0 = format!("{exit:?} {:?} {}", ctx.id(), self.number()?);
        Ok(())
    }

    #[on]
    fn nothing(&mut self, event: Tell<0>) {
        self.0.push_str(&event.0);
    }

    #[on]
    fn fallible(&self, _: Tell<1>) -> Fallible<()> {
        self.number().map(drop)
    }

    #[on]
    async fn waiting(&mut self, Tell(text): Tell<2>) -> Fallible<()> {
        self.0 = ask::ready(text).await?;
        Ok(())
    }

    #[on]
    fn value(&self, _: Get<0>) -> usize {
        self.0.len()
    }

    #[on]
    fn fallible_value(&self, _: Get<1>) -> Fallible<usize> {
        self.number()
    }

    #[on]
    fn asked(&self, _: Get<2>, ctx: &mut Context) -> impl Ask<Reply = usize> {
        ctx.addr().ask(Get::<0>)
    }

    #[on]
    fn fallible_ask(&self, _: Get<3>, _: &mut Context) -> Fallible<impl Ask<Reply = usize>> {
        Ok(ask::ready(self.number()?))
    }

    #[on]
    fn by_reply(&self, _: Get<4>, reply: Answer) {
        reply.send(self.0.len());
    }

    #[on]
    fn by_reply_with_ctx(&self, _: Get<5>, reply: Answer, ctx: &mut Context) -> Fallible<()> {
        reply.send(self.number()?);
        ctx.stop();
        Ok(())
    }

    #[on]
    async fn waiting_ask(&self, _: Get<6>, ctx: &mut Context) -> Fallible<impl Ask<Reply = usize>> {
        ask::ready(()).await?;
        Ok(ctx.addr().ask(Get::<0>))
    }

    #[on]
    fn declining(&self, event: Try) -> Result<usize, String> {
        match event {
            Try::Politely => Ok(self.0.len()),
            Try::Rudely => Err(self.0.clone()),
        }
    }
}

/// Waits as it stops.
#[actor]
#[derive(Debug)]
pub struct Flusher<const N: u8>(String);

#[actor]
impl Flusher<0> {
    #[on_stop]
    async fn stop(&mut self) {
        self.0 = ask::ready(String::new()).await.unwrap_or_default();
    }
}

#[actor]
impl Flusher<1> {
    #[on_stop]
    async fn stop(&mut self, exit: &Exit, ctx: &mut Ctx<Self>) -> Fallible<()> {
        let id = ask::ready(ctx.id()).await?;
        self.0 = format!("{exit:?} {id:?}");
        Ok(())
    }
}
