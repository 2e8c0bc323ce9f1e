//! What a durable entity can store with its turn.

use std::time::{Duration, SystemTime};

use super::codec::{Durable, Wire};
use super::handlers::{HandlesStored, IsFinal};
use super::journal::Change;
use super::storage::{DurableEntity, DurableStorage};
use crate::actor::{Actor, Ctx, Handles};
use crate::database::{EntityName, ReminderChange, Schedule, Status, StoredEvent, Timestamp};
use crate::entity::{Directory, Entity, MAX_KEY_BYTES};
use crate::outcome::BoxError;
use crate::scheduler::Core;

fn encode<A: HandlesStored<E>, E: Wire>(event: &E) -> Result<String, BoxError> {
    // `HandlesStored` sees only an `impl Ask`.
    const {
        assert!(
            !matches!(&A::DURABLE, Some(handler) if handler.returns_ask),
            "an event cannot be stored if its handler returns an ask: have that handler answer at once, and send its own writes"
        );
    }
    let format =
        E::WIRE.ok_or("`Wire` is implemented by `#[event(wire = ..)]`, and not by hand")?;
    (format.encode)(event)
        .map_err(|error| format!("the event {:?} cannot be stored: {error}", E::NAME).into())
}

impl DurableEntity {
    /// Returns `false` if it has runs, which are cancelled first.
    pub(super) fn forget(&mut self) -> bool {
        let has_runs = self.runs().is_some_and(|runs| runs.forget());
        self.turn.get_or_insert_default().forgets = !has_runs;
        !has_runs
    }

    /// `None` only cancels.
    fn set_reminder(&mut self, name: &str, new: Option<StoredEvent>) -> Result<(), BoxError> {
        if name.len() > MAX_KEY_BYTES {
            return Err(format!(
                "the name of a reminder has {} bytes, and the limit is {MAX_KEY_BYTES}",
                name.len()
            )
            .into());
        }
        if let Some(turn) = &mut self.turn {
            let spares_due_by = new.as_ref().filter(|_| turn.is_start).map(|new| new.sent);
            let spares_period = new.as_ref().and_then(|new| new.period);
            let new = new.map(|new| StoredEvent {
                reminder: Some(name.into()),
                // Reminders that set each other would make a trace without end.
                trace: None,
                ..new
            });
            turn.changes.push(Change::Remind(
                name.into(),
                ReminderChange {
                    spares_due_by,
                    spares_period,
                    new,
                },
            ));
        }
        Ok(())
    }
}

// The bounds are on each method, and spell `HandlesStored` out, so that an error is about the part that is missing.
impl<A: Actor> Ctx<A> {
    /// Stores an event for a durable entity with this turn. It takes effect exactly once, in this sender's order.
    ///
    /// A plain send does the same for an event that has a wire name and a `&mut self` handler. This takes a `&self` one too,
    /// and checks at compile time that the event can be stored. If its handler fails it is tried again, and
    /// [set aside](crate::Store::set_aside) meanwhile. An `Err` that it is answered with goes to `on_failure`.
    ///
    /// The turn fails if `entity` is of another store, if its key is over 1 KiB, or if the event has no JSON form of at most
    /// 16 MiB that reads back the same.
    pub fn send_durably<B, E: Wire>(&mut self, entity: &Entity<B>, event: E)
    where
        A: Durable,
        B: Durable + Handles<E, Answer: IsFinal>,
    {
        let (set, key, json) = (Entity::set_of(entity), entity.key(), encode::<B, E>(&event));
        self.change(|storage, own| {
            if set.store != storage.set().store {
                return Err(format!("`send_durably` reaches only entities of the same store: start {:?} with a clone of it", set.name).into());
            }
            if key.is_too_long() {
                return Err(format!("`send_durably` cannot reach {}: its key is over {MAX_KEY_BYTES} bytes", key.within(&set.name)).into());
            }
            own.add_write(EntityName { entities: set.name.clone(), key: key.clone() }, storage.new_event(E::NAME, &json?));
            Ok(())
        });
    }

    /// Stores an event for this entity with this turn, to be handled exactly once after `delay`.
    ///
    /// It wakes the entity, also after a restart. It replaces the reminder of the same name, which then never fires. In
    /// `on_start` it spares one that is due, and takes its place once that has fired.
    pub fn remind<E: Wire>(&mut self, name: &str, delay: Duration, event: E)
    where
        A: Durable + Handles<E, Answer: IsFinal>,
    {
        let json = encode::<A, E>(&event);
        self.change(|storage, own| {
            let mut event = storage.new_event(E::NAME, &json?);
            (event.schedule.status, event.schedule.due) =
                (Status::Timed, event.schedule.touched.after(delay));
            own.set_reminder(name, Some(event))
        });
    }

    /// Like [`remind`](Self::remind), at a time of the system's clock. One that has passed is due at once.
    pub fn remind_at<E: Wire>(&mut self, name: &str, time: SystemTime, event: E)
    where
        A: Durable + Handles<E, Answer: IsFinal>,
    {
        let json = encode::<A, E>(&event);
        self.change(|storage, own| {
            // Only a reminder that seems to have been set in the future is moved when the clock is set back.
            let schedule = Schedule {
                status: Status::Timed,
                due: Timestamp::at(time),
                touched: Timestamp::EARLIEST,
                ..Schedule::default()
            };
            own.set_reminder(
                name,
                Some(StoredEvent {
                    schedule,
                    ..storage.new_event(E::NAME, &json?)
                }),
            )
        });
    }

    /// Like [`remind`](Self::remind), after each `period` from now on. It does not drift, and fires once after downtime.
    ///
    /// Setting it again with the same period changes only its event, so `on_start` may. A run that fails is tried again,
    /// and does not end it. The turn fails if `period` is zero.
    pub fn remind_every<E: Wire>(&mut self, name: &str, period: Duration, event: E)
    where
        A: Durable + Handles<E, Answer: IsFinal>,
    {
        let json = encode::<A, E>(&event);
        self.change(|storage, own| {
            if period.is_zero() {
                return Err(format!(
                    "the reminder {name:?} would repeat without a pause: give a period above zero"
                )
                .into());
            }
            let mut event = StoredEvent {
                period: Some(Timestamp::NONE.after(period).0),
                ..storage.new_event(E::NAME, &json?)
            };
            (event.schedule.status, event.schedule.due) = (Status::Timed, event.sent.after(period));
            own.set_reminder(name, Some(event))
        });
    }

    /// Deletes the reminder of this name with this turn, if there is one. It never fires, even if it is due already.
    pub fn cancel_reminder(&mut self, name: &str)
    where
        A: Durable,
    {
        self.change(|_, own| own.set_reminder(name, None));
    }

    /// Deletes this entity's state, rows, index entries, stored replies, reminders and what was set aside for it with this
    /// turn, and puts it to sleep. If it has runs of workflows, it cancels them, and takes effect when they have ended.
    ///
    /// Other stored events stay, both those that it has sent and those for it. No later hook writes its state or sets a reminder.
    pub fn forget(&mut self)
    where
        A: Durable,
    {
        let mut is_forgotten = true;
        self.change(|_, own| {
            is_forgotten = own.forget();
            Ok(())
        });
        if is_forgotten {
            self.stop();
        }
    }

    /// Adds to the turn in progress, or fails it. `change` runs no user code.
    fn change(
        &mut self,
        change: impl FnOnce(&DurableStorage, &mut DurableEntity) -> Result<(), BoxError>,
    ) {
        let outcome = Core::running(|core| {
            let directory = Directory::of(core, self.id())?;
            let storage = directory.storage::<DurableStorage>()?;
            let entity = storage.entity(self.id())?;
            let entity = &mut *entity.borrow_mut();
            entity.turn.is_some().then(|| change(storage, entity))
        });
        if let Err(error) = outcome
            .unwrap_or_else(|| Err("only a turn of a durable entity can store anything".into()))
        {
            self.fail(error);
        }
    }
}
