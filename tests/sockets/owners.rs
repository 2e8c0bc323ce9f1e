//! Sockets end with the value that made them, and share their core fairly.

use std::io::Write;
use std::sync::mpsc;
use std::thread;

use qb_runtime::net::codec::LinesCodec;
use qb_runtime::net::{Conn, ConnOptions, Stream};
use qb_runtime::prelude::*;
use qb_runtime::{Exit, OnPanic};

use crate::rig::{PATIENCE, Servant, Serve, engine, pair, serve};

static_assertions::assert_impl_all!(Stream: Send);
static_assertions::assert_impl_all!(Conn<LinesCodec>: Copy);
static_assertions::assert_not_impl_any!(Conn<LinesCodec>: Send, Sync);

#[test]
fn a_panic_closes_its_own_connection_and_no_other() {
    let engine = Engine::builder()
        .cores(1)
        .on_panic(OnPanic::StopActor)
        .start()
        .unwrap();
    let (doomed, mut bystander) = (
        serve(&engine, ConnOptions::new()),
        serve(&engine, ConnOptions::new()),
    );
    doomed.client.send("before\npanic\nafter\n");
    assert_eq!(doomed.client.rest(), "before\n");
    assert!(matches!(
        doomed.actor.stopped().wait().unwrap(),
        Exit::Failed(_)
    ));
    bystander.client.assert_echoes();
}

#[test]
fn a_restarted_actor_hears_nothing_of_the_old_connection() {
    let (engine, (tell, endings)) = (engine(1), mpsc::channel());
    let actor = engine.supervise(Restart::on_failure(), move || Servant::new(tell.clone()));
    let (stream, old) = pair();
    actor.send(Serve(stream, ConnOptions::new()));
    old.send("panic\npanic\n");
    assert_eq!(old.rest(), "");
    let (stream, mut new) = pair();
    actor.send(Serve(stream, ConnOptions::new()));
    new.assert_echoes();
    assert_eq!(engine.stats().restarts(), 1);
    assert!(endings.try_recv().is_err());
}

#[event]
struct Again;

#[actor]
struct Spinner;

#[actor]
impl Spinner {
    #[on]
    fn again(&self, _: Again, ctx: &mut Ctx<Self>) {
        ctx.addr().send(Again);
    }
}

#[test]
fn an_actor_that_messages_itself_for_ever_starves_no_socket() {
    let engine = engine(1);
    let spinner = engine.spawn(Spinner);
    spinner.send(Again);
    let mut served = serve(&engine, ConnOptions::new());
    (0..20).for_each(|_| served.client.assert_echoes());
    spinner.kill();
}

#[test]
fn a_peer_that_sends_for_ever_starves_no_socket_ask_or_shutdown() {
    let engine = Engine::builder()
        .cores(1)
        .shutdown_timeout(60 * PATIENCE)
        .start()
        .unwrap();
    let hose = serve(&engine, ConnOptions::new()).client;
    let hose = thread::spawn(move || {
        while hose
            .socket()
            .write_all(&b"close_write\n".repeat(1000))
            .is_ok()
        {}
    });
    for _ in 0..10 {
        serve(&engine, ConnOptions::new()).client.assert_echoes();
    }
    assert!(!engine.shutdown().has_error());
    hose.join().unwrap();
}

#[test]
fn a_core_that_sleeps_in_its_poller_loses_no_wake_up() {
    let engine = engine(1);
    let mut served = serve(&engine, ConnOptions::new());
    let mut gaps = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        thread::sleep(std::time::Duration::from_micros(gaps.u64(..100)));
        if gaps.bool() {
            served.client.assert_echoes();
        } else {
            served.actor.started().timeout(PATIENCE).wait().unwrap();
        }
    }
}
