//! The actor that stands for a running `gather()`: it has an id, is counted, and is the sender of the parts' requests.
//!
//! Replies go straight to the ask, which saves a hop per part. Ending the aggregator from outside fails the ask.

use std::marker::PhantomData;
use std::sync::Arc;

use super::context::{Context, OwnedEntry, Place};
use crate::outcome::{ActorId, AskError};
use crate::raw::{Pooled, Resident};
use crate::scheduler::{Kind, Port, ReturnPath, Role, Shared, errand};

struct Aggregator<W, const IS_GUEST: bool>(ReturnPath, PhantomData<fn() -> W>);

impl<W: 'static, const IS_GUEST: bool> Resident<Kind> for Aggregator<W, IS_GUEST> {
    const KIND: &'static Kind = &Kind {
        abort: |slot, exit| {
            slot.body
                .lend::<Self>()
                .into_iter()
                .for_each(|aggregator| aggregator.0.clone().fail(AskError::after(exit)))
        },
        ..Kind::of::<W>(if IS_GUEST {
            Role::Other
        } else {
            Role::Aggregator
        })
    };
}

/// Keeps the aggregator alive.
pub(super) enum Presence {
    Here(OwnedEntry),
    /// The ask runs outside the cores.
    Away(Option<Box<Guest>>),
}

/// Its asker counts it, so that the count is right as soon as the ask has ended.
pub(super) struct Guest {
    id: ActorId,
    _keeps_the_port: Arc<Shared>,
}

impl Presence {
    /// `leaf` is signalled if the aggregator is ended from outside. An ask that involves no actor has no aggregator.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn spawn<W: 'static>(
        context: &Context<'_>,
        leaf: u32,
        first_target: impl FnOnce() -> Option<ActorId>,
    ) -> Self {
        let path = context.path_to(leaf);
        match context.place {
            Place::Core { core, .. } => {
                let (id, slot) = core.open_entry::<Aggregator<W, false>>();
                slot.body
                    .put(Pooled::new(Aggregator::<W, false>(path, PhantomData)));
                Self::Here(OwnedEntry(id))
            }
            Place::Outside(_) => {
                Self::Away(first_target().and_then(|near| Guest::spawn::<W>(near, path)))
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn id(&self) -> Option<ActorId> {
        match self {
            Self::Here(entry) => Some(entry.0),
            Self::Away(guest) => guest.as_ref().map(|guest| guest.id),
        }
    }
}

impl Guest {
    #[inline(never)]
    fn spawn<W: 'static>(near: ActorId, path: ReturnPath) -> Option<Box<Self>> {
        let (engine, _) = Port::engine_of(near)?;
        let id = Port::of(near).promise_id();
        Port::of(near).vitals.guest_actors.add(1);
        errand(id, move |core| {
            if let Some(core) = core
                && let Some(slot) = core.claim_promised(id)
            {
                core.open_promised(id, slot, Aggregator::<W, true>(path, PhantomData));
            }
        });
        Some(Box::new(Self {
            id,
            _keeps_the_port: engine,
        }))
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let id = self.id;
        Port::of(id).vitals.guest_actors.add(-1);
        errand(id, move |core| {
            core.into_iter().for_each(|core| core.remove(id))
        });
    }
}
