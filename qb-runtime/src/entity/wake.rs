//! Starting an entity's value, and what follows its end.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::directory::{Directory, FailedStarts};
use super::key::Key;
use super::table::{RowId, Table};
use crate::ask::Backoff;
use crate::outcome::{ActorId, Exit};
use crate::scheduler::{
    Core, CoreSlot, InFlight, Manager, Signal, TurnKind, run_on_live_core_of, stop,
};

const BACKOFF: Backoff = Backoff::exponential(Duration::from_millis(50), Duration::from_secs(30));
/// A caller waits no longer for the next try. Only stored events wait for the whole backoff.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// A start that has failed is forgotten this long after its backoff.
const REMEMBERED_FOR: Duration = Duration::from_secs(5);
/// An entity that always stops in its `on_start` would be woken for ever by the event that waits for it.
const MAX_STOPS_IN_START: u32 = 3;

/// Where a key's events go from this directory.
pub enum Location {
    Awake(RowId, ActorId),
    /// It has a slot for its events to wait in, and `Directory::start` must follow.
    Waking(RowId, ActorId),
    /// This core has failed, and that directory has taken the key over.
    Moved(ActorId),
    Nowhere,
}

impl Directory {
    /// Counts as a use of the entity. No user code may be running.
    #[inline]
    pub fn locate(&self, core: &Core, key: &Key) -> Location {
        let mut table = self.table.borrow_mut();
        let Some(row) = table.find(key) else {
            drop(table);
            return self.wake(core, key);
        };
        self.touch(&mut table, row);
        Location::Awake(row, table.row(row).actor())
    }

    #[inline]
    fn touch(&self, table: &mut Table, row: RowId) {
        // Relinking misses the cache twice. Far from the limit, the order within one tick does not matter.
        if table.listed() >= self.settings.exact_order_from
            || table.row(row).used_at != self.tick.get()
        {
            table.touch(row, self.tick.get());
        }
    }

    #[inline(never)]
    fn wake(&self, core: &Core, key: &Key) -> Location {
        if core.has_failed() {
            return self
                .set
                .successor_of(key, core.index())
                .map_or(Location::Nowhere, Location::Moved);
        }
        if core.is_stopping() {
            return Location::Nowhere;
        }
        self.make_room(core);
        let actor = self.insert_actor(core);
        self.awake_keys(core).insert(actor, self.id, key.clone());
        let row = self
            .table
            .borrow_mut()
            .insert(key.clone(), actor, self.tick.get());
        self.count_awake(core, self.table.borrow().len());
        self.arm_sweep(core);
        Location::Waking(row, actor)
    }

    /// No user code may be running.
    pub fn start(&self, core: &Core, actor: ActorId) {
        let Some(key) = self.key_of(actor) else {
            return;
        };
        let next_try = self
            .failed_starts
            .borrow()
            .get(&key)
            .map(|failed| failed.next_try);
        let pause = next_try.map_or(Duration::ZERO, |time| time.since(core.shared().clock.now()));
        if !pause.is_zero() {
            let in_flight = InFlight::new(core);
            self.after(core, pause, move |core, directory| {
                directory.start(core, actor);
                drop(in_flight);
            });
        } else if let Some(storage) = &self.storage {
            storage.load(core, actor, key);
        } else {
            self.build(core, actor, key, &mut |_| ());
        }
    }

    /// Makes the value, lets `restore` change it, and starts it. No user code may be running.
    pub fn build(&self, core: &Core, actor: ActorId, key: Key, restore: &mut dyn FnMut(&CoreSlot)) {
        self.starting.set(Some(actor));
        core.build_managed(actor, &mut |slot| {
            (self.settings.construct)(key.clone(), slot);
            restore(slot);
        });
        self.starting.set(None);
        core.read_backlog(actor, usize::MAX);
    }

    /// Returns the backoff.
    fn note_failed_start(&self, core: &Core, key: &Key) -> Duration {
        let count = self.failed_starts_of(key).saturating_add(1);
        let backoff = BACKOFF.delay(count);
        let next_try = core.shared().clock.now().after(backoff.min(LONGEST_WAIT));
        self.failed_starts
            .borrow_mut()
            .insert(key.clone(), FailedStarts { count, next_try });
        let key = key.clone();
        self.after(core, backoff + REMEMBERED_FOR, move |_, directory| {
            if directory.failed_starts_of(&key) == count {
                directory.failed_starts.borrow_mut().remove(&key);
            }
        });
        backoff
    }

    fn failed_starts_of(&self, key: &Key) -> u32 {
        self.failed_starts
            .borrow()
            .get(key)
            .map_or(0, |failed| failed.count)
    }

    fn retire_if_done(&self, core: &Core) {
        if (core.is_stopping() || core.has_failed()) && self.table.borrow().len() == 0 {
            core.retire_manager(self.id);
        }
    }
}

impl Manager for Directory {
    fn name_of(&self, id: ActorId) -> Option<Arc<str>> {
        Some(self.key_of(id)?.within(&self.set.name))
    }

    fn note_use(&self, id: ActorId) {
        let mut table = self.table.borrow_mut();
        if let Some(row) = table.find_actor(id) {
            self.touch(&mut table, row);
        }
    }

    fn task_limit(&self) -> Option<Duration> {
        self.settings.watchdog
    }

    fn insert_actor(&self, core: &Core) -> ActorId {
        (self.settings.insert)(core, self.id)
    }

    fn ending(&self, core: &Core, id: ActorId, slot: &CoreSlot, exit: &Exit) -> bool {
        if let Some(storage) = &self.storage {
            storage.ending(core, id, exit);
        }
        let mut table = self.table.borrow_mut();
        let Some(row) = table.find_actor(id) else {
            return false;
        };
        table.unlist(row);
        let (row, state) = (table.row(row), slot.state());
        let is_starting =
            self.starting.get() == Some(id) || !(state.has_started() || state.is_ending());
        row.has_failed_start |= is_starting && *exit != Exit::Killed;
        let gives_up = row.has_failed_start
            && (*exit != Exit::Stopped || self.failed_starts_of(&row.key) >= MAX_STOPS_IN_START);
        let is_lost = self.set.router_if_lost(&row.key).is_some();
        !(gives_up || is_lost || core.is_stopping() || core.has_failed())
    }

    fn delays_ending(&self, id: ActorId) -> bool {
        self.storage
            .as_ref()
            .is_some_and(|storage| storage.delays_ending(id))
    }

    fn ended(&self, core: &Core, id: ActorId, successor: Option<ActorId>) {
        let mut table = self.table.borrow_mut();
        let Some(row) = table.find_actor(id) else {
            return;
        };
        let has_failed_start = table.row(row).has_failed_start;
        let key = match successor {
            Some(successor) => {
                table.set_actor(row, successor, self.tick.get());
                table.row(row).key.clone()
            }
            None => table.remove(row),
        };
        self.count_awake(core, table.len());
        drop(table);
        self.awake_keys(core).remove(id);
        if let Some(successor) = successor {
            self.awake_keys(core)
                .insert(successor, self.id, key.clone());
        }
        let pause = if has_failed_start {
            self.note_failed_start(core, &key)
        } else {
            Duration::ZERO
        };
        if let Some(storage) = &self.storage {
            storage.ended(core, id, &key, successor, pause);
        }
        if let Some(successor) = successor {
            self.arm_sweep(core);
            // Through the queue, so that a chain of values costs no stack.
            let directory = self.id;
            run_on_live_core_of(directory, move |core| {
                if let Some(directory) = Self::at(core, directory) {
                    directory.start(core, successor);
                }
            });
        }
        self.retire_if_done(core);
    }

    fn transaction(
        &self,
        core: &Core,
        id: ActorId,
        kind: TurnKind,
        code: &mut dyn FnMut() -> Poll<()>,
    ) -> Poll<()> {
        match &self.storage {
            Some(storage) => storage.transaction(core, id, kind, code),
            None => code(),
        }
    }

    fn signal(&self, core: &Core, signal: Signal<'_>) {
        if let Some(storage) = &self.storage {
            storage.signal(core, signal);
        }
    }

    fn prefetch(&self, core: &Core, hints: &[u32]) {
        let table = self.table.borrow();
        table.prefetch(hints, |actor| core.slots().prefetch(actor));
    }

    fn close(&self, core: &Core) {
        if let Some(slot) = core.slots().get(self.id) {
            for entity in core.slots().children(slot) {
                stop(core.slots().id_of(entity));
            }
        }
        self.retire_if_done(core);
    }
}
