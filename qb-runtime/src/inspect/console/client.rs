//! One connection to the console. It holds one request or one answer at a time, and never waits.

use std::io::{self, ErrorKind, Read, Write};
use std::rc::Rc;
use std::time::Instant;

use mio::net::UnixStream;

const MAX_LINE: usize = 64;

pub struct Client {
    stream: UnixStream,
    line: Vec<u8>,
    state: State,
    /// When it last asked, or else when it came.
    pub heard_at: Instant,
}

enum State {
    Reading,
    Asking,
    /// With how much of it has been written.
    Writing(Rc<str>, usize),
}

impl Client {
    pub fn new(stream: UnixStream) -> Self {
        Self {
            stream,
            line: Vec::new(),
            state: State::Reading,
            heard_at: Instant::now(),
        }
    }

    pub fn is_asking(&self) -> bool {
        matches!(self.state, State::Asking)
    }

    pub fn answer(&mut self, line: Rc<str>) {
        self.state = State::Writing(line, 0);
    }

    /// Reads and writes what it can. Returns `false` if the client has gone, or has sent something else than a request.
    pub fn advance(&mut self) -> bool {
        while !self.is_asking() {
            match self.step().map_err(|error| error.kind()) {
                Ok(()) | Err(ErrorKind::Interrupted) => {}
                Err(kind) => return kind == ErrorKind::WouldBlock,
            }
        }
        true
    }

    fn step(&mut self) -> io::Result<()> {
        if let State::Writing(line, written) = &mut self.state {
            *written += self.stream.write(&line.as_bytes()[*written..])?;
            if *written == line.len() {
                self.state = State::Reading;
            }
            return Ok(());
        }
        // A byte at a time, so that further requests wait in the system's buffer.
        let mut byte = [0];
        self.stream.read_exact(&mut byte)?;
        self.line.extend(byte);
        match (byte, self.line.trim_ascii()) {
            _ if self.line.len() > MAX_LINE => Err(ErrorKind::InvalidData.into()),
            ([b'\n'], word) if word.eq_ignore_ascii_case(b"snapshot") => {
                self.line.clear();
                (self.state, self.heard_at) = (State::Asking, Instant::now());
                Ok(())
            }
            ([b'\n'], [_, ..]) => Err(ErrorKind::InvalidData.into()),
            _ => Ok(()),
        }
    }
}
