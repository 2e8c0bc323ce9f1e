//! What a running ask may do, the same on a core and outside.

use std::time::Duration;

use super::outside::Camp;
use crate::outcome::{ActorId, AskError, Cause, catch};
use crate::scheduler::{Core, Current, Nudge, ReturnPath, Sighting, Signal};

pub struct Context<'a> {
    pub(super) place: Place<'a>,
    pub(super) next_leaf: u32,
    /// Whom the ask's requests come from.
    pub(super) sender: Option<ActorId>,
    pub(super) waiter: Waiter,
}

pub(super) enum Place<'a> {
    Core { core: &'a Core, job: ActorId },
    Outside(&'a mut Camp),
}

/// Who is held up until the ask ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waiter {
    Nobody,
    /// The asker of the request that it answers.
    Asker,
    /// Its owner, in an async handler.
    Owner(ActorId),
    Thread,
}

/// An entry on the ask's core that ends with the leaf that holds it.
pub(super) struct OwnedEntry(pub ActorId);

impl Drop for OwnedEntry {
    #[inline]
    fn drop(&mut self) {
        Current::with(|core| core.into_iter().for_each(|core| core.remove(self.0)));
    }
}

/// Signals its leaf once, unless it is dropped first.
pub(super) struct LeafTimer {
    pub leaf: u32,
    _entry: Option<OwnedEntry>,
}

/// While it lives, a shutdown waits.
pub(super) struct InFlight(());

impl Drop for InFlight {
    fn drop(&mut self) {
        Current::with(|core| {
            core.into_iter()
                .for_each(|core| core.port.vitals.in_flight.add(-1))
        });
    }
}

impl Context<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn new_leaf(&mut self) -> u32 {
        let leaf = self.next_leaf;
        self.next_leaf = leaf.wrapping_add(1);
        leaf
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn path_to(&self, leaf: u32) -> ReturnPath {
        match &self.place {
            Place::Core { job, .. } => ReturnPath::Job { job: *job, leaf },
            Place::Outside(camp) => ReturnPath::Mailbox {
                mailbox: camp.mailbox.clone(),
                leaf,
            },
        }
    }

    #[inline]
    pub(super) fn set_timer(&mut self, delay: Duration) -> LeafTimer {
        let leaf = self.new_leaf();
        let entry = match &mut self.place {
            &mut Place::Core { core, job } => Some(OwnedEntry(
                core.call_after(delay, move |core| nudge(core, job, leaf)).0,
            )),
            Place::Outside(camp) => {
                camp.add_deadline(leaf, delay);
                None
            }
        };
        LeafTimer {
            leaf,
            _entry: entry,
        }
    }

    /// For a leaf that will finish by itself. A shutdown waits for it only if somebody waits for the ask.
    pub(super) fn in_flight(&self) -> Option<InFlight> {
        match self.place {
            Place::Core { core, .. } if self.waiter == Waiter::Asker => {
                core.port.vitals.in_flight.add(1);
                Some(InFlight(()))
            }
            _ => None,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn observe(&self, sighting: impl FnOnce() -> Sighting<'static>) {
        match &self.place {
            Place::Core { core, .. } => core.shared.observe(sighting),
            Place::Outside(Camp {
                home: Some(home), ..
            }) => home.engine.observe(sighting),
            Place::Outside(_) => {}
        }
    }

    pub(super) fn is_simulated(&self) -> bool {
        match &self.place {
            Place::Core { core, .. } => core.shared.simulation.is_some(),
            Place::Outside(camp) => camp.simulation.is_some(),
        }
    }

    /// Calls a user's closure. A panic in it fails this ask and nothing else.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn call<R>(&self, closure: impl FnOnce() -> R) -> Result<R, AskError> {
        catch(closure).map_err(|cause| self.closure_panicked(*cause))
    }

    #[cold]
    pub(super) fn closure_panicked(&self, cause: Cause) -> AskError {
        let (engine, failure) = match &self.place {
            Place::Core { core, .. } => (&core.shared, core.failure_of_turn(cause)),
            Place::Outside(camp) => match &camp.home {
                Some(home) => (&home.engine, home.failure(cause)),
                None => return AskError::panicked(&cause, None),
            },
        };
        engine.announce_failure(&failure);
        AskError::panicked(failure.cause(), Some(failure.clone()))
    }
}

fn nudge(core: &Core, job: ActorId, leaf: u32) {
    if let Some(slot) = core.slot(job) {
        (slot.body.kind().signal)(
            core,
            job,
            slot,
            Signal {
                leaf,
                value: &mut Some(Ok::<_, AskError>(Nudge)),
            },
        );
    }
}
