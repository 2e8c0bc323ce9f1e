use std::io::Write;
use std::net::Shutdown;

use crate::support::servers::{ANY_PORT, Socket, server};
use crate::support::{Process, example, run};

#[test]
fn each_line_reaches_everyone_and_bad_input_costs_only_its_sender() {
    let (mut server, address) = server("chat_tcp", ANY_PORT);
    let [ada, bob, garbled, endless] = [(); 4].map(|()| Socket::connect(&address));
    ada.send("\r\nada\r\nhi\r\n").expect("ada: hi\n");
    garbled.send(b"\xff\n").expect_last("");
    server.stdout.after("left: protocol error");
    endless.send("x".repeat(5000)).expect_last("");
    server.stdout.after("read limit of 4096 bytes");

    bob.send("bob\nhello\x1b[2J\n")
        .0
        .shutdown(Shutdown::Write)
        .unwrap();
    bob.expect_last("bob: hello [2J\n");
    ada.expect("bob: hello [2J\n");
    assert!(server.interrupt().status.success());
    ada.expect_last("");
}

#[test]
fn the_client_rejoins_a_server_that_was_killed_and_restarted() {
    let (mut first, address) = server("chat_tcp", ANY_PORT);
    let mut client = Process::start(&mut example("chat_tcp", &["client", &address]));
    client.stdin().write_all(b"ada\nbefore\n").unwrap();
    client.stdout.after("ada: before");
    first.kill();
    client.stderr.after("reconnecting");
    client.stdin().write_all(b"meanwhile\n").unwrap();
    let _second = server("chat_tcp", &address);
    let finished = client.finish();
    assert!(finished.status.success());
    assert_eq!(finished.stdout, "ada: before\nada: meanwhile\n");
}

#[test]
fn an_address_that_is_taken_is_an_error() {
    let (_first, address) = server("chat_tcp", ANY_PORT);
    let second = run("chat_tcp", &["server", &address]);
    assert!(!second.status.success());
    assert!(
        second
            .stderr
            .contains(&format!("cannot listen on {address}")),
        "{second:?}"
    );
}
