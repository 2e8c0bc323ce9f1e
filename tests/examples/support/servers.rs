//! The example servers and NATS, and a plain client.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::{PATIENCE, Process, example, tool};

pub const ANY_PORT: &str = "127.0.0.1:0";

/// Starts the server of an example, and gives the address that it bound.
pub fn server(name: &str, address: &str) -> (Process, String) {
    let mut server = Process::start(&mut example(name, &["server", address]));
    let address = server.stdout.after("listening on ");
    (server, address)
}

/// Starts a NATS server and gives its address, or `None` if the test is skipped.
pub fn nats_server() -> Option<(Process, String)> {
    let mut server =
        Process::start(tool("nats-server")?.args(["--addr", "127.0.0.1", "--port", "-1"]));
    let address = server.stderr.after("client connections on ");
    Some((server, address))
}

pub struct Socket(pub TcpStream);

impl Socket {
    pub fn connect(address: &str) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(stream)
    }

    pub fn send(&self, bytes: impl AsRef<[u8]>) -> &Self {
        (&self.0).write_all(bytes.as_ref()).unwrap();
        self
    }

    #[track_caller]
    pub fn expect(&self, text: &str) {
        let mut bytes = vec![0; text.len()];
        (&self.0).read_exact(&mut bytes).unwrap();
        assert_eq!(String::from_utf8_lossy(&bytes), text);
    }

    #[track_caller]
    pub fn expect_last(&self, text: &str) {
        assert_eq!(std::io::read_to_string(&self.0).unwrap(), text);
    }
}
