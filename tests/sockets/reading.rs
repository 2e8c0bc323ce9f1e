//! Frames, and input that ends a connection.

use std::io::Write;
use std::net::Shutdown;
use std::time::Duration;

use qb_runtime::net::{ConnOptions, DisconnectReason};

use crate::rig::{engine, next, serve};

const SHORT: Duration = Duration::from_millis(200);

#[test]
fn a_frame_may_be_split_at_any_byte() {
    let engine = engine(1);
    let (mut split, mut pacer) = (
        serve(&engine, ConnOptions::new()),
        serve(&engine, ConnOptions::new()),
    );
    let input = "grüße\r\nsecond\n".as_bytes();
    for at in 0..=input.len() {
        split.client.send(&input[..at]);
        // By its answer, the core has read the first part.
        pacer.client.assert_echoes();
        split.client.send(&input[at..]);
        assert_eq!(
            [split.client.line(), split.client.line()],
            ["grüße", "second"]
        );
    }
}

#[test]
fn the_last_frame_is_answered_after_a_half_close_and_the_end_is_told_once() {
    let engine = engine(1);
    let served = serve(&engine, ConnOptions::new());
    served.client.send("one\nunfinished");
    served.client.socket().shutdown(Shutdown::Write).unwrap();
    assert_eq!(served.client.rest(), "one\nunfinished\n");
    assert!(!engine.shutdown().has_error());
    assert!(matches!(
        Vec::from_iter(served.endings)[..],
        [DisconnectReason::PeerClosed]
    ));
}

#[test]
fn a_frame_past_the_limit_or_garbage_costs_only_its_connection() {
    let engine = engine(1);
    let mut bystander = serve(&engine, ConnOptions::new());
    for (bad, why) in [
        (&b"12345678\n"[..], "read limit of 8 bytes"),
        (b"\xff\xfe\n", "UTF8"),
    ] {
        let served = serve(&engine, ConnOptions::new().read_limit(8));
        served
            .client
            .send([b"1234567\n", bad, b"unseen\n"].concat());
        let reason = next(&served.endings);
        assert!(matches!(reason, DisconnectReason::Protocol(_)));
        assert!(reason.to_string().contains(why), "{reason}");
        assert_eq!(served.client.rest(), "1234567\n");
        bystander.client.assert_echoes();
    }
}

#[test]
fn a_peer_that_trickles_ends_as_idle() {
    let engine = engine(1);
    let mut bystander = serve(&engine, ConnOptions::new());
    for options in [
        ConnOptions::new().idle_timeout(SHORT),
        ConnOptions::new().frame_timeout(SHORT),
    ] {
        let served = serve(&engine, options);
        let reason = (0..3000).find_map(|_| {
            _ = served.client.socket().write(b"x");
            bystander.client.assert_echoes();
            served.endings.recv_timeout(SHORT / 10).ok()
        });
        assert!(matches!(reason, Some(DisconnectReason::Idle)));
    }
}

#[test]
fn silence_between_frames_counts_for_the_idle_timeout_alone() {
    let engine = engine(1);
    let mut patient = serve(&engine, ConnOptions::new().frame_timeout(SHORT));
    patient.client.assert_echoes();
    let strict = serve(&engine, ConnOptions::new().idle_timeout(2 * SHORT));
    assert!(matches!(next(&strict.endings), DisconnectReason::Idle));
    assert_eq!(strict.client.rest(), "");
    patient.client.assert_echoes();
}

#[test]
#[cfg(target_os = "linux")]
fn the_bytes_behind_urgent_data_are_read_without_more_input() {
    use std::ffi::c_int;
    use std::os::fd::AsRawFd;

    use crate::rig::{Servant, Serve, pair};

    const MSG_OOB: c_int = 1;
    unsafe extern "C" {
        fn send(socket: c_int, bytes: *const u8, count: usize, flags: c_int) -> isize;
    }

    let engine = engine(1);
    let (stream, mut client) = pair();
    client.send("before\n");
    // SAFETY: the socket is open, and the pointer is to one byte.
    let sent = unsafe { send(client.socket().as_raw_fd(), b"!".as_ptr(), 1, MSG_OOB) };
    assert_eq!(sent, 1);
    client.send("after\n");
    // All of it waits in the socket before the first read, which stops at the mark.
    let servant = engine.spawn_on(0, || Servant::new(std::sync::mpsc::channel().0));
    servant.send(Serve(stream, ConnOptions::new()));
    assert_eq!([client.line(), client.line()], ["before", "after"]);
    client.assert_echoes();
}
