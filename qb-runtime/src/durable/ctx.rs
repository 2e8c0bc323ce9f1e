//! What a durable entity can store with its turn.

use std::sync::Arc;
use std::time::Duration;

use super::codec::{Durable, Wire};
use super::journal::Turn;
use super::storage::DurableStorage;
use crate::actor::{Actor, Ctx, Handles};
use crate::entity::{Directory, Entity, MAX_KEY_BYTES};
use crate::outcome::BoxError;
use crate::scheduler::Core;
use crate::store::{Change, EntityName, NewEvent, Timestamp};

/// What a change needs to know of the entity that makes it.
struct Origin<'a> {
    name: &'a EntityName,
    store: Option<u64>,
    storage: &'a DurableStorage,
}

fn encode<E: Wire>(event: &E) -> Result<Arc<[u8]>, BoxError> {
    let format =
        E::WIRE.ok_or("`Wire` is implemented by `#[event(wire = ..)]`, and not by hand")?;
    let json = (format.encode)(event)
        .map_err(|error| format!("the event {:?} cannot be stored: {error}", E::NAME))?;
    Ok(json.as_bytes().into())
}

fn reminder_name(name: &str) -> Result<Arc<str>, BoxError> {
    if name.len() > MAX_KEY_BYTES {
        return Err(format!(
            "the name of a reminder has {} bytes, and the limit is {MAX_KEY_BYTES}",
            name.len()
        )
        .into());
    }
    Ok(name.into())
}

// With the bound on each method, its error says how to make an actor durable.
impl<A: Actor> Ctx<A> {
    /// Stores an event for a durable entity with this turn. It takes effect exactly once, in this sender's order.
    ///
    /// Plain sends and asks may overtake it, and a reply to it is dropped. If its handler fails it is tried again five
    /// times, and then [set aside](crate::Store::set_aside). The turn fails if `entity` is of another store, if its key
    /// is over 1 KiB, or if the event has no JSON form of at most 16 MiB.
    pub fn send_durably<B: Durable + Handles<E>, E: Wire>(&mut self, entity: &Entity<B>, event: E)
    where
        A: Durable,
    {
        let (set, key, json) = (Entity::set_of(entity), entity.key(), encode(&event));
        self.change(|turn, origin| {
            if set.store != origin.store {
                return Err(format!("`send_durably` reaches only entities of the same store: start {:?} with a clone of it", set.name).into());
            }
            if key.is_too_long() {
                return Err(format!("`send_durably` cannot reach {}: its key is over {MAX_KEY_BYTES} bytes", key.within(&set.name)).into());
            }
            turn.changes.push(Change::Insert(NewEvent {
                to: EntityName { entities: set.name.clone(), key: key.clone() },
                sender: Some([&origin.name.entities, origin.name.key.as_str()].join("/").into()),
                reminder: None,
                due: Timestamp::AT_ONCE,
                wire: E::NAME.into(),
                json: json?,
            }));
            Ok(())
        });
    }

    /// Stores an event for this entity with this turn, to be handled exactly once after `delay`, by the system's clock.
    ///
    /// It wakes the entity, also after a restart. It replaces the reminder of the same name, which then never fires.
    pub fn remind<E: Wire>(&mut self, name: &str, delay: Duration, event: E)
    where
        A: Durable + Handles<E>,
    {
        let json = encode(&event);
        self.change(|turn, origin| {
            turn.changes.push(Change::Insert(NewEvent {
                to: origin.name.clone(),
                sender: None,
                reminder: Some(reminder_name(name)?),
                due: origin.storage.attachment.session().clock.now().after(delay),
                wire: E::NAME.into(),
                json: json?,
            }));
            Ok(())
        });
    }

    /// Deletes the reminder of this name with this turn, if there is one. It never fires, even if it is due already.
    pub fn cancel_reminder(&mut self, name: &str)
    where
        A: Durable,
    {
        self.change(|turn, _| {
            turn.changes
                .push(Change::CancelReminder(reminder_name(name)?));
            Ok(())
        });
    }

    /// Deletes this entity's state and reminders with this turn, and puts it to sleep.
    ///
    /// Stored events stay, both those that it has sent and those for it. No later hook writes its state.
    pub fn forget(&mut self)
    where
        A: Durable,
    {
        self.change(|turn, _| {
            turn.forgets = true;
            turn.changes.push(Change::CancelReminders);
            Ok(())
        });
        self.stop();
    }

    /// Adds to the turn in progress, or fails it. `change` runs no user code.
    fn change(&mut self, change: impl FnOnce(&mut Turn, Origin<'_>) -> Result<(), BoxError>) {
        let outcome = Core::running(|core| {
            let directory = Directory::of(core, self.id())?;
            let storage = directory.storage::<DurableStorage>()?;
            let entity = storage.entity(self.id())?;
            let entity = &mut *entity.borrow_mut();
            Some(change(
                entity.turn.as_mut()?,
                Origin {
                    name: &entity.name,
                    store: directory.set.store,
                    storage,
                },
            ))
        });
        if let Err(error) = outcome
            .unwrap_or_else(|| Err("only a turn of a durable entity can store anything".into()))
        {
            self.fail(error);
        }
    }
}
