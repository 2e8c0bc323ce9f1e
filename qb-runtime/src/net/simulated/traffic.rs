//! The packets that are on their way, and every choice that the seed makes for them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;

use super::address::overlap;
use crate::sys::{Clock, Time};

const MIN_DELAY: Duration = Duration::from_micros(10);
const MAX_DELAY: Duration = Duration::from_millis(2);
/// How often one write is cut.
const CUTS: [usize; 6] = [0, 0, 1, 1, 3, 7];

pub type SocketId = u64;

pub enum Segment {
    Open,
    Opened,
    Data(Bytes),
    End,
    Reset,
}

pub enum Packet {
    Segment {
        to: SocketId,
        /// What a partition knows the connection by.
        server: Option<SocketAddr>,
        segment: Segment,
    },
    Datagram {
        from: SocketAddr,
        to: SocketAddr,
        bytes: Bytes,
    },
}

impl Packet {
    fn passes(&self, address: SocketAddr) -> bool {
        match *self {
            Self::Segment { server, .. } => server.is_some_and(|server| overlap(server, address)),
            Self::Datagram { from, to, .. } => overlap(from, address) || overlap(to, address),
        }
    }
}

/// By the time of arrival, and then in the order of sending.
type Packets = BTreeMap<(Time, u64), Packet>;

pub struct Traffic {
    clock: Clock,
    rng: Rng,
    moving: Packets,
    held: Packets,
    sent: u64,
    partitions: Vec<SocketAddr>,
}

impl Traffic {
    pub fn new(seed: u64, clock: Clock) -> Self {
        Self {
            clock,
            // Inverted, so as not to repeat the numbers that order the cores.
            rng: Rng::with_seed(!seed),
            moving: Packets::new(),
            held: Packets::new(),
            sent: 0,
            partitions: Vec::new(),
        }
    }

    pub fn toss(&mut self) -> bool {
        self.rng.bool()
    }

    /// Cuts are fractions of the length, so a write that is a byte longer, as a signature may be, draws the same numbers.
    pub fn split(&mut self, bytes: &[u8]) -> Vec<Bytes> {
        let count = CUTS[self.rng.usize(..CUTS.len())];
        let mut cuts: Vec<_> = (0..count)
            .map(|_| (self.rng.f64() * bytes.len() as f64) as usize)
            .chain([0, bytes.len()])
            .collect();
        cuts.sort_unstable();
        (cuts.windows(2))
            .map(|piece| Bytes::copy_from_slice(&bytes[piece[0]..piece[1]]))
            .collect()
    }

    /// By then, all that has been sent so far has arrived or is held.
    pub fn latest_arrival(&self) -> Time {
        self.clock.now().after(MAX_DELAY)
    }

    /// Returns when it arrives.
    pub fn send(&mut self, packet: Packet, not_before: Time) -> Time {
        let earliest = not_before.max(self.clock.now().after(MIN_DELAY));
        let leeway = self.latest_arrival().since(earliest);
        let arrival = earliest.after(leeway.mul_f64(self.rng.f64()));
        self.sent += 1;
        self.moving.insert((arrival, self.sent), packet);
        arrival
    }

    pub fn next_arrival(&self) -> Option<Time> {
        self.moving.first_key_value().map(|(key, _)| key.0)
    }

    pub fn take(&mut self, due_by: Time) -> Option<Packet> {
        while self.next_arrival()? <= due_by {
            let (key, packet) = self.moving.pop_first()?;
            if !self.partitions.iter().any(|&cut| packet.passes(cut)) {
                return Some(packet);
            }
            self.held.insert(key, packet);
        }
        None
    }

    pub fn partition(&mut self, address: SocketAddr) {
        self.partitions.push(address);
    }

    /// Held packets keep their places in the order. Those that another partition holds are put back by `take`.
    pub fn heal(&mut self, address: SocketAddr) {
        self.partitions.retain(|&cut| !overlap(cut, address));
        self.moving.append(&mut self.held);
    }
}
