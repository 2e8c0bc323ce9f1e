//! Prints the messages of some channels, and subscribes again whenever it has had to reconnect.

use std::time::Duration;

use qb_runtime::net::{self, Disconnected, Frame};
use qb_runtime::prelude::*;
use qb_runtime::{Backoff, BoxError, EngineHandle};

use super::broker::resp::{Input, Output, Resp};
use crate::tls::{self, Secure};

const PAUSE: Duration = Duration::from_millis(100);
const BACKOFF: Backoff = Backoff::exponential(PAUSE, Duration::from_secs(5));

pub fn run(address: &str, channels: &[&str], secure: Secure) -> Result<(), BoxError> {
    let engine = Engine::builder().cores(1).stop_on_signals().start()?;
    start(&engine, address, channels, secure);
    Ok(engine.join().into_result()?)
}

pub fn start(engine: &EngineHandle, address: &str, channels: &[&str], secure: Secure) {
    let subscriber = engine.spawn(Subscriber {
        secure,
        address: address.to_owned(),
        channels: channels.iter().map(ToString::to_string).collect(),
    });
    eprintln!("connecting to {address}");
    subscriber.send(Connect);
}

#[event]
struct Connect;

#[actor]
struct Subscriber {
    secure: Secure,
    address: String,
    channels: Vec<String>,
}

#[actor]
impl Subscriber {
    #[on]
    fn connect(&self, _: Connect, ctx: &mut Ctx<Self>) {
        let address = self.address.clone();
        let connected = ask::retry(BACKOFF, move || net::connect(address.clone()));
        let secure = self.secure.clone();
        let secured =
            connected.and_ask(move |stream| secure(stream).map_or_else(ask::fail, ask::ready));
        secured.on_reply(ctx, |subscriber, stream, ctx| match stream {
            Ok(stream) => {
                let conn = ctx.attach(stream, Resp::default());
                for channel in &subscriber.channels {
                    conn.send(Output::Array(&[
                        Output::Bulk(b"SUBSCRIBE"),
                        Output::Bulk(channel.as_bytes()),
                    ]));
                }
            }
            Err(error) => ctx.fail(error),
        });
    }

    #[on]
    fn show(&self, frame: Frame<Input>) -> Result<(), BoxError> {
        let words = frame.item?;
        let words: Vec<_> = words
            .iter()
            .map(|word| String::from_utf8_lossy(word).replace(char::is_control, " "))
            .collect();
        match &words[..] {
            [kind, channel, text] if kind == "message" => println!("{channel}: {text}"),
            [kind, channel, _] if kind == "subscribe" => eprintln!("subscribed to {channel}"),
            _ => eprintln!("the server says: {}", words.join(" ")),
        }
        Ok(())
    }

    #[on]
    fn lost(&self, lost: Disconnected, ctx: &mut Ctx<Self>) {
        if tls::is_refusal(&lost.reason) {
            return ctx.fail(lost.reason);
        }
        eprintln!("{}; reconnecting", lost.reason);
        ctx.after(PAUSE, Connect);
    }
}
