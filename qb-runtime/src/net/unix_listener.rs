//! A listening Unix socket with its file.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use mio::net::{UnixListener, UnixStream};

use crate::sys::SocketFile;

pub struct UnixListening {
    /// It is removed before the socket closes.
    _file: Option<SocketFile>,
    pub socket: UnixListener,
}

impl UnixListening {
    pub fn bind(path: &Path) -> io::Result<Self> {
        let socket = match UnixListener::bind(path) {
            Err(error) if error.kind() == ErrorKind::AddrInUse && is_stale(path) => {
                fs::remove_file(path)?;
                UnixListener::bind(path)?
            }
            outcome => outcome?,
        };
        // An abstract address has no file.
        Ok(Self {
            _file: SocketFile::at(path).ok(),
            socket,
        })
    }
}

/// Whether this is the socket of a process that has died.
fn is_stale(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket())
        && UnixStream::connect(path)
            .is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
}
