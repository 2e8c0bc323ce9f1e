//! A commit, in two round trips: one locks and reads what the writes expect, and one changes the rows and commits.
//!
//! Only an entity's owner changes its rows; others only add events. So commits do not wait for each other. In case they
//! do meet, locks are taken in one order: states by name, their events, and new states before any row changes.
//!
//! Rows are found through `LATERAL` subqueries that the planner cannot flatten, so each is one look-up in an index.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::claims::Claims;
use super::connection::Connection;
use super::failure::Failure;
use super::fence::{self, Fences};
use super::rows::{EventIds, EventRows, INSERT_EVENTS, INSERT_STATES, Names, Rows, States};
use super::schema::IDS_IN_BLOCK;
use crate::store::backend::{Change, Commit, EventId, NewEvent, Revision, StateChange, Write};

/// It also locks the writer's row, for which `was_applied` waits.
const TAKE_IDS: &str = "
    WITH blocks AS (SELECT min(id) AS first, max(id) AS last FROM (SELECT nextval('qb_ids') AS id FROM generate_series(1, $3::bigint)) ids)
    INSERT INTO qb_writers SELECT $1, $2, first, now() FROM blocks
    ON CONFLICT (writer, entities) DO UPDATE SET last_commit = excluded.last_commit, used = excluded.used
    RETURNING last_commit, (SELECT last FROM blocks)";

const LOCK_STATES: &str = "
    SELECT w.place, s.revision FROM unnest($1::text[], $2::smallint[], $3::bytea[]) WITH ORDINALITY w (entities, shard, key, place),
    LATERAL (SELECT revision FROM qb_state WHERE (entities, shard, key) = (w.entities, w.shard, w.key) FOR UPDATE) s";

/// Gives the places of those that are not there.
const LOCK_EVENTS: &str = "
    SELECT w.place FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bigint[]) WITH ORDINALITY w (entities, shard, key, id, place)
    WHERE (SELECT id FROM qb_events WHERE (entities, shard, key, id) = (w.entities, w.shard, w.key, w.id) FOR UPDATE) IS NULL";

/// The rows are locked, so each insert becomes an update.
const UPDATE_STATES: &str = "INSERT INTO qb_state
    SELECT * FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bigint[], $5::bigint[], $6::text[])
    ON CONFLICT (entities, shard, key) DO UPDATE SET revision = excluded.revision, version = excluded.version, state = excluded.state";

const DELETE_STATES: &str = "DELETE FROM qb_state WHERE ctid = ANY (ARRAY(
    SELECT s.ctid FROM unnest($1::text[], $2::smallint[], $3::bytea[]) w (entities, shard, key),
    LATERAL (SELECT ctid FROM qb_state WHERE (entities, shard, key) = (w.entities, w.shard, w.key) OFFSET 0) s))";

const UPDATE_EVENTS: &str = "UPDATE qb_events SET due = w.due, tries = w.tries, cause = w.cause
    FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bytea[]) w (entities, shard, key, id, due, tries, cause)
    WHERE qb_events.ctid = (SELECT ctid FROM qb_events WHERE (entities, shard, key, id) = (w.entities, w.shard, w.key, w.id))";

const DELETE_EVENTS: &str = "DELETE FROM qb_events WHERE ctid = ANY (ARRAY(
    SELECT e.ctid FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bigint[]) w (entities, shard, key, id),
    LATERAL (SELECT ctid FROM qb_events WHERE (entities, shard, key, id) = (w.entities, w.shard, w.key, w.id) OFFSET 0) e))";

const DELETE_REMINDERS: &str = "DELETE FROM qb_events WHERE ctid = ANY (ARRAY(
    SELECT e.ctid FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bytea[]) w (entities, shard, key, reminder),
    LATERAL (SELECT ctid FROM qb_events WHERE (entities, shard, key, reminder) = (w.entities, w.shard, w.key, w.reminder) OFFSET 0) e))";

const DELETE_ALL_REMINDERS: &str = "DELETE FROM qb_events WHERE ctid = ANY (ARRAY(
    SELECT e.ctid FROM unnest($1::text[], $2::smallint[], $3::bytea[]) w (entities, shard, key),
    LATERAL (SELECT ctid FROM qb_events WHERE (entities, shard, key) = (w.entities, w.shard, w.key) AND reminder IS NOT NULL OFFSET 0) e))";

/// Begins the transaction, takes its ids and its locks, and finds the writes that conflict.
pub async fn begin(
    connection: &Connection,
    claims: &Claims,
    writes: &[Arc<Write>],
) -> Result<Commit, Failure> {
    // The writes of entities that are no longer this process's are left out, and lock nothing.
    let is_owned = |&index: &usize| !claims.is_lost(&writes[index].entity.entities);
    let owned: Vec<_> = in_lock_order(writes).into_iter().filter(is_owned).collect();

    let (mut states, mut events, mut consumers) =
        (Names::default(), EventIds::default(), Vec::new());
    for &index in &owned {
        let write = &writes[index];
        states.push(&write.entity, ());
        for change in &write.changes {
            if let Change::Consume(id) = change {
                events.push(&write.entity, (*id,));
                consumers.push(index);
            }
        }
    }
    let blocks = (Commit::numbers_for(writes) + IDS_IN_BLOCK - 1) / IDS_IN_BLOCK;
    let (fences, entities) = (Fences::of(writes), &*writes[0].entity.entities);
    let mut steps = vec![("BEGIN", Vec::new())];
    steps.extend(fences.iter().flat_map(Fences::steps));
    steps.extend([
        (
            TAKE_IDS,
            vec![&claims.writer as _, &entities as _, &blocks as _],
        ),
        (LOCK_STATES, states.params()),
        (LOCK_EVENTS, events.params()),
    ]);
    let steps: Vec<_> = steps
        .iter()
        .map(|(sql, params)| (*sql, &params[..]))
        .collect();
    let answers = connection.pipeline(&steps).await?;
    // Outside a cluster, `moved_shards` is the empty answer to `BEGIN`.
    let [.., moved_shards, ids, found_states, missing_events] = &answers[..] else {
        unreachable!("each statement has an answer");
    };

    let (number, last): (i64, i64) = (ids[0].try_get(0)?, ids[0].try_get(1)?);
    if last - number != (blocks - 1) * IDS_IN_BLOCK {
        return Err(Failure::Refused(
            "gave another host ids amid those of a large commit".into(),
        ));
    }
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
    for index in fence::outdated(writes, moved_shards)? {
        is_sound[index] = false;
    }
    let conflicts = (0..writes.len())
        .filter(|&index| !is_sound[index])
        .collect();
    Ok(Commit { number, conflicts })
}

/// Changes the rows and commits. If this fails, the commit may have been applied all the same.
pub async fn finish(
    connection: &Connection,
    writes: &[Arc<Write>],
    commit: &Commit,
) -> Result<(), Failure> {
    let mut last_id = commit.number;
    let ids_before = writes.iter().map(|write| {
        let before = last_id;
        last_id += write.inserts().count() as i64;
        before
    });
    let (ids_before, mut all): (Vec<_>, _) = (ids_before.collect(), Changes::default());
    for index in in_lock_order(writes) {
        if commit.conflicts.binary_search(&index).is_err() {
            all.add_state(&writes[index], commit.number);
            all.add_events(&writes[index], ids_before[index]);
        }
    }
    macro_rules! unless_empty {
        ($($sql:ident $rows:ident,)*) => { [$((!all.$rows.is_empty()).then(|| ($sql, all.$rows.params()))),*] };
    }
    let steps = unless_empty![
        INSERT_STATES new_states,
        UPDATE_STATES changed_states,
        DELETE_STATES deleted_states,
        UPDATE_EVENTS failed_events,
        DELETE_EVENTS consumed_events,
        DELETE_REMINDERS cancelled_reminders,
        DELETE_ALL_REMINDERS without_reminders,
        INSERT_EVENTS new_events,
    ];
    let mut steps: Vec<_> = steps
        .iter()
        .flatten()
        .map(|(sql, params)| (*sql, &params[..]))
        .collect();
    // After a statement that has failed, this rolls back.
    steps.push(("COMMIT", &[]));
    connection.pipeline(&steps).await.map(drop)
}

/// It waits for the lock that the commit's transaction has on the writer's row, so that has ended when it reads.
/// Being a write itself, it is answered only once all before it is as safe as a commit, on a synchronous standby too.
pub async fn was_applied(
    connection: &Connection,
    writer: i64,
    entities: &str,
    number: i64,
) -> Result<bool, Failure> {
    let fence = "INSERT INTO qb_writers VALUES ($1, $2, 0, now())
        ON CONFLICT (writer, entities) DO UPDATE SET used = excluded.used RETURNING last_commit";
    Ok(connection
        .value::<i64>(fence, &[&writer, &entities])
        .await?
        == number)
}

fn in_lock_order(writes: &[Arc<Write>]) -> Vec<usize> {
    let mut order: Vec<_> = (0..writes.len()).collect();
    order.sort_unstable_by_key(|&index| &writes[index].entity);
    order
}

/// With `id, due, tries, cause`.
type FailedEvents<'a> = Rows<'a, (Vec<EventId>, Vec<i64>, Vec<i64>, Vec<Option<&'a [u8]>>)>;

/// What the writes come to, by kind of statement.
#[derive(Default)]
struct Changes<'a> {
    new_states: States<'a>,
    changed_states: States<'a>,
    deleted_states: Names<'a>,
    failed_events: FailedEvents<'a>,
    consumed_events: EventIds<'a>,
    cancelled_reminders: Rows<'a, (Vec<&'a [u8]>,)>,
    without_reminders: Names<'a>,
    new_events: EventRows<'a>,
}

impl<'a> Changes<'a> {
    fn add_state(&mut self, write: &'a Write, revision: Revision) {
        match (&write.state, write.expected) {
            (StateChange::Put { version, json }, expected) => {
                // A row that has appeared since it was looked for fails the insert, and conflicts at the next try.
                let rows = match expected {
                    Some(_) => &mut self.changed_states,
                    None => &mut self.new_states,
                };
                rows.push(&write.entity, (revision, i64::from(*version), &**json));
            }
            (StateChange::Delete, Some(_)) => self.deleted_states.push(&write.entity, ()),
            (StateChange::Keep | StateChange::Delete, _) => {}
        }
    }

    /// A later change undoes an earlier one here, since the statements run by kind. `id` is the last that was given out.
    fn add_events(&mut self, write: &'a Write, mut id: EventId) {
        let entity = &write.entity;
        let (mut reminders, mut cancelled, mut failed) =
            (BTreeMap::new(), BTreeSet::new(), BTreeMap::new());
        for change in &write.changes {
            match change {
                Change::Insert(new) => {
                    id += 1;
                    match &new.reminder {
                        Some(name) => {
                            cancelled.insert(name);
                            reminders.insert(name, (id, new));
                        }
                        None => self.add_event(id, new),
                    }
                }
                Change::Consume(id) => self.consumed_events.push(entity, (*id,)),
                Change::Delay { event, due } => {
                    _ = failed.insert(event.id, (due.0, event.tries, None))
                }
                Change::SetAside { event, cause } => {
                    _ = failed.insert(event.id, (0, event.tries, Some(cause.as_bytes())))
                }
                Change::CancelReminder(name) => {
                    cancelled.insert(name);
                    reminders.remove(name);
                }
                Change::CancelReminders => {
                    self.without_reminders.push(entity, ());
                    reminders.clear();
                }
            }
        }
        for (id, (due, tries, cause)) in failed {
            self.failed_events
                .push(entity, (id, due, i64::from(tries), cause));
        }
        for name in cancelled {
            self.cancelled_reminders.push(entity, (name.as_bytes(),));
        }
        for (id, new) in reminders.into_values() {
            self.add_event(id, new);
        }
    }

    fn add_event(&mut self, id: EventId, new: &'a NewEvent) {
        let bytes = |text: &'a Option<Arc<str>>| text.as_deref().map(str::as_bytes);
        let (sender, reminder, json) = (
            bytes(&new.sender),
            bytes(&new.reminder),
            String::from_utf8_lossy(&new.json),
        );
        self.new_events.push(
            &new.to,
            (id, new.due.0, 0, sender, reminder, None, &*new.wire, json),
        );
    }
}
