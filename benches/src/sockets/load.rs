//! Clients that each repeat one exchange as fast as the server answers, and check every byte of the answers.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use mio::{Events, Interest, Poll, Token};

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
}

/// Clients that join once, and then get `message` for each operation of the others.
#[derive(Default)]
pub struct Audience {
    pub size: usize,
    pub join: Exchange,
    pub leave: Exchange,
    pub message: Vec<u8>,
}

struct Client<'a> {
    stream: mio::net::TcpStream,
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
    fn make(&self, mut stream: &TcpStream) -> Result<()> {
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(&self.request)?;
        let mut answer = vec![0; self.answer.len()];
        stream.read_exact(&mut answer)?;
        ensure!(
            answer == self.answer,
            "a wrong answer: {}",
            answer.escape_ascii()
        );
        Ok(stream.set_nonblocking(true)?)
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
            let stream = TcpStream::connect(server)?;
            stream.set_nodelay(true)?;
            if index >= self.clients || self.audience.size == 0 {
                first.make(&stream)?;
            }
            stream.set_nonblocking(true)?;
            let mut stream = mio::net::TcpStream::from_std(stream);
            poll.registry()
                .register(&mut stream, Token(index), Interest::READABLE)?;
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
            self.audience.leave.make(&client.stream.into())?;
        }
        Ok((answered * self.operations) as f64 / took.as_secs_f64())
    }
}
