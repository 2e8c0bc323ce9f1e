//! One pass of a core's loop. The engine and the simulator both call it; they differ only in when, and with what `Pass`.

use std::hint;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::core::Core;
use super::delivery::lookahead::MAX_HINTS;
use super::io::Pass;
use super::turn::TurnContext;
use crate::sys::try_yield;

/// The largest budget worth giving: beyond it, batching gains nothing.
pub const MAX_BUDGET: usize = 1024;
/// What an idle core keeps of the queue memory that a burst left behind.
const SPARE_SEGMENTS: usize = 16;
/// It keeps the rest for this long, so that bursts which follow each other do not fault their pages in again.
const KEEP_SPARE_FOR: Duration = Duration::from_secs(1);
/// A core hands out the replies in its relay itself if their leader has not within this time.
const LEADER_PATIENCE: Duration = Duration::from_micros(100);
const GATHER_FOR: Duration = Duration::from_micros(15);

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
        self.update_tracing();
        if self.port.inbox.has_kills() || self.port.is_interrupted() {
            self.run_deferred();
            most = 1;
        }
        most = most.max(self.read_lanes(budget, pass.first_lane));
        if pass.polls {
            self.timers.forget_recent_time();
            most = most.max(self.fire_timers(budget));
        }
        if self.queues.has_ready_actors() {
            most = most.max(self.read_backlogs(budget));
        }
        if !self.queues.local().is_empty() {
            most = most.max(if self.queues.looks_ahead() {
                self.read_local_with_hints(budget)
            } else {
                self.read_local(budget)
            });
        }
        most = most.max(match self.queues.relay_led_at() {
            None => self.read_inbox(pass, most == budget),
            Some(led_at) => self.read_inbox_while_relaying(pass, most, led_at),
        });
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

    /// Returns the most records that one lane gave.
    #[inline]
    fn read_lanes(&self, budget: usize, first: usize) -> usize {
        self.lanes.read_each(first, |lane, is_streaming| {
            self.run_batch(|| {
                let mut read = 0;
                loop {
                    if self.queues.looks_ahead() {
                        self.look_ahead_in_lane(lane, budget - read);
                    }
                    let more = lane.drain_batch(budget - read, |record| self.dispatch(record));
                    read += more;
                    // Looking for a batch behind a lone one costs a cache miss, which would delay the answer to it.
                    if more == 0 || read == budget || !is_streaming {
                        return read;
                    }
                }
            })
        })
    }

    #[inline(never)]
    fn read_local(&self, budget: usize) -> usize {
        self.run_batch(|| {
            self.queues.local().drain(budget, |record| {
                self.dispatch(record);
                ControlFlow::Continue(())
            })
        })
    }

    /// In slices, because the queue grows while it is read.
    #[inline(never)]
    fn read_local_with_hints(&self, budget: usize) -> usize {
        const SHORTEST_SLICE: usize = 8;
        let (local, mut read) = (self.queues.local(), 0);
        while read < budget && !local.is_empty() {
            let slice = self.look_ahead(local, MAX_HINTS.min(budget - read));
            let slice = slice.max(SHORTEST_SLICE).min(budget - read);
            let more = self.read_local(slice);
            read += more;
            // The queue is empty, or a panic has cut the slice short and left its length unknown.
            if more < slice {
                break;
            }
        }
        read
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read_inbox(&self, pass: Pass, is_saturated: bool) -> usize {
        if self.queues.mail().is_empty() {
            if !self.port.inbox.has_mail() {
                return 0;
            }
            if (is_saturated || self.lanes.has_input())
                && self.queues.delay_inbox(pass.max_inbox_delay)
            {
                return 1;
            }
            self.queues.take_mail(&self.port.inbox);
        }
        self.dispatch_mail(pass.budget)
    }

    /// The askers are too busy to collect their replies, so mail can gather meanwhile. Taking each record as it came
    /// would pull the inbox out of their cache every time. It never returns 0: the core must stay up to check on the leader.
    #[inline(never)]
    fn read_inbox_while_relaying(&self, pass: Pass, most: usize, led_at: Instant) -> usize {
        let now = Instant::now();
        if !self.port.relay.is_led() {
            self.queues.stop_watching_relay();
        } else if now - led_at >= LEADER_PATIENCE {
            self.port.relay.drain();
        } else if self.queues.mail().is_empty() && !self.queues.is_mail_due(now, GATHER_FOR) {
            hint::spin_loop();
            return 1;
        }
        let read = self.read_inbox(pass, most == pass.budget);
        if read + most == 0 {
            // The leader may be waiting for this very CPU.
            try_yield();
        }
        read.max(1)
    }

    #[inline(never)]
    fn dispatch_mail(&self, budget: usize) -> usize {
        let awake_lanes = self.lanes.awake_count();
        self.run_batch(|| {
            let mail = self.queues.mail();
            if self.queues.looks_ahead() {
                self.look_ahead(&mail, budget);
            }
            mail.drain(budget, |record| {
                mail.prefetch_for_reader();
                self.dispatch(record);
                // If that record woke a lane, the lane's records are older than the rest of the mail, and go first.
                if self.lanes.awake_count() == awake_lanes {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            })
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end_pass(&self) {
        self.switch_turn(TurnContext::NONE);
        // The simulator publishes lanes itself, at seeded moments.
        if !(cfg!(feature = "testkit") && self.shared.simulation.is_some()) {
            self.lanes.flush();
        }
        self.timers.start_armed(&self.slots, &self.shared.clock);
        self.update_overload();
    }

    /// Whether anything came through the inbox since the last call.
    #[inline]
    pub fn take_had_mail(&self) -> bool {
        self.queues.take_had_mail()
    }

    /// Whether another thread has sent anything. It is cheap enough to spin on.
    #[inline]
    pub fn has_input(&self) -> bool {
        self.lanes.has_input() || self.port.inbox.has_mail() || self.port.inbox.has_kills()
    }

    /// Whether a pass would find something to do, timers and ticks aside.
    #[inline]
    pub fn has_work(&self) -> bool {
        self.queues.has_records()
            || self.port.is_interrupted()
            || self.queues.has_ready_actors()
            || self.is_overloaded() != self.measure_overload()
            || self.has_input()
            || self.io.get().is_some_and(|io| io.has_work(self))
    }

    /// Polls the sockets without waiting, for a core that is spinning.
    #[inline]
    pub fn poll_io(&self) {
        if let Some(io) = self.io.get() {
            io.poll(self, Some(Duration::ZERO));
        }
    }

    /// Sleeps until there is input or `deadline` passes. The core must have no work.
    pub fn park(&self, deadline: Option<Instant>) {
        let Some((deadline, keep)) = self.prepare_to_park(deadline) else {
            return;
        };
        match self.io.get() {
            None => self.port.inbox.park(deadline, keep),
            Some(io) => self.port.inbox.park_in_poller(keep, || {
                let left = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
                io.poll(self, deadline.map(left));
            }),
        }
    }

    /// `park` for a core that shares its thread, and sleeps by itself until `Inbox::end_park`. Returns until when, or
    /// `None` if input has come.
    pub fn begin_park(&self, deadline: Option<Instant>) -> Option<Option<Instant>> {
        let (deadline, keep) = self.prepare_to_park(deadline)?;
        self.port.inbox.try_park(keep).then_some(deadline)
    }

    /// Returns when to wake, and how many spare segments the inbox keeps.
    fn prepare_to_park(&self, deadline: Option<Instant>) -> Option<(Option<Instant>, usize)> {
        self.lanes.put_to_sleep(0).then(|| {
            let trim_at = self.queues.trim_after(SPARE_SEGMENTS, KEEP_SPARE_FOR);
            let keep = trim_at.map_or(SPARE_SEGMENTS, |_| usize::MAX);
            (deadline.into_iter().chain(trim_at).min(), keep)
        })
    }

    /// Whether it has sent to another core since the last call.
    #[inline]
    pub fn take_has_published(&self) -> bool {
        self.lanes.take_has_published()
    }

    /// `None` until the core has a socket.
    pub fn sockets(&self) -> Option<&dyn super::io::Io> {
        self.io.get()
    }
}

impl Core {
    #[inline]
    pub fn io<T: super::io::Io>(&self) -> Option<&T> {
        (self.io.get()? as &dyn std::any::Any).downcast_ref()
    }

    /// From here on the core sleeps in `io`. `waker` ends that sleep, or the next one if it comes early.
    pub fn set_io(&self, io: impl super::io::Io, waker: std::task::Waker) {
        self.io.set(io);
        self.port.inbox.set_poller(waker);
    }

    /// Whether the next pass has events to deliver.
    pub fn has_queued_events(&self) -> bool {
        self.queues.has_records() || self.lanes.has_input()
    }
}

impl Core {
    pub fn has_unpublished(&self) -> bool {
        self.lanes.has_unpublished()
    }

    pub fn publish_one(&self) {
        self.lanes.publish_one();
    }
}
