use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::sim::Sim;
use crate::actor::{Event, EventEntry, Handlers, Handles, Recipient, Reply, Request, Turn};
use crate::group::Topic;

type Received<E> = Arc<Mutex<VecDeque<(E, Reply<<E as Event>::Reply>)>>>;

/// A stand-in for any actor that handles `E`. It keeps what it receives for the test to take.
pub struct Probe<E: Event> {
    recipient: Recipient<E>,
    received: Received<E>,
}

struct ProbeActor<E: Event>(Received<E>);

impl<E: Event> Handlers for ProbeActor<E> {
    const DECLARED: (Option<&'static str>, Option<usize>) = (Some("Probe"), None);
    const EVENTS: &'static [EventEntry<Self>] = &[EventEntry::of::<E>()];
}

impl<E: Event> Handles<E> for ProbeActor<E> {
    type Answer = crate::actor::AtOnce;

    fn handle(&mut self, event: E, turn: &mut Turn<Self, E::Reply>) {
        self.0.lock().push_back((event, turn.split().1));
    }
}

impl Sim {
    /// Spawns a probe on the next core in turn.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// let sim = qb_runtime::testkit::Sim::new(1);
    /// let probe = sim.probe::<Add>();
    /// probe.recipient().send(Add(3));
    /// sim.run_until_idle();
    /// assert!(matches!(probe.take(), Some(Add(3))));
    #[doc = end_example!()]
    pub fn probe<E: Event>(&self) -> Probe<E> {
        let received = Received::default();
        Probe {
            recipient: self.spawn(ProbeActor(received.clone())).recipient(),
            received,
        }
    }

    /// A probe that is subscribed to `topic`. The simulator runs until it is idle, so that the subscription holds.
    pub fn probe_topic<E: Event + Clone>(&self, topic: &Topic<E>) -> Probe<E> {
        let probe = self.probe();
        topic.subscribe_later(probe.recipient().id());
        self.run_until_idle();
        probe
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
