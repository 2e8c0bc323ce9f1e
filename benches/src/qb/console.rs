//! A client that asks the console for one snapshot after another, as qb-top does. It draws nothing.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::{env, process, thread};

use anyhow::{Context, Result};

pub fn path() -> PathBuf {
    env::temp_dir().join(format!("qb-benches-{}.sock", process::id()))
}

/// Hears of each snapshot that has come.
pub struct Client(Receiver<()>);

impl Client {
    pub fn attach() -> Result<Self> {
        let mut stream = BufReader::new(UnixStream::connect(path())?);
        let (came, snapshots) = mpsc::channel();
        thread::spawn(move || -> io::Result<()> {
            loop {
                stream.get_mut().write_all(b"snapshot\n")?;
                if stream.skip_until(b'\n')? == 0 || came.send(()).is_err() {
                    return Ok(());
                }
            }
        });
        Ok(Self(snapshots))
    }

    /// A run that the console did not watch proves nothing.
    pub fn finish(self) -> Result<()> {
        self.0.recv().context("the console gave no snapshot")
    }
}
