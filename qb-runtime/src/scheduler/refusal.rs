//! What becomes of a record that cannot be delivered.

use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

use super::{Core, Current, Info, Port, Record, Route, Shared, Sighting};
use crate::outcome::{
    ActorId, AskError, AskErrorKind, DeadLetter, DeadLetterReason, Exit, Failure, catch,
};

#[derive(Clone)]
pub struct Refusal {
    reason: DeadLetterReason,
    failure: Option<Failure>,
}

thread_local!(static IS_IN_HOOK: Cell<bool> = const { Cell::new(false) });

impl Refusal {
    pub fn because(reason: DeadLetterReason) -> Self {
        Self {
            reason,
            failure: None,
        }
    }

    pub fn after(exit: &Exit) -> Self {
        match exit {
            Exit::Failed(failure) => Self {
                reason: DeadLetterReason::Failed,
                failure: Some(failure.clone()),
            },
            _ => Self::because(DeadLetterReason::Gone),
        }
    }

    /// Refuses the record. It never panics, whatever the record's `Drop` or a hook does.
    pub fn apply(&self, mut record: Record<'_>) {
        record.route.target = record.route.target.unmarked();
        let (target, info) = (record.route.target, record.info());
        contain_stray(target, info, || record.refuse(self));
    }

    pub fn ask_error(&self) -> AskError {
        match (&self.failure, self.reason) {
            (Some(failure), _) => AskError::failed(failure.clone()),
            (None, DeadLetterReason::Unhandled) => AskError::new(AskErrorKind::Unhandled),
            (None, DeadLetterReason::Overloaded) => AskError::new(AskErrorKind::Overloaded),
            (None, _) => AskError::new(AskErrorKind::Gone),
        }
    }

    /// Counts and logs the event, and gives it to the engine's hook.
    pub fn dead_letter(&self, route: Route, info: &'static Info, event: Box<dyn Any + Send>) {
        let Route { target, sender } = route;
        let letter = DeadLetter {
            event,
            name: info.event().unwrap_or_default(),
            target,
            sender,
            reason: self.reason,
        };
        let engine = Port::engine_of(target);
        if let Some((engine, _)) = &engine {
            Port::of(target).vitals.dead_letters.add(1);
            engine.observe(|| Sighting::DeadLetter(route, info, self.reason));
        }
        log(&letter, info, engine.as_ref());
        // A hook that sends to a closed engine would otherwise call itself without end.
        let hook = engine
            .as_ref()
            .and_then(|(engine, _)| engine.settings.on_dead_letter.as_ref());
        let was_in_hook = IS_IN_HOOK.replace(true);
        contain_stray(target, info, || match hook {
            Some(hook) if !was_in_hook => hook(letter),
            _ => drop(letter),
        });
        IS_IN_HOOK.set(was_in_hook);
    }
}

fn log(letter: &DeadLetter, info: &Info, engine: Option<&(Arc<Shared>, usize)>) {
    let (id, event, reason) = (letter.target, letter.name, letter.reason);
    let now = engine.map_or_else(Instant::now, |(engine, _)| engine.clock.now_as_instant());
    let Some(left_out) = Port::of(id).vitals.dead_letter_log.lock().admit(now) else {
        return;
    };
    let name = Current::with(|here| Some(here?.actor_slot(id)?.name()));
    let (actor, core) = (
        name.as_deref().or(info.actor()),
        engine.map(|&(_, core)| core),
    );
    let left_out = (left_out > 0).then_some(left_out);
    tracing::warn!(target: "qb", actor, %id, core, event, ?reason, left_out, "dead letter");
}

impl Core {
    /// No later line will say how many were left out.
    pub(super) fn close_dead_letter_log(&self) {
        let left_out = self.port.vitals.dead_letter_log.lock().take_left_out();
        if left_out > 0 {
            tracing::warn!(target: "qb", core = self.index, left_out, "more dead letters");
        }
    }
}

/// Runs user code that no live actor answers for. A panic in it goes into the report of `about`'s engine.
pub fn contain_stray(about: ActorId, info: &'static Info, code: impl FnOnce()) {
    let outcome = Current::with(|core| match core {
        Some(core) => core.aside(|| catch(code)),
        None => catch(code),
    });
    if let Err(cause) = outcome
        && let Some((engine, core)) = Port::engine_of(about)
    {
        engine.report_stray(about, core, info.event(), *cause);
    }
}
