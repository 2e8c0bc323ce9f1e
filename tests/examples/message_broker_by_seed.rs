//! The broker's own actors on the simulated network.

#[path = "../../examples/message_broker/broker/mod.rs"]
mod broker;
#[allow(dead_code, reason = "the program runs it on an engine")]
#[path = "../../examples/message_broker/client.rs"]
mod client;

use std::net::SocketAddr;
use std::sync::mpsc;

use qb_runtime::net::codec::LinesCodec;
use qb_runtime::net::{self, Disconnected, Frame, Stream};
use qb_runtime::prelude::*;
use qb_runtime::testkit::{Peer, Sim};

use crate::simulated::{SECOND, explore, heard, security};
use crate::tls::plain;

const SUBSCRIBED: &str = "*3\r\n$9\r\nsubscribe\r\n$4\r\nnews\r\n:1\r\n";

fn open(sim: &Sim) -> SocketAddr {
    sim.run(broker::start(sim, "127.0.0.1:0", plain()))
        .unwrap()
        .unwrap()
}

fn subscriber(sim: &Sim, address: SocketAddr) -> Peer {
    let peer = sim.connect(address).unwrap();
    peer.write(b"SubScribe news\r\n\r\n");
    assert_eq!(heard(sim, &peer), SUBSCRIBED);
    peer
}

/// A command or a message for the channel `news`.
fn about_news(kind: &str, text: &str) -> String {
    let (kind_length, length) = (kind.len(), text.len());
    format!("*3\r\n${kind_length}\r\n{kind}\r\n$4\r\nnews\r\n${length}\r\n{text}\r\n")
}

#[test]
fn commands_work_inline_pipelined_and_split_anywhere() {
    explore(60, |sim| {
        let address = open(sim);
        let (reader, writer) = (subscriber(sim, address), sim.connect(address).unwrap());
        writer.write(about_news("PUBLISH", "a\r\nb").as_bytes());
        writer.write(b"publish news \"c d\"\npublish sport x\nPING\nquit\nPING\n");
        assert_eq!(heard(sim, &writer), ":1\r\n:1\r\n:0\r\n+PONG\r\n+OK\r\n");
        assert!(writer.is_closed());
        assert_eq!(
            heard(sim, &reader),
            about_news("message", "a\r\nb") + &about_news("message", "c d")
        );
    });
}

#[test]
fn bad_clients_cost_only_their_own_connections() {
    explore(5, |sim| {
        let address = open(sim);
        let deaf = subscriber(sim, address);
        let [huge, stalled, writer] = [(); 3].map(|()| sim.connect(address).unwrap());
        huge.write(b"*1\r\n$99999999999\r\n");
        stalled.write(b"*2\r\n$4\r\nping\r\n");
        let publish = about_news("publish", &"x".repeat(512 * 1024));
        (0..34).for_each(|_| writer.write(publish.as_bytes()));
        sim.advance(31 * SECOND);
        assert_eq!(
            heard(sim, &huge),
            "-ERR Protocol error: invalid bulk length\r\n"
        );
        assert!(huge.is_closed() && stalled.is_closed() && deaf.is_closed());
        assert_eq!(heard(sim, &writer).lines().count(), 34);
        writer.write(b"publish news x\n");
        assert_eq!(heard(sim, &writer), ":0\r\n");
    });
}

#[test]
fn resets_and_a_partition_cost_the_other_subscribers_nothing() {
    explore(40, |sim| {
        let (address, mut rng) = (open(sim), fastrand::Rng::with_seed(sim.seed()));
        let [steady, fickle] = [(); 2].map(|()| subscriber(sim, address));
        let [writer, quitter] = [(); 2].map(|()| sim.connect(address).unwrap());
        quitter.write(
            about_news("publish", "unfinished")
                .trim_end_matches("ed\r\n")
                .as_bytes(),
        );
        let [reset_at, partition_at] = [(); 2].map(|()| rng.usize(..20));
        for round in 0..20 {
            writer.write(about_news("publish", &round.to_string()).as_bytes());
            if round == reset_at {
                fickle.reset();
                quitter.reset();
            }
            if round == partition_at {
                sim.partition(address);
            }
            sim.advance(SECOND / 1000 * rng.u32(..3));
        }
        sim.advance(10 * SECOND);
        sim.heal(address);
        let all: String = (0..20)
            .map(|round| about_news("message", &round.to_string()))
            .collect();
        assert_eq!(heard(sim, &steady), all);
        assert!(all.starts_with(&heard(sim, &fickle)));
        assert_eq!(heard(sim, &writer).lines().count(), 20);
        writer.write(b"publish news x\n");
        assert_eq!(heard(sim, &writer), ":1\r\n");
        assert_eq!(sim.stats().actors(), 3);
    });
}

#[test]
fn the_client_subscribes_again_after_a_reset_at_any_step() {
    explore(40, |sim| {
        let ([server, client], address) = (security(sim), "127.0.0.1:6380");
        let address = sim
            .run(broker::start(sim, address, server))
            .unwrap()
            .unwrap();
        client::start(sim, &address.to_string(), &["news"], client.clone());
        (0..sim.seed()).for_each(|_| _ = sim.step());
        sim.reset_connections(address);
        sim.partition(address);
        sim.advance(20 * SECOND);
        assert_eq!(sim.stats().actors(), 2, "the session has ended");
        sim.heal(address);
        sim.advance(60 * SECOND);

        let stream = client(sim.run(net::connect(address)).unwrap()).unwrap();
        let (tell, answers) = mpsc::channel();
        sim.spawn(Publisher(tell)).publish(stream);
        sim.advance(SECOND);
        assert_eq!(answers.try_recv().unwrap(), ":1");
    });
}

/// Unlike a `Peer`, it can speak TLS.
#[actor]
struct Publisher(mpsc::Sender<String>);

#[actor]
impl Publisher {
    #[call]
    fn publish(&self, stream: Stream, #[ctx] ctx: &mut Ctx<Self>) {
        ctx.attach(stream, LinesCodec::new())
            .send("publish news back");
    }

    #[on]
    fn answer(&self, line: Frame<String>) {
        self.0.send(line.item).unwrap();
    }

    #[on]
    fn gone(&self, _: Disconnected) {}
}
