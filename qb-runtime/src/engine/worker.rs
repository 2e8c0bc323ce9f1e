//! The thread of one core: it steps while there is work, spins for a moment, and then sleeps.

use std::hint;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::placement::{Pinning, Placement};
use super::start_error::StartError;
use crate::scheduler::{Core, Current, MAX_BUDGET, Pass, Progress, Shared, Stage};
use crate::sys::{save_affinity, try_yield};

/// Only touched pages cost memory. An unoptimised build copies a large event at every call.
const STACK_BYTES: usize = 32 * 1024 * 1024;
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

/// What a core does when it has no work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Idle {
    /// Spins for 50 microseconds, and then sleeps. An idle engine uses no CPU.
    #[default]
    Park,
    /// Never sleeps, so no event waits for a thread to wake. Each core uses a whole CPU.
    Spin,
}

#[derive(Clone, Default)]
pub struct WorkerSettings {
    pub pinning: Pinning,
    pub idle: Idle,
    #[cfg(feature = "tokio")]
    pub tokio: Option<tokio::runtime::Handle>,
}

pub struct Worker {
    pub thread: JoinHandle<()>,
    has_closed: Arc<AtomicBool>,
}

impl Worker {
    pub fn start(
        shared: Arc<Shared>,
        index: usize,
        placement: &Placement,
        settings: WorkerSettings,
    ) -> Result<Self, StartError> {
        let (cpu, is_oversubscribed) = (placement.cpu_of(index), placement.is_oversubscribed);
        let lease = placement.lease(index);
        let has_closed = Arc::new(AtomicBool::new(false));
        let (closed, (tell, is_pinned)) = (has_closed.clone(), mpsc::channel());
        let thread = thread::Builder::new()
            .name(format!("qb-core-{index}"))
            .stack_size(STACK_BYTES)
            .spawn(move || {
                save_affinity();
                let pin = || {
                    cpu.is_some_and(|id| {
                        core_affinity::set_for_current(core_affinity::CoreId { id })
                    })
                };
                let may_run = settings.pinning == Pinning::Off
                    || pin()
                    || settings.pinning != Pinning::Required;
                if tell.send(may_run).is_err() || !may_run {
                    return;
                }
                #[cfg(feature = "tokio")]
                let _inside_tokio = settings.tokio.as_ref().map(tokio::runtime::Handle::enter);
                #[cfg(feature = "tokio")]
                if let Some(runtime) = &settings.tokio {
                    crate::sys::enable_budget(runtime);
                }
                let core = Core::new(shared.clone(), index);
                Current::enter(&core, || {
                    RunLoop::new(settings.idle, is_oversubscribed).drive(&core)
                });
                core.close();
                drop(lease);
                closed.store(true, Ordering::Release);
                shared.wake_monitor();
            })?;
        if is_pinned.recv() == Ok(true) {
            return Ok(Self { thread, has_closed });
        }
        let _ended = thread.join();
        Err(StartError::NotPinned(index))
    }

    pub fn has_closed(&self) -> bool {
        self.has_closed.load(Ordering::Acquire)
    }
}

struct RunLoop {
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
    fn new(idle: Idle, is_oversubscribed: bool) -> Self {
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

    fn drive(mut self, core: &Core) {
        while core.shared().stage() != Stage::Closed {
            let polls = self.passes_until_poll == 0;
            self.passes_until_poll = if polls {
                PASSES_BETWEEN_POLLS
            } else {
                self.passes_until_poll - 1
            };
            self.passes_since_idle = self.passes_since_idle.saturating_add(1);
            match core.step(Pass {
                budget: self.budget,
                polls,
                max_inbox_delay: if self.passes_since_idle < MAX_INBOX_DELAY {
                    MAX_INBOX_DELAY
                } else {
                    0
                },
                first_lane: 0,
            }) {
                Progress::Saturated => self.adapt_budget(core),
                progress => {
                    self.saturated_at = None;
                    if progress == Progress::Idle && !core.has_work() {
                        self.wait_for_work(core);
                        self.passes_since_idle = 0;
                    } else if progress == Progress::Ticked && self.is_oversubscribed {
                        thread::yield_now();
                    }
                }
            }
        }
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
        let spins = if self.is_oversubscribed {
            1
        } else {
            SPINS_BETWEEN_POLLS
        };
        let mut idle_since = None;
        let had_mail = core.take_had_mail();
        let mut spin_for = SPIN_FOR;
        loop {
            for _ in 0..spins {
                if core.has_input() {
                    return;
                }
                hint::spin_loop();
            }
            self.passes_until_poll = 0;
            core.poll_io();
            let now = Instant::now();
            let deadline = core
                .next_deadline()
                .and_then(|deadline| core.shared().clock.instant(deadline));
            if deadline.is_some_and(|deadline| deadline <= now) || core.has_work() {
                return;
            }
            let idle_for = now - *idle_since.get_or_insert(now);
            // A shutdown knows that the engine is quiet by its cores being parked.
            if idle_for >= spin_for && self.idle == Idle::Park
                || core.shared().stage() != Stage::Running
            {
                let recheck = core.is_overloaded().then(|| now + OVERLOAD_POLL);
                core.park(deadline.into_iter().chain(recheck).min());
                // What comes next may be slow.
                self.budget = 1;
                return;
            }
            match self.idle {
                Idle::Spin if self.is_oversubscribed => thread::yield_now(),
                // Spinning without yielding would keep the CPU from the core that is to answer.
                Idle::Park if self.is_oversubscribed && !try_yield() => spin_for = Duration::ZERO,
                // The outside thread that it has just served may be waiting for this very CPU.
                Idle::Park if !self.is_oversubscribed && had_mail => {
                    try_yield();
                }
                _ => {}
            }
        }
    }
}
