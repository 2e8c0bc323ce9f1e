//! What a durable entity sends to another of its store. A *write* is an event for a `&mut self` handler, and is stored with
//! the turn. Any other event is given its place among the sender's writes.

use std::any::type_name;
use std::cell::RefCell;
use std::sync::Arc;

use super::journal::Change;
use super::storage::{DurableEntity, DurableStorage};
use crate::actor::{Event, Handles, Order, request_record};
use crate::ask::steps;
use crate::database::{EntityName, Schedule, StoredEvent};
use crate::entity::{
    AwakeKeys, Directory, EntitySet, Key, Keyed, MAX_KEY_BYTES, Ordered, Registry,
};
use crate::outcome::{ActorId, AskError, AskErrorKind, BoxError, Cause, short_name};
use crate::scheduler::{
    Core, Current, Output, PooledRecord, ReplyTo, Route, Shared, attach_span, trace_context,
};

/// An entity of the sender's store.
struct Target {
    set: Arc<EntitySet>,
    name: EntityName,
    /// `None` if the event was sent to the address of one value.
    directory: Option<ActorId>,
}

/// One event on its way out of a durable entity.
struct Sending<'a> {
    core: &'a Core,
    storage: &'a DurableStorage,
    id: ActorId,
    entity: &'a RefCell<DurableEntity>,
    to: Target,
    event: &'static str,
}

/// See `DurableHandler::divert`.
pub fn divert<A: Handles<E>, E: Event>(
    route: Route,
    key: Option<&[u8]>,
    event: E,
    reply: ReplyTo,
) -> Option<(E, ReplyTo)> {
    if A::WRITES && steps::is_write_forbidden(|| short_name(type_name::<E>())) {
        return None;
    }
    let mut unsent = Some((event, reply));
    with_sending(
        route.target,
        key,
        short_name(type_name::<E>()),
        &mut |sending| {
            if let Some((event, reply)) = unsent.take() {
                unsent = send::<A, E>(&sending, route, event, reply);
            }
        },
    );
    unsent
}

/// Calls `send` if the turn is a durable entity's, and the target is of its store.
fn with_sending(
    target: ActorId,
    key: Option<&[u8]>,
    event: &'static str,
    send: &mut dyn FnMut(Sending<'_>),
) {
    Current::with(|core| {
        let (core, id) = (core?, core?.turn().actor()?);
        let directory = Directory::of(core, id)?;
        let storage = directory.storage::<DurableStorage>()?;
        let (entity, to) = (storage.entity(id)?, storage.resolve(target, key)?);
        send(Sending {
            core,
            storage,
            id,
            entity: &entity,
            to,
            event,
        });
        Some(())
    });
}

fn send<A: Handles<E>, E: Event>(
    sending: &Sending<'_>,
    route: Route,
    event: E,
    reply: ReplyTo,
) -> Option<(E, ReplyTo)> {
    let write = const {
        match (A::WRITES, A::DURABLE, E::WIRE) {
            (false, ..) => None,
            (_, Some(handler), _) if handler.returns_ask => Some(Err(
                "its handler returns an ask, which a crash would cut off: have that handler answer at once, and send its own writes",
            )),
            (.., None) => Some(Err(
                "it has no wire name: write `#[call(wire)]`, or `#[event(wire = \"name\")]` with `Serialize` and `Deserialize`",
            )),
            (.., Some(wire)) => Some(Ok(WriteFormat {
                name: wire.name,
                answer: wire.answer,
            })),
        }
    };
    let encode = || match E::WIRE {
        Some(wire) => (wire.encode)(&event),
        None => unreachable!("a write with a format has a wire name"),
    };
    let reply = sending.refuse_or_store(reply, write, &encode)?;
    if sending.to.name.key.is_too_long() {
        return Some((event, reply));
    }
    let message = Ordered(request_record::<A, E>(event, reply), Some(sending.order()));
    sending.send(match sending.to.directory {
        Some(target) => PooledRecord::new(
            Route { target, ..route },
            Keyed(sending.to.name.key.clone(), message),
        ),
        None => PooledRecord::new(route, message),
    });
    None
}

/// What storing a write takes from its `WireFormat`.
struct WriteFormat {
    name: &'static str,
    answer: fn(&[u8], ReplyTo) -> Result<(), BoxError>,
}

impl Sending<'_> {
    /// `write` is `None` for a read, and an error for a write that cannot be stored. Returns `reply` if the event is still to be sent.
    fn refuse_or_store(
        &self,
        reply: ReplyTo,
        write: Option<Result<WriteFormat, &str>>,
        encode: &dyn Fn() -> Result<String, BoxError>,
    ) -> Option<ReplyTo> {
        if let Some(error) = self.refusal(&reply, write.is_some()) {
            // Behind the gate, this answer would wait for the end of the handler that awaits it.
            self.core.with_gate(false, || reply.fail(error));
            return None;
        }
        let Some(write) = write.filter(|_| self.is_part_of_turn(&reply)) else {
            return Some(reply);
        };
        let stored = match write {
            _ if self.to.name.key.is_too_long() => {
                Err(format!("its key is over {MAX_KEY_BYTES} bytes"))
            }
            Err(why) => Err(why.to_owned()),
            Ok(format) => encode()
                .map(|json| (format, json))
                .map_err(|why| why.to_string()),
        };
        match stored {
            Ok((format, json)) => {
                let asker = (!matches!(reply, ReplyTo::Nowhere))
                    .then(|| self.storage.add_asker(&self.to.set, reply, format.answer));
                self.store(format.name, &json, asker);
                None
            }
            Err(why) => {
                self.cannot_store(&why);
                Some(reply)
            }
        }
    }

    fn is_in_async_turn(&self) -> bool {
        self.entity
            .borrow()
            .turn
            .as_ref()
            .is_some_and(|turn| turn.is_async)
    }

    /// An ask that goes on after its turn is no part of that, and an async handler's ask cannot wait for its own commit.
    fn is_part_of_turn(&self, reply: &ReplyTo) -> bool {
        self.core.gate().is_closed()
            && (matches!(reply, ReplyTo::Nowhere) || !self.is_in_async_turn())
    }

    /// Why an ask of an async handler must not leave, if it must not.
    fn refusal(&self, reply: &ReplyTo, is_write: bool) -> Option<AskError> {
        let (core, entity) = (self.core, self.entity.borrow());
        let ((job, _), turn) = (
            reply.job()?,
            entity.turn.as_ref().filter(|turn| turn.is_async)?,
        );
        let is_awaited = core.gate().is_awaited(job)
            || !core.gate().is_closed() && core.turn().polling_actor() == Some(self.id);
        if is_write
            && (is_awaited || core.gate().is_closed())
            && (!turn.is_read_only || turn.receipt.is_some())
        {
            let why = format!(
                "its async handler asks for the write {} to {}, which would be stored before this turn is, so a crash could keep \
                 one without the other: send the write, or ask for it in a handler that is not async",
                self.event,
                self.target_name()
            );
            drop(entity);
            core.fail_turn_of(self.id, None, Cause::error(why.as_str().into()));
            return Some(
                AskError::explained(AskErrorKind::Refused, format!("was refused: {why}"))
                    .without_effect(),
            );
        }
        let why = "would deadlock: it must not overtake a write that leaves only when this handler has ended; ask before the write, or use `.on_reply`";
        (is_awaited && turn.written.contains(&self.to.name))
            .then(|| AskError::explained(AskErrorKind::WouldDeadlock, why).without_effect())
    }

    fn target_name(&self) -> Arc<str> {
        self.to.name.key.within(&self.to.name.entities)
    }

    fn store(&self, wire: &'static str, json: &str, asker: Option<Arc<str>>) {
        if let Some(name) = asker.clone() {
            let store = self.storage.attachment.store().clone();
            self.core.gate().hold_effect(move |_, outcome| {
                if let Err(why) = outcome {
                    store
                        .askers()
                        .take(&name)
                        .unwrap_or_default()
                        .fail(why.ask_error());
                }
            });
        }
        let event = StoredEvent {
            asker,
            ..self.storage.new_event(wire, json)
        };
        self.entity
            .borrow_mut()
            .add_write(self.to.name.clone(), event);
    }

    fn cannot_store(&self, why: &str) {
        if let Some(turn) = &mut self.entity.borrow_mut().turn {
            let write = format!(
                "its write {} to {} cannot be stored with that change, so a crash could lose it: {why}",
                self.event,
                self.target_name()
            );
            turn.unstored_write.get_or_insert(write);
            if turn.is_async {
                turn.written.insert(self.to.name.clone());
            }
        }
    }

    fn order(&self) -> Box<Order> {
        let (sender, session) = (
            self.entity.borrow().as_sender(),
            self.storage.attachment.session(),
        );
        let sent = session.stamp(session.now());
        let transit = self.storage.attachment.store().begin_transit(
            self.to.name.clone(),
            sender.clone(),
            sent,
        );
        Box::new(Order {
            sender,
            sent: sent.0,
            _in_transit: Some(transit),
        })
    }

    /// It leaves once the entity's earlier writes are stored.
    fn send(&self, record: PooledRecord) {
        let output = Output::Record(
            record.open(|record| attach_span(record, |record| record.into_pooled())),
        );
        let mut entity = self.entity.borrow_mut();
        match &mut entity.turn {
            _ if !self.core.gate().is_closed() => {
                self.storage
                    .hold_or_release(self.core, self.id, entity, vec![output])
            }
            Some(turn) if turn.written.contains(&self.to.name) => turn.late_outputs.push(output),
            _ => self.core.gate().hold(output),
        }
    }
}

impl DurableEntity {
    /// It does nothing outside a turn.
    pub fn add_write(&mut self, to: EntityName, event: StoredEvent) {
        let sender = Some(self.as_sender());
        if let Some(turn) = &mut self.turn {
            if turn.is_async {
                turn.written.insert(to.clone());
            }
            turn.changes
                .push(Change::Send(to, StoredEvent { sender, ..event }));
        }
    }
}

impl DurableStorage {
    /// An event that is ready at once, and has no sender yet.
    pub fn new_event(&self, wire: &'static str, json: &str) -> StoredEvent {
        let session = self.attachment.session();
        let now = session.now();
        StoredEvent {
            id: 0,
            sender: None,
            reminder: None,
            asker: None,
            wire: wire.into(),
            json: json.as_bytes().into(),
            period: None,
            trace: trace_context::capture(),
            sent: session.stamp(now),
            schedule: Schedule {
                touched: now,
                ..Schedule::default()
            },
        }
    }

    /// `None` unless they are of this store.
    pub fn entities_at(&self, directory: ActorId) -> Option<Arc<EntitySet>> {
        let find = || {
            Registry::of(&Shared::of(directory)?.0)
                .set_of(directory)
                .filter(|set| set.store == self.set().store)
        };
        self.targets
            .borrow_mut()
            .entry(directory)
            .or_insert_with(find)
            .clone()
    }

    /// `id` is a directory if there is a key, and else a proxy or an entity's own address.
    fn resolve(&self, id: ActorId, key: Option<&[u8]>) -> Option<Target> {
        let (directory, key, is_keyed) = match key {
            Some(key) => (id, Key::from(str::from_utf8(key).ok()?), true),
            None => {
                let (engine, _) = Shared::of(id)?;
                let behind_proxy = Registry::of(&engine)
                    .behind_proxy(id)
                    .map(|(directory, key)| (directory, key, true));
                behind_proxy.or_else(|| {
                    AwakeKeys::on_core_of(&engine, id)
                        .find(id)
                        .map(|(directory, key)| (directory, key, false))
                })?
            }
        };
        let set = self.entities_at(directory)?;
        Some(Target {
            name: EntityName {
                entities: set.name.clone(),
                key,
            },
            set,
            directory: is_keyed.then_some(directory),
        })
    }
}
