//! Clients that each repeat one exchange as fast as the server answers, and check every byte of the answers.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use mio::{Events, Interest, Poll, Token};
use tokio_rustls::rustls::{self, ClientConfig, ClientConnection};

use super::tls::NAME;
use crate::pinning::pin_this_thread;

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub struct Exchange {
    pub request: Vec<u8>,
    pub answer: Vec<u8>,
}

#[derive(Default)]
pub struct Load {
    pub clients: usize,
    pub exchange: Exchange,
    /// How many operations one exchange holds.
    pub operations: usize,
    pub audience: Audience,
    /// Handshakes are not timed.
    pub tls: Option<Arc<ClientConfig>>,
}

/// Clients that join once, and then get `message` for each operation of the others.
#[derive(Default)]
pub struct Audience {
    pub size: usize,
    pub join: Exchange,
    pub leave: Exchange,
    pub message: Vec<u8>,
}

/// A socket, with TLS or without.
struct Link<S> {
    socket: S,
    tls: Option<Box<ClientConnection>>,
}

impl<S> Link<S> {
    fn map<T>(self, convert: impl FnOnce(S) -> T) -> Link<T> {
        Link {
            socket: convert(self.socket),
            tls: self.tls,
        }
    }
}

impl<S: Read + Write> Read for Link<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.tls {
            None => self.socket.read(buffer),
            Some(tls) => rustls::Stream::new(&mut **tls, &mut self.socket).read(buffer),
        }
    }
}

impl<S: Read + Write> Link<S> {
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.tls {
            None => self.socket.write_all(bytes),
            Some(tls) => rustls::Stream::new(&mut **tls, &mut self.socket).write_all(bytes),
        }
    }
}

struct Client<'a> {
    stream: Link<mio::net::TcpStream>,
    /// It gets this again and again.
    expected: &'a [u8],
    received: usize,
}

impl Client<'_> {
    /// Returns how many whole answers came.
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let before = self.received / self.expected.len();
        loop {
            let count = match self.stream.read(buffer) {
                Ok(0) => bail!("the server closed a connection"),
                Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
                count => count?,
            };
            let mut rest = &buffer[..count];
            while !rest.is_empty() {
                let expected = &self.expected[self.received % self.expected.len()..];
                let (part, after) = rest.split_at(rest.len().min(expected.len()));
                ensure!(
                    expected.starts_with(part),
                    "a wrong answer: {}",
                    part.escape_ascii()
                );
                self.received += part.len();
                rest = after;
            }
            if count < buffer.len() {
                return Ok(self.received / self.expected.len() - before);
            }
        }
    }
}

impl Exchange {
    fn make(&self, stream: &mut Link<TcpStream>) -> Result<()> {
        stream.socket.set_nonblocking(false)?;
        stream.socket.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(&self.request)?;
        let mut answer = vec![0; self.answer.len()];
        stream.read_exact(&mut answer)?;
        ensure!(
            answer == self.answer,
            "a wrong answer: {}",
            answer.escape_ascii()
        );
        Ok(stream.socket.set_nonblocking(true)?)
    }
}

impl Load {
    /// Operations a second, from the first request until the last answer and the last message have arrived.
    pub fn rate(&self, server: SocketAddr, length: Duration) -> Result<f64> {
        thread::scope(|scope| {
            let clients = scope.spawn(|| {
                pin_this_thread(1);
                self.run(server, length)
            });
            clients.join().expect("the clients do not panic")
        })
    }

    fn connect(&self, server: SocketAddr) -> Result<Link<TcpStream>> {
        let socket = TcpStream::connect(server)?;
        socket.set_nodelay(true)?;
        let tls = match &self.tls {
            Some(config) => Some(Box::new(ClientConnection::new(
                config.clone(),
                NAME.try_into()?,
            )?)),
            None => None,
        };
        Ok(Link { socket, tls })
    }

    fn run(&self, server: SocketAddr, length: Duration) -> Result<f64> {
        let mut poll = Poll::new()?;
        let mut clients = Vec::new();
        // The first exchange is not timed, and shows that the server has accepted the client.
        for index in 0..self.clients + self.audience.size {
            let (first, expected) = if index < self.clients {
                (&self.exchange, &self.exchange.answer)
            } else {
                (&self.audience.join, &self.audience.message)
            };
            let mut stream = self.connect(server)?;
            if index >= self.clients || self.audience.size == 0 {
                first.make(&mut stream)?;
            }
            stream.socket.set_nonblocking(true)?;
            let mut stream = stream.map(mio::net::TcpStream::from_std);
            poll.registry()
                .register(&mut stream.socket, Token(index), Interest::READABLE)?;
            clients.push(Client {
                stream,
                expected,
                received: 0,
            });
        }

        let (mut events, mut buffer) = (Events::with_capacity(1024), vec![0; 64 * 1024]);
        let start = Instant::now();
        for client in &mut clients[..self.clients] {
            client.stream.write_all(&self.exchange.request)?;
        }
        let (mut sent, mut answered, mut heard) = (self.clients, 0, 0);
        let mut last_news = start;
        while answered < sent || heard < sent * self.operations * self.audience.size {
            // It spins, so that a server's write never has to wake it.
            poll.poll(&mut events, Some(Duration::ZERO))?;
            let now = Instant::now();
            ensure!(
                now - last_news < PATIENCE,
                "the server has stopped answering"
            );
            for Token(index) in events.iter().map(|event| event.token()) {
                last_news = now;
                let whole = clients[index].read(&mut buffer)?;
                if index >= self.clients {
                    heard += whole;
                    continue;
                }
                answered += whole;
                if whole > 0 && now - start < length {
                    clients[index].stream.write_all(&self.exchange.request)?;
                    sent += 1;
                }
            }
        }
        let took = start.elapsed();
        for client in clients.drain(self.clients..) {
            self.audience
                .leave
                .make(&mut client.stream.map(TcpStream::from))?;
        }
        Ok((answered * self.operations) as f64 / took.as_secs_f64())
    }
}
