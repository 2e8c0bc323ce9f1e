//! A cluster's rows in Postgres. A round is a pipeline of statements outside any transaction, each for all names.
//!
//! A renewal and a deletion of a host meet at the row's lock, so only one of them succeeds. No statement waits long for
//! a row that a commit has locked, since that could cost this process its own lease.

use std::sync::Arc;

use futures_util::future::try_join3;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;

use super::connection::{Connection, Params};
use super::failure::Failure;
use super::link::Link;
use super::rights;
use crate::database::error::StoreError;
use crate::database::leases::{
    HostId, HostRow, Leases, Move, Owners, Round, ShardRow, StragglerRow, View,
};

const RENEW: &str = "INSERT INTO qb_hosts (cluster, entities, process, expires, is_leaving)
    SELECT $1, unnest($2::text[]), $3, clock_timestamp() + make_interval(secs => $4), $5
    ON CONFLICT (process, entities) DO UPDATE SET expires = excluded.expires, is_leaving = excluded.is_leaving";

const EXPEL_OVERDUE: &str = "DELETE FROM qb_hosts WHERE id = ANY (ARRAY(
    SELECT id FROM qb_hosts WHERE entities = ANY ($1) AND expires < clock_timestamp() FOR UPDATE SKIP LOCKED))";

const DELETE_ORPHANS: &str = "DELETE FROM qb_stragglers WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM qb_stragglers WHERE entities = ANY ($1) AND host <> ALL (ARRAY(SELECT id FROM qb_hosts WHERE entities = ANY ($1)))
    FOR UPDATE SKIP LOCKED))";

const LEAVE: &str = "DELETE FROM qb_hosts WHERE process = $1";

/// It waits for a moment, because the commits of a busy straggler could otherwise keep its shard locked for ever.
const FREE: &str = "WITH freed AS (
        UPDATE qb_shards SET epoch = qb_shards.epoch + 1, host = NULL
        FROM unnest($1::text[], $2::integer[], $3::bigint[], $4::bigint[]) w (entities, shard, epoch, host)
        WHERE (qb_shards.entities, qb_shards.shard, qb_shards.epoch) = (w.entities, w.shard, w.epoch)
            AND set_config('lock_timeout', '100ms', true) IS NOT NULL
        RETURNING w.*)
    INSERT INTO qb_stragglers SELECT entities, key, epoch, host
    FROM freed JOIN unnest($5::text[], $6::integer[], $7::bytea[]) k (entities, shard, key) USING (entities, shard)";

const TAKE: &str = "UPDATE qb_shards SET epoch = qb_shards.epoch + 1, host = w.host
    FROM unnest($1::text[], $2::integer[], $3::bigint[], $4::bigint[]) w (entities, shard, epoch, host)
    WHERE qb_shards.ctid = (SELECT ctid FROM qb_shards s WHERE (s.entities, s.shard, s.epoch) = (w.entities, w.shard, w.epoch) FOR UPDATE SKIP LOCKED)
        AND qb_shards.epoch = w.epoch";

const FINISH: &str = "DELETE FROM qb_stragglers WHERE ctid = ANY (ARRAY(
    SELECT s.ctid FROM unnest($1::text[], $2::bytea[], $3::bigint[]) w (entities, key, epoch),
    LATERAL (SELECT ctid FROM qb_stragglers WHERE (entities, key, epoch) = (w.entities, w.key, w.epoch) FOR UPDATE SKIP LOCKED) s))";

/// An array is NULL if it would be empty.
const OWNERS: &str = "SELECT hosts.*, shards.*, stragglers.* FROM unnest($2::text[]) WITH ORDINALITY w (name, place),
    LATERAL (SELECT array_agg(id) a, array_agg(process) b, array_agg(is_leaving) c
        FROM (SELECT * FROM qb_hosts WHERE cluster = $1 AND entities = name ORDER BY id) sorted) hosts,
    LATERAL (SELECT array_agg(epoch) d, array_agg(host) e
        FROM (SELECT * FROM qb_shards WHERE cluster = $1 AND entities = name ORDER BY shard) sorted) shards,
    LATERAL (SELECT array_agg(key) f, array_agg(epoch) g, array_agg(host) h
        FROM (SELECT * FROM qb_stragglers WHERE entities = name ORDER BY key) sorted) stragglers
    ORDER BY place";

const MEMBERS: &str = "SELECT process, sum((SELECT count(*) FROM qb_shards s WHERE s.entities = h.entities AND s.host = h.id))::bigint, bool_or(is_leaving)
    FROM qb_hosts h WHERE cluster = $1 AND expires >= clock_timestamp() GROUP BY process ORDER BY min(id)";

pub async fn create_shards(
    connection: &Connection,
    cluster: &str,
    entities: &str,
) -> Result<(), Failure> {
    let create = "INSERT INTO qb_shards SELECT $2, generate_series(0, shards - 1), name, 0 FROM qb_clusters
        WHERE name = $1 AND NOT EXISTS (SELECT FROM qb_shards WHERE entities = $2) ON CONFLICT DO NOTHING";
    let find = "SELECT cluster FROM qb_shards WHERE entities = $1 AND shard = 0";
    rights::check(connection, rights::FOR_A_HOST).await?;
    let answers = connection
        .pipeline(&[(create, &[&cluster, &entities]), (find, &[&entities])])
        .await?;
    match answers[1]
        .first()
        .map(|row| row.try_get::<_, &str>(0))
        .transpose()?
    {
        Some(found) if found != cluster => Err(Failure::Refused(format!(
            "has the entities {entities:?} in the cluster {found:?}: join that, or give them another name"
        ))),
        _ => Ok(()),
    }
}

pub struct PostgresLeases {
    pub link: Link,
    pub cluster: Arc<str>,
}

impl Leases for PostgresLeases {
    fn create_cluster(&mut self, shards: usize) -> Result<usize, StoreError> {
        let create = "INSERT INTO qb_clusters VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET name = $1 RETURNING shards";
        let cluster = self.cluster.clone();
        self.link.call(async move |connection, _| {
            Ok(connection
                .value::<i32>(create, &[&&*cluster, &(shards as i32)])
                .await? as usize)
        })
    }

    fn exchange(&mut self, round: &Round) -> Result<View, StoreError> {
        let (cluster, round) = (self.cluster.clone(), round.clone());
        self.link
            .call(async move |connection, _| exchange(connection, &cluster, &round).await)
    }
}

fn columns(moves: &[Move]) -> (Vec<&str>, Vec<i32>, Vec<i64>, Vec<HostId>) {
    moves
        .iter()
        .map(|change| {
            (
                &*change.entities,
                change.shard as i32,
                change.epoch,
                change.host,
            )
        })
        .collect()
}

async fn exchange(connection: &Connection, cluster: &str, round: &Round) -> Result<View, Failure> {
    let [hosted, names] =
        [&round.hosted, &round.names].map(|names| Vec::from_iter(names.iter().map(|name| &**name)));
    let (process, lease) = (&*round.process, round.lease.as_secs_f64());
    let (freed, taken) = (columns(&round.freed), columns(&round.taken));
    let stragglers = round.freed.iter().flat_map(|change| {
        change
            .stragglers
            .iter()
            .map(|key| (&*change.entities, change.shard as i32, key.as_bytes()))
    });
    let stragglers: (Vec<_>, Vec<_>, Vec<_>) = stragglers.collect();
    let finished: (Vec<_>, Vec<_>, Vec<_>) = round
        .finished
        .iter()
        .map(|(entities, key, epoch)| (&**entities, key.as_bytes(), *epoch))
        .collect();
    let changes: [(bool, _, &Params<'_>); _] = [
        (
            !hosted.is_empty(),
            RENEW,
            &[&cluster, &hosted, &process, &lease, &round.is_leaving],
        ),
        (!hosted.is_empty(), EXPEL_OVERDUE, &[&hosted]),
        (!hosted.is_empty(), DELETE_ORPHANS, &[&hosted]),
        (round.has_left, LEAVE, &[&process]),
        (
            !round.taken.is_empty(),
            TAKE,
            &[&taken.0, &taken.1, &taken.2, &taken.3],
        ),
        (
            !round.finished.is_empty(),
            FINISH,
            &[&finished.0, &finished.1, &finished.2],
        ),
    ];
    let changes = Vec::from_iter(
        changes
            .into_iter()
            .filter(|step| step.0)
            .map(|(_, sql, params)| (sql, params)),
    );
    let free = async {
        let params: &Params<'_> = &[
            &freed.0,
            &freed.1,
            &freed.2,
            &freed.3,
            &stragglers.0,
            &stragglers.1,
            &stragglers.2,
        ];
        match round.freed[..] {
            [] => Ok(()),
            _ => match connection.query(FREE, params).await {
                Err(failure) if failure.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => Ok(()),
                other => other.map(drop),
            },
        }
    };
    let reads: [(_, &Params<'_>); _] = [(OWNERS, &[&cluster, &names]), (MEMBERS, &[&cluster])];
    // Statements that are prepared go out in order, so the reads see the changes.
    let needed = changes.iter().chain(&reads).map(|step| step.0);
    connection
        .prepare_all(needed.chain(round.freed.first().map(|_| FREE)))
        .await?;
    let (.., answers) = try_join3(
        connection.pipeline(&changes),
        free,
        connection.pipeline(&reads),
    )
    .await?;
    let member = |row: &Row| {
        Ok((
            row.try_get(0)?,
            row.try_get::<_, i64>(1)? as usize,
            row.try_get(2)?,
        ))
    };
    Ok(View {
        owners: answers[0].iter().map(owners).collect::<Result<_, _>>()?,
        members: answers[1]
            .iter()
            .map(member)
            .collect::<Result<_, Failure>>()?,
    })
}

fn owners(row: &Row) -> Result<Owners, Failure> {
    macro_rules! column {
        ($index:literal: $item:ty) => {
            row.try_get::<_, Option<Vec<$item>>>($index)?
                .unwrap_or_default()
                .into_iter()
        };
    }
    let hosts = column!(0: HostId)
        .zip(column!(1: &str))
        .zip(column!(2: bool));
    let shards = column!(3: i64).zip(column!(4: Option<HostId>));
    let stragglers = column!(5: &[u8])
        .zip(column!(6: i64))
        .zip(column!(7: HostId));
    Ok(Owners {
        hosts: hosts
            .map(|((id, process), is_leaving)| HostRow {
                id,
                process: process.into(),
                is_leaving,
            })
            .collect(),
        shards: shards
            .map(|(epoch, host)| ShardRow { epoch, host })
            .collect(),
        stragglers: stragglers
            .map(|((key, epoch), host)| StragglerRow {
                key: (&*String::from_utf8_lossy(key)).into(),
                epoch,
                host,
            })
            .collect(),
    })
}
