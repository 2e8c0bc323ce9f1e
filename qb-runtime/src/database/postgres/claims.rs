//! Keeps the entities of a name to one process, or to the hosts of a cluster.
//!
//! A claim is an advisory lock of the connection that commits, so no commit outlives it. Its holder signs
//! `qb_entities.claimed_by` with the number of its session, and erases that before it unlocks. So a signature tells a new
//! connection that nobody else has had the lock meanwhile, and tells another process that the session has ended
//! while its lease may still be running.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use tokio_postgres::error::SqlState;

use super::connection::Connection;
use super::failure::{Failure, TIME_LIMIT, limited};
use super::held::WAIT_FOR_LEASE;
use super::schema::check_name;
use crate::entity::stable_hash;

// Advisory locks belong to the database, so the table's id keeps the stores in its schemas apart.
const LOCK: &str = "SELECT pg_advisory_lock($1 # 'qb_entities'::regclass::oid::bigint)";
const UNLOCK: &str = "SELECT pg_advisory_unlock($1 # 'qb_entities'::regclass::oid::bigint)";

const SHARE: &str = "SELECT pg_advisory_lock_shared($1 # 'qb_entities'::regclass::oid::bigint)";
const UNSHARE: &str = "SELECT pg_advisory_unlock_shared($1 # 'qb_entities'::regclass::oid::bigint)";

const SIGN: &str = "INSERT INTO qb_entities (name, claimed_by) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET claimed_by = $2";
const UNSIGN: &str =
    "UPDATE qb_entities SET claimed_by = NULL WHERE name = $1 AND claimed_by IS NOT NULL";
const UNLOCK_IF_UNSIGNED: &str =
    "SELECT pg_advisory_unlock($1 # 'qb_entities'::regclass::oid::bigint)
    WHERE NOT EXISTS (SELECT FROM qb_entities WHERE name = $2 AND claimed_by IS NOT NULL)";

/// The low bits of a session's number count its writer's connections, and the others are the writer's.
const COUNT_BITS: u32 = 24;

pub struct Claims {
    /// Tells this store from every other that is opened on the database.
    pub writer: i64,
    /// The number of the latest connection, which holds an advisory lock with that number.
    pub session: i64,
    /// With whether the claim is lost. That is for good: what this process has in memory may be out of date.
    names: BTreeMap<String, Arc<AtomicBool>>,
    /// The entities that it hosts in a cluster.
    shared: BTreeSet<String>,
    /// Other writers' sessions that have ended, with a time at which their leases surely have too.
    lease_ends: BTreeMap<i64, Instant>,
}

fn lock_of(entities: &str) -> i64 {
    stable_hash(entities.as_bytes()) as i64
}

/// It waits for `lock_timeout`, since the server takes a moment to notice that a process has ended.
async fn lock(
    statement: &'static str,
    connection: &Connection,
    entities: &str,
) -> Result<(), Failure> {
    match connection.query(statement, &[&lock_of(entities)]).await {
        Err(failure) if failure.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {
            Err(Failure::Refused(format!(
                "has given the entities {entities:?} to another process, or another engine: stop that first, or use a `Cluster`"
            )))
        }
        other => other.map(drop),
    }
}

/// Returns `false` if another process has the entities. Unless it does, none can have them until the transaction ends.
pub async fn lock_for_transaction(
    connection: &Connection,
    entities: &str,
) -> Result<bool, Failure> {
    let lock = "SELECT pg_advisory_xact_lock($1 # 'qb_entities'::regclass::oid::bigint)";
    match connection.query(lock, &[&lock_of(entities)]).await {
        Err(failure) if failure.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => Ok(false),
        other => other.map(|_| true),
    }
}

async fn signature(connection: &Connection, entities: &str) -> Result<Option<i64>, Failure> {
    let read = "SELECT (SELECT claimed_by FROM qb_entities WHERE name = $1)";
    connection.value(read, &[&entities]).await
}

/// A host that is cut off has lost its lock, but answers reads until its lease ends.
async fn refuse_hosts(connection: &Connection, entities: &str) -> Result<(), Failure> {
    let expel = "DELETE FROM qb_hosts WHERE entities = $1 AND expires < clock_timestamp()";
    connection.query(expel, &[&entities]).await?;
    let find = "SELECT EXISTS (SELECT FROM qb_hosts WHERE entities = $1)";
    if connection.value(find, &[&entities]).await? {
        return Err(Failure::Refused(format!(
            "has hosts of a cluster for the entities {entities:?}: join that, or stop them and let their leases end"
        )));
    }
    Ok(())
}

impl Claims {
    pub fn new(writer: i64) -> Self {
        Self {
            writer,
            session: writer >> COUNT_BITS << COUNT_BITS,
            names: BTreeMap::new(),
            shared: BTreeSet::new(),
            lease_ends: BTreeMap::new(),
        }
    }

    fn is_own(&self, session: i64) -> bool {
        session >> COUNT_BITS == self.writer >> COUNT_BITS
    }

    /// Ends this writer's earlier sessions, waits until they have let go of their locks, and numbers the new one.
    ///
    /// They are found by their locks, since a pooler gives the same server process to other programs later. Only the
    /// role that logged in may end them, which is not the current one after `ALTER ROLE .. SET role`.
    pub async fn begin_session(&mut self, connection: &Connection) -> Result<(), Failure> {
        let own = self.writer >> COUNT_BITS;
        self.session = own << COUNT_BITS | self.session.wrapping_add(1) & ((1 << COUNT_BITS) - 1);
        let begin = format!(
            "SELECT pg_advisory_unlock_all(); SET LOCAL ROLE NONE;
            SELECT pg_terminate_backend(pid), pg_advisory_xact_lock(session)
            FROM pg_locks, LATERAL (SELECT classid::bigint << 32 | objid::bigint) number (session)
            WHERE locktype = 'advisory' AND objsubid = 1 AND mode = 'ExclusiveLock' AND granted AND session >> {COUNT_BITS} = {own};
            SELECT pg_advisory_lock({})",
            self.session
        );
        connection.script(&begin).await
    }

    /// `None` if no claim needs the lease.
    pub fn session_with_names(&self) -> Option<i64> {
        (!self.names.is_empty()).then_some(self.session)
    }

    /// If it returns a pause, it has taken nothing: try again after that.
    pub async fn take(
        &mut self,
        connection: &Connection,
        entities: &str,
        is_shared: bool,
    ) -> Result<Option<Duration>, Failure> {
        check_name(entities)?;
        let pause = self.lock_and_sign(connection, entities, is_shared).await?;
        match pause {
            None if is_shared => _ = self.shared.insert(entities.to_owned()),
            None => _ = self.names.insert(entities.to_owned(), Arc::default()),
            Some(_) => {}
        }
        Ok(pause)
    }

    async fn lock_and_sign(
        &mut self,
        connection: &Connection,
        entities: &str,
        is_shared: bool,
    ) -> Result<Option<Duration>, Failure> {
        let (take, give_back) = if is_shared {
            (SHARE, UNSHARE)
        } else {
            (LOCK, UNLOCK)
        };
        lock(take, connection, entities).await?;
        let outcome = self.sign(connection, entities, is_shared).await;
        // During a pause, a holder that was only cut off for a moment can come back.
        if outcome
            .as_ref()
            .map_or_else(Failure::leaves_connection_usable, Option::is_some)
        {
            connection.query(give_back, &[&lock_of(entities)]).await?;
        }
        outcome
    }

    async fn sign(
        &mut self,
        connection: &Connection,
        entities: &str,
        is_shared: bool,
    ) -> Result<Option<Duration>, Failure> {
        if let Some(session) = signature(connection, entities)
            .await?
            .filter(|&session| !self.is_own(session))
        {
            // One pause serves for all the names that the session had.
            let now = Instant::now();
            let end = *self
                .lease_ends
                .entry(session)
                .or_insert(now + WAIT_FOR_LEASE);
            if now < end {
                return Ok(Some(end - now));
            }
        }
        if is_shared {
            connection.query(UNSIGN, &[&entities]).await?;
        } else {
            refuse_hosts(connection, entities).await?;
            connection.query(SIGN, &[&entities, &self.session]).await?;
        }
        Ok(None)
    }

    /// If this fails, the connection must be closed.
    pub async fn release(
        &mut self,
        connection: Option<&Connection>,
        entities: &str,
    ) -> Result<(), Failure> {
        if let (true, Some(connection)) = (self.shared.remove(entities), connection) {
            connection.query(UNSHARE, &[&lock_of(entities)]).await?;
        }
        let was_held = self
            .names
            .remove(entities)
            .is_some_and(|is_lost| !is_lost.swap(true, SeqCst));
        if let (true, Some(connection)) = (was_held, connection) {
            connection
                .pipeline(&[
                    (UNSIGN, &[&entities]),
                    (UNLOCK_IF_UNSIGNED, &[&lock_of(entities), &entities]),
                ])
                .await?;
        }
        Ok(())
    }

    /// Takes on a new connection what the last one held.
    pub async fn restore(&mut self, connection: &Connection) -> Result<(), Failure> {
        // All names share their round trips. Only one that somebody has signed needs more.
        let shared = Vec::from_iter(self.shared.iter().cloned());
        let share = shared.iter().map(async |entities| {
            lock(SHARE, connection, entities).await?;
            signature(connection, entities).await
        });
        for (entities, signature) in shared
            .iter()
            .zip(limited(TIME_LIMIT, try_join_all(share)).await?)
        {
            if signature.is_some()
                && limited(TIME_LIMIT, self.sign(connection, entities, true))
                    .await?
                    .is_some()
            {
                return Err(Failure::Refused(format!(
                    "gave the entities {entities:?} to a process outside the cluster, whose lease has yet to end"
                )));
            }
        }
        for (entities, is_lost) in &self.names {
            if !is_lost.load(SeqCst)
                && !limited(TIME_LIMIT, self.take_again(connection, entities)).await?
            {
                is_lost.store(true, SeqCst);
                // A subscriber is user code.
                _ = crate::outcome::catch(|| {
                    tracing::error!(target: "qb", entities, "another process took these entities while the store was out of reach");
                });
            }
        }
        Ok(())
    }

    /// Returns `false` if somebody else has had the claim.
    async fn take_again(&self, connection: &Connection, entities: &str) -> Result<bool, Failure> {
        let is_ours = async || {
            Ok::<_, Failure>(
                signature(connection, entities)
                    .await?
                    .is_some_and(|session| self.is_own(session)),
            )
        };
        if !is_ours().await? {
            return Ok(false);
        }
        lock(LOCK, connection, entities).await?;
        if !is_ours().await? {
            return connection
                .query(UNLOCK, &[&lock_of(entities)])
                .await
                .map(|_| false);
        }
        connection
            .query(SIGN, &[&entities, &self.session])
            .await
            .map(|_| true)
    }

    /// It is set when the claim is lost or given up. A shared claim has none.
    pub fn loss_flag(&self, entities: &str) -> Option<Arc<AtomicBool>> {
        self.names.get(entities).cloned()
    }

    pub fn is_lost(&self, entities: &str) -> bool {
        self.names
            .get(entities)
            .is_some_and(|is_lost| is_lost.load(SeqCst))
    }

    pub fn check(&self, entities: &str) -> Result<(), Failure> {
        if self.is_lost(entities) {
            return Err(Failure::Refused(format!(
                "gave the entities {entities:?} to another process while this one was cut off: stop one, and start the other again"
            )));
        }
        Ok(())
    }
}
