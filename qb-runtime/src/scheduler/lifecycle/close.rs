//! The end of a core. Everything that was sent to it and not handled becomes a dead letter.

use std::ops::ControlFlow;

use super::waiters::notify_ended;
use crate::outcome::Exit;
use crate::raw::CHUNK_LEN;
use crate::scheduler::core::{Core, Current};
use crate::scheduler::message::header::Info;
use crate::scheduler::message::rejection::Rejection;
use crate::scheduler::observe::report::catch_unowned;
use crate::scheduler::slots::slot::CoreSlot;

impl Core {
    /// The core must not be `Current`, so that what is sent to it from here on meets its closed inbox.
    pub fn close(&self) {
        Current::enter(self, || {
            self.kill_for_shutdown();
            self.run_deferred();
            self.lanes.flush();
        });
        self.drop_everything(&Rejection::gone(None).counted_in(self.shared.unfinished()));
    }

    /// Like `close`, but no hook runs and nothing is reported.
    pub fn crash(&self) {
        let why = "has no answer: the simulator has crashed";
        self.drop_everything(&Rejection::undone(crate::AskError::explained(
            crate::AskErrorKind::Gone,
            why,
        )));
    }

    fn drop_everything(&self, why: &Rejection) {
        let late_mail = self.port.inbox.close();
        self.lanes.drain_inbound(|record| why.apply(record));
        for queue in [self.queues.local(), &self.queues.mail(), &late_mail] {
            queue.drain(usize::MAX, |record| {
                self.port.metrics.progress.add(1);
                why.apply(record);
                ControlFlow::Continue(())
            });
        }

        let mut peaks = Vec::new();
        for (index, slot) in self.slots.iter().enumerate() {
            peaks.resize(index / CHUNK_LEN + 1, 0);
            peaks[index / CHUNK_LEN] = slot.generation().max(peaks[index / CHUNK_LEN]);
            self.empty_slot(slot, why);
        }
        self.port.ids.lock().set_peaks(peaks);
        self.close_dead_letter_log();
        self.port.relay.drain();
    }

    /// What is left are asks without an owner, reserved slots, and actors that wait for children on a stuck core.
    fn empty_slot(&self, slot: &CoreSlot, why: &Rejection) {
        let id = self.slots.id_of(slot);
        if let Some(extension) = slot.take_extension() {
            self.reject_backlog(id, &extension.backlog, why);
            notify_ended(&extension, &Exit::Gone);
            catch_unowned(id, Info::NO_EVENT, || drop(extension));
        }
        if let Some(supervisor) = self.supervisors.remove(slot) {
            catch_unowned(id, Info::NO_EVENT, || drop(supervisor));
        }
        if !slot.value.is_empty() {
            catch_unowned(id, Info::NO_EVENT, || slot.value.clear());
        }
        if slot.state().is_occupied() {
            self.port.metrics.live[slot.role() as usize].add(-1);
        }
    }
}
