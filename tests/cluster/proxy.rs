//! A TCP proxy on loopback that can delay its bytes, cut its connections, or hold their bytes back and deliver them late.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    #[default]
    Open,
    Frozen,
    Cut,
}

pub struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    /// In each direction.
    delay: Duration,
}

#[derive(Default)]
struct State {
    mode: Mode,
    sockets: Vec<std::sync::Weak<TcpStream>>,
    is_dropped: bool,
}

impl Proxy {
    pub fn to(server: u16) -> Self {
        Self::with_round_trip(server, Duration::ZERO)
    }

    pub fn with_round_trip(server: u16, round_trip: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            shared: Arc::new(Shared {
                delay: round_trip / 2,
                ..Shared::default()
            }),
        };
        let shared = proxy.shared.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut state = shared.state.lock();
                if state.is_dropped {
                    return;
                }
                if state.mode != Mode::Cut
                    && let Ok(server) = TcpStream::connect(("127.0.0.1", server))
                {
                    let (client, server) = (Arc::new(client), Arc::new(server));
                    state.sockets.retain(|socket| socket.strong_count() > 0);
                    for (from, to) in [(client.clone(), server.clone()), (server, client)] {
                        state.sockets.push(Arc::downgrade(&from));
                        let shared = shared.clone();
                        thread::spawn(move || shared.copy(&from, &to));
                    }
                }
            }
        });
        proxy
    }

    pub fn set(&self, mode: Mode) {
        let mut state = self.shared.state.lock();
        state.mode = mode;
        if mode == Mode::Cut {
            for socket in state
                .sockets
                .drain(..)
                .filter_map(|socket| socket.upgrade())
            {
                _ = socket.shutdown(Shutdown::Both);
            }
        }
        self.shared.changed.notify_all();
    }
}

impl Shared {
    fn copy(&self, mut from: &TcpStream, mut to: &TcpStream) {
        _ = to.set_nodelay(true);
        // It holds what a network's buffers would.
        let (sender, chunks) = mpsc::sync_channel::<(Instant, Vec<u8>)>(64);
        thread::scope(|scope| {
            scope.spawn(move || {
                for (due, chunk) in chunks {
                    thread::sleep(due.saturating_duration_since(Instant::now()));
                    self.changed
                        .wait_while(&mut self.state.lock(), |state| state.mode == Mode::Frozen);
                    if chunk.is_empty() || to.write_all(&chunk).is_err() {
                        break;
                    }
                }
                _ = to.shutdown(Shutdown::Write);
            });
            let mut buffer = vec![0; 64 << 10];
            loop {
                let len = from.read(&mut buffer).unwrap_or(0);
                if sender
                    .send((Instant::now() + self.delay, buffer[..len].to_vec()))
                    .is_err()
                    || len == 0
                {
                    return drop(sender);
                }
            }
        });
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.set(Mode::Cut);
        self.shared.state.lock().is_dropped = true;
        // Wakes the thread that accepts.
        _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}
