//! Keeps `send_blocking` and `send_async` from running far ahead of an import.
//!
//! A core counts the events that wait for it, but not their heap. The import learns their size as it encodes them, and
//! sets from that how many may be on their way to it.

use super::wire;
use crate::outcome::ActorId;
use crate::scheduler::Port;

const BYTES: usize = 1 << 20;
/// Also the limit until the first sizes are known.
const MIN_EVENTS: usize = 4;
const MAX_EVENTS: usize = 256;

pub struct Credit {
    /// What producers send to: the import, or the entry on its core of the topic that it exports.
    gate: ActorId,
    limit: usize,
    handled: usize,
    largest_cost: usize,
}

impl Credit {
    pub fn new(gate: ActorId) -> Self {
        Port::of(gate)
            .inbox
            .update_pressure(|pressure| pressure.return_credit(gate, 0, MIN_EVENTS));
        Self {
            gate,
            limit: MIN_EVENTS,
            handled: 0,
            largest_cost: 0,
        }
    }

    /// The import has handled an event with so much JSON.
    pub fn add_handled(&mut self, bytes: usize) {
        self.handled += 1;
        self.largest_cost = self.largest_cost.max(wire::cost(bytes));
        let limit = (BYTES / self.largest_cost).clamp(MIN_EVENTS, MAX_EVENTS);
        if self.handled >= self.limit.min(limit) / 2 {
            let Self { gate, handled, .. } = *self;
            Port::of(gate)
                .inbox
                .update_pressure(|pressure| pressure.return_credit(gate, handled, limit));
            (self.limit, self.handled, self.largest_cost) = (limit, 0, 0);
        }
    }
}

impl Drop for Credit {
    fn drop(&mut self) {
        Port::of(self.gate)
            .inbox
            .update_pressure(|pressure| pressure.remove_credit(self.gate));
    }
}
