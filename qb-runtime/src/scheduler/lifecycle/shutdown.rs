//! The stages of a shutdown, which the engine and the simulator both drive through `advance`.

use std::time::Duration;

use crate::outcome::Exit;
use crate::scheduler::core::Core;
use crate::scheduler::deferred::Deferred;
use crate::scheduler::message::control::{run_on_live_core_of, stop};
use crate::scheduler::shared::{Shared, Stage};
use crate::sys::Time;

/// Once the timeout has passed, actors get this long to stop before they are killed, unless the timeout is shorter.
const STOP_GRACE: Duration = Duration::from_secs(1);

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
                .all(|port| port.metrics.in_flight.get() == 0)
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
        run_on_live_core_of(port.own_id(), work);
    }
}

impl Core {
    fn stop_roots(&self) {
        for slot in self.slots.actors().filter(|slot| slot.is_root()) {
            stop(self.slots.id_of(slot));
        }
    }

    pub(super) fn kill_all(&self) {
        for slot in self.slots.actors() {
            self.defer(Deferred::End(self.slots.id_of(slot), Exit::Killed));
        }
    }
}
