//! The server. One actor listens, and each connection gets a session on the cores in turn.

mod budget;
mod channels;
mod limits;
pub mod resp;
mod session;

use std::io;
use std::net::SocketAddr;

use qb_runtime::BoxError;
use qb_runtime::net::Accepted;
use qb_runtime::prelude::*;

use channels::Channels;
use limits::Budgets;
use session::Session;

/// Returns the address that it is bound to.
pub fn start(engine: &Engine, address: &str) -> Result<SocketAddr, BoxError> {
    let broker = engine.spawn(Broker::default());
    Ok(broker.ask(Listen(address.to_owned())).wait()??)
}

#[event(reply = io::Result<SocketAddr>)]
struct Listen(String);

#[actor]
#[derive(Default)]
struct Broker {
    channels: Channels,
    budgets: Budgets,
    sessions: usize,
}

#[actor]
impl Broker {
    #[on]
    fn listen(&self, Listen(address): Listen, ctx: &mut Ctx<Self>) -> io::Result<SocketAddr> {
        Ok(ctx.listen(address)?.local_addr())
    }

    #[on]
    fn admit(&mut self, client: Accepted, ctx: &mut Ctx<Self>) {
        self.sessions += 1;
        let (channels, budgets, peer) = (self.channels.clone(), self.budgets.clone(), client.peer);
        let core = self.sessions % ctx.engine().cores();
        ctx.spawn_on(core, move || Session::new(channels, &budgets, peer))
            .send(client);
    }
}
