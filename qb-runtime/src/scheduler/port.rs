//! The part of a core that other threads can reach. An id names its port, so an address needs no pointer.
//!
//! Ports are never freed. An engine rents one per core until its last handle is dropped.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use crossbeam_utils::CachePadded;
use parking_lot::{Mutex, RwLock};

use super::Shared;
use super::admission::Gates;
use super::ids::{IdPool, is_from_earlier_engine};
use super::inbox::Inbox;
use super::vitals::Vitals;
use crate::outcome::{ActorId, MAX_GENERATION, MAX_PORTS, MAX_SLOTS};

static PORTS: [OnceLock<&'static Port>; MAX_PORTS] = [const { OnceLock::new() }; MAX_PORTS];
static VACANCIES: Mutex<Vacancies> = Mutex::new(Vacancies {
    used_before: VecDeque::new(),
    next_new: 1,
});

struct Vacancies {
    used_before: VecDeque<&'static Port>,
    next_new: usize,
}

pub struct Port {
    pub number: usize,
    /// The core checks this after every record. It is a hint: what it points to is also checked once per pass.
    attention: CachePadded<AtomicBool>,
    pub vitals: CachePadded<Vitals>,
    pub inbox: Inbox,
    pub gates: Gates,
    pub ids: Mutex<IdPool>,
    tenant: RwLock<Tenant>,
}

#[derive(Default)]
struct Tenant {
    engine: Weak<Shared>,
    core: usize,
    floors: Arc<[u32]>,
}

impl Port {
    #[inline]
    pub fn of(id: ActorId) -> &'static Self {
        PORTS[id.port()].get().expect("an id is made by its port")
    }

    /// `None` if the process has too many cores already.
    pub(super) fn rent(count: usize) -> Option<Box<[&'static Self]>> {
        let mut vacancies = VACANCIES.lock();
        if count > vacancies.used_before.len() + (MAX_PORTS - vacancies.next_new) {
            return None;
        }
        let mut ports: Box<[_]> = (0..count)
            .map(|_| {
                vacancies
                    .used_before
                    .pop_front()
                    .unwrap_or_else(|| vacancies.make_port())
            })
            .collect();
        // Ids then sort in the same way in every run.
        ports.sort_by_key(|port| port.number);
        Some(ports)
    }

    pub(super) fn move_in(&self, engine: &Arc<Shared>, core: usize) {
        let floors = self.ids.lock().floors();
        self.vitals.reset();
        self.gates.clear();
        self.set_attention(false);
        *self.tenant.write() = Tenant {
            engine: Arc::downgrade(engine),
            core,
            floors: floors.clone(),
        };
        self.inbox.open(floors);
    }

    pub(super) fn move_out(&'static self) {
        self.ids.lock().start_over();
        VACANCIES.lock().used_before.push_back(self);
    }

    /// The engine that made `id` and the index of its core, while any handle to that engine lives.
    pub fn engine_of(id: ActorId) -> Option<(Arc<Shared>, usize)> {
        let tenant = Self::of(id).tenant.read();
        if is_from_earlier_engine(&tenant.floors, id) {
            return None;
        }
        Some((tenant.engine.upgrade()?, tenant.core))
    }

    /// The index of the core of `id`, whose engine is running.
    #[cfg(feature = "testkit")]
    pub fn core_of(id: ActorId) -> usize {
        Self::of(id).tenant.read().core
    }

    /// Addresses errands to the core itself.
    pub fn own_id(&self) -> ActorId {
        ActorId::new(self.number, MAX_SLOTS - 1, MAX_GENERATION)
    }

    /// An id for something that is yet to be spawned.
    pub fn promise_id(&self) -> ActorId {
        self.ids.lock().take_id(self.number)
    }

    pub(super) fn push_kill(&self, target: ActorId) {
        self.inbox.push_kill(target, || self.set_attention(true));
    }

    #[inline]
    pub(super) fn wants_attention(&self) -> bool {
        self.attention.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn set_attention(&self, wanted: bool) {
        self.attention.store(wanted, Ordering::Relaxed);
    }
}

impl Vacancies {
    fn make_port(&mut self) -> &'static Port {
        let number = self.next_new;
        self.next_new += 1;
        PORTS[number].get_or_init(|| {
            Box::leak(Box::new(Port {
                number,
                attention: CachePadded::default(),
                vitals: CachePadded::default(),
                inbox: Inbox::default(),
                gates: Gates::default(),
                ids: Mutex::default(),
                tenant: RwLock::default(),
            }))
        })
    }
}
