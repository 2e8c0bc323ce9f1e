//! Many rows as one array for each column, which is how a statement takes them.

use tokio_postgres::types::ToSql;

use super::connection::Params;
use super::schema::shard_of;
use crate::store::backend::{EntityName, EventId};

pub const INSERT_STATES: &str = "INSERT INTO qb_state
    SELECT * FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bigint[], $5::bigint[], $6::text[])";

pub const INSERT_EVENTS: &str = "INSERT INTO qb_events
    SELECT * FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bigint[], $5::bigint[], $6::bigint[],
        $7::bytea[], $8::bytea[], $9::bytea[], $10::text[], $11::text[])";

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
columns!(A 0 B 1 C 2);
columns!(A 0 B 1 C 2 D 3);
columns!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);

type Bytes<'a> = Vec<Option<&'a [u8]>>;

pub type Names<'a> = Rows<'a, ()>;
pub type EventIds<'a> = Rows<'a, (Vec<EventId>,)>;
/// With `revision, version, state`.
pub type States<'a> = Rows<'a, (Vec<i64>, Vec<i64>, Vec<&'a str>)>;
/// With `id, due, tries, sender, reminder, cause, wire, event`.
pub type EventRows<'a> = Rows<
    'a,
    (
        Vec<EventId>,
        Vec<i64>,
        Vec<i64>,
        Bytes<'a>,
        Bytes<'a>,
        Bytes<'a>,
        Vec<&'a str>,
        Vec<std::borrow::Cow<'a, str>>,
    ),
>;
