//! Handshakes in progress. An ask may run on any thread, so one helper thread watches them for the whole process.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{self, Waker};

use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Registry, Token};
use parking_lot::Mutex;
use slab::Slab;

use super::Stream;
use crate::sys::spawn_unpinned;

struct Dialer {
    registry: Registry,
    /// By token. One that is woken in place of its predecessor just looks again.
    wakers: Mutex<Slab<Waker>>,
}

impl Dialer {
    fn get() -> io::Result<Arc<Self>> {
        static DIALER: Mutex<Option<Arc<Dialer>>> = Mutex::new(None);
        let mut shared = DIALER.lock();
        if let Some(dialer) = &*shared {
            return Ok(dialer.clone());
        }
        let poll = Poll::new()?;
        let dialer = Arc::new(Self {
            registry: poll.registry().try_clone()?,
            wakers: Mutex::default(),
        });
        let watcher = dialer.clone();
        spawn_unpinned("qb-connect", move || watcher.watch(poll))?;
        Ok(shared.insert(dialer).clone())
    }

    fn watch(&self, mut poll: Poll) {
        let mut events = Events::with_capacity(256);
        loop {
            // Only a signal can make a poller that is open fail.
            _ = poll.poll(&mut events, None);
            for event in &events {
                let waker = self.wakers.lock().get(event.token().0).cloned();
                if let Some(waker) = waker {
                    waker.wake();
                }
            }
        }
    }
}

/// A place in `Dialer::wakers`.
struct Attempt(Arc<Dialer>, usize);

impl Drop for Attempt {
    fn drop(&mut self) {
        self.0.wakers.lock().remove(self.1);
    }
}

/// Dropping the future gives the handshake up.
pub async fn dial(address: SocketAddr) -> io::Result<Stream> {
    let mut stream = TcpStream::connect(address)?;
    if handshake(&stream)?.is_ready() {
        return Ok(Stream::from_mio(stream));
    }
    let dialer = Dialer::get()?;
    let attempt = Attempt(
        dialer.clone(),
        dialer.wakers.lock().insert(Waker::noop().clone()),
    );
    dialer
        .registry
        .register(&mut stream, Token(attempt.1), Interest::WRITABLE)?;
    poll_fn(|context| {
        dialer.wakers.lock()[attempt.1].clone_from(context.waker());
        handshake(&stream)
    })
    .await?;
    dialer.registry.deregister(&mut stream)?;
    Ok(Stream::from_mio(stream))
}

fn handshake(stream: &TcpStream) -> task::Poll<io::Result<()>> {
    if let Some(error) = stream.take_error()? {
        return task::Poll::Ready(Err(error));
    }
    match stream.peer_addr() {
        Err(error) if error.kind() == ErrorKind::NotConnected => task::Poll::Pending,
        // With nobody listening on a local port, the system may give this socket that very port, and join it to itself.
        Ok(peer) if peer == stream.local_addr()? => {
            task::Poll::Ready(Err(ErrorKind::ConnectionRefused.into()))
        }
        outcome => task::Poll::Ready(outcome.map(drop)),
    }
}
