//! A walk over the records in a core's queues and lanes, in steps between which the core may go on working.

use std::ops::Range;

use crate::outcome::ActorId;
use crate::raw::LaneMark;
use crate::scheduler::core::Core;
use crate::scheduler::message::header::{Class, Info, Route};
use crate::scheduler::message::protocol::Queue;

/// It covers what was queued when it began and has not been taken since, so it ends however fast events come.
pub struct QueueWalk {
    segments: [Range<u64>; 3],
    lanes: Vec<LaneMark>,
}

impl QueueWalk {
    pub fn begin(core: &Core) -> Self {
        let mut lanes = Vec::new();
        core.lanes.each_inbound(|lane| lanes.push(lane.mark()));
        let segments = [
            core.queues.local().segments(),
            core.queues.mail().segments(),
            core.port.inbox.read_queue(Queue::segments),
        ];
        Self { segments, lanes }
    }

    /// Calls `count` with the targets of up to a segment of events. Returns `false` once none is left.
    pub fn step(&mut self, core: &Core, mut count: impl FnMut(ActorId)) -> bool {
        let mut visit = |route: Route, info: &Info| {
            if matches!(info.class, Class::Event | Class::Notice) {
                count(route.target.unmarked());
            }
        };
        if let Some(segment) = self.segments.iter_mut().find_map(Iterator::next) {
            // The inbox's queue and the core's may have changed places. Only one of them has this segment.
            let mut peek = |queue: &Queue| queue.peek(segment, core, &mut visit);
            peek(core.queues.local());
            peek(&core.queues.mail());
            core.port.inbox.read_queue(peek);
        } else if let Some(mark) = self.lanes.last_mut() {
            let mut has_more = false;
            core.lanes
                .each_inbound(|lane| has_more |= lane.peek(mark, core, &mut visit));
            if !has_more {
                self.lanes.pop();
            }
        } else {
            return false;
        }
        true
    }
}
