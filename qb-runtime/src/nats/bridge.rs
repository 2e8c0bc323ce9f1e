//! The bridge's public methods. They hand their work to its thread.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, mpsc};

use async_nats::ConnectOptions;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use super::connect::Connector;
use super::export::Export;
use super::forwards::{Endpoint, Forward, Forwards, Imported};
use super::import::{Import, Subscribe};
use super::intake::{Intake, Subscriptions};
use super::link::CLOSED;
use super::outbox::Outbox;
use super::publisher::Publisher;
use super::wire::Sharing;
use super::worker::{BridgeThread, Ended};
use super::{BridgeError, BridgeStats, relay, subject};
use crate::actor::{Addr, EngineHandle, Event, Recipient, Target};
use crate::ask::Ask;
use crate::group::Topic;
use crate::outcome::{ActorId, BoxError};
use crate::scheduler::{self, Current, Tier};

/// A connection to NATS that carries events and asks between engines, at most once each.
///
/// It reconnects by itself. Dropping it ends its exports, waits for their answers, and then sends what its imports
/// still have. Each of these waits ends after two seconds without progress.
#[must_use = "dropping a bridge ends its exports and imports"]
pub struct Bridge {
    exports: Mutex<Vec<Exported>>,
    /// By subject and type of event.
    imports: Mutex<HashMap<(String, TypeId), KnownImport>>,
    forwards: Arc<Forwards>,
    worker: BridgeThread,
}

struct KnownImport {
    recipient: Box<dyn Any + Send>,
    ended: Ended,
}

/// What `unexport` needs to end an export.
struct Exported {
    subject: String,
    stop: Stop,
    ended: Ended,
    _forward: Option<Arc<Forward>>,
}

enum Stop {
    Recipient(oneshot::Sender<()>),
    /// With the import that has subscribed to it.
    Topic(ActorId),
}

impl Bridge {
    /// Connects to the server at `url`, such as `nats://127.0.0.1:4222`, and blocks until that is done.
    ///
    /// It may hold `user:password@` or `token@`, and may be a list of servers with commas between them.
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
        Self::start(engine, url, options)
            .map_err(|cause| BridgeError::new("connect to NATS", cause))
    }

    fn start(engine: &EngineHandle, url: &str, options: ConnectOptions) -> Result<Self, BoxError> {
        let worker = BridgeThread::start(engine.clone(), Connector::new(url, options)?)?;
        let forwards = engine.shared.extension::<Forwards>();
        forwards.forget_closed_bridges();
        Ok(Self {
            exports: Mutex::default(),
            imports: Mutex::default(),
            forwards,
            worker,
        })
    }

    /// Serves `subject` with an `Addr`, a `Recipient` or an `Entity`, from when this returns until that actor or the
    /// bridge ends, a shutdown begins, or [`unexport`](Self::unexport) is called. An entity may sleep meanwhile.
    ///
    /// All exporters of a subject share its load. This blocks until the server has confirmed the subscription.
    ///
    /// # Errors
    /// If the subject is invalid, or the server refuses it or does not confirm in time. Also if `target` is an import
    /// whose events would come back to this subject.
    pub fn export<E>(&self, subject: &str, target: impl Target<E>) -> Result<(), BridgeError>
    where
        E: Event<Reply: Serialize> + DeserializeOwned,
    {
        let failed = |cause| BridgeError::new(format!("export {subject:?}"), cause);
        let to = self
            .forwards
            .place_of(Imported::Recipient(Target::id(&target)));
        let forward = self
            .forward(Some(self.place(subject)), to)
            .map_err(failed)?;
        let (stop, stopped) = oneshot::channel();
        let serve =
            move |intake, subscriptions| Export::new(intake, target).serve(subscriptions, stopped);
        let ended = self
            .subscribe(subject, Sharing::QueueGroup, serve)
            .map_err(failed)?;
        self.remember(subject, Stop::Recipient(stop), ended, forward);
        Ok(())
    }

    /// Leaves the queue group of `subject`, and returns when all that was received is answered.
    ///
    /// It also ends a topic's export under that subject, once what was published before is sent.
    ///
    /// # Errors
    /// If this bridge does not export the subject, or this thread is a core, which may not block.
    pub fn unexport(&self, subject: &str) -> Result<(), BridgeError> {
        let failed = |why: &str| Err(BridgeError::new(format!("unexport {subject:?}"), why));
        if Current::is_entered() {
            return failed("it would block a core; call it from `ask::blocking`");
        }
        let leaving: Vec<_> = self
            .exports
            .lock()
            .extract_if(.., |export| export.subject == subject)
            .collect();
        if leaving.is_empty() {
            return failed("this bridge does not export it");
        }
        let mut all_ended = Vec::new();
        for Exported { stop, ended, .. } in leaving {
            match stop {
                Stop::Recipient(stop) => _ = stop.send(()),
                Stop::Topic(import) => scheduler::stop(import),
            }
            all_ended.push(ended);
        }
        all_ended.into_iter().for_each(Ended::wait);
        Ok(())
    }

    /// A recipient whose events go to `subject`. It sends, asks and gathers like a local one.
    ///
    /// Each subject and type of event has one small actor, which lives until the bridge is dropped.
    /// If the subject is invalid or has a wildcard, every ask is `Refused` and says so.
    pub fn import<E>(&self, subject: &str) -> Recipient<E>
    where
        E: Event<Reply: DeserializeOwned> + Serialize,
    {
        let (mut imports, key) = (self.imports.lock(), (subject.to_owned(), TypeId::of::<E>()));
        let known = imports.get(&key).filter(|known| !known.ended.has_ended());
        if let Some(&recipient) = known.and_then(|known| known.recipient.downcast_ref()) {
            return recipient;
        }
        let (import, ended) = self.spawn_import::<E>(subject, None);
        self.forwards
            .add_import(Imported::Recipient(import.id()), self.place(subject));
        let recipient = Box::new(import.recipient::<E>());
        imports.insert(key, KnownImport { recipient, ended });
        import.recipient()
    }

    /// Sends what is published on `topic` from now on to every process that [imports](Self::import_topic) `subject`.
    ///
    /// # Errors
    /// If the subject is invalid or has a wildcard, the bridge has closed, or this thread is a core. Also if the topic
    /// is an imported one, whose events would come back to it.
    pub fn export_topic<E>(&self, subject: &str, topic: &Topic<E>) -> Result<(), BridgeError>
    where
        E: Event<Reply: DeserializeOwned> + Serialize + Clone,
    {
        let failed =
            |cause: BoxError| BridgeError::new(format!("export a topic as {subject:?}"), cause);
        subject::for_publishing(subject).map_err(|why| failed(why.into()))?;
        if self.worker.link.is_closed() {
            return Err(failed(CLOSED.into()));
        }
        let from = self.forwards.place_of(Imported::Topic(topic.address()));
        let forward = self
            .forward(from, Some(self.place(subject)))
            .map_err(failed)?;
        let topic = topic.clone();
        let subscribe: Subscribe<E> = Box::new(move |ctx| {
            ctx.subscribe(&topic);
            topic
                .core_entries()
                .iter()
                .copied()
                .find(|entry| entry.port() == ctx.id().port())
        });
        let (import, ended) = self.spawn_import(subject, Some(subscribe));
        if let Err(error) = import.started().wait() {
            import.stop();
            return Err(failed(error.into()));
        }
        self.remember(subject, Stop::Topic(import.id()), ended, forward);
        Ok(())
    }

    /// A local topic that gets every event on `subject` from now on, at most once and in each publisher's order.
    ///
    /// # Errors
    /// If the subject is invalid, or the server refuses it or does not confirm in time.
    pub fn import_topic<E>(&self, subject: &str) -> Result<Topic<E>, BridgeError>
    where
        E: Event + DeserializeOwned + Clone,
    {
        let topic = Topic::new();
        let published = topic.clone();
        self.subscribe(subject, Sharing::Topic, move |intake, subscriptions| {
            relay::run(intake, subscriptions, published)
        })
        .map_err(|cause| BridgeError::new(format!("import the topic {subject:?}"), cause))?;
        self.forwards
            .add_import(Imported::Topic(topic.address()), self.place(subject));
        Ok(topic)
    }

    /// Whether the connection is up, as far as this end knows.
    pub fn is_connected(&self) -> bool {
        self.worker.link.is_connected()
    }

    /// What the bridge has sent, received and dropped so far.
    pub fn stats(&self) -> BridgeStats {
        self.worker.link.stats()
    }

    /// For a layer that shares the connection and its thread.
    #[cfg(feature = "postgres")]
    pub(crate) fn share(&self) -> (Arc<super::Link>, super::Spawner) {
        (Arc::clone(&self.worker.link), self.worker.spawner())
    }

    /// Blocks until the server has confirmed the subscription. `receive` then runs on the bridge's thread.
    fn subscribe<F: Future<Output = ()> + Send>(
        &self,
        subject: &str,
        sharing: Sharing,
        receive: impl FnOnce(Intake, Subscriptions) -> F + Send + 'static,
    ) -> Result<Ended, BoxError> {
        let (subject, link) = (
            subject::for_subscribing(subject)?,
            Arc::clone(&self.worker.link),
        );
        if link.is_closed() {
            return Err(CLOSED.into());
        }
        let (tell, subscribed) = mpsc::channel();
        let ended = self.worker.spawn_receiver(async move {
            match Intake::subscribe(link, subject, sharing).await {
                Ok((intake, subscriptions)) => {
                    _ = tell.send(Ok(()));
                    receive(intake, subscriptions).await;
                }
                Err(error) => _ = tell.send(Err(error)),
            }
        });
        subscribed.recv().unwrap_or_else(|_| Err(CLOSED.into()))?;
        Ok(ended)
    }

    /// Its task ends when the import has, and its events are sent.
    fn spawn_import<E>(
        &self,
        subject: &str,
        subscribe: Option<Subscribe<E>>,
    ) -> (Addr<Import<E>>, Ended)
    where
        E: Event<Reply: DeserializeOwned> + Serialize,
    {
        let link = &self.worker.link;
        // It stops after the user's actors, so that their `on_stop` can still send and ask through it.
        let slot = link.engine.reserve::<Import<E>>().in_tier(Tier::Service);
        let id = slot.addr().id();
        let sharing = if subscribe.is_some() {
            Sharing::Topic
        } else {
            Sharing::QueueGroup
        };
        let outbox = subject::for_publishing(subject).map(|subject| Outbox::new(subject, id));
        let publisher = outbox
            .clone()
            .map(|outbox| Publisher::new(Arc::clone(link), outbox, sharing));
        let ended = self.worker.spawn_sender(async move {
            if let Ok(publisher) = publisher {
                publisher.run().await;
            }
        });
        let import = Import::new(id, Arc::clone(link), outbox, subscribe);
        let import = slot.spawn(|| import);
        self.worker.stop_when_closing(id);
        (import, ended)
    }

    fn place(&self, subject: &str) -> Endpoint {
        Endpoint::new(&self.worker.link, subject)
    }

    /// An export is a forward if both of its ends are subjects.
    fn forward(
        &self,
        from: Option<Endpoint>,
        to: Option<Endpoint>,
    ) -> Result<Option<Arc<Forward>>, BoxError> {
        from.zip(to)
            .map(|(from, to)| self.forwards.add(Forward { from, to }, &self.worker))
            .transpose()
    }

    fn remember(&self, subject: &str, stop: Stop, ended: Ended, forward: Option<Arc<Forward>>) {
        let mut exports = self.exports.lock();
        // A program that exports many short-lived actors must not collect their entries.
        if exports.len() >= 1024 && exports.len() == exports.capacity() {
            exports.retain(|export| !export.ended.has_ended());
            let len = exports.len();
            exports.reserve(len);
        }
        exports.push(Exported {
            subject: subject.to_owned(),
            stop,
            ended,
            _forward: forward,
        });
    }
}

impl fmt::Debug for Bridge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bridge")
            .field("is_connected", &self.is_connected())
            .finish_non_exhaustive()
    }
}
