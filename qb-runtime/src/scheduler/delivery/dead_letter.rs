//! Where a dead letter is made: a record that is rejected is counted, logged and given to the engine's hook.
//!
//! Whoever finds that a record cannot be delivered, most often `dispatch.rs`, calls `Rejection::apply` with the reason.
//! Only the record knows its own type, so it is the record that then calls `dead_letter` with its event.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use super::hook::{is_from_hook, run_hook};
use crate::outcome::DeadLetter;
use crate::scheduler::core::{Core, Current};
use crate::scheduler::message::header::{Info, Route};
use crate::scheduler::message::protocol::Record;
use crate::scheduler::message::rejection::Rejection;
use crate::scheduler::message::reply::Promise;
use crate::scheduler::observe::incidents::IncidentRecord;
use crate::scheduler::observe::observer::TraceEvent;
use crate::scheduler::observe::report::catch_unowned;
use crate::scheduler::shared::Shared;
use crate::scheduler::transport::port::Port;

impl Rejection {
    /// Calls the record's `reject`: an event calls `dead_letter`, and a request also `fail_ask`.
    ///
    /// It never panics, whatever the record's `Drop` or a hook does.
    pub fn apply(&self, mut record: Record<'_>) {
        record.route.target = record.route.target.unmarked();
        let (target, info) = (record.route.target, record.info());
        catch_unowned(target, info, || record.reject(self));
    }

    /// Tells the asker of a rejected request, if it has one. No handler has had the request.
    pub fn fail_ask(&self, reply: Promise) {
        if let Some(unfinished) = self.unfinished().filter(|_| reply.is_awaited()) {
            unfinished.add_ask();
        }
        reply
            .into_reply_to()
            .fail(self.ask_error().without_effect());
    }

    /// Counts and logs the event, and gives it to the engine's hook.
    pub fn dead_letter(&self, route: Route, info: &'static Info, event: Box<dyn Any + Send>) {
        if self.is_undone() {
            return;
        }
        let Route { target, sender } = route;
        let letter = DeadLetter {
            event,
            name: info.event().unwrap_or_default(),
            target,
            sender,
            reason: self.reason(),
        };
        if let Some(unfinished) = self.unfinished() {
            unfinished.add_event();
        }
        let engine = Shared::of(target);
        if let Some((engine, _)) = &engine {
            Port::of(target).metrics.dead_letters.add(1);
            engine.observe(|| TraceEvent::DeadLetter(route, info, self.reason()));
        }
        log(&letter, info, engine.as_ref());
        let hook = engine
            .as_ref()
            .and_then(|(engine, _)| engine.settings.on_dead_letter.as_ref());
        catch_unowned(target, info, || match hook {
            // What the hook itself sent is not given back to it, which could go on for ever.
            Some(hook) if !is_from_hook(&letter) => run_hook(|| hook(letter)),
            _ => drop(letter),
        });
    }
}

/// Lines are limited in rate. Each says how many were left out before it.
fn log(letter: &DeadLetter, info: &Info, engine: Option<&(Arc<Shared>, usize)>) {
    let (id, event, reason) = (letter.target, letter.name, letter.reason);
    let now = engine.map_or_else(Instant::now, |(engine, _)| engine.clock.now_as_instant());
    let Some(left_out) = Port::of(id).metrics.dead_letter_log.lock().admit(now) else {
        return;
    };
    let name = Current::with(|here| Some(here?.name_of(here?.slots.actor(id)?)));
    let (actor, core) = (
        name.as_deref().or(info.actor()),
        engine.map(|&(_, core)| core),
    );
    if let Some((engine, _)) = engine {
        engine.incidents.add_dead_letter(IncidentRecord {
            actor: id,
            name: engine.names.label(id).or_else(|| actor.map(Into::into)),
            event: Some(event.into()),
            cause: format!("{reason:?}"),
            at: engine.clock.now(),
            times: 1,
        });
    }
    let left_out = (left_out > 0).then_some(left_out);
    tracing::warn!(target: "qb", actor, %id, core, event, ?reason, left_out, "dead letter");
}

impl Core {
    /// Logs how many dead letters the rate limit has left out since the last line, as the core closes.
    pub(in crate::scheduler) fn close_dead_letter_log(&self) {
        let left_out = self.port.metrics.dead_letter_log.lock().take_left_out();
        if left_out > 0 {
            tracing::warn!(target: "qb", core = self.index, left_out, "more dead letters");
        }
    }
}
