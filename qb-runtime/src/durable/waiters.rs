//! Asks that wait for a watched value to change, or for a workflow's run to end. They belong to the key and not to its
//! value, so they keep nothing awake.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use super::answering::Caller;
use super::features::Awake;
use super::storage::DurableStorage;
use crate::database::runs::{Json, RunId};
use crate::entity::Key;
use crate::outcome::{AskError, AskErrorKind};
use crate::scheduler::Core;

/// In a cluster, how soon they hear that their key has moved.
const REVIEW_EVERY: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    /// The wire name of the call, and the fingerprint of the value that they have.
    Value(&'static str, u64),
    Run(RunId),
}

#[derive(Default)]
pub struct Waiters {
    by_key: RefCell<BTreeMap<Key, OfKey>>,
    last_number: Cell<u64>,
    /// When the number gets there, those that have stopped waiting are removed.
    sweep_at: Cell<u64>,
    is_review_armed: Cell<bool>,
}

struct OfKey {
    /// Of its shard, in a cluster.
    epoch: Option<i64>,
    by_topic: BTreeMap<Topic, Callers>,
}

/// Each by its number. Those that are dropped hear that they must ask again.
#[derive(Default)]
pub struct Callers(BTreeMap<u64, Caller>);

impl Callers {
    pub fn reply(mut self, result: &Result<Json, AskError>) {
        std::mem::take(&mut self.0)
            .into_values()
            .for_each(|caller| caller.reply(result.clone()));
    }

    pub fn is_any_waiting(&self) -> bool {
        self.0.values().any(|caller| !caller.is_closed())
    }
}

impl Drop for Callers {
    fn drop(&mut self) {
        let why = "has no answer yet, and its entity is no longer served here. A workflow goes on: repeat the ask with the same `.once` for its result";
        for caller in std::mem::take(&mut self.0).into_values() {
            caller.reply(Err(AskError::explained(AskErrorKind::Uncertain, why)));
        }
    }
}

impl Waiters {
    pub fn topics_of(&self, key: &Key) -> Vec<Topic> {
        let by_key = self.by_key.borrow();
        let values = by_key
            .get(key)
            .into_iter()
            .flat_map(|of_key| of_key.by_topic.range(..Topic::Run(0)));
        values.map(|(topic, _)| *topic).collect()
    }

    pub fn take(&self, key: &Key, topic: Topic) -> Callers {
        let mut by_key = self.by_key.borrow_mut();
        let Some(of_key) = by_key.get_mut(key) else {
            return Callers::default();
        };
        let callers = of_key.by_topic.remove(&topic).unwrap_or_default();
        if of_key.by_topic.is_empty() {
            by_key.remove(key);
        }
        callers
    }

    /// Has the key's watchers ask again, since what they were last compared with may not be what is stored.
    pub fn drop_watchers(&self, key: &Key) {
        self.topics_of(key)
            .into_iter()
            .for_each(|topic| drop(self.take(key, topic)));
    }

    fn sweep(&self) {
        let (mut closed, mut left) = (Callers::default(), 0);
        self.by_key.borrow_mut().retain(|_, of_key| {
            of_key.by_topic.retain(|_, callers| {
                closed
                    .0
                    .extend(callers.0.extract_if(.., |_, caller| caller.is_closed()));
                left += callers.0.len() as u64;
                !callers.0.is_empty()
            });
            !of_key.by_topic.is_empty()
        });
        self.sweep_at.set(self.last_number.get() + left.max(64));
    }
}

impl Awake<'_> {
    /// Has the caller wait, unless the turn in progress is not stored. A step is in its run's header, and needs no place here.
    pub(super) fn wait_for(self, topic: Topic, caller: Caller) {
        let Self { core, storage, .. } = self;
        let (waiters, key, directory) = (
            &storage.waiters,
            self.entity.borrow().name.key.clone(),
            storage.directory,
        );
        let number = waiters.last_number.get() + 1;
        waiters.last_number.set(number);
        let epoch = storage
            .router
            .as_ref()
            .map(|router| router.fence(&key).epoch);
        let mut by_key = waiters.by_key.borrow_mut();
        let of_key = by_key.entry(key.clone()).or_insert(OfKey {
            epoch,
            by_topic: BTreeMap::new(),
        });
        of_key
            .by_topic
            .entry(topic)
            .or_default()
            .0
            .insert(number, caller);
        drop(by_key);
        core.gate().hold_effect(move |core, outcome| {
            DurableStorage::with(core, directory, |storage| {
                let mut by_key = storage.waiters.by_key.borrow_mut();
                let withdraw = |why| {
                    Some((
                        why,
                        by_key
                            .get_mut(&key)?
                            .by_topic
                            .get_mut(&topic)?
                            .0
                            .remove(&number)?,
                    ))
                };
                let withdrawn = outcome.err().and_then(withdraw);
                drop(by_key);
                if let Some((why, caller)) = withdrawn {
                    caller.reply(Err(why.ask_error()));
                }
                if number >= storage.waiters.sweep_at.get() {
                    storage.waiters.sweep();
                }
            });
        });
        storage.arm_review_of_waiters(core);
    }

    /// The caller gets the run's result.
    pub fn join(self, run: RunId, caller: Caller) {
        match caller {
            Caller::Step(_) => {
                let why = "its id belongs to a run that is under way, which a step cannot join: a step needs no `.once`";
                self.answer(caller, Err(AskError::refused(why.into())));
            }
            caller => self.wait_for(Topic::Run(run), caller),
        }
    }
}

impl DurableStorage {
    fn arm_review_of_waiters(&self, core: &Core) {
        if self.router.is_some()
            && !self.waiters.by_key.borrow().is_empty()
            && !self.waiters.is_review_armed.replace(true)
        {
            let directory = self.directory;
            core.call_after(REVIEW_EVERY, move |core| {
                Self::with(core, directory, |storage| storage.review_waiters(core))
            });
        }
    }

    fn review_waiters(&self, core: &Core) {
        self.waiters.is_review_armed.set(false);
        let Some(router) = &self.router else { return };
        let has_moved = |key: &Key, of_key: &mut OfKey| {
            !router.accepts(key) || of_key.epoch != Some(router.fence(key).epoch)
        };
        let moved = Vec::from_iter(self.waiters.by_key.borrow_mut().extract_if(.., has_moved));
        drop(moved);
        self.arm_review_of_waiters(core);
    }
}
