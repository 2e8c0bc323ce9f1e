//! Input that cannot be handled yet stays with the system.

use std::io::Write;
use std::net::Shutdown;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures_channel::oneshot;
use qb_runtime::Unhandled;
use qb_runtime::net::codec::LinesCodec;
use qb_runtime::net::{Disconnected, Frame, Stream};
use qb_runtime::prelude::*;

use crate::rig::{Client, MIB, engine, pair};

const LINE_BYTES: usize = 1024;

/// Writes until the other end has stopped reading, and returns how many lines it began.
fn write_until_stalled(client: &Client) -> usize {
    client
        .socket()
        .set_write_timeout(Some(Duration::from_millis(300)))
        .unwrap();
    let line = "x".repeat(LINE_BYTES - 1) + "\n";
    let mut written = 0;
    while let Ok(count) = client
        .socket()
        .write(&line.as_bytes()[written % LINE_BYTES..])
    {
        written += count;
        assert!(written < 64 * MIB, "the core never stopped reading");
    }
    client.socket().shutdown(Shutdown::Write).unwrap();
    written.div_ceil(LINE_BYTES)
}

#[event(reply = ())]
struct Attach(Stream);

#[event]
struct Await(oneshot::Receiver<()>);

#[event]
struct Enter(Mode);

enum Mode {
    Postponing,
    StillPostponing,
    Counting,
    Forwarding(Addr<Sink>),
}

/// Stops at the end of its connection.
#[actor]
struct Reader {
    mode: Mode,
    lines: Arc<AtomicUsize>,
}

#[actor(state = self.mode)]
impl Reader {
    #[on]
    fn attach(&self, Attach(stream): Attach, ctx: &mut Ctx<Self>) {
        ctx.attach(stream, LinesCodec::new());
    }

    #[on]
    async fn wait(&mut self, Await(signal): Await) {
        signal.await.unwrap();
    }

    #[on]
    fn enter(&mut self, Enter(mode): Enter) {
        self.mode = mode;
    }

    #[on(Mode::Counting | Mode::Forwarding(_))]
    fn line(&self, _: Frame<String>) {
        self.lines.fetch_add(1, Ordering::Relaxed);
        if let Mode::Forwarding(sink) = self.mode {
            (0..8).for_each(|_| sink.send(Cargo([1; 16])));
        }
    }

    #[on_unhandled]
    fn later(&mut self, event: Unhandled) {
        event.postpone();
    }

    #[on]
    fn gone(&self, _: Disconnected, ctx: &mut Ctx<Self>) {
        ctx.stop();
    }
}

#[event]
struct Cargo(#[expect(dead_code, reason = "it only takes room")] [u64; 16]);

#[event]
struct Block(mpsc::Receiver<()>);

#[actor]
struct Sink;

#[actor]
impl Sink {
    #[on]
    fn cargo(&self, _: Cargo) {}

    #[on]
    fn block(&self, Block(release): Block) {
        _ = release.recv();
    }
}

/// `hold` keeps the reader from its input, and returns what lets it go on.
fn assert_held_back<F: FnOnce()>(
    engine: &Engine,
    mode: Mode,
    hold: impl FnOnce(Addr<Reader>) -> F,
) {
    let ((stream, client), lines) = (pair(), Arc::<AtomicUsize>::default());
    let reader = Reader {
        mode,
        lines: lines.clone(),
    };
    let reader = engine.spawn_on(0, || reader);
    reader.ask(Attach(stream)).wait().unwrap();
    let release = hold(reader);
    let written = write_until_stalled(&client);
    release();
    reader
        .stopped()
        .timeout(crate::rig::PATIENCE)
        .wait()
        .unwrap();
    assert_eq!(lines.load(Ordering::Relaxed), written);
}

#[test]
fn a_busy_actor_holds_its_peer_back() {
    assert_held_back(&engine(1), Mode::Counting, |reader| {
        let (release, signal) = oneshot::channel();
        reader.send(Await(signal));
        || release.send(()).unwrap()
    });
}

#[test]
fn a_postponed_frame_holds_its_peer_back_and_the_end_does_not_overtake_it() {
    assert_held_back(&engine(1), Mode::Postponing, |reader| {
        move || {
            reader.send(Enter(Mode::StillPostponing));
            reader.send(Enter(Mode::Counting));
        }
    });
}

#[test]
fn an_overloaded_core_stops_reading() {
    let engine = engine(2);
    let sink = engine.spawn_on(1, || Sink);
    assert_held_back(&engine, Mode::Forwarding(sink), |_| {
        let (release, blocked) = mpsc::channel::<()>();
        sink.send(Block(blocked));
        || drop(release)
    });
}
