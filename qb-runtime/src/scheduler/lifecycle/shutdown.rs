//! The stages of a shutdown, which the engine and the simulator both drive through `advance`.
//!
//! The engine drains until it is quiet. Then each tier of actors is stopped, and the engine drains again before the next.

use std::mem;
use std::time::Duration;

use super::tier::Tier;
use crate::outcome::{Exit, LostWork, catch};
use crate::scheduler::core::Core;
use crate::scheduler::deferred::Deferred;
use crate::scheduler::message::control::{run_on_live_core_of, stop};
use crate::scheduler::shared::{Shared, Stage};
use crate::scheduler::slots::vtable::Role;
use crate::sys::Time;

/// Once the timeout has passed, actors get this long to stop before they are killed, unless the timeout is shorter.
const STOP_GRACE: Duration = Duration::from_secs(1);
/// What the later tiers get after the first has been killed.
const LAST_GRACE: Duration = Duration::from_secs(1);

pub struct Shutdown {
    deadline: Time,
    has_killed_first_tier: bool,
}

impl Shutdown {
    pub fn begin(engine: &Shared) -> Self {
        Self::begin_within(engine, engine.settings.shutdown_timeout)
    }

    pub fn begin_within(engine: &Shared, timeout: Duration) -> Self {
        engine.begin_draining();
        on_every_core(engine, |core| {
            core.port.answered.set_urgent(true);
            core.close_answered_requests();
            core.cut_backoffs_short();
        });
        Self {
            deadline: engine.clock.now().after(timeout),
            has_killed_first_tier: false,
        }
    }

    /// When the present stage runs out of time.
    pub fn deadline(&self) -> Time {
        self.deadline
    }

    /// Moves on if it can, and returns whether it did. `are_cores_idle` is true only if, at one moment, no core had
    /// anything to do.
    pub fn advance(&mut self, engine: &Shared, are_cores_idle: impl FnOnce() -> bool) -> bool {
        let now = engine.clock.now();
        let is_late = now >= self.deadline;
        let nothing_in_flight = || {
            !engine.is_held()
                && !has_work_in_flight(engine)
                && engine.ports.iter().all(|port| port.senders.is_empty())
        };
        // Checked twice, because work may be handed from a core to a hold, or back, in between.
        let is_quiet = || nothing_in_flight() && are_cores_idle() && nothing_in_flight();
        match (engine.stage(), engine.first_tier()) {
            (Stage::Draining, first_tier) => {
                if !is_quiet() {
                    if !is_late {
                        return false;
                    } else if first_tier.is_some() || engine.is_held() || has_tasks(engine) {
                        engine.set_timed_out();
                    }
                    if engine.is_held() {
                        engine.note_lost(LostWork::Hold);
                    }
                }
                self.deadline = self
                    .deadline
                    .max(now.after(STOP_GRACE.min(engine.settings.shutdown_timeout)));
                engine.advance_to(Stage::Stopping);
                stop_tier(engine, Tier::Normal);
            }
            (Stage::Killing, None) => Self::close(engine),
            // The last actors' connections may still have bytes to send.
            (Stage::Stopping, None) if !has_work_in_flight(engine) => Self::close(engine),
            (Stage::Stopping, Some(tier)) if !engine.is_stopping(tier) && is_quiet() => {
                stop_tier(engine, tier)
            }
            (Stage::Stopping, _) if is_late => self.time_out(engine, now),
            _ => return false,
        }
        true
    }

    fn time_out(&mut self, engine: &Shared, now: Time) {
        engine.set_timed_out();
        if engine.is_held() {
            engine.note_lost(LostWork::Hold);
        }
        let has_later_tiers =
            engine.has_actors_in(Tier::Last) || engine.has_actors_in(Tier::Service);
        if has_later_tiers && !mem::replace(&mut self.has_killed_first_tier, true) {
            self.deadline = now.after(LAST_GRACE);
        } else {
            self.deadline = Time::NEVER;
            engine.set_stopping(Tier::Service);
            engine.advance_to(Stage::Killing);
        }
        for port in &engine.ports {
            port.push_kill(port.own_id());
        }
    }

    /// Tells every core to leave its loop.
    pub fn close(engine: &Shared) {
        engine.set_stopping(Tier::Service);
        engine.advance_to(Stage::Closed);
        on_every_core(engine, |_| ());
    }

    /// The last step, when the cores have closed.
    pub fn warn_if_incomplete(engine: &Shared) {
        if let Some(unfinished) = engine.unfinished().map(|counters| counters.read()) {
            let (events, asks, actors) =
                (unfinished.events(), unfinished.asks(), unfinished.actors());
            let timeout = engine.settings.shutdown_timeout;
            // A subscriber is user code.
            _ = catch(
                || tracing::warn!(target: "qb", events, asks, actors, ?timeout, "the shutdown timed out and left work unfinished; give it longer with `Builder::shutdown_timeout`"),
            );
        }
    }
}

fn has_tasks(engine: &Shared) -> bool {
    let mut ports = engine.ports.iter();
    ports.any(|port| port.metrics.live[Role::Task as usize].get() != 0)
}

fn has_work_in_flight(engine: &Shared) -> bool {
    let mut ports = engine.ports.iter();
    ports.any(|port| port.metrics.in_flight.get() != 0)
}

fn stop_tier(engine: &Shared, tier: Tier) {
    engine.set_stopping(tier);
    on_every_core(engine, move |core| {
        for slot in core
            .slots
            .iter()
            .filter(|slot| slot.is_root() && slot.tier() == tier)
        {
            stop(core.slots.id_of(slot));
        }
    });
}

fn on_every_core(engine: &Shared, work: impl FnOnce(&Core) + Copy + Send + 'static) {
    for port in &engine.ports {
        run_on_live_core_of(port.own_id(), work);
    }
}

impl Core {
    /// Kills the first tier while actors are still being stopped, and every actor after that.
    pub(super) fn kill_for_shutdown(&self) {
        let spares_later_tiers = self.shared.stage() == Stage::Stopping;
        for slot in self
            .slots
            .actors()
            .filter(|slot| !spares_later_tiers || slot.tier() == Tier::Normal)
        {
            self.defer(Deferred::End(self.slots.id_of(slot), Exit::Killed));
        }
    }
}
