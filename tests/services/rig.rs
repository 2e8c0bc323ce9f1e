//! A simulator on a store, with the failures that it reports.

use std::fmt::Debug;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{AskError, AskErrorKind, Store};

use crate::stores::on_every_store;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);

pub struct Rig {
    sim: Sim,
    pub store: Store,
    failures: Arc<Mutex<Vec<String>>>,
}

impl Deref for Rig {
    type Target = Sim;

    fn deref(&self) -> &Sim {
        &self.sim
    }
}

pub fn on_each_store(test: impl Fn(Rig)) {
    on_every_store(|store| test(Rig::new(1, store)));
}

#[track_caller]
pub fn assert_contains(text: impl ToString, part: &str) {
    assert!(
        text.to_string().contains(part),
        "{part:?} is not in {:?}",
        text.to_string()
    );
}

impl Rig {
    pub fn new(seed: u64, store: &Store) -> Self {
        let failures = Arc::<Mutex<Vec<_>>>::default();
        let own = failures.clone();
        let builder = Engine::builder()
            .cores(2)
            .on_failure(move |failure| own.lock().push(failure.to_string()));
        Self {
            sim: Sim::from_builder(seed, builder),
            store: store.clone(),
            failures,
        }
    }

    pub fn in_memory() -> Self {
        Self::new(1, &Store::memory())
    }

    /// After a power cut.
    pub fn restart(self) -> Self {
        let (seed, store) = (self.seed() + 1, self.store.clone());
        self.crash();
        drop(self);
        Self::new(seed, &store)
    }

    #[track_caller]
    pub fn get<Q: Ask>(&self, ask: Q) -> Q::Reply {
        match self.run(ask) {
            Ok(reply) => reply,
            Err(error) => panic!("{error}; failures: {:?}", self.failures.lock()),
        }
    }

    #[track_caller]
    pub fn fails<Q: Ask<Reply: Debug>>(&self, ask: Q, kind: AskErrorKind, part: &str) -> AskError {
        let error = self.run(ask).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert_contains(&error, part);
        error
    }

    pub fn take_failures(&self) -> Vec<String> {
        std::mem::take(&mut self.failures.lock())
    }

    /// Exactly one failure has been reported since the last call, and it has these parts.
    #[track_caller]
    pub fn assert_reported(&self, parts: &[&str]) {
        let failures = self.take_failures();
        assert_eq!(failures.len(), 1, "{failures:?}");
        parts
            .iter()
            .for_each(|part| assert_contains(&failures[0], part));
    }
}
