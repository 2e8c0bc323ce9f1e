//! A core's last act: nothing that was sent to it is left without an answer.

use std::ops::ControlFlow;

use super::refusal::contain_stray;
use super::{Core, Current, Info, Refusal};
use crate::outcome::{DeadLetterReason, Exit};
use crate::raw::CHUNK_LEN;

impl Core {
    /// The core must not be `Current`: what is sent to it from here on then meets its closed inbox.
    pub fn close(&self) {
        Current::enter(self, || {
            self.kill_all();
            self.attend();
            self.lanes.flush();
        });
        let why = Refusal::because(DeadLetterReason::Gone);
        let late_mail = self.port.inbox.close();
        self.lanes.refuse_inbound(&why);
        for queue in [&self.local, &self.mail.borrow(), &late_mail] {
            queue.drain(usize::MAX, |record| {
                self.port.vitals.heartbeat.add(1);
                why.apply(record);
                ControlFlow::Continue(())
            });
        }

        // Left over are asks without an owner, promised slots, and actors that wait for children on a stuck core.
        let mut peaks = vec![0; self.slots.len() / CHUNK_LEN];
        for (index, slot) in self.all_slots().enumerate() {
            peaks[index / CHUNK_LEN] = slot.generation().max(peaks[index / CHUNK_LEN]);
            let id = self.id_of(slot);
            if let Some(extra) = slot.take_extra() {
                self.refuse_waiting(id, &extra, &why);
                extra.tell_waiters(&Exit::Gone);
                contain_stray(id, Info::NO_EVENT, || drop(extra));
            }
            if !slot.body.is_empty() {
                contain_stray(id, Info::NO_EVENT, || slot.body.clear());
            }
            if slot.is_occupied() {
                self.port.vitals.live[slot.role() as usize].add(-1);
            }
        }
        self.port.ids.lock().set_peaks(peaks);
        self.close_dead_letter_log();
    }
}
