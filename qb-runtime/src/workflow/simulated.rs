//! What a simulator does to runs: it replays each as it goes, and can cancel one at a chosen point.

use parking_lot::Mutex;

use super::body::{Action, Body, Prepared};
use super::drive::Drive;
use crate::database::runs::StepName;
use crate::scheduler::Core;
use crate::sys::fingerprint;

/// A run with more answers is replayed only now and then, or a test would take their square.
const ALWAYS_UP_TO: usize = 32;

/// One simulator's.
#[derive(Default)]
pub struct Probe(pub Mutex<ProbeState>);

#[derive(Default)]
pub struct ProbeState {
    /// The places so far at which a cancel could have reached a run.
    pub points: u64,
    pub cancel_at: Option<u64>,
    /// How a replay has differed from its run.
    pub difference: Option<String>,
    /// The report of a run that was paused.
    pub pause: Option<String>,
}

pub(super) fn note_pause(core: &Core, report: &str) {
    if core.shared().simulation.is_some() {
        core.shared().extension::<Probe>().0.lock().pause = Some(report.to_owned());
    }
}

pub(super) fn cancels_here(core: &Core) -> bool {
    core.shared().simulation.is_some() && {
        let probe = core.shared().extension::<Probe>();
        let mut state = probe.0.lock();
        state.points += 1;
        state.cancel_at == Some(state.points - 1)
    }
}

/// The order of a list does not count, since that of a `HashSet` is not kept.
fn value_of(json: &str) -> Option<u64> {
    fingerprint::of(&serde_json::from_str::<serde_json::Value>(json).ok()?).ok()
}

/// What can be seen of a step before it runs.
fn describe(drive: &Drive<'_>, body: &Body, name: &StepName) -> Option<String> {
    let reached = body.reached.borrow();
    match &reached.waits.get(name)?.action {
        Action::Sleep(delay) | Action::Timeout(delay) => Some(format!("a wait of {delay:?}")),
        Action::Ask(asking) => match drive.prepare(name, asking) {
            Ok(Ok(Prepared::Request(request, _))) => {
                let value = request.json.as_deref().ok().and_then(value_of).unwrap_or(0);
                Some(format!(
                    "{:?} to the key {:?}, with the fingerprint {value:x}",
                    request.wire, request.key
                ))
            }
            _ => None,
        },
        _ => None,
    }
}

fn difference(drive: &Drive<'_>) -> Option<String> {
    let (first, again) = match drive.replayed() {
        Ok(again) => (drive.body(), again),
        Err(fault) => return Some(fault.cause.split(". Deploy").next()?.to_owned()),
    };
    for name in &drive.begun_now {
        // A closure may read the clock, since what it makes is stored or may differ at each try.
        let [one, other, replayed] = [first, first, &again].map(|body| describe(drive, body, name));
        if let Some((one, replayed)) = one
            .clone()
            .zip(replayed)
            .filter(|(seen, replayed)| one == other && seen != replayed)
        {
            return Some(format!(
                "its step {:?} was {one}, and is {replayed} in the replay",
                name.0
            ));
        }
    }
    let result_of = |body: &Body| {
        body.result
            .as_ref()
            .map(|result| result.as_ref().ok().map(|json| value_of(json.get())))
    };
    (result_of(first) != result_of(&again)).then(|| "it returns something else".to_owned())
}

pub(super) fn check_replay(drive: &Drive<'_>) {
    let (engine, answers) = (drive.awake.core.shared(), drive.run.history.answers.len());
    if engine.simulation.is_some()
        && (answers <= ALWAYS_UP_TO
            || answers.is_power_of_two()
            || drive.body().result.is_some() && drive.body().has_ended())
        && let Some(difference) = difference(drive)
    {
        let (name, workflow) = (
            drive.awake.entity.borrow().name.clone(),
            &drive.run.header.workflow,
        );
        engine.extension::<Probe>().0.lock().difference.get_or_insert(format!(
            "the workflow {workflow:?} of {} does not do the same when it is replayed: {difference}. Read the clock, random numbers and \
             the state in `flow.update`, and loop over a `BTreeMap` or a `Vec`, not a `HashMap`",
            name.key.within(&name.entities)
        ));
    }
}
