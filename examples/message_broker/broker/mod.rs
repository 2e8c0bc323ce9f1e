//! The server. One actor listens, and each connection gets a session on the cores in turn.

mod budget;
mod channels;
mod limits;
pub mod resp;
mod session;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use qb_runtime::EngineHandle;
use qb_runtime::net::{Accepted, Stream};
use qb_runtime::prelude::*;

use channels::Channels;
use limits::Budgets;
use session::Session;

/// What is done to each stream before it is attached.
type Secure = Arc<dyn Fn(Stream) -> io::Result<Stream> + Send + Sync>;

/// The answer is the address that it is bound to.
pub fn start(
    engine: &EngineHandle,
    address: &str,
    secure: Secure,
) -> impl Ask<Reply = io::Result<SocketAddr>> + use<> {
    let broker = engine.spawn(Broker {
        secure,
        channels: Channels::default(),
        budgets: Budgets::default(),
        sessions: 0,
    });
    broker.ask(Listen(address.to_owned()))
}

#[event(reply = io::Result<SocketAddr>)]
struct Listen(String);

#[actor]
struct Broker {
    secure: Secure,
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
    fn admit(&mut self, mut client: Accepted, ctx: &mut Ctx<Self>) -> io::Result<()> {
        client.stream = (self.secure)(client.stream)?;
        self.sessions += 1;
        let (channels, budgets, peer) = (self.channels.clone(), self.budgets.clone(), client.peer);
        let core = self.sessions % ctx.engine().cores();
        ctx.spawn_on(core, move || Session::new(channels, &budgets, peer))
            .send(client);
        Ok(())
    }
}
