//! A store in a Postgres database.

mod address;
#[cfg(feature = "sqlite")]
mod backup;
mod claims;
mod commit;
mod connect;
mod connection;
mod failure;
mod fence;
mod floors;
mod held;
mod ids;
#[cfg(feature = "sqlite")]
mod import;
#[cfg(feature = "nats")]
mod leases;
mod link;
mod migrate;
mod operate;
mod options;
mod passfile;
mod read;
mod records;
mod rights;
mod rows;
mod scan;
mod schema;
mod tls;
mod verifier;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::try_join_all;
use parking_lot::Mutex;

use self::address::Address;
use self::commit::Attempt;
use self::floors::Floors;
use self::held::Held;
#[cfg(feature = "sqlite")]
pub use self::import::Import;
use self::link::Link;
use self::rows::Rows;
use super::backend::{Backend, Backlog, Claim, Timed};
use super::clock::Timestamp;
use super::error::StoreError;
use super::operate::OPERATOR;
use super::read::{Found, Head, PAGE_LEN, ROUND_BYTES, Read};
use super::records::{Listed, Listing, Path, RecordPage, RecordQuery, Refresh};
use super::rows::{EntityName, EventId, EventRow, State, Status};
use super::runs;
use super::scanner::Scan;
use super::write::{Commit, CommitError, Write};
use crate::entity::Key;

pub struct Postgres {
    link: Link,
    floors: Arc<Mutex<Floors>>,
    last_attempt: i64,
    /// Conflicts come in runs, and the server logs each commit that meets one in its only round trip.
    two_trips_until: i64,
}

const ATTEMPTS_AFTER_CONFLICT: i64 = 64;

impl Postgres {
    pub fn open(url: &str) -> Result<Self, StoreError> {
        Self::connect(Address::parse(url)?)
    }

    pub fn open_existing(url: &str) -> Result<Self, StoreError> {
        let mut address = Address::parse(url)?;
        address.must_exist = true;
        Self::connect(address)
    }

    fn connect(address: Address) -> Result<Self, StoreError> {
        let link = Link::start(Arc::new(address))?;
        link.call(async |_, _| Ok(()))?;
        Ok(Self::on(link))
    }

    fn on(link: Link) -> Self {
        Self {
            link,
            floors: Arc::default(),
            last_attempt: 0,
            two_trips_until: 0,
        }
    }

    pub fn description(&self) -> &str {
        &self.link.address.description
    }
}

impl Backend for Postgres {
    fn claim(&mut self, entities: &str) -> Result<Claim, StoreError> {
        Ok(Box::new(Held::take(&self.link, entities, false)?))
    }

    #[cfg(feature = "nats")]
    fn claim_shared(&mut self, cluster: &str, entities: &str) -> Result<Claim, StoreError> {
        let held = Held::take(&self.link, entities, true)?;
        let (cluster, entities) = (cluster.to_owned(), entities.to_owned());
        self.link.call(async move |connection, _| {
            leases::create_shards(connection, &cluster, &entities).await
        })?;
        Ok(Box::new(held))
    }

    #[cfg(feature = "nats")]
    fn leases(&mut self, cluster: &str) -> Result<Box<dyn super::leases::Leases>, StoreError> {
        Ok(Box::new(leases::PostgresLeases {
            link: self.link.another(),
            cluster: cluster.into(),
        }))
    }

    fn have_events(&mut self, scans: &[&Scan], until: Timestamp) -> Result<Vec<bool>, StoreError> {
        let scans = Vec::from_iter(scans.iter().copied().cloned());
        self.link
            .call(async move |connection, _| scan::have_events(connection, &scans, until).await)
    }

    fn are_stored(&mut self, events: &[(Arc<str>, EventId)]) -> Result<Vec<bool>, StoreError> {
        let select = "SELECT ARRAY(SELECT (SELECT id FROM qb_events WHERE (id, entities) = (w.id, w.entities)) IS NOT NULL
            FROM unnest($1::text[], $2::bigint[]) WITH ORDINALITY w (entities, id, place) ORDER BY place)";
        let events = events.to_vec();
        self.link.call(async move |connection, _| {
            let (names, ids): (Vec<_>, Vec<_>) =
                events.iter().map(|(name, id)| (&**name, *id)).unzip();
            connection.value(select, &[&names, &ids]).await
        })
    }

    /// The reads of all names go out together, in one round trip.
    fn read(&mut self, reads: &[&Read], now: Timestamp) -> Vec<Option<Result<Found, StoreError>>> {
        let mut by_name = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for (place, &read) in reads.iter().enumerate() {
            by_name
                .entry(read.entity.entities.clone())
                .or_default()
                .extend([(place, read.clone())]);
        }
        let (count, floors, address) =
            (reads.len(), self.floors.clone(), self.link.address.clone());
        let outcome = self.link.call(async move |connection, claims| {
            let mut answers = Vec::from_iter((0..count).map(|_| None));
            by_name.retain(|name, (places, _)| {
                let checked = claims
                    .check(name)
                    .map_err(|failure| failure.explain(&address.description));
                places
                    .iter()
                    .for_each(|&place| answers[place] = checked.clone().err().map(Err));
                checked.is_ok()
            });
            floors.lock().follow(claims.session);
            let bytes = ROUND_BYTES / by_name.len().max(1);
            let find = by_name
                .values()
                .map(|(_, reads)| read::find(connection, reads, now, bytes, &floors));
            let places = by_name.values().flat_map(|(places, _)| places);
            for (&place, found) in places.zip(try_join_all(find).await?.into_iter().flatten()) {
                answers[place] = found.map(Ok);
            }
            Ok(answers)
        });
        outcome.unwrap_or_else(|error| (0..count).map(|_| Some(Err(error.clone()))).collect())
    }

    fn heads(
        &mut self,
        senders: &[(EntityName, Arc<str>)],
    ) -> Result<Vec<Option<Head>>, StoreError> {
        let senders = senders.to_vec();
        self.link
            .call(async move |connection, _| read::heads(connection, &senders).await)
    }

    fn commit(&mut self, writes: &[Arc<Write>]) -> Result<Commit, CommitError> {
        self.last_attempt += 1;
        let (number, in_doubt) = (self.last_attempt, Arc::new(OnceLock::new()));
        let (shared, may_hurry) = (
            (writes.to_vec(), self.floors.clone(), in_doubt.clone()),
            number > self.two_trips_until,
        );
        let outcome = self.link.call(async move |connection, claims| {
            let (writes, floors, in_doubt) = &shared;
            let attempt = Attempt {
                connection,
                claims,
                floors,
                writes,
                number,
                in_doubt,
            };
            match may_hurry && attempt.fits_one_trip() {
                true => attempt.in_one_trip().await,
                false => attempt.in_two_trips().await.map(Some),
            }
        });
        match outcome {
            Ok(Some(commit)) => Ok(commit),
            Ok(None) => {
                self.two_trips_until = number + ATTEMPTS_AFTER_CONFLICT;
                self.commit(writes)
            }
            Err(error) => Err(CommitError {
                error,
                in_doubt: in_doubt
                    .get()
                    .cloned()
                    .map(|conflicts| Commit::new(number, conflicts)),
            }),
        }
    }

    fn was_applied(
        &mut self,
        writes: &[Arc<Write>],
        commit: &mut Commit,
    ) -> Result<bool, StoreError> {
        let (entities, attempt) = (writes[0].entity.entities.clone(), commit.attempt);
        let applied = self.link.call(async move |connection, claims| {
            commit::was_applied(connection, claims.writer, &entities, attempt).await
        })?;
        Ok(applied.map(|number| commit.number = number).is_some())
    }

    fn keys_with(
        &mut self,
        status: Status,
        scan: &Scan,
        after: Option<&Key>,
    ) -> Result<Vec<Key>, StoreError> {
        let (scan, after) = (scan.clone(), after.cloned());
        self.link.call(async move |connection, _| {
            scan::keys_with(connection, status, &scan, after.as_ref()).await
        })
    }

    fn timed(
        &mut self,
        scan: &Scan,
        after: (Timestamp, EventId),
        until: Timestamp,
    ) -> Result<Vec<Timed>, StoreError> {
        let scan = scan.clone();
        self.link
            .call(async move |connection, _| scan::timed(connection, &scan, after, until).await)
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

    fn revive(&mut self, scan: &Scan, wires: &[&'static str]) -> Result<usize, StoreError> {
        let revive = concat!(
            "UPDATE qb_events SET ", make_due!(), " WHERE ctid = ANY (ARRAY(SELECT e.ctid FROM unnest($2::text[]) w (wire),
            LATERAL (SELECT ctid FROM qb_events WHERE (entities, wire) = ($1, w.wire) AND status = 'unknown'
                AND ($3::smallint[] IS NULL OR shard = ANY ($3)) ORDER BY id NULLS FIRST OFFSET 0) e LIMIT $4)) RETURNING id"
        );
        let (scan, wires) = (scan.clone(), wires.to_vec());
        self.link.call(async move |connection, _| {
            let (entities, shards) = (&*scan.entities, scan.shards.as_deref());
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
        let answer = "UPDATE qb_events SET (entities, shard, key, wire, event, id, status, due, tries, crashes, sender, asker, cause)
            = ($3, $4, $5, $6, $7, nextval('qb_ids'), 'timed', 1, 0, 0, NULL, NULL, NULL)
            WHERE (id, entities) = ($1, $2) AND cause IS NOT NULL RETURNING id";
        let step = runs::discarded(row).filter(|_| !retries);
        let EventRow { entity, event, .. } = row.clone();
        self.link.call(async move |connection, claims| {
            let mut sender = Rows::<(Vec<&[u8]>,)>::default();
            if let Some(name) = &event.sender {
                sender.push(&entity, (name.as_bytes(),));
            }
            let step = step.as_ref().map(|EventRow { entity, event, .. }| {
                let json = String::from_utf8_lossy(&event.json);
                (
                    &*entity.entities,
                    crate::database::rows::shard_of(&entity.key),
                    entity.key.as_bytes(),
                    &*event.wire,
                    json,
                )
            });
            let (id, entities) = (&event.id, &&*entity.entities);
            let (settle, values): (_, &connection::Params<'_>) = match &step {
                Some((to, shard, key, wire, json)) => {
                    (answer, &[id, entities, to, shard, key, wire, json])
                }
                None => (settle, &[id, entities]),
            };
            // Its row in `qb_writers` is what `outside_changes` reads.
            let steps: [(_, &connection::Params<'_>); _] = [
                ("BEGIN", &[]),
                (settle, values),
                (commit::UNBLOCK, &sender.params()),
                (
                    commit::TAKE_IDS,
                    &[&claims.writer, &OPERATOR, &1_i64, &0_i64],
                ),
                ("COMMIT", &[]),
            ];
            Ok(!connection.pipeline(&steps).await?[1].is_empty())
        })
    }

    fn records(
        &mut self,
        queries: &[(EntityName, RecordQuery)],
        max_bytes: usize,
    ) -> Result<Vec<RecordPage>, StoreError> {
        let queries = queries.to_vec();
        self.link
            .call(async move |connection, _| records::read(connection, &queries, max_bytes).await)
    }

    fn list(&mut self, listing: &Listing) -> Result<Vec<Listed>, StoreError> {
        let listing = listing.clone();
        self.link
            .call(async move |connection, _| records::list(connection, &listing).await)
    }

    fn count(&mut self, listing: &Listing) -> Result<u64, StoreError> {
        let listing = listing.clone();
        self.link
            .call(async move |connection, _| records::count(connection, &listing).await)
    }

    fn delete_listed(&mut self, listing: &Listing) -> Result<usize, StoreError> {
        let listing = listing.clone();
        self.link
            .call(async move |connection, _| records::delete_listed(connection, &listing).await)
    }

    fn index_sets(&mut self, entities: &str) -> Result<Vec<String>, StoreError> {
        let entities = entities.to_owned();
        self.link
            .call(async move |connection, _| records::index_sets(connection, &entities).await)
    }

    fn states_with(
        &mut self,
        entities: &str,
        indexes: &str,
    ) -> Result<Vec<(Key, State)>, StoreError> {
        let (entities, indexes) = (entities.to_owned(), indexes.to_owned());
        self.link.call(async move |connection, _| {
            records::states_with(connection, &entities, &indexes).await
        })
    }

    fn refresh(&mut self, states: &[Refresh]) -> Result<Vec<bool>, StoreError> {
        let states = states.to_vec();
        self.link
            .call(async move |connection, _| records::refresh(connection, &states).await)
    }

    fn names(&mut self) -> Result<Vec<String>, StoreError> {
        self.link
            .call(async |connection, _| operate::names(connection).await)
    }

    fn backlog(&mut self, entities: &str, now: Timestamp) -> Result<Backlog, StoreError> {
        let entities = entities.to_owned();
        self.link
            .call(async move |connection, _| operate::backlog(connection, &entities, now).await)
    }

    fn events_of(&mut self, entity: &EntityName) -> Result<Vec<EventRow>, StoreError> {
        let entity = entity.clone();
        self.link
            .call(async move |connection, _| operate::events_of(connection, &entity).await)
    }

    fn count_records(
        &mut self,
        entity: &EntityName,
        paths: &Range<Path>,
    ) -> Result<u64, StoreError> {
        let (entity, paths) = (entity.clone(), paths.clone());
        self.link.call(async move |connection, _| {
            operate::count_records(connection, &entity, &paths).await
        })
    }

    /// A sum, since two operators may commit their numbers out of order.
    fn outside_changes(&mut self) -> Result<Option<i64>, StoreError> {
        let select = "SELECT coalesce(sum(last_commit) % 1000000000000000003, 0)::bigint FROM qb_writers WHERE entities = $1";
        self.link
            .call(async move |connection, _| connection.value(select, &[&OPERATOR]).await)
    }

    #[cfg(feature = "sqlite")]
    fn back_up(
        &mut self,
        file: &std::path::Path,
        progress: &(dyn Fn(f64) + Sync),
    ) -> Result<(), StoreError> {
        backup::back_up(&self.link.another(), file, progress)
    }

    fn another(&mut self) -> Result<Option<Box<dyn Backend>>, StoreError> {
        Ok(Some(Box::new(Self::on(self.link.another()))))
    }

    fn last_touched(&mut self) -> Result<Timestamp, StoreError> {
        let select = "SELECT coalesce(max(touched), 0) FROM qb_events";
        self.link
            .call(async move |connection, _| connection.value(select, &[]).await.map(Timestamp))
    }
}
