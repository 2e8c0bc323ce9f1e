//! A task that keeps a connection open, and runs calls on it one at a time.
//!
//! All links of one store share a thread and its Tokio runtime, so a caller may be inside another or in none. No user
//! code runs there, so a slow handler cannot delay a lease.

use std::any::Any;
use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::{Either, LocalBoxFuture, join, select};
use tokio::sync::mpsc;
use tokio::task::{LocalSet, spawn_local};
use tokio::time::timeout;

use super::address::Address;
use super::claims::Claims;
use super::connection::Connection;
use super::failure::{Failure, TIME_LIMIT, limited};
use super::held::{Lease, RENEWAL};
use super::{connect, schema};
use crate::database::error::StoreError;
use crate::sys::spawn_unpinned;

/// For making and checking the tables, which reads some of them whole.
const TIME_LIMIT_TO_OPEN: Duration = Duration::from_secs(600);
/// After a try to connect has timed out, calls fail at once for this long. Otherwise each that waited would wait again.
const PAUSE_AFTER_TIMEOUT: Duration = Duration::from_millis(250);

type Job = Box<dyn for<'a> FnOnce(&'a mut LinkTask) -> LocalBoxFuture<'a, ()> + Send>;

/// A call without its types, so that what surrounds every call is compiled once.
type Work = Box<
    dyn for<'a> FnOnce(&'a Connection, &'a mut Claims) -> LocalBoxFuture<'a, Result<Found, Failure>>
        + Send,
>;

type Found = Box<dyn Any + Send>;

type NewLink = (Arc<Lease>, mpsc::UnboundedReceiver<Job>);

/// The task ends when the last clone is dropped, and the thread with its last task.
#[derive(Clone)]
pub struct Link {
    jobs: mpsc::UnboundedSender<Job>,
    new_links: mpsc::UnboundedSender<NewLink>,
    pub address: Arc<Address>,
    pub lease: Arc<Lease>,
}

impl Link {
    /// It connects at the first call.
    pub fn start(address: Arc<Address>) -> Result<Self, StoreError> {
        let failed = |error| {
            StoreError::new(format_args!(
                "the system has no thread for the store: {error}"
            ))
        };
        let (new_links, mut queue) = mpsc::unbounded_channel::<NewLink>();
        let (report, started) = crossbeam_channel::bounded(1);
        let link = Self::on_thread(new_links, address.clone());
        let run = move || match tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
        {
            Ok(runtime) => {
                drop(report);
                let tasks = LocalSet::new();
                tasks.spawn_local(async move {
                    while let Some((lease, jobs)) = queue.recv().await {
                        spawn_local(LinkTask::new(address.clone(), lease).run(jobs));
                    }
                });
                runtime.block_on(tasks);
            }
            Err(error) => _ = report.send(error),
        };
        spawn_unpinned("qb-postgres", run).map_err(failed)?;
        started.recv().map_or(Ok(link), |error| Err(failed(error)))
    }

    /// Another connection to the same database, which waits for no call of this one.
    pub fn another(&self) -> Self {
        Self::on_thread(self.new_links.clone(), self.address.clone())
    }

    fn on_thread(new_links: mpsc::UnboundedSender<NewLink>, address: Arc<Address>) -> Self {
        let ((jobs, queue), lease) = (mpsc::unbounded_channel(), Arc::new(Lease::new()));
        // If the thread has ended, each call says so.
        _ = new_links.send((lease.clone(), queue));
        Self {
            jobs,
            new_links,
            address,
            lease,
        }
    }

    /// Blocks until `work` has ended or timed out. If it fails, a transaction that it began is rolled back.
    pub fn call<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&Connection, &mut Claims) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, StoreError> {
        let found = self.call_boxed(Box::new(move |connection, claims| {
            Box::pin(async move { Ok(Box::new(work(connection, claims).await?) as Found) })
        }))?;
        Ok(*found.downcast().expect("it is what `work` returned"))
    }

    fn call_boxed(&self, work: Work) -> Result<Found, StoreError> {
        let (reply, answer) = crossbeam_channel::bounded(1);
        _ = self.jobs.send(Box::new(move |worker| {
            Box::pin(async move { _ = reply.send(worker.call(work).await) })
        }));
        answer.recv().unwrap_or_else(|_| {
            Err(Failure::Refused("has lost its thread to a panic".into())
                .explain(&self.address.description))
        })
    }

    /// Blocks for at most `patience`. The claim is given up even after that.
    pub fn release(&self, entities: String, patience: Duration) {
        let (is_running, has_ended) = crossbeam_channel::bounded::<()>(0);
        _ = self.jobs.send(Box::new(move |worker| {
            Box::pin(async move {
                let release = worker.claims.release(worker.connection.as_ref(), &entities);
                if limited(TIME_LIMIT, release).await.is_err() {
                    worker.connection = None;
                }
                drop(is_running);
            })
        }));
        _ = has_ended.recv_timeout(patience);
    }
}

struct LinkTask {
    address: Arc<Address>,
    connection: Option<Connection>,
    claims: Claims,
    lease: Arc<Lease>,
    timed_out: Option<(Instant, StoreError)>,
}

impl LinkTask {
    fn new(address: Arc<Address>, lease: Arc<Lease>) -> Self {
        Self {
            address,
            connection: None,
            claims: Claims::new(RandomState::new().hash_one(std::process::id()) as i64),
            lease,
            timed_out: None,
        }
    }

    async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Job>) {
        loop {
            match timeout(RENEWAL, queue.recv()).await {
                Ok(Some(job)) => job(&mut self).await,
                Ok(None) => return,
                // It renews the lease, or reconnects. The next real call reports a failure.
                Err(_) => {
                    let nothing: Work =
                        Box::new(|_, _| Box::pin(async { Ok(Box::new(()) as Found) }));
                    _ = self.call(nothing).await;
                }
            }
        }
    }

    async fn call(&mut self, work: Work) -> Result<Found, StoreError> {
        let connection = match self.connection.take().filter(|open| !open.is_closed()) {
            Some(connection) => connection,
            None => self.reconnect().await?,
        };
        let (lease, session) = (&self.lease, self.claims.session_with_names());
        let outcome = {
            // The renewal goes out with the first statement, so it adds no round trip.
            let call = pin!(join(
                lease.renew(&connection),
                work(&connection, &mut self.claims)
            ));
            let watch = pin!(lease.renew_from_outside(&self.address, &connection.host, session));
            timeout(TIME_LIMIT, select(call, watch))
                .await
                .map(|ended| match ended {
                    Either::Left((outcome, _)) => outcome,
                    Either::Right((never, _)) => match never {},
                })
        };
        let (is_sound, result) = outcome.unwrap_or_else(|_| {
            *self.address.silent_host.lock() = Some(connection.host.clone());
            (false, Err(Failure::TimedOut(TIME_LIMIT)))
        });
        let recover = async || {
            match &result {
                Err(failure) if !failure.leaves_connection_usable() => return false,
                Err(_) if connection.script("ROLLBACK").await.is_err() => return false,
                _ => {}
            }
            // The replies that wait for a slow call must find the lease running.
            session.is_none() || !lease.is_ending() || lease.renew(&connection).await
        };
        let is_usable = is_sound && timeout(TIME_LIMIT, recover()).await == Ok(true);
        self.connection = is_usable.then_some(connection);
        result.map_err(|failure| failure.explain(&self.address.description))
    }

    async fn reconnect(&mut self) -> Result<Connection, StoreError> {
        if let Some((when, error)) = self.timed_out.take()
            && when.elapsed() < PAUSE_AFTER_TIMEOUT
        {
            return Err(self.timed_out.insert((when, error)).1.clone());
        }
        self.connect().await.map_err(|failure| {
            let has_timed_out = matches!(failure, Failure::TimedOut(_));
            let mut error = failure.explain(&self.address.description);
            error.depends_on_data = false;
            self.timed_out = has_timed_out.then(|| (Instant::now(), error.clone()));
            error
        })
    }

    async fn connect(&mut self) -> Result<Connection, Failure> {
        let connection = connect::to_primary(&self.address).await?;
        limited(TIME_LIMIT, connection.apply_settings()).await?;
        limited(TIME_LIMIT, self.claims.begin_session(&connection)).await?;
        match self.address.schema.get() {
            // Tables that vanish later are not made again: every entity would start afresh, in silence.
            Some(name) => limited(TIME_LIMIT, schema::reopen(&connection, name)).await?,
            None => {
                _ = self.address.schema.set(
                    limited(
                        TIME_LIMIT_TO_OPEN,
                        schema::open(&connection, self.address.must_exist),
                    )
                    .await?,
                )
            }
        }
        self.claims.restore(&connection).await?;
        Ok(connection)
    }
}
