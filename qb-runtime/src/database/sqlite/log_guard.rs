//! Keeps other processes from deleting the write-ahead log, or resetting its index, while a connection uses them.
//!
//! SQLite does that with POSIX locks, which a process loses when it closes any descriptor of the file, as `fs::copy`
//! does. So the same bytes get a lock of an open file description too, which no other descriptor cancels.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{F_RDLCK, F_UNLCK, F_WRLCK, SEEK_SET, c_int, flock, off_t};
use parking_lot::Mutex;

/// A start and a length.
type Bytes = (off_t, off_t);

const WHOLE_FILE: Bytes = (0, 0);
/// Each file's suffix, with the bytes that SQLite read-locks there for as long as it is connected.
const LOCKS: [(&str, Bytes); 2] = [("", (0x4000_0002, 510)), ("-shm", (128, 1))];

/// Files that stay open while anybody has a lock on them: closing one would cancel the locks of the program's own
/// connections.
static UNUSED: Mutex<Vec<File>> = Mutex::new(Vec::new());

pub struct LogGuard(Vec<File>);

impl LogGuard {
    /// A connection must have read the database in WAL mode.
    pub fn lock(database: &Path) -> io::Result<Self> {
        let (database, mut guard) = (database.canonicalize()?, Self(Vec::new()));
        for (suffix, bytes) in LOCKS {
            let mut path = database.clone().into_os_string();
            path.push(suffix);
            let file = reuse_or_open(path.as_ref())?;
            let locked = fcntl(&file, FcntlArg::F_OFD_SETLK(&request(F_RDLCK, bytes)));
            guard.0.push(file);
            // `EINVAL` is from a kernel that has no such locks.
            if locked != Err(Errno::EINVAL) {
                locked?;
            }
        }
        Ok(guard)
    }

    pub fn unlock(&self) {
        for file in &self.0 {
            _ = fcntl(file, FcntlArg::F_OFD_SETLK(&request(F_UNLCK, WHOLE_FILE)));
        }
    }
}

impl Drop for LogGuard {
    fn drop(&mut self) {
        self.unlock();
        let mut unused = UNUSED.lock();
        unused.append(&mut self.0);
        unused.retain(may_be_locked);
    }
}

fn reuse_or_open(path: &Path) -> io::Result<File> {
    let identity = |file: fs::Metadata| (file.dev(), file.ino());
    let wanted = identity(fs::metadata(path)?);
    let is_wanted = |file: &mut File| file.metadata().is_ok_and(|file| identity(file) == wanted);
    let unused = UNUSED.lock().extract_if(.., is_wanted).next();
    unused.map_or_else(|| File::open(path), Ok)
}

fn may_be_locked(file: &File) -> bool {
    let mut found = request(F_WRLCK, WHOLE_FILE);
    fcntl(file, FcntlArg::F_OFD_GETLK(&mut found)).is_err() || c_int::from(found.l_type) != F_UNLCK
}

fn request(kind: c_int, (start, len): Bytes) -> flock {
    flock {
        l_type: kind as _,
        l_whence: SEEK_SET as _,
        l_start: start,
        l_len: len,
        l_pid: 0,
    }
}
