//! The sockets of a simulated network, and the cores that watch them.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, ErrorKind};
use std::mem;
use std::net::SocketAddr;
use std::task::Waker;

use bytes::{Bytes, BytesMut};
use mio::Token;

use super::address::{Address, Ports};
use super::traffic::{SocketId, Traffic};
use crate::net::readiness::Readiness;
use crate::sys::Time;

pub struct State {
    pub traffic: Traffic,
    pub ports: Ports,
    pub ends: BTreeMap<SocketId, End>,
    pub listeners: BTreeMap<SocketId, Bound<Address, SocketId>>,
    pub receivers: BTreeMap<SocketId, Bound<SocketAddr, (Bytes, SocketAddr)>>,
    /// The core that polls a socket, and what it calls it.
    pub watchers: BTreeMap<SocketId, (usize, Token)>,
    /// By core.
    pub ready: BTreeMap<usize, Vec<(Token, Readiness)>>,
    /// Woken once the lock is released.
    pub woken: Vec<Waker>,
    last_id: SocketId,
}

/// A listener with its clients, or a UDP socket with its datagrams.
pub struct Bound<A, T> {
    pub address: A,
    pub waiting: VecDeque<T>,
}

/// One end of a connection. The client's id is even, and the server's is the next.
#[derive(Default)]
pub struct End {
    pub local: Option<SocketAddr>,
    pub remote: Option<SocketAddr>,
    pub server: Option<SocketAddr>,
    /// Set at the server's end until the client's first packet arrives.
    pub dialled: Option<Address>,
    pub is_open: bool,
    pub dialler: Option<Waker>,
    pub arrived: BytesMut,
    /// What this end has written and the other has not read.
    pub unread: usize,
    /// Of the last packet that it sent.
    pub last_arrival: Time,
    pub has_sent_end: bool,
    pub has_received_end: bool,
    pub is_reset: bool,
}

impl State {
    pub fn new(traffic: Traffic) -> Self {
        Self {
            traffic,
            ports: Ports::default(),
            ends: BTreeMap::new(),
            listeners: BTreeMap::new(),
            receivers: BTreeMap::new(),
            watchers: BTreeMap::new(),
            ready: BTreeMap::new(),
            woken: Vec::new(),
            last_id: 0,
        }
    }

    /// It is even, and the next is free too.
    pub fn new_id(&mut self) -> SocketId {
        self.last_id += 2;
        self.last_id
    }

    pub fn announce(&mut self, socket: SocketId, readiness: Readiness) {
        if let Some(&(core, token)) = self.watchers.get(&socket) {
            self.ready.entry(core).or_default().push((token, readiness));
        }
    }

    pub fn take_woken(&mut self) -> Vec<Waker> {
        mem::take(&mut self.woken)
    }
}

pub fn in_use() -> io::Error {
    io::Error::new(ErrorKind::AddrInUse, "the address is already in use")
}
