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
mod migrate;
mod options;
mod passfile;
mod read;
mod rights;
mod rows;
mod schema;
mod tls;
mod verifier;

use std::sync::{Arc, OnceLock};

use std::time::Duration;

use self::address::Address;
pub use self::held::Held;
#[cfg(feature = "sqlite")]
pub use self::import::Import;
use self::link::Link;
use self::rows::Rows;
#[cfg(feature = "nats")]
pub use self::{
    claims::ScanFilter,
    leases::{HostId, Leases, Owners},
    schema::{SHARDS, shard_of},
};
use super::backend::{Backend, Claim, Timed};
use super::clock::Timestamp;
use super::error::StoreError;
use super::read::{Found, Head, PAGE_LEN, Read};
use super::rows::{EntityName, EventId, EventRow, Status};
use super::write::{Commit, CommitError, Write};
use crate::entity::Key;

/// A larger state is read in a call of its own, so that a burst of loads ends within the time limit.
const MAX_BATCHED_STATE_BYTES: i32 = 64 << 10;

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

    fn find(
        &self,
        reads: Vec<Read>,
        now: Timestamp,
        max_state_bytes: i32,
    ) -> Result<Vec<Option<Found>>, StoreError> {
        self.link.call(async move |connection, claims| {
            claims.check(&reads[0].entity.entities)?;
            read::find(connection, &reads, now, max_state_bytes).await
        })
    }

    fn find_alone(&self, read: &Read, now: Timestamp) -> Result<Found, StoreError> {
        let found = self
            .find(vec![read.clone()], now, i32::MAX)?
            .pop()
            .flatten();
        Ok(found.expect("a value in Postgres has at most 1 GiB"))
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

    fn read(&mut self, reads: &[&Read], now: Timestamp) -> Vec<Result<Found, StoreError>> {
        let mut order = Vec::from_iter(0..reads.len());
        order.sort_by_key(|&index| &reads[index].entity.entities);
        let by_name = order.chunk_by(|&a, &b| reads[a].entity.entities == reads[b].entity.entities);
        let mut answers = Vec::with_capacity(reads.len());
        for indices in by_name.flat_map(|run| run.chunks(PAGE_LEN)) {
            let page = indices.iter().map(|&index| reads[index].clone()).collect();
            match self.find(page, now, MAX_BATCHED_STATE_BYTES) {
                Ok(all) => answers.extend(indices.iter().zip(all).map(|(&index, found)| {
                    (
                        index,
                        found.map_or_else(|| self.find_alone(reads[index], now), Ok),
                    )
                })),
                Err(error) => {
                    answers.extend(indices.iter().map(|&index| (index, Err(error.clone()))))
                }
            }
        }
        answers.sort_by_key(|answer| answer.0);
        answers.into_iter().map(|answer| answer.1).collect()
    }

    fn heads(
        &mut self,
        entity: &EntityName,
        senders: &[Arc<str>],
    ) -> Result<Vec<Option<Head>>, StoreError> {
        let (entity, senders) = (entity.clone(), senders.to_vec());
        self.link
            .call(async move |connection, _| read::heads(connection, &entity, &senders).await)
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

    fn keys_with(
        &mut self,
        status: Status,
        entities: &str,
        after: Option<&Key>,
    ) -> Result<Vec<Key>, StoreError> {
        let (entities, after) = (entities.to_owned(), after.cloned());
        self.link.call(async move |connection, claims| {
            read::keys_with(
                connection,
                status,
                &entities,
                after.as_ref(),
                claims.shards_to_scan(&entities),
            )
            .await
        })
    }

    fn timed(
        &mut self,
        entities: &str,
        after: (Timestamp, EventId),
        until: Timestamp,
    ) -> Result<Vec<Timed>, StoreError> {
        let entities = entities.to_owned();
        self.link.call(async move |connection, claims| {
            read::timed(
                connection,
                &entities,
                after,
                until,
                claims.shards_to_scan(&entities),
            )
            .await
        })
    }

    fn shift(
        &mut self,
        entities: &str,
        events: &[Timed],
        step: Duration,
    ) -> Result<(), StoreError> {
        let shift = "UPDATE qb_events SET due = greatest(due - $4, 1), touched = touched - $4 WHERE ctid = ANY (ARRAY(
            SELECT e.ctid FROM unnest($2::bigint[], $3::bigint[]) w (id, touched),
            LATERAL (SELECT ctid FROM qb_events WHERE (id, entities, touched) = (w.id, $1, w.touched) OFFSET 0) e))";
        let (ids, touched): (Vec<_>, Vec<_>) = events
            .iter()
            .map(|timed| (timed.id, timed.touched.0))
            .unzip();
        let (entities, step) = (entities.to_owned(), Timestamp::NONE.after(step).0);
        self.link.call(async move |connection, _| {
            connection
                .query(shift, &[&entities, &ids, &touched, &step])
                .await
                .map(drop)
        })
    }

    fn revive(&mut self, entities: &str, wires: &[&'static str]) -> Result<usize, StoreError> {
        let revive = concat!(
            "UPDATE qb_events SET ", make_due!(), " WHERE ctid = ANY (ARRAY(SELECT e.ctid FROM unnest($2::text[]) w (wire),
            LATERAL (SELECT ctid FROM qb_events WHERE (entities, wire) = ($1, w.wire) AND status = 'unknown'
                AND ($3::smallint[] IS NULL OR shard = ANY ($3)) ORDER BY id NULLS FIRST OFFSET 0) e LIMIT $4)) RETURNING id"
        );
        let (entities, wires) = (entities.to_owned(), wires.to_vec());
        self.link.call(async move |connection, claims| {
            let shards = claims.shards_to_scan(&entities);
            Ok(connection
                .query(revive, &[&entities, &wires, &shards, &(PAGE_LEN as i64)])
                .await?
                .len())
        })
    }

    fn set_aside(&mut self, (id, entities): (EventId, &str)) -> Result<Vec<EventRow>, StoreError> {
        let entities = entities.to_owned();
        self.link
            .call(async move |connection, _| read::set_aside(connection, (id, &entities)).await)
    }

    fn settle(&mut self, row: &EventRow, retries: bool) -> Result<bool, StoreError> {
        let settle = if retries {
            concat!(
                "UPDATE qb_events SET ",
                make_due!(),
                ", tries = 0, crashes = 0, cause = NULL WHERE (id, entities) = ($1, $2) AND cause IS NOT NULL RETURNING id"
            )
        } else {
            "DELETE FROM qb_events WHERE (id, entities) = ($1, $2) AND cause IS NOT NULL RETURNING id"
        };
        let EventRow { entity, event, .. } = row.clone();
        self.link.call(async move |connection, _| {
            let mut sender = Rows::<(Vec<&[u8]>,)>::default();
            if let Some(name) = &event.sender {
                sender.push(&entity, (name.as_bytes(),));
            }
            let steps: [(_, &connection::Params<'_>); _] = [
                ("BEGIN", &[]),
                (settle, &[&event.id, &&*entity.entities]),
                (commit::UNBLOCK, &sender.params()),
                ("COMMIT", &[]),
            ];
            Ok(!connection.pipeline(&steps).await?[1].is_empty())
        })
    }

    fn last_touched(&mut self) -> Result<Timestamp, StoreError> {
        let select = "SELECT coalesce(max(touched), 0) FROM qb_events";
        self.link
            .call(async move |connection, _| connection.value(select, &[]).await.map(Timestamp))
    }
}
