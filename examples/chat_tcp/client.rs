//! Joins the terminal to the server, and connects again under the same name when the server goes away.

use std::time::Duration;
use std::{io, thread};

use qb_runtime::net::codec::LinesCodec;
use qb_runtime::net::{self, Conn, Disconnected, Frame};
use qb_runtime::prelude::*;
use qb_runtime::{Backoff, BoxError, EngineHandle, Unhandled};

use crate::tls::{self, Secure};

const PAUSE: Duration = Duration::from_millis(100);
const BACKOFF: Backoff = Backoff::exponential(PAUSE, Duration::from_secs(5));

pub fn run(address: &str, secure: Secure) -> Result<(), BoxError> {
    let engine = Engine::builder().cores(1).stop_on_signals().start()?;
    let client = start(&engine, address, secure);
    thread::spawn(move || {
        // Waiting for each line leaves the rest in the terminal while there is no connection.
        for line in io::stdin().lines() {
            match line.map(|line| client.ask(Typed(line)).wait()) {
                Ok(Ok(())) => {}
                Ok(Err(_stopped)) => return,
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    eprintln!("not sent: {error}")
                }
                Err(_) => break,
            }
        }
        client.send(EndOfInput);
    });
    Ok(engine.join().into_result()?)
}

pub fn start(engine: &EngineHandle, address: &str, secure: Secure) -> Addr<Client> {
    let address = address.to_owned();
    engine.spawn_on(0, || Client {
        address,
        secure,
        name: None,
        link: Link::Down,
    })
}

#[event(reply = ())]
pub struct Typed(pub String);

#[event]
struct EndOfInput;

#[event]
struct Connect;

enum Link {
    Down,
    Up(Conn<LinesCodec>),
    Leaving,
}

#[actor]
pub struct Client {
    address: String,
    secure: Secure,
    name: Option<String>,
    link: Link,
}

#[actor(state = self.link)]
impl Client {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        eprintln!(
            "connecting to {}; your first line is your name",
            self.address
        );
        ctx.addr().send(Connect);
    }

    #[on]
    fn connect(&self, _: Connect, ctx: &mut Ctx<Self>) {
        let address = self.address.clone();
        let connected = ask::retry(BACKOFF, move || net::connect(address.clone()));
        let secure = self.secure.clone();
        let secured =
            connected.and_ask(move |stream| secure(stream).map_or_else(ask::fail, ask::ready));
        secured.on_reply(ctx, |client, stream, ctx| match stream {
            Ok(stream) => {
                let conn = ctx.attach(stream, LinesCodec::new());
                client.name.iter().for_each(|name| conn.send(name));
                client.link = Link::Up(conn);
                eprintln!("connected to {}", client.address);
            }
            Err(error) => ctx.fail(error),
        });
    }

    #[on(Link::Up(_))]
    fn say(&mut self, Typed(line): Typed) {
        if let Link::Up(conn) = self.link
            && !line.trim().is_empty()
        {
            conn.send(&line);
            self.name.get_or_insert(line);
        }
    }

    #[on(Link::Up(_))]
    fn leave(&mut self, _: EndOfInput) {
        if let Link::Up(conn) = std::mem::replace(&mut self.link, Link::Leaving) {
            conn.close_write();
        }
    }

    #[on_unhandled]
    fn until_connected(&mut self, event: Unhandled) {
        event.postpone();
    }

    #[on]
    fn show(&self, line: Frame<String>) {
        println!("{}", line.item);
    }

    #[on]
    fn lost(&mut self, Disconnected { reason, .. }: Disconnected, ctx: &mut Ctx<Self>) {
        if tls::is_refusal(&reason) {
            ctx.fail(reason);
        } else if let Link::Leaving = self.link {
            ctx.stop();
        } else {
            eprintln!("{reason}; reconnecting");
            self.link = Link::Down;
            ctx.after(PAUSE, Connect);
        }
    }
}
