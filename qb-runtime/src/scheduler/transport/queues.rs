//! The queues that only the core itself touches.

use std::cell::Ref;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::inbox::Inbox;
use crate::outcome::ActorId;
use crate::scheduler::message::protocol::Queue;

#[derive(Default)]
pub struct Queues {
    /// What the core has sent to itself.
    local: Queue,
    /// The core's own port while a send to it needs no check, and otherwise 0, which no id has.
    fast_port: Cell<usize>,
    /// The same while such a send needs only to be counted against a capacity.
    direct_port: Cell<usize>,
    /// The batch last taken from the inbox.
    mail: RefCell<Queue>,
    /// For how many passes the inbox has waited.
    inbox_delay: Cell<u32>,
    had_mail: Cell<bool>,
    /// When the relay was given its leader, while it may still have one.
    relay_led_at: Cell<Option<Instant>>,
    /// When the inbox was last let through meanwhile.
    mail_let_in_at: Cell<Option<Instant>>,
    /// Actors that have a backlog and are free to work it off.
    ready_actors: RefCell<VecDeque<ActorId>>,
    trim_at: Cell<Option<Instant>>,
    is_overloaded: Cell<bool>,
    /// How many managers want to see the hints of records ahead of their delivery.
    hint_readers: Cell<u32>,
}

impl Queues {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn local(&self) -> &Queue {
        &self.local
    }

    /// Whether a record for `target` may go straight into the local queue.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_fast_target(&self, target: ActorId) -> bool {
        target.port() == self.fast_port.get()
    }

    /// Whether it may go there once it has been counted.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_direct_target(&self, target: ActorId) -> bool {
        target.port() == self.direct_port.get()
    }

    /// `port` is `None` while records must be wrapped.
    pub fn set_direct_port(&self, port: Option<usize>, has_capacities: bool) {
        self.direct_port.set(port.unwrap_or(0));
        self.fast_port
            .set(port.filter(|_| !has_capacities).unwrap_or(0));
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn mail(&self) -> Ref<'_, Queue> {
        self.mail.borrow()
    }

    /// Lets the inbox wait for one more pass, unless it has waited for `limit`.
    #[inline]
    pub fn delay_inbox(&self, limit: u32) -> bool {
        let passes = self.inbox_delay.get();
        self.inbox_delay.set(passes + 1);
        passes < limit
    }

    /// The last batch must be used up.
    pub fn take_mail(&self, inbox: &Inbox) {
        self.inbox_delay.set(0);
        self.had_mail.set(true);
        inbox.take_mail(&mut self.mail.borrow_mut());
    }

    #[inline]
    pub fn take_had_mail(&self) -> bool {
        self.had_mail.take()
    }

    /// The relay has a new leader.
    pub fn watch_relay(&self) {
        self.relay_led_at.set(Some(Instant::now()));
    }

    pub fn stop_watching_relay(&self) {
        self.relay_led_at.set(None);
    }

    #[inline]
    pub fn relay_led_at(&self) -> Option<Instant> {
        self.relay_led_at.get()
    }

    /// Says yes once in each `period`.
    pub fn is_mail_due(&self, now: Instant, period: Duration) -> bool {
        let is_due = self
            .mail_let_in_at
            .get()
            .is_none_or(|last| now - last >= period);
        if is_due {
            self.mail_let_in_at.set(Some(now));
        }
        is_due
    }

    #[inline]
    pub fn looks_ahead(&self) -> bool {
        self.hint_readers.get() > 0
    }

    pub fn count_hint_reader(&self, is_new: bool) {
        self.hint_readers
            .update(|count| if is_new { count + 1 } else { count - 1 });
    }

    #[inline]
    pub fn has_records(&self) -> bool {
        !self.local.is_empty() || !self.mail().is_empty()
    }

    #[inline]
    pub fn has_ready_actors(&self) -> bool {
        !self.ready_actors.borrow().is_empty()
    }

    #[inline]
    pub fn push_ready_actor(&self, id: ActorId) {
        self.ready_actors.borrow_mut().push_back(id);
    }

    #[inline]
    pub fn pop_ready_actor(&self) -> Option<ActorId> {
        self.ready_actors.borrow_mut().pop_front()
    }

    #[inline]
    pub fn is_overloaded(&self) -> bool {
        self.is_overloaded.get()
    }

    /// Returns whether that is a change.
    #[inline]
    pub fn set_overloaded(&self, is_overloaded: bool) -> bool {
        self.is_overloaded.replace(is_overloaded) != is_overloaded
    }

    /// Frees spare memory beyond `keep` segments a queue, once there has been more for `delay`. Until then, says when.
    pub fn trim_after(&self, keep: usize, delay: Duration) -> Option<Instant> {
        let trim_at = self.trim_at.take();
        if self
            .local
            .spare_segments()
            .max(self.mail().spare_segments())
            > keep
        {
            let now = Instant::now();
            self.trim_at
                .set(Some(trim_at.unwrap_or(now + delay)).filter(|&due| now < due));
        }
        if self.trim_at.get().is_none() {
            self.local.trim(keep);
            self.mail().trim(keep);
        }
        self.trim_at.get()
    }
}
