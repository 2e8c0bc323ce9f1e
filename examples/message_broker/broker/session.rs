//! One client's commands.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use qb_runtime::Exit;
use qb_runtime::net::bytes::Bytes;
use qb_runtime::net::{Accepted, Conn, ConnOptions, DisconnectReason, Disconnected, Frame};
use qb_runtime::prelude::*;

use super::budget::Share;
use super::channels::{Channels, Message};
use super::limits::{
    Budgets, FREE_UNSENT_BYTES, MAX_CHANNEL_BYTES, MAX_SUBSCRIPTIONS, subscription_bytes,
};
use super::resp::Output::{Array, Bulk, Encoded, Error, Integer, Nil, Status};
use super::resp::{Input, Output, Resp};

const LIMITS: ConnOptions = ConnOptions::new().frame_timeout(Duration::from_secs(30));
const RECOUNT_AFTER: Duration = Duration::from_millis(100);
const COMMANDS: [&str; 5] = ["publish", "ping", "subscribe", "unsubscribe", "quit"];

/// A backlog shrinks with no event that says so, so a session that has one counts it again from time to time.
#[event]
struct Recount;

#[actor]
pub struct Session {
    channels: Channels,
    peer: SocketAddr,
    conn: Option<Conn<Resp>>,
    subscriptions: BTreeSet<Vec<u8>>,
    subscriptions_share: Share,
    backlog: Share,
    is_recount_due: bool,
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
        self.count_backlog(ctx);
    }

    #[on]
    fn forward(&mut self, Message(encoded): Message, ctx: &mut Ctx<Self>) {
        self.send(Encoded(&encoded));
        self.count_backlog(ctx);
    }

    #[on]
    fn recount(&mut self, _: Recount, ctx: &mut Ctx<Self>) {
        self.is_recount_due = false;
        self.count_backlog(ctx);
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
    pub fn new(channels: Channels, budgets: &Budgets, peer: SocketAddr) -> Self {
        Self {
            channels,
            peer,
            conn: None,
            subscriptions: BTreeSet::new(),
            subscriptions_share: budgets.subscriptions.share(),
            backlog: budgets.backlogs.share(),
            is_recount_due: false,
        }
    }

    /// A client is dropped once its backlog is larger than what all clients have left, so the furthest behind go first.
    fn count_backlog(&mut self, ctx: &mut Ctx<Self>) {
        let Some(conn) = self.conn else { return };
        self.backlog
            .set(conn.unsent().saturating_sub(FREE_UNSENT_BYTES));
        if self.backlog.bytes() == 0 {
            return;
        }
        if conn.is_open() && self.backlog.bytes() > self.backlog.left_in_budget() {
            eprintln!("closing {}: it is too far behind", self.peer);
            self.send_last(Error("too far behind; read faster, and connect again"));
        }
        if !self.is_recount_due {
            self.is_recount_due = true;
            ctx.after(RECOUNT_AFTER, Recount);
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
        if !self.subscriptions.contains(channel) {
            if channel.len() > MAX_CHANNEL_BYTES || self.subscriptions.len() == MAX_SUBSCRIPTIONS {
                return self.send(Error(&format!(
                    "a client may have {MAX_SUBSCRIPTIONS} channels, with names of {MAX_CHANNEL_BYTES} bytes at most"
                )));
            }
            let (share, bytes) = (&mut self.subscriptions_share, subscription_bytes(channel));
            if bytes > share.left_in_budget() {
                return self.send(Error("the server has no room for more subscriptions"));
            }
            share.set(share.bytes() + bytes);
            self.channels.subscribe(channel, ctx);
            self.subscriptions.insert(channel.to_vec());
        }
        self.confirm(b"subscribe", Bulk(channel));
    }

    fn unsubscribe(&mut self, channel: &[u8], ctx: &mut Ctx<Self>) {
        if self.subscriptions.remove(channel) {
            let share = &mut self.subscriptions_share;
            share.set(share.bytes() - subscription_bytes(channel));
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
