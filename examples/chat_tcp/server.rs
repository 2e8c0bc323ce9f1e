//! One actor listens. Each connection gets an actor of its own, on the cores in turn, and a topic joins them.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use qb_runtime::net::codec::LinesCodec;
use qb_runtime::net::{Accepted, Conn, ConnOptions, Disconnected, Frame, ReadClosed, Stream};
use qb_runtime::prelude::*;
use qb_runtime::{BoxError, EngineHandle, OnPanic, Topic};

use crate::tls::Secure;

const LIMITS: ConnOptions = ConnOptions::new()
    .read_limit(4096)
    .write_limit(1024 * 1024)
    .frame_timeout(Duration::from_secs(30));

pub fn run(address: &str, secure: Secure) -> Result<(), BoxError> {
    let engine = Engine::builder()
        .on_panic(OnPanic::StopActor)
        .stop_on_signals()
        .start()?;
    println!("listening on {}", start(&engine, address, secure).wait()??);
    Ok(engine.join().into_result()?)
}

/// The answer is the address that it is bound to.
pub fn start(
    engine: &EngineHandle,
    address: &str,
    secure: Secure,
) -> impl Ask<Reply = io::Result<SocketAddr>> + use<> {
    let door = engine.spawn(Door {
        secure,
        room: Topic::new(),
        guests: 0,
    });
    door.ask(Listen(address.to_owned()))
}

#[event(reply = io::Result<SocketAddr>)]
struct Listen(String);

#[event]
#[derive(Clone)]
struct Said(Arc<str>);

#[event]
struct Leave;

#[actor]
struct Door {
    secure: Secure,
    room: Topic<Said>,
    guests: usize,
}

#[actor]
impl Door {
    #[on]
    fn listen(&self, Listen(address): Listen, ctx: &mut Ctx<Self>) -> io::Result<SocketAddr> {
        Ok(ctx.listen(address)?.local_addr())
    }

    #[on]
    fn admit(
        &mut self,
        Accepted { stream, peer, .. }: Accepted,
        ctx: &mut Ctx<Self>,
    ) -> io::Result<()> {
        let stream = (self.secure)(stream)?;
        self.guests += 1;
        let room = self.room.clone();
        let guest = ctx.spawn_on(self.guests % ctx.engine().cores(), move || Guest {
            peer,
            room,
            conn: None,
            name: None,
        });
        guest.send(Serve(stream));
        Ok(())
    }
}

#[event]
struct Serve(Stream);

#[actor]
struct Guest {
    peer: SocketAddr,
    room: Topic<Said>,
    conn: Option<Conn<LinesCodec>>,
    name: Option<String>,
}

#[actor]
impl Guest {
    #[on]
    fn serve(&mut self, Serve(stream): Serve, ctx: &mut Ctx<Self>) {
        self.conn = Some(ctx.attach_with(stream, LinesCodec::new(), LIMITS));
    }

    #[on]
    fn line(&mut self, line: Frame<String>, ctx: &mut Ctx<Self>) {
        // Control characters would let one guest rewrite the others' terminals.
        let text = line.item.replace(char::is_control, " ");
        match (&self.name, text.trim()) {
            (_, "") => {}
            (Some(name), _) => _ = self.room.publish(Said(format!("{name}: {text}").into())),
            (None, name) => {
                ctx.subscribe(&self.room);
                println!("{name} joined from {}", self.peer);
                self.name = Some(name.to_owned());
            }
        }
    }

    #[on]
    fn hear(&self, Said(line): Said) {
        self.conn.inspect(|conn| conn.send(line));
    }

    /// `Leave` queues behind this guest's own last lines, so those still reach it.
    #[on]
    fn finished(&self, _: ReadClosed, ctx: &mut Ctx<Self>) {
        ctx.addr().send(Leave);
    }

    #[on]
    fn leave(&self, _: Leave) {
        self.conn.inspect(Conn::close);
    }

    #[on]
    fn gone(&self, gone: Disconnected, ctx: &mut Ctx<Self>) {
        println!("{} left: {}", self.peer, gone.reason);
        ctx.stop();
    }
}
