//! The connection to an engine's console.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use crate::snapshot::{Snapshot, parse};

const PATIENCE: Duration = Duration::from_secs(30);
const RECONNECT_AFTER: Duration = Duration::from_millis(500);
const MAX_ANSWER_BYTES: u64 = 64 << 20;

/// A snapshot, or why there is none.
pub type Update = io::Result<Snapshot>;

pub struct Client(BufReader<UnixStream>);

impl Client {
    pub fn connect(path: &Path) -> io::Result<Self> {
        let stream = UnixStream::connect(path).map_err(|error| {
            let cure = match error.kind() {
                io::ErrorKind::PermissionDenied => "run qb-top as the engine's user",
                _ => "is an engine running with this path in Builder::console?",
            };
            io::Error::other(format!("cannot open {}: {error}; {cure}", path.display()))
        })?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Self(BufReader::new(stream)))
    }

    /// The next snapshot, as a line of JSON. The engine gives one a second.
    pub fn fetch(&mut self) -> io::Result<String> {
        self.0.get_mut().write_all(b"snapshot\n")?;
        let mut line = String::new();
        match (&mut self.0).take(MAX_ANSWER_BYTES).read_line(&mut line) {
            Ok(_) if line.ends_with('\n') => Ok(line),
            Ok(_) => Err(io::Error::other(
                "the engine gave no whole answer: it may have ended",
            )),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                Err(io::Error::other(format!("no answer came in {PATIENCE:?}")))
            }
            Err(error) => Err(error),
        }
    }
}

/// Fetches snapshots on a thread, and connects again whenever that fails, until the receiver is dropped.
pub fn watch(path: PathBuf) -> Receiver<Update> {
    let (sender, updates) = mpsc::sync_channel(0);
    thread::spawn(move || {
        let mut connected = None;
        loop {
            let client = connected.take().map_or_else(|| Client::connect(&path), Ok);
            let update = client.and_then(|mut client| {
                let snapshot = parse(&client.fetch()?)?;
                connected = Some(client);
                Ok(snapshot)
            });
            if sender.send(update).is_err() {
                return;
            } else if connected.is_none() {
                thread::sleep(RECONNECT_AFTER);
            }
        }
    });
    updates
}
