//! One connection, with its settings and its prepared statements.

use std::cell::RefCell;
use std::time::SystemTime;

use futures_util::future::try_join_all;
use rustc_hash::FxHashMap;
use tokio::task::JoinHandle;
use tokio_postgres::types::{FromSqlOwned, ToSql};
use tokio_postgres::{Client, Row, Statement};

use super::address::Address;
use super::failure::Failure;

/// The server gives up before the client does, and lets go of a client that has gone silent.
///
/// Every statement is written for one plan, on an index. The size of `qb_events` swings too fast for statistics to
/// follow, so a plan that was chosen by them may read the whole table for each row.
const SETTINGS: &str = "
    SET statement_timeout = '4s'; SET lock_timeout = '2s'; SET idle_in_transaction_session_timeout = '4s';
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 5; SET tcp_user_timeout = '10s';
    SET default_transaction_isolation = 'read committed';
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub type Params<'a> = [&'a (dyn ToSql + Sync)];

/// The server's process behind a connection. Its id alone may be used again.
#[derive(Clone, Copy, PartialEq)]
pub struct ServerProcess {
    id: i32,
    started: SystemTime,
}

pub struct Connection {
    client: Client,
    statements: RefCell<FxHashMap<&'static str, Statement>>,
    /// It owns the socket.
    task: JoinHandle<()>,
}

impl Connection {
    pub async fn open(address: &Address) -> Result<Self, Failure> {
        let tls = address
            .tls
            .connector()
            .map_err(|why| Failure::Refused(format!("cannot use TLS: {why}")))?;
        let (client, socket) = address.config.connect(tls).await?;
        let connection = Self {
            client,
            statements: RefCell::default(),
            // The call that meets a closed connection reports it.
            task: tokio::spawn(async { _ = socket.await }),
        };
        connection.script(SETTINGS).await?;
        Ok(connection)
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    pub async fn script(&self, sql: &str) -> Result<(), Failure> {
        Ok(self.client.batch_execute(sql).await?)
    }

    async fn prepare(&self, sql: &'static str) -> Result<Statement, Failure> {
        if let Some(statement) = self.statements.borrow().get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.client.prepare(sql).await?;
        self.statements.borrow_mut().insert(sql, statement.clone());
        Ok(statement)
    }

    pub async fn query(&self, sql: &'static str, params: &Params<'_>) -> Result<Vec<Row>, Failure> {
        Ok(self.client.query(&self.prepare(sql).await?, params).await?)
    }

    /// For a statement that gives one row of one column.
    pub async fn value<T: FromSqlOwned>(
        &self,
        sql: &'static str,
        params: &Params<'_>,
    ) -> Result<T, Failure> {
        let statement = self.prepare(sql).await?;
        Ok(self
            .client
            .query_one(&statement, params)
            .await?
            .try_get(0)?)
    }

    /// Runs a few statements in order, in one round trip. None is sent after one that could not be.
    pub async fn pipeline(
        &self,
        steps: &[(&'static str, &Params<'_>)],
    ) -> Result<Vec<Vec<Row>>, Failure> {
        let mut statements = Vec::with_capacity(steps.len());
        for (sql, _) in steps {
            statements.push(self.prepare(sql).await?);
        }
        // A query of a prepared statement is sent at its first poll, and these are first polled in order.
        let queries = statements
            .iter()
            .zip(steps)
            .map(|(statement, (_, params))| self.client.query(statement, params));
        Ok(try_join_all(queries).await?)
    }

    pub async fn server_process(&self) -> Result<ServerProcess, Failure> {
        let started = "SELECT backend_start FROM pg_stat_get_activity(pg_backend_pid())";
        Ok(ServerProcess {
            id: self.value("SELECT pg_backend_pid()", &[]).await?,
            started: self.value(started, &[]).await?,
        })
    }

    /// Tells the process of an earlier connection to end, if it is still there, so that it lets go of its locks.
    pub async fn terminate(&self, process: ServerProcess) -> Result<(), Failure> {
        let terminate = "SELECT pg_terminate_backend(pid) FROM pg_stat_get_activity($1) WHERE backend_start = $2";
        self.query(terminate, &[&process.id, &process.started])
            .await?;
        Ok(())
    }
}

impl Drop for Connection {
    /// The task would go on waiting for the answers of a server that has gone silent.
    fn drop(&mut self) {
        self.task.abort();
    }
}
