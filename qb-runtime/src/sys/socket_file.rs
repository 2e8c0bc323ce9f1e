//! The file of a listening Unix socket, which the system leaves behind.

use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::{fs, io};

/// Removes the file when it is dropped, unless another listener has put its own there.
pub struct SocketFile {
    /// Absolute, so that it stays right if the working directory changes.
    path: PathBuf,
    identity: (u64, u64),
}

fn identity(path: &Path) -> io::Result<(u64, u64)> {
    fs::symlink_metadata(path).map(|file| (file.dev(), file.ino()))
}

impl SocketFile {
    /// For a socket that has just been bound to `path`.
    pub fn at(path: &Path) -> io::Result<Self> {
        Ok(Self {
            path: path::absolute(path)?,
            identity: identity(path)?,
        })
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if identity(&self.path).is_ok_and(|found| found == self.identity) {
            // The next listener replaces a file that stays.
            _ = fs::remove_file(&self.path);
        }
    }
}
