//! A store in a Postgres database.

mod address;
mod claims;
mod commit;
mod connect;
mod connection;
mod failure;
mod fence;
mod held;
mod ids;
#[cfg(feature = "sqlite")]
mod import;
#[cfg(feature = "nats")]
mod leases;
mod link;
mod options;
mod passfile;
mod read;
mod rights;
mod rows;
mod schema;
mod tls;
mod verifier;

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashSet;

use self::address::Address;
pub use self::held::Held;
#[cfg(feature = "sqlite")]
pub use self::import::Import;
use self::link::Link;
use self::read::Found;
pub use self::schema::shard_of;
#[cfg(feature = "nats")]
pub use self::{
    claims::ScanFilter,
    leases::{HostId, Leases, Owners},
    schema::SHARDS,
};
use super::backend::{
    Backend, Claim, Commit, CommitError, Delayed, EntityName, EventId, Events, GivenUp, Loaded,
    PAGE_LEN, State, Write,
};
use super::clock::Timestamp;
use super::error::StoreError;
use crate::entity::Key;

/// A larger state is read in a call of its own, so that a burst of loads ends within the time limit.
const MAX_BATCHED_STATE_BYTES: i32 = 64 << 10;

/// Each event that they find is compared with all that they leave out.
const FETCHES_AT_ONCE: usize = 64;

pub struct Postgres {
    link: Link,
}

impl Postgres {
    pub fn open(url: &str) -> Result<Self, StoreError> {
        let link = Link::start(Arc::new(Address::parse(url)?))?;
        link.call(async |_, _| Ok(()))?;
        Ok(Self { link })
    }

    pub fn description(&self) -> &str {
        &self.link.address.description
    }

    fn load_page(
        &mut self,
        entities: &[EntityName],
        now: Timestamp,
    ) -> Result<Vec<Result<Loaded, StoreError>>, StoreError> {
        let names = entities.to_vec();
        let (states, pages, checks) = self.link.call(async move |connection, claims| {
            let (states, pages) = futures_util::future::try_join(
                read::states(connection, &names, MAX_BATCHED_STATE_BYTES),
                read::events(connection, &names, now, &[]),
            )
            .await?;
            let checks: Vec<_> = names
                .iter()
                .map(|name| claims.check(&name.entities))
                .collect();
            Ok((states, pages, checks))
        })?;
        let all = entities
            .iter()
            .zip(checks)
            .zip(states.into_iter().zip(pages));
        let loaded = all.map(|((entity, check), (state, events))| {
            check.map_err(|failure| failure.explain(self.description()))?;
            let state = match state {
                Found::State(state) => state,
                Found::TooLarge => self.state(entity)?,
            };
            Ok(Loaded { state, events })
        });
        Ok(loaded.collect())
    }
}

#[cfg(feature = "nats")]
impl Postgres {
    pub fn leases(&self, cluster: &str) -> Result<Leases, StoreError> {
        Ok(Leases {
            link: Link::start(self.link.address.clone())?,
            cluster: cluster.into(),
        })
    }

    pub fn claim_shared(
        &mut self,
        entities: &str,
        filter: ScanFilter,
    ) -> Result<Claim, StoreError> {
        Ok(Box::new(Held::take(&self.link, entities, Some(filter))?))
    }
}

impl Backend for Postgres {
    fn claim(&mut self, entities: &str) -> Result<Claim, StoreError> {
        Ok(Box::new(Held::take(&self.link, entities, None)?))
    }

    fn state(&mut self, entity: &EntityName) -> Result<Option<State>, StoreError> {
        let entity = entity.clone();
        self.link.call(async move |connection, claims| {
            claims.check(&entity.entities)?;
            match read::states(connection, &[entity], i32::MAX)
                .await?
                .remove(0)
            {
                Found::State(state) => Ok(state),
                Found::TooLarge => unreachable!("a value in Postgres has at most 1 GiB"),
            }
        })
    }

    fn events(
        &mut self,
        entity: &EntityName,
        now: Timestamp,
        skip: &FxHashSet<EventId>,
    ) -> Result<Events, StoreError> {
        let (entity, skip) = (entity.clone(), Vec::from_iter(skip.iter().copied()));
        self.link.call(async move |connection, claims| {
            claims.check(&entity.entities)?;
            Ok(read::events(connection, &[entity], now, &skip)
                .await?
                .remove(0))
        })
    }

    fn load(&mut self, entities: &[EntityName], now: Timestamp) -> Vec<Result<Loaded, StoreError>> {
        let mut loaded = Vec::with_capacity(entities.len());
        for page in entities.chunks(PAGE_LEN) {
            match self.load_page(page, now) {
                Ok(page) => loaded.extend(page),
                Err(error) => loaded.extend(page.iter().map(|_| Err(error.clone()))),
            }
        }
        loaded
    }

    /// In a cluster every stored event is fetched. One statement serves many keys of a name, whose events share no id.
    fn fetch(
        &mut self,
        all: &[(&EntityName, &FxHashSet<EventId>)],
        now: Timestamp,
    ) -> Vec<Result<Events, StoreError>> {
        let mut fetched = Vec::with_capacity(all.len());
        let by_name = all.chunk_by(|a, b| a.0.entities == b.0.entities);
        for page in by_name.flat_map(|run| run.chunks(FETCHES_AT_ONCE)) {
            let names: Vec<_> = page.iter().map(|&(entity, _)| entity.clone()).collect();
            let skip: Vec<_> = page.iter().flat_map(|&(_, skip)| skip).copied().collect();
            let events = self.link.call(async move |connection, claims| {
                claims.check(&names[0].entities)?;
                read::events(connection, &names, now, &skip).await
            });
            match events {
                Ok(events) => fetched.extend(events.into_iter().map(Ok)),
                Err(error) => fetched.extend(page.iter().map(|_| Err(error.clone()))),
            }
        }
        fetched
    }

    fn commit(&mut self, writes: &[Arc<Write>]) -> Result<Commit, CommitError> {
        let in_doubt = Arc::new(OnceLock::new());
        let (writes, begun) = (writes.to_vec(), in_doubt.clone());
        let outcome = self.link.call(async move |connection, claims| {
            let commit = commit::begin(connection, claims, &writes).await?;
            commit::finish(connection, &writes, begun.get_or_init(|| commit.clone())).await?;
            Ok(commit)
        });
        outcome.map_err(|error| CommitError {
            error,
            in_doubt: in_doubt.get().cloned(),
        })
    }

    fn was_applied(&mut self, writes: &[Arc<Write>], commit: &Commit) -> Result<bool, StoreError> {
        let (entities, number) = (writes[0].entity.entities.clone(), commit.number);
        self.link.call(async move |connection, claims| {
            commit::was_applied(connection, claims.writer, &entities, number).await
        })
    }

    fn keys_with_events(
        &mut self,
        entities: &str,
        after: Option<&Key>,
    ) -> Result<Vec<Key>, StoreError> {
        let (entities, after) = (entities.to_owned(), after.cloned());
        self.link.call(async move |connection, claims| {
            read::keys_with_events(
                connection,
                &entities,
                after.as_ref(),
                claims.shards_to_scan(&entities),
            )
            .await
        })
    }

    fn delayed(
        &mut self,
        entities: &str,
        after: (Timestamp, EventId),
        now: Timestamp,
    ) -> Result<Vec<Delayed>, StoreError> {
        let entities = entities.to_owned();
        self.link.call(async move |connection, claims| {
            read::delayed(
                connection,
                &entities,
                after,
                now,
                claims.shards_to_scan(&entities),
            )
            .await
        })
    }

    fn given_up(&mut self) -> Result<Vec<GivenUp>, StoreError> {
        let mut all = Vec::<GivenUp>::new();
        loop {
            let (id, entities) = all.last().map_or((0, "".into()), |last| {
                (last.event.id, last.entity.entities.clone())
            });
            let page = self.link.call(async move |connection, _| {
                read::given_up(connection, (id, &entities)).await
            })?;
            let is_last = page.len() < PAGE_LEN;
            all.extend(page);
            if is_last {
                return Ok(all);
            }
        }
    }

    fn settle(
        &mut self,
        entity: &EntityName,
        id: EventId,
        retries: bool,
    ) -> Result<bool, StoreError> {
        let sql = if retries {
            "UPDATE qb_events SET tries = 0, cause = NULL WHERE (entities, shard, key, id) = ($1, $2, $3, $4) AND cause IS NOT NULL RETURNING id"
        } else {
            "DELETE FROM qb_events WHERE (entities, shard, key, id) = ($1, $2, $3, $4) AND cause IS NOT NULL RETURNING id"
        };
        let EntityName { entities, key } = entity.clone();
        self.link.call(async move |connection, _| {
            let rows = connection
                .query(sql, &[&&*entities, &shard_of(&key), &key.as_bytes(), &id])
                .await?;
            Ok(!rows.is_empty())
        })
    }
}
