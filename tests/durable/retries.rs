//! Stored events that fail for long, end the process, or end their entity's value.

use std::sync::atomic::Ordering;
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{Entities, Entity, Store};

use crate::notebook::{BAD, Cover, Study, Write, WriteWhenSigned, study};
use crate::stores::{on_every_store, simulate};
use crate::support::{Log, assert_contains, ms};

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

fn send(study: &Study, from: u64, lines: impl IntoIterator<Item = u32> + Send + 'static) {
    study.run(from, |notebook, _| {
        lines
            .into_iter()
            .for_each(|line| notebook.me.entities().get(9).send(Write(line)))
    });
}

fn set_aside(study: &Study) -> Vec<qb_runtime::SetAside> {
    study.sim.run(study.store.set_aside()).unwrap()
}

#[test]
fn an_event_that_is_set_aside_is_tried_on_and_its_senders_later_events_keep_waiting() {
    study(|study| {
        study.desk.bad_tries.store(1000, Ordering::Relaxed);
        send(&study, 1, [BAD].into_iter().chain(0..600));
        study.sim.advance(ms(4000));
        assert_eq!(set_aside(&study).len(), 1);
        let study = study.after_a_crash();
        send(&study, 1, [600]);
        send(&study, 2, [7]);
        study.sim.advance(HOUR);
        // The pauses double from 100 ms, which takes 13 tries and 410 s, and then stay at 5 minutes.
        assert_eq!(1000 - study.desk.bad_tries.swap(0, Ordering::Relaxed), 23);
        let reports = study
            .desk
            .failures
            .take()
            .into_iter()
            .filter(|failure| failure.message().contains("set aside"));
        assert_eq!(
            (reports.count(), set_aside(&study).len(), study.lines(9)),
            (1, 1, vec![7])
        );
        study.sim.advance(6 * MINUTE);
        assert!(
            study
                .lines(9)
                .into_iter()
                .eq([7, BAD].into_iter().chain(0..=600))
        );
        assert!(set_aside(&study).is_empty());
    });
}

#[test]
fn discarding_or_retrying_it_lets_them_go_on_at_once() {
    study(|study| {
        study.desk.bad_tries.store(1000, Ordering::Relaxed);
        send(&study, 1, [BAD, 1, BAD, 2]);
        study.sim.advance(HOUR);
        assert!(study.sim.run(set_aside(&study)[0].discard()).unwrap());
        study.sim.advance(HOUR);
        assert_eq!(study.lines(9), [1]);
        study.desk.bad_tries.store(0, Ordering::Relaxed);
        assert!(study.sim.run(set_aside(&study)[0].retry()).unwrap());
        study.sim.advance(ms(100));
        assert_eq!(study.lines(9), [1, BAD, 2]);
    });
}

#[test]
fn a_reminder_outlasts_a_long_failure() {
    study(|study| {
        study.desk.bad_tries.store(9, Ordering::Relaxed);
        study.run(1, |_, ctx| ctx.remind("tea", MINUTE, Write(BAD)));
        study.sim.advance(HOUR);
        assert_eq!(study.lines(1), [BAD]);
    });
}

#[test]
fn postponed_events_keep_nothing_awake_and_keep_their_order() {
    study(|study| {
        study.run(1, |notebook, _| {
            (0..700).for_each(|line| notebook.me.entities().get(9).send(WriteWhenSigned(line)))
        });
        send(&study, 1, [5000]);
        study.sim.advance(HOUR);
        assert_eq!(study.notebooks.awake(), 0);
        study.run(9, |notebook, _| {
            notebook.cover = Cover::Signed;
            notebook.me.send(Write(6000));
        });
        study.sim.advance(MINUTE);
        assert!(
            study
                .lines(9)
                .into_iter()
                .eq([5000].into_iter().chain(0..700).chain([6000]))
        );
    });
}

#[actor]
struct Job {
    done: Vec<u32>,
    jobs: Entities<Job>,
    /// A line here stands for the end of the process.
    fatal: Log<u32>,
}

const FATAL_FROM: u32 = 1000;

#[actor(durable = self.done)]
impl Job {
    #[call(wire)]
    fn work(&mut self, number: u32) {
        if number >= FATAL_FROM {
            self.fatal.push(number);
        }
        self.done.push(number);
    }

    #[call(wire)]
    fn work_and_stop(&mut self, forgets: bool, #[ctx] ctx: &mut Ctx<Self>) {
        self.fatal.push(0);
        if forgets { ctx.forget() } else { ctx.stop() }
    }

    #[call]
    fn run(&self, code: fn(&Entities<Job>)) -> Vec<u32> {
        code(&self.jobs);
        self.done.clone()
    }
}

fn jobs(sim: &Sim, store: &Store, fatal: &Log<u32>) -> Entities<Job> {
    let fatal = fatal.clone();
    let build = move |me: Entity<Job>| Job {
        done: Vec::new(),
        jobs: me.entities(),
        fatal: fatal.clone(),
    };
    sim.entities("jobs").store(store).start(build).unwrap()
}

/// Returns whether the program lived for a minute.
fn run_until_fatal(sim: &Sim, fatal: &Log<u32>) -> bool {
    for step in 0..4000 {
        while sim.step() && fatal.len() == 0 {}
        if !fatal.take().is_empty() {
            sim.crash();
            return false;
        }
        // Shorter than any commit, so that nothing which follows the fatal turn is stored.
        sim.advance(if step < 3999 {
            Duration::from_micros(90)
        } else {
            MINUTE
        });
    }
    fatal.len() == 0
}

#[test]
fn an_event_that_ends_the_process_is_set_aside_and_those_that_shared_its_crashes_go_on() {
    on_every_store(|store| {
        let (fatal, mut deaths) = (Log::default(), 0);
        let (sim, jobs) = loop {
            let sim = Sim::new(deaths);
            let jobs = jobs(&sim, store, &fatal);
            if deaths == 0 {
                let code = |jobs: &Entities<Job>| {
                    for key in 0..10 {
                        jobs.get(key).work(1);
                        if key % 5 == 0 {
                            jobs.get(key).work(FATAL_FROM + key as u32);
                        }
                        jobs.get(key).work(2);
                    }
                };
                jobs.get("sender").send(JobRun { code });
            }
            if run_until_fatal(&sim, &fatal) {
                break (sim, jobs);
            }
            deaths += 1;
            // The first death is not counted, and then each of the two may take four.
            assert!(deaths <= 9, "it goes on dying");
        };
        let aside = sim.run(store.set_aside()).unwrap();
        assert_eq!(
            Vec::from_iter(aside.iter().map(|event| event.json())),
            [r#"{"number":1000}"#, r#"{"number":1005}"#]
        );
        assert_contains(aside[0].cause(), "the process has ended 4 times");
        sim.advance(24 * HOUR);
        assert_eq!(fatal.len(), 0);
        let done = |key| sim.run(jobs.get(key).run(|_| ())).unwrap();
        assert!((0..10).all(|key| done(key) == if key % 5 == 0 { vec![1] } else { vec![1, 2] }));
        assert!(sim.run(aside[0].discard()).unwrap());
        sim.advance(MINUTE);
        assert_eq!(done(0), [1, 2]);
    });
}

#[test]
fn an_event_that_is_stored_while_the_process_runs_takes_one_commit() {
    simulate(|sim, store| {
        let jobs = jobs(sim, store, &Log::default());
        sim.advance(MINUTE);
        for round in 1..4 {
            sim.run(jobs.get("sender").run(|jobs| jobs.get(1).work(1)))
                .unwrap();
            sim.advance(HOUR);
            assert_eq!(store.stats().commits(), 2 * round);
        }
    });
}

#[test]
fn an_ask_is_served_in_its_turn_although_each_stored_event_ends_the_value() {
    let floods: [fn(&Entities<Job>); 2] = [
        |jobs| (0..300).for_each(|_| jobs.get(1).work_and_stop(false)),
        |jobs| (0..300).for_each(|_| jobs.get(1).work_and_stop(true)),
    ];
    for flood in floods {
        let (sim, handled) = (Sim::new(0), Log::default());
        let jobs = jobs(&sim, &Store::memory(), &handled);
        sim.run(jobs.get("sender").run(flood)).unwrap();
        sim.advance(ms(20));
        let before = handled.len();
        sim.run(jobs.get(1).run(|_| ())).unwrap();
        assert!(handled.len() <= before + 3, "{before}, {}", handled.len());
        sim.advance(MINUTE);
        assert_eq!(handled.len(), 300);
    }
}
