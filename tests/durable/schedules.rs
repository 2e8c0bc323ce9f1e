//! Reminders where they meet a start, each other, and a clock that is set.

use std::time::{Duration, SystemTime};

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{Entity, Store};

use crate::notebook::{BAD, Study, Write, study};
use crate::stores::on_every_store;
use crate::support::ms;

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(24 * 3600);

#[actor]
struct Clock {
    strikes: u32,
    period: Duration,
    sets_it_again: bool,
}

#[actor(durable = self.strikes)]
impl Clock {
    #[on_start]
    fn start(&self, ctx: &mut Ctx<Self>) {
        ctx.remind("strike", self.period, ClockStrike);
    }

    #[call(wire)]
    fn strike(&mut self, #[ctx] ctx: &mut Ctx<Self>) {
        self.strikes += 1;
        if self.sets_it_again {
            self.start(ctx);
        }
    }

    #[call]
    fn read(&self, #[ctx] ctx: &mut Ctx<Self>) -> (u32, SystemTime) {
        (self.strikes, ctx.system_time())
    }
}

fn clock(sim: &Sim, store: &Store, period: Duration, sets_it_again: bool) -> Entity<Clock> {
    let clocks = sim.entities("clocks").store(store).start(move |_| Clock {
        strikes: 0,
        period,
        sets_it_again,
    });
    clocks.unwrap().get("hall")
}

#[test]
fn a_daily_reminder_that_is_set_in_on_start_fires_daily() {
    for sets_it_again in [false, true] {
        on_every_store(|store| {
            let sim = Sim::new(0);
            let hall = clock(&sim, store, DAY, sets_it_again);
            sim.run(hall.read()).unwrap();
            sim.advance(7 * DAY + HOUR);
            assert_eq!(sim.run(hall.read()).unwrap().0, 7);
            sim.crash();

            // It is an ask that wakes it now, while the reminder is overdue.
            let sim = Sim::new(1);
            sim.advance(2 * DAY);
            let hall = clock(&sim, store, DAY, sets_it_again);
            sim.run(hall.read()).unwrap();
            sim.advance(DAY + HOUR);
            assert_eq!(sim.run(hall.read()).unwrap().0, 9);
        });
    }
}

/// The next run, after the program has been down for a day.
fn a_day_later(study: Study) -> Study {
    let later = study.sim.system_time() + DAY;
    let study = study.after_a_crash();
    study.sim.set_system_time(later);
    study
}

#[test]
fn what_is_overdue_together_is_handled_in_the_order_in_which_it_became_due() {
    study(|study| {
        study.run(1, |_, ctx| {
            (0..600)
                .rev()
                .for_each(|line| ctx.remind(&format!("r{line}"), HOUR + line * MINUTE, Write(line)))
        });
        study.sim.advance(MINUTE);
        study.run(2, |notebook, _| {
            notebook
                .me
                .entities()
                .get(1)
                .send(crate::notebook::WriteSlowly(5000))
        });
        let study = a_day_later(study);
        study.sim.advance(MINUTE);
        assert!(
            study
                .lines(1)
                .into_iter()
                .eq([5000].into_iter().chain(0..600))
        );
    });
}

/// Sets the clock by each of these hours in turn, and runs `test` after each step.
fn with_steps(sim: &Sim, test: impl Fn()) {
    for hours in [-1, 1, 5, -5, -24_i32] {
        let (now, step) = (sim.system_time(), hours.unsigned_abs() * HOUR);
        sim.set_system_time(if hours < 0 { now - step } else { now + step });
        test();
    }
}

#[test]
fn a_delay_takes_as_long_after_the_clock_has_been_set() {
    on_every_store(|store| {
        let sim = Sim::new(0);
        let hall = clock(&sim, store, ms(100), true);
        let strikes = || sim.run(hall.read()).unwrap().0;
        strikes();
        sim.advance(ms(250));
        with_steps(&sim, || {
            let before = strikes();
            sim.advance(ms(2000));
            assert!(
                (19..=21).contains(&(strikes() - before)),
                "{}",
                strikes() - before
            );
        });
    });
}

#[test]
fn failed_commits_and_failed_events_are_tried_again_as_soon_after_the_clock_has_been_set() {
    study(|study| {
        study.run(1, |_, _| ());
        for is_back in [true, false] {
            study
                .desk
                .bad_tries
                .store(3, std::sync::atomic::Ordering::Relaxed);
            study.run(1, |notebook, _| {
                notebook.me.entities().get(2).send(Write(BAD))
            });
            study.sim.advance(ms(150));
            study.sim.fail_commits(1.0);
            study.send(1, |notebook, _| notebook.lines.push(1));
            study.sim.advance(ms(20));
            let now = study.sim.system_time();
            study
                .sim
                .set_system_time(if is_back { now - HOUR } else { now + HOUR });
            study.sim.fail_commits(0.0);
            study.sim.advance(ms(1000));
        }
        assert_eq!(
            (study.lines(1), study.lines(2)),
            (vec![1, 1], vec![BAD, BAD])
        );
    });
}

#[test]
fn a_reminder_that_was_set_by_a_right_clock_keeps_its_time_through_a_jump_that_is_corrected() {
    study(|study| {
        study.run(1, |_, ctx| ctx.remind("tea", 10 * HOUR, Write(1)));
        study.sim.advance(HOUR);
        study
            .sim
            .set_system_time(study.sim.system_time() + 5 * HOUR);
        study.run(1, |_, ctx| ctx.remind("coffee", HOUR, Write(2)));
        study
            .sim
            .set_system_time(study.sim.system_time() - 5 * HOUR);
        for (wait, expected) in [(59, &[][..]), (2, &[2]), (7 * 60 + 58, &[2]), (2, &[2, 1])] {
            study.sim.advance(wait * MINUTE);
            assert_eq!(study.lines(1), expected);
        }
    });
}

#[test]
fn a_simulators_system_time_begins_at_a_fixed_date_and_goes_on_across_a_crash() {
    let (store, new_year) = (
        Store::memory(),
        SystemTime::UNIX_EPOCH + Duration::from_secs(1_735_689_600),
    );
    for run in 1..4 {
        let sim = Sim::new(0);
        let hall = clock(&sim, &store, 100 * DAY, false);
        sim.advance(DAY);
        let (_, time) = sim.run(hall.read()).unwrap();
        assert!(time.duration_since(new_year + run * DAY).unwrap() < ms(100));
        sim.crash();
    }
}
