//! The bridge's thread: it runs the connection and the tasks of imports and exports, and closes them in order.

use std::mem;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use async_nats::{StatusCode, Subscriber};
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::runtime::{self, Handle};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::connect::Connector;
use super::failover::{self, Liveness, PING_TOKEN};
use super::link::{GRACE, Link, Phase};
use crate::actor::EngineHandle;
use crate::outcome::{ActorId, BoxError, catch};
use crate::scheduler::{self, Current};
use crate::sys::spawn_unpinned;

const UPKEEP_EVERY: Duration = Duration::from_secs(1);
/// Each ask holds up a shutdown, so those that were given up are then looked for more often.
const UPKEEP_IN_SHUTDOWN: Duration = Duration::from_millis(50);

pub struct BridgeThread {
    pub link: Arc<Link>,
    runtime: Handle,
    tasks: Arc<Tasks>,
    thread: Option<JoinHandle<()>>,
}

/// What the bridge waits for when it closes. Each task holds a receiver until it ends.
#[derive(Default)]
struct Tasks {
    receiving: watch::Sender<()>,
    sending: watch::Sender<()>,
    imports: Mutex<Vec<ActorId>>,
}

impl BridgeThread {
    /// Blocks until it is connected.
    pub fn start(engine: EngineHandle, connector: Connector) -> Result<Self, BoxError> {
        let (tell, connected) = mpsc::channel();
        let tasks = Arc::<Tasks>::default();
        let tasks_there = Arc::clone(&tasks);
        let thread = spawn_unpinned("qb-nats", move || {
            scheduler::join_engine();
            let runtime = match runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => runtime,
                Err(error) => return drop(tell.send(Err(error.into()))),
            };
            let link = match runtime.block_on(open(engine, connector)) {
                Ok((link, replies)) => {
                    _ = tell.send(Ok((Arc::clone(&link), runtime.handle().clone())));
                    runtime.block_on(run(&link, replies, &tasks_there));
                    link.close();
                    Some(link)
                }
                Err(error) => {
                    _ = tell.send(Err(error));
                    None
                }
            };
            // A name lookup that is under way cannot be cancelled, and is not worth waiting for.
            runtime.shutdown_background();
            if let Some(link) = link {
                link.counters.flush_log();
            }
        })?;
        let (link, runtime) = connected.recv()??;
        Ok(Self {
            link,
            runtime,
            tasks,
            thread: Some(thread),
        })
    }

    /// Runs an export or an imported topic. If the thread has ended, the task is dropped.
    pub fn spawn_receiver(&self, task: impl Future<Output = ()> + Send + 'static) -> Ended {
        self.spawn(self.tasks.receiving.subscribe(), task)
    }

    /// The same for an import's publisher.
    pub fn spawn_sender(&self, task: impl Future<Output = ()> + Send + 'static) -> Ended {
        self.spawn(self.tasks.sending.subscribe(), task)
    }

    fn spawn(
        &self,
        is_running: watch::Receiver<()>,
        task: impl Future<Output = ()> + Send + 'static,
    ) -> Ended {
        let (is_awaited, ended) = mpsc::channel();
        self.runtime.spawn(async move {
            task.await;
            drop((is_running, is_awaited));
        });
        Ended(ended)
    }

    pub fn stop_when_closing(&self, import: ActorId) {
        self.tasks.imports.lock().push(import);
    }
}

/// Runs tasks on the bridge's thread, without keeping the bridge open.
#[cfg(feature = "postgres")]
#[derive(Clone)]
pub struct Spawner {
    pub runtime: Handle,
    receiving: watch::Sender<()>,
}

#[cfg(feature = "postgres")]
impl BridgeThread {
    pub fn spawner(&self) -> Spawner {
        Spawner {
            runtime: self.runtime.clone(),
            receiving: self.tasks.receiving.clone(),
        }
    }
}

#[cfg(feature = "postgres")]
impl Spawner {
    /// While the result exists, a closing bridge waits as it does for an export.
    pub fn delay_closing(&self) -> watch::Receiver<()> {
        self.receiving.subscribe()
    }
}

impl Drop for BridgeThread {
    fn drop(&mut self) {
        // What this thread has sent to an import must reach it before the other thread's stop does.
        for &import in self.tasks.imports.lock().iter() {
            let delays_the_stop = self.tasks.receiving.subscribe();
            scheduler::run_on_core_of(import, move |_| drop(delays_the_stop));
        }
        self.link.advance_to(Phase::Closing);
        // A core may not block, and the thread may be waiting for an actor on that very core.
        let is_on_core = Current::is_entered();
        if let Some(thread) = self.thread.take().filter(|_| !is_on_core) {
            // The panic hook has told of any panic there.
            _ = thread.join();
        }
    }
}

/// Tells when a task has ended. Nothing is ever sent on the channel.
pub struct Ended(mpsc::Receiver<()>);

impl Ended {
    pub fn wait(self) {
        _ = self.0.recv();
    }

    pub fn has_ended(&self) -> bool {
        self.0.try_recv() == Err(mpsc::TryRecvError::Disconnected)
    }
}

impl Tasks {
    fn stop_imports(&self) {
        let imports = mem::take(&mut *self.imports.lock());
        imports.into_iter().for_each(scheduler::stop);
    }
}

/// If the connection ended first, the imports have refused events until now.
impl Drop for Tasks {
    fn drop(&mut self) {
        self.stop_imports();
    }
}

async fn open(
    engine: EngineHandle,
    connector: Connector,
) -> Result<(Arc<Link>, Subscriber), BoxError> {
    let liveness = Liveness::default();
    let client = connector.connect(|options| liveness.steer(options)).await?;
    let link = Link::new(engine, client, connector, liveness);
    let replies = link.client.subscribe(link.reply_subjects()).await?;
    let link = Arc::new(link);
    #[cfg(feature = "metrics")]
    super::metrics::publish(&link);
    Ok((link, replies))
}

/// The life of the bridge's thread, once it is connected.
async fn run(link: &Arc<Link>, replies: Subscriber, tasks: &Tasks) {
    let close = async {
        link.reached(Phase::Closing).await;
        while_progressing(|| link.counters.progress(), tasks.receiving.closed()).await;
        link.advance_to(Phase::Flushing);
        tasks.stop_imports();
        while_progressing(|| link.stats().sent(), async {
            tasks.receiving.closed().await;
            tasks.sending.closed().await;
            link.flush().await;
        })
        .await;
    };
    tokio::select! {
        _ = tokio::spawn(receive_replies(Arc::clone(link), replies)) => {
            tracing::error!(target: "qb", "the NATS bridge has given up reconnecting");
        }
        () = close => {}
        () = link.asks.expire() => {}
        () = upkeep(link) => {}
        () = failover::run(link, link.connector.servers.len()) => {}
    }
}

/// Waits for `work` until a whole grace period passes in which `progress` stays the same.
async fn while_progressing(progress: impl Fn() -> u64, work: impl Future<Output = ()>) {
    let mut work = pin!(work);
    loop {
        let before = progress();
        if timeout(GRACE, &mut work).await.is_ok() || progress() == before {
            return;
        }
    }
}

/// Hands each reply to its ask, until the connection has closed for good.
async fn receive_replies(link: Arc<Link>, mut replies: Subscriber) {
    // Without Tokio's budget the subscription is emptied in one go, so replies cannot pile up in it.
    while let Some(reply) = tokio::task::unconstrained(replies.next()).await {
        let token = reply
            .subject
            .rsplit('.')
            .next()
            .and_then(|token| token.parse().ok());
        let is_from_server = reply.status == Some(StatusCode::NO_RESPONDERS);
        match token.and_then(|token| link.asks.take(token)) {
            Some(asker) => {
                if !is_from_server {
                    link.counters.add_received();
                }
                // A reply that nobody waits for is dropped here. The panic hook tells of a panic in its `Drop`.
                _ = catch(|| asker.settle(Ok(reply)));
            }
            None if is_from_server || token == Some(PING_TOKEN) => {}
            None => link.counters.add_dropped(
                1,
                &reply.subject,
                "it is the reply to an ask that has ended",
            ),
        }
    }
}

/// Never returns.
async fn upkeep(link: &Link) {
    let mut reconnects = 0;
    loop {
        if timeout(UPKEEP_EVERY, link.engine.shared.shutting_down())
            .await
            .is_ok()
        {
            link.advance_to(Phase::Leaving);
            sleep(UPKEEP_IN_SHUTDOWN).await;
        } else {
            link.counters.flush_log();
        }
        link.asks.sweep();
        let before = mem::replace(&mut reconnects, link.stats().reconnects());
        if reconnects > before {
            tracing::warn!(target: "qb", reconnects, "the NATS bridge has reconnected; messages that were under way may be lost");
        }
    }
}
