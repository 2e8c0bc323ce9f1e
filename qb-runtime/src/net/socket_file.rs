//! A listening Unix socket and its file, which the system leaves behind.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{self, Path, PathBuf};

use mio::net::{UnixListener, UnixStream};

pub struct SocketFile {
    pub socket: UnixListener,
    path: PathBuf,
    identity: Option<(u64, u64)>,
}

impl SocketFile {
    pub fn bind(path: &Path) -> io::Result<Self> {
        // It stays right if the working directory changes.
        let absolute = path::absolute(path)?;
        let socket = match UnixListener::bind(path) {
            Err(error) if error.kind() == ErrorKind::AddrInUse && is_stale(path) => {
                fs::remove_file(path)?;
                UnixListener::bind(path)?
            }
            outcome => outcome?,
        };
        Ok(Self {
            socket,
            path: absolute,
            identity: identity(path),
        })
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        // Another listener may have put its own file there. One that cannot be removed is stale for the next.
        if self.identity.is_some() && identity(&self.path) == self.identity {
            _ = fs::remove_file(&self.path);
        }
    }
}

/// Whether this is the socket of a process that has died.
fn is_stale(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket())
        && UnixStream::connect(path)
            .is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    let file = fs::symlink_metadata(path).ok()?;
    Some((file.dev(), file.ino()))
}
