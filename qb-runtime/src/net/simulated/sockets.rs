//! The handles of a simulated network and of its sockets.

use std::fmt;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Waker;

use bytes::Bytes;
use mio::Token;
use parking_lot::Mutex;

use super::address::Address;
use super::state::State;
use super::traffic::{Packet, SocketId, Traffic};
use crate::net::readiness::Readiness;
use crate::sys::{Executor, Time};

#[derive(Clone)]
pub struct Network(Arc<Mutex<State>>);

impl Network {
    /// Makes the network of a new simulator.
    pub fn install(seed: u64, simulation: &Executor) -> Self {
        let state = State::new(Traffic::new(seed, simulation.clock.clone()));
        let network = Self(Arc::new(Mutex::new(state)));
        simulation.network.get_or_init(|| Box::new(network));
        Self::of(simulation)
    }

    pub fn of(simulation: &Executor) -> Self {
        let network = (simulation.network.get()).and_then(|any| any.downcast_ref::<Self>());
        network.expect("a simulator has a network").clone()
    }

    fn with<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.0.lock();
        let (result, woken) = (change(&mut state), state.take_woken());
        drop(state);
        woken.into_iter().for_each(Waker::wake);
        result
    }

    fn socket(&self, id: SocketId) -> Socket {
        let network = self.clone();
        Socket { network, id }
    }

    /// Delivers the next packet if it is due by then, and returns whether it did.
    pub fn deliver(&self, due_by: Time) -> bool {
        self.with(|state| {
            match state.traffic.take(due_by) {
                Some(Packet::Segment {
                    to,
                    server,
                    segment,
                }) => state.receive(to, server, segment),
                Some(Packet::Datagram { from, to, bytes }) => {
                    state.receive_datagram(from, to, bytes)
                }
                None => return false,
            }
            true
        })
    }

    pub fn next_arrival(&self) -> Option<Time> {
        self.0.lock().traffic.next_arrival()
    }

    pub fn partition(&self, address: SocketAddr) {
        self.0.lock().traffic.partition(address);
    }

    pub fn heal(&self, address: SocketAddr) {
        self.0.lock().traffic.heal(address);
    }

    pub fn reset_all(&self, address: SocketAddr) {
        self.with(|state| state.reset_all(address));
    }

    /// A seeded choice, for what depends on real time on an engine.
    pub fn toss(&self) -> bool {
        self.0.lock().traffic.toss()
    }

    /// Returns `false` for a socket of another network.
    pub fn watch(&self, socket: &Socket, core: usize, token: Token) -> bool {
        let is_ours = Arc::ptr_eq(&self.0, &socket.network.0);
        if is_ours {
            let mut state = self.0.lock();
            state.watchers.insert(socket.id, (core, token));
            state.announce(socket.id, Readiness::READABLE);
        }
        is_ours
    }

    pub fn has_ready(&self, core: usize) -> bool {
        self.0.lock().ready.contains_key(&core)
    }

    pub fn take_ready(&self, core: usize) -> Vec<(Token, Readiness)> {
        self.0.lock().ready.remove(&core).unwrap_or_default()
    }

    pub fn listen(&self, address: Address) -> io::Result<(Socket, Address)> {
        let (id, address) = self.0.lock().listen(address)?;
        Ok((self.socket(id), address))
    }

    pub fn bind_udp(&self, address: SocketAddr) -> io::Result<(Socket, SocketAddr)> {
        let (id, address) = self.0.lock().bind_udp(address)?;
        Ok((self.socket(id), address))
    }

    /// Waits for the listener's answer.
    pub async fn dial(self, address: Address) -> io::Result<Socket> {
        let id = self.0.lock().connect(address);
        let socket = self.socket(id);
        poll_fn(|context| self.0.lock().poll_open(id, context.waker())).await?;
        Ok(socket)
    }

    /// Gives an end that can be written to at once, if anything listens there.
    pub fn connect_now(&self, address: Address) -> Option<Socket> {
        let mut state = self.0.lock();
        state.listener_at(&address)?;
        let id = state.connect(address);
        state.end(id).is_open = true;
        Some(self.socket(id))
    }
}

/// An end of a connection, a listener or a UDP socket. Dropping it closes it.
pub struct Socket {
    network: Network,
    id: SocketId,
}

impl Socket {
    fn with<R>(&self, change: impl FnOnce(&mut State, SocketId) -> R) -> R {
        self.network.with(|state| change(state, self.id))
    }

    pub fn accept(&self) -> io::Result<Self> {
        let client = self.with(State::accept).ok_or(ErrorKind::WouldBlock)?;
        Ok(self.network.socket(client))
    }

    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.with(|state, id| state.end(id).local)
    }

    pub fn peer_addr(&self) -> Option<SocketAddr> {
        self.with(|state, id| state.end(id).remote)
    }

    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.with(|state, id| state.read(id, buffer))
    }

    pub fn read_all(&self) -> Vec<u8> {
        self.with(|state, id| {
            let mut bytes = vec![0; state.end(id).arrived.len()];
            // It fails only if nothing has arrived.
            _ = state.read(id, &mut bytes);
            bytes
        })
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.with(|state, id| state.write(id, bytes))
    }

    pub fn write_all(&self, bytes: &[u8]) {
        self.with(|state, id| state.write_all(id, bytes));
    }

    pub fn send_end(&self) {
        self.with(State::send_end);
    }

    pub fn reset(&self) {
        self.with(State::reset);
    }

    pub fn is_reset(&self) -> bool {
        self.with(|state, id| state.end(id).is_reset)
    }

    pub fn has_received_end(&self) -> bool {
        self.with(|state, id| state.end(id).has_received_end)
    }

    pub fn send_to(&self, bytes: &[u8], peer: SocketAddr) -> io::Result<()> {
        self.with(|state, id| state.send_datagram(id, bytes, peer))
    }

    pub fn receive_from(&self) -> io::Result<(Bytes, SocketAddr)> {
        Ok(self
            .with(State::take_datagram)
            .ok_or(ErrorKind::WouldBlock)?)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.with(|state, id| {
            state.watchers.remove(&id);
            state.receivers.remove(&id);
            state.close_listener(id);
            state.close_end(id);
        });
    }
}

impl fmt::Debug for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SimulatedSocket").field(&self.id).finish()
    }
}
