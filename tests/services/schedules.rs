use std::time::{Duration, SystemTime};

use qb_runtime::AskErrorKind::Failed;
use qb_runtime::prelude::*;
use qb_runtime::{Backoff, Entity};
use serde::{Deserialize, Serialize};

use crate::rig::{HOUR, MINUTE, Rig, on_each_store};

#[event(wire = "ring")]
#[derive(Serialize, Deserialize)]
struct Ring(char);

/// Each ring with its time.
#[actor]
struct Bell {
    rings: Vec<(char, SystemTime)>,
    of_start: Option<char>,
    fails_until: Option<SystemTime>,
}

#[actor(durable = self.rings)]
impl Bell {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        if let Some(tone) = self.of_start {
            ctx.remind_every("bell", HOUR, Ring(tone));
        }
    }

    #[call]
    fn every(&mut self, period: Duration, tone: char, #[ctx] ctx: &mut Ctx<Self>) -> SystemTime {
        ctx.remind_every("bell", period, Ring(tone));
        ctx.system_time()
    }

    #[call]
    fn at(&mut self, time: SystemTime, #[ctx] ctx: &mut Ctx<Self>) {
        ctx.remind_at("bell", time, Ring('t'));
    }

    #[call]
    fn silence(&mut self, #[ctx] ctx: &mut Ctx<Self>) {
        ctx.cancel_reminder("bell");
    }

    #[on]
    fn ring(&mut self, Ring(tone): Ring, ctx: &mut Ctx<Self>) {
        assert!(
            self.fails_until.is_none_or(|time| ctx.system_time() > time),
            "cracked"
        );
        self.rings.push((tone, ctx.system_time()));
    }

    #[call]
    fn minutes(&self, since: SystemTime) -> Vec<(char, u64)> {
        let minutes = |time: &SystemTime| (time.duration_since(since).unwrap().as_secs() + 1) / 60;
        self.rings
            .iter()
            .map(|(tone, time)| (*tone, minutes(time)))
            .collect()
    }
}

fn bell(rig: &Rig, of_start: Option<char>) -> Entity<Bell> {
    rig.entities("bells")
        .store(&rig.store)
        .start(move |_| Bell {
            rings: Vec::new(),
            of_start,
            fails_until: None,
        })
        .unwrap()
        .get(1)
}

#[test]
fn it_repeats_without_drift_keeps_its_place_and_fires_once_after_downtime() {
    on_each_store(|rig| {
        let first = bell(&rig, None);
        let began = rig.get(first.every(HOUR, 'a'));
        rig.advance(90 * MINUTE);
        rig.get(first.every(HOUR, 'b'));
        rig.advance(HOUR);
        let rig = rig.restart();
        let second = bell(&rig, None);
        rig.set_system_time(began + 10 * HOUR + 20 * MINUTE);
        rig.advance(HOUR);
        rig.get(second.every(5 * MINUTE, 'c'));
        rig.advance(11 * MINUTE);
        second.silence();
        rig.advance(HOUR);
        assert_eq!(
            rig.get(second.minutes(began)),
            [
                ('a', 60),
                ('b', 120),
                ('b', 620),
                ('b', 660),
                ('c', 685),
                ('c', 690)
            ]
        );
    });
}

#[test]
fn on_start_may_set_it_at_each_wake() {
    on_each_store(|rig| {
        let (bell, began) = (bell(&rig, Some('s')), rig.system_time());
        for _ in 0..8 {
            rig.get(bell.minutes(began));
            rig.advance(25 * MINUTE);
        }
        assert_eq!(
            rig.get(bell.minutes(began)),
            [('s', 60), ('s', 120), ('s', 180)]
        );
    });
}

#[test]
fn a_failed_run_does_not_end_it_even_with_limited_attempts() {
    let rig = Rig::in_memory();
    let began = rig.system_time();
    let factory = move |_| Bell {
        rings: Vec::new(),
        of_start: None,
        fails_until: Some(began + 90 * MINUTE),
    };
    let bell = rig
        .entities("bells")
        .store(&rig.store)
        .retry(Backoff::fixed(MINUTE).attempts(2))
        .start(factory)
        .unwrap()
        .get(1);
    rig.fails(
        bell.every(Duration::ZERO, 'a'),
        Failed,
        "a period above zero",
    );
    rig.get(bell.every(HOUR, 'a'));
    rig.advance(190 * MINUTE);
    assert_eq!(rig.get(bell.minutes(began)), [('a', 120), ('a', 180)]);
}

#[test]
fn a_time_stays_where_it_is_when_the_clock_is_set_back() {
    on_each_store(|rig| {
        let (bell, began) = (bell(&rig, None), rig.system_time());
        bell.at(began + HOUR);
        rig.advance(MINUTE);
        rig.set_system_time(began - HOUR);
        rig.advance(3 * HOUR);
        bell.at(SystemTime::UNIX_EPOCH - HOUR);
        rig.advance(MINUTE);
        assert_eq!(rig.get(bell.minutes(began)), [('t', 60), ('t', 120)]);
    });
}
