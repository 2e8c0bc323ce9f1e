//! Making a failure known: to the log, to the engine's hook, and in its report.

use std::cell::Cell;
use std::fmt;

use super::incidents::IncidentRecord;
use super::observer::TraceEvent;
use crate::outcome::{ActorId, Cause, Failure, FailureSite, catch};
use crate::scheduler::core::Current;
use crate::scheduler::message::header::Info;
use crate::scheduler::shared::Shared;

impl Shared {
    /// To `tracing` if it listens, else to standard error: a failure is never silent.
    pub fn log_failure(&self, failure: &Failure) {
        if !Self::trace_failure(failure) {
            // The line has no quotes around it, so those within need no escape.
            let line = failure.to_string().escape_debug().to_string();
            eprintln!("qb: {}", line.replace("\\\"", "\"").replace("\\'", "'"));
        }
    }

    /// Returns whether a subscriber read the message. `enabled!` would run the filters once more, and per-layer
    /// filters apply that verdict to the thread's next event.
    fn trace_failure(failure: &Failure) -> bool {
        let (actor, id, core, event) = (
            failure.actor_name(),
            failure.actor(),
            failure.core(),
            failure.event(),
        );
        let (cause, location) = (failure.message(), failure.location());
        let was_read = Cell::new(false);
        let message = fmt::from_fn(|f| {
            was_read.set(true);
            f.write_str("actor failed")
        });
        catch(|| {
            tracing::error!(target: "qb", actor, %id, core, event, cause, location, "{message}");
            was_read.get()
        })
        .unwrap_or(false)
    }

    /// Logs the failure and calls the hook.
    pub fn announce_failure(&self, failure: &Failure) {
        self.observe(|| TraceEvent::Failure(failure));
        let record = IncidentRecord {
            actor: failure.actor(),
            name: Some(failure.actor_name().into()),
            event: failure.event().map(Into::into),
            cause: failure.cause().to_string(),
            at: self.clock.now(),
            times: 1,
        };
        self.incidents
            .add_failure(failure.actor_type(), failure.core(), record);
        let Some(hook) = &self.settings.on_failure else {
            return self.log_failure(failure);
        };
        Self::trace_failure(failure);
        let call = || catch(|| hook(failure));
        if let Err(cause) =
            Current::with(|core| core.map_or_else(call, |core| core.turn.without_actor(call)))
        {
            self.log_failure(&Self::unowned_failure(
                failure.actor(),
                failure.core(),
                None,
                *cause,
            ));
        }
    }

    /// For a failure that no live actor answers for.
    pub fn report_unowned(
        &self,
        about: ActorId,
        core: usize,
        event: Option<&'static str>,
        cause: Cause,
    ) {
        let failure = Self::unowned_failure(about, core, event, cause);
        self.announce_failure(&failure);
        self.add_to_report(failure);
    }

    pub fn unowned_failure(
        actor: ActorId,
        core: usize,
        event: Option<&'static str>,
        cause: Cause,
    ) -> Failure {
        let site = FailureSite {
            actor,
            actor_type: FailureSite::NO_ACTOR.into(),
            name: None,
            is_entity: false,
            core,
            event: event.map(Into::into),
        };
        Failure::new(site, cause)
    }
}

/// Runs user code that no live actor answers for. A panic in it goes into the report of `about`'s engine.
pub fn catch_unowned(about: ActorId, info: &'static Info, code: impl FnOnce()) {
    let outcome = Current::with(|core| match core {
        Some(core) => core.turn.without_actor(|| catch(code)),
        None => catch(code),
    });
    if let Err(cause) = outcome
        && let Some((engine, core)) = Shared::of(about)
    {
        engine.report_unowned(about, core, info.event(), *cause);
    }
}
