//! The chat's own actors on the simulated network.

#[allow(dead_code, reason = "the program runs it on an engine")]
#[path = "../../examples/chat_tcp/client.rs"]
mod client;
#[allow(dead_code, reason = "the program runs it on an engine")]
#[path = "../../examples/chat_tcp/server.rs"]
mod server;

use std::net::SocketAddr;

use qb_runtime::testkit::{Peer, Sim};

use crate::simulated::{SECOND, explore, heard};
use crate::tls::plain;

fn open(sim: &Sim) -> SocketAddr {
    sim.run(server::start(sim, "127.0.0.1:0", plain()))
        .unwrap()
        .unwrap()
}

fn join(sim: &Sim, address: SocketAddr, name: &str) -> Peer {
    let peer = sim.connect(address).unwrap();
    peer.write(format!("{name}\r\n").as_bytes());
    sim.advance(SECOND);
    peer
}

#[test]
fn each_line_reaches_everyone_and_bad_input_costs_only_its_sender() {
    explore(40, |sim| {
        let address = open(sim);
        let [ada, bob, garbled, endless, stalled] =
            ["\r\nada", "bob", "g", "e", "s"].map(|name| join(sim, address, name));
        garbled.write(b"\xff\n");
        endless.write(&[b'x'; 5000]);
        stalled.write(b"never ends");
        bob.write("h\u{e9}llo\x1b[2J\nbye".as_bytes());
        bob.close();
        for peer in [&ada, &bob] {
            assert_eq!(heard(sim, peer), "bob: h\u{e9}llo [2J\nbob: bye\n");
        }
        assert!(
            bob.is_closed() && garbled.is_closed() && endless.is_closed() && !stalled.is_closed()
        );
        sim.advance(30 * SECOND);
        assert!(stalled.is_closed() && !ada.is_closed());
        assert_eq!(sim.stats().actors(), 2);
    });
}

#[test]
fn resets_and_a_partition_leave_whole_lines_in_each_speakers_order() {
    explore(40, |sim| {
        let (address, mut rng) = (open(sim), fastrand::Rng::with_seed(sim.seed()));
        let names = ["ada", "bob", "cy"];
        let peers = names.map(|name| join(sim, address, name));
        let [reset_at, partition_at] = [(); 2].map(|()| rng.usize(..20));
        for round in 0..20 {
            peers
                .iter()
                .for_each(|peer| peer.write(format!("line {round}\n").as_bytes()));
            if round == reset_at {
                peers[2].reset();
            }
            if round == partition_at {
                sim.partition(address);
            }
            sim.advance(SECOND / 1000 * rng.u32(..3));
        }
        sim.advance(10 * SECOND);
        sim.heal(address);
        for text in [&peers[0], &peers[1]].map(|peer| heard(sim, peer)) {
            let counts = names.map(|name| {
                let said: Vec<_> = text.lines().filter(|line| line.starts_with(name)).collect();
                assert_eq!(
                    said,
                    Vec::from_iter((0..said.len()).map(|n| format!("{name}: line {n}")))
                );
                said.len()
            });
            assert!(
                counts[..2] == [20, 20] && counts[2] <= reset_at + 1,
                "{counts:?}"
            );
            assert_eq!(text.lines().count(), counts.iter().sum::<usize>());
        }
        assert_eq!(sim.stats().actors(), 3);
    });
}

#[test]
fn the_client_rejoins_under_its_name_after_a_reset_and_a_partition() {
    explore(30, |sim| {
        let address = open(sim);
        let client = client::start(sim, &address.to_string(), plain());
        let say = |line: &str| client.send(client::Typed(line.into()));
        let before = join(sim, address, "before");
        say("ada");
        say("one");
        assert_eq!(heard(sim, &before), "ada: one\n");

        sim.reset_connections(address);
        let after = sim.connect(address).unwrap();
        after.write(b"after\n");
        sim.run_until_idle();
        sim.partition(address);
        say("two");
        assert_eq!(heard(sim, &after), "");
        sim.heal(address);
        assert_eq!(heard(sim, &after), "ada: two\n");
    });
}
