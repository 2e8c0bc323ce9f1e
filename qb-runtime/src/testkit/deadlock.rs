//! Says who waits for whom when a simulated ask cannot end.

use crate::outcome::{AskError, AskErrorKind, Survey};
use crate::scheduler::{Core, Phase, Role};

const MAX_NAMED_ACTORS: usize = 16;

pub fn explain(own_waits: Survey, why: &str, cores: &[Core]) -> AskError {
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
    core.all_actors().filter_map(|actor| {
        let mut waits = Survey::default();
        core.children(actor)
            .filter(|entry| entry.role() == Role::Ask)
            .for_each(|ask| (ask.body.kind().survey)(ask, &mut waits));
        let postponed = actor.extra().map_or(0, |extra| extra.postponed.len());
        let what = match actor.phase.get() {
            _ if !waits.leaves.is_empty() => format!("waits for {waits}"),
            Phase::Busy => "is in an async handler that nothing wakes".to_owned(),
            Phase::Stopping => "waits for its children to stop".to_owned(),
            _ if postponed > 0 => format!("has {postponed} postponed until its state changes"),
            _ => return None,
        };
        Some(format!("{} (core {}) {what}", actor.name(), core.index))
    })
}
