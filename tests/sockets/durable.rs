//! Every way to write to a socket waits for a durable entity's commit.

use std::net::SocketAddr;

use qb_runtime::net::codec::LinesCodec;
use qb_runtime::net::{Conn, Datagram, Disconnected, Frame, Stream, Udp};
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{Entity, Store};

use crate::sim_rig::{SECOND, with_peer};

#[actor]
struct Till(u64, Option<Conn<LinesCodec>>);

#[actor(durable = self.0)]
impl Till {
    #[call]
    fn own(&mut self, stream: Stream, #[ctx] ctx: &mut Ctx<Self>) -> () {
        self.1 = Some(ctx.attach(stream, LinesCodec::new()));
    }

    #[on]
    fn line(&mut self, _: Frame<String>) {
        self.0 += 1;
        let conn = self.1.unwrap();
        conn.send(self.0.to_string());
        conn.close_write();
    }

    #[on]
    fn gone(&self, _: Disconnected) {}

    #[call]
    fn bind(&self, #[ctx] ctx: &mut Ctx<Self>) -> Udp {
        ctx.bind_udp("127.0.0.1:0").unwrap()
    }

    #[call]
    fn tell(&mut self, udp: Udp, to: SocketAddr, then: Then) {
        self.0 += 1;
        udp.send_to(self.0.to_string(), to);
        match then {
            Then::Close => udp.close(),
            Then::Panic => panic!("planted"),
        }
    }

    #[on]
    fn hear(&self, _: Datagram) {}
}

enum Then {
    Close,
    Panic,
}

#[actor]
struct Ear(Vec<String>);

#[actor]
impl Ear {
    #[call]
    fn open(&self, #[ctx] ctx: &mut Ctx<Self>) -> Udp {
        ctx.bind_udp("127.0.0.1:0").unwrap()
    }

    #[on]
    fn hear(&mut self, datagram: Datagram) {
        self.0.push(String::from_utf8_lossy(&datagram.bytes).into());
    }

    #[call]
    fn heard(&self) -> Vec<String> {
        self.0.clone()
    }
}

fn till(sim: &Sim) -> Entity<Till> {
    let tills = sim.entities("tills").store(&Store::memory());
    tills.start(|_| Till(0, None)).unwrap().get(1)
}

#[test]
fn a_datagram_and_a_close_wait_for_the_commit_and_a_failed_turn_sends_none() {
    Sim::explore(10, |sim| {
        let (till, ear) = (till(sim), sim.spawn(Ear(Vec::new())));
        let others = sim.run(ear.open()).unwrap();
        till.tell(others, others.local_addr(), Then::Panic);
        sim.advance(SECOND);

        let own = sim.run(till.bind()).unwrap();
        sim.fail_commits(1.0);
        till.tell(own, others.local_addr(), Then::Close);
        sim.advance(SECOND);
        assert!(sim.run(ear.heard()).unwrap().is_empty());
        sim.fail_commits(0.0);
        sim.advance(2 * SECOND);
        assert_eq!(sim.run(ear.heard()).unwrap(), ["1"]);
        assert_eq!(sim.stats().dropped_datagrams(), 0);
    });
}

#[cfg(feature = "tls")]
#[test]
fn records_and_close_notify_wait_for_the_commit() {
    use crate::certificates::{Authority, NAME};
    use crate::sim_rig::{End, pair};
    use qb_runtime::net::DisconnectReason;

    Sim::explore(10, |sim| {
        let (authority, (server, client)) = (Authority::new(), pair(sim));
        let server = server.tls_server(authority.issue().server(None).into());
        let client = client.tls_client(authority.client().into(), NAME);
        let client = End::new(sim, client.unwrap());
        sim.run(till(sim).own(server.unwrap())).unwrap();
        sim.fail_commits(1.0);
        client.act(|conn| conn.send("count"));
        let heard = client.after(SECOND);
        assert!(
            heard.lines == ["(secured)"] && heard.end.is_none(),
            "{heard:?}"
        );
        sim.fail_commits(0.0);
        let heard = client.after(2 * SECOND);
        assert_eq!(heard.lines, ["1"]);
        assert!(matches!(heard.end, Some(DisconnectReason::PeerClosed)));
    });
}

#[test]
fn a_crash_tells_a_peer_nothing_that_was_not_stored() {
    Sim::explore(10, |sim| {
        let (stream, peer) = with_peer(sim);
        sim.run(till(sim).own(stream)).unwrap();
        sim.fail_commits(1.0);
        peer.write(b"count\n");
        sim.advance(SECOND);
        sim.crash();
        peer.write(b"more\n");
        sim.run_until_idle();
        assert_eq!(peer.read(), b"");
    });
}

#[test]
fn a_client_that_has_finished_sending_gets_the_answer_that_waited_for_the_commit() {
    Sim::explore(10, |sim| {
        let (stream, peer) = with_peer(sim);
        sim.run(till(sim).own(stream)).unwrap();
        sim.fail_commits(1.0);
        peer.write(b"count\n");
        peer.close();
        sim.advance(SECOND);
        sim.fail_commits(0.0);
        sim.advance(2 * SECOND);
        assert_eq!((peer.read(), peer.is_closed()), (b"1\n".to_vec(), true));
    });
}
