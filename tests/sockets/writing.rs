//! Buffered writes, and closing.

use std::io::BufRead;
use std::net::Shutdown;
use std::time::Duration;

use qb_runtime::net::codec::LinesCodec;
use qb_runtime::net::{
    Conn, ConnOptions, DisconnectReason, Disconnected, Drained, Frame, ReadClosed, Stream,
};
use qb_runtime::prelude::*;

use crate::rig::{MIB, assert_flood, engine, next, numbered, pair, serve};

#[test]
fn a_late_reader_gets_every_byte_after_a_close() {
    let engine = engine(1);
    let (mut served, mut pacer) = (
        serve(&engine, ConnOptions::new()),
        serve(&engine, ConnOptions::new()),
    );
    served.client.send(format!("flood={} close\n", 8 * MIB));
    served.client.0.fill_buf().unwrap();
    pacer.client.assert_echoes();
    // Input that is never read must not turn the close into a reset.
    served.client.send("unwanted\n");
    assert_flood(&served.client.rest(), 8 * MIB);
    assert!(matches!(next(&served.endings), DisconnectReason::Closed));
}

#[test]
fn what_was_sent_outlasts_its_actor_and_holds_up_a_shutdown() {
    let engine = Engine::builder()
        .cores(1)
        .shutdown_timeout(crate::rig::PATIENCE)
        .start()
        .unwrap();
    let served = serve(&engine, ConnOptions::new());
    served.client.send(format!("flood={} stop\n", 8 * MIB));
    served.actor.stopped().wait().unwrap();
    engine.begin_shutdown();
    assert_flood(&served.client.rest(), 8 * MIB);
    assert!(!engine.join().has_error());
}

#[test]
fn a_peer_that_never_reads_ends_as_slow() {
    let engine = engine(1);
    let mut bystander = serve(&engine, ConnOptions::new());
    let past_the_limit = (ConnOptions::new().write_limit(MIB), "");
    let while_closing = (
        ConnOptions::new().close_timeout(Duration::from_millis(50)),
        " close",
    );
    for (options, then) in [past_the_limit, while_closing] {
        let served = serve(&engine, options);
        served.client.send(format!("flood={}{then}\n", 15 * MIB));
        assert!(matches!(next(&served.endings), DisconnectReason::SlowPeer));
        bystander.client.assert_echoes();
    }
}

#[test]
fn frames_arrive_after_our_own_half_close() {
    let engine = engine(1);
    let mut served = serve(&engine, ConnOptions::new());
    served.client.send("last close_write unsent\n");
    assert_eq!(served.client.line(), "last");
    assert_eq!(served.client.0.fill_buf().unwrap(), b"");
    served.client.send("stop\n");
    served
        .actor
        .stopped()
        .timeout(crate::rig::PATIENCE)
        .wait()
        .unwrap();
}

#[event]
struct Pour(Stream);

/// Once its peer has finished asking, it writes 64 MiB in small lines, as fast as the peer takes them.
#[actor]
struct Pump {
    conn: Option<Conn<LinesCodec>>,
    lines: usize,
}

#[actor]
impl Pump {
    #[on]
    fn pour(&mut self, Pour(stream): Pour, ctx: &mut Ctx<Self>) {
        self.conn = Some(ctx.attach_with(
            stream,
            LinesCodec::new(),
            ConnOptions::new().write_limit(MIB),
        ));
    }

    #[on]
    fn request(&self, _: Frame<String>) {}

    #[on]
    fn asked(&mut self, _: ReadClosed) {
        self.fill();
    }

    #[on]
    fn drained(&mut self, _: Drained) {
        self.fill();
    }

    #[on]
    fn gone(&self, gone: Disconnected, ctx: &mut Ctx<Self>) {
        match gone.reason {
            DisconnectReason::Closed => ctx.stop(),
            reason => ctx.fail(reason),
        }
    }

    fn fill(&mut self) {
        let conn = self.conn.unwrap();
        while conn.is_open() && conn.unsent() < MIB / 2 {
            conn.send(numbered(self.lines));
            self.lines += 1;
            if self.lines == 64 * MIB / 16 {
                conn.close();
            }
        }
    }
}

#[test]
fn a_client_that_half_closes_gets_a_reply_of_64_mib_through_a_small_buffer() {
    let (engine, (stream, client)) = (engine(1), pair());
    engine
        .spawn_on(0, || Pump {
            conn: None,
            lines: 0,
        })
        .send(Pour(stream));
    client.send("request\n");
    client.socket().shutdown(Shutdown::Write).unwrap();
    assert_flood(&client.rest(), 64 * MIB);
    assert!(!engine.join().has_error());
}

#[cfg(target_os = "linux")]
#[test]
fn a_write_to_a_closed_peer_is_an_event_and_raises_no_signal() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};

    crate::isolation::isolated(|| {
        let was_raised = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(signal_hook::consts::SIGPIPE, was_raised.clone()).unwrap();
        let (engine, (stream, client)) = (engine(1), pair());
        drop(client);
        engine
            .spawn_on(0, || Pump {
                conn: None,
                lines: 0,
            })
            .send(Pour(stream));
        let failure = engine.join().into_result().unwrap_err().to_string();
        assert!(failure.contains("the connection failed"), "{failure}");
        assert!(!was_raised.load(Ordering::SeqCst));
    });
}

/// Sends 8 MiB as it stops.
#[actor]
struct Farewell(Option<Conn<LinesCodec>>);

#[actor]
impl Farewell {
    #[call]
    fn own(&mut self, stream: Stream, #[ctx] ctx: &mut Ctx<Self>) -> () {
        self.0 = Some(ctx.attach(stream, LinesCodec::new()));
    }

    #[on]
    fn line(&self, _: Frame<String>) {}

    #[on]
    fn gone(&self, _: Disconnected) {}

    #[on_stop]
    fn stop(&mut self) {
        (0..8 * MIB / 16).for_each(|line| self.0.unwrap().send(numbered(line)));
    }
}

#[test]
fn a_shutdown_waits_for_what_on_stop_sends() {
    let builder = Engine::builder().shutdown_timeout(crate::rig::PATIENCE);
    let (engine, (stream, client)) = (builder.cores(1).start().unwrap(), pair());
    let farewell = engine.spawn_on(0, || Farewell(None));
    farewell.own(stream).wait().unwrap();
    engine.begin_shutdown();
    // Until the client reads, the system takes only a part.
    crate::isolation::until(|| engine.stats().actors() == 0);
    assert_flood(&client.rest(), 8 * MIB);
    engine.join().into_result().unwrap();
}

#[test]
fn bytes_that_a_shutdown_cuts_off_are_an_error() {
    let sim = qb_runtime::testkit::Sim::new(0);
    let (stream, _deaf) = crate::sim_rig::with_peer(&sim);
    sim.run(sim.spawn_on(0, || Farewell(None)).own(stream))
        .unwrap();
    let error = sim.shutdown().into_result().unwrap_err().to_string();
    assert!(
        error.contains("bytes that a connection had not sent"),
        "{error}"
    );
}
