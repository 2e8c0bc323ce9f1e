//! TLS over loopback, against rustls's own blocking streams.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use qb_runtime::net::{ConnOptions, DisconnectReason, Stream};
use qb_runtime::prelude::*;
use rustls::{ClientConnection, ServerConnection, StreamOwned};

use crate::certificates::{Authority, NAME};
use crate::rig::{MIB, Servant, Serve, assert_flood, engine, next, pair};

type TlsClient = StreamOwned<ClientConnection, TcpStream>;

fn attach(engine: &Engine, stream: Stream, options: ConnOptions) -> Receiver<DisconnectReason> {
    let (tell, endings) = mpsc::channel();
    engine
        .spawn_on(0, || Servant::new(tell))
        .send(Serve(stream, options));
    endings
}

fn serve(engine: &Engine, options: ConnOptions) -> (TlsClient, Receiver<DisconnectReason>) {
    let (authority, (stream, client)) = (Authority::new(), pair());
    let stream = stream
        .tls_server(Arc::new(authority.issue().server(None)))
        .unwrap();
    let session = ClientConnection::new(Arc::new(authority.client()), NAME.try_into().unwrap());
    let client = StreamOwned::new(session.unwrap(), client.0.into_inner());
    (client, attach(engine, stream, options))
}

#[test]
fn a_long_answer_is_flushed_and_ends_with_close_notify() {
    let engine = engine(1);
    let (mut client, endings) = serve(&engine, ConnOptions::new());
    writeln!(client, "flood={} close", 2 * MIB).unwrap();
    assert_flood(&io::read_to_string(client).unwrap(), 2 * MIB);
    assert!(matches!(next(&endings), DisconnectReason::Closed));
}

#[test]
fn a_peer_that_says_goodbye_and_leaves_at_once_has_closed_cleanly() {
    let engine = engine(1);
    for _ in 0..20 {
        let (mut client, endings) = serve(&engine, ConnOptions::new());
        client.conn.complete_io(&mut client.sock).unwrap();
        client.write_all(b"hello\n").unwrap();
        client.read_exact(&mut [0; 6]).unwrap();
        client.conn.send_close_notify();
        client.flush().unwrap();
        drop(client);
        let reason = next(&endings);
        assert!(matches!(reason, DisconnectReason::PeerClosed), "{reason}");
    }
}

#[test]
fn a_stream_that_is_cut_short_is_no_clean_end_and_its_rest_is_no_frame() {
    let engine = engine(1);
    let (mut client, endings) = serve(&engine, ConnOptions::new());
    client.write_all(b"whole\npart").unwrap();
    client.sock.shutdown(Shutdown::Write).unwrap();
    assert_eq!(io::read_to_string(client).unwrap(), "whole\n");
    let reason = next(&endings);
    assert!(
        matches!(&reason, DisconnectReason::Io(error) if error.kind() == ErrorKind::UnexpectedEof)
    );
}

#[test]
fn a_slow_peer_is_dropped_and_can_tell_that_it_has_not_had_all() {
    let engine = engine(1);
    let (mut client, endings) = serve(&engine, ConnOptions::new().write_limit(64 * 1024));
    writeln!(client, "flood={}", 16 * MIB).unwrap();
    assert!(matches!(next(&endings), DisconnectReason::SlowPeer));
    assert!(io::read_to_string(client).is_err());
}

#[test]
fn a_shutdown_ends_with_close_notify() {
    let engine = engine(1);
    let (mut client, _endings) = serve(&engine, ConnOptions::new());
    client.write_all(b"hello\n").unwrap();
    client.read_exact(&mut [0; 6]).unwrap();
    assert!(engine.shutdown().is_complete());
    assert_eq!(io::read_to_string(client).unwrap(), "");
}

#[test]
fn an_actor_is_the_client_of_a_blocking_server() {
    let (engine, authority, (stream, server)) = (engine(1), Authority::new(), pair());
    let stream = stream
        .tls_client(Arc::new(authority.client()), "127.0.0.1")
        .unwrap();
    assert!(stream.try_as_std().is_some());
    let endings = attach(&engine, stream, ConnOptions::new());
    let session = ServerConnection::new(Arc::new(authority.issue().server(None))).unwrap();
    let mut server = StreamOwned::new(session, server.0.into_inner());
    server.write_all(b"hello close\n").unwrap();
    let lines: io::Result<Vec<_>> = BufReader::new(server).lines().collect();
    assert_eq!(lines.unwrap(), ["hello"]);
    assert!(matches!(next(&endings), DisconnectReason::Closed));
}

#[test]
fn early_data_a_name_with_a_port_and_a_second_layer_are_errors() {
    let mut eager = Authority::new().issue().server(None);
    eager.max_early_data_size = 1024;
    let error = pair().0.tls_server(Arc::new(eager)).unwrap_err();
    assert!(error.to_string().contains("max_early_data_size"), "{error}");

    let config = Arc::new(Authority::new().client());
    let error = pair()
        .0
        .tls_client(config.clone(), "localhost:443")
        .unwrap_err();
    assert!(error.to_string().contains("without a port"), "{error}");
    let once = pair().0.tls_client(config.clone(), NAME).unwrap();
    assert_eq!(
        once.tls_client(config, NAME).unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
}
