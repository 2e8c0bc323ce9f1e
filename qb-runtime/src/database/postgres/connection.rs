//! One connection, with its settings and its prepared statements.

use std::cell::RefCell;
use std::error::Error;
use std::io;

use futures_util::future::try_join_all;
use rustc_hash::FxHashMap;
use tokio::task::JoinHandle;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::types::{FromSqlOwned, ToSql};
use tokio_postgres::{Client, Config, NoTls, Row, SimpleQueryMessage, Socket, Statement};

use super::address::{Address, Host};
use super::failure::Failure;
use crate::sys::crypto::provider;

/// The server gives up before the client does, and lets go of a client that has gone silent.
///
/// Every statement is written for one plan, on an index. The size of `qb_events` swings too fast for statistics to
/// follow, so a plan that was chosen by them may read the whole table for each row.
///
/// `synchronous_commit` is set even if it is on, since a reload changes every setting that the session has not set.
const SETTINGS: &str = "
    SET statement_timeout = '4s'; SET lock_timeout = '2s'; SET idle_in_transaction_session_timeout = '4s';
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 5; SET tcp_user_timeout = '10s';
    SET default_transaction_isolation = 'read committed';
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off;
    SELECT set_config('synchronous_commit', CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false)";

pub type Params<'a> = [&'a (dyn ToSql + Sync)];

pub struct Connection {
    client: Client,
    statements: RefCell<FxHashMap<&'static str, Statement>>,
    /// It owns the socket.
    task: JoinHandle<()>,
    pub host: Host,
    /// The id of the server's process that first answered.
    pub process: String,
}

impl Connection {
    /// Fails unless the server takes writes. It sets nothing, since the session may be shared with other programs.
    pub async fn open(address: &Address, host: &Host) -> Result<Self, Failure> {
        let mut connection = Self::log_in(address, host).await?;
        connection.process = connection.server_process().await?;
        Ok(connection)
    }

    pub async fn log_in(address: &Address, host: &Host) -> Result<Self, Failure> {
        let (mut config, tls) = (address.config_for(host), &address.tls);
        if host.is_socket()
            || tls.negotiation == SslMode::Disable
            || tls.is_dispensable() && provider().is_err()
        {
            return Self::start(config.ssl_mode(SslMode::Disable), NoTls, host).await;
        }
        let connector = tls
            .connector()
            .map_err(|why| Failure::Refused(format!("cannot use TLS: {why}")))?;
        match Self::start(config.ssl_mode(tls.negotiation), connector, host).await {
            Err(failure) if tls.is_dispensable() && may_be_due_to_tls(&failure) => {
                Self::start(config.ssl_mode(SslMode::Disable), NoTls, host)
                    .await
                    .or(Err(failure))
            }
            other => other,
        }
    }

    async fn start<T>(config: &Config, tls: T, host: &Host) -> Result<Self, Failure>
    where
        T: MakeTlsConnect<Socket, Stream: Send + 'static>,
    {
        let (client, socket) = config.connect(tls).await?;
        Ok(Self {
            client,
            statements: RefCell::default(),
            // The call that meets a closed connection reports it.
            task: tokio::spawn(async { _ = socket.await }),
            host: host.clone(),
            process: String::new(),
        })
    }

    pub async fn apply_settings(&self) -> Result<(), Failure> {
        self.script(SETTINGS).await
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

    /// In one round trip, or none if they are prepared already.
    pub async fn prepare_all(
        &self,
        all: impl Iterator<Item = &'static str>,
    ) -> Result<Vec<Statement>, Failure> {
        try_join_all(all.map(|sql| self.prepare(sql)).collect::<Vec<_>>()).await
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
        let statements = self.prepare_all(steps.iter().map(|step| step.0)).await?;
        // A query of a prepared statement is sent at its first poll, and these are first polled in order.
        let queries = statements
            .iter()
            .zip(steps)
            .map(|(statement, (_, params))| self.client.query(statement, params));
        Ok(try_join_all(queries).await?)
    }

    /// The value of an expression as text, if the server takes writes. It prepares no statement.
    pub async fn evaluate_on_primary(&self, expression: &str) -> Result<String, Failure> {
        let select =
            format!("SELECT {expression} WHERE current_setting('transaction_read_only') = 'off'");
        let answer = self.client.simple_query(&select).await?;
        let value = answer.iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
            _ => None,
        });
        value.ok_or_else(|| Failure::Refused("is read-only: connect to the primary server".into()))
    }

    pub async fn server_process(&self) -> Result<String, Failure> {
        self.evaluate_on_primary("pg_backend_pid()").await
    }

    /// Whether it still has its session, on a server that takes writes.
    pub async fn is_sound(&self) -> bool {
        self.server_process()
            .await
            .is_ok_and(|process| process == self.process)
    }
}

/// The handshake failed, or `pg_hba.conf` has no line for this kind of connection.
fn may_be_due_to_tls(failure: &Failure) -> bool {
    let Failure::Driver(error) = failure else {
        return false;
    };
    let cause = error
        .source()
        .and_then(|cause| cause.downcast_ref::<io::Error>());
    cause
        .and_then(io::Error::get_ref)
        .is_some_and(|cause| cause.is::<rustls::Error>())
        || error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
}

impl Drop for Connection {
    /// The task would go on waiting for the answers of a server that has gone silent.
    fn drop(&mut self) {
        self.task.abort();
    }
}
