//! Showing managers the hints of records before their delivery, so that the cache misses of many lookups overlap.
//!
//! A core does this only while one of its managers has asked for it, because its table has outgrown the cache.

use crate::outcome::ActorId;
use crate::raw::Consumer;
use crate::scheduler::core::Core;
use crate::scheduler::lifecycle::managed::manager_in;
use crate::scheduler::message::header::Route;
use crate::scheduler::message::protocol::{CoreProtocol, Queue};

/// A manager is given at most this many hints at once.
pub const MAX_HINTS: usize = 64;
/// Fewer lookups than this gain less than it costs to prepare them.
const MIN_HINTS: usize = 4;

/// Hints in a row for one manager.
struct Hints<'a> {
    core: &'a Core,
    target: Option<ActorId>,
    hints: [u32; MAX_HINTS],
    len: usize,
}

impl<'a> Hints<'a> {
    /// `walk` adds the hints, and its result is returned.
    #[inline]
    fn of(core: &'a Core, walk: impl FnOnce(&mut Self) -> usize) -> usize {
        let mut hints = Self {
            core,
            target: None,
            hints: [0; _],
            len: 0,
        };
        let passed = walk(&mut hints);
        hints.flush();
        passed
    }

    #[inline]
    fn add(&mut self, route: Route, hint: u32) {
        if self.target != Some(route.target) || self.len == MAX_HINTS {
            self.flush();
            self.target = Some(route.target);
        }
        self.hints[self.len] = hint;
        self.len += 1;
    }

    fn flush(&mut self) {
        let hints = &self.hints[..std::mem::take(&mut self.len)];
        if hints.len() >= MIN_HINTS
            && let Some(slot) = self.target.and_then(|target| self.core.slots.get(target))
            && let Some(manager) = manager_in(slot)
        {
            manager.prefetch(self.core, hints);
        }
    }
}

impl Core {
    /// A manager begins to want hints, or ceases to.
    pub fn want_hints(&self, wants: bool) {
        self.queues.count_hint_reader(wants);
    }

    /// Returns how many records it has looked at.
    #[inline(never)]
    pub(in crate::scheduler) fn look_ahead(&self, queue: &Queue, limit: usize) -> usize {
        Hints::of(self, |hints| {
            queue.hints(limit, |route, hint| hints.add(route, hint))
        })
    }

    #[inline(never)]
    pub(in crate::scheduler) fn look_ahead_in_lane(
        &self,
        lane: &mut Consumer<CoreProtocol>,
        limit: usize,
    ) {
        Hints::of(self, |hints| {
            lane.hints(limit, |route, hint| hints.add(route, hint))
        });
    }
}
