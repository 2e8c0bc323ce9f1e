//! A schema on a Postgres server. A commit is one statement, and so one round trip.

use anyhow::Result;
use qb_runtime::Store;
use tokio::runtime::{self, Runtime};
use tokio_postgres::{Client, NoTls, Statement};

use super::by_hand::{Database, Writes};
use super::payments::ENTITIES;

/// Each row is found by its primary key, whatever the planner believes of the tables' sizes.
const COMMIT: &str = "
    WITH stored AS (
        INSERT INTO qb_events (entities, shard, key, id, due, tries, sender, wire, event)
        SELECT $1::text, payee % 256, payee::text::bytea, id, 0, 0, ($1 || '/' || payer)::bytea, 'credit', amount::text
        FROM unnest($5::bigint[], $6::bigint[], $7::bigint[], $8::bigint[]) AS new (id, payer, payee, amount)
    ), handled AS (
        DELETE FROM qb_events WHERE ctid = ANY (ARRAY(
            SELECT (
                SELECT ctid FROM qb_events
                WHERE (id, entities) = (old.id, $1)
            )
            FROM unnest($9::bigint[]) AS old (id)
        ))
    )
    INSERT INTO qb_state (entities, shard, key, revision, version, state)
    SELECT $1, account % 256, account::text::bytea, $2::bigint, 1, balance::text
    FROM unnest($3::bigint[], $4::bigint[]) AS new (account, balance)
    ON CONFLICT (entities, shard, key) DO UPDATE SET revision = excluded.revision, state = excluded.state";

pub struct Postgres {
    url: String,
    commit: Statement,
    client: Client,
    runtime: Runtime,
}

impl Postgres {
    pub fn new(url: String) -> Result<Self> {
        Store::postgres(&url)?;
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let (client, connection) = runtime.block_on(tokio_postgres::connect(&url, NoTls))?;
        runtime.spawn(connection);
        let settings =
            "SET enable_seqscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan";
        runtime.block_on(client.batch_execute(settings))?;
        Ok(Self {
            commit: runtime.block_on(client.prepare(COMMIT))?,
            url,
            client,
            runtime,
        })
    }
}

fn column<T>(rows: &[T], value: fn(&T) -> i64) -> Vec<i64> {
    rows.iter().map(value).collect()
}

impl Database for Postgres {
    fn store(&self) -> Result<Store> {
        Ok(Store::postgres(&self.url)?)
    }

    fn location(&self) -> String {
        self.url.clone()
    }

    fn commit(&mut self, writes: &Writes) -> Result<()> {
        self.runtime.block_on(self.client.execute(
            &self.commit,
            &[
                &ENTITIES,
                &writes.revision,
                &column(&writes.states, |state| state.0 as i64),
                &column(&writes.states, |state| state.1 as i64),
                &column(&writes.stored, |event| event.0),
                &column(&writes.stored, |event| event.1.from as i64),
                &column(&writes.stored, |event| event.1.to as i64),
                &column(&writes.stored, |event| event.1.amount as i64),
                &column(&writes.handled, |event| event.0),
            ],
        ))?;
        Ok(())
    }

    fn balances(&mut self) -> Result<Vec<u64>> {
        let select = "SELECT state FROM qb_state ORDER BY length(key), key";
        let rows = self.runtime.block_on(self.client.query(select, &[]))?;
        let balance = |row: &tokio_postgres::Row| Ok(row.get::<_, &str>(0).parse()?);
        rows.iter().map(balance).collect()
    }

    fn stored_events(&mut self) -> Result<i64> {
        let count = self.client.query_one("SELECT count(*) FROM qb_events", &[]);
        Ok(self.runtime.block_on(count)?.get(0))
    }
}
