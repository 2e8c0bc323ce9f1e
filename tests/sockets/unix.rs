//! Unix sockets.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::net::Shutdown;
use std::os::unix::net as std_net;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};

use qb_runtime::AskErrorKind;
use qb_runtime::EngineHandle;
use qb_runtime::net::{self, ConnOptions, DisconnectReason, Stream, UnixAccepted, UnixListener};
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;

use crate::rig::{MIB, PATIENCE, Servant, Serve, assert_flood, engine, next};
use crate::sim_rig::{End, SECOND};

#[actor]
struct Door(Sender<DisconnectReason>);

#[actor]
impl Door {
    #[call]
    fn listen(&self, path: PathBuf, #[ctx] ctx: &mut Ctx<Self>) -> io::Result<UnixListener> {
        ctx.listen_unix(path)
    }

    #[call]
    fn close(&self, listener: UnixListener) -> () {
        listener.close();
    }

    #[on]
    fn admit(&self, client: UnixAccepted, ctx: &mut Ctx<Self>) {
        let servant = ctx.spawn(Servant::new(self.0.clone()));
        servant.send(Serve(client.stream, ConnOptions::new()));
    }
}

fn door(engine: &EngineHandle) -> (Addr<Door>, Receiver<DisconnectReason>) {
    let (tell, endings) = mpsc::channel();
    (engine.spawn(Door(tell)), endings)
}

#[test]
fn a_client_gets_frames_a_long_answer_and_the_end() {
    let (engine, folder) = (engine(2), tempfile::tempdir().unwrap());
    let (path, (door, endings)) = (folder.path().join("socket"), door(&engine));
    door.listen(path.clone()).wait().unwrap().unwrap();
    let mut client = std_net::UnixStream::connect(&path).unwrap();
    client.set_read_timeout(Some(PATIENCE)).unwrap();
    writeln!(client, "flood={MIB}").unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    assert_flood(&io::read_to_string(client).unwrap(), MIB);
    assert!(matches!(next(&endings), DisconnectReason::PeerClosed));
    engine.shutdown();
    assert!(!path.exists());
}

#[test]
fn connecting_gives_a_stream_without_ip_addresses_or_says_why_not() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let error = net::connect_unix(&path).wait().unwrap_err();
    assert_eq!(error.kind(), AskErrorKind::Refused);
    assert!(
        error.to_string().contains(path.to_str().unwrap()),
        "{error}"
    );

    let listener = std_net::UnixListener::bind(&path).unwrap();
    let stream = net::connect_unix(&path).wait().unwrap();
    assert!(stream.try_as_std().is_none());
    assert_eq!(
        stream.peer_addr().unwrap_err().kind(),
        ErrorKind::Unsupported
    );
    stream.try_as_unix().unwrap().write_all(b"hello").unwrap();
    drop(stream);
    assert_eq!(
        io::read_to_string(listener.accept().unwrap().0).unwrap(),
        "hello"
    );
}

#[test]
fn a_write_to_a_closed_peer_is_an_error() {
    let (engine, (tell, endings)) = (engine(1), mpsc::channel());
    let (ours, mut theirs) = std_net::UnixStream::pair().unwrap();
    theirs.write_all(b"echo\n").unwrap();
    drop(theirs);
    let serve = Serve(Stream::from_unix(ours).unwrap(), ConnOptions::new());
    engine.spawn_on(0, || Servant::new(tell)).send(serve);
    assert!(matches!(next(&endings), DisconnectReason::Io(_)));
}

#[test]
fn only_a_dead_socket_is_replaced_and_only_our_own_is_removed() {
    let (engine, folder) = (engine(1), tempfile::tempdir().unwrap());
    let (path, (door, _endings)) = (folder.path().join("socket"), door(&engine));
    let listen = || door.listen(path.clone()).wait().unwrap();

    fs::write(&path, "precious").unwrap();
    assert_eq!(listen().unwrap_err().kind(), ErrorKind::AddrInUse);
    assert_eq!(fs::read(&path).unwrap(), b"precious");
    fs::remove_file(&path).unwrap();

    // Bound and not listening, it refuses as a dead process's does, even if another test's fork has inherited it.
    let dead = socket2::Socket::new(socket2::Domain::UNIX, socket2::Type::STREAM, None).unwrap();
    dead.bind(&socket2::SockAddr::unix(&path).unwrap()).unwrap();
    drop(dead);
    let first = listen().unwrap();
    assert_eq!(listen().unwrap_err().kind(), ErrorKind::AddrInUse);

    fs::remove_file(&path).unwrap();
    let second = listen().unwrap();
    door.close(first).wait().unwrap();
    assert!(path.exists());
    door.close(second).wait().unwrap();
    assert!(!path.exists());

    let long = door.listen(folder.path().join("x".repeat(200))).wait();
    assert!(
        long.unwrap()
            .unwrap_err()
            .to_string()
            .contains("cannot listen on")
    );
}

#[test]
fn the_simulator_has_them_without_a_file() {
    Sim::explore(10, |sim| {
        let path = PathBuf::from("/no/such/folder/socket");
        assert!(sim.run(net::connect_unix(&path)).is_err());
        let (door, _endings) = door(sim);
        sim.run(door.listen(path.clone())).unwrap().unwrap();
        assert!(sim.run(door.listen(path.clone())).unwrap().is_err());
        let client = End::new(sim, sim.run(net::connect_unix(&path)).unwrap());
        client.act(|conn| conn.send("hello close"));
        let heard = client.after(SECOND);
        assert_eq!(heard.lines, ["hello"]);
        assert!(matches!(heard.end, Some(DisconnectReason::PeerClosed)));
    });
}
