//! Sending a reply back to the ask that waits for it.

use std::mem;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::header::{Class, Info, Route};
use super::protocol::CoreProtocol;
use super::rejection::Rejection;
use super::reply_to::{BoxedSignal, ReplyMailbox, ReplyTo, Signal};
use crate::outcome::{ActorId, AskError, AskErrorKind};
use crate::raw::Payload;
use crate::scheduler::core::{Core, Current};
use crate::scheduler::delivery::gate::Output;
use crate::scheduler::delivery::send::send;
use crate::scheduler::shared::{Shared, Stage};
use crate::scheduler::slots::slot::CoreSlot;
use crate::scheduler::transport::port::Port;
use crate::scheduler::transport::relay::{Relay, RelayProtocol};

impl ReplyTo {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn send<T: Send + 'static>(self, result: Result<T, AskError>) {
        match self {
            Self::Nowhere => {}
            Self::Job { job, leaf } => send(job, Answer { leaf, result }),
            shared => shared.send_shared(result),
        }
    }

    #[inline(never)]
    fn send_shared<T: Send + 'static>(self, result: Result<T, AskError>) {
        match (self, result) {
            (Self::Mailbox { mailbox, leaf }, value) => ToMailbox {
                mailbox,
                leaf,
                value,
            }
            .send(false),
            (Self::Relayed { mailbox, leaf }, value) => ToMailbox {
                mailbox,
                leaf,
                value,
            }
            .send(true),
            (Self::Timed(timed), Ok(answer)) => {
                timed.end();
                timed.reply_to.clone().send(Ok(answer));
            }
            // Without its type, so that the ask can tell a timeout wherever the signal passes.
            (timed, Err(error)) => timed.fail(error),
            (unshared, answer) => unshared.send(answer),
        }
    }

    /// Fails the leaf, whatever type it waits for.
    #[inline(never)]
    pub fn fail(self, error: AskError) {
        match self {
            Self::Nowhere => {}
            Self::Job { job, leaf } => send(job, Failed { leaf, error }),
            Self::Mailbox { mailbox, leaf } => ToMailbox {
                mailbox,
                leaf,
                value: error,
            }
            .send(false),
            Self::Relayed { mailbox, leaf } => ToMailbox {
                mailbox,
                leaf,
                value: error,
            }
            .send(true),
            Self::Timed(timed) => {
                timed.end();
                timed.reply_to.clone().fail(error);
            }
        }
    }

    /// The ask no longer waits for this leaf, whose signal has not come.
    #[cold]
    pub fn cancel(self) {
        match self {
            Self::Nowhere => {}
            Self::Job { job, leaf } => Port::of(job).cancelled.insert(job, leaf),
            Self::Mailbox { mailbox, leaf } | Self::Relayed { mailbox, leaf } => {
                mailbox.cancel(leaf)
            }
            Self::Timed(timed) => {
                timed.end();
                timed.reply_to.clone().cancel();
            }
        }
    }

    /// Whether the asker is known to be waiting no longer.
    pub fn is_closed(&self) -> bool {
        match self {
            Self::Nowhere => true,
            Self::Job { job, leaf } => {
                let is_running =
                    Shared::of(*job).is_some_and(|(engine, _)| engine.stage() < Stage::Closed);
                !is_running || Port::of(*job).cancelled.contains(*job, *leaf)
            }
            Self::Mailbox { mailbox, leaf } | Self::Relayed { mailbox, leaf } => {
                mailbox.is_cancelled(*leaf)
            }
            Self::Timed(timed) => timed.time_left().is_zero() || timed.reply_to.is_closed(),
        }
    }

    /// On a core, the asker hears once the turn is over, because a panic may be the reason.
    #[cold]
    fn dropped(self) {
        Current::with(|core| match core {
            Some(core) => {
                core.turn.add_dropped_reply(self);
                core.port.set_interrupt(true);
            }
            None => self.fail(AskError::new(AskErrorKind::Dropped)),
        });
    }
}

/// The duty to reply: dropping it fails the ask.
#[derive(Default)]
pub struct Promise(ManuallyDrop<ReplyTo>);

impl Promise {
    #[inline]
    pub fn new(reply_to: ReplyTo) -> Self {
        Self(ManuallyDrop::new(reply_to))
    }

    #[inline]
    pub fn into_reply_to(self) -> ReplyTo {
        mem::take(&mut ManuallyDrop::new(self).0)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn reply_to(&self) -> &ReplyTo {
        &self.0
    }

    /// Whether the request has a deadline, and that has passed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_expired(&self) -> bool {
        self.0.time_left().is_some_and(|left| left.is_zero())
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    #[inline]
    pub fn is_awaited(&self) -> bool {
        !matches!(*self.0, ReplyTo::Nowhere)
    }
}

impl Drop for Promise {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        if self.is_awaited() {
            mem::take(&mut *self.0).dropped();
        }
    }
}

impl Signal<'_> {
    /// No leaf of this job waits for the signal any more.
    #[cold]
    pub fn discard_for(&self, job: ActorId) {
        Port::of(job).cancelled.remove(job, self.leaf);
        self.discard(Some(job));
    }

    /// No leaf waits for this any more. A reply is counted as late, on the core of `near`.
    #[cold]
    pub fn discard(&self, near: Option<ActorId>) {
        if let Some(near) = near.filter(|_| self.is_reply())
            && let Some(_engine) = Shared::of(near)
        {
            Port::of(near).metrics.late_replies.add(1);
        }
    }
}

/// A signal on its way to an ask outside the cores.
struct ToMailbox<V> {
    mailbox: Arc<ReplyMailbox>,
    leaf: u32,
    value: V,
}

impl<V: Send + 'static> ToMailbox<V> {
    fn send(self, is_relayed: bool) {
        Current::with(|core| {
            let Some(core) = core else {
                return self.put(None);
            };
            if core.gate.is_closed() {
                let held = Held(Some(self));
                return core.gate.hold(Output::Reply(Box::new(move |_, outcome| {
                    held.release(is_relayed, outcome)
                })));
            }
            // The asker may send as soon as it wakes, and must not overtake what the replier sent before its reply.
            core.lanes.flush();
            if !is_relayed {
                self.put(None);
            } else if let Err(first) = core.port.relay.push(self) {
                core.queues.watch_relay();
                core.port.relay.start_timer();
                first.put(Some(&core.port.relay));
            }
        });
    }

    /// Also returns the value. Its `Drop` may panic, so it must outlive the sending of the error.
    fn with_error(self, error: AskError) -> (ToMailbox<AskError>, V) {
        let failed = ToMailbox {
            mailbox: self.mailbox,
            leaf: self.leaf,
            value: error,
        };
        (failed, self.value)
    }

    fn put(self, leads: Option<&'static Relay>) {
        self.mailbox
            .put((self.leaf, Box::new(Some(self.value))), leads);
    }
}

/// A signal behind the output gate.
struct Held<V: Send + 'static>(Option<ToMailbox<V>>);

impl<V: Send + 'static> Held<V> {
    fn release(mut self, is_relayed: bool, outcome: Result<(), &Rejection>) {
        let Some(signal) = self.0.take() else { return };
        match outcome {
            Ok(()) => signal.send(is_relayed),
            Err(why) => {
                let (failed, _value) = signal.with_error(why.ask_error());
                failed.send(is_relayed);
            }
        }
    }
}

/// A crash drops what is held, and the asker must not wait for ever.
impl<V: Send + 'static> Drop for Held<V> {
    fn drop(&mut self) {
        if let Some(signal) = self.0.take() {
            let why = "has no answer: its core ended before the turn was known to be stored";
            let error = AskError::explained(AskErrorKind::Gone, why);
            let (failed, _value) = signal.with_error(error);
            failed.put(None);
        }
    }
}

impl<V: Send + 'static> Payload<RelayProtocol> for ToMailbox<V> {
    const INFO: &'static () = &();

    fn deliver(self, (): (), (): &(), (): &()) {
        self.put(None);
    }

    fn reject(self, (): (), (): &()) {}
}

impl ReplyMailbox {
    fn put(&self, signal: BoxedSignal, leads: Option<&'static Relay>) {
        if let Err(signal) = self.push(signal, leads) {
            if let Some(relay) = leads {
                relay.drain();
            }
            self.discard(signal);
        }
    }

    /// The ask has ended.
    pub fn close(&self) {
        for signal in self.shut() {
            self.discard(signal);
        }
    }

    fn discard(&self, (leaf, mut value): BoxedSignal) {
        Signal {
            leaf,
            value: &mut *value,
        }
        .discard(self.near);
    }
}

struct Answer<T> {
    leaf: u32,
    result: Result<T, AskError>,
}

impl<T: Send + 'static> Payload<CoreProtocol> for Answer<T> {
    const INFO: &'static Info = &Info::of::<T>(Class::Signal);

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        let (leaf, value) = (self.leaf, &mut Some(self.result));
        (slot.vtable().signal)(core, route.target, slot, Signal { leaf, value });
    }

    fn reject(self, route: Route, why: &Rejection) {
        if let Some(error) = why.error_for_reply() {
            return send(
                route.target,
                Failed {
                    leaf: self.leaf,
                    error,
                },
            );
        }
        let (leaf, value) = (self.leaf, &mut Some(self.result));
        Signal { leaf, value }.discard_for(route.target);
    }
}

struct Failed {
    leaf: u32,
    error: AskError,
}

impl Payload<CoreProtocol> for Failed {
    const INFO: &'static Info = &Info::of::<AskError>(Class::Signal);

    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        let (leaf, value) = (self.leaf, &mut Some(self.error));
        (slot.vtable().signal)(core, route.target, slot, Signal { leaf, value });
    }

    fn reject(self, route: Route, why: &Rejection) {
        if let Some(error) = why.error_for_reply() {
            return send(route.target, Self { error, ..self });
        }
        Port::of(route.target)
            .cancelled
            .remove(route.target, self.leaf);
    }
}
