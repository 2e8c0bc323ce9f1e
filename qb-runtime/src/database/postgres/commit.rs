//! A commit. It takes one round trip, whose statements fail the transaction unless every row is as the writes expect.
//! If they do, it takes two: one locks the rows and finds the writes that conflict, and one commits the others.
//!
//! Only an entity's owner changes its rows; others only add events. So commits do not wait for each other. In case they
//! do meet, locks are taken in one order: states by name, their events, and new states before any row changes.
//!
//! Rows are found through `LATERAL` subqueries that the planner cannot flatten, so each is one look-up in an index.
//! An `ORDER BY` that seems needless leaves the planner only the right index.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;

use super::claims::Claims;
use super::connection::Connection;
use super::failure::Failure;
use super::fence::{self, Fences};
use super::floors::Floors;
use super::records;
use super::rows::{
    Both, Bytes, EventIds, EventRows, INSERT_EVENTS, INSERT_REMINDERS, INSERT_STATES, Names, Rows,
    Schedules, States, commit_number,
};
use super::schema::IDS_IN_BLOCK;
use crate::database::rows::{EventId, Revision};
use crate::database::write::{Commit, StateChange, Write};

/// Runs a statement, and fails unless it gives so many rows.
macro_rules! expect_rows {
    ($count:literal, $($statement:tt)*) => {
        concat!(
            "WITH found AS (", $($statement)*, ") SELECT CASE WHEN count(*) <> ", $count,
            " THEN ('qb: some rows have changed, so the commit is tried again without them; found ' || count(*))::integer END FROM found"
        )
    };
}
pub(super) use expect_rows;

pub type Step<'a> = (&'static str, Vec<&'a (dyn ToSql + Sync)>);

/// A row that another program has locked fails its write soon, and the others go on without it. `Floors` needs the
/// transaction to have its number before it takes ids.
const PREPARE: &str = "SELECT txid_current(), txid_snapshot_xmin(txid_current_snapshot()), set_config('lock_timeout', '100ms', true)";

/// It also locks the writer's row, for which `was_applied` waits.
pub const TAKE_IDS: &str = "
    WITH blocks AS (SELECT min(id) AS first, max(id) AS last FROM (SELECT nextval('qb_ids') AS id FROM generate_series(1, $3::bigint)) ids)
    INSERT INTO qb_writers SELECT $1, $2, first, now(), $4 FROM blocks
    ON CONFLICT (writer, entities) DO UPDATE SET last_commit = excluded.last_commit, used = excluded.used, attempt = excluded.attempt
    RETURNING last_commit, (SELECT last FROM blocks), set_config('qb.commit', last_commit::text, true)";

const LOCK_STATES: &str = "
    SELECT w.place, s.revision FROM unnest($1::text[], $2::smallint[], $3::bytea[]) WITH ORDINALITY w (entities, shard, key, place),
    LATERAL (SELECT revision FROM qb_state WHERE (entities, shard, key) = (w.entities, w.shard, w.key) FOR UPDATE) s";

/// Gives the places of those that are not there.
const LOCK_EVENTS: &str = "
    SELECT w.place FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bigint[]) WITH ORDINALITY w (entities, shard, key, id, place)
    WHERE (SELECT id FROM qb_events WHERE (id, entities) = (w.id, w.entities) FOR UPDATE) IS NULL";

/// For writes that leave the row as it is, or delete it. NULL is no row.
const EXPECT_STATES: &str = expect_rows!(
    "0",
    "SELECT FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bigint[]) w (entities, shard, key, expected)
    WHERE (SELECT revision FROM qb_state WHERE (entities, shard, key) = (w.entities, w.shard, w.key) FOR UPDATE) IS DISTINCT FROM expected"
);

const UPDATE_STATES: &str = expect_rows!(
    "cardinality($1)",
    "UPDATE qb_state SET (revision, version, state, indexes) = (", commit_number!(), ", w.version, w.state, w.indexes)
    FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bigint[], $5::bigint[], $6::text[], $7::text[])
        w (entities, shard, key, expected, version, state, indexes)
    WHERE qb_state.ctid = (SELECT ctid FROM qb_state WHERE (entities, shard, key, revision) = (w.entities, w.shard, w.key, w.expected))
    RETURNING 1"
);

const DELETE_STATES: &str = "DELETE FROM qb_state WHERE ctid = ANY (ARRAY(
    SELECT s.ctid FROM unnest($1::text[], $2::smallint[], $3::bytea[]) w (entities, shard, key),
    LATERAL (SELECT ctid FROM qb_state WHERE (entities, shard, key) = (w.entities, w.shard, w.key) OFFSET 0) s))";

const UPDATE_EVENTS: &str = concat!(
    "UPDATE qb_events SET (", schedule_columns!(), ", cause) = (w.status, w.due, w.touched, w.tries, w.crashes, coalesce(w.cause, qb_events.cause))
    FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::text[], $5::bigint[], $6::bigint[], $7::bigint[], $8::bigint[], $9::bigint[], $10::bytea[])
        w (entities, shard, key, ", schedule_columns!(), ", id, cause)
    WHERE qb_events.ctid = (SELECT ctid FROM qb_events WHERE (id, entities) = (w.id, w.entities))"
);

const DELETE_EVENTS: &str = expect_rows!("cardinality($1)", "DELETE FROM qb_events WHERE ctid = ANY (ARRAY(
    SELECT e.ctid FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bigint[]) w (entities, shard, key, id),
    LATERAL (SELECT ctid FROM qb_events WHERE (id, entities) = (w.id, w.entities) OFFSET 0) e)) RETURNING 1");

const DELETE_REMINDERS: &str = concat!(
    "DELETE FROM qb_events WHERE ctid = ANY (ARRAY(
    SELECT e.ctid FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bytea[], $5::bigint[], $6::bigint[])
        w (entities, shard, key, reminder, spared, spared_period),
    LATERAL (SELECT ctid FROM qb_events WHERE (entities, shard, key) = (w.entities, w.shard, w.key)
        AND reminder BETWEEN w.reminder AND w.reminder AND NOT ", is_spared!("w.spared", "w.spared_period"), " ORDER BY reminder OFFSET 0) e))"
);

/// Chooses some events of each entity.
macro_rules! of_each_entity {
    ($($condition:tt)*) => {
        concat!(
            " WHERE ctid = ANY (ARRAY(SELECT e.ctid FROM unnest($1::text[], $2::smallint[], $3::bytea[]) w (entities, shard, key),
            LATERAL (SELECT ctid FROM qb_events WHERE (entities, shard, key) = (w.entities, w.shard, w.key) AND ", $($condition)*, " OFFSET 0) e))"
        )
    };
}

const FORGET_REMINDERS: &str = concat!(
    "DELETE FROM qb_events",
    of_each_entity!("reminder IS NOT NULL ORDER BY reminder")
);
const FORGET_SET_ASIDE: &str = concat!(
    "DELETE FROM qb_events",
    of_each_entity!(
        "cause IS NOT NULL AND ",
        is_no_step!(),
        " ORDER BY id NULLS FIRST"
    )
);
const UNBLOCK_ALL: &str = concat!(
    "UPDATE qb_events SET ",
    make_due!(),
    of_each_entity!("status = 'behind' AND ", is_waiting!(), " ORDER BY sender")
);

/// See `Changes::unblocked`.
pub const UNBLOCK: &str = concat!(
    "UPDATE qb_events SET ", make_due!(), " WHERE ctid = ANY (ARRAY(
    SELECT e.ctid FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bytea[]) w (entities, shard, key, sender),
    LATERAL (SELECT status AS first FROM qb_events WHERE (entities, shard, key, sender) = (w.entities, w.shard, w.key, w.sender)
        AND ", is_waiting!(), " ORDER BY id NULLS FIRST LIMIT 1) head,
    LATERAL (SELECT ctid FROM qb_events WHERE (entities, shard, key, sender) = (w.entities, w.shard, w.key, w.sender)
        AND status = 'behind' AND ", is_waiting!(), " ORDER BY id NULLS FIRST LIMIT CASE WHEN first = 'behind' THEN 256 ELSE 0 END) e))"
);

/// One try to commit some writes.
pub struct Attempt<'a> {
    pub connection: &'a Connection,
    pub claims: &'a Claims,
    pub floors: &'a Mutex<Floors>,
    pub writes: &'a [Arc<Write>],
    /// No other try of this writer has it.
    pub number: i64,
    /// Is given the writes that conflict just before the commit is sent, after which it may have been applied.
    pub in_doubt: &'a OnceLock<Vec<usize>>,
}

impl Attempt<'_> {
    fn blocks(&self) -> i64 {
        (Commit::numbers_for(self.writes) + IDS_IN_BLOCK - 1) / IDS_IN_BLOCK
    }

    /// Ids in several blocks must be checked before they are used, and writes of lost entities be left out.
    pub fn fits_one_trip(&self) -> bool {
        self.blocks() == 1
            && !self
                .writes
                .iter()
                .any(|write| self.claims.is_lost(&write.entity.entities))
    }

    async fn send(&self, steps: &[Step<'_>]) -> Result<Vec<Vec<Row>>, Failure> {
        let steps = Vec::from_iter(steps.iter().map(|(sql, params)| (*sql, &params[..])));
        self.connection.pipeline(&steps).await
    }

    /// From the answers to `PREPARE` and `TAKE_IDS`.
    fn note_ids(&self, prepared: &Row, ids: &Row) -> Result<Revision, Failure> {
        let (number, last): (i64, i64) = (ids.try_get(0)?, ids.try_get(1)?);
        if last - number != (self.blocks() - 1) * IDS_IN_BLOCK {
            return Err(Failure::Refused(
                "gave another host ids amid those of a large commit".into(),
            ));
        }
        let mut floors = self.floors.lock();
        floors.follow(self.claims.session);
        floors.note_commit(number, prepared.try_get(0)?, prepared.try_get(1)?);
        Ok(number)
    }

    /// `None`, and nothing has changed, if some write conflicts.
    pub async fn in_one_trip(&self) -> Result<Option<Commit>, Failure> {
        let (fences, changes) = (Fences::of(self.writes), Changes::of(self.writes, &[]));
        let entities = &*self.writes[0].entity.entities;
        let mut steps = vec![("BEGIN", Vec::new()), (PREPARE, Vec::new())];
        steps.extend(fences.iter().flat_map(Fences::expectations));
        let ids = steps.len();
        steps.push((
            TAKE_IDS,
            vec![&self.claims.writer, &entities, &1_i64, &self.number],
        ));
        steps.extend(changes.steps());
        self.in_doubt.get_or_init(Vec::new);
        match self.send(&steps).await {
            Ok(answers) => Ok(Some(Commit {
                number: self.note_ids(&answers[1][0], &answers[ids][0])?,
                attempt: self.number,
                conflicts: Vec::new(),
            })),
            Err(failure)
                if matches!(
                    failure.code(),
                    Some(&SqlState::INVALID_TEXT_REPRESENTATION | &SqlState::UNIQUE_VIOLATION)
                ) =>
            {
                self.connection.script("ROLLBACK").await.map(|()| None)
            }
            Err(failure) => Err(failure),
        }
    }

    pub async fn in_two_trips(&self) -> Result<Commit, Failure> {
        let commit = self.begin().await?;
        self.in_doubt.get_or_init(|| commit.conflicts.clone());
        self.send(&Changes::of(self.writes, &commit.conflicts).steps())
            .await?;
        Ok(commit)
    }

    /// Begins the transaction, takes its ids and its locks, and finds the writes that conflict.
    async fn begin(&self) -> Result<Commit, Failure> {
        let Self { claims, writes, .. } = *self;
        // The writes of entities that are no longer this process's are left out, and lock nothing.
        let is_owned = |&index: &usize| !claims.is_lost(&writes[index].entity.entities);
        let owned: Vec<_> = in_lock_order(writes).into_iter().filter(is_owned).collect();

        let (mut states, mut events, mut consumers) =
            (Names::default(), EventIds::default(), Vec::new());
        for &index in &owned {
            let write = &writes[index];
            states.push(&write.entity, ());
            for &id in &write.changes.consumed {
                events.push(&write.entity, (id,));
                consumers.push(index);
            }
        }
        let blocks = self.blocks();
        let (fences, entities) = (Fences::of(writes), &*writes[0].entity.entities);
        let mut steps = vec![("BEGIN", Vec::new()), (PREPARE, Vec::new())];
        steps.extend(fences.iter().flat_map(Fences::steps));
        steps.extend([
            (
                TAKE_IDS,
                vec![
                    &claims.writer as _,
                    &entities as _,
                    &blocks as _,
                    &self.number as _,
                ],
            ),
            (LOCK_STATES, states.params()),
            (LOCK_EVENTS, events.params()),
        ]);
        let answers = self.send(&steps).await?;
        let [_, prepared, fenced @ .., ids, found_states, missing_events] = &answers[..] else {
            unreachable!("each statement has an answer");
        };

        let number = self.note_ids(&prepared[0], &ids[0])?;
        let mut revisions: Vec<Option<Revision>> = vec![None; owned.len()];
        for row in found_states {
            revisions[row.try_get::<_, i64>(0)? as usize - 1] = row.try_get(1)?;
        }
        let mut is_sound = vec![false; writes.len()];
        for (&index, revision) in owned.iter().zip(revisions) {
            is_sound[index] = revision == writes[index].expected;
        }
        for row in missing_events {
            is_sound[consumers[row.try_get::<_, i64>(0)? as usize - 1]] = false;
        }
        for index in fence::outdated(writes, fenced)? {
            is_sound[index] = false;
        }
        let conflicts = (0..writes.len())
            .filter(|&index| !is_sound[index])
            .collect();
        Ok(Commit {
            number,
            attempt: self.number,
            conflicts,
        })
    }
}

/// It waits for the lock that the commit's transaction has on the writer's row, so that has ended when it reads.
/// Being a write itself, it is answered only once all before it is as safe as a commit, on a synchronous standby too.
///
/// Returns the commit's number.
pub async fn was_applied(
    connection: &Connection,
    writer: i64,
    entities: &str,
    attempt: i64,
) -> Result<Option<Revision>, Failure> {
    let fence = "INSERT INTO qb_writers VALUES ($1, $2, 0, now())
        ON CONFLICT (writer, entities) DO UPDATE SET used = excluded.used RETURNING CASE WHEN attempt = $3 THEN last_commit END";
    connection
        .value(fence, &[&writer, &entities, &attempt])
        .await
}

fn in_lock_order(writes: &[Arc<Write>]) -> Vec<usize> {
    let mut order: Vec<_> = (0..writes.len()).collect();
    order.sort_unstable_by_key(|&index| &writes[index].entity);
    order
}

/// What the writes come to, by kind of statement.
#[derive(Default)]
struct Changes<'a> {
    /// With the revision that is expected.
    other_states: Rows<'a, (Vec<Option<Revision>>,)>,
    new_states: States<'a>,
    /// With the revision that is expected, in place of the new one.
    changed_states: States<'a>,
    deleted_states: Names<'a>,
    consumed_events: EventIds<'a>,
    /// With `id, cause`.
    updated_events: Rows<'a, Both<Schedules, (Vec<EventId>, Bytes<'a>)>>,
    forgotten: Names<'a>,
    /// With the name, and what `ReminderChange` spares.
    cancelled_reminders: Rows<'a, (Bytes<'a>, Numbers, Numbers)>,
    new_reminders: EventRows<'a>,
    new_events: EventRows<'a>,
    unblocked: Rows<'a, (Vec<&'a [u8]>,)>,
    records: records::Changes<'a>,
}

impl<'a> Changes<'a> {
    /// Its revisions and ids count from the commit's number.
    fn of(writes: &'a [Arc<Write>], conflicts: &[usize]) -> Self {
        let (first_ids, mut all) = (
            Vec::from_iter(Commit::first_ids(0, writes)),
            Self::default(),
        );
        for index in in_lock_order(writes) {
            if conflicts.binary_search(&index).is_err() {
                all.add_state(&writes[index]);
                all.add_events(&writes[index], first_ids[index]);
                all.records.add(&writes[index]);
            }
        }
        all
    }

    /// They end the transaction. After a statement that has failed, `COMMIT` rolls back.
    fn steps(&self) -> Vec<Step<'_>> {
        macro_rules! unless_empty {
            ($($sql:ident $rows:ident,)*) => { [$((!self.$rows.is_empty()).then(|| ($sql, self.$rows.params()))),*] };
        }
        let steps = unless_empty![
            EXPECT_STATES other_states,
            INSERT_STATES new_states,
            UPDATE_STATES changed_states,
            DELETE_STATES deleted_states,
            DELETE_EVENTS consumed_events,
            UPDATE_EVENTS updated_events,
            FORGET_REMINDERS forgotten,
            FORGET_SET_ASIDE forgotten,
            UNBLOCK_ALL forgotten,
            DELETE_REMINDERS cancelled_reminders,
            INSERT_REMINDERS new_reminders,
            INSERT_EVENTS new_events,
            UNBLOCK unblocked,
        ];
        steps
            .into_iter()
            .flatten()
            .chain(self.records.steps())
            .chain([("COMMIT", Vec::new())])
            .collect()
    }

    fn add_state(
        &mut self,
        Write {
            entity,
            changes,
            expected,
            ..
        }: &'a Write,
    ) {
        match (&changes.state, *expected) {
            (
                StateChange::Put {
                    version,
                    json,
                    indexes,
                },
                Some(expected),
            ) => self
                .changed_states
                .push(entity, (expected, i64::from(*version), &**json, &**indexes)),
            // A row that has appeared fails the insert.
            (
                StateChange::Put {
                    version,
                    json,
                    indexes,
                },
                None,
            ) => self
                .new_states
                .push(entity, (0, i64::from(*version), &**json, &**indexes)),
            (change, expected) => {
                self.other_states.push(entity, (expected,));
                if let (StateChange::Delete, Some(_)) = (change, expected) {
                    self.deleted_states.push(entity, ());
                }
            }
        }
    }

    fn add_events(&mut self, write: &'a Write, first_id: EventId) {
        let Write {
            entity, changes, ..
        } = write;
        for &id in &changes.consumed {
            self.consumed_events.push(entity, (id,));
        }
        for (&id, update) in &changes.updated {
            let cause = update.cause.as_deref().map(str::as_bytes);
            self.updated_events
                .push(entity, (update.schedule.columns(), (id, cause)));
        }
        if changes.forgets {
            self.forgotten.push(entity, ());
        }
        for (name, change) in &changes.reminders {
            self.cancelled_reminders.push(
                entity,
                (
                    Some(name.as_bytes()),
                    change.spares_due_by.map(|time| time.0),
                    change.spares_period,
                ),
            );
        }
        for (id, (to, event)) in (first_id..).zip(write.inserts()) {
            let rows = if event.reminder.is_some() {
                &mut self.new_reminders
            } else {
                &mut self.new_events
            };
            rows.push_event(to, id, event, None);
        }
        for sender in &changes.unblocked {
            self.unblocked.push(entity, (sender.as_bytes(),));
        }
    }
}

type Numbers = Vec<Option<i64>>;
