//! A client that has finished sending still gets the answers to what it sent.

use std::net::Shutdown;
use std::time::Duration;

use qb_runtime::net::codec::LinesCodec;
use qb_runtime::net::{Conn, ConnOptions, DisconnectReason, Disconnected, Drained, Frame, Stream};
use qb_runtime::prelude::*;
use qb_runtime::testkit::{Peer, Sim};

use crate::rig::{engine, pair};
use crate::sim_rig::{SECOND, long_lines, with_peer};

const HOUR: Duration = Duration::from_secs(3600);

#[event]
struct Answer(String);

#[event]
struct Open;

/// Each line names the way in which it is answered.
#[actor]
#[derive(Default)]
struct Server {
    conn: Option<Conn<LinesCodec>>,
    is_open: Option<()>,
    pages_left: usize,
    end: Option<DisconnectReason>,
}

#[actor(state = self.is_open)]
impl Server {
    #[call]
    fn own(&mut self, stream: Stream, options: ConnOptions, #[ctx] ctx: &mut Ctx<Self>) -> () {
        self.conn = Some(ctx.attach_with(stream, LinesCodec::new(), options));
        // No frame begins this one.
        ask::sleep(HOUR).on_reply(ctx, |_, _, _| ());
    }

    #[on]
    fn open(&mut self, _: Open) {
        self.is_open = Some(());
    }

    #[on(Some(()), else = postpone)]
    async fn line(&mut self, Frame { item, .. }: Frame<String>, ctx: &mut Ctx<Self>) {
        let pause = || ask::sleep(SECOND / 100);
        match item.as_str() {
            "later" => pause().on_reply(ctx, |server, _, _| server.answer(Answer(item))),
            "blocking" => {
                ask::blocking(|| ()).on_reply(ctx, |server, _, _| server.answer(Answer(item)))
            }
            "event" => pause().send_to(ctx.addr(), |_| Answer(item)),
            "chain" => pause().on_reply(ctx, move |_, _, ctx| {
                ask::ready(()).on_reply(ctx, move |_, _, ctx| {
                    pause().on_reply(ctx, |_, _, ctx| {
                        ask::ready(()).send_to(ctx.addr(), |_| Answer(item))
                    });
                });
            }),
            "awaited" => {
                pause().await.unwrap();
                pause().on_reply(ctx, |server, _, _| server.answer(Answer(item)));
            }
            "pages" => {
                self.pages_left = 3;
                self.next_page(ctx);
            }
            _ => ask::sleep(HOUR).on_reply(ctx, |server, _, _| server.answer(Answer(item))),
        }
    }

    #[on]
    fn answer(&mut self, Answer(text): Answer) {
        self.conn.unwrap().send(text);
    }

    #[on]
    fn drained(&mut self, _: Drained, ctx: &mut Ctx<Self>) {
        self.next_page(ctx);
    }

    fn next_page(&mut self, ctx: &mut Ctx<Self>) {
        if let Some(left) = self.pages_left.checked_sub(1) {
            self.pages_left = left;
            ask::sleep(SECOND).on_reply(ctx, |server, _, _| {
                long_lines(400)
                    .into_iter()
                    .for_each(|line| server.answer(Answer(line)));
            });
        }
    }

    #[on]
    fn gone(&mut self, gone: Disconnected) {
        self.end = Some(gone.reason);
    }

    #[call]
    fn end(&mut self) -> Option<DisconnectReason> {
        self.end.take()
    }
}

/// The client has sent `lines` and finished.
fn asked(sim: &Sim, lines: &str, options: ConnOptions) -> (Addr<Server>, Peer) {
    let (stream, peer) = with_peer(sim);
    let server = sim.spawn_on(0, Server::default);
    sim.run(server.own(stream, options)).unwrap();
    peer.write(lines.as_bytes());
    peer.close();
    (server, peer)
}

#[test]
fn the_connection_waits_for_the_asks_that_its_frames_began_and_for_no_others() {
    for lines in [
        "later\n",
        "blocking\n",
        "event\n",
        "chain\n",
        "awaited\n",
        "later\nawaited\n",
        "",
    ] {
        for is_postponed in [false, true] {
            Sim::explore(10, |sim| {
                let (server, peer) = asked(sim, lines, ConnOptions::new());
                if is_postponed {
                    sim.advance(SECOND);
                }
                server.send(Open);
                sim.advance(SECOND);
                assert_eq!(String::from_utf8(peer.read()).unwrap(), lines);
                assert!(peer.is_closed());
                let end = sim.run(server.end()).unwrap();
                assert!(matches!(end, Some(DisconnectReason::PeerClosed)), "{end:?}");
            });
        }
    }
}

#[test]
fn it_waits_for_no_longer_than_its_close_timeout() {
    Sim::explore(10, |sim| {
        let (server, peer) = asked(
            sim,
            "never\nlater\n",
            ConnOptions::new().close_timeout(5 * SECOND),
        );
        server.send(Open);
        sim.advance(4 * SECOND);
        assert_eq!(peer.read(), b"later\n");
        assert!(!peer.is_closed());
        sim.advance(2 * SECOND);
        assert!(peer.is_closed());
        assert!(matches!(
            sim.run(server.end()),
            Ok(Some(DisconnectReason::PeerClosed))
        ));
    });
}

#[test]
fn an_answer_that_is_paced_by_drained_goes_on_while_the_peer_reads() {
    Sim::explore(5, |sim| {
        let options = ConnOptions::new().close_timeout(3 * SECOND);
        let [(server, reader), (other, _deaf)] = [(); 2].map(|()| asked(sim, "pages\n", options));
        server.send(Open);
        other.send(Open);
        let mut bytes = 0;
        for _ in 0..6 {
            sim.advance(SECOND);
            bytes += reader.read().len();
        }
        assert!(matches!(
            sim.run(other.end()),
            Ok(Some(DisconnectReason::SlowPeer))
        ));
        for _ in 0..10 {
            sim.advance(SECOND);
            bytes += reader.read().len();
        }
        assert_eq!((bytes, reader.is_closed()), (3 * 400 * 1024, true));
    });
}

#[test]
fn a_real_client_gets_its_answer_too() {
    let (engine, (stream, client)) = (engine(1), pair());
    let server = engine.spawn_on(0, Server::default);
    server.send(Open);
    client.send("chain\n");
    client.socket().shutdown(Shutdown::Write).unwrap();
    server.own(stream, ConnOptions::new()).wait().unwrap();
    assert_eq!(client.rest(), "chain\n");
}
