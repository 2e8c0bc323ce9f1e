//! Takes one run as far as it goes within a turn of its entity. What it stores goes into that turn's commit.

use std::sync::Arc;
use std::time::Duration;

use super::body::{Action, Body, Fault, without_effects};
use super::events::WakeRun;
use super::run::{Agenda, PAUSE, Run};
use super::runs::{EntityRuns, News};
use super::simulated;
use crate::database::records::starting_with;
use crate::database::runs::{
    Answered, Header, Kind, Outcome, RunId, RunStatus, StepName, Stuck, WAKE, header_path, to_json,
};
use crate::database::{ReminderChange, Status, Timestamp};
use crate::durable::codec::to_raw;
use crate::durable::{Awake, Caller, Change, DurableStorage, Once, Topic};
use crate::outcome::{AskErrorKind, Cause, catch};
use crate::scheduler::{Core, TraceEvent};

/// A run that could not begin a try looks again after this long, in case its key has stayed.
const PUT_OFF_FOR: Duration = Duration::from_secs(1);

const LONG_SLEEP: Duration = Duration::from_secs(60);
/// A run with more answers keeps its body, or a loop of sleeps would take quadratic time.
const SHORT_JOURNAL: usize = 32;

pub struct Drive<'a> {
    pub awake: Awake<'a>,
    pub runs: &'a EntityRuns,
    pub run: &'a mut Run,
    pub now: Timestamp,
    /// The steps that this turn has begun, if a simulator is to check them.
    pub begun_now: Vec<StepName>,
}

impl Drive<'_> {
    /// Returns whether the run has ended.
    pub fn drive(mut self, news: Vec<(StepName, News)>, has_state_changed: bool) -> bool {
        let mut taken = Ok(());
        for (name, news) in news {
            taken = taken.and(self.take(&name, news));
        }
        if has_state_changed {
            self.run
                .agenda
                .now
                .extend(std::mem::take(&mut self.run.agenda.untils));
        }
        let since = self
            .awake
            .storage
            .owned_since(self.awake.core, &self.awake.entity.borrow().name.key);
        let outcome = taken.and_then(|()| {
            match self.run.body.is_some() || self.run.is_pause_over(self.now, since) {
                true => self.advance(),
                false => Ok(false),
            }
        });
        match outcome {
            Ok(true) => {
                (self.run.header.wake, self.run.records) = (None, Default::default());
                self.save(true);
                return true;
            }
            Ok(false) if self.is_replay_cheaper() => {
                (self.run.body, self.run.agenda) = (None, Agenda::default());
                let Awake {
                    core, storage, id, ..
                } = self.awake;
                storage.directory(core).note_parked(core, id);
            }
            Ok(false) => {}
            Err(fault) => {
                (self.run.body, self.run.agenda) = (None, Agenda::default());
                let report = pause(
                    self.awake.core,
                    self.run.id,
                    &mut self.run.header,
                    fault,
                    self.now,
                );
                self.report(report);
            }
        }
        self.save(false);
        false
    }

    /// Whether the run only sleeps, and for so long that its body is not worth its memory meanwhile.
    fn is_replay_cheaper(&self) -> bool {
        let Run {
            header,
            begun,
            history,
            ..
        } = &*self.run;
        header.status == RunStatus::Waiting
            && !self.run.is_active()
            && header
                .wake
                .is_some_and(|wake| Timestamp(wake) > self.now.after(LONG_SLEEP))
            && history.answers.len() <= SHORT_JOURNAL
            && begun
                .values()
                .all(|step| matches!(step.start.kind, Kind::Sleep | Kind::Timeout))
    }

    fn take(&mut self, name: &StepName, news: News) -> Result<(), Fault> {
        self.run.running.remove(name);
        match news {
            News::Permit(permit) => {
                let is_wanted = self
                    .run
                    .body
                    .as_ref()
                    .is_some_and(|body| body.reached.borrow().waits.contains_key(name));
                self.run.permits.extend(
                    permit
                        .filter(|_| is_wanted)
                        .map(|permit| (name.clone(), permit)),
                );
                self.run.agenda.now.push_back(name.clone());
                Ok(())
            }
            News::Tried(tried) => {
                self.run.permits.remove(name);
                self.take_try(name, tried)
            }
            News::Updated(json) => self.answer(name, Kind::Update, Outcome::Ok(json)),
        }
    }

    pub fn replayed(&self) -> Result<Body, Fault> {
        let (run, workflow) = (&*self.run, &self.run.header.workflow);
        run.damage
            .clone()
            .map_or(Ok(()), |damage| Err(Fault::of_run(damage)))?;
        let definition = self.runs.definition(workflow).ok_or_else(|| {
            Fault::of_run("this program has no workflow of that name: deploy one that has")
        })?;
        let future = catch(|| (definition.begin)(run.request.get().as_bytes()))
            .unwrap_or_else(|panic| Err(panic.to_string().into()));
        Body::replay(
            self.awake,
            future.map_err(|why| Fault::of_run(format!("its request cannot be read: {why}")))?,
            definition.info,
            &run.history,
        )
    }

    pub fn body(&self) -> &Body {
        self.run
            .body
            .as_ref()
            .expect("a run is replayed before it goes on")
    }

    fn advance(&mut self) -> Result<bool, Fault> {
        if self.run.body.is_none() {
            self.run.body = Some(self.replayed()?);
            if self.run.header.status == RunStatus::Paused {
                self.run.header.stuck = None;
            }
        }
        let answers_before = self.run.history.answers.len();
        if std::mem::take(&mut self.run.agenda.is_put_off) {
            self.look_at_all();
        }
        while let Some(name) = self.next_step() {
            self.attend(&name)?;
        }
        if self.run.history.answers.len() > answers_before || !self.begun_now.is_empty() {
            simulated::check_replay(self);
        }
        let (result, has_ended) = (self.body().result.clone(), self.body().has_ended());
        if let Some(result) =
            result.filter(|result| !self.run.header.is_answered && (has_ended || result.is_ok()))
        {
            self.conclude(result.map_or_else(
                |message| Outcome::Err {
                    kind: AskErrorKind::Refused,
                    message,
                },
                Outcome::Ok,
            ));
        }
        self.update_header();
        Ok(has_ended)
    }

    fn look_at_all(&mut self) {
        let names = Vec::from_iter(self.body().reached.borrow().waits.keys().cloned());
        self.run.agenda.now.extend(names);
    }

    fn next_step(&mut self) -> Option<StepName> {
        if simulated::cancels_here(self.awake.core) {
            self.run.header.is_cancelled = true;
        }
        if self.run.header.is_cancelled
            && !std::mem::replace(&mut self.run.agenda.has_seen_cancel, true)
        {
            self.note(|| "is cancelled".to_owned());
            self.look_at_all();
        }
        let markers = std::mem::take(&mut self.body().reached.borrow_mut().newly_added);
        markers
            .into_iter()
            .for_each(|name| self.run.add_marker(name));
        let fresh = self.body().reached.borrow_mut().fresh.pop_front();
        let Agenda { now, timers, .. } = &mut self.run.agenda;
        let is_due = timers.first().is_some_and(|(due, _)| *due <= self.now);
        fresh
            .or_else(|| now.pop_front())
            .or_else(|| Some(is_due.then(|| timers.pop_first())??.1))
    }

    /// Does what the step needs now. It may be called at any time, and more than once.
    fn attend(&mut self, name: &StepName) -> Result<(), Fault> {
        let reached = self.body().reached.clone();
        let waits = reached.borrow();
        let Some(wait) = waits.waits.get(name) else {
            return Ok(());
        };
        let (kind, is_abandoned, is_undo) = (
            wait.action.kind(),
            wait.is_abandoned(),
            wait.asker.is_none(),
        );
        let is_cancelled = self.run.header.is_cancelled && !is_undo;
        let (delay, condition, asking) = match &wait.action {
            Action::Ask(asking) => (None, None, Some(asking.clone())),
            Action::Sleep(delay) | Action::Timeout(delay) => (Some(*delay), None, None),
            Action::Until(condition) => (None, Some(condition.clone()), None),
            Action::Update(_) => (None, None, None),
        };
        drop(waits);
        self.run.agenda.untils.remove(name);
        if let Some(asking) = asking {
            return self.attend_ask(name, &asking, is_undo, is_abandoned, is_cancelled);
        }
        if is_abandoned {
            let wait = reached.borrow_mut().waits.remove(name);
            drop(wait);
            return Ok(());
        }
        if is_cancelled && matches!(kind, Kind::Sleep | Kind::Until) {
            return self.answer_cancelled(name, kind);
        }
        let is_over = if let Some(delay) = delay {
            let due = match self.run.begun.get(name).and_then(|begun| begun.start.due) {
                Some(due) => Timestamp(due),
                None => {
                    let due = self.now.after(delay);
                    self.begin(name, kind).due = Some(due.0);
                    due
                }
            };
            self.run
                .agenda
                .timers
                .extend((due > self.now).then(|| (due, name.clone())));
            due <= self.now
        } else if let Some(condition) = condition {
            let holds = self
                .call(name, |actor| condition(actor))?
                .map_err(|panic| Fault::at(name, format!("its condition {panic}")))?;
            if !holds && !self.run.begun.contains_key(name) {
                self.begin(name, kind);
            }
            self.run
                .agenda
                .untils
                .extend((!holds).then(|| name.clone()));
            holds
        } else {
            self.run.agenda.updates.push_back(name.clone());
            false
        };
        match is_over {
            true => self.answer(name, kind, Outcome::Ok(to_raw(&()).expect("it is `null`"))),
            false => Ok(()),
        }
    }

    /// Calls a closure of the user's that only looks at the actor. The inner error is its panic.
    pub fn call<R>(
        &self,
        name: &StepName,
        closure: impl FnOnce(&mut dyn std::any::Any) -> R,
    ) -> Result<Result<R, Box<Cause>>, Fault> {
        match without_effects(self.awake, || catch(|| self.awake.with_actor(closure))) {
            (result, None) => Ok(result),
            (_, Some(effect)) => Err(Fault::at(
                name,
                format!(
                    "its closure {effect}, and may be called more than once: return one ask from it, or send in a `flow.update`"
                ),
            )),
        }
    }

    pub fn begin(&mut self, name: &StepName, kind: Kind) -> &mut crate::database::runs::Start {
        if !self.run.begun.contains_key(name) {
            self.note(|| format!("begins {}", name.0));
            self.begun_now.extend(
                self.awake
                    .core
                    .shared()
                    .simulation
                    .as_ref()
                    .map(|_| name.clone()),
            );
        }
        if kind == Kind::Step {
            self.body().reached.borrow_mut().note_begun(name);
        }
        &mut self.run.start_of(name, kind).start
    }

    pub fn answer(&mut self, name: &StepName, kind: Kind, outcome: Outcome) -> Result<(), Fault> {
        self.note(|| match &outcome {
            Outcome::Ok(_) => format!("has done {}", name.0),
            Outcome::Err { kind, .. } => format!("ends {} as {kind:?}", name.0),
        });
        self.run
            .header
            .stuck
            .take_if(|stuck| stuck.step.as_ref() == Some(&name.0));
        let answered = Answered {
            name: name.clone(),
            kind,
            outcome,
        };
        self.run.add_answer(answered.clone());
        self.run
            .body
            .as_mut()
            .expect("it has a step")
            .answer(self.awake, &answered)
    }

    pub fn answer_cancelled(&mut self, name: &StepName, kind: Kind) -> Result<(), Fault> {
        let message = if self.run.header.is_cancelled {
            "its run was cancelled"
        } else {
            "its run no longer waited for it"
        };
        self.answer(
            name,
            kind,
            Outcome::Err {
                kind: AskErrorKind::Cancelled,
                message: message.to_owned(),
            },
        )
    }

    /// Stores the run's result, and gives it to its askers once that is done.
    fn conclude(&mut self, outcome: Outcome) {
        let (
            Awake {
                core, storage, id, ..
            },
            run,
        ) = (self.awake, self.run.id);
        self.run.header.is_answered = true;
        let Header {
            workflow,
            id: request_id,
            asker,
            ..
        } = self.run.header.clone();
        let is_heard = request_id.is_some() || asker.is_some();
        if let Some(id) = request_id {
            let once = Once {
                id,
                wire: workflow.clone(),
                request: self.run.request.clone(),
            };
            storage.remember(
                &mut self.awake.entity.borrow_mut(),
                once,
                Some(outcome.clone()),
                None,
            );
        }
        let result = outcome.into_result();
        if let Some(address) = asker {
            self.awake.answer(Caller::Step(address), result.clone());
        }
        let (directory, key) = (
            storage.directory,
            self.awake.entity.borrow().name.key.clone(),
        );
        core.gate().hold_effect(move |core, stored| {
            // Otherwise they wait on: the next value goes on with the run, unless a commit in doubt has ended it.
            let is_in_doubt = stored.is_err_and(|why| why.ask_error().kind() == AskErrorKind::Uncertain);
            DurableStorage::with(core, directory, |storage| {
                let callers = (stored.is_ok() || is_in_doubt).then(|| storage.waiters.take(&key, Topic::Run(run)));
                if let Some(callers) = callers.filter(|_| stored.is_ok()) {
                    if let Some(error) = result.as_ref().err().filter(|_| !is_heard && !callers.is_any_waiting()) {
                        storage.warn(core, id, format_args!("its workflow {workflow:?} has failed and been undone, and nobody waits for it: {error}"));
                    }
                    callers.reply(&result);
                }
            });
        });
    }

    fn update_header(&mut self) {
        let reached = self.body().reached.clone();
        let is_awaited = |name: &StepName| {
            reached
                .borrow()
                .waits
                .get(name)
                .is_some_and(|wait| !wait.is_abandoned() || wait.action.kind() == Kind::Step)
        };
        let Agenda {
            timers,
            untils,
            is_put_off,
            ..
        } = &mut self.run.agenda;
        while timers.first().is_some_and(|(_, name)| !is_awaited(name)) {
            timers.pop_first();
        }
        let next = timers
            .first()
            .map(|(due, _)| *due)
            .into_iter()
            .chain(is_put_off.then(|| self.now.after(PUT_OFF_FOR)))
            .min();
        (self.run.header.wake, self.run.header.has_until) =
            (next.map(|time| time.0), untils.iter().any(is_awaited));
        self.run.header.status = match (&self.run.header.stuck, self.run.is_active()) {
            (Some(_), _) => RunStatus::Failing,
            (None, true) => RunStatus::Active,
            (None, false) => RunStatus::Waiting,
        };
    }

    fn save(&mut self, has_ended: bool) {
        let (run, wake) = (self.run.id, self.run.header.wake);
        let has_other_wake = self
            .run
            .stored_header
            .as_ref()
            .and_then(|header| header.wake)
            != wake;
        let mut records = self.run.take_records();
        if has_ended {
            records.clear(starting_with(header_path(run)));
        }
        let mut entity = self.awake.entity.borrow_mut();
        let turn = entity.turn.get_or_insert_default();
        turn.records.append(records);
        turn.changes
            .extend(has_other_wake.then(|| reminder(self.awake.storage, run, wake)));
    }

    /// Tells `on_failure` once the turn is stored.
    pub fn report(&self, what: String) {
        let failure = self
            .awake
            .core
            .failure_of(self.awake.id, None, Cause::error(what.into()));
        self.awake.core.gate().hold_effect(move |core, stored| {
            if stored.is_ok() {
                core.shared().announce_failure(&failure);
            }
        });
    }

    /// For a sequence diagram.
    pub fn note(&self, what: impl FnOnce() -> String) {
        self.awake.core.shared().observe(|| {
            TraceEvent::Note(
                self.awake.id,
                format!("{} {}", self.run.header.workflow, what()),
            )
        });
    }
}

/// Returns the report.
pub fn pause(
    core: &Core,
    run: RunId,
    header: &mut Header,
    Fault { step, cause }: Fault,
    now: Timestamp,
) -> String {
    let at = step
        .as_ref()
        .map_or(String::new(), |step| format!(" at the step {step:?}"));
    let report = format!(
        "the run {run} of its workflow {:?} is paused{at}, and is tried again in 5 minutes: {cause}",
        header.workflow
    );
    (header.status, header.wake, header.stuck) = (
        RunStatus::Paused,
        Some(now.after(PAUSE).0),
        Some(Stuck {
            step,
            cause,
            at: now.0,
        }),
    );
    simulated::note_pause(core, &report);
    report
}

/// Sets or cancels the run's reminder. It is at a time of the clock, like the timers in the journal.
pub fn reminder(storage: &DurableStorage, run: RunId, due: Option<i64>) -> Change {
    let name: Arc<str> = format!("{WAKE}.{run}").into();
    let new = due.map(|due| {
        let mut event = storage.new_event(WAKE, &to_json(&WakeRun(run)));
        (
            event.reminder,
            event.schedule.status,
            event.schedule.due,
            event.schedule.touched,
        ) = (
            Some(name.clone()),
            Status::Timed,
            Timestamp(due),
            Timestamp::EARLIEST,
        );
        event.trace = None;
        event
    });
    Change::Remind(name, ReminderChange::to(new))
}
