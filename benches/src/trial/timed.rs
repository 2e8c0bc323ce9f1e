//! A warm-up, and then repeats of a run until the trial's time is used.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::run::Run;
use super::sample::Sample;
use crate::floor;
use crate::runtime::Runtime;
use crate::work::race::Outcome;
use crate::work::{Guards, Workload};

/// The shares of the full size that show how slow a cell is. Each is tried twice, since a run that
/// was interrupted would make it seem slower.
const PROBES: [f64; 3] = [1.0 / 512.0, 1.0 / 64.0, WARM_UP];
/// Erlang starts a virtual machine for each.
const ERLANG_PROBE: f64 = 1.0 / 32.0;
const WARM_UP: f64 = 1.0 / 8.0;
/// A run is shortened if it would take this many times the trial's length.
const OVERRUN: f64 = 1.5;
/// Setting runs up is not timed, but with it a trial stops at this many times its length.
const WITH_SETUP: u32 = 2;
/// With the console, one run lasts this many trials: by default a second, and so one snapshot.
const WITH_CONSOLE: u32 = 10;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Trial {
    pub run: Run,
    pub length: Duration,
    /// Whether the run may be made smaller to fit the length.
    pub may_cut: bool,
}

impl Trial {
    pub(super) fn take_here(self) -> Result<Sample> {
        if self.run.workload.guards() == Guards::Console {
            return self.take_with_console();
        }
        let run = if self.may_cut { self.cut()? } else { self.run };
        let Run {
            runtime,
            workload,
            cores,
            ..
        } = run;
        if !workload.has_long_setup() && runtime != Runtime::Erlang {
            // A burst needs all its memory to have been touched.
            run.times(if workload.is_burst() { 1.0 } else { WARM_UP })
                .execute()?;
        }
        if runtime.is_qb() && workload.guards() != Guards::None {
            return self.take_beside_plain(run, run.plain());
        }
        let is_judged_by_floor =
            runtime.is_qb() && cores == 2 && Workload::SERIAL.contains(&workload);
        let floor = || is_judged_by_floor.then(|| floor::cache_lines(workload))?;

        let floor_before = floor();
        let outcomes = self.repeat(run, || Ok(()))?;
        let floor_after = floor();
        Ok(Sample {
            floor: floor_before
                .zip(floor_after)
                .map(|(before, after)| before.min(after)),
            ..Sample::new(run, &outcomes)
        })
    }

    /// The machine's speed changes by more between two trials than a guard costs, so plain runs go between these.
    fn take_beside_plain(self, run: Run, plain: Run) -> Result<Sample> {
        let mut plain_outcomes = vec![plain.execute()?];
        let outcomes = self.repeat(run, || {
            plain_outcomes.push(plain.execute()?);
            Ok(())
        })?;
        Ok(Sample {
            plain: Some(Sample::new(plain, &plain_outcomes).figure),
            ..Sample::new(run, &outcomes)
        })
    }

    fn repeat(self, run: Run, mut after_each: impl FnMut() -> Result<()>) -> Result<Vec<Outcome>> {
        let (mut spent, mut timed, mut outcomes) = (Duration::ZERO, Duration::ZERO, Vec::new());
        loop {
            let started = Instant::now();
            let outcome = run.execute()?;
            spent += started.elapsed();
            after_each()?;
            timed += outcome.elapsed;
            let is_nearest = timed + outcome.elapsed / 2 >= self.length;
            outcomes.push(outcome);
            if is_nearest || run.workload.has_long_setup() || spent >= self.length * WITH_SETUP {
                return Ok(outcomes);
            }
        }
    }

    /// A short run would end before its snapshot, and the next would start cold after the wait for that.
    fn take_with_console(self) -> Result<Sample> {
        let plain = self.run.plain();
        let probe = plain.of(plain.units.min(plain.workload.size()) as f64);
        let elapsed = best_of_two(probe)?;
        let length = self.length * WITH_CONSOLE;
        let run = self
            .run
            .of(probe.units as f64 * length.div_duration_f64(elapsed));
        // The plain runs before and after it are as long together.
        self.take_beside_plain(run, run.plain().times(0.5))
    }

    fn cut(self) -> Result<Run> {
        let mut probe = self.run.times(ERLANG_PROBE);
        let mut elapsed = Duration::ZERO;
        if self.run.runtime == Runtime::Erlang {
            elapsed = probe.execute()?.elapsed;
        } else {
            for share in PROBES {
                probe = self.run.times(share);
                elapsed = best_of_two(probe)?;
                if elapsed >= self.length.mul_f64(WARM_UP) {
                    break;
                }
            }
        }
        let units_in_length = probe.units as f64 * self.length.div_duration_f64(elapsed);
        Ok(if self.run.units as f64 > OVERRUN * units_in_length {
            self.run.of(units_in_length)
        } else {
            self.run
        })
    }
}

fn best_of_two(probe: Run) -> Result<Duration> {
    Ok(probe.execute()?.elapsed.min(probe.execute()?.elapsed))
}
