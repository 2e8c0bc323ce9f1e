//! Many rows as one array for each column, which is how a statement takes them.

use std::borrow::Cow;

use tokio_postgres::types::ToSql;

use super::connection::Params;
use crate::database::rows::{EntityName, EventId, StoredEvent, shard_of};

/// The statements below add it to each revision and id, so that they can be sent before it is known.
macro_rules! commit_number {
    () => {
        "(SELECT current_setting('qb.commit')::bigint)"
    };
}
pub(super) use commit_number;

pub const INSERT_STATES: &str = concat!(
    "INSERT INTO qb_state SELECT entities, shard, key, revision + ", commit_number!(), ", version, state, indexes
    FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bigint[], $5::bigint[], $6::text[], $7::text[])
        w (entities, shard, key, revision, version, state, indexes)"
);

macro_rules! insert_events { () => { concat!(
    "INSERT INTO qb_events (entities, shard, key, ", event_columns!(), ", cause, event)
    SELECT entities, shard, key, ", schedule_columns!(), ", id + ", commit_number!(), ", sent, sender, reminder, asker, wire, period, trace, cause, event
    FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::text[], $5::bigint[], $6::bigint[], $7::bigint[], $8::bigint[],
        $9::bigint[], $10::bigint[], $11::bytea[], $12::bytea[], $13::text[], $14::text[], $15::bigint[], $16::text[], $17::bytea[], $18::text[])
        w (entities, shard, key, ", event_columns!(), ", cause, event)"
) }; }

pub const INSERT_EVENTS: &str = insert_events!();
pub const INSERT_REMINDERS: &str = concat!(
    insert_events!(),
    " ON CONFLICT (entities, shard, key, reminder)",
    unless_spared!()
);

/// The columns `entities, shard, key`, and more values of each row.
pub struct Rows<'a, T> {
    entities: Vec<&'a str>,
    shards: Vec<i16>,
    keys: Vec<&'a [u8]>,
    rest: T,
}

impl<T: Default> Default for Rows<'_, T> {
    fn default() -> Self {
        Self {
            entities: Vec::new(),
            shards: Vec::new(),
            keys: Vec::new(),
            rest: T::default(),
        }
    }
}

impl<'a, T: Columns> Rows<'a, T> {
    pub fn push<R>(&mut self, entity: &'a EntityName, rest: R)
    where
        T: Extend<R>,
    {
        self.entities.push(&entity.entities);
        self.shards.push(shard_of(&entity.key));
        self.keys.push(entity.key.as_bytes());
        self.rest.extend([rest]);
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn params(&self) -> Vec<&(dyn ToSql + Sync)> {
        let name: &Params<'_> = &[&self.entities, &self.shards, &self.keys];
        [name, &self.rest.columns()].concat()
    }
}

pub trait Columns {
    fn columns(&self) -> Vec<&(dyn ToSql + Sync)>;
}

macro_rules! columns {
    ($($column:ident $index:tt)*) => {
        impl<$($column: ToSql + Sync),*> Columns for ($($column,)*) {
            fn columns(&self) -> Vec<&(dyn ToSql + Sync)> {
                vec![$(&self.$index),*]
            }
        }
    };
}
columns!();
columns!(A 0);
columns!(A 0 B 1);
columns!(A 0 B 1 C 2);
columns!(A 0 B 1 C 2 D 3);
columns!(A 0 B 1 C 2 D 3 E 4);
columns!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9);

/// Two groups of columns, since the standard library extends no longer tuples.
#[derive(Default)]
pub struct Both<A, B>(A, B);

impl<A: Columns, B: Columns> Columns for Both<A, B> {
    fn columns(&self) -> Vec<&(dyn ToSql + Sync)> {
        [self.0.columns(), self.1.columns()].concat()
    }
}

impl<A: Extend<RowA>, B: Extend<RowB>, RowA, RowB> Extend<(RowA, RowB)> for Both<A, B> {
    fn extend<I: IntoIterator<Item = (RowA, RowB)>>(&mut self, rows: I) {
        for (a, b) in rows {
            self.0.extend([a]);
            self.1.extend([b]);
        }
    }
}

pub type Bytes<'a> = Vec<Option<&'a [u8]>>;
pub type Names<'a> = Rows<'a, ()>;
pub type EventIds<'a> = Rows<'a, (Vec<EventId>,)>;
/// With `revision, version, state, indexes`.
pub type States<'a> = Rows<'a, (Vec<i64>, Vec<i64>, Vec<&'a str>, Vec<&'a str>)>;
/// `schedule_columns`.
pub type Schedules = (Vec<&'static str>, Vec<i64>, Vec<i64>, Vec<i64>, Vec<i64>);
/// With `event_columns`, and then `cause, event`.
pub type EventRows<'a> = Rows<'a, Both<Schedules, EventColumns<'a>>>;
type EventColumns<'a> = (
    Vec<EventId>,
    Vec<i64>,
    Bytes<'a>,
    Bytes<'a>,
    Vec<Option<&'a str>>,
    Vec<&'a str>,
    Vec<Option<i64>>,
    Vec<Option<&'a str>>,
    Bytes<'a>,
    Vec<Cow<'a, str>>,
);

impl<'a> EventRows<'a> {
    pub fn push_event(
        &mut self,
        to: &'a EntityName,
        id: EventId,
        event: &'a StoredEvent,
        cause: Option<&'a str>,
    ) {
        let [sender, reminder, cause] = [event.sender.as_deref(), event.reminder.as_deref(), cause]
            .map(|text| text.map(str::as_bytes));
        let json = String::from_utf8_lossy(&event.json);
        let rest = (
            id,
            event.sent.0,
            sender,
            reminder,
            event.asker.as_deref(),
            &*event.wire,
            event.period,
            event.trace.as_deref(),
            cause,
            json,
        );
        self.push(to, (event.schedule.columns(), rest));
    }
}
