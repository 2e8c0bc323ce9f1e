//! TLS by seed: handshakes that succeed and fail, and the rules of a plain connection.

use std::error::Error;
use std::io::{ErrorKind, Write};
use std::sync::Arc;
use std::time::Duration;

use qb_runtime::net::{ConnOptions, DisconnectReason};
use qb_runtime::testkit::{Peer, Sim};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, ClientConnection, ServerConfig};

use crate::certificates::{Authority, NAME};
use crate::sim_rig::{End, SECOND, long_lines, pair, with_peer};

const SECURED: &str = "(secured)";

fn join<'a>(sim: &'a Sim, server: ServerConfig, client: ClientConfig, name: &str) -> [End<'a>; 2] {
    let streams = pair(sim);
    let server = streams.0.tls_server(Arc::new(server));
    let client = streams.1.tls_client(Arc::new(client), name);
    [server, client].map(|stream| End::new(sim, stream.unwrap()))
}

fn trusted(sim: &Sim) -> [End<'_>; 2] {
    let authority = Authority::new();
    let version = [&TLS13, &TLS12][sim.seed() as usize / 2 % 2];
    let client = authority.client_with(&[version], None);
    join(sim, authority.issue().server(None), client, NAME)
}

/// A client whose records the test sends as it likes.
struct Manual(ClientConnection, Peer);

impl Manual {
    fn new(sim: &Sim, options: ConnOptions) -> (End<'_>, Self) {
        let (authority, (stream, peer)) = (Authority::new(), with_peer(sim));
        let stream = stream.tls_server(Arc::new(authority.issue().server(None)));
        let session = ClientConnection::new(Arc::new(authority.client()), NAME.try_into().unwrap());
        (
            End::with(sim, stream.unwrap(), options),
            Self(session.unwrap(), peer),
        )
    }

    fn secured(sim: &Sim, options: ConnOptions) -> (End<'_>, Self) {
        let (end, mut client) = Self::new(sim, options);
        for _ in 0..2 {
            client.send(b"");
            sim.run_until_idle();
            let mut answer = &client.1.read()[..];
            while !answer.is_empty() {
                client.0.read_tls(&mut answer).unwrap();
                client.0.process_new_packets().unwrap();
            }
        }
        assert_eq!(end.after(Duration::ZERO).lines, [SECURED]);
        (end, client)
    }

    fn records(&mut self, text: &[u8]) -> Vec<u8> {
        self.0.writer().write_all(text).unwrap();
        let mut records = Vec::new();
        while self.0.write_tls(&mut records).unwrap() > 0 {}
        records
    }

    fn send(&mut self, text: &[u8]) {
        let records = self.records(text);
        self.1.write(&records);
    }
}

#[test]
fn what_is_sent_before_the_handshake_arrives_after_it_and_then_the_end() {
    Sim::explore(12, |sim| {
        let ends = trusted(sim);
        for end in &ends {
            end.act(|conn| {
                long_lines(400).iter().for_each(|line| conn.send(line));
                conn.close_write();
            });
        }
        for heard in ends.map(|end| end.after(SECOND)) {
            assert!(heard.lines[0] == SECURED && heard.lines[1..] == long_lines(400));
            assert!(
                matches!(heard.end, Some(DisconnectReason::PeerClosed)),
                "{}",
                heard.reason()
            );
        }
    });
}

#[test]
fn a_close_or_a_stop_during_the_handshake_still_hands_over_what_was_sent() {
    Sim::explore(24, |sim| {
        let mut ends = trusted(sim);
        ends.rotate_left(sim.seed() as usize / 4 % 2);
        let [writer, reader] = ends;
        writer.act(|conn| conn.send("only"));
        if sim.seed() % 3 == 0 {
            writer.actor.stop();
        } else {
            writer.act(|conn| conn.close());
            assert!(matches!(
                writer.after(SECOND).end,
                Some(DisconnectReason::Closed)
            ));
        }
        let heard = reader.after(SECOND);
        assert_eq!(heard.lines, [SECURED, "only"]);
        assert!(
            matches!(heard.end, Some(DisconnectReason::PeerClosed)),
            "{heard:?}"
        );
    });
}

#[test]
fn both_ends_learn_the_protocol_the_name_and_the_certificates() {
    Sim::explore(4, |sim| {
        let authority = Authority::new();
        let [host, user] = [(); 2].map(|()| authority.issue());
        let mut server = host.server(Some(&authority));
        let mut client = authority.client_with(rustls::ALL_VERSIONS, Some(&user));
        server.alpn_protocols = vec![b"new".into(), b"old".into()];
        client.alpn_protocols = vec![b"other".into(), b"old".into()];
        let ends = join(sim, server, client, NAME);
        assert_eq!(ends[1].after(SECOND).drained, 0);
        let facts = ends.map(|end| {
            end.get(|it| (it.alpn_protocol(), it.server_name(), it.peer_certificates()))
        });
        let old = Some(b"old".to_vec());
        assert_eq!(
            facts[0],
            (old.clone(), Some(NAME.into()), Some(user.chain()))
        );
        assert_eq!(facts[1], (old, None, Some(host.chain())));
    });
}

#[test]
fn a_bad_certificate_costs_the_connection_and_both_ends_hear_why() {
    let (ours, theirs) = (Authority::new(), Authority::new());
    let cases = [
        (
            ours.issue_until(2001).server(None),
            NAME,
            ["CertificateExpired", "expired"],
        ),
        (
            ours.issue().server(None),
            "example.org",
            ["BadCertificate", "not valid for name"],
        ),
        (
            theirs.issue().server(None),
            NAME,
            ["alert", "invalid peer certificate"],
        ),
        (
            ours.issue().server(Some(&ours)),
            NAME,
            ["no certificates", "CertificateRequired"],
        ),
    ];
    for (server, name, words) in cases {
        Sim::explore(6, |sim| {
            let ends = join(sim, server.clone(), ours.client(), name);
            ends.iter()
                .for_each(|end| end.act(|conn| conn.send("secret")));
            for (heard, words) in ends.map(|end| end.after(SECOND)).iter().zip(words) {
                assert!(heard.reason().contains(words), "{}", heard.reason());
                assert!(heard.lines.iter().all(|line| line == SECURED));
                let cause = heard.end.as_ref().and_then(|end| end.source()?.source());
                assert!(cause.unwrap().is::<rustls::Error>());
            }
        });
    }
}

#[test]
fn plain_text_is_refused_at_once_and_the_socket_is_let_go() {
    Sim::explore(10, |sim| {
        let (end, Manual(_, peer)) = Manual::new(sim, ConnOptions::new());
        peer.write(b"GET / HTTP/1.1\r\n\r\n");
        let heard = end.after(SECOND);
        assert!(heard.reason().contains("the TLS handshake failed") && heard.lines.is_empty());
        assert!(peer.is_closed());
        sim.advance(2 * SECOND);
        assert_eq!(sim.stats().timers(), 0);
    });
}

#[test]
fn a_handshake_that_is_silent_or_trickles_times_out() {
    for (options, limit) in [
        (ConnOptions::new(), 10),
        (ConnOptions::new().handshake_timeout(3 * SECOND), 3),
    ] {
        Sim::explore(4, |sim| {
            let (end, mut client) = Manual::new(sim, options);
            end.act(|conn| conn.send("greeting"));
            for byte in &client.records(b"")[..limit - 1] {
                if sim.seed() % 2 == 0 {
                    client.1.write(&[*byte]);
                }
                assert!(end.after(SECOND).end.is_none());
            }
            let reason = end.after(SECOND + SECOND / 10).end;
            assert!(
                matches!(reason, Some(DisconnectReason::Io(error)) if error.kind() == ErrorKind::TimedOut)
            );
            assert!(client.1.is_closed());
        });
    }
}

#[test]
fn a_handshake_message_that_is_too_long_is_refused() {
    Sim::explore(4, |sim| {
        let (end, Manual(_, peer)) = Manual::new(sim, ConnOptions::new());
        // A record of four bytes, which announce a ClientHello of 16 MiB.
        peer.write(&[22, 3, 1, 0, 4, 1, 255, 255, 255]);
        assert!(matches!(
            end.after(SECOND).end,
            Some(DisconnectReason::Protocol(_))
        ));
    });
}

#[test]
fn a_close_with_nothing_to_send_does_not_wait_for_the_handshake() {
    Sim::explore(4, |sim| {
        let (end, client) = Manual::new(sim, ConnOptions::new());
        end.act(|conn| conn.close());
        assert!(matches!(
            end.after(SECOND).end,
            Some(DisconnectReason::Closed)
        ));
        assert!(client.1.is_closed());
    });
}

#[test]
fn a_damaged_record_ends_the_connection_after_the_frames_before_it() {
    Sim::explore(10, |sim| {
        let (end, mut client) = Manual::secured(sim, ConnOptions::new());
        let mut records = [client.records(b"good\n"), client.records(b"bad\n")].concat();
        *records.last_mut().unwrap() ^= 1;
        client.1.write(&records);
        let heard = end.after(SECOND);
        assert_eq!(heard.lines, ["good"]);
        assert!(heard.reason().contains("TLS failed"), "{heard:?}");
    });
}

#[test]
fn a_close_after_a_failure_that_was_not_read_yet_is_no_clean_end() {
    Sim::explore(10, |sim| {
        let (end, mut client) = Manual::secured(sim, ConnOptions::new());
        let mut records = [client.records(b"pause\n"), client.records(b"bad\n")].concat();
        *records.last_mut().unwrap() ^= 1;
        // The core reads both records at once.
        end.get(|conn| conn.pause());
        client.1.write(&records);
        sim.advance(SECOND);
        end.act(|conn| conn.resume());
        assert_eq!(end.after(SECOND).lines, ["pause"]);
        end.act(|conn| {
            conn.send("cannot be encrypted");
            conn.close();
        });
        assert!(matches!(
            end.after(SECOND).end,
            Some(DisconnectReason::Io(_))
        ));
    });
}

#[test]
fn the_read_limit_counts_plain_text_and_a_record_may_be_longer() {
    Sim::explore(10, |sim| {
        let (end, mut client) = Manual::secured(sim, ConnOptions::new().read_limit(8));
        client.send("1234567\n".repeat(100).as_bytes());
        assert_eq!(end.after(SECOND).lines, ["1234567"; 100]);
        client.send(b"12345678\n");
        assert!(end.after(SECOND).reason().contains("read limit of 8 bytes"));
    });
}

#[test]
fn the_frame_timeout_runs_for_half_a_record_and_not_after_one_without_data() {
    Sim::explore(10, |sim| {
        let (end, mut client) = Manual::secured(sim, ConnOptions::new().frame_timeout(5 * SECOND));
        client.0.refresh_traffic_keys().unwrap();
        client.send(b"");
        assert!(end.after(60 * SECOND).end.is_none());
        let record = client.records(b"line\n");
        client.1.write(&record[..=sim.seed() as usize]);
        assert!(end.after(4 * SECOND).end.is_none());
        assert!(matches!(
            end.after(2 * SECOND).end,
            Some(DisconnectReason::Idle)
        ));
    });
}

#[test]
fn a_pause_holds_decrypted_frames_and_the_peer_but_not_the_handshake() {
    Sim::explore(8, |sim| {
        let [reader, writer] = trusted(sim);
        reader.act(|conn| conn.pause());
        writer.act(|conn| long_lines(512).iter().for_each(|line| conn.send(line)));
        assert_eq!(reader.after(60 * SECOND).lines, [SECURED]);
        assert!(writer.get(|conn| conn.unsent()) > 250 * 1024);
        assert_eq!(writer.after(SECOND).drained, 0);
        reader.act(|conn| conn.resume());
        assert!(reader.after(SECOND).lines == long_lines(512));
        assert_eq!(writer.after(SECOND).drained, 1);
    });
}

#[test]
fn a_panic_in_the_configuration_costs_one_connection() {
    #[derive(Debug)]
    struct Panics;

    impl ResolvesServerCert for Panics {
        fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
            panic!("planted")
        }
    }

    let (sim, authority) = (Sim::new(0), Authority::new());
    let mut server = authority.issue().server(None);
    server.cert_resolver = Arc::new(Panics);
    let [server, client] = join(&sim, server, authority.client(), NAME);
    assert!(server.after(SECOND).reason().contains("planted"));
    assert!(
        client
            .after(SECOND)
            .reason()
            .contains("during the TLS handshake")
    );
    assert_eq!(trusted(&sim)[0].after(SECOND).lines, [SECURED]);
}

#[test]
fn a_seed_replays_although_the_keys_differ() {
    let steps = |seed| {
        let sim = Sim::new(seed);
        trusted(&sim)[0].act(|conn| conn.send("hello"));
        std::iter::from_fn(|| sim.step().then_some(())).count()
    };
    for seed in 0..8 {
        assert_eq!(steps(seed), steps(seed));
    }
}
