//! Listeners and connections, which behave as TCP does on Linux.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::task::{Poll, Waker};

use bytes::Buf;

use super::address::{Address, loopback_like, overlap};
use super::state::{Bound, End, State, in_use};
use super::traffic::{Packet, Segment, SocketId};
use crate::net::readiness::Readiness;
use crate::sys::Time;

/// How much may be written and not yet read, in one direction.
const WINDOW: usize = 256 * 1024;

fn other_end(id: SocketId) -> SocketId {
    id ^ 1
}

impl State {
    pub fn listener_at(&self, address: &Address) -> Option<SocketId> {
        let mut listeners = self.listeners.iter();
        let (&id, _) = listeners.find(|(_, listener)| listener.address.overlaps(address))?;
        Some(id)
    }

    pub fn listen(&mut self, mut address: Address) -> io::Result<(SocketId, Address)> {
        if let Some(wanted) = address.ip() {
            let mut taken = Vec::new();
            taken.extend(self.listeners.values().filter_map(|it| it.address.ip()));
            let is_taken = |address| taken.iter().any(|&taken| overlap(taken, address));
            address = Address::Ip(self.ports.claim(wanted, is_taken).ok_or_else(in_use)?);
        } else if self.listener_at(&address).is_some() {
            return Err(in_use());
        }
        let id = self.new_id();
        let listener = Bound {
            address: address.clone(),
            waiting: VecDeque::new(),
        };
        self.listeners.insert(id, listener);
        Ok((id, address))
    }

    pub fn accept(&mut self, listener: SocketId) -> Option<SocketId> {
        self.listeners.get_mut(&listener)?.waiting.pop_front()
    }

    pub fn close_listener(&mut self, id: SocketId) {
        if let Some(listener) = self.listeners.remove(&id) {
            for client in listener.waiting {
                self.send(client, Segment::Reset);
                self.ends.remove(&client);
            }
        }
    }

    /// Returns the client's end.
    pub fn connect(&mut self, address: Address) -> SocketId {
        let server = address.ip();
        let client = server.map(|server| SocketAddr::new(loopback_like(server), self.ports.next()));
        let id = self.new_id();
        let end = |local, remote, dialled| End {
            local,
            remote,
            server,
            dialled,
            ..End::default()
        };
        self.ends.insert(id, end(client, server, None));
        self.ends
            .insert(other_end(id), end(server, client, Some(address)));
        self.send(id, Segment::Open);
        id
    }

    pub fn end(&mut self, id: SocketId) -> &mut End {
        self.ends
            .get_mut(&id)
            .expect("an end lives as long as its socket")
    }

    pub fn poll_open(&mut self, id: SocketId, waker: &Waker) -> Poll<io::Result<()>> {
        let end = self.end(id);
        if end.is_open {
            Poll::Ready(Ok(()))
        } else if end.is_reset {
            Poll::Ready(Err(ErrorKind::ConnectionRefused.into()))
        } else {
            end.dialler = Some(waker.clone());
            Poll::Pending
        }
    }

    pub fn read(&mut self, id: SocketId, buffer: &mut [u8]) -> io::Result<usize> {
        let end = self.end(id);
        if end.arrived.is_empty() && !end.has_received_end {
            return Err(match end.is_reset {
                true => ErrorKind::ConnectionReset.into(),
                false => ErrorKind::WouldBlock.into(),
            });
        }
        let count = buffer.len().min(end.arrived.len());
        end.arrived.copy_to_slice(&mut buffer[..count]);
        if let Some(writer) = self.ends.get_mut(&other_end(id)) {
            let was_full = writer.unread >= WINDOW;
            writer.unread -= count;
            if was_full {
                self.announce(other_end(id), Readiness::WRITABLE);
            }
        }
        Ok(count)
    }

    pub fn write(&mut self, id: SocketId, bytes: &[u8]) -> io::Result<usize> {
        let end = self.end(id);
        if end.is_reset || end.has_sent_end {
            return Err(ErrorKind::BrokenPipe.into());
        }
        match bytes.len().min(WINDOW.saturating_sub(end.unread)) {
            0 => Err(ErrorKind::WouldBlock.into()),
            count => {
                self.write_all(id, &bytes[..count]);
                Ok(count)
            }
        }
    }

    /// Ignores the window.
    pub fn write_all(&mut self, id: SocketId, bytes: &[u8]) {
        let end = self.end(id);
        if !end.is_reset && !end.has_sent_end {
            end.unread += bytes.len();
            for piece in self.traffic.split(bytes) {
                self.send(id, Segment::Data(piece));
            }
        }
    }

    pub fn send_end(&mut self, id: SocketId) {
        let end = self.end(id);
        if !end.is_reset && !end.has_sent_end {
            end.has_sent_end = true;
            self.send(id, Segment::End);
        }
    }

    /// The reset may overtake what this end has written, which is then lost.
    pub fn reset(&mut self, id: SocketId) {
        let end = self.end(id);
        if !end.is_reset {
            (end.is_reset, end.last_arrival) = (true, Time::default());
            self.send(id, Segment::Reset);
        }
    }

    /// Both ends learn of it at once, and what is on its way is lost.
    pub fn reset_all(&mut self, address: SocketAddr) {
        let is_hit = |end: &End| end.server.is_some_and(|server| overlap(server, address));
        let ends = self.ends.iter().filter(|(_, end)| is_hit(end));
        for id in Vec::from_iter(ends.map(|(&id, _)| id)) {
            self.receive(id, None, Segment::Reset);
        }
    }

    pub fn close_end(&mut self, id: SocketId) {
        let Some(end) = self.ends.get(&id) else {
            return;
        };
        let is_unheard = |server: &End| server.dialled.is_some();
        if !end.is_open && self.ends.get(&other_end(id)).is_some_and(is_unheard) {
            self.ends.remove(&other_end(id));
        } else if end.arrived.is_empty() {
            self.send_end(id);
        } else {
            self.send(id, Segment::Reset);
        }
        self.ends.remove(&id);
    }

    fn send(&mut self, from: SocketId, segment: Segment) {
        let end = self.end(from);
        let (to, server, not_before) = (other_end(from), end.server, end.last_arrival);
        let packet = Packet::Segment {
            to,
            server,
            segment,
        };
        self.end(from).last_arrival = self.traffic.send(packet, not_before);
    }

    pub fn receive(&mut self, id: SocketId, server: Option<SocketAddr>, segment: Segment) {
        let Some(end) = self.ends.get_mut(&id) else {
            if matches!(segment, Segment::Data(_)) {
                let reset = Packet::Segment {
                    to: other_end(id),
                    server,
                    segment: Segment::Reset,
                };
                // Behind whatever the end wrote before it closed.
                self.traffic.send(reset, self.traffic.latest_arrival());
            }
            return;
        };
        let mut readiness = Readiness::READABLE;
        match segment {
            Segment::Open => return self.open(id),
            _ if end.is_reset => return,
            Segment::Opened => end.is_open = true,
            Segment::Data(bytes) => end.arrived.extend_from_slice(&bytes),
            Segment::End => end.has_received_end = true,
            Segment::Reset => (end.is_reset, readiness) = (true, Readiness::FAILED),
        }
        self.woken.extend(end.dialler.take());
        self.announce(id, readiness);
    }

    fn open(&mut self, id: SocketId) {
        let dialled = self.end(id).dialled.take();
        let Some(listener) = dialled.and_then(|address| self.listener_at(&address)) else {
            self.send(id, Segment::Reset);
            self.ends.remove(&id);
            return;
        };
        self.end(id).is_open = true;
        self.send(id, Segment::Opened);
        self.listeners
            .entry(listener)
            .and_modify(|listener| listener.waiting.push_back(id));
        self.announce(listener, Readiness::READABLE);
    }
}
