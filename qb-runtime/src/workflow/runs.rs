//! The runs of one value of an entity. Events only note what has happened, and the end of each turn acts on that.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use super::body::{Action, Fault, RunUpdate};
use super::drive::{Drive, pause, reminder};
use super::events::Proceed;
use super::run::{Run, record_of};
use super::tries::Tried;
use crate::database::Timestamp;
use crate::database::records::{RecordChanges, StoredRecord};
use crate::database::runs::{
    Answer, Header, Json, RunId, RunStatus, StepName, header_path, place_of,
};
use crate::durable::{Awake, Caller, Definition, Once, Runs};
use crate::outcome::{ActorId, Cause, Exit, Failure};
use crate::scheduler::{Deferred, Output, PooledRecord, Route, send_from, trace_context};
use crate::sys::Permit;

/// After so many turns of its runs, an entity commits them and takes its other events.
const TURNS_IN_A_ROW: u32 = 64;

/// What has become of a step.
pub enum News {
    /// Without one, the step asks again.
    Permit(Option<Permit>),
    Tried(Tried),
    Updated(Json),
}

#[derive(Default)]
pub struct EntityRuns {
    definitions: &'static [Definition],
    /// Boxed, since a map's first node has room for eleven.
    by_id: RefCell<BTreeMap<RunId, Box<Run>>>,
    /// Those to take further at the end of the next turn, each with what has become of its steps.
    due: RefCell<BTreeMap<RunId, Vec<(StepName, News)>>>,
    with_until: RefCell<BTreeSet<RunId>>,
    with_update: RefCell<VecDeque<RunId>>,
    /// During an update: its run, with the header that it had before, and its name.
    updating: RefCell<Option<(RunId, Header, StepName)>>,
    is_proceeding: Cell<bool>,
    turns_in_a_row: Cell<u32>,
    is_forgetting: Cell<bool>,
}

/// Whether the entity's events must wait. A step that it asks of itself need not, or an undo could wait for ever.
pub fn is_forgetting(id: ActorId) -> bool {
    let must_wait = |awake: Awake<'_>| {
        EntityRuns::of(awake).is_some_and(|runs| runs.is_forgetting.get())
            && {
                let mut entity = awake.entity.borrow_mut();
                let name = entity.name.clone();
                let caller = entity.extras().call.as_ref().map(|call| &call.caller);
                !matches!(caller, Some(Caller::Step(from)) if from.key == name.key && *from.entities == *name.entities)
            }
    };
    Awake::with(id, must_wait).unwrap_or(false)
}

impl EntityRuns {
    pub fn of(awake: Awake<'_>) -> Option<Rc<Self>> {
        (awake.runs()? as Rc<dyn Any>).downcast().ok()
    }

    pub fn load(
        definitions: &'static [Definition],
        records: Vec<StoredRecord>,
        now: Timestamp,
        since: Timestamp,
    ) -> Rc<dyn Runs> {
        let runs = Self {
            definitions,
            ..Self::default()
        };
        let run_of = |record: &StoredRecord| place_of(&record.path).map(|(run, _)| run);
        for records in records.chunk_by(|one, other| run_of(one) == run_of(other)) {
            let Some(run) = run_of(&records[0]).map(|id| Run::load(id, records)) else {
                continue;
            };
            if run.header.status != RunStatus::Waiting && run.is_pause_over(now, since) {
                runs.make_due(run.id);
            }
            runs.with_until
                .borrow_mut()
                .extend(run.header.has_until.then_some(run.id));
            runs.is_forgetting
                .update(|is_forgetting| is_forgetting || run.header.forgets);
            runs.by_id.borrow_mut().insert(run.id, Box::new(run));
        }
        Rc::new(runs)
    }

    pub fn definition(&self, wire: &str) -> Option<&'static Definition> {
        self.definitions
            .iter()
            .find(|definition| definition.wire == wire)
    }

    fn make_due(&self, run: RunId) {
        self.due.borrow_mut().entry(run).or_default();
    }

    fn change(&self, run: RunId, change: impl FnOnce(&mut Run)) {
        if let Some(found) = self.by_id.borrow_mut().get_mut(&run) {
            change(found);
            self.make_due(run);
        }
    }

    pub fn start(
        &self,
        awake: Awake<'_>,
        workflow: &str,
        request: Json,
        caller: Caller,
        once: Option<Once>,
    ) {
        let session = awake.storage.attachment.session();
        let after_last = self
            .by_id
            .borrow()
            .last_key_value()
            .map_or(0, |(last, _)| last + 1);
        let id = session
            .stamp(session.now())
            .0
            .unsigned_abs()
            .max(after_last);
        let mut header = Header {
            workflow: workflow.to_owned(),
            id: once.as_ref().map(|once| once.id.clone()),
            trace: trace_context::capture(),
            ..Header::default()
        };
        (header.is_cancelled, header.forgets) =
            (self.is_forgetting.get(), self.is_forgetting.get());
        if let Some(once) = once {
            awake
                .storage
                .remember(&mut awake.entity.borrow_mut(), once, None, Some(id));
        }
        match caller {
            Caller::Step(address) => header.asker = Some(address),
            Caller::Typed(reply, _) if !reply.is_awaited() => {}
            caller => awake.join(id, caller),
        }
        self.by_id
            .borrow_mut()
            .insert(id, Box::new(Run::new(id, header, request)));
        self.make_due(id);
    }

    /// It fails if the answer cannot be kept, so that it stays stored.
    pub fn receive(&self, Answer { run, step, outcome }: Answer) -> Result<(), String> {
        if let Some(damage) = self
            .by_id
            .borrow()
            .get(&run)
            .and_then(|run| run.damage.as_ref())
        {
            return Err(format!(
                "the run {run} cannot take the answer of a step: {damage}"
            ));
        }
        self.change(run, |run| {
            run.step_at(step)
                .into_iter()
                .zip([outcome])
                .for_each(|(name, outcome)| run.set_outcome(&name, outcome))
        });
        Ok(())
    }

    /// Its reminder has fired, and is gone with this turn.
    pub fn wake(&self, run: RunId) {
        self.change(run, |run| {
            run.stored_header
                .iter_mut()
                .for_each(|header| header.wake = None)
        });
    }

    pub fn cancel(&self, run: RunId) {
        self.change(run, |run| run.header.is_cancelled = true);
    }

    /// Returns `false` if there is no such workflow.
    pub fn cancel_all_of(&self, workflow: &str) -> bool {
        let ids = Vec::from_iter(
            self.by_id
                .borrow()
                .values()
                .filter(|run| run.header.workflow == workflow)
                .map(|run| run.id),
        );
        ids.into_iter().for_each(|run| self.cancel(run));
        self.definition(workflow).is_some()
    }

    /// For a job that has ended.
    pub fn post(&self, awake: Awake<'_>, run: RunId, step: StepName, news: News) {
        self.due
            .borrow_mut()
            .entry(run)
            .or_default()
            .push((step, news));
        self.ask_for_turn(awake, true);
    }

    fn ask_for_turn(&self, awake: Awake<'_>, is_urgent: bool) {
        let route = Route::to(awake.id);
        match self.is_proceeding.replace(true) {
            true => {}
            false if is_urgent => awake
                .core
                .add_to_front(awake.id, [PooledRecord::new(route, Proceed(awake.id))]),
            false => send_from(Some(awake.core), route, Proceed(awake.id)),
        }
    }

    fn take_update(&self) -> Option<(RunId, StepName, RunUpdate)> {
        let (mut waiting, mut by_id) = (self.with_update.borrow_mut(), self.by_id.borrow_mut());
        while let Some(id) = waiting.pop_front() {
            let Some(run) = by_id.get_mut(&id) else {
                continue;
            };
            while let Some((name, body)) = run.agenda.updates.pop_front().zip(run.body.as_ref()) {
                if let Some(wait) = body
                    .reached
                    .borrow_mut()
                    .waits
                    .get_mut(&name)
                    .filter(|wait| !wait.is_abandoned())
                    && let Action::Update(update) = &mut wait.action
                    && let Some(update) = update.take()
                {
                    self.updating
                        .replace(Some((id, run.header.clone(), name.clone())));
                    return Some((id, name, update));
                }
            }
            self.make_due(id);
        }
        None
    }

    /// One turn: an update if some run waits for one, and else one that only lets the runs go on.
    pub fn proceed(&self, awake: Awake<'_>) {
        self.is_proceeding.set(false);
        let is_live = awake.entity.borrow().status().is_live();
        let Some((run, name, update)) = is_live.then(|| self.take_update()).flatten() else {
            return awake.read_only_turn(|| ());
        };
        if let Some((_, header, _)) = &*self.updating.borrow() {
            let name = format_args!("{} {}", header.workflow, name.0);
            awake
                .core
                .resume_trace(awake.id, header.trace.as_deref(), name);
        }
        update(awake.id, awake.slot, &mut |value| match value {
            Ok(json) => self
                .due
                .borrow_mut()
                .entry(run)
                .or_default()
                .insert(0, (name.clone(), News::Updated(json))),
            Err(why) => awake.core.fail_turn(Cause::error(
                format!("the value of the update cannot be stored: {why}").into(),
            )),
        });
        if !awake.core.turn().has_failed() {
            self.updating.take();
        }
    }
}

impl Runs for EntityRuns {
    fn begin(&self, awake: Awake<'_>) {
        if self.has_work() {
            self.ask_for_turn(awake, true);
        }
    }

    fn end_turn(&self, awake: Awake<'_>, may_have_changed_state: bool) {
        if may_have_changed_state {
            self.with_until
                .borrow()
                .iter()
                .for_each(|&run| self.make_due(run));
        }
        let now = awake.storage.now();
        for (id, news) in self.due.take() {
            let Some(mut run) = self.by_id.borrow_mut().remove(&id) else {
                continue;
            };
            let has_ended = Drive {
                awake,
                runs: self,
                run: &mut run,
                now,
                begun_now: Vec::new(),
            }
            .drive(news, may_have_changed_state);
            self.with_until.borrow_mut().remove(&id);
            if !has_ended {
                self.with_until
                    .borrow_mut()
                    .extend(run.header.has_until.then_some(id));
                let mut with_update = self.with_update.borrow_mut();
                if !run.agenda.updates.is_empty() && with_update.back() != Some(&id) {
                    with_update.push_back(id);
                }
                self.by_id.borrow_mut().insert(id, run);
            }
        }
        if self.is_forgetting.get() && self.is_empty() {
            awake
                .entity
                .borrow_mut()
                .turn
                .get_or_insert_default()
                .forgets = true;
            awake.core.defer(Deferred::End(awake.id, Exit::Stopped));
        } else if self.with_update.borrow().is_empty() && self.due.borrow().is_empty() {
            self.turns_in_a_row.set(0);
        } else {
            self.turns_in_a_row
                .update(|turns| (turns + 1) % TURNS_IN_A_ROW);
            let is_urgent = self.turns_in_a_row.get() > 0;
            awake.entity.borrow_mut().extras().is_flush_deferred =
                is_urgent && !self.is_proceeding.get() && !awake.slot.state().is_ending();
            self.ask_for_turn(awake, is_urgent);
        }
    }

    fn fail_turn(&self, awake: Awake<'_>, failure: &Failure) {
        let Some((run, mut header, name)) = self.updating.take() else {
            return;
        };
        let report = pause(
            awake.core,
            run,
            &mut header,
            Fault::at(&name, format!("its update has failed: {}", failure.cause())),
            awake.storage.now(),
        );
        let report = awake
            .core
            .failure_of(awake.id, None, Cause::error(report.into()));
        let (mut records, journal) = (
            RecordChanges::default(),
            &mut awake.entity.borrow_mut().journal,
        );
        records.put(header_path(run), record_of(&header));
        journal.add_records(records);
        journal.add(reminder(awake.storage, run, header.wake));
        journal.hold(&mut vec![Output::Effect(Box::new(move |core, stored| {
            stored
                .into_iter()
                .for_each(|()| core.shared().announce_failure(&report))
        }))]);
    }

    fn forget(&self) -> bool {
        for run in self.by_id.borrow_mut().values_mut() {
            (run.header.is_cancelled, run.header.forgets) = (true, true);
            self.make_due(run.id);
            self.is_forgetting.set(true);
        }
        self.is_forgetting.get()
    }

    fn has_work(&self) -> bool {
        !self.due.borrow().is_empty() || self.by_id.borrow().values().any(|run| run.is_active())
    }

    fn is_empty(&self) -> bool {
        self.by_id.borrow().is_empty()
    }
}
