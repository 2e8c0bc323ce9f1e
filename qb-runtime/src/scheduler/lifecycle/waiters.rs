//! Waiting for an actor to have started or ended.

use crate::outcome::{ActorId, AskError, Exit};
use crate::scheduler::core::{Core, Current};
use crate::scheduler::message::control::{emit_on_core_of, run_on_live_core_of};
use crate::scheduler::message::reply_to::ReplyTo;
use crate::scheduler::slots::links::LifecycleEvent;
use crate::scheduler::slots::slot::Extension;
use crate::scheduler::slots::table::Lookup;

impl LifecycleEvent {
    /// Answers `reply` once this has happened to `actor`. `ticket` is unique, and `stop_waiting` takes it.
    pub fn wait(self, actor: ActorId, ticket: u64, reply: ReplyTo) {
        emit_on_core_of(actor, move |core| match core {
            Some(core) => core.add_waiter(actor, self, ticket, reply),
            None => self.answer_after(&Exit::Gone, reply),
        });
    }

    pub fn stop_waiting(actor: ActorId, ticket: u64) {
        run_on_live_core_of(actor, move |core| {
            if let Lookup::Live(slot) | Lookup::Reserved(slot) = core.slots.locate(actor) {
                slot.read_links(|links| links.remove_waiter(ticket));
            }
        });
    }

    fn answer_after(self, exit: &Exit, reply: ReplyTo) {
        match self {
            Self::Started => reply.fail(AskError::after(exit)),
            Self::Stopped => reply.send(Ok(exit.clone())),
        }
    }
}

impl Core {
    fn add_waiter(&self, actor: ActorId, event: LifecycleEvent, ticket: u64, reply: ReplyTo) {
        match self.slots.locate(actor) {
            Lookup::Live(slot)
                if event == LifecycleEvent::Started && slot.state().has_started() =>
            {
                reply.send(Ok(()))
            }
            Lookup::Reserved(_) if self.exits.core_failure().is_some() => {
                event.answer_after(&self.exits.exit_of(actor), reply)
            }
            Lookup::Live(slot) | Lookup::Reserved(slot) => {
                self.expect_deadlock_check();
                slot.extend().links().add_waiter(ticket, event, reply)
            }
            Lookup::Dead => event.answer_after(&self.exits.exit_of(actor), reply),
            Lookup::Foreign => event.answer_after(&Exit::Gone, reply),
        }
    }
}

#[inline(never)]
pub fn notify_started(extension: &Extension) {
    if let Some(links) = extension.existing_links() {
        for (_, reply) in links.take_waiters(|event| event == LifecycleEvent::Started) {
            reply.send(Ok(()));
        }
    }
}

#[inline(never)]
pub fn notify_ended(extension: &Extension, exit: &Exit) {
    if let Some(links) = extension.existing_links() {
        for (event, reply) in links.take_waiters(|_| true) {
            Current::with(|core| core.map(|core| core.port.metrics.progress.add(1)));
            event.answer_after(exit, reply);
        }
    }
}
