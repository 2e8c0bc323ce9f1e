//! Requests whose reply is stored with their turn: those with an id, and the steps of workflows.
//!
//! The handler replies to a `Capture`. That reply waits behind the output gate like any other, and is taken out of the
//! turn's output at its end.

use std::mem;

use serde_json::value::RawValue;

use super::built_in::{ONCE, Once};
use super::features::Awake;
use super::storage::{DurableEntity, DurableStorage};
use crate::actor::WireHandler;
use crate::database::runs::{ANSWER, Json, Outcome, StepAddress};
use crate::database::{EntityName, EventId, StoredEvent};
use crate::outcome::{ActorId, AskError, AskErrorKind, BoxError, DeadLetterReason, catch};
use crate::raw::{HasVTable, Pooled};
use crate::scheduler::{
    self, Current, Output, Promise, Receipt, Rejection, ReplyTo, Role, Route, Signal, Until, VTable,
};

/// The `Receipt` of a request that is not stored. With one, a handler that cannot take the request only says so.
pub const NOT_STORED: EventId = 0;

/// Who gets the result of a request.
pub enum Caller {
    /// It reads the JSON itself.
    Json(Promise),
    /// With the function that answers it from JSON.
    Typed(Promise, fn(&[u8], ReplyTo) -> Result<(), BoxError>),
    Step(StepAddress),
}

impl Caller {
    /// It does nothing for a step, whose answer is a stored event.
    pub fn reply(self, result: Result<Json, AskError>) {
        match (self, result) {
            (Self::Json(reply), result) => reply.into_reply_to().send(result),
            (Self::Typed(reply, _), Err(error)) => reply.into_reply_to().fail(error),
            (Self::Typed(reply, answer), Ok(json)) => {
                let reply = reply.into_reply_to();
                let answered = catch(|| answer(json.get().as_bytes(), reply.clone()));
                if let Err(why) = answered.unwrap_or_else(|panic| Err(panic.to_string().into())) {
                    reply.fail(AskError::explained(
                        AskErrorKind::Uncertain,
                        format!("has succeeded, but its result cannot be read: {why}"),
                    ));
                }
            }
            (Self::Step(_), _) => {}
        }
    }

    pub fn is_closed(&self) -> bool {
        matches!(self, Self::Json(reply) | Self::Typed(reply, _) if reply.is_closed())
    }
}

pub struct Call {
    pub caller: Caller,
    pub once: Option<Once>,
    handler: &'static WireHandler,
    capture: CaptureEntry,
}

type Captured = Result<Result<String, BoxError>, AskError>;

struct Capture {
    handler: &'static WireHandler,
    reply: Option<Captured>,
    /// For a reader that answers after its turn.
    caller: Option<Caller>,
}

impl HasVTable<VTable> for Capture {
    const VTABLE: &'static VTable = &VTable {
        signal: |core, id, slot, signal: Signal<'_>| {
            let Some(mut capture) = slot.value.borrow_mut::<Self>() else {
                return;
            };
            let reply = (capture.handler.encode_reply)(signal);
            let Some(caller) = capture.caller.take() else {
                return capture.reply = Some(reply);
            };
            drop(capture);
            core.remove(id);
            caller.reply(reply.and_then(|json| {
                json.and_then(raw).map_err(|why| {
                    AskError::refused(format!("its reply has no JSON form: {why}").into())
                })
            }));
        },
        ..VTable::of::<Self>(Role::Other)
    };
}

struct CaptureEntry(ActorId);

impl Drop for CaptureEntry {
    fn drop(&mut self) {
        Current::with(|core| core.map(|core| core.remove(self.0)));
    }
}

fn raw(json: String) -> Result<Json, BoxError> {
    Ok(RawValue::from_string(json)?)
}

impl Awake<'_> {
    pub(super) fn serve_step(
        self,
        handler: &'static WireHandler,
        event: &StoredEvent,
        address: StepAddress,
    ) {
        match (*event.wire == *ONCE).then(|| serde_json::from_slice(&event.json)) {
            Some(Ok(once)) => self.serve_once(once, Caller::Step(address)),
            _ => self.serve(handler, &event.json, None, Caller::Step(address)),
        }
    }

    pub(super) fn serve(
        self,
        handler: &'static WireHandler,
        json: &[u8],
        once: Option<Once>,
        caller: Caller,
    ) {
        let Self { core, id, slot, .. } = self;
        let (entry, entry_slot) = core.slots().insert::<Capture>();
        entry_slot.value.put(Pooled::new(Capture {
            handler,
            reply: None,
            caller: None,
        }));
        let receipt = core.gate().replace_receipt(None);
        core.gate().replace_receipt(receipt.or(Some(Receipt {
            event: NOT_STORED,
            outcome: scheduler::Outcome::Handled,
        })));
        if once.is_some() {
            core.begin_turn(
                Route {
                    target: id,
                    sender: core.turn().sender(),
                },
                handler.info,
            );
        }
        self.entity.borrow_mut().extras().call = Some(Call {
            caller,
            once,
            handler,
            capture: CaptureEntry(entry),
        });
        (handler.call)(
            id,
            slot,
            json,
            ReplyTo::Job {
                job: entry,
                leaf: 0,
            },
        );
    }

    /// With the turn in progress. The gate must be closed.
    pub fn answer(self, caller: Caller, result: Result<Json, AskError>) {
        let Caller::Step(address) = caller else {
            return caller.reply(result);
        };
        let (to, event) = self.storage.answer_to(
            &address,
            result.map_or_else(|error| Outcome::of_error(&error), Outcome::Ok),
        );
        self.entity.borrow_mut().add_write(to, event);
    }

    /// Stores the reply that the turn has given, or says why the turn must fail. The gate must be closed.
    pub(super) fn finish_call(self) -> Result<(), String> {
        let Some(Call {
            caller,
            once,
            handler,
            capture,
        }) = self.entity.borrow_mut().take_call()
        else {
            return Ok(());
        };
        let (core, mut entity) = (self.core, self.entity.borrow_mut());
        let turn = entity.turn.get_or_insert_default();
        if let Some(Receipt { event, outcome }) = turn
            .receipt
            .as_mut()
            .filter(|receipt| !matches!(receipt.outcome, scheduler::Outcome::Handled))
        {
            if let Some(once) = once.filter(|_| *event == NOT_STORED) {
                let outcome = mem::replace(outcome, scheduler::Outcome::Handled);
                drop(entity);
                self.put_off(
                    once.into_record(
                        Route {
                            target: self.id,
                            sender: core.turn().sender(),
                        },
                        caller,
                    ),
                    handler,
                    outcome,
                );
            }
            return Ok(());
        }
        let (outputs, is_read_only) = (mem::take(&mut turn.outputs), turn.is_read_only);
        drop(entity);
        let entry = core
            .slots()
            .get(capture.0)
            .expect("only its owner removes it");
        let mut own = None;
        let take_out = |output| match output {
            Output::Record(record) if record.info().class == scheduler::Class::Signal => record
                .open(|record| match record.route.target == capture.0 {
                    true => own.replace(record.into_pooled()).map(Output::Record),
                    false => Some(Output::Record(record.into_pooled())),
                }),
            other => Some(other),
        };
        self.entity
            .borrow_mut()
            .turn
            .get_or_insert_default()
            .outputs = outputs.into_iter().filter_map(take_out).collect();
        if let Some(own) = own {
            own.open(|record| record.deliver(core, entry));
        }
        let mut captured = entry
            .value
            .borrow_mut::<Capture>()
            .expect("the entry is a capture");
        let result = match captured.reply.take() {
            Some(Ok(json)) => json.and_then(raw).map(Ok).map_err(|why| format!("its reply cannot be stored: {why}")),
            Some(Err(error)) => Ok(Err(error)),
            None if is_read_only && !matches!(caller, Caller::Step(_)) => {
                captured.caller = Some(caller);
                mem::forget(capture);
                return Ok(());
            }
            None => Err("its handler has kept or dropped its `Reply`, which must be stored with the turn: answer at once, or make it a `#[workflow]`".to_owned()),
        };
        drop(captured);
        let result = match result {
            Ok(result) => result,
            Err(why) => {
                core.with_gate(false, || {
                    caller.reply(Err(AskError::refused(why.as_str().into()).without_effect()))
                });
                return Err(why);
            }
        };
        if let Some(once) = once {
            let outcome = result
                .as_ref()
                .map_or_else(Outcome::of_error, |json| Outcome::Ok(json.clone()));
            self.storage
                .remember(&mut self.entity.borrow_mut(), once, Some(outcome), None);
        }
        self.answer(caller, result);
        Ok(())
    }

    /// For a request that is not stored, and that the entity's state has no handler for.
    fn put_off(
        self,
        record: scheduler::PooledRecord,
        handler: &WireHandler,
        outcome: scheduler::Outcome,
    ) {
        let Self { core, id, slot, .. } = self;
        match outcome {
            scheduler::Outcome::Postponed(Until::Ready(is_ready)) => {
                let is_forgetting = self
                    .storage
                    .format
                    .features
                    .workflows
                    .as_ref()
                    .is_some_and(|workflows| (workflows.is_forgetting)(id));
                let queue = if is_forgetting {
                    std::any::TypeId::of::<()>()
                } else {
                    (handler.event)()
                };
                core.postpone_until_ready(id, slot, record, queue, &|| is_ready.clone());
            }
            scheduler::Outcome::Postponed(Until::Leaves(state)) => {
                core.postpone(id, slot, record, state)
            }
            _ => {
                record.open(|record| Rejection::because(DeadLetterReason::Unhandled).apply(record))
            }
        }
    }
}

impl DurableEntity {
    pub fn take_call(&mut self) -> Option<Call> {
        self.extras.as_mut()?.call.take()
    }
}

impl DurableStorage {
    pub(super) fn answer_to(
        &self,
        address: &StepAddress,
        outcome: Outcome,
    ) -> (EntityName, StoredEvent) {
        let (to, json) = address.answer(outcome);
        (to, self.new_event(ANSWER, &json))
    }
}
