//! Attaches entities to a store, and runs each session's writer: on a thread, or in a simulator's virtual time.

use std::future;
use std::pin::pin;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use parking_lot::Mutex;

use super::backend::Claim;
use super::clock::Timestamp;
use super::commit_queue::Batch;
use super::error::StoreError;
use super::handle::{Inner, Owner, Store};
use super::scanner::Scan;
use super::session::{Client, Session};
use super::write::{Commit, CommitError};
use super::writer::Writer;
use crate::outcome::catch;
use crate::scheduler::Shared;
use crate::sys::{Executor, Parker, global_executor, spawn_unpinned};

/// Reminders follow the system's clock, which may be set while the writer sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// One engine's sessions.
#[derive(Default)]
struct Sessions(Mutex<Vec<Weak<OpenSession>>>);

/// Closes its session when the last entities that use it have ended.
struct OpenSession {
    session: Arc<Session>,
    store: Store,
    is_simulated: bool,
}

impl Drop for OpenSession {
    fn drop(&mut self) {
        if self.is_simulated {
            let end = self
                .session
                .stamp(self.session.now())
                .after(Duration::from_micros(1));
            *self.store.0.simulated_time.lock() = Some(end);
        }
        if self.store.0.has_forgotten.swap(false, Ordering::Relaxed)
            && let Err(error) = self.store.with_backend(|backend| backend.erase_forgotten())
        {
            // A subscriber is user code.
            _ = catch(
                || tracing::warn!(target: "qb", %error, "the store may keep copies of what was forgotten"),
            );
        }
        self.session.change(|queue| queue.is_closed = true);
    }
}

/// The entities of one name, for as long as they run on a store.
pub struct Attachment {
    entities: Arc<str>,
    open: Arc<OpenSession>,
    claim: Claim,
}

impl Attachment {
    /// Blocks until the store has answered. With a `cluster`, the claim is shared with its other hosts.
    pub fn new(
        store: &Store,
        engine: &Arc<Shared>,
        entities: Arc<str>,
        client: Arc<dyn Client>,
        cluster: Option<&str>,
    ) -> Result<Self, StoreError> {
        let open = open_session(store, engine)?;
        let mut backend = store.0.backend.lock();
        if store.0.owners.lock().contains_key(&entities) {
            return Err(StoreError::new(
                "another engine has them in this store: shut that down first",
            ));
        }
        let claim = match cluster {
            #[cfg(all(feature = "nats", feature = "postgres"))]
            Some(cluster) => backend.claim_shared(cluster, &entities)?,
            _ => backend.claim(&entities)?,
        };
        let owner = Owner {
            session: Arc::downgrade(&open.session),
            client,
        };
        store.0.owners.lock().insert(entities.clone(), owner);
        Ok(Self {
            entities,
            open,
            claim,
        })
    }

    /// Whether no process outside a cluster can have taken the entities, so that they may answer from memory. It does
    /// not block.
    pub fn is_claimed(&self) -> bool {
        self.claim.is_certain()
    }

    /// Has the writer look for the events that wait for them. See `Scan` for the arguments.
    pub fn scan(&self, new_owner_of: Option<Arc<[&'static str]>>, shards: Option<Arc<[i16]>>) {
        let entities = self.entities.clone();
        self.session().change(|queue| {
            queue.scans.push(Scan {
                entities,
                new_owner_of,
                shards,
            })
        });
    }

    pub fn store(&self) -> &Store {
        &self.open.store
    }

    pub fn session(&self) -> &Session {
        &self.open.session
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.open.store.0.owners.lock().remove(&self.entities);
    }
}

fn open_session(store: &Store, engine: &Arc<Shared>) -> Result<Arc<OpenSession>, StoreError> {
    let sessions = engine.extension::<Sessions>();
    let mut sessions = sessions.0.lock();
    if let Some(open) = sessions
        .iter()
        .filter_map(Weak::upgrade)
        .find(|open| open.store.id() == store.id())
    {
        return Ok(open);
    }
    let is_simulated = engine.simulation.is_some();
    if is_simulated {
        let last_touched = store
            .with_backend(|backend| backend.last_touched())?
            .after(Duration::from_micros(1));
        let last_end = *store.0.simulated_time.lock();
        if let Some(start) =
            last_end.or((last_touched > Timestamp::now(&engine.clock)).then_some(last_touched))
        {
            engine.clock.begin_system_time_at(start.as_system_time());
        }
    }
    let session = Arc::new(Session {
        clock: engine.clock.clone(),
        last_stamp: 0.into(),
        queue: Mutex::default(),
    });
    let driver = Driver {
        writer: Writer::new(session.clone(), is_simulated),
        store: Arc::downgrade(&store.0),
        is_simulated,
        executor: engine.simulation.clone().unwrap_or_else(global_executor),
        #[cfg(feature = "testkit")]
        faults: engine.simulation.as_ref().map(|_| engine.extension()),
    };
    match &engine.simulation {
        Some(executor) => executor.spawn(driver.run()),
        None => {
            _ = spawn_unpinned("qb-store", || block_on(driver.run())).map_err(|error| {
                StoreError::new(format_args!(
                    "the system has no thread for the store: {error}"
                ))
            })?
        }
    }
    let open = Arc::new(OpenSession {
        session,
        store: store.clone(),
        is_simulated,
    });
    sessions.push(Arc::downgrade(&open));
    super::operate::monitor(store, &open.session, engine);
    #[cfg(feature = "metrics")]
    super::metrics::publish(store, engine);
    Ok(open)
}

/// For a simulator, whose writers do not look at the clock by themselves.
#[cfg(feature = "testkit")]
pub fn wake_writers(engine: &Shared) {
    let sessions = engine.extension::<Sessions>().0.lock().clone();
    for open in sessions.iter().filter_map(Weak::upgrade) {
        open.session.change(|_| ());
    }
}

fn block_on(work: impl Future<Output = ()>) {
    let (mut work, parker) = (pin!(work), Parker::new());
    while work
        .as_mut()
        .poll(&mut Context::from_waker(&parker.waker))
        .is_pending()
    {
        parker.park(None);
    }
}

struct Driver {
    writer: Writer,
    /// Held only for a step, so that the store closes when its users are done with it.
    store: Weak<Inner>,
    is_simulated: bool,
    executor: Arc<Executor>,
    #[cfg(feature = "testkit")]
    faults: Option<Arc<super::faults::StoreFaults>>,
}

impl Driver {
    async fn run(mut self) {
        while self.round().await.is_some() {}
    }

    /// `None` once the session has closed.
    async fn round(&mut self) -> Option<()> {
        let mut pause = self.writer.time_to_next_round();
        if !self.is_simulated {
            pause = pause.map(|pause| pause.min(LONGEST_SLEEP));
        }
        self.sleep(pause, true).await;
        self.store()?;
        if self.writer.gather() {
            let reach = self.reach().await;
            let store = self.store()?;
            self.writer
                .read(&store, reach)
                .send(store, &self.writer.session);
        }
        if let Some(batch) = self.writer.next_batch() {
            let outcome = self.commit(&batch).await?;
            let store = self.store()?;
            self.writer
                .finish(&store, batch, outcome)
                .send(store, &self.writer.session);
        }
        Some(())
    }

    fn store(&self) -> Option<Store> {
        let is_closed = self.writer.session.queue.lock().is_closed;
        self.store.upgrade().filter(|_| !is_closed).map(Store)
    }

    /// It always ends when the session closes.
    async fn sleep(&self, pause: Option<Duration>, ends_at_news: bool) {
        let (clock, mut _timer) = (&self.executor.clock, None);
        let end = pause.map(|pause| clock.now().after(pause));
        future::poll_fn(|context| {
            let mut queue = self.writer.session.queue.lock();
            if queue.is_closed
                || ends_at_news && queue.has_news
                || end.is_some_and(|end| clock.now() >= end)
            {
                return Poll::Ready(());
            }
            queue.writer = Some(context.waker().clone());
            drop(queue);
            _timer = end.map(|end| self.executor.wake_at(end, context.waker().clone()));
            Poll::Pending
        })
        .await;
    }

    /// In a simulator, the way to the store takes time, and may be cut.
    async fn reach(&self) -> Result<(), StoreError> {
        #[cfg(feature = "testkit")]
        if let Some(faults) = &self.faults {
            self.sleep(Some(faults.latency()), false).await;
            return faults.reach();
        }
        Ok(())
    }

    async fn commit(&self, batch: &Batch) -> Option<Result<Commit, CommitError>> {
        #[cfg(feature = "testkit")]
        if let Some(faults) = &self.faults {
            faults.1.lock().points += 1;
            self.sleep(Some(faults.delay()), false).await;
            let outcome = faults.commit(&mut *self.store()?.0.backend.lock(), &batch.writes);
            faults.1.lock().points += 1;
            self.sleep(Some(faults.delay()), false).await;
            return Some(outcome);
        }
        Some(self.store()?.0.backend.lock().commit(&batch.writes))
    }
}
