//! `engine.serve`, with axum.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{future, thread};

use axum::Router;
use axum::routing::get;
use qb_runtime::prelude::*;
use qb_runtime::serve::{Listener, Stop};
use tokio::sync::Semaphore;

use crate::on_cores::{Clerk, ClerkCalls, builder};
use crate::support::{PATIENCE, assert_in_order};

fn bind() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

fn send(address: SocketAddr) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    stream
}

fn body(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer.split_once("\r\n\r\n").unwrap().1.to_owned()
}

/// Answers with the name of its thread.
async fn name_the_core(listener: Listener, stop: Stop) -> io::Result<()> {
    let routes = Router::new().route(
        "/",
        get(async || thread::current().name().unwrap().to_owned()),
    );
    axum::serve(listener, routes)
        .with_graceful_shutdown(stop)
        .await
}

#[test]
fn connections_are_shared_evenly_and_servers_keep_join_waiting() {
    let (engine, (listener, address)) = (builder().cores(3).start().unwrap(), bind());
    engine.serve(listener, name_the_core).unwrap();
    let (handle, joined) = (engine.clone(), thread::spawn(|| engine.join()));
    let mut cores = Vec::from_iter([(); 9].map(|()| send(address)).map(body));
    cores.sort();
    assert_eq!(
        cores,
        [0, 0, 0, 1, 1, 1, 2, 2, 2].map(|core| format!("qb-core-{core}"))
    );
    handle.begin_shutdown();
    joined.join().unwrap().into_result().unwrap();
    assert!(TcpStream::connect(address).is_err());
    let refused = handle.serve(bind().0, name_the_core).unwrap_err();
    assert_in_order(&refused.to_string(), &["shutting down"]);
}

#[test]
fn an_open_request_can_ask_after_the_shutdown_has_begun() {
    let (engine, (listener, address)) = (
        builder().shutdown_timeout(PATIENCE).start().unwrap(),
        bind(),
    );
    let clerks = engine
        .entities("clerks")
        .start(|_| Clerk::default())
        .unwrap();
    let ((tell, has_arrived), gate) = (mpsc::channel(), Arc::new(Semaphore::new(0)));
    let its_gate = gate.clone();
    let handler = async move || {
        tell.send(()).unwrap();
        _ = its_gate.acquire().await;
        let cores = ask::all((0..8).map(|key| clerks.get(key).core())).await;
        cores
            .map(|cores| cores.len().to_string())
            .map_err(|error| error.to_string())
    };
    let routes = Router::new().route("/", get(handler));
    let serve = move |listener, stop: Stop| {
        let gate = gate.clone();
        axum::serve(listener, routes.clone()).with_graceful_shutdown(async move {
            stop.await;
            gate.close();
        })
    };
    engine.serve(listener, serve).unwrap();
    let clients = [(); 2].map(|()| send(address));
    has_arrived.iter().take(2).for_each(drop);
    engine.shutdown().into_result().unwrap();
    assert_eq!(clients.map(body), ["8", "8"]);
}

#[test]
fn a_server_that_ignores_its_stop_is_cut_off_and_reported() {
    let engine = builder()
        .shutdown_timeout(Duration::from_millis(100))
        .start()
        .unwrap();
    engine
        .serve(bind().0, |_, _| future::pending::<io::Result<()>>())
        .unwrap();
    let error = engine.shutdown().into_result().unwrap_err();
    assert_in_order(
        &error.to_string(),
        &["a server had not ended 50ms", "`Stop`"],
    );
}

#[test]
fn a_server_that_fails_is_reported_and_leaves_its_connections_to_the_others() {
    let (tell, failures) = mpsc::channel();
    let engine = builder()
        .cores(3)
        .on_failure(move |failure| _ = tell.send(failure.to_string()))
        .start()
        .unwrap();
    let ((listener, address), calls) = (bind(), AtomicUsize::new(0));
    let serve = move |listener, stop| {
        let call = calls.fetch_add(1, SeqCst);
        assert_ne!(call, 0, "no routes");
        async move {
            match call {
                1 => Err(io::Error::other("no certificate")),
                _ => name_the_core(listener, stop).await,
            }
        }
    };
    engine.serve(listener, serve).unwrap();
    let clients = [(); 6].map(|()| send(address));
    let failures = String::from_iter(failures.iter().take(2));
    assert!(
        failures.contains("no routes") && failures.contains("no certificate"),
        "{failures}"
    );
    let cores = clients.map(body);
    assert!(cores.iter().all(|core| *core == cores[0]), "{cores:?}");
    assert_eq!(engine.shutdown().failures().len(), 2);
}

#[test]
fn when_no_server_has_started_the_engine_ends_with_the_cause() {
    let engine = builder().start().unwrap();
    let _keeps_it_running = engine.spawn(Clerk::default());
    engine
        .serve(bind().0, async |_, _| Err("no certificate"))
        .unwrap();
    let error = engine.join().into_result().unwrap_err();
    assert_in_order(
        &error.to_string(),
        &["its server has ended", "no certificate"],
    );

    let plain = Engine::builder().cores(1).start().unwrap();
    let refused = plain.serve(bind().0, name_the_core).unwrap_err();
    assert_in_order(&refused.to_string(), &["tokio_on_cores()"]);
}

#[cfg(target_os = "linux")]
#[test]
fn without_descriptors_clients_wait_and_the_cause_is_reported() {
    crate::isolation::isolated(|| {
        rlimit::Resource::NOFILE.set(128, 128).unwrap();
        let (tell, failures) = mpsc::channel();
        let engine = builder()
            .on_failure(move |failure| _ = tell.send(failure.to_string()))
            .start()
            .unwrap();
        let ((listener, address), gate) = (bind(), Arc::new(Semaphore::new(0)));
        let its_gate = gate.clone();
        let serve = move |listener, stop| {
            let gate = its_gate.clone();
            async move {
                _ = gate.acquire().await;
                name_the_core(listener, stop).await
            }
        };
        engine.serve(listener, serve).unwrap();
        let clients = [(); 4].map(|()| send(address));
        let ballast = Vec::from_iter(std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()));
        gate.close();
        assert_in_order(&failures.recv().unwrap(), &["cannot accept", "ulimit -n"]);
        drop(ballast);
        assert!(
            clients
                .map(body)
                .iter()
                .all(|core| core.starts_with("qb-core-"))
        );
        engine.shutdown().into_result().unwrap();
    });
}
