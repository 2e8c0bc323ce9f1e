//! The simulated network itself.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::time::Duration;

use qb_runtime::net::{self, ConnOptions, DisconnectReason, Stream};
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{AskErrorKind, Backoff};

use crate::sim_rig::{Door, DoorCalls, End, SECOND, listen, long_lines, pair, with_peer};

static_assertions::assert_impl_all!(
    Stream: Send, Sync, Unpin, std::panic::UnwindSafe, std::panic::RefUnwindSafe
);

/// When each piece of one line reaches the peer, in microseconds, and how long it is.
fn arrivals(seed: u64) -> Vec<(u128, usize)> {
    let sim = Sim::new(seed);
    let (stream, peer) = with_peer(&sim);
    End::new(&sim, stream).act(|conn| conn.send("x".repeat(99)));
    let pieces = (0..300).map(|_| {
        sim.advance(Duration::from_micros(10));
        (sim.elapsed().as_micros(), peer.read().len())
    });
    pieces.filter(|&(_, length)| length > 0).collect()
}

#[test]
fn the_seed_chooses_delays_and_splits_and_replays_them() {
    let runs: Vec<_> = (0..20).map(arrivals).collect();
    for (run, seed) in runs.iter().zip(0..) {
        assert_eq!(*run, arrivals(seed));
        assert_eq!(run.iter().map(|piece| piece.1).sum::<usize>(), 100);
    }
    assert!(BTreeSet::from_iter(&runs).len() > 15);
    assert!(runs.iter().any(|run| run.len() == 1) && runs.iter().any(|run| run.len() > 2));
}

#[test]
fn more_than_a_window_goes_each_way_in_order_and_then_the_end() {
    Sim::explore(10, |sim| {
        let (server, client) = pair(sim);
        assert_eq!(server.peer_addr().unwrap(), client.local_addr().unwrap());
        assert_eq!(server.local_addr().unwrap(), client.peer_addr().unwrap());
        assert!(server.try_as_std().is_none());
        let ends = [server, client].map(|stream| End::new(sim, stream));
        for end in &ends {
            end.act(|conn| {
                long_lines(600).iter().for_each(|line| conn.send(line));
                conn.close_write();
            });
        }
        for heard in ends.map(|end| end.after(SECOND)) {
            assert!(heard.lines == long_lines(600));
            assert!(matches!(heard.end, Some(DisconnectReason::PeerClosed)));
        }
    });
}

#[test]
fn steps_move_bytes_without_moving_time() {
    Sim::explore(20, |sim| {
        let (stream, peer) = with_peer(sim);
        End::new(sim, stream).act(|conn| conn.send("hello"));
        assert_eq!(peer.read(), b"");
        let steps = std::iter::from_fn(|| sim.step().then_some(())).count();
        assert!(steps >= 2);
        assert_eq!(peer.read(), b"hello\n");
        assert_eq!(sim.elapsed(), Duration::ZERO);
        assert!(!sim.step() && !peer.is_closed());
    });
}

#[test]
fn a_close_ends_the_last_frame_and_a_reset_does_not() {
    let mut lines_before_reset = BTreeSet::new();
    Sim::explore(30, |sim| {
        let [(closed, closer), (reset, resetter)] = [(); 2].map(|()| with_peer(sim));
        let [closed, reset] = [closed, reset].map(|stream| End::new(sim, stream));
        closer.write(b"one\ntwo");
        closer.close();
        resetter.write(b"one\ntwo");
        resetter.reset();

        let heard = closed.after(SECOND);
        assert_eq!(heard.lines, ["one", "two"]);
        assert!(matches!(heard.end, Some(DisconnectReason::PeerClosed)));
        let heard = reset.after(SECOND);
        assert!(heard.reason().contains("reset"), "{heard:?}");
        lines_before_reset.insert(heard.lines);
        assert!(closer.is_closed() && resetter.is_closed());
    });
    assert_eq!(lines_before_reset, [vec![], vec!["one".to_owned()]].into());
}

#[test]
fn a_peer_that_does_not_read_is_slow_and_one_that_is_dropped_is_gone() {
    Sim::explore(10, |sim| {
        let (stream, _deaf) = with_peer(sim);
        let end = End::with(sim, stream, ConnOptions::new().write_limit(64 * 1024));
        end.act(|conn| long_lines(400).iter().for_each(|line| conn.send(line)));
        assert!(matches!(
            end.after(SECOND).end,
            Some(DisconnectReason::SlowPeer)
        ));

        let (stream, dropped) = with_peer(sim);
        let end = End::new(sim, stream);
        end.act(|conn| conn.send("unread"));
        sim.advance(SECOND);
        drop(dropped);
        assert!(matches!(
            end.after(SECOND).end,
            Some(DisconnectReason::Io(_))
        ));
    });
}

#[test]
fn a_partition_holds_one_listeners_traffic_and_loses_none() {
    Sim::explore(20, |sim| {
        let [(stream, peer), (other, other_peer)] = [(); 2].map(|()| with_peer(sim));
        let address = stream.local_addr().unwrap();
        let [end, other] = [stream, other].map(|stream| End::new(sim, stream));
        peer.write(b"on its way\n");
        sim.partition(address);
        peer.write(b"held\n");
        other_peer.write(b"free\n");
        end.act(|conn| conn.send("held too"));
        let connecting = sim.run(net::connect(address).timeout(SECOND));
        assert_eq!(connecting.unwrap_err().kind(), AskErrorKind::TimedOut);
        assert!(end.after(SECOND).lines.is_empty() && peer.read().is_empty());
        assert_eq!(other.after(SECOND).lines, ["free"]);

        sim.heal(address);
        peer.write(b"later\n");
        assert_eq!(end.after(SECOND).lines, ["on its way", "held", "later"]);
        assert_eq!(peer.read(), b"held too\n");
    });
}

#[test]
fn a_reset_of_all_connections_reaches_both_ends() {
    Sim::explore(10, |sim| {
        let (server, client) = pair(sim);
        let address = server.local_addr().unwrap();
        let ends = [server, client].map(|stream| End::new(sim, stream));
        sim.reset_connections(address);
        for end in ends {
            assert!(end.after(SECOND).reason().contains("reset"));
        }
        sim.run(net::connect(address)).unwrap();
    });
}

#[test]
fn an_address_is_taken_until_its_listener_closes_and_refuses_after() {
    Sim::explore(10, |sim| {
        let door = sim.spawn(Door::default());
        let open = |address: &str| sim.run(door.listen(address.into())).unwrap();
        let listener = open("0.0.0.0:80").unwrap();
        assert_eq!(
            open("10.0.0.1:80").unwrap_err().kind(),
            ErrorKind::AddrInUse
        );
        assert_ne!(listen(sim).1, listen(sim).1);
        let address = "10.0.0.1:80".parse().unwrap();
        let peer = sim.connect(address).unwrap();
        sim.advance(SECOND);
        assert_eq!(sim.run(door.clients()).unwrap()[0].peer, peer.local_addr());

        listener.close();
        sim.run_until_idle();
        assert_eq!(
            sim.connect(address).unwrap_err().kind(),
            ErrorKind::ConnectionRefused
        );
        let refused = sim.run(net::connect(address)).unwrap_err();
        assert_eq!(refused.kind(), AskErrorKind::Refused);

        let reopen = ask::sleep(5 * SECOND).and_ask(move |()| door.listen(address.to_string()));
        let retry = ask::retry(Backoff::fixed(SECOND), move || net::connect(address));
        sim.run(ask::all([
            retry.map(drop).boxed(),
            reopen.map(drop).boxed(),
        ]))
        .unwrap();
    });
}

#[test]
fn a_shutdown_hands_over_what_was_sent_and_closes() {
    for seed in 0..10 {
        let sim = Sim::new(seed);
        let (stream, peer) = with_peer(&sim);
        End::new(&sim, stream).act(|conn| conn.send("last"));
        assert!(sim.shutdown().is_complete());
        assert_eq!(peer.read(), b"last\n");
        assert!(peer.is_closed());
    }
}

#[test]
fn a_stream_cannot_leave_its_simulator() {
    let [home, other] = [0, 1].map(Sim::new);
    let (stream, _peer) = with_peer(&home);
    let reason = End::new(&other, stream).after(SECOND).reason();
    assert!(
        reason.contains("only in the simulator that made it"),
        "{reason}"
    );
}

#[test]
#[should_panic = "use `try_as_std`"]
fn a_simulated_stream_has_no_socket() {
    with_peer(&Sim::new(0)).0.as_std();
}

#[cfg(feature = "ecosystem")]
mod with_tokio {
    use super::*;

    #[actor]
    struct Sleeper;

    #[actor]
    impl Sleeper {
        #[call]
        async fn nap(&mut self, length: Duration) -> u8 {
            tokio::time::sleep(length).await;
            tokio::spawn(async { 7 }).await.unwrap()
        }
    }

    #[test]
    fn handlers_run_inside_the_builders_runtime_in_real_time() {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let sim = Sim::from_builder(0, Engine::builder().tokio(runtime.handle().clone()));
        let sleeper = sim.spawn(Sleeper);
        assert_eq!(sim.run(sleeper.nap(Duration::from_millis(5))).unwrap(), 7);
        let error = sim.run(sleeper.nap(3600 * SECOND)).unwrap_err().to_string();
        assert!(
            error.contains("Tokio, whose timers and sockets are not simulated"),
            "{error}"
        );
    }
}
