//! `#[call(watch)]`. A reader asks for the first value that differs from the one it has, and asks again when it is read.
//! So each reader has one request at most, and nothing queues up for a slow one.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_core::Stream;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;

use super::answering::Caller;
use super::built_in::{BuiltIn, built_in};
use super::codec::{Storable, to_raw};
use super::features::Awake;
use super::waiters::Topic;
use crate::actor::Request;
use crate::ask::{self, Ask, AskFuture, Backoff, BoxAsk};
use crate::database::runs::Json;
use crate::entity::{Entities, Entity};
use crate::outcome::{ActorId, AskError, AskErrorKind, BoxError, catch};
use crate::scheduler::{CoreSlot, Promise, ReplyTo, Shared};
use crate::sys::{LatchWait, fingerprint};

const BACKOFF: Backoff = Backoff::exponential(Duration::from_millis(5), Duration::from_secs(1));

/// One `#[call(watch)]`.
pub struct Watched {
    /// The call's wire name.
    pub wire: &'static str,
    /// Calls it.
    pub read: fn(&mut dyn Any) -> Result<Value, BoxError>,
}

/// A watched value, with its fingerprint.
#[derive(Serialize, Deserialize)]
pub struct Value(u64, Json);

/// The result of `Watched::read`.
pub fn watched<T: Storable>(value: &T) -> Result<Value, BoxError> {
    Ok(Value(fingerprint::exact(value)?, to_raw(value)?))
}

/// Its reply is a `Value`.
#[derive(Serialize, Deserialize)]
pub struct NextValue {
    wire: String,
    seen: Option<u64>,
}

built_in!(NextValue => Json, "qb.watch", false, handle, |_, _| ());

impl Request for NextValue {}

fn handle(actor: ActorId, _: &CoreSlot, NextValue { wire, seen }: NextValue, reply: ReplyTo) {
    let caller = Caller::Json(Promise::new(reply));
    Awake::with(actor, |awake| {
        awake.read_only_turn(|| match awake.read_watched(&wire) {
            Ok((wire, Value(now, _))) if Some(now) == seen => {
                awake.wait_for(Topic::Value(wire, now), caller)
            }
            read => caller.reply(reply_of(read)),
        });
    });
}

fn reply_of(read: Result<(&str, Value), AskError>) -> Result<Json, AskError> {
    read.map(|(_, value)| to_raw_value(&value).expect("it is a number and JSON"))
}

impl Awake<'_> {
    /// A watch that panics must not fail the turns that it is called after.
    fn read_watched(self, wire: &str) -> Result<(&'static str, Value), AskError> {
        let Some(watched) = self
            .storage
            .format
            .features
            .watches
            .iter()
            .find(|watched| watched.wire == wire)
        else {
            return Err(AskError::new(AskErrorKind::Unhandled));
        };
        match catch(|| self.with_actor(watched.read)) {
            Ok(value) => Ok((
                watched.wire,
                value.map_err(|why| {
                    AskError::refused(format!("its value has no JSON form: {why}").into())
                })?,
            )),
            Err(panic) => {
                let failure = self.core.failure_of(self.id, None, *panic);
                self.core.shared().announce_failure(&failure);
                Err(AskError::failed(failure))
            }
        }
    }

    /// Answers the watchers whose value the turn has changed. The gate must be closed.
    pub(super) fn tell_watchers(self) {
        let (waiters, key) = (&self.storage.waiters, self.entity.borrow().name.key.clone());
        for topic in waiters.topics_of(&key) {
            let Topic::Value(wire, seen) = topic else {
                continue;
            };
            let read = self.read_watched(wire);
            if !matches!(read, Ok((_, Value(now, _))) if now == seen) {
                waiters.take(&key, topic).reply(&reply_of(read));
            }
        }
    }
}

/// The values of a `#[call(watch)]`, from its `watch_..()` method: the value now, and then each different one once it is
/// stored. A slow reader gets the newest.
///
/// It goes on through sleep, failure and moves between hosts, and keeps nothing awake. It ends when a shutdown begins, and
/// with a warning in the log if it can never have a value, as for a key that is too long.
#[must_use = "a watch does nothing until it is read"]
pub struct Watch<T> {
    entity: Entity<BuiltIn>,
    wire: &'static str,
    seen: Option<u64>,
    /// It has heard of a change. That news may have waited for its reader, so it reads the value afresh.
    has_changed: bool,
    asking: Option<AskFuture<BoxAsk<Json>>>,
    /// In a row.
    failures: u32,
    /// `None` once it has ended.
    shutdown: Option<LatchWait>,
    value: PhantomData<fn() -> T>,
}

/// The body of a generated `watch_..()`.
pub fn watch<A, T>(entity: &Entity<A>, wire: &'static str) -> Watch<T> {
    let set = Entity::set_of(entity);
    Watch {
        entity: Entities::new(set.clone()).get(entity.key()),
        wire,
        seen: None,
        has_changed: false,
        asking: None,
        failures: 0,
        shutdown: Shared::of(set.directories[0]).map(|(engine, _)| engine.stop_request.wait()),
        value: PhantomData,
    }
}

impl<T: Storable> Watch<T> {
    /// The next value, or `None` once the watch has ended. Dropping the future loses no value.
    pub async fn next(&mut self) -> Option<T> {
        std::future::poll_fn(|context| Pin::new(&mut *self).poll_next(context)).await
    }

    fn end(&mut self, why: impl fmt::Display) {
        tracing::warn!(target: "qb", entity = ?self.entity, call = self.wire, "a watch has ended: {why}");
        self.shutdown = None;
    }
}

impl<T: Storable> Stream for Watch<T> {
    type Item = T;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        let this = self.get_mut();
        while this
            .shutdown
            .as_mut()
            .is_some_and(|shutdown| Pin::new(shutdown).poll(context).is_pending())
        {
            let asking = this.asking.get_or_insert_with(|| {
                let next = this.entity.ask(NextValue {
                    wire: this.wire.to_owned(),
                    seen: this.seen.filter(|_| !this.has_changed),
                });
                let directory = Entity::set_of(&this.entity).directories[0];
                AskFuture::new(match this.failures {
                    0 => next.boxed(),
                    failures => ask::near(
                        directory,
                        ask::sleep(BACKOFF.delay(failures)).and_ask(|()| next),
                    )
                    .boxed(),
                })
            });
            let reply = ready!(Pin::new(asking).poll(context));
            this.asking = None;
            match reply.map(|json| serde_json::from_str::<(u64, T)>(json.get())) {
                Ok(Ok((seen, value))) => {
                    (this.has_changed, this.failures) =
                        (this.seen.is_some() && !this.has_changed, 0);
                    if !this.has_changed && this.seen.replace(seen) != Some(seen) {
                        return Poll::Ready(Some(value));
                    }
                }
                Ok(Err(error)) => this.end(format_args!("its value cannot be read: {error}")),
                Err(error)
                    if matches!(
                        error.kind(),
                        AskErrorKind::Refused | AskErrorKind::WouldDeadlock
                    ) =>
                {
                    this.end(error)
                }
                Err(_) => this.failures = this.failures.saturating_add(1),
            }
        }
        (this.shutdown, this.asking) = (None, None);
        Poll::Ready(None)
    }
}

impl<T> fmt::Debug for Watch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Watch")
            .field(&self.entity)
            .field(&self.wire)
            .finish()
    }
}
