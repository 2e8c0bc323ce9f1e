//! One pass of a core's loop. Both drivers call it; they differ only in when, and with what `Pass`.

use std::ops::{Bound, ControlFlow};
use std::time::Instant;

use super::{Core, Info, Phase, Route, Stage};
use crate::outcome::ActorId;

/// The largest budget worth giving: beyond it, batching gains nothing.
pub const MAX_BUDGET: usize = 1024;
/// What an idle core keeps of the queue memory that a burst left behind.
const SPARE_SEGMENTS: usize = 16;

#[derive(Clone, Copy)]
pub struct Pass {
    /// The most records to take from each source, so that none starves another.
    pub budget: usize,
    /// Whether to look for what only the clock or the system can tell.
    pub looks_around: bool,
    /// For how many passes new mail lets the engine's own work go first. That work is usually the older, and a thread
    /// that has had a reply is surprised to overtake what the replier sent.
    pub patience: u32,
    /// Which inbound lane to read first.
    pub first_lane: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Idle,
    /// Nothing but `on_tick` ran.
    Ticked,
    Worked,
    /// Some source used its whole budget.
    Saturated,
}

impl Core {
    /// The core must be `Current`. It never panics.
    pub fn step(&self, pass: Pass) -> Progress {
        let budget = pass.budget;
        let mut most = 0;
        self.review_tracing();
        if self.port.inbox.has_kills() || self.port.wants_attention() {
            self.attend();
            most = 1;
        }
        most = most.max(self.read_lanes(budget, pass.first_lane));
        if pass.looks_around {
            most = most.max(self.fire_timers(budget));
        }
        if !self.catching_up.borrow().is_empty() {
            most = most.max(self.catch_up(budget));
        }
        if !self.local.is_empty() {
            most = most.max(self.read_local(budget));
        }
        most = most.max(self.read_mail(pass, most == budget));
        let ticked = self.has_tickers() && self.tick();
        if let Some(io) = self.io.get() {
            most = most.max(io.step(self, pass));
        }
        self.end_pass();
        match most {
            0 if ticked => Progress::Ticked,
            0 => Progress::Idle,
            _ if most < budget => Progress::Worked,
            _ => Progress::Saturated,
        }
    }

    #[inline(never)]
    fn read_local(&self, budget: usize) -> usize {
        self.contained(|| {
            self.local.drain(budget, |record| {
                self.dispatch(record);
                ControlFlow::Continue(())
            })
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read_mail(&self, pass: Pass, has_other_work: bool) -> usize {
        if self.mail.borrow().is_empty() {
            if !self.port.inbox.has_mail() {
                return 0;
            }
            if self.mail_waited.get() < pass.patience && (has_other_work || self.lanes.has_input())
            {
                self.mail_waited.set(self.mail_waited.get() + 1);
                return 1;
            }
            self.mail_waited.set(0);
            self.had_mail.set(true);
            self.port.inbox.take_mail(&mut self.mail.borrow_mut());
        }
        self.dispatch_mail(pass.budget)
    }

    #[inline(never)]
    fn dispatch_mail(&self, budget: usize) -> usize {
        let awake_lanes = self.lanes.awake_count();
        self.contained(|| {
            self.mail.borrow().drain(budget, |record| {
                self.dispatch(record);
                // What a lane held when it woke was sent before the mail behind it.
                if self.lanes.awake_count() == awake_lanes {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            })
        })
    }

    pub fn set_ticking(&self, actor: ActorId, ticking: bool) {
        let mut tickers = self.tickers.borrow_mut();
        if ticking {
            tickers.insert(actor)
        } else {
            tickers.remove(&actor)
        };
    }

    #[inline]
    pub fn has_tickers(&self) -> bool {
        !self.tickers.borrow().is_empty()
    }

    /// Returns whether any actor ticked.
    fn tick(&self) -> bool {
        if self.is_overloaded() || self.shared.stage() != Stage::Running {
            return false;
        }
        let (mut after, mut ticked) = (Bound::Unbounded, false);
        while let Some(id) = {
            self.tickers
                .borrow()
                .range((after, Bound::Unbounded))
                .next()
                .copied()
        } {
            after = Bound::Excluded(id);
            if let Some(slot) = self
                .slot(id)
                .filter(|slot| slot.phase.get() == Phase::Running)
                && let Some(on_tick) = slot.body.kind().actor.as_ref().and_then(|actor| actor.tick)
            {
                ticked = true;
                self.begin_turn(Route::to(id), Info::NO_EVENT);
                self.run_turn(|| {
                    on_tick(id, slot);
                    self.review(id, slot);
                });
            }
        }
        ticked
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end_pass(&self) {
        self.act_for(None, None, Info::NO_EVENT);
        // The simulator publishes them itself.
        if !(cfg!(feature = "testkit") && self.shared.simulation.is_some()) {
            self.lanes.flush();
        }
        self.stamp_timers();
        self.review_overload();
    }

    /// Whether anything came through the inbox since the last call.
    #[inline]
    pub fn take_had_mail(&self) -> bool {
        self.had_mail.take()
    }

    /// Whether another thread has sent anything. It is cheap enough to spin on.
    #[inline]
    pub fn has_input(&self) -> bool {
        self.lanes.has_input() || self.port.inbox.has_mail() || self.port.inbox.has_kills()
    }

    /// Whether a pass would find something to do, timers and ticks aside.
    #[inline]
    pub fn has_work(&self) -> bool {
        !self.local.is_empty()
            || self.port.wants_attention()
            || !self.mail.borrow().is_empty()
            || !self.catching_up.borrow().is_empty()
            || self.is_overloaded() != self.measure_overload()
            || self.has_input()
            || self.io.get().is_some_and(|io| io.has_work(self))
    }

    /// Sleeps until there is input or `deadline` passes. The core must have no work.
    pub fn park(&self, deadline: Option<Instant>) {
        if self.lanes.put_to_sleep(0) {
            self.local.trim(SPARE_SEGMENTS);
            self.mail.borrow().trim(SPARE_SEGMENTS);
            match self.io.get() {
                None => self.port.inbox.park(deadline, SPARE_SEGMENTS),
                Some(io) => self.port.inbox.park_in_poller(SPARE_SEGMENTS, || {
                    let left =
                        |deadline: Instant| deadline.saturating_duration_since(Instant::now());
                    io.poll(self, deadline.map(left));
                }),
            }
        }
    }
}
