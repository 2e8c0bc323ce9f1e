//! The tries of a step that runs an ask.
//!
//! A write to a durable entity is a stored event, and so is its answer. So it takes effect exactly once, and its run holds
//! no memory meanwhile. Any other ask is a job of the entity, which leaves once its start is stored.

use std::time::Duration;

use super::body::{Asking, Encoded, Fault, Prepared};
use super::drive::Drive;
use super::limits::{DEFAULT_LIMIT, budget_of};
use super::runs::{EntityRuns, News};
use super::step::StepId;
use crate::actor::WireRequest;
use crate::ask::steps::NoWrites;
use crate::ask::{self, Ask, Backoff, BoxAsk, Callback, Delegated};
use crate::database::runs::{Kind, Outcome, Sent, StepAddress, StepName, Stuck, to_json};
use crate::database::{EntityName, StoredEvent, Timestamp};
use crate::durable::codec::to_raw;
use crate::durable::{Awake, Catalog, ONCE, Once};
use crate::entity::{Key, MAX_KEY_BYTES, Registry};
use crate::outcome::{AskError, AskErrorKind, catch};
use crate::scheduler::{InFlight, in_span, trace_context};

const RETRY: Backoff = Backoff::exponential(Duration::from_millis(100), Duration::from_secs(300));
const REPORTED_FROM: u32 = 5;

/// The innermost error is the event of a write that the ask has tried.
pub type Tried = Result<Result<Encoded, &'static str>, AskError>;

impl Drive<'_> {
    pub(super) fn attend_ask(
        &mut self,
        name: &StepName,
        asking: &Asking,
        is_undo: bool,
        is_abandoned: bool,
        is_cancelled: bool,
    ) -> Result<(), Fault> {
        let start = self.run.begun.get(name).map(|begun| begun.start.clone());
        let is_unwanted = is_abandoned || is_cancelled;
        match &start {
            Some(start) if let Some(outcome) = start.outcome.clone() => self.end_try(
                name,
                asking,
                start.sent.as_ref(),
                outcome,
                is_undo,
                is_unwanted,
            ),
            Some(start) if start.sent.is_some() => Ok(()),
            Some(_) if self.run.running.contains(name) && self.run.permits.contains_key(name) => {
                Ok(())
            }
            None if is_abandoned => {
                let wait = self.body().reached.borrow_mut().waits.remove(name);
                self.run.permits.remove(name);
                drop(wait);
                Ok(())
            }
            _ if is_unwanted => self.answer_cancelled(name, Kind::Step),
            Some(start)
                if let Some(due) = start.due.map(Timestamp).filter(|&due| due > self.now) =>
            {
                self.run.agenda.timers.insert((due, name.clone()));
                Ok(())
            }
            _ if self.run.running.contains(name) => Ok(()),
            _ => {
                let header = &self.run.header;
                let span = trace_context::resume(
                    header.trace.as_deref(),
                    format_args!("{} {}", header.workflow, name.0),
                );
                in_span(span.as_ref(), || self.begin_try(name, asking))
            }
        }
    }

    /// The inner error is a panic of the closure.
    pub(super) fn prepare(
        &self,
        name: &StepName,
        asking: &Asking,
    ) -> Result<Result<Prepared, String>, Fault> {
        let id = StepId::new(&self.awake.entity.borrow().name, self.run.id, name);
        Ok(self
            .call(name, |actor| (asking.prepare)(actor, id))?
            .map_err(|panic| format!("its closure {panic}")))
    }

    fn begin_try(&mut self, name: &StepName, asking: &Asking) -> Result<(), Fault> {
        match self.prepare(name, asking)? {
            Ok(Prepared::Nothing) => {
                return self.answer(
                    name,
                    Kind::Step,
                    Outcome::Ok(to_raw(&()).expect("it is `null`")),
                );
            }
            Ok(Prepared::Request(request, map)) => {
                return self.store_request(name, asking, &request, map.is_some());
            }
            Ok(Prepared::Other(ask)) => {
                let Awake {
                    core,
                    storage,
                    slot,
                    ..
                } = self.awake;
                if slot.state().is_ending()
                    || !storage.is_staying(core, &self.awake.entity.borrow().name.key)
                {
                    self.run.agenda.is_put_off = true;
                } else if self.has_permit(name, asking.at_most.unwrap_or(DEFAULT_LIMIT)) {
                    self.launch(name, ask);
                }
            }
            Err(message) => {
                self.begin(name, Kind::Step);
                self.run.set_outcome(
                    name,
                    Outcome::Err {
                        kind: AskErrorKind::Failed,
                        message,
                    },
                );
            }
        }
        Ok(())
    }

    /// If not, it waits for one.
    fn has_permit(&mut self, name: &StepName, limit: usize) -> bool {
        if self.run.permits.contains_key(name) {
            return true;
        }
        let Awake {
            core, storage, id, ..
        } = self.awake;
        let budget = budget_of(
            core.shared(),
            (
                storage.set().name.clone(),
                self.run.header.workflow.clone(),
                name.0.clone(),
                limit,
            ),
        );
        if let Some((permit, _)) = budget.try_acquire(1) {
            return self.run.permits.insert(name.clone(), permit).is_none();
        }
        let start = move |answer: ask::Answer<_>| {
            let answer = std::sync::Arc::new(parking_lot::Mutex::new(Some(answer)));
            let grant = move |permit| {
                answer
                    .lock()
                    .take()
                    .into_iter()
                    .zip([permit])
                    .for_each(|(answer, permit)| answer.send(Ok(permit)))
            };
            budget.acquire(1, grant.clone()).into_iter().for_each(grant);
        };
        self.spawn(
            name,
            Delegated {
                near: id,
                what: "its turn among the steps of its name",
                start: Box::new(start),
            },
            |permit| News::Permit(permit.ok()),
        );
        false
    }

    fn launch(&mut self, name: &StepName, ask: BoxAsk<Encoded>) {
        if !self.run.begun.contains_key(name) {
            self.begin(name, Kind::Step);
        }
        // A shutdown waits for it, so that it need not be repeated.
        let in_flight = InFlight::new(self.awake.core);
        self.spawn(name, NoWrites(ask), move |tried| {
            drop(in_flight);
            News::Tried(tried)
        });
    }

    fn spawn<Q: Ask>(
        &mut self,
        name: &StepName,
        ask: Q,
        into_news: impl FnOnce(Result<Q::Reply, AskError>) -> News + 'static,
    ) {
        let (id, run, step) = (self.awake.id, self.run.id, name.clone());
        self.run.running.insert(name.clone());
        let finish = move |result| {
            _ = Awake::with(id, |awake| {
                EntityRuns::of(awake).inspect(|runs| runs.post(awake, run, step, into_news(result)))
            })
        };
        ask::run_on_core(self.awake.core, ask.into_plan(), Callback(finish));
    }

    fn store_request(
        &mut self,
        name: &StepName,
        asking: &Asking,
        request: &WireRequest,
        is_mapped: bool,
    ) -> Result<(), Fault> {
        let (storage, key) = (self.awake.storage, Key::from(&*request.key));
        let cannot_store = |why: &str| {
            Fault::at(
                name,
                format!("its request {:?} cannot be stored: {why}", request.wire),
            )
        };
        let set = storage.entities_at(request.directory).ok_or_else(|| {
            cannot_store("its entities are of another store: start them with a clone of this one")
        })?;
        let json = request.storable().map_err(|why| cannot_store(&why))?;
        if key.is_too_long() {
            self.begin(name, Kind::Step);
            let message = format!("its key is over {MAX_KEY_BYTES} bytes");
            return self.answer(
                name,
                Kind::Step,
                Outcome::Err {
                    kind: AskErrorKind::Refused,
                    message,
                },
            );
        }
        let workflows = Catalog::of(&set).format().features.workflows.as_ref();
        let is_workflow = workflows.is_some_and(|workflows| {
            workflows
                .definitions
                .iter()
                .any(|definition| definition.wire == request.wire)
        });
        if asking
            .at_most
            .is_some_and(|limit| !is_workflow && !self.has_permit(name, limit))
        {
            return Ok(());
        }
        self.begin(name, Kind::Step).sent = Some(Sent {
            to: key.within(&set.name),
            wire: request.wire.to_owned(),
            is_mapped,
        });
        let mut entity = self.awake.entity.borrow_mut();
        let (entities, step) = (
            entity.name.entities.to_string(),
            self.run.begun[name].number,
        );
        let address = StepAddress {
            entities,
            key: entity.name.key.clone(),
            run: self.run.id,
            step,
            retry: asking.retry,
        };
        let event = Once::of(request).map_or_else(
            || storage.new_event(request.wire, json),
            |once| storage.new_event(ONCE, &to_json(&once)),
        );
        entity.add_write(
            EntityName {
                entities: set.name.clone(),
                key,
            },
            StoredEvent {
                asker: Some(to_json(&address).into()),
                ..event
            },
        );
        Ok(())
    }

    /// Keeps what a job has ended with.
    pub(super) fn take_try(&mut self, name: &StepName, tried: Tried) -> Result<(), Fault> {
        let is_entity = |target| {
            Registry::of(self.awake.core.shared())
                .set_of(target)
                .is_some()
        };
        let outcome = match tried {
            Ok(Ok(Ok(json))) => Outcome::Ok(json),
            Ok(Ok(Err(why))) => {
                return Err(Fault::at(
                    name,
                    format!("its answer cannot be stored: {why}"),
                ));
            }
            Ok(Err(write)) => {
                let cure = "make that request a step of its own, with nothing after it but `.map`, and give it a wire name; a `.timeout` or a `.retry` goes on the step";
                return Err(Fault::at(
                    name,
                    format!(
                        "its ask would send the write {write}, which a second try would repeat: {cure}"
                    ),
                ));
            }
            // Only an entity's refusal is an answer. That of `try_future` is an outage.
            Err(error)
                if error.kind() == AskErrorKind::Refused
                    && !error.target().is_some_and(is_entity) =>
            {
                Outcome::Err {
                    kind: AskErrorKind::Failed,
                    message: std::error::Error::source(&error)
                        .map_or_else(|| error.to_string(), ToString::to_string),
                }
            }
            Err(error) => Outcome::of_error(&error),
        };
        self.run.set_outcome(name, outcome);
        Ok(())
    }

    /// `sent` is its request, if that was stored. Its entity has then done the trying again.
    fn end_try(
        &mut self,
        name: &StepName,
        asking: &Asking,
        sent: Option<&Sent>,
        outcome: Outcome,
        is_undo: bool,
        is_unwanted: bool,
    ) -> Result<(), Fault> {
        let (kind, message) = match &outcome {
            Outcome::Ok(json) if let Some(sent) = sent.filter(|sent| sent.is_mapped) => {
                let mapped = match self.prepare(name, asking)? {
                    Ok(Prepared::Request(request, Some(map))) if request.wire == sent.wire => {
                        catch(|| map(json.get().as_bytes()))
                            .unwrap_or_else(|panic| Err(panic.to_string().into()))
                    }
                    Ok(_) => Err(format!(
                        "its closure no longer makes the request {:?}",
                        sent.wire
                    )
                    .into()),
                    Err(panic) => Err(panic.into()),
                };
                let mapped = mapped
                    .map_err(|why| Fault::at(name, format!("its reply cannot be mapped: {why}")))?;
                return self.answer(name, Kind::Step, Outcome::Ok(mapped));
            }
            Outcome::Ok(_) => return self.answer(name, Kind::Step, outcome),
            Outcome::Err { kind, message } => (*kind, message.clone()),
        };
        let (retry, failures) = (
            asking.retry.unwrap_or(RETRY),
            self.run.begun[name].start.failures.saturating_add(1),
        );
        let is_final = match is_undo {
            // An operator has discarded it.
            true => kind == AskErrorKind::Cancelled && sent.is_some(),
            false => sent.is_some() || kind == AskErrorKind::Refused || retry.is_spent(failures),
        };
        if is_final {
            return self.answer(name, Kind::Step, outcome);
        } else if is_unwanted {
            return self.answer_cancelled(name, Kind::Step);
        }
        self.note(|| format!("has failed at {}: {message}", name.0));
        let due = self
            .now
            .after(retry.delay(failures))
            .max(Timestamp(self.now.0 + 1));
        let start = self.begin(name, Kind::Step);
        (start.failures, start.due, start.sent, start.outcome) =
            (failures, Some(due.0), None, None);
        self.run.permits.remove(name);
        self.run.agenda.timers.insert((due, name.clone()));
        if failures >= REPORTED_FROM {
            let (run, workflow) = (self.run.id, &self.run.header.workflow);
            self.report(format!("the step {:?} of the run {run} of its workflow {workflow:?} has failed {failures} times, and is tried on: {message}", name.0));
            self.run.header.stuck = Some(Stuck {
                step: Some(name.0.clone()),
                cause: message,
                at: self.now.0,
            });
        }
        Ok(())
    }
}
