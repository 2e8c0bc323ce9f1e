//! `pause`, `resume` and keepalive.

use qb_runtime::net::{ConnOptions, DisconnectReason};
use qb_runtime::testkit::Sim;

use crate::sim_rig::{End, SECOND, long_lines, pair, with_peer};

#[test]
fn a_pause_holds_frames_that_were_read_already_and_the_end() {
    Sim::explore(20, |sim| {
        let (stream, peer) = with_peer(sim);
        let end = End::new(sim, stream);
        peer.write(b"one\npause\ntwo\n");
        peer.close();
        let heard = end.after(SECOND);
        assert!(heard.lines == ["one", "pause"] && heard.end.is_none());
        end.act(|conn| conn.send("still writing"));
        assert_eq!(end.after(SECOND).drained, 1);
        assert_eq!(peer.read(), b"still writing\n");

        end.act(|conn| conn.resume());
        let heard = end.after(SECOND);
        assert_eq!(heard.lines, ["two"]);
        assert!(matches!(heard.end, Some(DisconnectReason::PeerClosed)));
    });
}

#[test]
fn a_pause_slows_the_peer_down() {
    Sim::explore(5, |sim| {
        let (server, client) = pair(sim);
        let [reader, writer] = [server, client].map(|stream| End::new(sim, stream));
        reader.get(|conn| conn.pause());
        writer.act(|conn| long_lines(512).iter().for_each(|line| conn.send(line)));
        assert!(reader.after(SECOND).lines.is_empty());
        assert_eq!(writer.get(|conn| conn.unsent()), 256 * 1024);
        reader.act(|conn| conn.resume());
        assert!(reader.after(SECOND).lines == long_lines(512));
    });
}

#[test]
fn no_read_timeout_runs_during_a_pause() {
    let limits = ConnOptions::new();
    for limits in [
        limits.idle_timeout(10 * SECOND),
        limits.frame_timeout(10 * SECOND),
    ] {
        Sim::explore(5, |sim| {
            let (stream, peer) = with_peer(sim);
            let end = End::with(sim, stream, limits);
            peer.write(b"begun");
            sim.advance(9 * SECOND);
            end.act(|conn| conn.pause());
            assert!(end.after(60 * SECOND).end.is_none());
            end.act(|conn| conn.resume());
            assert!(end.after(9 * SECOND).end.is_none());
            assert!(matches!(
                end.after(2 * SECOND).end,
                Some(DisconnectReason::Idle)
            ));
        });
    }
}

#[test]
fn a_paused_connection_still_closes_and_still_reports_a_failed_write() {
    Sim::explore(10, |sim| {
        let [(first, peer), (second, resetter)] = [(); 2].map(|()| with_peer(sim));
        let [closed, broken] = [first, second].map(|stream| End::new(sim, stream));
        closed.act(|conn| conn.pause());
        closed.act(|conn| conn.close());
        assert!(matches!(
            closed.after(SECOND).end,
            Some(DisconnectReason::Closed)
        ));
        assert!(peer.is_closed());

        broken.act(|conn| conn.pause());
        broken.act(|conn| long_lines(300).iter().for_each(|line| conn.send(line)));
        sim.advance(SECOND);
        resetter.reset();
        assert!(matches!(
            broken.after(SECOND).end,
            Some(DisconnectReason::Io(_))
        ));
    });
}

#[test]
fn keepalive_is_on_by_default_and_its_period_is_kept_in_range() {
    use crate::rig::{Servant, Serve, engine, pair};
    use qb_runtime::prelude::*;

    let engine = engine(1);
    let seconds_for = |options: ConnOptions| {
        let (stream, mut client) = pair();
        let socket = socket2::Socket::from(stream.as_std().try_clone().unwrap());
        let servant = engine.spawn_on(0, || Servant::new(std::sync::mpsc::channel().0));
        servant.ask(Serve(stream, options)).wait().unwrap();
        client.assert_echoes();
        #[cfg(unix)]
        let period = socket.tcp_keepalive_time().unwrap().as_secs();
        #[cfg(not(unix))]
        let period = 0;
        socket.keepalive().unwrap().then_some(period)
    };
    let period = seconds_for(ConnOptions::new()).unwrap();
    assert!(period == 60 || !cfg!(unix), "{period}");
    for (asked, set) in [
        (42 * SECOND, 42),
        (SECOND / 10, 1),
        (100_000 * SECOND, 32_767),
    ] {
        let period = seconds_for(ConnOptions::new().keepalive(asked)).unwrap();
        assert!(period == set || !cfg!(unix), "{period}");
    }
}
