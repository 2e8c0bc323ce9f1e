//! One client's commands.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use qb_runtime::Exit;
use qb_runtime::net::bytes::Bytes;
use qb_runtime::net::{Accepted, Conn, ConnOptions, DisconnectReason, Disconnected, Frame};
use qb_runtime::prelude::*;

use super::channels::{Channels, Message};
use super::resp::Output::{Array, Bulk, Encoded, Error, Integer, Nil, Status};
use super::resp::{Input, Output, Resp};

const LIMITS: ConnOptions = ConnOptions::new().frame_timeout(Duration::from_secs(30));
const MAX_SUBSCRIPTIONS: usize = 10_000;
const MAX_CHANNEL_BYTES: usize = 1024;
const COMMANDS: [&str; 5] = ["publish", "ping", "subscribe", "unsubscribe", "quit"];

#[actor]
pub struct Session {
    channels: Channels,
    peer: SocketAddr,
    conn: Option<Conn<Resp>>,
    subscriptions: BTreeSet<Vec<u8>>,
}

#[actor]
impl Session {
    #[on]
    fn serve(&mut self, client: Accepted, ctx: &mut Ctx<Self>) {
        self.conn = Some(ctx.attach_with(client.stream, Resp::default(), LIMITS));
    }

    #[on]
    fn command(&mut self, frame: Frame<Input>, ctx: &mut Ctx<Self>) {
        match frame.item.as_deref() {
            Ok([]) => {}
            Ok([name, arguments @ ..]) => self.run(name, arguments, ctx),
            Err(fault) => {
                eprintln!("dropped {}: protocol error: {fault}", self.peer);
                self.send_last(Error(&format!("Protocol error: {fault}")));
            }
        }
    }

    #[on]
    fn forward(&self, Message(encoded): Message) {
        self.send(Encoded(&encoded));
    }

    #[on]
    fn gone(&self, Disconnected { reason, .. }: Disconnected, ctx: &mut Ctx<Self>) {
        use DisconnectReason::{Idle, Protocol, SlowPeer};
        if matches!(reason, Protocol(_) | SlowPeer | Idle) {
            eprintln!("dropped {}: {reason}", self.peer);
        }
        ctx.stop();
    }

    /// The subscriptions would end by themselves, but their channels would stay in the table.
    #[on_stop]
    fn leave(&mut self, _: &Exit, ctx: &mut Ctx<Self>) {
        for channel in &self.subscriptions {
            self.channels.unsubscribe(channel, ctx);
        }
    }
}

impl Session {
    pub fn new(channels: Channels, peer: SocketAddr) -> Self {
        Self {
            channels,
            peer,
            conn: None,
            subscriptions: BTreeSet::new(),
        }
    }

    fn run(&mut self, name: &[u8], arguments: &[Bytes], ctx: &mut Ctx<Self>) {
        let is_named = |command: &&str| name.eq_ignore_ascii_case(command.as_bytes());
        let Some(command) = COMMANDS.into_iter().find(is_named) else {
            let name = name[..name.len().min(64)].escape_ascii();
            return self.send(Error(&format!("unknown command '{name}'")));
        };
        let is_subscribed = !self.subscriptions.is_empty();
        match (command, arguments) {
            // A subscriber could not tell the answer from a message.
            ("publish", _) if is_subscribed => {
                self.send(Error("PUBLISH is not allowed while subscribed"))
            }
            ("publish", [channel, text]) => {
                self.send(Integer(self.channels.publish(channel, text)))
            }
            ("ping", []) if is_subscribed => self.send(Array(&[Bulk(b"pong"), Bulk(b"")])),
            ("ping", [text]) if is_subscribed => self.send(Array(&[Bulk(b"pong"), Bulk(text)])),
            ("ping", []) => self.send(Status("PONG")),
            ("ping", [text]) => self.send(Bulk(text)),
            ("subscribe", [_, ..]) => arguments
                .iter()
                .for_each(|channel| self.subscribe(channel, ctx)),
            ("unsubscribe", []) if is_subscribed => {
                for channel in self.subscriptions.clone() {
                    self.unsubscribe(&channel, ctx);
                }
            }
            ("unsubscribe", []) => self.confirm(b"unsubscribe", Nil),
            ("unsubscribe", _) => arguments
                .iter()
                .for_each(|channel| self.unsubscribe(channel, ctx)),
            ("quit", _) => self.send_last(Status("OK")),
            _ => self.send(Error(&format!(
                "wrong number of arguments for '{command}' command"
            ))),
        }
    }

    fn subscribe(&mut self, channel: &[u8], ctx: &mut Ctx<Self>) {
        if channel.len() > MAX_CHANNEL_BYTES || self.subscriptions.len() == MAX_SUBSCRIPTIONS {
            return self.send(Error(&format!(
                "a client may have {MAX_SUBSCRIPTIONS} channels, with names of {MAX_CHANNEL_BYTES} bytes at most"
            )));
        }
        self.channels.subscribe(channel, ctx);
        self.subscriptions.insert(channel.to_vec());
        self.confirm(b"subscribe", Bulk(channel));
    }

    fn unsubscribe(&mut self, channel: &[u8], ctx: &mut Ctx<Self>) {
        if self.subscriptions.remove(channel) {
            self.channels.unsubscribe(channel, ctx);
        }
        self.confirm(b"unsubscribe", Bulk(channel));
    }

    fn confirm(&self, command: &[u8], channel: Output<'_>) {
        self.send(Array(&[
            Bulk(command),
            channel,
            Integer(self.subscriptions.len()),
        ]));
    }

    fn send(&self, output: Output<'_>) {
        self.conn.inspect(|conn| conn.send(output));
    }

    fn send_last(&self, output: Output<'_>) {
        self.send(output);
        self.conn.inspect(Conn::close);
    }
}
