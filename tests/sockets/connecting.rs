//! Listening and connecting.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, TcpListener, ToSocketAddrs};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, RwLock};
use std::time::Duration;

use qb_runtime::net::{self, AcceptFailed, Accepted, ConnOptions, DisconnectReason, Listener};
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{AskErrorKind, EngineHandle};

use crate::rig::{Client, PATIENCE, Servant, Serve, engine, next, pair};

#[event(reply = io::Result<Listener>)]
pub struct Listen(pub String);

#[actor]
pub struct Door(Sender<io::Result<Accepted>>);

#[actor]
impl Door {
    #[on]
    fn listen(&self, Listen(address): Listen, ctx: &mut Ctx<Self>) -> io::Result<Listener> {
        ctx.listen(address)
    }

    #[on]
    fn accepted(&self, client: Accepted) {
        _ = self.0.send(Ok(client));
    }

    #[on]
    fn failed(&self, failed: AcceptFailed) {
        _ = self.0.send(Err(failed.error));
    }
}

pub fn door(engine: &EngineHandle) -> (Addr<Door>, Receiver<io::Result<Accepted>>) {
    let (tell, arrivals) = mpsc::channel();
    (engine.spawn_on(0, || Door(tell)), arrivals)
}

pub fn listen(door: Addr<Door>, address: impl ToString) -> io::Result<Listener> {
    door.ask(Listen(address.to_string())).wait().unwrap()
}

#[test]
fn a_stream_is_made_by_address_or_name_and_attached_on_another_core() {
    let engine = engine(2);
    let (door, arrivals) = door(&engine);
    let has_ipv6 = TcpListener::bind("[::1]:0").is_ok();
    for host in ["127.0.0.1", "localhost"]
        .into_iter()
        .chain(has_ipv6.then_some("[::1]"))
    {
        let listener = listen(door, format!("{host}:0")).unwrap();
        let address = format!("{host}:{}", listener.local_addr().port());
        let stream = net::connect(address).timeout(PATIENCE).wait().unwrap();
        let accepted = next(&arrivals).unwrap();
        assert_eq!(
            (accepted.peer, accepted.listener),
            (stream.local_addr().unwrap(), listener)
        );
        assert!(stream.as_std().nodelay().unwrap() && accepted.stream.as_std().nodelay().unwrap());

        let servant = engine.spawn_on(1, || Servant::new(mpsc::channel().0));
        servant.send(Serve(accepted.stream, ConnOptions::new()));
        stream.as_std().set_nonblocking(false).unwrap();
        Client::new(stream.as_std().try_clone().unwrap()).assert_echoes();
    }
}

#[test]
fn a_port_is_taken_until_its_listener_closes_or_its_actor_ends() {
    // Alone, because a process that another test starts would hold the port for a moment.
    crate::isolation::isolated(|| {
        let engine = engine(1);
        let (door, _arrivals) = door(&engine);
        let listener = listen(door, "127.0.0.1:0").unwrap();
        let address = listener.local_addr();
        let taken = listen(door, address).unwrap_err();
        assert_eq!(taken.kind(), ErrorKind::AddrInUse);
        assert!(taken.to_string().contains(&address.to_string()));
        listener.close();
        listen(door, address).unwrap();
        door.stop();
        door.stopped().wait().unwrap();

        let refused = net::connect(address).wait().unwrap_err();
        assert_eq!(refused.kind(), AskErrorKind::Refused);
        let source = refused
            .source()
            .unwrap()
            .downcast_ref::<io::Error>()
            .unwrap();
        assert_eq!(source.kind(), ErrorKind::ConnectionRefused);
    });
}

/// A name whose lookup is this closure.
struct Name<F>(F);

impl<F: Fn() -> SocketAddr> ToSocketAddrs for Name<F> {
    type Iter = std::iter::Once<SocketAddr>;

    fn to_socket_addrs(&self) -> io::Result<Self::Iter> {
        Ok(std::iter::once(self.0()))
    }
}

#[track_caller]
fn assert_connects(to: impl ToSocketAddrs + Send + 'static, listener: &TcpListener) {
    let stream = net::connect(to).timeout(PATIENCE).wait().unwrap();
    assert_eq!(listener.accept().unwrap().1, stream.local_addr().unwrap());
}

#[test]
fn a_name_does_not_wait_for_blocking_work_nor_an_address_for_lookups() {
    // Alone, because it takes all the helper threads of its process.
    crate::isolation::isolated(|| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let (ip, port) = (Ipv4Addr::LOCALHOST, address.port());

        let (gate, (tell, begun)) = (Arc::new(RwLock::new(())), mpsc::channel());
        let _closed = gate.write().unwrap();
        let shared_gate = gate.clone();
        let block = move || {
            tell.send(()).unwrap();
            drop(shared_gate.read());
            address
        };
        let jobs = ask::all((0..64).map(|_| ask::blocking(block.clone())));
        std::thread::spawn(|| jobs.wait());
        (0..64).for_each(|_| next(&begun));
        assert_connects(("localhost", port), &listener);

        let lookups = ask::all((0..64).map(|_| net::connect(Name(block.clone()))));
        std::thread::spawn(|| lookups.wait());
        (0..64).for_each(|_| next(&begun));
        assert_connects(address, &listener);
        assert_connects(SocketAddrV4::new(ip, port), &listener);
        assert_connects((address.ip(), port), &listener);
        assert_connects((ip, port), &listener);
        assert_connects(&*vec![address].leak(), &listener);
        assert_connects(address.to_string(), &listener);
        assert_connects(&*address.to_string().leak(), &listener);
        assert_connects(("127.0.0.1", port), &listener);
        assert_connects((ip.to_string(), port), &listener);
    });
}

#[test]
fn a_panic_in_a_lookup_fails_the_ask() {
    let connect = net::connect(Name(|| panic!("planted")));
    let error = connect.timeout(PATIENCE).wait().unwrap_err();
    assert_eq!(error.kind(), AskErrorKind::Failed);
    assert!(error.to_string().contains("planted"), "{error}");
}

#[test]
fn an_address_without_a_port_is_an_error() {
    let engine = engine(1);
    assert_eq!(
        listen(door(&engine).0, "127.0.0.1").unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
    let error = net::connect("127.0.0.1").wait().unwrap_err().to_string();
    assert!(error.contains("cannot resolve"), "{error}");
}

#[test]
fn the_simulator_refuses_a_real_stream() {
    let sim = Sim::new(0);
    let ((stream, _client), (tell, endings)) = (pair(), mpsc::channel());
    sim.spawn_on(0, || Servant::new(tell))
        .send(Serve(stream, ConnOptions::new()));
    sim.advance(Duration::from_secs(1));
    let Ok(DisconnectReason::Io(error)) = endings.try_recv() else {
        panic!("the stream was attached");
    };
    let error = error.to_string();
    assert!(error.contains("no sockets but its own"), "{error}");
}
