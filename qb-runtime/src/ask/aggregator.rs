//! The actor that stands for a running `gather()`: it has an id, is counted, and is the sender of the parts' requests.
//!
//! Replies go straight to the ask, which saves a hop per part. Ending the aggregator from outside fails the ask.

use std::marker::PhantomData;
use std::sync::Arc;

use super::context::{Context, OwnedEntry, Place};
use crate::outcome::{ActorId, AskError};
use crate::raw::{HasVTable, Pooled};
use crate::scheduler::{Port, ReplyTo, Role, Shared, VTable, run_on_core_of, run_on_live_core_of};

struct Aggregator<W, const IS_REMOTE: bool>(ReplyTo, PhantomData<fn() -> W>);

impl<W: 'static, const IS_REMOTE: bool> HasVTable<VTable> for Aggregator<W, IS_REMOTE> {
    const VTABLE: &'static VTable = &VTable {
        abort: |slot, exit| {
            if let Some(aggregator) = slot.value.borrow_mut::<Self>() {
                aggregator.0.clone().fail(AskError::after(exit));
            }
        },
        ..VTable::of::<W>(if IS_REMOTE {
            Role::Other
        } else {
            Role::Aggregator
        })
    };
}

/// The aggregator lives for as long as this does.
pub(super) enum AggregatorHandle {
    Local(OwnedEntry),
    /// The ask runs outside the cores.
    Remote(Option<Box<RemoteAggregator>>),
}

/// Its asker counts it, so that the count is right as soon as the ask has ended.
pub(super) struct RemoteAggregator {
    id: ActorId,
    _keeps_the_port: Arc<Shared>,
}

impl AggregatorHandle {
    /// `leaf` is signalled if the aggregator is ended from outside. An ask that involves no actor has no aggregator.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn spawn<W: 'static>(
        context: &Context<'_>,
        leaf: u32,
        first_target: impl FnOnce() -> Option<ActorId>,
    ) -> Self {
        let path = || context.path_to(leaf);
        match context.place {
            Place::Core { core, .. } => {
                let (id, slot) = core.slots().insert::<Aggregator<W, false>>();
                slot.value
                    .put(Pooled::with(|| Aggregator::<W, false>(path(), PhantomData)));
                Self::Local(OwnedEntry(id))
            }
            Place::External(_) => Self::Remote(
                first_target().and_then(|near| RemoteAggregator::spawn::<W>(near, path())),
            ),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn id(&self) -> Option<ActorId> {
        match self {
            Self::Local(entry) => Some(entry.0),
            Self::Remote(remote) => remote.as_ref().map(|remote| remote.id),
        }
    }
}

impl RemoteAggregator {
    #[inline(never)]
    fn spawn<W: 'static>(near: ActorId, path: ReplyTo) -> Option<Box<Self>> {
        let (engine, _) = Shared::of(near)?;
        let id = Port::of(near).reserve_id();
        Port::of(near).metrics.remote_actors.add(1);
        run_on_core_of(id, move |core| {
            if let Some(core) = core
                && let Some(slot) = core.occupy_reserved(id)
            {
                core.put_reserved(id, slot, Aggregator::<W, true>(path, PhantomData));
            }
        });
        Some(Box::new(Self {
            id,
            _keeps_the_port: engine,
        }))
    }
}

impl Drop for RemoteAggregator {
    fn drop(&mut self) {
        let id = self.id;
        Port::of(id).metrics.remote_actors.add(-1);
        run_on_live_core_of(id, move |core| core.remove(id));
    }
}
