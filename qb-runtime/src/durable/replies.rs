//! The reply to a stored event. It goes to the event's asker if that is still there, and else an error in it is reported.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::storage::DurableStorage;
use crate::actor::WireHandler;
use crate::database::{EventId, Store, StoredEvent};
use crate::entity::{EntitySet, Key, ReplyWaiter, Router};
use crate::outcome::{ActorId, AskError, AskErrorKind, BoxError, Cause, catch};
use crate::scheduler::{Core, ReplyTo, Signal};

/// How often the askers of replies that are kept are looked after.
const REVIEW_EVERY: Duration = Duration::from_secs(1);

/// The directory stands in as the asker, since a try that fails must not answer the real one.
#[derive(Default)]
pub struct Replies {
    by_leaf: RefCell<FxHashMap<u32, Expected>>,
    /// For the turns that have not ended.
    leaves: RefCell<FxHashMap<EventId, u32>>,
    last_leaf: Cell<u32>,
    is_review_armed: Cell<bool>,
}

struct Expected {
    actor: ActorId,
    key: Key,
    handler: &'static WireHandler,
    asker: Option<Arc<str>>,
    is_awaited: bool,
}

/// An ask of this process whose reply may come from another.
struct RemoteWaiter {
    store: Store,
    name: Arc<str>,
    answer: fn(&[u8], ReplyTo) -> Result<(), BoxError>,
}

fn uncertain(why: impl std::fmt::Display) -> AskError {
    AskError::explained(AskErrorKind::Uncertain, format!("is stored, and {why}"))
}

impl DurableStorage {
    /// Returns what the event's row calls the asker.
    pub(super) fn add_asker(
        &self,
        target: &EntitySet,
        asker: ReplyTo,
        answer: fn(&[u8], ReplyTo) -> Result<(), BoxError>,
    ) -> Arc<str> {
        let store = self.attachment.store();
        let name = store.askers().insert(asker);
        match target.router.get() {
            Some(router) => {
                let address = router.expect_reply(Box::new(RemoteWaiter {
                    store: store.clone(),
                    name: name.clone(),
                    answer,
                }));
                format!("{name} {address}").into()
            }
            None => name,
        }
    }

    /// Where the handler of this event replies to.
    pub(super) fn expect_reply(
        &self,
        core: &Core,
        actor: ActorId,
        key: &Key,
        event: &StoredEvent,
        handler: &'static WireHandler,
    ) -> ReplyTo {
        if !(handler.has_reply)() {
            return ReplyTo::Nowhere;
        }
        let leaf = self.replies.last_leaf.get().wrapping_add(1);
        self.replies.last_leaf.set(leaf);
        self.replies.leaves.borrow_mut().insert(event.id, leaf);
        let askers = self.attachment.store().askers();
        let is_awaited = event
            .asker
            .as_ref()
            .is_some_and(|name| askers.is_waiting(name) || self.remote_address(name).is_some());
        let expected = Expected {
            actor,
            key: key.clone(),
            handler,
            asker: event.asker.clone(),
            is_awaited,
        };
        self.replies.by_leaf.borrow_mut().insert(leaf, expected);
        let reply = ReplyTo::Job {
            job: self.directory,
            leaf,
        };
        if is_awaited {
            self.arm_review(core);
        } else {
            // A handler that keeps its `Reply` then sees that it is closed.
            reply.clone().cancel();
        }
        reply
    }

    fn arm_review(&self, core: &Core) {
        if !self.replies.is_review_armed.replace(true) {
            let directory = self.directory;
            core.call_after(REVIEW_EVERY, move |core| {
                Self::with(core, directory, |storage| storage.review_replies(core))
            });
        }
    }

    /// Tells the askers that still wait to go on, and closes the `Reply`s of the others, which then keep nothing awake.
    fn review_replies(&self, core: &Core) {
        self.replies.is_review_armed.set(false);
        let (askers, mut by_leaf) = (
            self.attachment.store().askers(),
            self.replies.by_leaf.borrow_mut(),
        );
        for (&leaf, expected) in by_leaf
            .iter_mut()
            .filter(|(_, expected)| expected.is_awaited)
        {
            let name = expected.asker.as_deref().unwrap_or_default();
            askers.give_sign(name);
            expected.is_awaited = match self.remote_address(name) {
                Some((router, address)) => router.keep_waiting(address),
                None => askers.is_waiting(name),
            };
            if expected.is_awaited {
                self.arm_review(core);
            } else {
                ReplyTo::Job {
                    job: self.directory,
                    leaf,
                }
                .cancel();
            }
        }
    }

    /// The event's turn has ended. Unless that has handled it, a later turn gives the reply.
    pub(super) fn end_try(&self, core: &Core, event: EventId, is_handled: bool) {
        if let Some(leaf) = self
            .replies
            .leaves
            .borrow_mut()
            .remove(&event)
            .filter(|_| !is_handled)
        {
            self.replies.by_leaf.borrow_mut().remove(&leaf);
            core.port().cancelled.remove(self.directory, leaf);
        }
    }

    /// Tells the asker of an event that no reply is to be expected soon.
    pub(super) fn tell_asker(&self, event: &StoredEvent, why: &str) {
        if let Some(name) = event.asker.as_ref().filter(|_| !event.is_step()) {
            self.fail_asker(name, uncertain(why));
        }
    }

    fn fail_asker(&self, name: &str, error: AskError) {
        if let Some(asker) = self.attachment.store().askers().take(name) {
            asker.fail(error);
        } else if let Some((router, address)) = self.remote_address(name) {
            router.reply(address, Err(error));
        }
    }

    fn remote_address<'a>(&self, name: &'a str) -> Option<(&Arc<dyn Router>, &'a str)> {
        let router = self
            .router
            .as_ref()
            .filter(|_| !self.attachment.store().askers().is_of_this_process(name))?;
        Some((router, name.split_once(' ')?.1))
    }

    pub(super) fn replied(&self, core: &Core, mut signal: Signal<'_>) {
        core.port().cancelled.remove(self.directory, signal.leaf);
        let Some(Expected {
            actor,
            key,
            handler,
            asker,
            ..
        }) = self.replies.by_leaf.borrow_mut().remove(&signal.leaf)
        else {
            return;
        };
        let (askers, name) = (
            self.attachment.store().askers(),
            asker.as_deref().unwrap_or_default(),
        );
        let (is_waiting, remote) = (askers.is_waiting(name), self.remote_address(name));
        let reply = match signal.is_reply() {
            true if is_waiting => {
                return (handler.pass_reply)(signal, askers.take(name).unwrap_or_default());
            }
            true => catch(|| (handler.encode_reply)(signal))
                .unwrap_or_else(|panic| Ok(Err(panic.to_string().into()))),
            false => Err(signal.take_error()),
        };
        let unheard = match (reply, remote) {
            (Err(error), _) if is_waiting || remote.is_some() => {
                let is_final =
                    matches!(error.kind(), AskErrorKind::Refused | AskErrorKind::Dropped);
                return self.fail_asker(
                    name,
                    if is_final {
                        error
                    } else {
                        uncertain(format_args!("may yet take effect: {error}"))
                    },
                );
            }
            (Ok(json), Some((router, address))) => {
                return router.reply(
                    address,
                    json.map_err(|why| {
                        uncertain(format_args!(
                            "was handled, but the reply has no JSON form: {why}"
                        ))
                    }),
                );
            }
            (Ok(json), None) => json.ok().and_then(|json| {
                Some(
                    json.strip_prefix("{\"Err\":")?
                        .strip_suffix('}')?
                        .to_owned(),
                )
            }),
            // The entity's own failure has been reported.
            (Err(error), _) => {
                let is_news = !matches!(error.kind(), AskErrorKind::Dropped | AskErrorKind::Gone);
                (is_news
                    && error
                        .failure()
                        .is_none_or(|failure| failure.actor() != actor))
                .then(|| error.to_string())
            }
        };
        self.fail_asker(name, uncertain("was handled"));
        if let Some(error) = unheard {
            let (wire, entity) = (handler.name, key.within(&self.set().name));
            let what = format!(
                "the stored event {wire:?} for {entity} was answered with an error, which nobody waits for: {error}"
            );
            core.shared().announce_failure(&core.failure_of(
                actor,
                handler.info.event(),
                Cause::error(what.into()),
            ));
        }
    }
}

impl ReplyWaiter for RemoteWaiter {
    fn is_waiting(&self) -> bool {
        self.store.askers().is_waiting(&self.name)
    }

    fn give_sign(&self) {
        self.store.askers().give_sign(&self.name);
    }

    fn take_sign(&self) -> bool {
        self.store.askers().take_sign(&self.name)
    }

    fn answer(self: Box<Self>, reply: Result<&[u8], AskError>) {
        let Some(asker) = self.store.askers().take(&self.name) else {
            return;
        };
        let read = |json| {
            catch(|| (self.answer)(json, asker.clone()))
                .unwrap_or_else(|panic| Err(panic.to_string().into()))
        };
        let unreadable = |why| {
            uncertain(format_args!(
                "was handled by another host, whose reply cannot be read: {why}"
            ))
        };
        if let Err(error) = reply.and_then(|json| read(json).map_err(unreadable)) {
            asker.fail(error);
        }
    }
}
