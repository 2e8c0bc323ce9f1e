//! The bridge, and the thread that runs its connection.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;
use std::{fmt, iter, mem};

use async_nats::{ConnectOptions, Subscriber};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::{self, Handle};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;

use super::export::Export;
use super::import::Import;
use super::link::{CLOSED, Link, Outgoing, round_trip};
use super::{BridgeError, wire};
use crate::actor::{EngineHandle, Event, Recipient};
use crate::outcome::{ActorId, BoxError};
use crate::scheduler::Current;
use crate::sys::spawn_unpinned;

/// How long a dropped bridge goes on with unsent events and replies.
const GRACE: Duration = Duration::from_secs(2);

/// A connection to NATS that carries events and asks between engines, at most once each.
///
/// It reconnects by itself. Dropping it ends its exports and imports, and waits up to two seconds for what they
/// still have to send.
#[must_use = "dropping a bridge ends its exports and imports"]
pub struct Bridge {
    engine: EngineHandle,
    link: Arc<Link>,
    tasks: Handle,
    /// Each import has a clone. The outbox closes when they and the bridge are all gone.
    outbox: UnboundedSender<Outgoing>,
    imports: Mutex<Vec<ActorId>>,
    closing: watch::Sender<bool>,
    /// Last, so that the thread is joined after `outbox` is dropped.
    _thread: JoinOnDrop,
}

impl Bridge {
    /// Connects to the server at `url`, such as `nats://127.0.0.1:4222`, and blocks until that is done.
    ///
    /// # Errors
    /// If the server cannot be reached or refuses the connection.
    pub fn connect(engine: &EngineHandle, url: &str) -> Result<Self, BridgeError> {
        Self::connect_with(engine, url, ConnectOptions::new())
    }

    /// Connects with async-nats's options, for credentials, TLS and the like.
    ///
    /// Their `request_timeout`, 10 seconds by default, limits every ask that crosses this bridge in either direction.
    ///
    /// # Errors
    /// As [`connect`](Self::connect).
    pub fn connect_with(
        engine: &EngineHandle,
        url: &str,
        options: ConnectOptions,
    ) -> Result<Self, BridgeError> {
        // The URL stays out of the message, since it may hold a password.
        Self::start(engine, url.to_owned(), options)
            .map_err(|cause| BridgeError::new("connect to NATS", cause))
    }

    fn start(
        engine: &EngineHandle,
        url: String,
        options: ConnectOptions,
    ) -> Result<Self, BoxError> {
        let (outbox, outgoing) = unbounded_channel();
        let closing = watch::Sender::new(false);
        let (tell, connected) = mpsc::channel();
        let closing_there = closing.clone();
        let thread = spawn_unpinned("qb-nats", move || {
            let runtime = match runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => runtime,
                Err(error) => return drop(tell.send(Err(error.into()))),
            };
            match runtime.block_on(open(url, options)) {
                Ok((link, replies)) => {
                    _ = tell.send(Ok((Arc::clone(&link), runtime.handle().clone())));
                    runtime.block_on(run(&link, replies, outgoing, closing_there));
                }
                Err(error) => drop(tell.send(Err(error))),
            }
            // A name lookup that is under way cannot be cancelled, and is not worth waiting for.
            runtime.shutdown_background();
        })?;
        let _thread = JoinOnDrop(Some(thread));
        let (link, tasks) = connected.recv()??;
        Ok(Self {
            engine: engine.clone(),
            link,
            tasks,
            outbox,
            imports: Mutex::default(),
            closing,
            _thread,
        })
    }

    /// Serves `subject` with `recipient`, from when this returns until that actor or the bridge ends.
    ///
    /// All exporters of a subject share its load. This blocks until the server has confirmed the subscription.
    ///
    /// # Errors
    /// If the subject is invalid, or the server does not confirm in time.
    pub fn export<E>(&self, subject: &str, recipient: Recipient<E>) -> Result<(), BridgeError>
    where
        E: Event<Reply: Serialize> + DeserializeOwned,
    {
        let failed = |cause: BoxError| BridgeError::new(format!("export {subject:?}"), cause);
        let subject = wire::subject(subject).map_err(|why| failed(why.into()))?;
        if self.link.is_closed() {
            return Err(failed(CLOSED.into()));
        }
        let (link, closing) = (Arc::clone(&self.link), self.closing.subscribe());
        let (tell, subscribed) = mpsc::channel();
        self.tasks.spawn(async move {
            let subscribe = async {
                let messages = link
                    .client
                    .queue_subscribe(subject, wire::QUEUE_GROUP.to_owned())
                    .await?;
                round_trip(&link.client).await?;
                Ok(messages)
            };
            match subscribe.await {
                Ok(messages) => {
                    _ = tell.send(Ok(()));
                    Export::new(link, recipient).serve(messages, closing).await;
                }
                Err(error) => drop(tell.send(Err(error))),
            }
        });
        subscribed
            .recv()
            .unwrap_or_else(|_| Err(CLOSED.into()))
            .map_err(failed)
    }

    /// A recipient whose events go to `subject`. It sends, asks and gathers like a local one.
    ///
    /// Each call spawns an actor that lives until the bridge is dropped, so import once and copy the result.
    /// If the subject is invalid, every ask is `Refused` and says so.
    pub fn import<E>(&self, subject: &str) -> Recipient<E>
    where
        E: Event<Reply: DeserializeOwned> + Serialize,
    {
        let import = self.engine.spawn(Import::<E>::new(
            subject,
            Arc::clone(&self.link),
            self.outbox.clone(),
        ));
        self.imports.lock().push(import.id());
        import.recipient()
    }

    /// Whether the connection is up, as far as this end knows.
    pub fn is_connected(&self) -> bool {
        self.link.is_connected()
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        mem::take(self.imports.get_mut())
            .into_iter()
            .for_each(crate::scheduler::stop);
        self.closing.send_replace(true);
    }
}

impl fmt::Debug for Bridge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bridge")
            .field("is_connected", &self.is_connected())
            .finish_non_exhaustive()
    }
}

struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        // A core may not block, and the thread may be waiting for an import on that very core.
        let is_on_core = Current::with(|core| core.is_some());
        if let Some(thread) = self.0.take().filter(|_| !is_on_core) {
            // The panic hook has told of any panic there.
            _ = thread.join();
        }
    }
}

async fn open(url: String, options: ConnectOptions) -> Result<(Arc<Link>, Subscriber), BoxError> {
    let link = Link::new(options.connect(url).await?);
    let replies = link.client.subscribe(link.reply_subjects()).await?;
    Ok((Arc::new(link), replies))
}

/// The life of the bridge's thread, once it is connected.
async fn run(
    link: &Link,
    replies: Subscriber,
    mut outgoing: UnboundedReceiver<Outgoing>,
    closing: watch::Sender<bool>,
) {
    let send_everything = async {
        link.publish(&mut outgoing).await;
        // Each export holds a receiver until it has answered all it took on.
        closing.closed().await;
        if link.is_connected() {
            _ = round_trip(&link.client).await;
        }
    };
    let grace_is_over = async {
        _ = closing.subscribe().wait_for(|closing| *closing).await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        () = link.receive(replies) => tracing::error!(target: "qb", "the NATS bridge has given up reconnecting"),
        () = send_everything => {}
        () = link.asks.expire() => {}
        () = grace_is_over => {}
    }
    link.close();
    outgoing.close();
    let unsent = iter::from_fn(|| outgoing.try_recv().ok()).count();
    if unsent > 0 {
        tracing::warn!(target: "qb", unsent, "the NATS bridge closed with events still in its buffer");
    }
}
