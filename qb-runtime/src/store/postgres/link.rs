//! A thread that keeps a connection open, and runs calls on it one at a time.
//!
//! It has a Tokio runtime of its own, so a caller may be inside another or in none.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::address::Address;
use super::claims::Claims;
use super::connection::{Connection, ServerProcess};
use super::failure::Failure;
use super::schema;
use crate::store::error::StoreError;
use crate::sys::spawn_unpinned;

/// For a call, and for connecting to one host.
const TIME_LIMIT: Duration = Duration::from_secs(5);
/// How often an idle connection is tried, so that its claims are soon taken again if it has gone.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// After a try to connect has timed out, calls fail at once for this long. Otherwise each that waited would wait again.
const PAUSE_AFTER_TIMEOUT: Duration = Duration::from_millis(250);

type Job = Box<dyn for<'a> FnOnce(&'a mut Worker) -> LocalBoxFuture<'a, ()> + Send>;

/// The thread ends when the last clone is dropped.
#[derive(Clone)]
pub struct Link {
    jobs: mpsc::UnboundedSender<Job>,
    pub address: Arc<Address>,
}

impl Link {
    /// It connects at the first call.
    pub fn start(address: Arc<Address>) -> Result<Self, StoreError> {
        let failed = |error| {
            StoreError::new(format_args!(
                "the system has no thread for the store: {error}"
            ))
        };
        let (jobs, queue) = mpsc::unbounded_channel();
        let (report, started) = crossbeam_channel::bounded(1);
        let link = Self {
            jobs,
            address: address.clone(),
        };
        let run = move || match tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
        {
            Ok(runtime) => {
                drop(report);
                runtime.block_on(Worker::new(address).run(queue));
            }
            Err(error) => _ = report.send(error),
        };
        spawn_unpinned("qb-postgres", run).map_err(failed)?;
        started.recv().map_or(Ok(link), |error| Err(failed(error)))
    }

    /// Blocks until `work` has ended or timed out. If it fails, a transaction that it began is rolled back.
    pub fn call<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&Connection, &mut Claims) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, answer) = crossbeam_channel::bounded(1);
        _ = self.jobs.send(Box::new(move |worker| {
            Box::pin(async move { _ = reply.send(worker.call(work).await) })
        }));
        answer.recv().unwrap_or_else(|_| {
            Err(Failure::Refused("has lost its thread to a panic".into())
                .explain(&self.address.description))
        })
    }

    /// It does not block.
    pub fn release(&self, entities: String) {
        _ = self.jobs.send(Box::new(move |worker| {
            Box::pin(async move {
                let release = worker.claims.release(worker.connection.as_ref(), &entities);
                if limited(TIME_LIMIT, release).await.is_err() {
                    worker.connection = None;
                }
            })
        }));
    }
}

async fn limited<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    timeout(limit, work)
        .await
        .unwrap_or(Err(Failure::TimedOut(limit)))
}

struct Worker {
    address: Arc<Address>,
    connection: Option<Connection>,
    claims: Claims,
    /// That of the last connection which may have taken locks.
    process: Option<ServerProcess>,
    timed_out: Option<(Instant, StoreError)>,
    /// Tables that vanish later are not made again: every entity would start afresh, in silence.
    has_opened: bool,
}

impl Worker {
    fn new(address: Arc<Address>) -> Self {
        Self {
            address,
            connection: None,
            claims: Claims::new(RandomState::new().hash_one(std::process::id()) as i64),
            process: None,
            timed_out: None,
            has_opened: false,
        }
    }

    async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Job>) {
        loop {
            match timeout(HEARTBEAT, queue.recv()).await {
                Ok(Some(job)) => job(&mut self).await,
                Ok(None) => return,
                // The next real call reports a failure.
                Err(_) => {
                    _ = self
                        .call(async |connection, _| connection.script("").await)
                        .await
                }
            }
        }
    }

    async fn call<T>(
        &mut self,
        work: impl AsyncFnOnce(&Connection, &mut Claims) -> Result<T, Failure>,
    ) -> Result<T, StoreError> {
        let connection = match self.connection.take().filter(|open| !open.is_closed()) {
            Some(connection) => connection,
            None => self.reconnect().await?,
        };
        let result = limited(TIME_LIMIT, work(&connection, &mut self.claims)).await;
        let is_usable = match &result {
            Ok(_) => true,
            Err(failure) => {
                failure.leaves_connection_usable()
                    && limited(TIME_LIMIT, connection.script("ROLLBACK"))
                        .await
                        .is_ok()
            }
        };
        self.connection = is_usable.then_some(connection);
        result.map_err(|failure| failure.explain(&self.address.description))
    }

    async fn reconnect(&mut self) -> Result<Connection, StoreError> {
        if let Some((when, error)) = self.timed_out.take()
            && when.elapsed() < PAUSE_AFTER_TIMEOUT
        {
            return Err(self.timed_out.insert((when, error)).1.clone());
        }
        let config = &self.address.config;
        let hosts = config.get_hosts().len().max(config.get_hostaddrs().len());
        let limit = config
            .get_connect_timeout()
            .map_or(TIME_LIMIT, |&limit| limit.max(TIME_LIMIT));
        limited(limit.saturating_mul(hosts as u32), self.connect())
            .await
            .map_err(|failure| {
                let has_timed_out = matches!(failure, Failure::TimedOut(_));
                let mut error = failure.explain(&self.address.description);
                error.depends_on_data = false;
                self.timed_out = has_timed_out.then(|| (Instant::now(), error.clone()));
                error
            })
    }

    async fn connect(&mut self) -> Result<Connection, Failure> {
        let connection = Connection::open(&self.address).await?;
        if let Some(process) = self.process {
            connection.terminate(process).await?;
        }
        self.process = Some(connection.server_process().await?);
        if self.has_opened {
            schema::check(&connection).await?;
        } else {
            schema::make_or_check(&connection).await?;
            self.has_opened = true;
        }
        self.claims.restore(&connection).await?;
        Ok(connection)
    }
}
