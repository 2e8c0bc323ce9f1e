//! An actor that listens, connects, writes and closes at random, and checks each event against the board.

use std::sync::Arc;
use std::time::Duration;

use qb_runtime::net::bytes::{Bytes, BytesMut};
use qb_runtime::net::codec::LengthDelimitedCodec;
use qb_runtime::net::{
    self, Accepted, Conn, ConnId, ConnOptions, DisconnectReason, Disconnected, Drained, Frame,
    Stream,
};
use qb_runtime::prelude::*;

use super::board::{Board, EndId};
use crate::ledger::{Duty, Sender, Token, planned_panic};
use crate::node::Release;

#[event]
pub struct Nudge;

/// Its handler is async.
#[event]
struct Nap;

enum Door {
    Open,
    Shut,
}

struct Link {
    id: EndId,
    conn: Conn<LengthDelimitedCodec>,
    is_paused: bool,
}

#[actor]
pub struct Talker {
    board: Arc<Board>,
    door: Door,
    links: Vec<Link>,
    value: Token,
}

/// Its place in the order decides a frame. Some are longer than the network's window.
fn frame(id: EndId, number: usize) -> Bytes {
    let length =
        [3, 0, 40, 1, 2000, 7, 300_000][(number + usize::from(id.0.port() ^ id.1.port())) % 7];
    vec![number as u8; length].into()
}

#[actor(state = self.door)]
impl Talker {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        self.board
            .world
            .ledger
            .books()
            .note_start(self.value.id, ctx.id());
        self.value.use_up();
        // Another talker may have the address.
        _ = ctx.listen(self.board.any_address());
    }

    #[on_stop]
    fn stop(&mut self) {
        self.board.world.ledger.books().note_stop(self.value.id);
        for link in &self.links {
            self.board.note("owner ended first");
            self.write(link);
            self.board.end(link.id, |end| end.is_over = true);
        }
    }

    #[on]
    fn nudge(&mut self, _: Nudge, ctx: &mut Ctx<Self>) {
        if self.links.len() < 3 && self.board.take_fuel() {
            let connect = net::connect(self.board.any_address()).timeout(Duration::from_millis(20));
            connect.on_reply(ctx, |talker, stream, ctx| match stream {
                Ok(stream) => talker.attach(stream, ctx),
                Err(_) => talker.board.note("no connection"),
            });
        }
        self.improvise(ctx);
    }

    #[on]
    async fn nap(&mut self, _: Nap) {
        _ = ask::sleep(self.board.world.delay() * 3).await;
    }

    #[on]
    fn accepted(&mut self, client: Accepted, ctx: &mut Ctx<Self>) {
        if !self.board.world.one_in(10) {
            self.attach(client.stream, ctx);
        }
    }

    #[on(Door::Open, else = postpone)]
    fn hear(&mut self, heard: Frame<BytesMut>, ctx: &mut Ctx<Self>) {
        if let Some(index) = self.find(heard.conn) {
            let id = self.links[index].id;
            let number = self.board.end(id, |end| end.received);
            self.check(
                heard.item == frame(id, number),
                "a frame was damaged, lost or out of order",
            );
            self.board.end(id, |end| end.received += 1);
        }
        self.improvise(ctx);
    }

    #[on]
    fn drained(&mut self, drained: Drained, ctx: &mut Ctx<Self>) {
        if let Some(index) = self.find(drained.conn) {
            self.check(
                self.links[index].conn.unsent() == 0,
                "`Drained` came with bytes unsent",
            );
        }
        self.improvise(ctx);
    }

    #[on(Door::Open, else = postpone)]
    fn gone(&mut self, Disconnected { conn, reason, .. }: Disconnected, ctx: &mut Ctx<Self>) {
        if let Some(index) = self.find(conn) {
            self.board.note(match reason {
                DisconnectReason::Io(_) => "reset",
                DisconnectReason::SlowPeer => "slow peer",
                DisconnectReason::Idle => "idle",
                _ => "other end",
            });
            let id = self.links.swap_remove(index).id;
            self.board
                .end(id, |end| (end.is_over, end.reason) = (true, Some(reason)));
        }
        self.improvise(ctx);
    }

    #[on]
    fn release(&mut self, _: Release) {
        self.door = Door::Open;
        for link in self.links.iter_mut().filter(|link| link.is_paused) {
            link.is_paused = false;
            link.conn.resume();
        }
    }
}

impl Talker {
    pub fn new(board: &Arc<Board>) -> Self {
        Self {
            board: board.clone(),
            door: Door::Open,
            links: Vec::new(),
            value: board.world.ledger.token(Duty::Value { parent: None }),
        }
    }

    fn check(&self, holds: bool, violation: &str) {
        self.board.world.ledger.check(holds, violation);
    }

    fn find(&self, conn: ConnId) -> Option<usize> {
        let index = self.links.iter().position(|link| link.conn.id() == conn);
        self.check(
            index.is_some(),
            "an event came after `Disconnected`, or for another value",
        );
        index
    }

    fn attach(&mut self, stream: Stream, ctx: &mut Ctx<Self>) {
        let ((id, stream), limits) = (self.board.open(stream), ConnOptions::new());
        let limits = match self.board.world.roll(0..8) {
            0 => limits.write_limit(10_000),
            1 => limits.read_limit(10_000),
            2 => limits.idle_timeout(Duration::from_millis(15)),
            3 => limits.close_timeout(Duration::from_millis(3)),
            _ => limits,
        };
        let conn = ctx.attach_with(stream, LengthDelimitedCodec::new(), limits);
        self.links.push(Link {
            id,
            conn,
            is_paused: false,
        });
        self.improvise(ctx);
    }

    fn write(&self, link: &Link) {
        if link.conn.is_open() {
            let number = self.board.end(link.id, |end| end.sent);
            link.conn.send(frame(link.id, number));
            self.board.end(link.id, |end| end.sent += 1);
        }
    }

    fn improvise(&mut self, ctx: &mut Ctx<Self>) {
        let (board, world) = (self.board.clone(), self.board.world.clone());
        world.ledger.books().note_turn(self.value.id);
        for _ in (0..world.roll(0..4)).take_while(|_| board.take_fuel()) {
            let index = world.roll(0..self.links.len().max(1));
            match (world.roll(0..100), self.links.get_mut(index)) {
                (0, _) => planned_panic(),
                (1..5, _) => self.door = Door::Shut,
                (5..15, _) => self.release(Release),
                (15..20, _) => ctx.addr().send(Nap),
                (20..25, _) => world.send_something(Sender::Actor(ctx.id()), &ctx.engine()),
                (25..30, Some(link)) => {
                    link.conn.close();
                    board.end(link.id, |end| end.is_closing = true);
                }
                (30..34, Some(link)) => link.conn.close_write(),
                (34..39, Some(link)) => {
                    link.is_paused = true;
                    link.conn.pause();
                }
                (_, Some(_)) => self.write(&self.links[index]),
                (_, None) => {}
            }
        }
    }
}
