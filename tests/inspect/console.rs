//! The console's socket, and clients that misbehave.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use qb_runtime::StartError;
use qb_runtime::prelude::*;
use serde_json::Value;

use crate::actors::*;
use crate::support::*;

fn with_path(test: impl FnOnce(PathBuf) + Send + 'static) {
    within_patience("console", || {
        let directory = tempfile::tempdir().unwrap();
        test(directory.path().join("qb.sock"));
    });
}

fn start(path: &Path) -> Result<Engine, StartError> {
    Engine::builder()
        .cores(1)
        .shutdown_timeout(ms(1))
        .console(path)
        .start()
}

fn client(path: &Path, text: &[u8]) -> BufReader<UnixStream> {
    let mut stream = UnixStream::connect(path).unwrap();
    stream.write_all(text).unwrap();
    BufReader::new(stream)
}

fn read(client: &mut BufReader<UnixStream>) -> Value {
    serde_json::from_str(&client.lines().next().unwrap().unwrap()).unwrap()
}

#[test]
fn only_the_owner_can_open_the_socket_and_it_goes_with_the_engine() {
    with_path(|path| {
        let engine = start(&path).unwrap();
        assert_eq!(
            fs::metadata(&path).unwrap().permissions().mode() & 0o777,
            0o600
        );
        let slow = engine.reserve().name("slow").spawn(|| Subject);
        slow.send(Nap);
        let mut client = client(&path, b"\r\n Snapshot\r\n");
        let mut snapshot = read(&mut client);
        while snapshot["actors"][0]["event"] != "Nap" {
            client.get_mut().write_all(b"snapshot\n").unwrap();
            snapshot = read(&mut client);
        }
        assert_eq!(snapshot["actors"][0]["id"], slow.id().to_string());
        assert_eq!(snapshot["actors"][0]["name"], "slow");
        drop(engine);
        assert!(!path.exists());
        assert_eq!(client.read(&mut [0]).unwrap(), 0);
    });
}

#[test]
fn a_stale_socket_is_replaced_and_nothing_else_is() {
    with_path(|path| {
        drop(UnixListener::bind(&path).unwrap());
        // A process that another test starts holds a copy of that listener for a moment.
        crate::isolation::until(|| UnixStream::connect(&path).is_err());
        let engine = start(&path).unwrap();
        assert_contains(start(&path).unwrap_err(), "a running program listens there");
        assert_eq!(read(&mut client(&path, b"snapshot\n"))["version"], 1);

        fs::remove_file(&path).unwrap();
        fs::write(&path, "notes").unwrap();
        drop(engine);
        assert_contains(start(&path).unwrap_err(), "something other than a socket");
        assert_eq!(fs::read_to_string(&path).unwrap(), "notes");
        assert_contains(
            start(&path.with_file_name("no/such.sock")).unwrap_err(),
            "no/such.sock",
        );
    });
}

#[test]
fn silent_slow_and_garbled_clients_hold_up_neither_others_nor_the_shutdown() {
    with_path(|path| {
        let engine = start(&path).unwrap();
        // Together these names make an answer that no socket buffer holds.
        let name = "\x01".repeat(2000);
        let actors: Vec<_> = (0..100)
            .map(|_| engine.reserve().name(name.as_str()).spawn(|| Subject))
            .collect();
        ask::all(actors.iter().map(|actor| actor.started()))
            .wait()
            .unwrap();

        let _silent: Vec<_> = (0..50).map(|_| client(&path, b"snap")).collect();
        for garbage in [
            &b"\xff\x00\n"[..],
            &[b'x'; 1000],
            &[b'\n'; 1000],
            b"GET / HTTP/1.1\r\n",
        ] {
            let read = client(&path, garbage).read(&mut [0]);
            assert!(!matches!(read, Ok(1..)));
        }
        drop(client(&path, b"snapshot\n"));
        let mut slow = client(&path, &b"snapshot\n".repeat(100));
        let first = read(&mut client(&path, b"snapshot\n"));
        let second = read(&mut client(&path, b"snapshot\n"));
        let uptime = |snapshot: &Value| snapshot["uptime_seconds"].as_f64().unwrap();
        assert!(uptime(&second) - uptime(&first) >= 1.0);
        assert!(uptime(&read(&mut slow)) < uptime(&second));
        engine.shutdown().into_result().unwrap();
    });
}
