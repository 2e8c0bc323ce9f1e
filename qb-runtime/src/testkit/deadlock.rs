//! Says who waits for whom when a simulated ask cannot end.

use crate::outcome::{AskError, AskErrorKind, Waits};
use crate::scheduler::{Core, Role};

const MAX_NAMED_ACTORS: usize = 16;

pub fn explain(own_waits: Waits, why: &str, cores: &[Core]) -> AskError {
    let mut waiting = cores.iter().flat_map(waiting_actors);
    let mut others: String = waiting
        .by_ref()
        .take(MAX_NAMED_ACTORS)
        .map(|line| format!("; {line}"))
        .collect();
    if let more @ 1.. = waiting.count() {
        others += &format!("; and {more} more");
    }
    AskError::unanswered(
        AskErrorKind::WouldDeadlock,
        own_waits,
        format_args!("{why}{others}"),
    )
}

fn waiting_actors(core: &Core) -> impl Iterator<Item = String> {
    core.slots().actors().filter_map(|actor| {
        let mut waits = Waits::default();
        waits.shows_types = true;
        for ask in core
            .slots()
            .children(actor)
            .filter(|entry| entry.role() == Role::Ask)
        {
            (ask.vtable().list_waits)(ask, &mut waits);
        }
        let postponed = actor
            .extension()
            .map_or(0, |extension| extension.backlog.postponed_len());
        let what = match actor.state() {
            _ if !waits.leaves.is_empty() => format!("waits for {waits}"),
            state if state.has_task() => "is in an async handler that nothing wakes".to_owned(),
            state if state.is_ending() => "waits for its children to stop".to_owned(),
            _ if postponed > 0 => format!("has {postponed} postponed until its state changes"),
            _ => return None,
        };
        Some(format!(
            "{} (core {}) {what}",
            core.name_of(actor),
            core.index()
        ))
    })
}
