//! The loop of one core: it steps while there is work, spins for a moment, and then sleeps.

use std::time::{Duration, Instant};
use std::{hint, thread};

use super::worker::Idle;
use crate::scheduler::{Core, MAX_BUDGET, Pass, Progress, Stage};
use crate::sys::try_yield;

/// Sends to other cores wait for the end of a pass, so the budget shrinks when handlers are slow.
const LONGEST_PASS: Duration = Duration::from_micros(200);
const PASSES_BETWEEN_POLLS: u32 = 16;
/// While outside threads are sending, so that their events wait for no more than a few handlers.
const LONGEST_PASS_WITH_MAIL: Duration = Duration::from_micros(10);
const SHORT_PASSES_FOR: Duration = Duration::from_millis(10);
/// A burst of the engine's own work goes before the inbox for this many passes. A core that stays busy for longer reads
/// its inbox on every pass.
const MAX_INBOX_DELAY: u32 = 16;
const SPINS_BETWEEN_POLLS: u32 = 64;
const SPIN_FOR: Duration = Duration::from_micros(50);
/// Nobody wakes a core when its peer has caught up, so an overloaded core checks this often.
const OVERLOAD_POLL: Duration = Duration::from_millis(1);

pub struct RunLoop {
    idle: Idle,
    is_oversubscribed: bool,
    budget: usize,
    /// When the last pass ended, if it used its whole budget.
    saturated_at: Option<Instant>,
    passes_until_poll: u32,
    passes_since_idle: u32,
    /// When a saturated core last polled, and when it last had mail.
    polled_at: Instant,
    mail_at: Option<Instant>,
}

impl RunLoop {
    pub fn new(idle: Idle, is_oversubscribed: bool) -> Self {
        Self {
            idle,
            is_oversubscribed,
            budget: 1,
            saturated_at: None,
            passes_until_poll: 0,
            passes_since_idle: 0,
            polled_at: Instant::now(),
            mail_at: None,
        }
    }

    pub fn drive(mut self, core: &Core) {
        while core.shared().stage() != Stage::Closed {
            if self.pass(core) == Progress::Idle && !core.has_work() {
                self.wait_for_work(core);
            }
        }
    }

    #[inline(always)]
    pub fn pass(&mut self, core: &Core) -> Progress {
        let polls = self.passes_until_poll == 0;
        self.passes_until_poll = if polls {
            PASSES_BETWEEN_POLLS
        } else {
            self.passes_until_poll - 1
        };
        self.passes_since_idle = self.passes_since_idle.saturating_add(1);
        let progress = core.step(Pass {
            budget: self.budget,
            polls,
            max_inbox_delay: if self.passes_since_idle < MAX_INBOX_DELAY {
                MAX_INBOX_DELAY
            } else {
                0
            },
            first_lane: 0,
        });
        if progress == Progress::Saturated {
            self.adapt_budget(core);
        } else {
            self.saturated_at = None;
        }
        if progress == Progress::Ticked && self.is_oversubscribed {
            thread::yield_now();
        }
        progress
    }

    /// Whether the next pass reads the clock, which makes this a cheap moment to do so too.
    #[cfg(feature = "tokio")]
    pub fn is_about_to_poll(&self) -> bool {
        self.passes_until_poll == 0
    }

    fn adapt_budget(&mut self, core: &Core) {
        let now = Instant::now();
        if core.take_had_mail() && self.passes_since_idle >= MAX_INBOX_DELAY {
            self.mail_at = Some(now);
        }
        let has_mail = self
            .mail_at
            .is_some_and(|then| now - then < SHORT_PASSES_FOR);
        let longest = if has_mail {
            LONGEST_PASS_WITH_MAIL
        } else {
            LONGEST_PASS
        };
        if !has_mail || now - self.polled_at >= LONGEST_PASS / 2 {
            (self.passes_until_poll, self.polled_at) = (0, now);
        }
        match self.saturated_at.replace(now).map(|before| now - before) {
            Some(took) if took > longest => self.budget = (self.budget / 4).max(1),
            Some(took) if took > longest / 2 => {}
            _ => self.budget = (self.budget * 2).min(MAX_BUDGET),
        }
    }

    fn wait_for_work(&mut self, core: &Core) {
        let mut wait = self.begin_wait(core);
        while !self.spin(core) {
            match self.look(core, &mut wait) {
                Next::Work => return,
                Next::Spin => {}
                Next::Park(deadline) => return core.park(deadline),
            }
        }
    }

    pub fn begin_wait(&mut self, core: &Core) -> Wait {
        self.passes_since_idle = 0;
        Wait {
            since: None,
            expects_thread: core.take_had_mail(),
            spin_for: SPIN_FOR,
        }
    }

    /// Returns whether another thread has sent something.
    #[inline]
    pub fn spin(&self, core: &Core) -> bool {
        let spins = if self.is_oversubscribed {
            1
        } else {
            SPINS_BETWEEN_POLLS
        };
        (0..spins).any(|_| {
            let has_input = core.has_input();
            if !has_input {
                hint::spin_loop();
            }
            has_input
        })
    }

    /// Looks at the sockets and the clock, between two spins.
    pub fn look(&mut self, core: &Core, wait: &mut Wait) -> Next {
        self.passes_until_poll = 0;
        core.poll_io();
        let now = Instant::now();
        let deadline = core
            .next_deadline()
            .and_then(|deadline| core.shared().clock.instant(deadline));
        if deadline.is_some_and(|deadline| deadline <= now) || core.has_work() {
            return Next::Work;
        }
        let idle_for = now - *wait.since.get_or_insert(now);
        // A shutdown knows that the engine is quiet by its cores being parked.
        if idle_for >= wait.spin_for && self.idle == Idle::Park
            || core.shared().stage() != Stage::Running
        {
            // What comes next may be slow.
            self.budget = 1;
            let recheck = core.is_overloaded().then(|| now + OVERLOAD_POLL);
            return Next::Park(deadline.into_iter().chain(recheck).min());
        }
        match self.idle {
            Idle::Spin if self.is_oversubscribed => thread::yield_now(),
            // Spinning without yielding would keep the CPU from the core that is to answer.
            Idle::Park if self.is_oversubscribed && !try_yield() => wait.spin_for = Duration::ZERO,
            Idle::Park if !self.is_oversubscribed && wait.expects_thread => _ = try_yield(),
            _ => {}
        }
        Next::Spin
    }
}

/// One stretch without work.
pub struct Wait {
    since: Option<Instant>,
    /// Another thread is likely to send next, and may need this very CPU to do so.
    pub expects_thread: bool,
    pub spin_for: Duration,
}

pub enum Next {
    Work,
    Spin,
    Park(Option<Instant>),
}
