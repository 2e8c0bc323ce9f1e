use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Sim;
use crate::actor::{Actor, Event, EventEntry, Handlers, Handles, Recipient, Reply, Request, Turn};

type Received<E> = Arc<Mutex<VecDeque<(E, Reply<<E as Event>::Reply>)>>>;

/// A stand-in for any actor that handles `E`. It keeps what it receives for the test to take.
pub struct Probe<E: Event> {
    recipient: Recipient<E>,
    received: Received<E>,
}

struct Keeper<E: Event>(Received<E>);

impl<E: Event> Actor for Keeper<E> {
    const NAME: Option<&'static str> = Some("Probe");
}

impl<E: Event> Handlers for Keeper<E> {
    const EVENTS: &'static [EventEntry<Self>] = &[EventEntry::of::<E>()];
}

impl<E: Event> Handles<E> for Keeper<E> {
    fn handle(&mut self, event: E, turn: &mut Turn<Self, E::Reply>) {
        self.0.lock().push_back((event, turn.split().1));
    }
}

impl Sim {
    /// Spawns a probe on the next core in turn.
    pub fn probe<E: Event>(&self) -> Probe<E> {
        let received = Received::default();
        Probe {
            recipient: self.spawn(Keeper(received.clone())).recipient(),
            received,
        }
    }
}

impl<E: Event> Probe<E> {
    /// The address to give to the actor under test.
    pub fn recipient(&self) -> Recipient<E> {
        self.recipient
    }

    /// The oldest event that has arrived and was not taken. If it was asked, that ask fails as `Dropped`.
    pub fn take(&self) -> Option<E> {
        let oldest = self.received.lock().pop_front();
        oldest.map(|(event, _)| event)
    }

    /// The oldest request that has arrived and was not taken, with the means to answer it.
    pub fn take_request(&self) -> Option<(E, Reply<E::Reply>)>
    where
        E: Request,
    {
        self.received.lock().pop_front()
    }
}

impl<E: Event> fmt::Debug for Probe<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Probe")
            .field("recipient", &self.recipient)
            .field("waiting", &self.received.lock().len())
            .finish()
    }
}
