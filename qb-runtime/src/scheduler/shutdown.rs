//! The course of a shutdown, as a state machine that either driver can run.

use std::time::Duration;

use super::{Chore, Core, Shared, Time, errand, stop};
use crate::outcome::Exit;

/// Once the timeout has passed, actors get this long to stop before they are killed, unless the timeout is shorter.
const STOP_GRACE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Running,
    /// Nothing new comes in from outside, and intervals and ticks are over. Work in progress goes on.
    Draining,
    /// Every actor has been told to stop, and no new one starts.
    Stopping,
    Killing,
    Closed,
}

impl Stage {
    pub(super) const ALL: [Self; 5] = [
        Self::Running,
        Self::Draining,
        Self::Stopping,
        Self::Killing,
        Self::Closed,
    ];
}

pub struct Shutdown {
    deadline: Time,
}

impl Shutdown {
    pub fn begin(engine: &Shared) -> Self {
        engine.begin_shutdown();
        Self {
            deadline: engine.clock.now().after(engine.settings.shutdown_timeout),
        }
    }

    /// When the present stage runs out of time.
    #[cfg(feature = "testkit")]
    pub fn deadline(&self) -> Time {
        self.deadline
    }

    /// Moves on if it can. `are_cores_idle` is true only if, at one moment, no core had anything to do.
    pub fn advance(&mut self, engine: &Shared, are_cores_idle: impl FnOnce() -> bool) {
        let now = engine.clock.now();
        let is_late = now >= self.deadline;
        let nothing_in_flight = || {
            engine
                .ports
                .iter()
                .all(|port| port.vitals.in_flight.get() == 0)
        };
        match engine.stage() {
            Stage::Draining
                if is_late || nothing_in_flight() && are_cores_idle() && nothing_in_flight() =>
            {
                self.deadline = self
                    .deadline
                    .max(now.after(STOP_GRACE.min(engine.settings.shutdown_timeout)));
                engine.advance_to(Stage::Stopping);
                on_every_core(engine, Core::stop_roots);
            }
            Stage::Stopping | Stage::Killing if !engine.has_actors() => Self::close(engine),
            Stage::Stopping if is_late => {
                self.deadline = Time::NEVER;
                engine.advance_to(Stage::Killing);
                for port in &engine.ports {
                    port.push_kill(port.own_id());
                }
            }
            _ => {}
        }
    }

    /// Tells every core to leave its loop.
    pub fn close(engine: &Shared) {
        engine.advance_to(Stage::Closed);
        on_every_core(engine, |_| ());
    }
}

fn on_every_core(engine: &Shared, work: fn(&Core)) {
    for port in &engine.ports {
        errand(port.own_id(), move |core| core.into_iter().for_each(work));
    }
}

impl Core {
    fn stop_roots(&self) {
        self.all_actors()
            .filter(|slot| slot.is_root.get())
            .for_each(|slot| stop(self.id_of(slot)));
    }

    pub(super) fn kill_all(&self) {
        self.all_actors()
            .for_each(|slot| self.add_chore(Chore::End(self.id_of(slot), Exit::Killed)));
    }
}
