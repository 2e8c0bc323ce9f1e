//! What each end of each connection has sent and heard.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use qb_runtime::net::{DisconnectReason, Stream};

use crate::world::World;

const HOST: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
/// With the feature `tls`, the last speaks TLS.
pub const ADDRESSES: [SocketAddr; 2] = [SocketAddr::new(HOST, 80), SocketAddr::new(HOST, 443)];

/// The kinds of thing that have happened in a run.
pub type Incidents = BTreeSet<&'static str>;

/// This end's address, and the other's.
pub type EndId = (SocketAddr, SocketAddr);

#[derive(Debug, Default)]
pub struct End {
    pub sent: usize,
    pub received: usize,
    pub has_tls: bool,
    /// It has called `close`.
    pub is_closing: bool,
    /// It has heard `Disconnected`, or its actor's value has ended.
    pub is_over: bool,
    pub reason: Option<DisconnectReason>,
}

pub struct Board {
    pub world: Arc<World>,
    ends: Mutex<BTreeMap<EndId, End>>,
    incidents: Mutex<Incidents>,
    /// Apart from the world's, which is used up before a handshake ends.
    fuel: AtomicUsize,
}

impl Board {
    pub fn new(world: &Arc<World>) -> Self {
        Self {
            world: world.clone(),
            ends: Mutex::default(),
            incidents: Mutex::default(),
            fuel: AtomicUsize::new(world.roll(50..400)),
        }
    }

    pub fn take_fuel(&self) -> bool {
        let less = |fuel: usize| fuel.checked_sub(1);
        (self
            .fuel
            .fetch_update(Ordering::SeqCst, Ordering::SeqCst, less))
        .is_ok()
    }

    pub fn calm_down(&self) {
        self.fuel.store(0, Ordering::SeqCst);
    }

    pub fn any_address(&self) -> SocketAddr {
        ADDRESSES[self.world.roll(0..ADDRESSES.len())]
    }

    pub fn note(&self, incident: &'static str) {
        self.incidents.lock().insert(incident);
    }

    pub fn end<R>(&self, id: EndId, change: impl FnOnce(&mut End) -> R) -> R {
        change(self.ends.lock().entry(id).or_default())
    }

    pub fn open(&self, stream: Stream) -> (EndId, Stream) {
        let id = (stream.local_addr().unwrap(), stream.peer_addr().unwrap());
        let (has_tls, stream) = secure(id, stream);
        self.end(id, |end| end.has_tls = has_tls);
        (id, stream)
    }

    /// Something that would not be so if the network were whole and quiet.
    pub fn unrest(&self) -> Option<String> {
        let ends = self.ends.lock();
        ends.iter()
            .filter(|(_, end)| !end.is_over)
            .find_map(|(id, end)| {
                let other = ends.get(&(id.1, id.0));
                let is_in_step = |other: &End| !other.is_over && other.sent == end.received;
                (end.is_closing || !other.is_some_and(is_in_step))
                    .then(|| format!("{id:?} is {end:?}, and its peer {other:?}"))
            })
    }

    /// A clean end means that all has arrived. Without TLS, a sender that gave up looks the same, so it has to agree.
    pub fn audit(&self) -> Incidents {
        use DisconnectReason::{Closed, PeerClosed};
        let ends = self.ends.lock();
        for (id, end) in &*ends {
            if let (Some(PeerClosed), Some(other)) = (&end.reason, ends.get(&(id.1, id.0)))
                && (end.has_tls || matches!(other.reason, Some(Closed | PeerClosed)))
            {
                assert_eq!(
                    end.received, other.sent,
                    "{id:?} is {end:?}, and its peer {other:?}"
                );
                if end.received > 0 {
                    self.note(if end.has_tls {
                        "clean end with TLS"
                    } else {
                        "clean end"
                    });
                }
            }
        }
        self.incidents.lock().clone()
    }
}

#[cfg(feature = "tls")]
fn secure((local, remote): EndId, stream: Stream) -> (bool, Stream) {
    use crate::certificates::{Authority, NAME};

    static AUTHORITY: std::sync::LazyLock<Authority> = std::sync::LazyLock::new(Authority::new);
    // A configuration remembers sessions, so one that outlived a run would change the next.
    if local == ADDRESSES[1] {
        (
            true,
            stream
                .tls_server(Arc::new(AUTHORITY.issue().server(None)))
                .unwrap(),
        )
    } else if remote == ADDRESSES[1] {
        (
            true,
            stream
                .tls_client(Arc::new(AUTHORITY.client()), NAME)
                .unwrap(),
        )
    } else {
        (false, stream)
    }
}

#[cfg(not(feature = "tls"))]
fn secure(_: EndId, stream: Stream) -> (bool, Stream) {
    (false, stream)
}
